package world

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spelling"
	ambitv1 "github.com/ambit-net/ambit/proto/ambit/v1"
)

// This file reads the option was. Whether it names anything that is stored is for compatibility.go to say.

// wasOf returns the former names of a field, or none for nil.
func wasOf(d protoreflect.FieldDescriptor) []string {
	if d == nil {
		return nil
	}
	return option[*ambitv1.FieldOptions](d, ambitv1.E_Field).GetWas()
}

// hasOptionsBesideWas is for the fields that can be renamed, but do not replicate by options of their own.
func hasOptionsBesideWas(d protoreflect.FieldDescriptor) bool {
	return proto.HasExtension(d.Options(), ambitv1.E_Field) &&
		(len(wasOf(d)) == 0 || !proto.Equal(option[*ambitv1.FieldOptions](d, ambitv1.E_Field), &ambitv1.FieldOptions{Was: wasOf(d)}))
}

// formerFlatNames returns what a field was called before it, or the field that holds its component, was renamed.
func formerFlatNames(d, holder protoreflect.FieldDescriptor) (names []string) {
	if holder == nil {
		return wasOf(d)
	}
	for _, outer := range append([]string{string(holder.Name())}, wasOf(holder)...) {
		for _, inner := range append([]string{string(d.Name())}, wasOf(d)...) {
			names = append(names, outer+"."+inner)
		}
	}
	return names[1:]
}

// checkRenamedFields refuses a former name that could mean two fields of a message.
func (r *typeReader) checkRenamedFields(message protoreflect.MessageDescriptor) {
	owners := map[string]protoreflect.Descriptor{}
	for _, d := range schema.Each(message.Fields()) {
		owners[string(d.Name())] = d
	}
	for _, d := range schema.Each(message.Fields()) {
		r.claimFormerNames(d, wasOf(d), owners)
	}
}

// checkRenamedTypes refuses a former name that could mean two types.
func (r *typeReader) checkRenamedTypes() {
	owners := map[string]protoreflect.Descriptor{}
	for _, t := range r.types {
		owners[t.Name] = t.Message
	}
	for _, t := range r.types {
		r.claimFormerNames(t.Message, t.Was, owners)
	}
}

func (r *typeReader) claimFormerNames(d protoreflect.Descriptor, was []string, owners map[string]protoreflect.Descriptor) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(was))) {
		switch other := owners[name]; {
		case !protoreflect.Name(name).IsValid():
			r.mistakes.addAt(d, "the was of %s is %s, which is not a name; give the old name alone, with no package or component", label(d), spelling.Quote(name))
		case other == d:
			r.mistakes.addAt(d, "the was of %s is its own name; give the name that it had before, or remove the was", label(d))
		case other != nil:
			r.mistakes.addAt(d, "the was of %s is %s, which also names %s, so stored data and old clients could mean either; give that another name",
				label(d), name, label(other))
		default:
			owners[name] = d
		}
	}
}
