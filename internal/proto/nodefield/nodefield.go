// Package nodefield turns the values of fields into what nodes store and exchange, and back. The writer may have had
// another version of the world than the reader. The package knows nothing of groups or of mirrors.
package nodefield

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Read converts a value that is no patch. It reports whether a number is too large for this version of the field.
func Read(field *schema.Field, in *nodepb.Field) (_ schema.Value, overflows bool) {
	return field.Convert(schema.Value{N: in.GetNumber(), Data: string(in.GetData())}, in.GetChanges())
}

// Originals holds, by tag, those of one entity's values that another version of the world wrote. The writer's next
// patch applies to the original, and a node with an older world must pass on what it cannot hold itself.
// It is nil unless the world has changed.
type Originals map[uint64]original

type original struct {
	value     schema.Value
	changes   []uint64
	overflows bool
}

// Decode returns what a field holds after a value or a patch has come.
func (o *Originals) Decode(field *schema.Field, held schema.Value, in *nodepb.Field) (schema.Value, error) {
	base := held
	if kept, found := (*o)[field.Tag]; found {
		base = kept.value
	}
	sent, err := wire.Resolve(base, in.GetNumber(), in.GetData(), in.GetPatch())
	if err != nil {
		return held, err
	}
	value, overflows := field.Convert(sent, in.GetChanges())
	if slices.Equal(in.GetChanges(), field.Changes()) {
		delete(*o, field.Tag)
		return value, nil
	}
	if *o == nil {
		*o = Originals{}
	}
	(*o)[field.Tag] = original{sent, slices.Clone(in.GetChanges()), overflows}
	return value, nil
}

// Encode gives the original for as long as the field holds what was made of a newer version's value.
func (o Originals) Encode(field *schema.Field, value schema.Value) *nodepb.Field {
	changes := field.Changes()
	unknown := func(change uint64) bool { return !slices.Contains(field.Changes(), change) }
	if kept := o[field.Tag]; slices.ContainsFunc(kept.changes, unknown) {
		if converted, _ := field.Convert(kept.value, kept.changes); converted == value {
			value, changes = kept.value, kept.changes
		} else {
			changes = field.ChangesOver(kept.changes)
		}
	}
	return &nodepb.Field{Tag: field.Tag, Number: value.N, Data: []byte(value.Data), Changes: changes}
}

// Plain reports whether every reader has the field's value just as this node does, so that a change may go as a patch
// or as a bare number.
func (o Originals) Plain(field *schema.Field) bool {
	_, kept := o[field.Tag]
	return !kept && len(field.Changes()) == 0
}

// Overflows reports whether the field stands for a number that only a newer version of the world can hold.
func (o Originals) Overflows(field *schema.Field) bool { return o[field.Tag].overflows }
