package schema

import "slices"

// MapWide reports whether everyone on an entity's map sees the entity. Such an entity is in the map's own group, and
// cannot be attached.
func (r Relevancy) MapWide() bool { return r == WholeMap || r == WholeWorld }

// HasWorldRelevancy reports whether some type is seen from every map.
func (s *Schema) HasWorldRelevancy() bool {
	return slices.ContainsFunc(s.Types, func(t *Type) bool { return t.Relevancy == WholeWorld })
}

// HasMapWideTypes reports whether some type is seen from all of a map.
func (s *Schema) HasMapWideTypes() bool {
	return slices.ContainsFunc(s.Types, func(t *Type) bool { return t.Relevancy.MapWide() })
}

// HasOwnerRelevancy reports whether some type is seen only by its owner.
func (s *Schema) HasOwnerRelevancy() bool {
	return slices.ContainsFunc(s.Types, func(t *Type) bool { return t.Relevancy == OwnerOnly })
}
