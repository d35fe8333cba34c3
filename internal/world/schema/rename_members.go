package schema

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// Promises, exports and clients give structs as JSON, with the names that the members had in their version of the world.

// renamer rewrites decoded JSON with the present names of members, and without the members that were dropped.
type renamer struct {
	history *History
	known   Catalogue
	changed bool
}

// withPresentNames reports false if the JSON of a message has nothing to rewrite.
func (r valueRules) withPresentNames(h *History, message protoreflect.MessageDescriptor, text string) (string, bool) {
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if h == nil || checkJSON(text) != nil || decoder.Decode(&value) != nil {
		return "", false
	}
	n := renamer{history: h, known: r.known}
	n.message(message, value)
	rewritten, err := json.Marshal(value)
	return string(rewritten), n.changed && err == nil
}

func (n *renamer) message(message protoreflect.MessageDescriptor, value any) {
	members, _ := value.(map[string]any)
	if message != nil && message.FullName() == anyName {
		url, _ := members["@type"].(string)
		message = n.known[protoreflect.FullName(url[strings.LastIndexByte(url, '/')+1:])]
	}
	if message == nil || hasOwnJSON(message) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		member := members[name]
		d, dropped := n.memberNamed(message, name)
		if dropped {
			delete(members, name)
			n.changed = true
		}
		if d == nil {
			continue
		}
		n.member(d, member)
		present := string(d.Name())
		// A member that is given under two names is left for the parser to refuse.
		if _, twice := members[present]; !twice && name != d.JSONName() {
			delete(members, name)
			members[present], n.changed = member, true
		}
	}
}

func (n *renamer) member(d protoreflect.FieldDescriptor, value any) {
	entries, _ := value.(map[string]any)
	elements, _ := value.([]any)
	switch {
	case d.IsMap():
		for _, entry := range entries {
			n.message(d.MapValue().Message(), entry)
		}
	case d.IsList():
		for _, element := range elements {
			n.message(d.Message(), element)
		}
	default:
		n.message(d.Message(), value)
	}
}

func (n *renamer) memberNamed(message protoreflect.MessageDescriptor, name string) (_ protoreflect.FieldDescriptor, dropped bool) {
	fields := message.Fields()
	if d := fields.ByName(protoreflect.Name(name)); d != nil {
		return d, false
	}
	if d := fields.ByJSONName(name); d != nil {
		return d, false
	}
	past := n.history.Members[message.FullName()]
	for _, number := range slices.Sorted(maps.Keys(past)) {
		if slices.ContainsFunc(past[number].Names, func(other string) bool { return name == other || name == lowerCamel(other) }) {
			d := fields.ByNumber(protoreflect.FieldNumber(number))
			return d, d == nil && past[number].Dropped
		}
	}
	return nil, message.ReservedNames().Has(protoreflect.Name(name))
}

// lowerCamel returns the name that protobuf's JSON mapping gives a member.
func lowerCamel(name string) string {
	words := strings.Split(name, "_")
	for i := 1; i < len(words); i++ {
		if words[i] != "" {
			words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
		}
	}
	return strings.Join(words, "")
}
