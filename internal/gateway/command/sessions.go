package command

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func (d *Dispatcher) renew(s *session.Session, token string) *clientpb.Failure {
	identity, err := d.Verify(token)
	if err != nil {
		return clientpb.Failf(forbidden, "%v", err)
	}
	if identity.User != s.User || identity.Role != s.Role {
		return clientpb.Failf(forbidden, "the token is for another user or role; connect anew to use it")
	}
	s.Identity = identity
	s.Viewer.EndForbiddenViews()
	return nil
}

// maxKickKeys bounds the keys of kicks that a gateway remembers. No grain has a part in a kick, so none keeps a receipt.
const maxKickKeys = 4096

// kickKey belongs to the server that kicks and to the user whom it kicks.
type kickKey struct {
	server, user, key string
	at                time.Time
}

func (d *Dispatcher) kick(s *session.Session, command *clientpb.Command, kick *clientpb.Kick) *clientpb.Failure {
	now, user := d.Uplink.Now, kick.GetUser()
	if user == "" {
		return clientpb.Failf(invalid, "kick needs a user")
	}
	if failure := s.Quota.CheckName("user", user); failure != nil {
		return failure
	}
	if !d.Uplink.Reachable() {
		return clientpb.Failf(unavailable, "the cluster cannot be reached just now")
	}
	// The reply comes first, so that a server which kicks itself gets one.
	s.Finish(command, nil)
	if key := command.GetKey(); key != "" {
		same := func(k kickKey) bool {
			return k.server == s.User && k.user == user && k.key == key && now.Sub(k.at) < nodepb.TombstoneLife
		}
		if slices.ContainsFunc(d.kicks, same) {
			return nil
		}
		d.kicks = append(d.kicks[max(0, len(d.kicks)-maxKickKeys):], kickKey{s.User, user, key, now})
	}
	eviction := &nodepb.Eviction{Goodbye: &clientpb.Goodbye{Reason: clientpb.Reason_REASON_KICKED, Message: kick.GetReason()}}
	d.Uplink.Post(&nodepb.Envelope{Route: nodepb.Route_ROUTE_USER, To: user, Body: &nodepb.Envelope_Eviction{Eviction: eviction}})
	d.Sessions.Evict(user, eviction)
	return nil
}
