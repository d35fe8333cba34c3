package world

import (
	"cmp"
	"math"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
	ambitv1 "github.com/ambit-net/ambit/proto/ambit/v1"
)

// readFields returns the fields of an entity or a component, but for those that hold components.
// The holder is the entity's field that holds this component, or nil.
func (r *typeReader) readFields(message protoreflect.MessageDescriptor, holder protoreflect.FieldDescriptor) (fields []*schema.Field) {
	r.checkRenamedFields(message)
	for _, oneof := range schema.Each(message.Oneofs()) {
		if !oneof.IsSynthetic() {
			r.mistakes.addAt(oneof, "%s is a oneof, whose fields cannot replicate one by one; move it into a message of its own, and give %s a field of that",
				label(oneof), message.Name())
		}
	}
	for _, d := range schema.Each(message.Fields()) {
		switch {
		case !isComponent(d.Message()):
			fields = append(fields, r.readField(d, holder))
		case isComponent(message):
			r.mistakes.addAt(d, "%s is a component inside a component; move it to the entity, or make %s a plain message", label(d), d.Message().Name())
		case d.IsList():
			r.mistakes.addAt(d, "%s repeats a component; give the entity one field for each, or make %s a plain message", label(d), d.Message().Name())
		case hasOptionsBesideWas(d):
			r.mistakes.addAt(d, "%s holds a component, whose fields have options of their own; move these to the fields of %s", label(d), d.Message().Name())
		default:
			if err := r.check(d.Message()); err != nil {
				r.mistakes.addAt(d, "%v", err)
			}
		}
	}
	return fields
}

// readField resolves and checks the options of a field.
func (r *typeReader) readField(d, holder protoreflect.FieldDescriptor) *schema.Field {
	o := cmp.Or(option[*ambitv1.FieldOptions](d, ambitv1.E_Field), &ambitv1.FieldOptions{})
	r.checkEnums(d, o)
	f := schema.NewField(d, holder, r.positive(d, "precision", o.Precision, 0), r.known)
	f.Was = formerFlatNames(d, holder)
	f.OptionalScalar = d.HasOptionalKeyword() && d.Message() == nil
	f.Default = f.Unset()
	f.Level = choice[schema.Level](o.Level)
	f.Fast = o.FastInMidground
	f.Notify = clientpb.Notify(choice[uint8](o.Notify))
	f.ClientWrites = o.Authority == ambitv1.Authority_AUTHORITY_CLIENT
	f.Transactional = o.Transactional
	f.Resets = o.OnRelevancyLost == ambitv1.OnRelevancyLost_ON_RELEVANCY_LOST_DEFAULT
	switch {
	case o.ServerOnly:
		f.Audience = schema.Servers
	case o.OwnerOnly || option[*ambitv1.ComponentOptions](d.Parent(), ambitv1.E_Component).GetAuthorityOnly():
		f.Audience = schema.Owner
	}
	r.readTeam(f, o)
	r.readInput(f, o)
	// A number that changes often, and that every viewer gets alike, is predicted along with the position.
	smooth := f.Fast && (f.Precision > 0 || f.Is32Bit()) || f.Precision > 0 && f.Level == schema.Foreground
	f.Channel = smooth && f.Audience == schema.Everyone && f.Notify != clientpb.Notify_NOTIFY_ALWAYS && !f.OptionalScalar

	r.readWrap(f, o)
	r.readFarPrecision(f, o)
	r.checkConflicts(f, o)
	r.checkLevel(f, o)
	if r.checkStruct(d) {
		var err error
		f.Default, err = f.FromText(o.GetDefaultValue())
		if err != nil {
			// Under the field's own name, so that each type with this component finds the same mistake.
			_, err = schema.NewField(d, nil, f.Precision, r.known).FromText(o.GetDefaultValue())
			r.mistakes.addAt(d, "%s has a bad default_value: %v; correct or remove it", label(d), err)
		}
	}
	return f
}

func (r *typeReader) readWrap(f *schema.Field, o *ambitv1.FieldOptions) {
	d := f.Descriptor
	wrap := r.positive(d, "wrap", o.Wrap, 0)
	switch steps := wrap / f.Precision; {
	case !f.IsFloat() && (o.Precision != nil || o.Wrap != nil):
		r.mistakes.addAt(d, "%s is %s, and only a single float or double has a precision or a wrap; remove them, or make it a float", label(d), kindName(d))
	case wrap > 0 && o.Precision == nil:
		r.mistakes.addAt(d, "%s has a wrap but no precision; add one, such as precision: %v", label(d), wrap/256)
	case wrap == 0 || f.Precision == 0:
	case steps < 1.5 || steps > schema.MaxSteps:
		r.mistakes.addAt(d, "the wrap of %s is %.6g steps of its precision; make it from 2 to 2^44 steps", label(d), steps)
	case math.Abs(steps-math.Round(steps)) > steps*1e-12:
		r.mistakes.addAt(d, "the wrap of %s is %v steps of its precision, not a whole number; use precision: %v", label(d), steps, wrap/math.Round(steps))
	default:
		f.WrapSteps = int64(math.Round(steps))
	}
}

// checkConflicts refuses options that contradict each other.
func (r *typeReader) checkConflicts(f *schema.Field, o *ambitv1.FieldOptions) {
	far, level := f.Level != schema.Foreground, f.Level.String()
	for _, conflict := range []struct {
		found bool
		text  string
	}{
		{o.OwnerOnly && far, "is owner_only in the " + level + ", but an owner always holds its entity in the foreground; remove the level"},
		{o.OwnerOnly && f.ClientWrites, "is owner_only with client authority, but owner_only is for what the server tells the owner; " +
			"remove one, or move the field to an authority_only component"},
		{o.Transactional && f.ClientWrites, "is transactional with client authority, but an owner's writes cannot wait for a transaction; remove one"},
		{o.ServerOnly && o.OwnerOnly, "is both owner_only and server_only; keep one"},
		{o.ServerOnly && f.ClientWrites, "is server_only with client authority, so its writer would never get it; remove one"},
		{f.Notify == clientpb.Notify_NOTIFY_ALWAYS && far, "has NOTIFY_ALWAYS in the " + level + ", where values may be skipped; " +
			"move it to the foreground, or remove the notify"},
	} {
		if conflict.found {
			r.mistakes.addAt(f.Descriptor, "%s %s", label(f.Descriptor), conflict.text)
		}
	}
}

// checkLevel allows only small values of a fixed size beyond the foreground, where very many viewers get them.
func (r *typeReader) checkLevel(f *schema.Field, o *ambitv1.FieldOptions) {
	const allowed = "which takes only bools, integers, enums, references, structs of those, and floats with a precision"
	d := f.Descriptor
	switch {
	case f.Level == schema.Foreground:
	case f.IsFloat():
		if o.Precision == nil {
			r.mistakes.addAt(d, "%s is a %s %s with no precision; add one, such as precision: 0.1", label(d), f.Level, d.Kind())
		}
	case !isSmall(d):
		r.mistakes.addAt(d, "%s is %s in the %s, %s; move it to the foreground", label(d), kindName(d), f.Level, allowed)
	default:
		for _, message := range schema.Reachable(d.Message()) {
			for _, member := range schema.Each(message.Fields()) {
				if !schema.IsRef(message) && !isSmall(member) {
					r.mistakes.addAt(d, "%s is a %s struct in which %s is %s; such a struct takes only bools, integers, enums, references and other "+
						"structs, so move the field to the foreground or the member out of it", label(d), f.Level, label(member), kindName(member))
					return
				}
			}
		}
	}
}

func isSmall(d protoreflect.FieldDescriptor) bool {
	switch d.Kind() {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.FloatKind, protoreflect.DoubleKind:
		return false
	default:
		return d.Cardinality() != protoreflect.Repeated
	}
}

// checkStruct refuses an entity or a component inside a value, where its private fields would go to everyone.
func (r *typeReader) checkStruct(d protoreflect.FieldDescriptor) bool {
	for _, message := range schema.Reachable(d.Message()) {
		if isEntity(message) {
			r.mistakes.addAt(d, "%s holds the entity type %s as a value; refer to an entity with ambit.v1.Ref", label(d), message.Name())
			return false
		}
		if isComponent(message) {
			r.mistakes.addAt(d, "%s holds the component %s inside a value; make it a field of the entity itself, or a plain message", label(d), message.Name())
			return false
		}
	}
	return r.checkValues(d, d.Message())
}

func kindName(d protoreflect.FieldDescriptor) string {
	switch kind := d.Kind().String(); {
	case d.IsMap():
		return "a map"
	case d.IsList():
		return "a list"
	case d.Message() != nil:
		return "a struct"
	case kind == "bytes":
		return kind
	case kind[0] == 'i' || kind[0] == 'e':
		return "an " + kind
	default:
		return "a " + kind
	}
}
