package command

import (
	"cmp"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// spawn checks that the session may spawn there. The router does the rest.
func (d *Dispatcher) spawn(s *session.Session, command *clientpb.Command, spawn *clientpb.Spawn) *clientpb.Failure {
	rules, failure := s.MapRules(d.World, spawn.GetMap())
	if failure != nil {
		return failure
	}
	player := ""
	if s.IsPlayer() {
		player = s.User
	}
	plan, failure := route.PlanSpawn(d.World, spawn, player, d.Rand.Uint64()|1)
	if failure != nil {
		return failure
	}
	if failure := d.maySpawn(s, plan.Type, spawn); failure != nil {
		return failure
	}
	command.Id = 0
	d.enterMap(s, command, rules, spawn.GetMap(), func() {
		d.Uplink.Router.Spawn(d.Uplink.Now, plan, s.Wrap(command), func(outcome *nodepb.Outcome) {
			s.FinishWith(command, &clientpb.Reply{Id: outcome.GetSpawned(), Failure: outcome.GetFailure()})
		})
	})
	return nil
}

func (d *Dispatcher) maySpawn(s *session.Session, typ *schema.Type, spawn *clientpb.Spawn) *clientpb.Failure {
	tooLong := cmp.Or(s.Quota.CheckName("name", spawn.GetName()), s.Quota.CheckName("owner", spawn.GetOwner()))
	switch {
	case tooLong != nil || s.IsServer():
		return tooLong
	case typ.PlayerSpawns == 0:
		return clientpb.Failf(forbidden, "players may not spawn a %s: its player_spawns is 0", typ.Name)
	case spawn.GetName() != "" || spawn.GetOwner() != "" && spawn.GetOwner() != s.User:
		return clientpb.Failf(forbidden, "what a player spawns is its own, and has no name")
	case len(spawn.GetTeams()) > 0:
		return clientpb.Failf(forbidden, "only a server may give an entity teams")
	default:
		return s.Quota.ChargeNewGroup(d.Uplink.Now)
	}
}
