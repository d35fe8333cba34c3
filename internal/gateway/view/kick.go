package view

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func (g *Gateway) kick(s *Session, command *clientpb.Command, kick *clientpb.Kick) *clientpb.Failure {
	switch {
	case kick.GetUser() == "":
		return clientpb.Failf(invalid, "kick needs a user")
	case len(kick.GetUser()) > g.World.Limits.NameBytes:
		return g.nameTooLong("user")
	case !g.reachable:
		return clientpb.Failf(unavailable, "the cluster cannot be reached just now")
	}
	if g.kickRepeats(s, kick.GetUser(), command.GetKey()) {
		s.finish(command, nil)
		return nil
	}
	eviction := &nodepb.Eviction{Goodbye: &clientpb.Goodbye{Reason: clientpb.Reason_REASON_KICKED, Message: kick.GetReason()}}
	g.out = append(g.out, &nodepb.Envelope{Route: nodepb.Route_ROUTE_USER, To: kick.GetUser(), Body: &nodepb.Envelope_Eviction{Eviction: eviction}})
	s.finish(command, nil)
	g.evict(kick.GetUser(), eviction)
	return nil
}

// maxKickKeys bounds the keys of kicks that a gateway remembers. No grain has a part in a kick.
const maxKickKeys = 4096

// kickKey belongs to the server that kicks and to the user whom it kicks.
type kickKey struct {
	user, kicked, key string
	at                time.Time
}

func (g *Gateway) kickRepeats(s *Session, kicked, key string) bool {
	if key == "" {
		return false
	}
	same := func(k kickKey) bool {
		return k.user == s.User && k.kicked == kicked && k.key == key && g.now.Sub(k.at) < nodepb.TombstoneLife
	}
	if slices.ContainsFunc(g.kicks, same) {
		return true
	}
	g.kicks = append(g.kicks[max(0, len(g.kicks)-maxKickKeys):], kickKey{s.User, kicked, key, g.now})
	return false
}
