package mirror

import (
	"slices"

	"github.com/ambit-net/ambit/internal/world/space"
)

// A viewer is shown whatever the mirror has so far. A rule must be given all that is there or else wait, and the group
// that runs the rule has entities of its own, which the mirror must not double. This file is what such a group needs.

// OccupiedIn returns the cells of a tier in a box that are known to have a grain, in order.
func (on *Map) OccupiedIn(box space.Box, tier uint8) []space.Key {
	var found []cell
	grid := on.Rules.Grid.Tier(tier)
	if box.Volume() <= float64(len(on.occupied)) {
		for c := range grid.Cells(box) {
			if on.occupied[cell{c, tier}] {
				found = append(found, cell{c, tier})
			}
		}
	} else {
		for c := range on.occupied {
			if c.tier == tier && grid.Contains(box, c.Cell) {
				found = append(found, c)
			}
		}
		slices.SortFunc(found, cell.compare)
	}
	keys := make([]space.Key, len(found))
	for i, c := range found {
		keys[i] = on.keyOf(c)
	}
	return keys
}

// Live reports whether the mirror has all of a group as of some place in its feed, and the epoch of that place.
func (on *Map) Live(key space.Key) (epoch uint64, isLive bool) {
	g := on.groups[key]
	if g == nil {
		return 0, false
	}
	return g.epoch, g.state == live
}

// Ask asks the map's own grain and a cell, if that is followed, where their feeds stand. It returns a probe for Answered.
// The cell has taken an entity. If the map has not told of the cell, it may have been replaced, and must check its fence.
func (on *Map) Ask(key space.Key) uint64 {
	return on.sendProbe(lookUp(on.groups, slices.Values([]space.Key{space.MapKey(on.Name), key})), !on.isOccupied(key))
}

// Answered reports whether the mirror has all that a cell held when a probe was taken.
func (on *Map) Answered(key space.Key, probe uint64) bool {
	confirmed := func(g *group) bool { return g != nil && g.confirmed >= probe }
	return confirmed(on.groups[space.MapKey(on.Name)]) && (!on.isOccupied(key) || confirmed(on.groups[key]))
}

// Reload asks every followed group for a new snapshot.
func (m *Mirror) Reload() {
	for _, g := range m.followed {
		if g.state != unfollowed {
			m.requestSnapshot(g)
		}
	}
}

// HeardAfter reports whether the mirror has had word of an entity from a group that the entity came to after a generation.
func (m *Mirror) HeardAfter(id, generation uint64) bool {
	e := m.entities[id]
	return e != nil && e.generation > generation || m.tombstones.floors[id] > generation+1
}

// Supersede drops the mirror's copy of an entity if that is from before a generation, and keeps such copies out.
func (m *Mirror) Supersede(id, generation uint64) {
	if e := m.entities[id]; e != nil && e.generation < generation {
		m.tombstones.raise(m.now, id, generation)
		m.remove(e)
	}
}
