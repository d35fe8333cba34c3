// Package outbound is a group as a sender: of commands and queries to other grains, and of calls to the clients
// that serve them. It does not know why anything is sent, and sends nothing before its cause is stored.
package outbound

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
)

// maxUnderWay bounds the commands of game logic that await an outcome.
const maxUnderWay = 1 << 14

// Sender sends commands and queries, through the same router that a gateway uses.
type Sender struct {
	k     *grain.Kernel
	store *entity.Store
	// GroupOf returns the group that probably has an entity, or "".
	GroupOf func(id uint64) string
	// SeenTransient reports whether an entity of a neighbouring group is known to be transient. It may be nil.
	SeenTransient func(id uint64) bool
	// router is made when it is first needed, since most groups send nothing.
	router   *route.Router
	underWay int
}

func NewSender(k *grain.Kernel, store *entity.Store, groupOf func(id uint64) string) *Sender {
	return &Sender{k: k, store: store, GroupOf: groupOf}
}

func (s *Sender) Router() *route.Router {
	if s.router == nil {
		s.router = route.New(route.Config{Sender: s.k.NewID(), Timeout: s.k.World.Limits.CommandTimeout, Hint: s.GroupOf})
	}
	return s.router
}

// Locate asks which group has an entity.
func (s *Sender) Locate(id uint64, done func(*nodepb.Outcome)) {
	s.Router().Peek(s.k.Now, id, &nodepb.Command{Role: clientpb.Role_ROLE_SERVER}, done)
}

// Send sends a rule's command, unless the rule is undone. A failure is only logged.
func (s *Sender) Send(body *clientpb.Command) *clientpb.Failure {
	if s.underWay >= maxUnderWay {
		return clientpb.Failf(clientpb.Code_CODE_UNAVAILABLE, "the group has %d commands under way already", maxUnderWay)
	}
	s.underWay++
	cause := s.store.Cause
	s.store.Undo.Add(func() { s.underWay-- })
	transient := s.isTransient(body.GetId())
	if transient {
		s.k.TouchTransient()
	}
	s.k.Defer(func() {
		// If the command left before its cause was stored, a crash would have the rule send it again.
		if transient {
			// The kernel stores the cause, if the rule has changed anything stored.
			s.k.CheckFence()
		} else {
			s.k.Commit()
		}
		command := &nodepb.Command{Body: body, Role: clientpb.Role_ROLE_SERVER, Cause: cause.Encode()}
		done := func(failure *clientpb.Failure) {
			s.underWay--
			if failure != nil {
				s.store.LogFailure(entity.SendFailed, cause, body, failure)
			}
		}
		if body.GetTeam() != nil {
			s.Router().ChangeTeam(s.k.Now, command, func(reply *clientpb.Reply) { done(reply.GetFailure()) })
		} else {
			s.Router().Send(s.k.Now, command, s.k.Now, route.SinkFunc(func(outcome *nodepb.Outcome) { done(outcome.GetFailure()) }))
		}
	})
	return nil
}

func (s *Sender) isTransient(id uint64) bool {
	if e := s.store.Get(id); e != nil {
		return e.Type().Transient
	}
	return s.store.Tombstones.WasTransient(id) || s.SeenTransient != nil && s.SeenTransient(id)
}

// Kick disconnects a user, unless the rule that asks for it is undone.
func (s *Sender) Kick(kick *clientpb.Kick) {
	if kick.GetUser() == "" {
		return
	}
	eviction := &nodepb.Eviction{Goodbye: &clientpb.Goodbye{Reason: clientpb.Reason_REASON_KICKED, Message: kick.GetReason()}}
	s.k.Defer(func() {
		// The append is a fence check. A shard that has been replaced judges players by a world that is out of date.
		s.k.Commit()
		s.k.Send(&nodepb.Envelope{Route: nodepb.Route_ROUTE_USER, To: kick.GetUser(), Body: &nodepb.Envelope_Eviction{Eviction: eviction}})
	})
}

// Flush sends what the router has, once all that is committed has been stored, and returns when to call it next.
func (s *Sender) Flush() time.Time {
	if s.router == nil {
		return time.Time{}
	}
	s.router.SetReachable(!s.k.Stalled())
	send, wakeAt := s.router.Flush(s.k.Now)
	for _, envelope := range send {
		if envelope.GetHeard() != nil {
			// Two groups that call each other would otherwise each wait for the other to hear.
			s.k.SendNow(envelope)
		} else {
			s.k.SendEffect(envelope)
		}
	}
	return wakeAt
}
