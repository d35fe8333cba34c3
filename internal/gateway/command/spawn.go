package command

import (
	"cmp"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// spawn opens the map if its placed entities matter, reserves the name or the player's place, and
// then asks the group.
func (d *Dispatcher) spawn(s *session.Session, command *clientpb.Command, spawn *clientpb.Spawn) *clientpb.Failure {
	typ, err := d.World.Schema.Type(spawn.GetType())
	if err != nil {
		return clientpb.Invalid(err)
	}
	rules, failure := s.MapRules(d.World, spawn.GetMap())
	if failure != nil {
		return failure
	}
	at, err := typ.Quantise(spawn.GetAt().Metres())
	if err != nil {
		return clientpb.Invalid(err)
	}
	if failure := d.maySpawn(s, typ, spawn); failure != nil {
		return failure
	}
	command.Id = 0
	group := rules.GroupOf(spawn.GetMap(), typ, at).String()
	reserve := d.reservationFor(s, spawn, typ, group)
	send := func() { d.reserveAndSpawn(s, command, group, reserve) }
	if rules.Instanced || spawn.GetName() != "" {
		d.enterMap(s, command, rules, spawn.GetMap(), func() { d.openMap(s, command, spawn.GetMap(), send) })
	} else {
		send()
	}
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
	default:
		return s.Quota.ChargeNewGroup(d.Uplink.Now)
	}
}

// reservationFor returns nil for a spawn that needs no place in an index.
func (d *Dispatcher) reservationFor(s *session.Session, spawn *clientpb.Spawn, typ *schema.Type, group string) *nodepb.Reserve {
	var reserve *nodepb.Reserve
	switch {
	case s.IsPlayer():
		reserve = &nodepb.Reserve{Index: space.OwnerIndex(s.User), User: s.User, Type: typ.Name, Limit: uint32(typ.PlayerSpawns)}
	case spawn.GetName() != "":
		reserve = &nodepb.Reserve{Index: space.NameIndex(spawn.GetMap(), spawn.GetName()), Limit: 1}
	default:
		return nil
	}
	reserve.Reservation, reserve.Group = d.Rand.Uint64()|1, group
	return reserve
}

// reserveAndSpawn takes a keyed spawn to its group even if the directory refuses it a place. The spawn may be a
// repeat of the one that took the place, which only the group knows. If not, the group keeps the refusal for a repeat.
func (d *Dispatcher) reserveAndSpawn(s *session.Session, command *clientpb.Command, group string, reserve *nodepb.Reserve) {
	if reserve == nil {
		d.sendSpawn(s, command, group, nil, nil)
		return
	}
	query := &nodepb.Query{Kind: &nodepb.Query_Reserve{Reserve: reserve}}
	staleAt := d.Uplink.Now.Add(2 * d.World.Limits.CommandTimeout)
	d.Uplink.Ask(space.DirectoryOf(reserve.GetIndex()), query, func(result *nodepb.QueryResult) {
		switch refusal := result.GetFailure(); {
		case d.Uplink.Now.After(staleAt):
			// The gateway was frozen for so long that the group may have forgotten a revocation.
			s.Finish(command, clientpb.Failf(unavailable, "the spawn took too long"))
		case refusal == nil:
			d.sendSpawn(s, command, group, reserve, nil)
		case command.GetKey() == "" || refusal.GetCode() == unavailable:
			s.Finish(command, refusal)
		default:
			d.sendSpawn(s, command, group, nil, refusal)
		}
	})
}

func (d *Dispatcher) sendSpawn(s *session.Session, command *clientpb.Command, group string, reserve *nodepb.Reserve, refusal *clientpb.Failure) {
	wrapped := s.Wrap(command)
	wrapped.Reservation, wrapped.Failure = reserve.GetReservation(), refusal
	d.Uplink.Router.SendTo(d.Uplink.Now, group, wrapped, route.SinkFunc(func(outcome *nodepb.Outcome) {
		failure := outcome.GetFailure()
		s.FinishWith(command, &clientpb.Reply{Id: outcome.GetSpawned(), Failure: failure})
		// A success under a key may be a repeat, which leaves its own reservation unused.
		if reserve != nil && (failure != nil || command.GetKey() != "") {
			d.Uplink.Tell(space.DirectoryOf(reserve.GetIndex()), &nodepb.Query{Kind: &nodepb.Query_Release{Release: reserve}})
		}
	}))
}
