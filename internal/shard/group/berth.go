package group

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// To be attached to a parent in another group, an entity must first leave its old parent and go there.
// The attach may still fail then, or its sender may die. So the entity carries its berth, which says how it
// was attached. Unless the attach succeeds, the groups take it back there, wherever the old parent is by then.

// absentee is an entity that is away from its berth.
type absentee struct {
	item *item
	// at is when it gives up waiting for the attach, or tries again to go back.
	at time.Time
	// seeking is set while the old parent is being looked for.
	seeking bool
}

// berth returns how an entity is attached or, if it is away, how it was. That is nil for a loose one.
func (it *item) berth() *nodepb.PriorAttachment {
	more := it.peek()
	if more.parent == 0 {
		return more.berth
	}
	return &nodepb.PriorAttachment{Parent: more.parent, Offset: clientpb.PointAt(more.offset), RelativeHeading: more.turn}
}

// returning reports whether an entity is on its way back. Commands wait, so that none finds it loose.
func (it *item) returning() bool { return it.peek().berth.GetReturning() }

// noteAbsentee is for an entity that has arrived or been restored.
func (g *Group) noteAbsentee(it *item) {
	if it.peek().berth == nil {
		return
	}
	a := &absentee{item: it, at: g.k.Now}
	if !it.returning() {
		a.at = a.at.Add(visitLasts)
	}
	g.absentees = append(g.absentees, a)
}

// turnBack is for an entity whose attach has failed.
func (g *Group) turnBack(it *item) {
	if it.peek().berth == nil || it.returning() {
		return
	}
	// A copy, since a header that has been sent or saved may share it.
	it.more.berth = it.more.berth.CloneVT()
	it.more.berth.Returning = true
	g.touchHeader(it)
	for _, a := range g.absentees {
		if a.item == it {
			a.at = g.k.Now
		}
	}
}

func (g *Group) advanceAbsentees() (wakeAt time.Time) {
	g.absentees = slices.DeleteFunc(g.absentees, func(a *absentee) bool { return a.item.gone || a.item.more.berth == nil })
	for _, a := range g.absentees {
		switch {
		case a.seeking:
		case g.k.Now.Before(a.at):
			wakeAt = deadline.Earliest(wakeAt, a.at)
		default:
			g.turnBack(a.item)
			g.seekBerth(a)
		}
	}
	return wakeAt
}

func (g *Group) seekBerth(a *absentee) {
	it, berth := a.item, a.item.more.berth
	if parent := g.byID[berth.GetParent()]; parent != nil {
		g.reberth(it, parent)
		return
	}
	a.seeking = true
	g.router().Peek(g.k.Now, berth.GetParent(), asLogic, func(outcome *nodepb.Outcome) {
		a.seeking, a.at = false, g.k.Now.Add(strayRetry)
		there, err := space.ParseKey(outcome.GetGroup())
		switch {
		case it.gone || it.more.berth != berth:
		case outcome.GetFailure().GetCode() == clientpb.Code_CODE_NOT_FOUND:
			g.detach(it)
			g.settleLater(it)
		case err == nil && there != g.k.Key:
			if there.Map != g.k.Key.Map {
				g.noteTeleport(it)
			}
			g.handOver(it, there, true)
		}
	})
}

// reberth attaches an entity as it was, unless its old parent has come to hang from it.
func (g *Group) reberth(it, parent *item) {
	berth := it.more.berth
	g.detach(it)
	if g.hangsFrom(parent, it) {
		g.settleLater(it)
		return
	}
	it.more.parent, it.more.offset, it.more.turn = parent.id, berth.GetOffset().Metres(), berth.GetRelativeHeading()
	parent.extra().children = append(parent.extra().children, it)
	g.carryChildren(parent)
	g.setDownRiders(it)
}
