package world

import (
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spelling"
	"github.com/ambit-net/ambit/internal/world/textfile"
)

const (
	minDropWhenEmpty = 100 * time.Millisecond
	evictToExample   = "{map: overworld, at: [0, 0, 0]}"
)

// Place is a point on a map, in metres.
type Place struct {
	Map string
	At  [3]float64
}

// readDropSettings reads how a map's instances are dropped.
func readDropSettings(s *section, m *Map) {
	m.DropWhenEmpty = s.duration("drop_when_empty", 0, minDropWhenEmpty, 30*day)
	m.EvictTo = readPlace(s, "evict_to")
	for _, key := range []string{"drop_when_empty", "evict_to"} {
		if s.values[key] != nil && !m.Instanced {
			s.refuse(key, "has no meaning, as only an instance can be dropped; add instanced: true, or remove the key")
		}
	}
	if m.Instanced && m.DropWhenEmpty > 0 && s.values["evict_to"] == nil {
		s.refuse("drop_when_empty", "needs evict_to, or a drop would destroy the entities of players who are offline; add evict_to: %s", evictToExample)
	}
}

// readPlace returns nil if the key is absent or names no map.
func readPlace(parent *section, key string) *Place {
	node := parent.values[key]
	if node == nil || node.Kind != yaml.MappingNode {
		parent.asked = append(parent.asked, key)
		if node != nil {
			parent.refuse(key, "needs a map and a position; write it as %s", evictToExample)
		}
		return nil
	}
	s := parent.child(key)
	defer s.close()
	for _, needed := range []string{"map", "at"} {
		if s.values[needed] == nil {
			s.refuse(needed, "is missing; write %s: %s", key, evictToExample)
		}
	}
	name, named := s.text("map")
	at := readPosition(s, "at")
	if !named {
		return nil
	}
	return &Place{name, at}
}

func readPosition(s *section, key string) (at [3]float64) {
	s.asked = append(s.asked, key)
	node := s.values[key]
	if node == nil {
		return at
	}
	if node.Kind != yaml.SequenceNode || len(node.Content) != len(at) {
		s.refuse(key, "must be three numbers, in metres; write it as [10, 0, 2]")
		return at
	}
	for axis, item := range node.Content {
		metres, err := textfile.Number(resolve(item).Value)
		if err != nil {
			s.refuse(key, "cannot be read: %v", err)
			return at
		}
		at[axis] = metres
	}
	if err := schema.CheckPosition(at); err != nil {
		s.refuse(key, "is out of reach: %v", err)
	}
	return at
}

// checkEvictions wants each evict_to to name a map that is never dropped itself. Two drops could otherwise wait for each other.
func (w *World) checkEvictions(top *section) {
	var ordinary []string
	for _, m := range w.Maps {
		if !m.Instanced {
			ordinary = append(ordinary, m.Name)
		}
	}
	for _, m := range w.Maps {
		if m.EvictTo == nil {
			continue
		}
		key, name := "maps."+m.Name+".evict_to.map", m.EvictTo.Map
		switch target, err := w.Map(name); {
		case err == nil && !target.Instanced:
		case len(ordinary) == 0:
			top.refuse(key, "is %s; it must be a map that is not instanced, so add one", spelling.Quote(name))
		default:
			top.refuse(key, "is %s; it must be a map that is not instanced; %s", spelling.Quote(name), spelling.Hint(name, ordinary))
		}
	}
}
