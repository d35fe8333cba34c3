package gen

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// A world may have a type of any name, so generated C# names everything from the global namespace.
const (
	csCodec = "global::Ambit.Wire.Codec"
	csEmpty = "global::Ambit.Wire.Empty"
	csBytes = "global::System.ReadOnlyMemory<byte>"
)

var (
	csScalars = map[protoreflect.Kind]string{
		protoreflect.BoolKind: "bool", protoreflect.StringKind: "string", protoreflect.BytesKind: csBytes,
		protoreflect.FloatKind: "float", protoreflect.DoubleKind: "double",
		protoreflect.Int32Kind: "int", protoreflect.Sint32Kind: "int", protoreflect.Sfixed32Kind: "int",
		protoreflect.Uint32Kind: "uint", protoreflect.Fixed32Kind: "uint",
		protoreflect.Int64Kind: "long", protoreflect.Sint64Kind: "long", protoreflect.Sfixed64Kind: "long",
		protoreflect.Uint64Kind: "ulong", protoreflect.Fixed64Kind: "ulong",
	}
	// csFieldKinds has the SDK's name for an entity's field of each scalar type.
	csFieldKinds = map[string]string{
		"bool": "Bool", "string": "String", csBytes: "Bytes", "float": "Float", "double": "Double",
		"int": "Int32", "uint": "UInt32", "long": "Int64", "ulong": "UInt64",
	}
	// csProvided has the messages whose structs are the SDK's.
	csProvided = map[protoreflect.FullName]string{"ambit.v1.Ref": "global::Ambit.Ref", "google.protobuf.Empty": csEmpty}
)

// csTypes declares the structs and enums that a world's fields and calls need, and their codecs.
type csTypes struct {
	Namespace string
	Structs   []*csStruct
	Enums     []csEnum
	Codecs    []csCodecField

	names    scope
	declared map[protoreflect.FullName]string
}

type csStruct struct {
	Name    string
	Members []csMember
}

type csMember struct {
	Name, Type, Codec string
	Number            protoreflect.FieldNumber
	// Stored is the type of the private field behind the property, if there is one, and Load reads that field.
	Stored, Load string
	// Rivals are the other members of its oneof.
	Rivals []string
}

type csEnum struct {
	Name   string
	Values []csConstant
}

type csCodecField struct{ Name, Type, Value string }

func newCSTypes(namespace string) csTypes {
	return csTypes{Namespace: namespace, names: scope{"World": true, "Codecs": true}, declared: map[protoreflect.FullName]string{}}
}

// claimType names a type that has the given members. C# does not let a type have the name of a member.
func (t *csTypes) claimType(wanted, members string) string {
	if csScope(members)[wanted] {
		wanted += "Type"
	}
	return t.names.claim(wanted)
}

// declare names a message or an enum, and reports whether that is its first mention.
func (t *csTypes) declare(d protoreflect.Descriptor) (name, qualified string, isNew bool) {
	name, known := t.declared[d.FullName()]
	if !known {
		name = t.claimType(csName(strings.TrimPrefix(string(d.FullName()), string(d.ParentFile().Package()))), "")
		t.declared[d.FullName()] = name
	}
	return name, "global::" + t.Namespace + "." + name, !known
}

// codec returns the static field that holds a codec, so that none is made twice.
func (t *csTypes) codec(typ, value string) string {
	if !strings.Contains(value, "(") {
		return value
	}
	i := slices.IndexFunc(t.Codecs, func(c csCodecField) bool { return c.Value == value })
	if i < 0 {
		i = len(t.Codecs)
		t.Codecs = append(t.Codecs, csCodecField{fmt.Sprint("C", i), typ, value})
	}
	return "global::" + t.Namespace + ".Codecs." + t.Codecs[i].Name
}

// ofField returns the type and the codec of a message's member.
func (t *csTypes) ofField(d protoreflect.FieldDescriptor) (name, codec string) {
	if d.IsMap() {
		key, keyCodec := t.ofSingle(d.MapKey())
		value, valueCodec := t.ofSingle(d.MapValue())
		name, codec = fmt.Sprintf("global::System.Collections.Generic.IReadOnlyDictionary<%s, %s>", key, value), fmt.Sprintf("%s.OfMap(%s, %s)", csCodec, keyCodec, valueCodec)
	} else if name, codec = t.ofSingle(d); d.IsList() {
		if d.Kind() == protoreflect.FloatKind || d.Kind() == protoreflect.DoubleKind {
			codec += ", " + csQuote(string(d.ContainingMessage().FullName()))
		}
		name, codec = "global::System.Collections.Generic.IReadOnlyList<"+name+">", csCodec+".OfList("+codec+")"
	} else if csMayBeNull(d) {
		name, codec = name+"?", csCodec+".Optional("+codec+")"
	}
	return name, t.codec(name, codec)
}

// csMayBeNull reports whether a single member is null while it is not set. Most read as their defaults.
func csMayBeNull(d protoreflect.FieldDescriptor) bool {
	return d.ContainingOneof() != nil || csIsRecursive(d) || d.Message() != nil && d.Message().ParentFile().Package() == "google.protobuf"
}

func csIsRecursive(d protoreflect.FieldDescriptor) bool {
	return d.Message() != nil && slices.Contains(schema.Reachable(d.Message()), d.ContainingMessage())
}

func (t *csTypes) ofSingle(d protoreflect.FieldDescriptor) (name, codec string) {
	switch {
	case d.Message() != nil:
		return t.ofMessage(d.Message())
	case d.Enum() != nil:
		name = t.ofEnum(d.Enum())
		return name, csCodec + ".OfEnum(" + csEnumCasts(name) + ")"
	default:
		return csScalars[d.Kind()], csCodec + ".Of" + csName(d.Kind().String())
	}
}

func csEnumCasts(name string) string { return "n => (" + name + ")n, e => (int)e" }

func (t *csTypes) ofEnum(d protoreflect.EnumDescriptor) string {
	name, qualified, isNew := t.declare(d)
	if !isNew {
		return qualified
	}
	enum, taken, prefix := csEnum{Name: name}, scope{}, strings.ToLower(csName(string(d.Name())))
	for i := range d.Values().Len() {
		value := d.Values().Get(i)
		// MOOD_GLAD becomes Mood.Glad.
		short := csName(strings.ToLower(string(value.Name())))
		if rest := short[min(len(prefix), len(short)):]; strings.EqualFold(short, prefix+rest) && csName(rest) == rest {
			short = rest
		}
		enum.Values = append(enum.Values, csConstant{taken.claim(short), fmt.Sprint(value.Number())})
	}
	t.Enums = append(t.Enums, enum)
	return qualified
}

func (t *csTypes) ofMessage(d protoreflect.MessageDescriptor) (name, codec string) {
	if name = csProvided[d.FullName()]; name == "" {
		local, qualified, isNew := t.declare(d)
		if name = qualified; isNew {
			t.addStruct(local, d.Fields())
		}
	}
	return name, csCodec + ".OfMessage<" + name + ">()"
}

func (t *csTypes) addStruct(name string, fields protoreflect.FieldDescriptors) {
	declared, taken := &csStruct{Name: name}, csScope(name)
	t.Structs = append(t.Structs, declared)
	for i := range fields.Len() {
		d := fields.Get(i)
		m := csMember{Name: taken.claimMember(csName(string(d.Name())), "Field"), Number: d.Number()}
		m.Type, m.Codec = t.ofField(d)
		switch {
		case d.Cardinality() == protoreflect.Repeated || m.Type == "string":
			// A struct's default is all zeros, and its lists and strings should still not be null.
			m.Stored, m.Load = m.Type+"?", fmt.Sprintf("_%s ?? %s.Read(default, %d)", m.Name, m.Codec, m.Number)
		case csIsRecursive(d):
			// A struct cannot hold itself, other than in a box.
			m.Stored, m.Load = "object?", fmt.Sprintf("(%s)_%s", m.Type, m.Name)
		case d.ContainingOneof() != nil && d.ContainingOneof().Fields().Len() > 1:
			m.Stored, m.Load = m.Type, "_"+m.Name
		}
		declared.Members = append(declared.Members, m)
	}
	for i := range fields.Len() {
		for j := range fields.Len() {
			if oneof := fields.Get(i).ContainingOneof(); i != j && oneof != nil && oneof == fields.Get(j).ContainingOneof() {
				declared.Members[i].Rivals = append(declared.Members[i].Rivals, declared.Members[j].Name)
			}
		}
	}
}
