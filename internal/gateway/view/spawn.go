package view

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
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
	group := rules.GroupOf(spawn.GetMap(), typ, at).String()
	reserve := g.reservationFor(s, spawn, typ, group)
	send := func(*nodepb.QueryResult) { g.reserveAndSpawn(s, command, group, reserve) }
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

// reservationFor returns nil for a spawn that needs no place in an index.
func (g *Gateway) reservationFor(s *Session, spawn *clientpb.Spawn, typ *schema.Type, group string) *nodepb.Reserve {
	var reserve *nodepb.Reserve
	switch {
	case s.isPlayer():
		reserve = &nodepb.Reserve{Index: space.OwnerIndex(s.User), User: s.User, Type: typ.Name, Limit: uint32(typ.PlayerSpawns)}
	case spawn.GetName() != "":
		reserve = &nodepb.Reserve{Index: space.NameIndex(spawn.GetMap(), spawn.GetName()), Limit: 1}
	default:
		return nil
	}
	reserve.Reservation, reserve.Group = g.Rand.Uint64()|1, group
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
	staleAt := g.now.Add(2 * g.World.Limits.CommandTimeout)
	g.router.Ask(g.now, space.DirectoryOf(reserve.GetIndex()), query, func(finding *nodepb.QueryResult) {
		switch refusal := finding.GetFailure(); {
		case g.now.After(staleAt):
			// The gateway was frozen for so long that the group may have forgotten a revocation.
			s.finishWith(command, clientpb.Failf(unavailable, "the spawn took too long"))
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
		s.finish(command, &clientpb.Reply{Id: outcome.GetSpawned(), Failure: failure})
		// A success under a key may be a repeat, which leaves its own reservation unused.
		if reserve != nil && (failure != nil || command.GetKey() != "") {
			release := &nodepb.Query{Kind: &nodepb.Query_Release{Release: reserve}}
			g.router.Ask(g.now, space.DirectoryOf(reserve.GetIndex()), release, func(*nodepb.QueryResult) {})
		}
	}))
}
