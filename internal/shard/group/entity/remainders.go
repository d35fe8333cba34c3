package entity

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// An entity keeps what rounding leaves over of its position and its fields, for the reason that schema.Remainder
// gives. Remainders are stored and handed over, but no feed has them.

// ExactMetres is Metres with the remainder put back.
func (e *Entity) ExactMetres() [3]float64 {
	at := e.Metres()
	at = [3]float64{at[0] + e.remainder[0], at[1] + e.remainder[1], at[2] + e.remainder[2]}
	if store := e.Table.looping; store != nil {
		return store.GeometryOf(e).Wrap(at)
	}
	return at
}

// Exact returns the number that a field holds, with the remainder put back.
func (e *Entity) Exact(field *schema.Field) float64 {
	return field.Exact(e.Values[field.Index], e.Remainder(field))
}

// Remainder returns what rounding has left over of a field.
func (e *Entity) Remainder(field *schema.Field) float64 {
	if e.extra == nil || e.extra.remainders == nil {
		return 0
	}
	return e.extra.remainders[field.Index]
}

// Scratch returns a copy of an entity's owner, values and remainders, on which changes can be tried.
func (e *Entity) Scratch() *Entity {
	// The originals say which numbers this version of the world cannot hold. Only decoding changes them.
	extra := &Extra{remainders: slices.Clone(e.Extra().remainders), originals: e.Extra().originals}
	return &Entity{ID: e.ID, Table: e.Table, Values: slices.Clone(e.Values), Owner: e.Owner, extra: extra}
}

// SetRemainder notes no change. For an entity of the store, use KeepRemainder.
func (e *Entity) SetRemainder(field *schema.Field, remainder float64) {
	extra := e.MutableExtra()
	if extra.remainders == nil {
		extra.remainders = make([]float64, len(e.Values))
	}
	extra.remainders[field.Index] = remainder
}

// PositionRemainder returns what rounding leaves over of a position if that is to be exact, and otherwise nothing.
func PositionRemainder(geometry *schema.Geometry, e *Entity, metres [3]float64, exact bool) [3]float64 {
	if !exact {
		return [3]float64{}
	}
	return geometry.Remainders(e.Type(), metres)
}

// FieldRemainder is PositionRemainder for a field's number.
func FieldRemainder(field *schema.Field, x float64, exact bool) float64 {
	if !exact {
		return 0
	}
	return schema.Remainder(x, field.Precision)
}

// KeepRemainder sets what is left over of a field's value. Write leaves the remainder as it is.
func (s *Store) KeepRemainder(e *Entity, field *schema.Field, remainder float64) {
	if old := e.Remainder(field); old != remainder {
		s.Undo.add(undoEntry{entity: e, field: field, ofRemainder: true, remainder: [3]float64{old}})
		e.SetRemainder(field, remainder)
		s.TouchStored(e)
	}
}

// KeepPositionRemainder sets what is left over of the position. Move leaves the remainder as it is.
func (s *Store) KeepPositionRemainder(e *Entity, remainder [3]float64) {
	if e.remainder != remainder {
		s.Undo.add(undoEntry{entity: e, ofRemainder: true, remainder: e.remainder})
		e.remainder = remainder
		s.TouchStored(e)
	}
}

func (entry *undoEntry) restoreRemainder() {
	if entry.field == nil {
		entry.entity.remainder = entry.remainder
	} else {
		entry.entity.SetRemainder(entry.field, entry.remainder[0])
	}
}

// encodeRemainders returns nil if there are none.
func (e *Entity) encodeRemainders() *nodepb.Remainders {
	var fields []*nodepb.FieldRemainder
	for i, remainder := range e.Extra().remainders {
		if remainder != 0 {
			fields = append(fields, &nodepb.FieldRemainder{Tag: e.Type().Fields[i].Tag, Remainder: remainder})
		}
	}
	if fields == nil && e.remainder == [3]float64{} {
		return nil
	}
	return &nodepb.Remainders{At: clientpb.PointAt(e.remainder), Fields: fields}
}

// decodeRemainders drops any remainder that rounding cannot have left, and those of foreign fields.
func (e *Entity) decodeRemainders(encoded *nodepb.Remainders) {
	e.remainder = [3]float64{}
	clear(e.Extra().remainders)
	for axis, remainder := range encoded.GetAt().Metres() {
		if schema.ValidRemainder(remainder, e.Type().Precision) {
			e.remainder[axis] = remainder
		}
	}
	for _, stored := range encoded.GetFields() {
		if field := e.Type().FieldByTag(stored.GetTag()); field != nil && schema.ValidRemainder(stored.GetRemainder(), field.Precision) {
			e.SetRemainder(field, stored.GetRemainder())
		}
	}
}
