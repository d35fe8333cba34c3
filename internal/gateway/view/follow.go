package view

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// lostPatience is how long the mirror may take to agree with what a followed entity's group has said.
const lostPatience = time.Second

func (g *Gateway) startFollowing(s *Session, v *view, command *clientpb.Command) {
	v.seeking++
	g.seek(s, command.GetId(), func(outcome *nodepb.Outcome, failure *clientpb.Failure) {
		if v.seeking--; failure == nil && !s.ended && v.obeyed < command.GetNumber() {
			v.obeyed, v.moved = command.GetNumber(), true
			v.follow, v.teleports = command.GetId(), outcome.GetEntity().GetHeader().GetTeleports()
			g.lookFromOutcome(v, outcome)
		}
		if s.finishWith(command, failure); failure == nil && !s.ended {
			g.startSync(v, command.GetNumber())
		}
	})
}

// seek finds an entity that the session may follow.
func (g *Gateway) seek(s *Session, id uint64, done func(*nodepb.Outcome, *clientpb.Failure)) {
	g.router.Peek(g.now, id, &nodepb.Command{User: s.User, Role: s.Role, Maps: s.Maps}, func(outcome *nodepb.Outcome) {
		header := outcome.GetEntity().GetHeader()
		key, _ := space.ParseKey(outcome.GetGroup())
		_, unknownType := g.World.Schema.Type(header.GetType())
		_, unknownMap := g.World.Map(key.Map)
		switch {
		case outcome.GetFailure() != nil:
			done(nil, outcome.GetFailure())
		case s.isPlayer() && header.GetOwner() != s.User:
			done(nil, clientpb.Failf(forbidden, "a player follows only an entity that it owns"))
		case !world.MapAllowed(s.Maps, key.Map):
			// The token was renewed meanwhile.
			done(nil, clientpb.Failf(forbidden, "the token does not allow the entity's map"))
		case unknownType != nil || unknownMap != nil:
			done(nil, clientpb.Failf(unavailable, "this gateway's version of the world lacks the entity's type or map"))
		default:
			done(outcome, nil)
		}
	})
}

func (g *Gateway) lookFromOutcome(v *view, outcome *nodepb.Outcome) {
	e := outcome.GetEntity()
	key, _ := space.ParseKey(outcome.GetGroup())
	typ, _ := g.World.Schema.Type(e.GetHeader().GetType())
	rules, _ := g.World.Map(key.Map)
	point := typ.Metres(schema.Steps{e.GetX(), e.GetY(), e.GetZ()})
	g.lookFrom(v, key.Map, point, viewCell(rules, key, point, e.GetHeader().GetParent()))
	v.anchor.moveTo(&mirror.Home{Key: key, Map: v.on})
	v.seekAt, v.settled = g.now.Add(lostPatience), nil
}

// viewCell prefers the entity's own group, so that the border margin steadies the view too.
func viewCell(rules *world.Map, group space.Key, point [3]float64, parent uint64) space.Cell {
	if standsInCell(group, parent) {
		return group.Cell
	}
	return space.CellOf(point, rules.Side(0))
}

func standsInCell(group space.Key, parent uint64) bool {
	return group.Kind == space.CellGrain && group.Tier == 0 && parent == 0
}

func (g *Gateway) stopFollowing(v *view) {
	v.moved = v.moved || v.follow != 0
	v.follow, v.settled = 0, nil
	v.anchor.moveTo(nil)
}

// trackFollowed ends the view, after the removal delay, if its entity is no longer one to see from.
func (g *Gateway) trackFollowed(s *Session, v *view) {
	if sub := v.settled; sub != nil && !sub.placed && !sub.Orphaned() {
		v.point = *g.stage.point(sub.Slot)
		return
	}
	v.settled = nil
	sub := g.stage.byID[v.follow]
	switch {
	case sub != nil && sub.Destroyed:
		g.loseFollowed(v)
	case sub == nil || sub.Removed || sub.Teleports < v.teleports && g.now.Before(v.seekAt):
		g.seekFollowed(s, v)
	case s.isPlayer() && sub.Owner != s.User, g.concealed(s, sub):
		g.seekFollowed(s, v)
	default:
		if sub.StartSearch() {
			g.search(s, sub.Entity)
		}
		g.lookFromFollowed(s, v, sub)
	}
}

// search finds a followed entity whose group crashed before it could say where the entity went.
func (g *Gateway) search(s *Session, e *mirror.Entity) {
	g.seek(s, e.ID, func(outcome *nodepb.Outcome, _ *clientpb.Failure) { g.mirror.EndSearch(e, outcome) })
}

func (g *Gateway) lookFromFollowed(s *Session, v *view, sub *subject) {
	home, point := sub.Home, *g.stage.point(sub.Slot)
	if home.Map != v.on {
		if _, failure := g.mapFor(s, home.Key.Map); failure != nil {
			g.stopFollowing(v)
			g.leaveMap(v)
			return
		}
	}
	g.lookFrom(v, home.Key.Map, point, viewCell(home.Map.Rules, home.Key, point, sub.Parent))
	v.anchor.moveTo(home)
	if sub.Teleports != v.teleports {
		v.teleports = sub.Teleports
		g.startSync(v, 0)
	}
	if standsInCell(home.Key, sub.Parent) {
		v.settled = sub
	}
}

func (g *Gateway) loseFollowed(v *view) {
	g.stopFollowing(v)
	g.leaveBox(v)
}

// seekFollowed asks the entity's group, which knows better than the mirror.
func (g *Gateway) seekFollowed(s *Session, v *view) {
	if g.now.Before(v.seekAt) {
		return
	}
	id := v.follow
	v.seekAt = g.now.Add(g.World.Limits.CommandTimeout + lostPatience)
	g.seek(s, id, func(outcome *nodepb.Outcome, failure *clientpb.Failure) {
		switch {
		case s.ended || v.follow != id:
		case failure == nil:
			g.lookFromOutcome(v, outcome)
		case failure.GetCode() != unavailable:
			g.loseFollowed(v)
		}
	})
}
