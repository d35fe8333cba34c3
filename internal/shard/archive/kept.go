package archive

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodefield"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// After a rollback a store holds values that the world which serves it cannot name. An export must go back into that
// world, and must not lose those values, so it has them as they are stored.

// keptValue is the value of a field that the world lacks, or of one with members that the world lacks.
type keptValue struct {
	Tag     uint64   `json:"tag,string"`
	Number  int64    `json:"number,string,omitempty"`
	Data    []byte   `json:"data,omitempty"`
	Changes []string `json:"changes,omitempty"`
	// Shown is what the line's fields have of the value. If they have something else, the line has been edited since.
	Shown json.RawMessage `json:"shown,omitempty"`
}

// describeFields fills in the fields of a line, and what it keeps.
func describeFields(typ *schema.Type, stored []*nodepb.Field, line *entityLine) {
	for _, field := range typ.Fields {
		line.Fields[field.Name] = nil
	}
	for _, in := range stored {
		field := typ.FieldByTag(in.GetTag())
		if field == nil {
			if !typ.DroppedTag(in.GetTag()) {
				line.Kept = append(line.Kept, keep(in, nil))
			}
			continue
		}
		value, _ := nodefield.Read(field, in)
		shown := field.AppendJSON(nil, value)
		line.Fields[field.Name] = shown
		if len(in.GetChanges()) > 0 && !slices.Equal(in.GetChanges(), field.Changes()) || field.HasUnknownMembers(value) {
			line.Kept = append(line.Kept, keep(in, shown))
		}
	}
	for _, field := range typ.Fields {
		if line.Fields[field.Name] == nil {
			line.Fields[field.Name] = field.AppendJSON(nil, field.Default)
		}
	}
}

func keep(in *nodepb.Field, shown json.RawMessage) keptValue {
	kept := keptValue{Tag: in.GetTag(), Number: in.GetNumber(), Data: in.GetData(), Shown: shown}
	for _, change := range in.GetChanges() {
		kept.Changes = append(kept.Changes, schema.FormatID(change))
	}
	return kept
}

// withKept adds what a line keeps to the fields that it names.
func (r *reader) withKept(typ *schema.Type, line *entityLine, fields []*nodepb.Field) ([]*nodepb.Field, error) {
	for _, kept := range line.Kept {
		if !r.sameNumbers {
			return nil, fmt.Errorf("the %s keeps values by the numbers of their fields, and this world gives some number another meaning; "+
				"import into a world that fits the exported one, or remove the member kept", typ.Name)
		}
		in := &nodepb.Field{Tag: kept.Tag, Number: kept.Number, Data: kept.Data, Changes: make([]uint64, len(kept.Changes))}
		for i, text := range kept.Changes {
			if err := parseID("changes", text, &in.Changes[i]); err != nil {
				return nil, err
			}
		}
		field := typ.FieldByTag(kept.Tag)
		switch {
		case len(kept.Data) > r.limits.FieldBytes:
			return nil, fmt.Errorf("a kept value is larger than the limit field_bytes, %d; remove it, or raise the limit", r.limits.FieldBytes)
		case field == nil && !typ.DroppedTag(kept.Tag):
			fields = append(fields, in)
		case field != nil && !edited(typ, field, line, kept):
			fields[field.Index] = in
		}
	}
	return fields, nil
}

// edited reports whether a line gives a field another value than the export did.
func edited(typ *schema.Type, field *schema.Field, line *entityLine, kept keptValue) bool {
	for _, name := range slices.Sorted(maps.Keys(line.Fields)) {
		if named, _ := typ.Field(name); named == field {
			given, _ := field.FromJSON(string(line.Fields[name]))
			shown, err := field.FromJSON(string(kept.Shown))
			return err != nil || given != shown
		}
	}
	return kept.Shown != nil
}
