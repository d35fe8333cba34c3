package entity

import "github.com/ambit-net/ambit/internal/world/schema"

// GeometryOf returns the geometry of the map that an entity is on, which a rule may have sent it to.
func (s *Store) GeometryOf(e *Entity) *schema.Geometry {
	if e.extra == nil || e.extra.Destination == "" {
		return &s.Map.Geometry
	}
	return s.GeometryOn(e.extra.Destination)
}

// GeometryOn returns the geometry of a map. One that only a newer version of the world has counts as flat.
func (s *Store) GeometryOn(mapName string) *schema.Geometry {
	settings, err := s.k.World.Map(mapName)
	if err != nil {
		return &schema.Geometry{}
	}
	return &settings.Geometry
}

// WrapOnto is for an entity that takes its coordinates along to another map, where they may be beyond a period.
func (s *Store) WrapOnto(e *Entity, mapName string) {
	if at := s.GeometryOn(mapName).WrapSteps(e.Type(), e.At); at != e.At {
		s.Move(e, at)
	}
}
