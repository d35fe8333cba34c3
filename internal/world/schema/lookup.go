package schema

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/spelling"
)

// MaxFields bounds the fields of a type, those of its components included.
const MaxFields = 1024

// NewField returns the field that a descriptor declares, with no options. The component is the
// entity's field that holds it, or nil, and known is what a google.protobuf.Any in it may hold.
func NewField(descriptor, component protoreflect.FieldDescriptor, precision float64, known Catalogue) *Field {
	field := &Field{
		Name:       string(descriptor.Name()),
		Descriptor: descriptor,
		Tag:        uint64(descriptor.Number()),
		Form:       formOf(descriptor),
		valueRules: valueRules{known, MaxDepth},
	}
	if component != nil {
		field.Component = string(component.Name())
		field.Name = field.Component + "." + field.Name
		field.Tag += uint64(component.Number()) << 32
	}
	if precision > 0 && field.IsFloat() {
		field.Form, field.Precision = clientpb.Form_FORM_SIGNED, precision
	}
	return field
}

func formOf(descriptor protoreflect.FieldDescriptor) clientpb.Form {
	if descriptor.IsList() || descriptor.Message() != nil {
		return clientpb.Form_FORM_PROTOBUF
	}
	switch descriptor.Kind() {
	case protoreflect.BoolKind:
		return clientpb.Form_FORM_BOOL
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return clientpb.Form_FORM_UNSIGNED
	case protoreflect.FloatKind:
		return clientpb.Form_FORM_FLOAT
	case protoreflect.DoubleKind:
		return clientpb.Form_FORM_DOUBLE
	case protoreflect.StringKind:
		return clientpb.Form_FORM_STRING
	case protoreflect.BytesKind:
		return clientpb.Form_FORM_BYTES
	default:
		return clientpb.Form_FORM_SIGNED
	}
}

// New numbers the types and their fields, and builds the tables that follow from them.
// From then on they refuse new values that nest deeper than depth. Those that exist stay readable.
func New(types []*Type, known Catalogue, depth int) *Schema {
	s := &Schema{Types: types, byName: make(map[string]*Type, len(types)), known: known}
	for i, t := range types {
		t.Index = i
		s.byName[t.Name] = t
		t.byName, t.Channels = make(map[string]*Field, len(t.Fields)), [Levels][]*Field{}
		for j, field := range t.Fields {
			field.Index, t.byName[field.Name] = j, field
			field.depth = depth
			for level := Foreground; field.Channel && level <= field.Level; level++ {
				t.Channels[level] = append(t.Channels[level], field)
			}
		}
		for _, method := range t.Methods {
			method.valueRules = valueRules{known, depth}
		}
	}
	return s
}

// Catalogue returns the messages that a google.protobuf.Any may hold.
func (s *Schema) Catalogue() Catalogue { return s.known }

// Type returns the type with the given name, which is the short name of its message in any version of the world.
func (s *Schema) Type(name string) (*Type, error) {
	if t := s.typeNamed(name); t != nil {
		return t, nil
	}
	names := spelling.Names(s.Types, func(t *Type) string { return t.Name })
	return nil, fmt.Errorf("unknown type %s; %s", spelling.Quote(name), spelling.Hint(name, names))
}

// Field returns the field with the given flat name, in any version of the world.
func (t *Type) Field(name string) (*Field, error) {
	if field := t.byName[name]; field != nil {
		return field, nil
	}
	if field := t.renamedField(name); field != nil {
		return field, nil
	}
	if t.Dropped(name) {
		return nil, fmt.Errorf("%s has no field %s, since that was dropped; leave it out", t.Name, spelling.Quote(name))
	}
	for _, field := range t.Fields {
		if name != "" && field.Component == name {
			return nil, fmt.Errorf("%s.%s is a component; name one of its fields, such as %s", t.Name, field.Component, field.Name)
		}
	}
	names := spelling.Names(t.Fields, func(f *Field) string { return f.Name })
	return nil, fmt.Errorf("%s has no field %s; %s", t.Name, spelling.Quote(name), spelling.Hint(name, names))
}

// Method returns the call with the given name.
func (t *Type) Method(name string) (*Method, error) {
	for _, method := range t.Methods {
		if method.Name == name {
			return method, nil
		}
	}
	names := spelling.Names(t.Methods, func(m *Method) string { return m.Name })
	return nil, fmt.Errorf("%s has no method %s; %s", t.Name, spelling.Quote(name), spelling.Hint(name, names))
}

// ParseLevel is the inverse of Level.String.
func ParseLevel(name string) (Level, error) {
	for level := range Levels {
		if strings.EqualFold(name, level.String()) {
			return level, nil
		}
	}
	names := spelling.Names([]Level{Foreground, Midground, Background}, Level.String)
	return 0, fmt.Errorf("unknown level %s; %s", spelling.Quote(name), spelling.Hint(name, names))
}

// LevelOf is the inverse of Level.Proto. It reports false for an unspecified or unknown level.
func LevelOf(level clientpb.Level) (Level, bool) {
	if level < clientpb.Level_LEVEL_FOREGROUND || level > clientpb.Level_LEVEL_BACKGROUND {
		return 0, false
	}
	return Level(level - clientpb.Level_LEVEL_FOREGROUND), true
}

// Proto returns the level as the client protocol has it.
func (l Level) Proto() clientpb.Level {
	return clientpb.Level_LEVEL_FOREGROUND + clientpb.Level(l)
}
