package world

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// A store's fingerprint is that of the world that last started on it, together with what the store must remember of
// other versions: their names, their narrower numbers, and the parts that they had and this one lacks or has dropped.

// Adopt gives the world's schema the history in a stored fingerprint. The store's world may be a newer one.
func (w *World) Adopt(stored []byte) error {
	return AdoptInto(w.Schema, stored)
}

// AdoptInto is Adopt for a schema that has no world.
func AdoptInto(s *schema.Schema, stored []byte) error {
	f, err := decodeFingerprint(stored)
	if err != nil {
		return err
	}
	f.alignWith(s.Types)
	h, structs := f.history(), s.Catalogue()
	for id, p := range f.Parts {
		if kind, holder, number := splitID(id); kind == "member" && !p.Dropped {
			message := structs[protoreflect.FullName(holder)]
			h.LacksMembers = h.LacksMembers || message != nil && message.Fields().ByNumber(protoreflect.FieldNumber(number)) == nil
		}
	}
	s.SetHistory(h)
	return nil
}

func (f *fingerprint) history() *schema.History {
	h := &schema.History{Types: map[string]*schema.TypeHistory{}, Members: map[protoreflect.FullName]map[uint64]schema.FieldHistory{}}
	typeHistory := func(name string) *schema.TypeHistory {
		if h.Types[name] == nil {
			h.Types[name] = &schema.TypeHistory{Fields: map[uint64]schema.FieldHistory{}}
		}
		return h.Types[name]
	}
	for id, p := range f.Parts {
		if len(p.Was) == 0 && !p.Dropped && !p.Widened && !p.KeyWidened {
			continue
		}
		past := schema.FieldHistory{Names: p.names(), Dropped: p.Dropped, Widened: p.Widened, KeyWidened: p.KeyWidened}
		switch kind, holder, number := splitID(id); kind {
		case "type":
			typeHistory(holder).StoredName, typeHistory(holder).Names = p.Stored, p.names()
		case "field":
			typeHistory(holder).Fields[number] = past
		case "member":
			if h.Members[protoreflect.FullName(holder)] == nil {
				h.Members[protoreflect.FullName(holder)] = map[uint64]schema.FieldHistory{}
			}
			h.Members[protoreflect.FullName(holder)][number] = past
		}
	}
	return h
}

// splitID takes apart an id such as "field Sailor 3". The number is zero if the id has none.
func splitID(id string) (kind, holder string, number uint64) {
	kind, rest, _ := strings.Cut(id, " ")
	holder, last, _ := strings.Cut(rest, " ")
	number, _ = strconv.ParseUint(last, 10, 64)
	return kind, holder, number
}

// ownName is what the option was would call a type or a field.
func (p *part) ownName() string { return cmp.Or(p.Traits["name"], p.Name) }

// names returns every name that a type or a field is known to have had.
func (p *part) names() []string { return append([]string{p.ownName()}, p.Was...) }

func (p *part) sharesNameWith(names []string) bool {
	return slices.ContainsFunc(p.names(), func(name string) bool { return slices.Contains(names, name) })
}

// alignWith gives the fingerprint's types the names that they have in another version of the world, and returns the
// old name of each that it renamed, by the new one.
func (f *fingerprint) alignWith(types []*schema.Type) (renamed map[string]string) {
	renamed = map[string]string{}
	present := map[string]bool{}
	for _, t := range types {
		present[t.Name] = true
	}
	for _, t := range types {
		if f.Parts["type "+t.Name] != nil {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(f.Parts)) {
			if p := f.Parts[id]; p.Kind == "type" && !present[p.Name] && p.sharesNameWith(append([]string{t.Name}, t.Was...)) {
				renamed[t.Name] = p.Name
				f.renameType(p, t)
				break
			}
		}
	}
	return renamed
}

// fullName matches the names of messages and enums in ids and traits.
var fullName = regexp.MustCompile(`[\w.]+`)

// renameType also renames the structs and enums that are declared inside the type.
func (f *fingerprint) renameType(renamed *part, to *schema.Type) {
	from := renamed.Name
	renamed.Stored, renamed.Was = cmp.Or(renamed.Stored, from), otherNames(to.Name, renamed.names())
	inside := string(to.Message.FullName().Parent().Append(protoreflect.Name(from))) + "."
	renameInside := func(text string) string {
		return fullName.ReplaceAllStringFunc(text, func(name string) string {
			if rest, found := strings.CutPrefix(name, inside); found {
				return string(to.Message.FullName()) + "." + rest
			}
			return name
		})
	}
	renameID := func(id string) string {
		words := strings.Split(id, " ")
		at := map[string]int{"type": 1, "field": 1, "call": 1, "tier": 2}[words[0]]
		if at > 0 && at < len(words) && words[at] == from {
			words[at] = to.Name
		}
		return renameInside(strings.Join(words, " "))
	}
	parts := make(map[string]*part, len(f.Parts))
	for id, p := range f.Parts {
		if p == renamed || slices.Contains(p.Within, "type "+from) {
			p.Name = to.Name + strings.TrimPrefix(p.Name, from)
		}
		for i, within := range p.Within {
			p.Within[i] = renameID(within)
		}
		for _, trait := range shapeTraits {
			if text, has := p.Traits[trait]; has {
				p.Traits[trait] = renameInside(text)
			}
		}
		parts[renameID(id)] = p
	}
	f.Parts = parts
}

// shapeTraits are the traits that name structs and enums.
var shapeTraits = []string{"type", "input", "request", "result"}

func otherNames(own string, names []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == own })
}

// inherit adds to a world's fingerprint what a store must remember of an aligned, earlier one.
func (f *fingerprint) inherit(before *fingerprint) {
	absent := map[string]*part{}
	for id, old := range before.Parts {
		now := f.Parts[id]
		switch {
		case now != nil && (now.Kind == "type" || now.Kind == "field"):
			widened, keyWidened, _ := widens(old.Traits["type"], now.Traits["type"])
			now.Widened, now.KeyWidened = old.Widened || widened, old.KeyWidened || keyWidened
			now.Was, now.Stored = otherNames(now.ownName(), append(old.names(), now.Was...)), old.Stored
		case now == nil:
			if old.Kind == "call" {
				// Nothing stored is read by a call's traits, so the call may come back with others.
				old.Traits = nil
			}
			old.Dropped = old.Dropped || f.reserves(id, old)
			old.Lacked = !old.Dropped
			absent[id] = old
		}
	}
	maps.Copy(f.Parts, absent)
	f.forgetUnusedShapes(absent)
}

// reserves reports whether the world has given up the number of a field or of an enum value.
func (f *fingerprint) reserves(id string, p *part) bool {
	_, _, tag := splitID(id)
	number := int64(tag)
	if p.Kind == "enum value" {
		number, _ = strconv.ParseInt(p.Traits["number"], 10, 64)
	} else if p.Kind != "field" {
		return false
	}
	return len(p.Within) > 0 && f.Parts[p.Within[0]] != nil &&
		slices.ContainsFunc(f.Parts[p.Within[0]].Reserved, func(r [2]int64) bool { return r[0] <= number && number <= r[1] })
}

// forgetUnusedShapes removes those absent structs and enums that only dropped fields have held.
func (f *fingerprint) forgetUnusedShapes(absent map[string]*part) {
	isShape := func(id string) bool { return strings.HasPrefix(id, "struct ") || strings.HasPrefix(id, "enum ") }
	for forgot := true; forgot; {
		used := f.usedShapes()
		forgot = false
		for id, p := range absent {
			shape := id
			if len(p.Within) > 0 {
				shape = p.Within[0]
			}
			if _, name, _ := splitID(shape); isShape(shape) && absent[shape] != nil && f.Parts[id] != nil && !used[name] && !used[anyName] {
				delete(f.Parts, id)
				forgot = true
			}
		}
	}
}

// usedShapes returns the full names that fields and calls refer to, but for dropped fields.
func (f *fingerprint) usedShapes() map[string]bool {
	used := map[string]bool{}
	for _, p := range f.Parts {
		for _, trait := range shapeTraits {
			for _, name := range fullName.FindAllString(p.Traits[trait], -1) {
				used[name] = used[name] || !p.Dropped
			}
		}
	}
	return used
}

// wider has the kinds of number that hold all values of another, by that other.
var wider = map[string]string{"int32": "int64", "uint32": "uint64", "sint32": "sint64", "float": "double"}

// widens compares two values of the trait type. They fit if they differ in nothing but wider numbers.
func widens(was, is string) (value, key, fits bool) {
	before, after := fullName.FindAllString(was, -1), fullName.FindAllString(is, -1)
	if len(before) != len(after) {
		return false, false, false
	}
	for i := range before {
		switch {
		case before[i] == after[i]:
		case wider[before[i]] != after[i]:
			return false, false, false
		case i == len(before)-1:
			value = true
		default:
			key = true
		}
	}
	return value, key, true
}
