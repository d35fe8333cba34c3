package group

import (
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// recentlyLeft is how long after a hand-over a list still names the entity, so that it cannot slip
// between the answers of two groups.
const recentlyLeft = 5 * time.Second

// orderedIDs lets a page of a list start where the last one ended. Most groups are never listed, so the
// order is kept only from the first time.
func (g *Group) orderedIDs() *btree.BTreeG[uint64] {
	if g.ordered == nil {
		const degree = 32
		g.ordered = btree.NewOrderedG[uint64](degree)
		for it := range g.items() {
			g.ordered.ReplaceOrInsert(it.id)
		}
	}
	return g.ordered
}

// list returns the first ids of the entities that may match. The asker reads each and checks.
func (g *Group) list(list *clientpb.List) *nodepb.QueryResult {
	var ids []uint64
	g.orderedIDs().AscendGreaterOrEqual(list.GetAfter(), func(id uint64) bool {
		if it := g.byID[id]; id > list.GetAfter() && list.Matches(it.typ().Name, it.owner) && list.Encloses(it.metres()) {
			ids = append(ids, id)
		}
		return len(ids) <= nodepb.PageSize
	})
	for _, t := range g.handOvers.traceOrder {
		if t.GetId() > list.GetAfter() && t.GetMovedTo() != "" && (!t.reported || g.k.Now.Sub(t.at) < recentlyLeft) {
			ids = append(ids, t.GetId())
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	finding := &nodepb.QueryResult{Ids: ids[:min(len(ids), nodepb.PageSize+1)]}
	low, high := list.Corners()
	for _, name := range g.k.Children.Occupied() {
		// One cell further, for what strays over a border or is attached to something across it.
		if cell, err := space.ParseKey(name); err == nil {
			side := g.rules.Side(cell.Tier)
			if (space.Box{Min: space.CellOf(low, side), Max: space.CellOf(high, side)}).Grow(1).Contains(cell.Cell) {
				finding.Cells = append(finding.Cells, name)
			}
		}
	}
	return finding
}
