package view

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

// maxSought bounds how many of a player's entities are looked up to find one in an instance.
const maxSought = 64

// invited reports whether a session may enter a map in which it owns nothing. A token with no maps
// claim allows every ordinary map, but no instance: an instance's name is easy to guess.
func (s *Session) invited(rules *world.Map, name string) bool {
	if !world.MapAllowed(s.Maps, name) {
		return false
	}
	return !rules.Instanced || rules.Open || len(s.Maps) > 0 || s.isServer() || s.Tokenless
}

// makesInstances reports whether a session's view brings an instance into being, with its placed entities.
func (s *Session) makesInstances() bool { return s.isPlayer() || s.isServer() || s.Tokenless }

func notInvited(name string) *clientpb.Failure {
	return clientpb.Failf(forbidden, "%s is an instance that the token's maps claim does not name; name it there, or give its map open: true", name)
}

// enter calls admitted if the session is invited to a map or owns an entity there. Otherwise it refuses the command.
func (g *Gateway) enter(s *Session, command *clientpb.Command, rules *world.Map, name string, admitted func()) {
	followsThere := func(v *view) bool { return v.follow != 0 && v.on != nil && v.on.Name == name }
	if s.invited(rules, name) || slices.ContainsFunc(s.views, followsThere) {
		admitted()
		return
	}
	owned := &nodepb.Query{Kind: &nodepb.Query_ReadIndex{ReadIndex: space.OwnerIndex(s.User)}}
	g.ask(s, command, s.directory(), owned, func(finding *nodepb.QueryResult) {
		ids, refusal := finding.GetIds(), notInvited(name)
		g.seekAll(s, ids[:min(len(ids), maxSought)], func(found []sought) {
			for _, e := range found {
				if e.onMap == name {
					admitted()
					return
				}
				if e.failure.GetCode() == unavailable {
					refusal = e.failure
				}
			}
			s.finishWith(command, refusal)
		})
	})
}

// sought is where an entity is, or why the session may not follow it.
type sought struct {
	id      uint64
	onMap   string
	failure *clientpb.Failure
}

func (g *Gateway) seekAll(s *Session, ids []uint64, done func([]sought)) {
	if len(ids) == 0 {
		done(nil)
		return
	}
	var found []sought
	for _, id := range ids {
		g.seek(s, id, func(outcome *nodepb.Outcome, failure *clientpb.Failure) {
			key, _ := space.ParseKey(outcome.GetGroup())
			found = append(found, sought{id, key.Map, failure})
			if len(found) == len(ids) {
				done(found)
			}
		})
	}
}
