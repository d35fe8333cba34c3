package schema

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// A store holds names and values that other versions of its world have written, and nodes of two versions serve it
// together during an upgrade. A schema therefore has a history, which is the only part of it that changes once it has
// been built: a running node learns of a rename from the store, before the first node that uses the new name serves.

// History is what a store knows of the other versions of a world.
type History struct {
	// Types is keyed by the names of the schema's own types.
	Types map[string]*TypeHistory
	// Members is keyed by the full names of structs, and then by number.
	Members map[protoreflect.FullName]map[uint64]FieldHistory
	// LacksMembers is set if a stored struct may hold a member that the schema lacks.
	LacksMembers bool
}

// TypeHistory is the history of an entity type.
type TypeHistory struct {
	// StoredName is the name that the type had when the store first saw it.
	StoredName string
	Names      []string
	// Fields is keyed by tag.
	Fields map[uint64]FieldHistory
}

// FieldHistory is the history of a field, or of a member of a struct.
type FieldHistory struct {
	Names   []string
	Dropped bool
	// Widened and KeyWidened are set if the store may hold narrower numbers than the newest world declares.
	Widened, KeyWidened bool
}

// fieldPast is a history, worked out for one field.
type fieldPast struct {
	*History
	// changes names, in order, the widenings and drops that this version of the field's values has been through.
	changes []uint64
	// storedPrefixes turns the full name of a struct that is declared inside a renamed type into its first one.
	storedPrefixes map[string]string
}

// SetHistory replaces the schema's history. Any goroutine may be using the schema meanwhile.
func (s *Schema) SetHistory(h *History) {
	s.history.Store(h)
	prefixes := map[string]string{}
	for _, t := range s.Types {
		if past := h.Types[t.Name]; past != nil && past.StoredName != "" && past.StoredName != t.Name {
			prefixes[string(t.Message.FullName())+"."] = string(t.Message.FullName().Parent().Append(protoreflect.Name(past.StoredName))) + "."
		}
	}
	for _, t := range s.Types {
		t.history.Store(h.Types[t.Name])
		for _, f := range t.Fields {
			past := &fieldPast{History: h, storedPrefixes: prefixes}
			past.changes = f.ownChanges(past, h.Types[t.Name].field(f.Tag))
			f.past.Store(past)
		}
		for _, m := range t.Methods {
			m.history.Store(h)
		}
	}
}

func (h *TypeHistory) field(tag uint64) FieldHistory {
	if h == nil {
		return FieldHistory{}
	}
	return h.Fields[tag]
}

// StoredName is the name by which nodes and journals know the type. A rename does not change it.
func (t *Type) StoredName() string {
	if h := t.history.Load(); h != nil && h.StoredName != "" {
		return h.StoredName
	}
	return t.Name
}

// IsNamed reports whether the type has a name in this or in another version of the world.
func (t *Type) IsNamed(name string) bool {
	if name == t.Name || slices.Contains(t.Was, name) {
		return true
	}
	h := t.history.Load()
	return h != nil && slices.Contains(h.Names, name)
}

// StoredName returns the stored name of the type that has a name in any version, or else that name.
func (s *Schema) StoredName(name string) string {
	if t := s.typeNamed(name); t != nil {
		return t.StoredName()
	}
	return name
}

// PresentName is the inverse of StoredName.
func (s *Schema) PresentName(name string) string {
	if t := s.typeNamed(name); t != nil {
		return t.Name
	}
	return name
}

func (s *Schema) typeNamed(name string) *Type {
	if t := s.byName[name]; t != nil {
		return t
	}
	for _, t := range s.Types {
		if t.IsNamed(name) {
			return t
		}
	}
	return nil
}

// renamedField returns the field that another version of the world calls by a name, or nil.
func (t *Type) renamedField(name string) *Field {
	h := t.history.Load()
	for _, field := range t.Fields {
		if slices.Contains(field.Was, name) || slices.Contains(h.field(field.Tag).Names, name) {
			return field
		}
	}
	return nil
}

// DroppedTag reports whether a tag that the type lacks is that of a field that was dropped for good.
func (t *Type) DroppedTag(tag uint64) bool {
	return t.history.Load().field(tag).Dropped
}

// Dropped reports whether a flat name is that of no field, because the field was dropped for good.
func (t *Type) Dropped(name string) bool {
	if t.Message == nil || t.byName[name] != nil || t.renamedField(name) != nil {
		return false
	}
	outer, inner, _ := strings.Cut(name, ".")
	holder := t.Message.Fields().ByName(protoreflect.Name(outer))
	if t.Message.ReservedNames().Has(protoreflect.Name(outer)) ||
		holder != nil && holder.Message() != nil && holder.Message().ReservedNames().Has(protoreflect.Name(inner)) {
		return true
	}
	h := t.history.Load()
	return h != nil && slices.ContainsFunc(slices.Collect(maps.Values(h.Fields)), func(f FieldHistory) bool {
		return f.Dropped && slices.Contains(f.Names, name)
	})
}

// TakesOtherNames reports whether a write to the field, under a name, may use the names of another version of the world.
func (f *Field) TakesOtherNames(name string) bool {
	return name != f.Name || f.Descriptor.Message() != nil && len(f.pastOrNone().Members) > 0
}
