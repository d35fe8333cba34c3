package view

import (
	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/route"
	"github.com/ambit-net/ambit/internal/schema"
	"github.com/ambit-net/ambit/internal/space"
)

// spawn opens the map if its placed entities matter, reserves the name or the player's place, and
// then asks the group.
func (g *Gateway) spawn(s *Session, command *clientpb.Command, spawn *clientpb.Spawn) *clientpb.Failure {
	typ, err := g.World.Schema.Type(spawn.GetType())
	if err != nil {
		return clientpb.Invalid(err)
	}
	rules, failure := g.mapFor(s, spawn.GetMap())
	if failure != nil {
		return failure
	}
	at, err := typ.Quantise(spawn.GetAt().Metres())
	if err != nil {
		return clientpb.Invalid(err)
	}
	if failure := g.maySpawn(s, typ, spawn); failure != nil {
		return failure
	}
	command.Id = 0
	group, reserve := rules.GroupOf(spawn.GetMap(), typ, at).String(), g.reservationFor(s, command, typ)
	send := func(*nodepb.Finding) { g.reserveAndSpawn(s, command, group, reserve) }
	if rules.Instanced || spawn.GetName() != "" {
		g.enter(s, command, rules, spawn.GetMap(), func() { g.ask(s, command, space.MapKey(spawn.GetMap()), openQuery(), send) })
	} else {
		send(nil)
	}
	return nil
}

func (g *Gateway) maySpawn(s *Session, typ *schema.Type, spawn *clientpb.Spawn) *clientpb.Failure {
	switch limit := g.World.Limits.NameBytes; {
	case len(spawn.GetName()) > limit:
		return g.nameTooLong("name")
	case len(spawn.GetOwner()) > limit:
		return g.nameTooLong("owner")
	case s.isServer():
		return nil
	case typ.PlayerSpawns == 0:
		return clientpb.Failf(forbidden, "players may not spawn a %s: its player_spawns is 0", typ.Name)
	case spawn.GetName() != "" || spawn.GetOwner() != "" && spawn.GetOwner() != s.User:
		return clientpb.Failf(forbidden, "what a player spawns is its own, and has no name")
	default:
		return g.admitGroup(s)
	}
}

// reservationFor gives a repeated key the same reservation, so that it does not compete with itself.
func (g *Gateway) reservationFor(s *Session, command *clientpb.Command, typ *schema.Type) *nodepb.Reserve {
	var reserve *nodepb.Reserve
	switch spawn := command.GetSpawn(); {
	case s.isPlayer():
		reserve = &nodepb.Reserve{Index: space.OwnerIndex(s.User), Type: typ.Name, Limit: uint32(typ.PlayerSpawns)}
	case spawn.GetName() != "":
		reserve = &nodepb.Reserve{Index: space.NameIndex(spawn.GetMap(), spawn.GetName()), Limit: 1}
	default:
		return nil
	}
	reserve.Reservation = g.Rand.Uint64() | 1
	if key := command.GetKey(); key != "" {
		// With the place in it, since only the group that it names knows the key.
		place, _ := command.GetSpawn().GetAt().MarshalVT()
		reserve.Reservation = xxhash.Sum64String(s.User+"\x00"+key+"\x00"+command.GetSpawn().GetMap()+string(place)) | 1
	}
	return reserve
}

// reserveAndSpawn takes a keyed spawn to its group even if it is refused a place, since the group knows
// whether it is a repeat, and keeps the reply for the next.
func (g *Gateway) reserveAndSpawn(s *Session, command *clientpb.Command, group string, reserve *nodepb.Reserve) {
	if reserve == nil {
		g.sendSpawn(s, command, group, nil, nil)
		return
	}
	query := &nodepb.Query{Kind: &nodepb.Query_Reserve{Reserve: reserve}}
	g.router.Ask(g.now, space.DirectoryOf(reserve.GetIndex()), query, func(finding *nodepb.Finding) {
		switch refusal := finding.GetFailure(); {
		case refusal == nil:
			g.sendSpawn(s, command, group, reserve, nil)
		case command.GetKey() == "" || refusal.GetCode() == unavailable:
			s.finishWith(command, refusal)
		default:
			g.sendSpawn(s, command, group, nil, refusal)
		}
	})
}

func (g *Gateway) sendSpawn(s *Session, command *clientpb.Command, group string, reserve *nodepb.Reserve, refusal *clientpb.Failure) {
	wrapped := g.wrap(s, command)
	wrapped.Reservation, wrapped.Failure = reserve.GetReservation(), refusal
	g.router.SendTo(g.now, group, wrapped, route.SinkFunc(func(outcome *nodepb.Outcome) {
		failure := outcome.GetFailure()
		finish := func(*nodepb.Finding) { s.finish(command, &clientpb.Reply{Id: outcome.GetSpawned(), Failure: failure}) }
		// A success under a key may be a repeat, whose entity is gone and fills no place.
		if reserve == nil || failure.GetCode() == unknown || failure == nil && command.GetKey() == "" {
			finish(nil)
			return
		}
		g.router.Ask(g.now, space.DirectoryOf(reserve.GetIndex()), &nodepb.Query{Kind: &nodepb.Query_Release{Release: reserve}}, finish)
	}))
}
