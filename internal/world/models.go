package world

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spelling"
	ambitv1 "github.com/ambit-net/ambit/proto/ambit/v1"
)

// readInput makes a field a model's, if it has the option input.
func (r *typeReader) readInput(f *schema.Field, o *ambitv1.FieldOptions) {
	if o.Input == "" {
		return
	}
	d := f.Descriptor
	input := cmp.Or(r.known[d.ParentFile().Package().Append(protoreflect.Name(o.Input))], r.known[protoreflect.FullName(o.Input)])
	switch {
	case d.Message() == nil || d.Cardinality() == protoreflect.Repeated:
		r.mistakes.addAt(d, "%s has an input, so it holds a model's state, and it is %s; make its type a message", label(d), kindName(d))
	case input == nil:
		names := spelling.Names(slices.Sorted(maps.Keys(r.known)), func(name protoreflect.FullName) string { return string(name.Name()) })
		r.mistakes.addAt(d, "the input of %s is %s, which is not a message; %s", label(d), spelling.Quote(o.Input), spelling.Hint(o.Input, names))
	case isEntity(input) || isComponent(input):
		r.mistakes.addAt(d, "the input of %s is %s, an entity or a component; name a plain message", label(d), input.Name())
	case o.ServerOnly || o.Transactional || f.ClientWrites || f.Level != schema.Foreground || o.Notify != ambitv1.Notify_NOTIFY_UNSPECIFIED:
		r.mistakes.addAt(d, "%s holds a model's state, which the server reports to the owner; remove its server_only, transactional, authority, level or notify", label(d))
	default:
		f.Input, f.Audience = input, schema.Owner
		for _, message := range []protoreflect.MessageDescriptor{input, d.Message()} {
			if err := schema.CheckModelMessage(message); err != nil {
				r.mistakes.addAt(d, "%s cannot serve the model in %s: %v; keep to numbers, bools, enums, strings, bytes, lists and structs of those",
					message.Name(), label(d), err)
			}
		}
	}
}

// checkModels allows a type one model, which then is what moves it.
func (r *typeReader) checkModels(t *schema.Type) {
	found := false
	for _, field := range t.Fields {
		switch {
		case field.Input == nil:
			continue
		case found:
			r.mistakes.addAt(field.Descriptor, "%s has a second field with an input, and a type has one model; merge the two", t.Name)
		case t.ClientMoves:
			r.mistakes.addAt(field.Descriptor, "%s has an input, but the owner moves a %s; remove the input or the position_authority", label(field.Descriptor), t.Name)
		}
		found = true
	}
}
