package world

import (
	"math"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spelling"
	ambitv1 "github.com/ambit-net/ambit/proto/ambit/v1"
)

const (
	// minPrecision keeps a position at schema.Reach within schema.MaxSteps.
	minPrecision = 1e-6
	maxMessages  = 5000
)

// typeReader turns options into tables. A bad option is left at its default, so that reading goes on.
type typeReader struct {
	mistakes  *Mistakes
	known     schema.Catalogue
	types     []*schema.Type
	teamKinds []TeamKind
	// checked holds what schema.CheckMessage has said of each message.
	checked map[protoreflect.FullName]error
}

func readTypes(files []protoreflect.FileDescriptor, standard []protoreflect.MessageDescriptor, nestingDepth int, teamKinds []TeamKind, mistakes *Mistakes) *schema.Schema {
	r := typeReader{mistakes: mistakes, teamKinds: teamKinds, known: schema.Catalogue{}, checked: map[protoreflect.FullName]error{}}
	for _, file := range files {
		r.known.Add(file.Messages())
	}
	if len(r.known) > maxMessages {
		mistakes.add(files[0].Path(), 1, "the .proto files declare more than %d messages; move out those that the world does not use", maxMessages)
		return schema.New(nil, nil, nestingDepth)
	}
	for _, message := range standard {
		r.known[message.FullName()] = message
	}
	// An Any may hold only what could be a field's value.
	for name, message := range r.known {
		for _, reached := range schema.Reachable(message) {
			if r.check(reached) != nil {
				delete(r.known, name)
			}
		}
	}
	for _, file := range files {
		r.readMessages(file.Messages())
	}
	r.checkRenamedTypes()
	if len(r.types) == 0 {
		mistakes.add(files[0].Path(), 1, "no message is an entity type; add option (ambit.v1.entity) = {}; to one")
	}
	for _, file := range files {
		for _, service := range schema.Each(file.Services()) {
			r.readCalls(service)
		}
	}
	return schema.New(r.types, r.known, nestingDepth)
}

func (r *typeReader) check(message protoreflect.MessageDescriptor) error {
	err, done := r.checked[message.FullName()]
	if !done {
		err = schema.CheckMessage(message)
		r.checked[message.FullName()] = err
	}
	return err
}

// checkValues reports, at the given place, the first message under root that cannot be a value.
func (r *typeReader) checkValues(at protoreflect.Descriptor, root protoreflect.MessageDescriptor) bool {
	for _, message := range schema.Reachable(root) {
		if err := r.check(message); err != nil {
			r.mistakes.addAt(at, "%v", err)
			return false
		}
	}
	return true
}

// option returns one of Ambit's options of a declaration, or nil.
func option[O proto.Message](d protoreflect.Descriptor, extension protoreflect.ExtensionType) O {
	return proto.GetExtension(d.Options(), extension).(O)
}

func isEntity(message protoreflect.MessageDescriptor) bool {
	return message != nil && proto.HasExtension(message.Options(), ambitv1.E_Entity)
}

func isComponent(message protoreflect.MessageDescriptor) bool {
	return message != nil && proto.HasExtension(message.Options(), ambitv1.E_Component)
}

func (r *typeReader) readMessages(messages protoreflect.MessageDescriptors) {
	for _, message := range schema.Each(messages) {
		switch {
		case isEntity(message) && isComponent(message):
			r.mistakes.addAt(message, "%s is both an entity and a component; remove one of the options", message.Name())
		case isEntity(message):
			r.readType(message)
		case isComponent(message):
			// Its mistakes count even if no type has it yet.
			r.readFields(message, nil)
		default:
			r.checkRenamedFields(message)
			for _, d := range schema.Each(message.Fields()) {
				if hasOptionsBesideWas(d) {
					r.mistakes.addAt(d, "%s has options, but a struct replicates as one value; move them to the field that holds it, "+
						"or make %s an (ambit.v1.component) or an (ambit.v1.entity)", label(d), message.Name())
				}
			}
		}
		r.readMessages(message.Messages())
	}
}

// readType resolves and checks the options of an entity type.
func (r *typeReader) readType(message protoreflect.MessageDescriptor) {
	name := string(message.Name())
	for _, other := range r.types {
		if other.Name == name {
			r.mistakes.addAt(message, "%s and %s are both called %s by clients; rename one", other.Message.FullName(), message.FullName(), name)
			return
		}
	}
	if err := r.check(message); err != nil {
		r.mistakes.addAt(message, "%v", err)
	}
	o := option[*ambitv1.EntityOptions](message, ambitv1.E_Entity)
	r.checkEnums(message, o)
	t := &schema.Type{
		Name: name, Was: o.Was, Message: message, Fields: r.readFields(message, nil),
		Precision:    r.positive(message, "position_precision", o.PositionPrecision, 0.01),
		ClientMoves:  o.PositionAuthority == ambitv1.Authority_AUTHORITY_CLIENT,
		Extent:       [3]float64{o.Extent.GetX(), o.Extent.GetY(), o.Extent.GetZ()},
		Relevancy:    choice[schema.Relevancy](o.Relevancy),
		MinLevel:     schema.Background,
		Priority:     r.positive(message, "priority", o.Priority, 1),
		MaxRate:      r.positive(message, "max_rate", o.MaxRate, 0),
		MaxSpeed:     r.positive(message, "max_speed", o.MaxSpeed, 0),
		PlayerSpawns: int(o.PlayerSpawns),
		OnDisconnect: choice[schema.OnDisconnect](o.OnDisconnect),
		Transient:    o.Transient,
		Lifetime:     r.readLifetime(message, o.Lifetime),
		KeepsRunning: o.KeepsRunning,
		HasTeams:     len(r.teamKinds) > 0,
	}
	if o.Relevancy == ambitv1.Relevancy_RELEVANCY_WORLD {
		t.Relevancy = schema.WholeWorld
	}
	if o.MinLevel != ambitv1.Level_LEVEL_UNSPECIFIED {
		t.MinLevel = choice[schema.Level](o.MinLevel)
	}
	for _, d := range schema.Each(message.Fields()) {
		if isComponent(d.Message()) && !d.IsList() {
			t.Fields = append(t.Fields, r.readFields(d.Message(), d)...)
		}
	}
	if len(t.Fields) > schema.MaxFields {
		r.mistakes.addAt(message, "%s has %d fields, with those of its components; keep to %d by gathering some in structs", name, len(t.Fields), schema.MaxFields)
	}
	if t.Precision < minPrecision {
		r.mistakes.addAt(message, "%s has a position_precision of %v; make it at least %v", name, t.Precision, minPrecision)
	}
	if t.MaxSpeed > 0 && !t.ClientMoves {
		r.mistakes.addAt(message, "%s has a max_speed, which binds only clients; add position_authority: AUTHORITY_CLIENT, or remove it", name)
	}
	if schema.CheckPosition(t.Extent) != nil || slices.Min(t.Extent[:]) < 0 {
		r.mistakes.addAt(message, "%s has an extent of %v; give half-sizes from 0 to %d metres", name, t.Extent, schema.Reach)
	}
	r.readHeading(t, o.Heading)
	r.checkModels(t)
	r.types = append(r.types, t)
}

func (r *typeReader) readHeading(t *schema.Type, heading string) {
	if heading == "" {
		return
	}
	var numbers []string
	for _, field := range t.Fields {
		if field.Name == heading {
			t.Heading = field
		} else if field.IsNumber() {
			numbers = append(numbers, field.Name)
		}
	}
	switch {
	case t.Heading == nil && len(numbers) > 0:
		r.mistakes.addAt(t.Message, "the heading of %s is %s, which is not one of its fields; %s", t.Name, spelling.Quote(heading), spelling.Hint(heading, numbers))
	case t.Heading == nil || !t.Heading.IsNumber():
		r.mistakes.addAt(t.Message, "the heading of %s is %s, which is not a numeric field; name a float or an integer that holds degrees", t.Name, spelling.Quote(heading))
	case t.Heading.Audience != schema.Everyone:
		r.mistakes.addAt(t.Message, "the heading of %s is %s, a private field that attached entities would give away; name one that everyone gets", t.Name, heading)
	case t.Heading.Transactional:
		r.mistakes.addAt(t.Message, "the heading of %s is %s, which a parent turns without waiting for a transaction; remove its transactional", t.Name, heading)
	}
}

// choice converts an option's enum to the one in package schema. Each such option has UNSPECIFIED, which means the
// first choice, and then three choices in the schema's order. A bad number is clamped here and reported by checkEnums.
func choice[To ~uint8, From ~int32](value From) To {
	return To(min(max(value, 1), 3) - 1)
}

// checkEnums refuses a bare number in place of a name, which protobuf lets through.
func (r *typeReader) checkEnums(at protoreflect.Descriptor, options proto.Message) {
	for d, value := range options.ProtoReflect().Range {
		if d.Enum() != nil && d.Enum().Values().ByNumber(value.Enum()) == nil {
			r.mistakes.addAt(at, "the %s of %s is %d; %s", d.Name(), label(at), value.Enum(), spelling.Hint("", schema.ShortNames(d.Enum().Values())[1:]))
		}
	}
}

// positive returns an optional number that must be finite and above zero, or else its default.
func (r *typeReader) positive(at protoreflect.Descriptor, name string, given *float64, otherwise float64) float64 {
	switch {
	case given == nil:
		return otherwise
	case !(*given > 0) || math.IsInf(*given, 1):
		r.mistakes.addAt(at, "the %s of %s is %v; make it a number above 0, or remove it", name, label(at), *given)
		return otherwise
	default:
		return *given
	}
}

// label names a declaration as its author thinks of it, such as Player.speed.
func label(d protoreflect.Descriptor) string {
	switch d.(type) {
	case protoreflect.FieldDescriptor, protoreflect.MethodDescriptor, protoreflect.OneofDescriptor:
		return string(d.Parent().Name()) + "." + string(d.Name())
	default:
		return string(d.Name())
	}
}
