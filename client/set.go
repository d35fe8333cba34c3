package client

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Fields holds values by flat name, such as bag.gold. A value is a number, bool, string, []byte,
// [Ref], protobuf message, slice or map of those, or anything else that encodes to the field's JSON.
type Fields map[string]any

func (f Fields) writes() ([]*clientpb.Write, error) {
	var writes []*clientpb.Write
	for _, name := range slices.Sorted(maps.Keys(f)) {
		write, err := schema.GoToWrite(name, f[name])
		if err != nil {
			return nil, err
		}
		writes = append(writes, write)
	}
	return writes, nil
}

// Set changes an entity: all of it takes effect, or none. What an owner sets shows in its own
// replica at once, with no callback.
type Set struct {
	ID ID
	// At is in the client's [Coordinates], and Offset in those of the entity's parent.
	At, Offset *Point
	// Fields are each replaced whole.
	Fields Fields
	Edits  []Edit
	// If holds the values that fields must have. Otherwise the Set fails with ErrConflict.
	If Fields
}

func (s Set) encode() (*clientpb.Command, error) {
	fields, err := s.Fields.writes()
	if err != nil {
		return nil, err
	}
	set := &clientpb.Set{At: s.At.proto(), Offset: s.Offset.proto(), Fields: fields}
	for _, e := range s.Edits {
		edit, err := e.proto()
		if err != nil {
			return nil, fmt.Errorf("the edit of %q: %w", e.Field, err)
		}
		set.Edits = append(set.Edits, edit)
	}
	set.Conditions, err = s.If.writes()
	return &clientpb.Command{Id: uint64(s.ID), Op: &clientpb.Command_Set{Set: set}}, err
}

// Edit changes part of a field without reading it first. It has just one of Add, Append, Remove,
// Put, Delete and Bytes.
type Edit struct {
	Field string
	// Add is a number.
	Add any
	// Min and Max are numbers beside Add. If the sum would be outside them, the Set fails with ErrConflict.
	Min, Max any
	// Entry is a key beside Add, which then adds to that entry of a map of numbers. An absent entry counts as 0.
	Entry any
	// Append and Remove are slices of a list's values. Each removes its first occurrence.
	Append, Remove any
	// Put is a map of entries, and Delete a slice of keys.
	Put, Delete any
	// Bytes overwrites a bytes field from Offset on.
	Bytes  []byte
	Offset uint32
}

func (e Edit) proto() (*clientpb.Edit, error) {
	edit := &clientpb.Edit{Field: e.Field}
	var given int
	var err error
	operand := func(value any) (text string) {
		given++
		text, err = schema.GoToJSON(value)
		return text
	}
	if e.Add != nil {
		edit.Change = &clientpb.Edit_Add{Add: operand(e.Add)}
	}
	if e.Append != nil {
		edit.Change = &clientpb.Edit_Append{Append: operand(e.Append)}
	}
	if e.Remove != nil {
		edit.Change = &clientpb.Edit_Remove{Remove: operand(e.Remove)}
	}
	if e.Put != nil {
		edit.Change = &clientpb.Edit_Put{Put: operand(e.Put)}
	}
	if e.Delete != nil {
		edit.Change = &clientpb.Edit_Delete{Delete: operand(e.Delete)}
	}
	if e.Bytes != nil {
		given++
		edit.Change = &clientpb.Edit_Splice{Splice: &clientpb.Splice{Offset: e.Offset, Data: slices.Clone(e.Bytes)}}
	}
	if given != 1 || e.Offset != 0 && e.Bytes == nil {
		return nil, errors.New("it needs just one of add, append, remove, put, delete, or offset with bytes")
	}
	if err != nil || e.Min == nil && e.Max == nil && e.Entry == nil {
		return edit, err
	}
	if e.Add == nil {
		return nil, errors.New("min, max and entry go only beside add")
	}
	adjust, err := schema.GoToAdjust(e.Add, e.Min, e.Max, e.Entry)
	edit.Change = &clientpb.Edit_Adjust{Adjust: adjust}
	return edit, err
}
