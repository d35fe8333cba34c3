package neighbours

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

// This file decides whether the group has a current copy of every group that could hold something in a region, and
// follows those that it lacks. The map's own grain says which cells are occupied, and the rest cost nothing.

const (
	// maxWait is how long a rule waits for a neighbour before it is failed by name.
	maxWait = 3 * time.Second
	// staleAfter is the silence after which a copy is not trusted. A neighbour is asked every second where its feed stands.
	staleAfter = 2500 * time.Millisecond
	// maxAwaited bounds the areas that are followed as soon as the map has answered. Any more wait for their next query.
	maxAwaited = 64
)

// tier is a size of cell in which the world's types can be.
type tier struct {
	tier uint8
	side float64
	// overhang is how far outside such a cell an entity of it can be. The root of a tree stays within the border margin,
	// and what is attached within half a group of the root's extent.
	overhang float64
}

// area is some cells of one tier.
type area struct {
	space.Box
	tier uint8
}

// coverage spares a run of queries over the same cells from going through them again.
type coverage struct {
	// whole and wanted hold until the time changes, or a delta comes.
	whole, wanted map[area]bool
	wholeTypes    map[*schema.Type]bool
	// awaited holds the areas that were looked into before the map had said which of their cells are occupied.
	awaited []area
}

func (c *coverage) forgetCoverage() {
	if c.whole == nil {
		c.whole, c.wanted = map[area]bool{}, map[area]bool{}
		c.wholeTypes = map[*schema.Type]bool{}
	}
	clear(c.whole)
	clear(c.wanted)
	clear(c.wholeTypes)
}

// Reach returns how far a query may extend, in metres. That is beyond the furthest corner of any viewer's buffer.
func (w *Watcher) Reach() float64 { return 2 * float64(w.store.Map.Buffer+2) * w.store.Map.Side(0) }

func (w *Watcher) allTiers() []tier {
	if w.tiers != nil {
		return w.tiers
	}
	settings := w.store.Map
	w.tiers = []tier{}
	for _, typ := range w.k.World.Schema.Types {
		if typ.Relevancy != schema.Spatial {
			continue
		}
		number := settings.Tier(typ)
		i := slices.IndexFunc(w.tiers, func(t tier) bool { return t.tier == number })
		if i < 0 {
			i = len(w.tiers)
			w.tiers = append(w.tiers, tier{tier: number, side: settings.Side(number)})
		}
		extent := max(math.Hypot(typ.Extent[0], typ.Extent[1]), typ.Extent[2])
		w.tiers[i].overhang = max(w.tiers[i].overhang, settings.BorderMargin+extent+settings.Side(0)/2)
	}
	return w.tiers
}

// areaOf returns the tier's cells that may hold something in a region.
func (t tier) areaOf(region spatial.Region) area {
	region.Radius += t.overhang
	low, high := region.Bounds()
	return area{space.Box{Min: space.CellOf(low, t.side), Max: space.CellOf(high, t.side)}, t.tier}
}

// require returns what keeps the group from knowing every entity of a type in a region, or nil.
func (w *Watcher) require(typ *schema.Type, region spatial.Region) (obstacle *entity.Obstacle) {
	if typ.Relevancy.MapWide() {
		// Such an entity cannot be attached, so it is in no cell.
		return w.requireMap()
	}
	for _, t := range w.allTiers() {
		obstacle = cmp.Or(w.requireArea(t.areaOf(region)), obstacle)
	}
	if len(w.tiers) == 0 {
		return w.requireMap()
	}
	return obstacle
}

// requireView is require for all that a viewer in this group sees.
func (w *Watcher) requireView() (obstacle *entity.Obstacle) {
	for _, a := range w.viewAreas() {
		obstacle = cmp.Or(w.requireArea(a), obstacle)
	}
	return obstacle
}

func (w *Watcher) viewAreas() (areas []area) {
	key := w.k.Key
	if key.Kind != space.CellGrain {
		return nil
	}
	var view space.Box
	for axis, at := range key.Cell {
		view.Min[axis], view.Max[axis] = at<<key.Tier, (at+1)<<key.Tier-1
	}
	view = view.Grow(int32(max(1, w.store.Map.Buffer)))
	for _, t := range w.allTiers() {
		box := view
		if t.tier > 0 {
			box = view.Coarsen(t.tier).Grow(1)
		}
		areas = append(areas, area{box, t.tier})
	}
	return areas
}

func (w *Watcher) requireMap() *entity.Obstacle { return w.requireGroup(space.MapKey(w.k.Key.Map)) }

func (w *Watcher) requireArea(a area) *entity.Obstacle {
	if w.whole[a] {
		return nil
	}
	obstacle := earlier(w.requireMap(), w.requireDistricts(a))
	if obstacle != nil && len(w.awaited) < maxAwaited && !slices.Contains(w.awaited, a) {
		w.awaited = append(w.awaited, a)
	}
	for _, key := range w.onMap.OccupiedIn(a.Box, a.tier) {
		if key != w.k.Key {
			obstacle = earlier(obstacle, w.requireGroup(key))
		}
	}
	if obstacle == nil {
		obstacle = w.requireArrivals(a)
	}
	w.send()
	w.whole[a] = obstacle == nil
	return obstacle
}

// earlier returns the obstacle that has lasted longer. It takes nil.
func earlier(a, b *entity.Obstacle) *entity.Obstacle {
	if a == nil || b != nil && b.GiveUpAt.Before(a.GiveUpAt) {
		return b
	}
	return a
}

func (w *Watcher) requireGroup(key space.Key) *entity.Obstacle {
	n := w.want(key)
	_, live := w.onMap.Live(key)
	if live && w.k.Now.Sub(n.heardAt) <= staleAfter {
		return nil
	}
	if n.missedAt.IsZero() {
		n.missedAt = w.k.Now
	}
	return waitFor(key.String(), n.missedAt)
}

func waitFor(group string, since time.Time) *entity.Obstacle {
	return &entity.Obstacle{Cause: fmt.Sprintf("it looks into the group %s, which has not answered", group), GiveUpAt: since.Add(maxWait)}
}

// FollowAhead starts to follow the groups that a query is about to need, so that the query will not have to wait.
func (w *Watcher) FollowAhead(region spatial.Region) {
	if !(region.Reach() <= w.Reach()) {
		return
	}
	w.follow()
	for _, t := range w.allTiers() {
		if a := t.areaOf(region); !w.wanted[a] {
			w.wanted[a] = true
			w.wantArea(a)
		}
	}
}

func (w *Watcher) wantArea(a area) {
	// No rule waits for this, so nothing is obstructed while the districts are on their way.
	_ = w.requireDistricts(a)
	for _, key := range w.onMap.OccupiedIn(a.Box, a.tier) {
		if key != w.k.Key {
			w.want(key)
		}
	}
}

func (w *Watcher) wantAwaited() {
	for _, a := range w.awaited {
		w.wantArea(a)
	}
	w.awaited = nil
}
