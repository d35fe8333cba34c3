package table

import (
	"math/bits"
	"slices"

	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// area is from where an entity may be in a viewer's buffer: one cell, or with anywhere set, any place on its map.
type area struct {
	on       *mirror.Map
	cell     space.Cell
	anywhere bool
}

func areaOf(e *Entry) area {
	key, on := e.Home.Key, e.Home.Map
	if !StandsInCell(key, e.Parent) || e.Type.HasExtent() || e.Type.Relevancy != schema.Spatial {
		return area{on: on, anywhere: true}
	}
	return area{on: on, cell: key.Cell}
}

// inSight returns from where the entity may be seen at all, in a buffer or beyond.
func (a area) inSight() area {
	if a.on != nil && a.on.Rules.WholeBackground {
		return area{on: a.on, anywhere: true}
	}
	return a
}

// StandsInCell reports whether an entity's group says where the entity is: the group is a cell of the
// smallest size, and the entity has no parent.
func StandsInCell(group space.Key, parent uint64) bool {
	return group.Kind == space.CellGrain && group.Tier == 0 && parent == 0
}

// Index sorts the items of one of a round's lists by the area of their entities, so that a viewer goes
// through those near it, and not through all that happens at the gateway. Its zero value is ready.
type Index struct {
	items  int
	byArea map[area][]uint32
	// cells lists the areas that are cells, by map.
	cells map[*mirror.Map][]space.Cell
	// byTeam has, once more, the items of the entities that teams hold from anywhere.
	byTeam map[string][]uint32
}

// Reset empties the index, for a list of so many items.
func (x *Index) Reset(items int) {
	x.items = items
	clear(x.byArea)
	clear(x.cells)
	clear(x.byTeam)
}

// Empty reports whether no item has been added.
func (x *Index) Empty() bool { return len(x.byArea) == 0 }

// Add files an item under where its entity is, and where the entity was in the last round.
func (x *Index) Add(item int, e *Entry) { x.add(item, e, areaOf(e).inSight(), e.lastArea.inSight()) }

// AddReview is Add for an entry that needs review. With background: map, every viewer sees every hand-over.
// But one that changes nothing else matters only to the viewers whose buffers the entity may have entered or left.
func (x *Index) AddReview(item int, e *Entry) {
	if e.lastArea.on == nil || e.HeaderChanged || e.Removed || e.Teams != e.lastTeams {
		x.Add(item, e)
	} else {
		x.add(item, e, areaOf(e), e.lastArea)
	}
}

func (x *Index) add(item int, e *Entry, now, before area) {
	x.addAt(item, now)
	if before != now && before.on != nil {
		x.addAt(item, before)
	}
	for _, teams := range [...][]string{e.Anywhere, e.lastAnywhere} {
		for _, team := range teams {
			x.byTeam[team] = append(x.byTeam[team], uint32(item))
		}
	}
}

func (x *Index) addAt(item int, at area) {
	if x.byArea == nil {
		x.byArea, x.cells = map[area][]uint32{}, map[*mirror.Map][]space.Cell{}
		x.byTeam = map[string][]uint32{}
	}
	earlier := x.byArea[at]
	if earlier == nil && !at.anywhere {
		x.cells[at.on] = append(x.cells[at.on], at.cell)
	}
	x.byArea[at] = append(earlier, uint32(item))
}

// FindAll adds every item of the list to a set.
func (x *Index) FindAll(found *IntSet) {
	for item := range x.items {
		found.Add(uint32(item))
	}
}

// FindAround adds to a set the items in the area where an entity is, or was in the last round.
func (x *Index) FindAround(e *Entry, found *IntSet) {
	for _, at := range [...]area{e.lastArea, areaOf(e)} {
		found.Add(x.byArea[at]...)
		if wider := at.inSight(); wider != at {
			found.Add(x.byArea[wider]...)
		}
	}
}

// FindOfTeam adds to a set the items whose entities a team holds from anywhere, or held so in the last round.
func (x *Index) FindOfTeam(team string, found *IntSet) { found.Add(x.byTeam[team]...) }

// FindInBox adds to a set the items that may be seen from a box. It goes through the cells that have
// items or through those of the box, whichever is quicker.
func (x *Index) FindInBox(on *mirror.Map, box space.Box, found *IntSet) {
	const testsPerLookUp = 4
	found.Add(x.byArea[area{on: on, anywhere: true}]...)
	cells := x.cells[on]
	if box.Volume() < float64(len(cells)/testsPerLookUp) {
		for cell := range on.Rules.Grid.Cells(box) {
			found.Add(x.byArea[area{on: on, cell: cell}]...)
		}
		return
	}
	for _, cell := range cells {
		if on.Rules.Grid.Contains(box, cell) {
			found.Add(x.byArea[area{on: on, cell: cell}]...)
		}
	}
}

// IntSet is a set of small numbers. Its zero value is ready.
type IntSet struct {
	bits []uint64
	// words lists the indexes into bits that are in use.
	words []uint32
}

// Add puts numbers in the set.
func (s *IntSet) Add(numbers ...uint32) {
	for _, n := range numbers {
		word := n / 64
		if short := int(word) + 1 - len(s.bits); short > 0 {
			s.bits = append(s.bits, make([]uint64, short)...)
		}
		if s.bits[word] == 0 {
			s.words = append(s.words, word)
		}
		s.bits[word] |= 1 << (n % 64)
	}
}

// Drain calls back with the numbers in order, and empties the set. The callback may not add to the set.
func (s *IntSet) Drain(each func(uint32)) {
	slices.Sort(s.words)
	for _, word := range s.words {
		for set := s.bits[word]; set != 0; set &= set - 1 {
			each(word*64 + uint32(bits.TrailingZeros64(set)))
		}
		s.bits[word] = 0
	}
	s.words = s.words[:0]
}
