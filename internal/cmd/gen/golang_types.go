package gen

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// goTypes is the structs and enums that a world's values need. They are plain Go, and encoding/json
// takes them to and from protobuf's JSON mapping.
type goTypes struct {
	Structs []*goStruct
	Enums   []goEnum
	// These name the types that stand in where encoding/json differs from that mapping, if any is needed.
	Int64, Uint64, BoolKey string
	// These say which imports and helpers are needed.
	JSON, Time, Decodes, Texts, Models bool

	names    scope
	declared map[protoreflect.FullName]string
}

type goStruct struct {
	Name, Source string
	Members      []goMember
}

type goMember struct{ Name, Type, Tag string }

type goEnum struct {
	Name, Source string
	Values       []goEnumValue
}

type goEnumValue struct {
	goConstant
	Number int32
	// Alias means that an earlier value has the same number.
	Alias bool
}

// ofPayload returns nothing for arguments or a result that cannot hold anything.
func (t *goTypes) ofPayload(message protoreflect.MessageDescriptor) string {
	if message.Fields().Len() == 0 {
		return ""
	}
	return t.ofMessage(message)
}

func (t *goTypes) ofField(d protoreflect.FieldDescriptor) string {
	switch {
	case d.IsMap() && d.MapKey().Kind() == protoreflect.BoolKind:
		return "map[" + t.standIn(&t.BoolKey, "BoolKey") + "]" + t.ofElement(d.MapValue())
	case d.IsMap():
		return "map[" + t.ofSingle(d.MapKey()) + "]" + t.ofElement(d.MapValue())
	case d.IsList():
		return "[]" + t.ofElement(d)
	default:
		return t.ofSingle(d)
	}
}

// ofElement returns the type of an element of a list or a map. JSON has 64-bit integers as strings, and no
// struct tag reaches an element, so those need a type of their own.
func (t *goTypes) ofElement(d protoreflect.FieldDescriptor) string {
	switch single := t.ofSingle(d); single {
	case "int64":
		return t.standIn(&t.Int64, "Int64")
	case "uint64":
		return t.standIn(&t.Uint64, "Uint64")
	default:
		return single
	}
}

func (t *goTypes) standIn(name *string, wanted string) string {
	if *name == "" {
		*name, t.JSON = t.names.claim(wanted), true
	}
	return *name
}

func (t *goTypes) ofSingle(d protoreflect.FieldDescriptor) string {
	switch d.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return t.ofMessage(d.Message())
	case protoreflect.EnumKind:
		return t.ofEnum(d.Enum())
	default:
		return goScalars[d.Kind()]
	}
}

var goScalars = map[protoreflect.Kind]string{
	protoreflect.BoolKind: "bool", protoreflect.StringKind: "string", protoreflect.BytesKind: "[]byte",
	protoreflect.FloatKind: "float32", protoreflect.DoubleKind: "float64",
	protoreflect.Int32Kind: "int32", protoreflect.Sint32Kind: "int32", protoreflect.Sfixed32Kind: "int32",
	protoreflect.Int64Kind: "int64", protoreflect.Sint64Kind: "int64", protoreflect.Sfixed64Kind: "int64",
	protoreflect.Uint32Kind: "uint32", protoreflect.Fixed32Kind: "uint32",
	protoreflect.Uint64Kind: "uint64", protoreflect.Fixed64Kind: "uint64",
}

// declare names a message or an enum, and reports whether it is new.
func (t *goTypes) declare(d protoreflect.Descriptor) (name string, isNew bool) {
	if name, known := t.declared[d.FullName()]; known {
		return name, false
	}
	name = t.names.claim(goName(strings.TrimPrefix(string(d.FullName()), string(d.ParentFile().Package()))))
	t.declared[d.FullName()] = name
	return name, true
}

func (t *goTypes) ofMessage(message protoreflect.MessageDescriptor) string {
	switch {
	case schema.IsRef(message):
		return "client.Ref"
	case message.FullName() == "google.protobuf.Timestamp":
		t.Time = true
		return "time.Time"
	case message.FullName().Parent() == "google.protobuf" && message.Fields().Len() > 0:
		t.JSON = true
		return "json.RawMessage"
	}
	name, isNew := t.declare(message)
	if !isNew {
		return name
	}
	s, members := &goStruct{Name: name, Source: string(message.FullName())}, scope{}
	t.Structs = append(t.Structs, s)
	for i := range message.Fields().Len() {
		d := message.Fields().Get(i)
		member := goMember{members.claim(goName(string(d.Name()))), t.ofField(d), string(d.Name()) + ",omitzero"}
		if member.Type == "int64" || member.Type == "uint64" {
			member.Tag += ",string"
		}
		if d.ContainingOneof() != nil || encloses(d, message, map[protoreflect.FullName]bool{}) {
			member.Type = "*" + member.Type
		}
		s.Members = append(s.Members, member)
	}
	return name
}

// encloses reports whether a member would hold its own message by value, at any depth. Go allows that only
// through a pointer.
func encloses(d protoreflect.FieldDescriptor, message protoreflect.MessageDescriptor, seen map[protoreflect.FullName]bool) bool {
	inner := d.Message()
	if inner == nil || d.Cardinality() == protoreflect.Repeated || seen[inner.FullName()] {
		return false
	}
	seen[inner.FullName()] = true
	for i := range inner.Fields().Len() {
		if encloses(inner.Fields().Get(i), message, seen) {
			return true
		}
	}
	return inner.FullName() == message.FullName()
}

func (t *goTypes) ofEnum(enum protoreflect.EnumDescriptor) string {
	name, isNew := t.declare(enum)
	if !isNew {
		return name
	}
	t.JSON = true
	e := goEnum{Name: name, Source: string(enum.FullName())}
	for i := range enum.Values().Len() {
		value := enum.Values().Get(i)
		// TEAM_RED of Team is TeamRed.
		short := strings.TrimPrefix(goName(strings.ToLower(string(value.Name()))), goName(string(enum.Name())))
		e.Values = append(e.Values, goEnumValue{
			goConstant{t.names.claim(name + short), string(value.Name())}, int32(value.Number()), enum.Values().ByNumber(value.Number()) != value,
		})
	}
	t.Enums = append(t.Enums, e)
	return name
}
