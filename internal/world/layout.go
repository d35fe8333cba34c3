package world

import (
	"math"
	"strings"

	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Side returns the side of a group of the given tier, in metres.
func (m *Map) Side(tier uint8) float64 {
	return math.Ldexp(m.ChunkSize*float64(m.GroupChunks), int(tier))
}

// Tier returns the tier of the groups that hold a type. At any heading, and even in the border margin, the type's box
// reaches no further than the groups next to its own.
func (m *Map) Tier(t *schema.Type) uint8 {
	if !t.HasExtent() {
		return 0
	}
	reach := max(math.Hypot(t.Extent[0], t.Extent[1]), t.Extent[2]) + m.BorderMargin
	tier := uint8(1)
	for m.Side(tier) <= reach {
		tier++
	}
	return tier
}

// CellOf returns the cell of a tier that holds a point.
func (m *Map) CellOf(metres [3]float64, tier uint8) space.Cell {
	return m.Grid.Tier(tier).Wrap(space.CellOf(metres, m.Side(tier)))
}

// GroupOf names the group in which an unattached entity belongs. The name is the map's or an instance's.
func (m *Map) GroupOf(name string, t *schema.Type, at schema.Steps) space.Key {
	if t.Relevancy != schema.Spatial {
		return space.MapKey(name)
	}
	tier := m.Tier(t)
	return space.Key{Kind: space.CellGrain, Map: name, Tier: tier, Cell: m.CellOf(t.Metres(at), tier)}
}

// Keeps reports whether an unattached entity may stay in a group of this map.
func (m *Map) Keeps(group space.Key, t *schema.Type, at schema.Steps) bool {
	return m.holds(group, t, at, m.BorderMargin)
}

// Inside is Keeps without the border margin.
func (m *Map) Inside(group space.Key, t *schema.Type, at schema.Steps) bool {
	return m.holds(group, t, at, 0)
}

func (m *Map) holds(group space.Key, t *schema.Type, at schema.Steps, margin float64) bool {
	if t.Relevancy != schema.Spatial || group.Kind == space.MapGrain {
		return t.Relevancy != schema.Spatial && group.Kind == space.MapGrain
	}
	return group.Tier == m.Tier(t) && m.Grid.Tier(group.Tier).Holds(group.Cell, t.Metres(at), m.Side(group.Tier), margin)
}

// MapAllowed reports whether a token's maps claim covers a map. An empty claim covers all.
func MapAllowed(claim []string, name string) bool {
	for _, pattern := range claim {
		if prefix, every := strings.CutSuffix(pattern, "*"); pattern == name || every && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return len(claim) == 0
}
