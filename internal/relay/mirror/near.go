package mirror

import (
	"iter"
	"slices"

	"github.com/ambit-net/ambit/internal/world/space"
)

// A gateway may follow thousands of groups, of which one view reaches a few dozen. These functions
// look those up by their keys, unless going through all that there are is quicker.

// testsPerLookUp is about how many keys can be tested against a box in the time of one look-up.
const testsPerLookUp = 4

func (on *Map) fewerThanNear(count int, box space.Box) bool {
	return float64(count) <= testsPerLookUp*box.Volume()*float64(len(on.tiers))
}

// keysNear yields the key of every group that may be seen from a box.
func (on *Map) keysNear(box space.Box) iter.Seq[space.Key] {
	return func(yield func(space.Key) bool) {
		if !yield(space.MapKey(on.Name)) {
			return
		}
		for _, tier := range on.tiers {
			for c := range on.Rules.Grid.Tier(tier).Cells(reach(box, tier)) {
				if !yield(on.keyOf(cell{c, tier})) {
					return
				}
			}
		}
	}
}

// HomesNear returns at least the homes that reach a box, and on a map with background: map all of them.
// The caller may not change the list.
func (on *Map) HomesNear(box space.Box) []*Home {
	if on.Rules.WholeBackground || on.fewerThanNear(len(on.Homes), box) {
		return on.Homes
	}
	return lookUp(on.homes, on.keysNear(box))
}

// Home returns nil if the mirror has no entity in a group.
func (on *Map) Home(key space.Key) *Home { return on.homes[key] }

// groupsNear returns the followed groups that may be seen from a box.
func (on *Map) groupsNear(box space.Box) []*group {
	if all := on.mirror.followed; on.fewerThanNear(len(all), box) {
		return slices.DeleteFunc(slices.Clone(all), func(g *group) bool { return g.on != on || g.state == unfollowed || !on.reaches(g.key, box) })
	}
	return lookUp(on.groups, on.keysNear(box))
}

func lookUp[T any](byKey map[space.Key]*T, keys iter.Seq[space.Key]) []*T {
	var found []*T
	for key := range keys {
		if value := byKey[key]; value != nil {
			found = append(found, value)
		}
	}
	return found
}
