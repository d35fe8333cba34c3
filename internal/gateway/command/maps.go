package command

import (
	"cmp"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// maxLocated bounds how many of a player's entities are looked up to find one in an instance.
const maxLocated = 64

func (d *Dispatcher) view(s *session.Session, command *clientpb.Command, in *clientpb.View) *clientpb.Failure {
	name := in.GetName()
	if !s.IsServer() {
		name = ""
	}
	if failure := s.Quota.CheckName("view's name", name); failure != nil {
		return failure
	}
	if command.GetId() == 0 && in.GetMap() != "" {
		if failure := d.mayViewFrom(s, in); failure != nil {
			return failure
		}
	}
	view, failure := s.Viewer.ViewNamed(name)
	if failure != nil {
		return failure
	}
	if id := command.GetId(); id != 0 {
		view.Follow(command.GetNumber(), id, func(failure *clientpb.Failure) { s.Finish(command, failure) })
	} else {
		view.Look(command.GetNumber(), in.GetMap(), in.GetAt().Metres())
		s.Finish(command, nil)
	}
	return nil
}

func (d *Dispatcher) mayViewFrom(s *session.Session, in *clientpb.View) *clientpb.Failure {
	if s.IsPlayer() {
		return clientpb.Failf(forbidden, "a player sees only from an entity that it owns; use follow")
	}
	rules, failure := s.MapRules(d.World, in.GetMap())
	if failure != nil {
		return failure
	}
	if !s.Invited(rules, in.GetMap()) {
		return notInvited(in.GetMap())
	}
	if err := schema.CheckPosition(rules.Geometry.WrapGiven(in.GetAt().Metres())); err != nil {
		return clientpb.Invalid(err)
	}
	if d.Uplink.Mirror.Watched(in.GetMap()) {
		return nil
	}
	return s.Quota.ChargeNewGroup(d.Uplink.Now)
}

// wrapPlaces gives each place that a command names with its map the same numbers, from any origin and on any lap. The
// repeat of a keyed spawn would otherwise count as another command, or go to another group, and make a second entity.
func (d *Dispatcher) wrapPlaces(command *clientpb.Command) {
	wrapped := func(onMap string, at *clientpb.Point) *clientpb.Point {
		geometry := d.World.Schema.Geometry(onMap)
		// The first rounding puts a place on the seam on one side of it. The second undoes the error of wrapping.
		return clientpb.PointAt(geometry.WrapGiven(at.Rounded().Metres())).Rounded()
	}
	if spawn := command.GetSpawn(); spawn != nil {
		spawn.At = wrapped(spawn.GetMap(), spawn.GetAt())
	}
	if teleport := command.GetTeleport(); teleport.GetAt() != nil {
		teleport.At = wrapped(teleport.GetMap(), teleport.GetAt())
	}
	for _, inner := range command.GetTransact().GetCommands() {
		d.wrapPlaces(inner)
	}
}

func notInvited(name string) *clientpb.Failure {
	return clientpb.Failf(forbidden, "%s is an instance that the token's maps claim does not name; name it there, or give its map open: true", name)
}

// enterMap is the step that refuses a command unless the session is invited to a map or owns an entity there.
func (d *Dispatcher) enterMap(s *session.Session, command *clientpb.Command, rules *world.Map, name string, then func()) {
	if s.Invited(rules, name) || s.Viewer.FollowsOn(name) {
		then()
		return
	}
	owned := &nodepb.Query{Kind: &nodepb.Query_ReadIndex{ReadIndex: space.OwnerIndex(s.User)}}
	d.ask(s, command, s.Directory(), owned, func(result *nodepb.QueryResult) {
		ids := result.GetIds()[:min(len(result.GetIds()), maxLocated)]
		refusal, ownsThere := notInvited(name), false
		if len(ids) == 0 {
			s.Finish(command, refusal)
		}
		awaited := len(ids)
		for _, id := range ids {
			s.Viewer.Locate(id, func(outcome *nodepb.Outcome, failure *clientpb.Failure) {
				group, _ := space.ParseKey(outcome.GetGroup())
				ownsThere = ownsThere || group.Map == name
				if failure.GetCode() == unavailable {
					refusal = failure
				}
				awaited--
				if awaited == 0 && ownsThere {
					then()
				} else if awaited == 0 {
					s.Finish(command, refusal)
				}
			})
		}
	})
}

func (d *Dispatcher) drop(s *session.Session, command *clientpb.Command, drop *clientpb.Drop) *clientpb.Failure {
	_, failure := s.MapRules(d.World, drop.GetMap())
	failure = cmp.Or(failure, route.CheckDrop(d.World, drop.GetMap()))
	if failure == nil {
		d.Uplink.Router.Drop(d.Uplink.Now, s.User, command, func(failure *clientpb.Failure) { s.Finish(command, failure) })
	}
	return failure
}
