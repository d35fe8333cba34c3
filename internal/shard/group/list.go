package group

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/space"
)

// recentlyLeft is how long after a hand-over a list still names the entity, so that the entity cannot slip
// between the answers of two groups.
const recentlyLeft = 5 * time.Second

// list returns the first ids of the entities that may match a query, and for a map the cells to ask next.
// The asker reads each entity and checks.
func list(k *grain.Kernel, store *entity.Store, query *clientpb.List) *nodepb.QueryResult {
	var ids []uint64
	for e := range store.After(query.GetAfter()) {
		if query.Matches(e.Type().StoredName(), e.Owner) && store.Map.Geometry.InBox(query, e.Metres()) {
			ids = append(ids, e.ID)
		}
		if len(ids) > nodepb.PageSize {
			break
		}
	}
	for _, t := range store.Tombstones.All {
		if t.GetId() > query.GetAfter() && t.GetMovedTo() != "" && (!t.Reported || k.Now.Sub(t.At) < recentlyLeft) {
			ids = append(ids, t.GetId())
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	result := &nodepb.QueryResult{Ids: ids[:min(len(ids), nodepb.PageSize+1)]}
	low, high := query.Corners()
	for _, name := range k.Children.Occupied() {
		if cell, err := space.ParseKey(name); err == nil {
			side := store.Map.Side(cell.Tier)
			// One cell further, for what is just over a border or is attached to something across it.
			box := space.Box{Min: space.CellOf(low, side), Max: space.CellOf(high, side)}.Grow(1)
			if store.Map.Grid.Tier(cell.Tier).Contains(box, cell.Cell) {
				result.Cells = append(result.Cells, name)
			}
		}
	}
	return result
}
