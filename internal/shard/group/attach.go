package group

import (
	"math"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// attach changes nothing if it fails.
func (g *Group) attach(r *request, it *item, parentID uint64) *clientpb.Failure {
	if parentID == 0 {
		g.detach(it)
		return nil
	}
	failure := g.attachTo(r, it, parentID)
	if failure != nil {
		g.turnBack(it)
	}
	return failure
}

// attachTo needs both entities in one group, which also makes a cycle plain to see.
func (g *Group) attachTo(r *request, it *item, parentID uint64) *clientpb.Failure {
	if it.typ().Relevancy == schema.WholeMap {
		return clientpb.Failf(invalid, "a %s is held by the map, so it cannot be attached", it.typ().Name)
	}
	parent := g.byID[parentID]
	switch {
	case parent == nil:
		return g.visitParent(r, it)
	case g.hangsFrom(parent, it):
		return clientpb.Failf(invalid, "the entity would be attached to itself, in a cycle")
	case len(it.concealedRiders(g.concealers(parent), nil)) > 0:
		return clientpb.Failf(invalid, "the parent is out of sight, and would conceal another user's entity; hide that entity first")
	}
	if failure := g.checkDepth(it, g.depthOf(parent)); failure != nil {
		return failure
	}
	g.detach(it)
	it.extra().parent = parentID
	parent.extra().children = append(parent.extra().children, it)
	g.seat(it, parent, true)
	return nil
}

// hangsFrom is true of an entity and itself.
func (g *Group) hangsFrom(it, ancestor *item) bool {
	for it != nil && it != ancestor {
		it = g.byID[it.peek().parent]
	}
	return it != nil
}

// visitParent sends an entity to its parent's group, and the command after it.
func (g *Group) visitParent(r *request, it *item) *clientpb.Failure {
	there, err := space.ParseKey(r.GetParentGroup())
	switch {
	case r.GetFailure() != nil:
		return r.GetFailure()
	case err != nil || there == g.k.Key:
		r.detour = nodepb.Redirect_REDIRECT_NO_PARENT
	case there.Map != g.k.Key.Map:
		return clientpb.Failf(invalid, "the parent is on another map; teleport the entity there first")
	default:
		if failure := g.checkDepth(it, r.GetParentDepth()); failure != nil {
			return failure
		}
		berth := it.berth()
		g.detach(it)
		it.extra().berth = berth
		g.handOver(it, there, true)
		r.detour, r.group, r.held = nodepb.Redirect_REDIRECT_MOVED, r.GetParentGroup(), true
	}
	return nil
}

func (g *Group) checkDepth(it *item, parentDepth uint32) *clientpb.Failure {
	if limit := g.k.World.Limits.AttachDepth; int(parentDepth)+1+it.height() > limit {
		return clientpb.Failf(tooLarge, "the chain of attached entities would be deeper than the limit attach_depth, %d", limit)
	}
	return nil
}

// depthOf returns how many entities one hangs from.
func (g *Group) depthOf(it *item) (depth uint32) {
	for above := g.byID[it.peek().parent]; above != nil; above = g.byID[above.peek().parent] {
		depth++
	}
	return depth
}

// offLeash reports whether an attached entity is far from the one by whose place it is seen.
// A player who got there could watch others unseen.
func (g *Group) offLeash(it *item) bool {
	root := it
	for above := g.byID[it.peek().parent]; above != nil; above = g.byID[above.peek().parent] {
		root = above
	}
	at, centre, half := it.metres(), root.metres(), space.RotatedExtent(root.typ().Extent, root.heading())
	for axis := range at {
		if math.Abs(at[axis]-centre[axis]) > half[axis]+g.rules.Side(0)/2 {
			return root.typ().Relevancy == schema.Spatial
		}
	}
	return false
}

func (it *item) height() int {
	height := 0
	for _, child := range it.peek().children {
		height = max(height, child.height()+1)
	}
	return height
}

func (g *Group) detach(it *item) {
	if it.peek().parent == 0 && it.peek().berth == nil {
		return
	}
	if parent := g.byID[it.more.parent]; parent != nil {
		parent.extra().children = slices.DeleteFunc(parent.peek().children, func(child *item) bool { return child == it })
	}
	it.more.parent, it.more.offset, it.more.turn, it.more.berth = 0, [3]float64{}, 0, nil
	// The owner applies its own moves only to what it knows to be loose.
	it.grant++
	g.touchHeader(it)
}

// unlink parts an entity from its parent and its children.
func (g *Group) unlink(it *item) {
	g.detach(it)
	for _, child := range slices.Clone(it.peek().children) {
		g.detach(child)
		g.noteStray(child, g.k.Now)
	}
}

// link joins an entity that was restored or has arrived to its parent. A transient parent may have
// been lost in a crash.
func (g *Group) link(it *item) {
	if parent := g.byID[it.peek().parent]; parent != nil && !g.inCycle(it) {
		parent.extra().children = append(parent.extra().children, it)
	} else if it.peek().parent != 0 {
		g.detach(it)
	}
	g.noteAbsentee(it)
}

// inCycle is true only of damaged data, which would otherwise overflow the stack and end the shard.
func (g *Group) inCycle(it *item) bool {
	above := it
	for range len(g.byID) {
		if above = g.byID[above.peek().parent]; above == nil || above == it {
			break
		}
	}
	return above == it
}

// reseat is for an entity that has been moved or turned.
func (g *Group) reseat(it *item, moved bool) {
	if it.more == nil {
		return
	}
	if parent := g.byID[it.more.parent]; parent != nil {
		g.seat(it, parent, moved)
	}
	g.carryChildren(it)
}

// seat notes how an entity stands on its parent.
func (g *Group) seat(it, parent *item, moved bool) {
	if moved {
		at, origin := it.metres(), parent.metres()
		it.more.offset = space.Rotate([3]float64{at[0] - origin[0], at[1] - origin[1], at[2] - origin[2]}, -parent.heading())
	}
	it.more.turn = it.heading() - parent.heading()
	g.touchHeader(it)
}

// place returns where an offset along the entity's own axes is on the map.
func (it *item) place(offset [3]float64) [3]float64 {
	origin, turned := it.metres(), space.Rotate(offset, it.heading())
	return [3]float64{origin[0] + turned[0], origin[1] + turned[1], origin[2] + turned[2]}
}

// carryChildren moves and turns what is attached. What would leave the map stays as it is, and a
// heading that an owner writes is left to the owner.
func (g *Group) carryChildren(parent *item) {
	for _, child := range parent.peek().children {
		if at, err := child.typ().Quantise(parent.place(child.more.offset)); err == nil {
			g.move(child, at)
		}
		if field := child.typ().Heading; field != nil && (!field.ClientWrites || child.owner == "") {
			if value, err := field.FromNumber(parent.heading() + child.more.turn); err == nil {
				g.write(child, field, value)
			}
		}
		g.carryChildren(child)
	}
}
