package view

import (
	"math/bits"
	"slices"

	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// spot is from where an entity may be seen: one cell, or with anywhere set, any place on its map.
type spot struct {
	on       *mirror.Map
	cell     space.Cell
	anywhere bool
}

func spotOf(sub *subject) spot {
	key, on := sub.Home.Key, sub.Home.Map
	if !standsInCell(key, sub.Parent) || sub.Type.HasExtent() || sub.Type.Relevancy != schema.Spatial || on.Rules.WholeBackground {
		return spot{on: on, anywhere: true}
	}
	return spot{on: on, cell: key.Cell}
}

// news sorts the items of one of a round's lists by spot, so that a viewer goes through those near it,
// and not through all that happens at the gateway.
type news struct {
	items  int
	bySpot map[spot][]uint32
	// cells lists the spots that are cells, by map.
	cells map[*mirror.Map][]space.Cell
}

func (n *news) reset(items int) {
	n.items = items
	clear(n.bySpot)
	clear(n.cells)
}

// post files an item under where its entity is, and where it was in the last round.
func (n *news) post(item int, sub *subject) {
	now := spotOf(sub)
	n.postAt(item, now)
	if sub.spot != now && sub.spot.on != nil {
		n.postAt(item, sub.spot)
	}
}

func (n *news) postAt(item int, at spot) {
	if n.bySpot == nil {
		n.bySpot, n.cells = map[spot][]uint32{}, map[*mirror.Map][]space.Cell{}
	}
	earlier := n.bySpot[at]
	if earlier == nil && !at.anywhere {
		n.cells[at.on] = append(n.cells[at.on], at.cell)
	}
	n.bySpot[at] = append(earlier, uint32(item))
}

// markNear adds to a set the items that may concern a viewer.
func (g *Gateway) markNear(s *Session, n *news, items *indexSet) {
	if len(n.bySpot) == 0 {
		return
	}
	if s.movedIn == g.stage.round {
		// What it has just lost sight of may be anywhere.
		for item := range n.items {
			items.add(uint32(item))
		}
		return
	}
	for _, v := range s.views {
		if v.on == nil {
			continue
		}
		items.add(n.bySpot[spot{on: v.on, anywhere: true}]...)
		n.markBox(v.on, v.reach, items)
		if v.follow == 0 || v.settled != nil {
			continue
		}
		// An owner sees the entity that it follows even before the view has got there.
		if sub := g.stage.byID[v.follow]; sub != nil {
			items.add(n.bySpot[sub.spot]...)
			items.add(n.bySpot[spotOf(sub)]...)
		}
	}
}

// markBox goes through the cells with news or those of the box, whichever is quicker.
func (n *news) markBox(on *mirror.Map, box space.Box, items *indexSet) {
	const testsPerLookUp = 4
	cells := n.cells[on]
	if box.Volume() < float64(len(cells)/testsPerLookUp) {
		for cell := range box.Cells() {
			items.add(n.bySpot[spot{on: on, cell: cell}]...)
		}
		return
	}
	for _, cell := range cells {
		if box.Contains(cell) {
			items.add(n.bySpot[spot{on: on, cell: cell}]...)
		}
	}
}

// indexSet is a set of small numbers. Its zero value is ready.
type indexSet struct {
	bits []uint64
	// words lists the indexes into bits that are in use.
	words []uint32
}

func (s *indexSet) add(indexes ...uint32) {
	for _, i := range indexes {
		word := i / 64
		if short := int(word) + 1 - len(s.bits); short > 0 {
			s.bits = append(s.bits, make([]uint64, short)...)
		}
		if s.bits[word] == 0 {
			s.words = append(s.words, word)
		}
		s.bits[word] |= 1 << (i % 64)
	}
}

// drain calls back with the numbers in order, and empties the set. The callback may not add to it.
func (s *indexSet) drain(each func(uint32)) {
	slices.Sort(s.words)
	for _, word := range s.words {
		for set := s.bits[word]; set != 0; set &= set - 1 {
			each(word*64 + uint32(bits.TrailingZeros64(set)))
		}
		s.bits[word] = 0
	}
	s.words = s.words[:0]
}
