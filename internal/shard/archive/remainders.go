package archive

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// remainders is what rounding to a precision has left over of an entity's position and fields.
type remainders struct {
	At     [3]float64         `json:"at,omitzero"`
	Fields map[string]float64 `json:"fields,omitempty"`
}

func describeRemainders(typ *schema.Type, stored *nodepb.Remainders) *remainders {
	if stored == nil {
		return nil
	}
	described := &remainders{At: stored.GetAt().Metres(), Fields: map[string]float64{}}
	for _, kept := range stored.GetFields() {
		if field := typ.FieldByTag(kept.GetTag()); field != nil {
			described.Fields[field.Name] = kept.GetRemainder()
		}
	}
	return described
}

// encode takes nil. A group drops any remainder that is too large for its precision.
func (r *remainders) encode(typ *schema.Type) (*nodepb.Remainders, error) {
	if r == nil {
		return nil, nil
	}
	encoded := &nodepb.Remainders{At: clientpb.PointAt(r.At)}
	for _, name := range slices.Sorted(maps.Keys(r.Fields)) {
		if typ.Dropped(name) {
			continue
		}
		field, err := typ.Field(name)
		if err != nil {
			return nil, fmt.Errorf("remainders: %w", err)
		}
		encoded.Fields = append(encoded.Fields, &nodepb.FieldRemainder{Tag: field.Tag, Remainder: r.Fields[name]})
	}
	return encoded, nil
}
