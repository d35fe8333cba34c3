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
func (v *Viewer) Follow(view *View, command, id uint64, done func(*clientpb.Failure)) {
	view.locating++
	v.Locate(id, func(outcome *nodepb.Outcome, failure *clientpb.Failure) {
		view.locating--
		done(failure)
		if failure != nil || v.closed {
			return
		}
		if view.lastCommand < command {
			view.lastCommand, view.jumped = command, true
			view.follow, view.teleports = id, outcome.GetEntity().GetHeader().GetTeleports()
			v.moveToLocated(view, outcome)
		}
		v.startSync(view, command)
	})
}

// FollowsOn reports whether a view follows an entity on a map.
func (v *Viewer) FollowsOn(mapName string) bool {
	return slices.ContainsFunc(v.views, func(view *View) bool { return view.follow != 0 && view.On != nil && view.On.Name == mapName })
}

// Locate asks an entity's group where the entity is. It fails unless the client may follow the entity.
func (v *Viewer) Locate(id uint64, done func(*nodepb.Outcome, *clientpb.Failure)) {
	w, up := v.shared.world, v.shared.up
	up.Router.Peek(up.Now, id, &nodepb.Command{User: v.id.User, Role: v.id.Role, Maps: v.id.Maps}, func(outcome *nodepb.Outcome) {
		header := outcome.GetEntity().GetHeader()
		key, _ := space.ParseKey(outcome.GetGroup())
		_, unknownType := w.Schema.Type(header.GetType())
		_, unknownMap := w.Map(key.Map)
		switch {
		case outcome.GetFailure() != nil:
			done(nil, outcome.GetFailure())
		case v.id.IsPlayer() && header.GetOwner() != v.id.User:
			done(nil, clientpb.Failf(clientpb.Code_CODE_FORBIDDEN, "a player follows only an entity that it owns"))
		case !v.id.AllowsMap(key.Map):
			// The token was renewed meanwhile.
			done(nil, clientpb.Failf(clientpb.Code_CODE_FORBIDDEN, "the token does not allow the entity's map"))
		case unknownType != nil || unknownMap != nil:
			done(nil, clientpb.Failf(clientpb.Code_CODE_UNAVAILABLE, "this gateway's version of the world lacks the entity's type or map"))
		default:
			done(outcome, nil)
		}
	})
}

// trackFollowed moves a view to its entity. If the entity is no longer one to see from, the view ends after the removal delay.
func (v *Viewer) trackFollowed(view *View) {
	if e := view.steady; e != nil && !e.NeedsReview && !e.Orphaned() {
		view.Point = *v.table.Point(e.Slot)
		return
	}
	view.steady = nil
	up, e := v.shared.up, v.table.ByID[view.follow]
	switch {
	case e != nil && e.Destroyed:
		v.loseFollowed(view)
	case e == nil || e.Removed || e.Teleports < view.teleports && up.Now.Before(view.locateAt):
		v.relocate(view)
	case v.id.IsPlayer() && !v.owns(e), !v.MayKnow(e):
		v.relocate(view)
	default:
		// A group may crash before it can say where an entity went. The mirror then asks for a search.
		entity := e.Entity
		search := entity.StartSearch()
		if search {
			v.Locate(e.ID, func(outcome *nodepb.Outcome, _ *clientpb.Failure) { up.Mirror.EndSearch(entity, outcome) })
		}
		v.moveToEntry(view, e)
	}
}

// relocate asks the followed entity's group, which knows better than the mirror.
func (v *Viewer) relocate(view *View) {
	now, id := v.shared.up.Now, view.follow
	if now.Before(view.locateAt) {
		return
	}
	view.locateAt = now.Add(v.shared.world.Limits.CommandTimeout + mirrorLag)
	v.Locate(id, func(outcome *nodepb.Outcome, failure *clientpb.Failure) {
		switch {
		case v.closed || view.follow != id:
		case failure == nil:
			v.moveToLocated(view, outcome)
		case failure.GetCode() != clientpb.Code_CODE_UNAVAILABLE:
			v.loseFollowed(view)
		}
	})
}

// moveToLocated moves a view to where the followed entity's group says that the entity is.
func (v *Viewer) moveToLocated(view *View, outcome *nodepb.Outcome) {
	e, w := outcome.GetEntity(), v.shared.world
	key, _ := space.ParseKey(outcome.GetGroup())
	typ, _ := w.Schema.Type(e.GetHeader().GetType())
	rules, _ := w.Map(key.Map)
	point := typ.Metres(schema.Steps{e.GetX(), e.GetY(), e.GetZ()})
	v.moveView(view, key.Map, point, viewCell(rules, key, point, e.GetHeader().GetParent()))
	view.feed.hold(view.On, key)
	view.locateAt, view.steady = v.shared.up.Now.Add(mirrorLag), nil
}

// moveToEntry moves a view to where the mirror has the followed entity.
func (v *Viewer) moveToEntry(view *View, e *table.Entry) {
	home, point := e.Home, *v.table.Point(e.Slot)
	if home.Map != view.On {
		if _, failure := v.id.MapRules(v.shared.world, home.Key.Map); failure != nil {
			view.stopFollowing()
			v.leaveMap(view)
			return
		}
	}
	v.moveView(view, home.Key.Map, point, viewCell(home.Map.Rules, home.Key, point, e.Parent))
	view.feed.hold(home.Map, home.Key)
	if e.Teleports != view.teleports {
		view.teleports = e.Teleports
		v.startSync(view, 0)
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
	return space.CellOf(point, rules.Side(0))
}

func (view *View) stopFollowing() {
	view.jumped = view.jumped || view.follow != 0
	view.follow, view.steady = 0, nil
	view.feed.release()
}

func (v *Viewer) loseFollowed(view *View) {
	view.stopFollowing()
	v.leaveBox(view)
}
