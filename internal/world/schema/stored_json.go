package schema

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Game logic stores Go values as JSON, and a build for another version of the world may read them. encoding/json would
// read a renamed member as zero, and would refuse a widened integer, which generated code has as a string.
//
// A Go struct does not say which message it stands for. It counts as a message if that has, or had, all its members.

// RestateJSON rewrites the JSON of a Go value for the names and widths that the world's structs have in a Go type.
// The schema may be nil. Text that is not JSON is returned as it is.
func (s *Schema) RestateJSON(text string, into reflect.Type) string {
	if s == nil {
		return text
	}
	h := s.history.Load()
	if h == nil || len(h.Members) == 0 {
		return text
	}
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return text
	}
	n := renamer{history: h, known: s.known}
	if message, isProto := reflect.Zero(into).Interface().(proto.Message); isProto {
		n.message(message.ProtoReflect().Descriptor(), value)
	} else {
		n.goValue(into, value)
	}
	if !n.changed {
		return text
	}
	// What was decoded can be encoded.
	restated, _ := json.Marshal(value)
	return string(restated)
}

func (n *renamer) goValue(t reflect.Type, value any) {
	if value == nil || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return
	}
	entries, _ := value.(map[string]any)
	elements, _ := value.([]any)
	switch t.Kind() {
	case reflect.Pointer:
		n.goValue(t.Elem(), value)
	case reflect.Slice, reflect.Array:
		for _, element := range elements {
			n.goValue(t.Elem(), element)
		}
	case reflect.Map:
		for _, entry := range entries {
			n.goValue(t.Elem(), entry)
		}
	case reflect.Struct:
		n.goStruct(t, entries)
	default:
	}
}

// goMember is a field of a Go struct, as JSON has it.
type goMember struct {
	name   string
	typ    reflect.Type
	quoted bool
}

// goMembers returns the members of a struct, and then those of each struct that it embeds, which share its JSON object.
func goMembers(t reflect.Type, seen map[reflect.Type]bool) [][]goMember {
	seen[t] = true
	structs := [][]goMember{nil}
	for field := range t.Fields() {
		tag, inner := strings.Split(field.Tag.Get("json"), ","), field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case field.Anonymous && tag[0] == "" && inner.Kind() == reflect.Struct:
			if !seen[inner] {
				structs = append(structs, goMembers(inner, seen)...)
			}
		case field.IsExported() && tag[0] != "-":
			structs[0] = append(structs[0], goMember{cmp.Or(tag[0], field.Name), field.Type, slices.Contains(tag[1:], "string")})
		}
	}
	return structs
}

func (n *renamer) goStruct(t reflect.Type, object map[string]any) {
	structs := goMembers(t, map[reflect.Type]bool{})
	all := slices.Concat(structs...)
	unread := slices.DeleteFunc(slices.Sorted(maps.Keys(object)), func(name string) bool {
		return slices.ContainsFunc(all, func(m goMember) bool { return m.name == name })
	})
	for _, members := range structs {
		for _, name := range slices.Sorted(maps.Keys(n.history.Members)) {
			if message := n.known[name]; message != nil && n.hasAll(message, members) {
				n.restateMembers(message, members, object, unread)
			}
		}
	}
	for _, m := range all {
		n.goValue(m.typ, object[m.name])
	}
}

func (n *renamer) hasAll(message protoreflect.MessageDescriptor, members []goMember) bool {
	return !slices.ContainsFunc(members, func(m goMember) bool {
		d, dropped := n.memberNamed(message, m.name)
		return d == nil && !dropped
	})
}

// restateMembers is given the names in the object that the Go type would not read.
func (n *renamer) restateMembers(message protoreflect.MessageDescriptor, members []goMember, object map[string]any, unread []string) {
	for _, m := range members {
		d, _ := n.memberNamed(message, m.name)
		if d == nil {
			continue
		}
		for _, name := range unread {
			if other, _ := n.memberNamed(message, name); other == d && object[m.name] == nil {
				object[m.name], n.changed = object[name], true
			}
		}
		if !n.history.Members[message.FullName()][uint64(d.Number())].Widened {
			continue
		}
		switch number := object[m.name].(type) {
		case json.Number:
			if m.quoted {
				object[m.name], n.changed = string(number), true
			}
		case string:
			if _, err := json.Marshal(json.Number(number)); !m.quoted && err == nil {
				object[m.name], n.changed = json.Number(number), true
			}
		}
	}
}
