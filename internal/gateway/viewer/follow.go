package viewer

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// mirrorLag is how long the mirror may take to agree with what a followed entity's group has said.
const mirrorLag = time.Second

// Follow obeys a command to see from an entity. Done is called once the entity's group has answered.
func (view *View) Follow(command, id uint64, done func(*clientpb.Failure)) {
	view.locating++
	view.Locate(id, func(outcome *nodepb.Outcome, failure *clientpb.Failure) {
		view.locating--
		done(failure)
		if failure != nil || view.closed {
			return
		}
		if view.lastCommand < command {
			view.lastCommand, view.jumped = command, true
			view.follow, view.teleports = id, outcome.GetEntity().GetHeader().GetTeleports()
			view.moveToLocated(outcome)
		}
		view.startSync(command)
	})
}

// FollowsOn reports whether a view follows an entity on a map.
func (v *Viewer) FollowsOn(mapName string) bool {
	return slices.ContainsFunc(v.Views, func(view *View) bool { return view.follow != 0 && view.On != nil && view.On.Name == mapName })
}

// trackFollowed moves a view to its entity. If the entity is no longer one to see from, the view ends after the removal delay.
func (view *View) trackFollowed() {
	if e := view.steady; e != nil && !e.NeedsReview && !e.Orphaned() {
		view.Point = *view.table.Point(e.Slot)
		return
	}
	view.steady = nil
	up, e := view.shared.up, view.table.ByID[view.follow]
	switch {
	case e != nil && e.Destroyed:
		view.loseFollowed()
	case e == nil || e.Removed || e.Teleports < view.teleports && up.Now.Before(view.locateAt):
		view.relocate()
	case view.id.IsPlayer() && !view.owns(e), !view.MayKnow(e):
		view.relocate()
	default:
		// A group may crash before it can say where an entity went. The mirror then asks for a search.
		entity := e.Entity
		search := entity.StartSearch()
		if search {
			view.Locate(e.ID, func(outcome *nodepb.Outcome, _ *clientpb.Failure) { up.Mirror.EndSearch(entity, outcome) })
		}
		view.moveToEntry(e)
	}
}

// reconsiderFollowed is for a change of the user's teams, by which the followed entity may be concealed or shown.
func (view *View) reconsiderFollowed() {
	view.steady = nil
	if soon := view.shared.up.Now.Add(mirrorLag); soon.Before(view.locateAt) {
		view.locateAt = soon
	}
}

// relocate asks the followed entity's group, which knows better than the mirror.
func (view *View) relocate() {
	now, id := view.shared.up.Now, view.follow
	if now.Before(view.locateAt) {
		return
	}
	view.locateAt = now.Add(view.shared.world.Limits.CommandTimeout + mirrorLag)
	view.Locate(id, func(outcome *nodepb.Outcome, failure *clientpb.Failure) {
		switch {
		case view.closed || view.follow != id:
		case failure == nil:
			view.moveToLocated(outcome)
		case failure.GetCode() != clientpb.Code_CODE_UNAVAILABLE:
			view.loseFollowed()
		}
	})
}

// moveToLocated moves a view to where the followed entity's group says that the entity is.
func (view *View) moveToLocated(outcome *nodepb.Outcome) {
	e, w := outcome.GetEntity(), view.shared.world
	key, _ := space.ParseKey(outcome.GetGroup())
	typ, _ := w.Schema.Type(e.GetHeader().GetType())
	rules, _ := w.Map(key.Map)
	point := typ.Metres(schema.Steps{e.GetX(), e.GetY(), e.GetZ()})
	view.moveTo(key.Map, point, viewCell(rules, key, point, e.GetHeader().GetParent()))
	view.holdFeed(&view.feed, view.On, key)
	view.locateAt, view.steady = view.shared.up.Now.Add(mirrorLag), nil
}

// moveToEntry moves a view to where the mirror has the followed entity.
func (view *View) moveToEntry(e *table.Entry) {
	home, point := e.Home, *view.table.Point(e.Slot)
	if home.Map != view.On {
		if _, failure := view.id.MapRules(view.shared.world, home.Key.Map); failure != nil {
			view.stopFollowing()
			view.leaveMap()
			return
		}
	}
	view.moveTo(home.Key.Map, point, viewCell(home.Map.Rules, home.Key, point, e.Parent))
	view.holdFeed(&view.feed, home.Map, home.Key)
	if e.Teleports != view.teleports {
		view.teleports = e.Teleports
		view.startSync(0)
	}
	if table.StandsInCell(home.Key, e.Parent) {
		view.steady = e
	}
}

// viewCell prefers the entity's own group, so that the border margin steadies the view too.
func viewCell(rules *world.Map, group space.Key, point [3]float64, parent uint64) space.Cell {
	if table.StandsInCell(group, parent) {
		return group.Cell
	}
	return rules.CellOf(point, 0)
}

func (view *View) stopFollowing() {
	view.jumped = view.jumped || view.follow != 0
	view.follow, view.steady = 0, nil
	view.releaseFeed(&view.feed)
}

func (view *View) loseFollowed() {
	view.stopFollowing()
	view.leaveBox()
}
