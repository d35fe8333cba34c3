package gen

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/schema"
)

type cEnum struct {
	Name   string
	Values []cConstant
}

type cStruct struct {
	Name, Layout string
	Members      []string
	layout       *cLayout
	isDefined    bool
}

// cLayout is an ambit_layout: a run of the source's Members.
type cLayout struct {
	Type, Message string
	First, Count  int
}

var cScalars = map[protoreflect.Kind]string{
	protoreflect.BoolKind: "bool", protoreflect.FloatKind: "float", protoreflect.DoubleKind: "double",
	protoreflect.StringKind: "ambit_bytes", protoreflect.BytesKind: "ambit_bytes",
	protoreflect.Int32Kind: "int32_t", protoreflect.Sint32Kind: "int32_t", protoreflect.Sfixed32Kind: "int32_t",
	protoreflect.Int64Kind: "int64_t", protoreflect.Sint64Kind: "int64_t", protoreflect.Sfixed64Kind: "int64_t",
	protoreflect.Uint32Kind: "uint32_t", protoreflect.Fixed32Kind: "uint32_t",
	protoreflect.Uint64Kind: "uint64_t", protoreflect.Fixed64Kind: "uint64_t",
}

// declareMessages names and defines every message that a field, a call or a model leads to.
func (s *cSource) declareMessages(types *schema.Schema) {
	var roots []protoreflect.MessageDescriptor
	for _, typ := range types.Types {
		for _, field := range typ.Fields {
			roots = append(roots, field.Descriptor.Message(), field.Input)
		}
		for _, method := range typ.Methods {
			roots = append(roots, method.Descriptor.Input(), method.Descriptor.Output())
		}
	}
	messages := schema.Reachable(roots...)
	for _, message := range messages {
		made := &cStruct{Name: s.name(localName(message))}
		made.layout, made.Layout = s.newLayout(made.Name)
		made.layout.Message = string(message.FullName())
		s.structs[string(message.FullName())] = made
	}
	for _, message := range messages {
		s.define(message)
	}
}

func localName(d protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(d.FullName()), string(d.ParentFile().Package())+".")
}

func (s *cSource) structOf(message protoreflect.MessageDescriptor) *cStruct {
	return s.structs[string(message.FullName())]
}

// newLayout also returns the C expression that points to the layout.
func (s *cSource) newLayout(typ string) (*cLayout, string) {
	s.Layouts = append(s.Layouts, &cLayout{Type: typ})
	return s.Layouts[len(s.Layouts)-1], fmt.Sprintf("&%s.of[%d]", s.Tables, len(s.Layouts)-1)
}

// isCPointer reports whether a single message is held by a pointer: if it may be unset, or could not lie within its own.
func isCPointer(d protoreflect.FieldDescriptor) bool {
	return d.Message() != nil && !d.ContainingMessage().IsMapEntry() && (d.ContainingOneof() != nil || tsMayBeNull(d))
}

func isRepeated(d protoreflect.FieldDescriptor) bool { return d.Cardinality() == protoreflect.Repeated }

// define lists a struct after those that it holds by value, as C needs.
func (s *cSource) define(message protoreflect.MessageDescriptor) {
	made := s.structOf(message)
	if made.isDefined {
		return
	}
	made.isDefined = true
	fields := schema.Each(message.Fields())
	for _, d := range fields {
		if d.Message() != nil && !isRepeated(d) && !isCPointer(d) {
			s.define(d.Message())
		}
	}
	taken, names := scope{}, make([]string, len(fields))
	for i, d := range fields {
		names[i] = taken.claim(s.member(string(d.Name())))
	}
	made.layout.First, made.layout.Count = len(s.Members), len(fields)
	for i, d := range fields {
		s.addMember(made, d, names[i], taken)
	}
	s.Structs = append(s.Structs, made)
}

func (s *cSource) addMember(to *cStruct, d protoreflect.FieldDescriptor, name string, taken scope) {
	typ, shape, second := s.typeOf(d), "VALUE", name
	switch {
	case isRepeated(d):
		shape, second = "LIST", taken.claim(s.member(name+" count"))
		to.Members = append(to.Members, fmt.Sprintf("const %s *%s", typ, name), "size_t "+second)
	case isCPointer(d):
		shape = "POINTER"
		to.Members = append(to.Members, fmt.Sprintf("const %s *%s", typ, name))
	case d.ContainingOneof() != nil:
		shape, second = "OPTIONAL", taken.claim(s.member("has "+name))
		to.Members = append(to.Members, typ+" "+name, "bool "+second)
	default:
		to.Members = append(to.Members, typ+" "+name)
	}
	s.addRow(d, shape, fmt.Sprintf("offsetof(%s, %s), offsetof(%[1]s, %[3]s)", to.Name, name, second))
}

func (s *cSource) addRow(d protoreflect.FieldDescriptor, shape, offsets string) {
	layout := "NULL"
	if d.Message() != nil {
		layout = s.structOf(d.Message()).Layout
	}
	kind := strings.ToUpper(d.Kind().String())
	s.Members = append(s.Members, fmt.Sprintf("{%d, AMBIT_KIND_%s, AMBIT_SHAPE_%s, %s, %s}", d.Number(), kind, shape, offsets, layout))
}

// fieldLayout returns the C type of a field that holds a struct, a list or a map, and the layout of the field's records.
func (s *cSource) fieldLayout(typ *schema.Type, field *schema.Field) (name, pointer string) {
	d, name := field.Descriptor, s.typeOf(field.Descriptor)
	shape, offsets := "VALUE", "0, 0"
	if isRepeated(d) {
		list := &cStruct{Name: s.name(typ.Name + " " + field.Name + " list"), Members: []string{"const " + name + " *items", "size_t count"}}
		s.Structs = append(s.Structs, list)
		name, shape, offsets = list.Name, "LIST", fmt.Sprintf("offsetof(%s, items), offsetof(%[1]s, count)", list.Name)
	}
	layout, pointer := s.newLayout(name)
	layout.First, layout.Count = len(s.Members), 1
	s.addRow(d, shape, offsets)
	return name, pointer
}

// typeOf gives the type of one value, or of one entry of a map.
func (s *cSource) typeOf(d protoreflect.FieldDescriptor) string {
	switch {
	case d.Message() != nil:
		return s.structOf(d.Message()).Name
	case d.Enum() != nil:
		return s.enumOf(d.Enum()).Name
	default:
		return cScalars[d.Kind()]
	}
}

func (s *cSource) enumOf(d protoreflect.EnumDescriptor) *cEnum {
	if made := s.enums[string(d.FullName())]; made != nil {
		return made
	}
	made := &cEnum{Name: s.name(localName(d))}
	own := strings.Split(snake(string(d.Name())), "_")
	for _, value := range schema.Each(d.Values()) {
		// Protobuf's style starts each value with the enum's name, and the constant has that already.
		words := strings.Split(snake(string(value.Name())), "_")
		if len(words) > len(own) && slices.Equal(words[:len(own)], own) {
			words = words[len(own):]
		}
		made.Values = append(made.Values, cConstant{s.constant(localName(d) + " " + strings.Join(words, " ")), fmt.Sprint(value.Number())})
	}
	s.enums[string(d.FullName())] = made
	s.Enums = append(s.Enums, made)
	return made
}
