package session

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
)

// attachQueues holds a session's commands to a parent back until its earlier attaches to that parent are over.
// An attach goes to the child and may take a hand-over, so a parent that was sent away meanwhile would leave without it.
//
// There is a queue for each such parent. It holds the attaches that are in flight and the commands that wait, in
// the order in which they came.
type attachQueues map[uint64][]*queued

// queued has no send if it is an attach.
type queued struct{ send func() }

// Send passes on a command to its entity's group, by sendBy at the latest.
func (s *Session) Send(command *nodepb.Command, sendBy time.Time, sink route.Sink) {
	up := s.registry.Uplink
	id, parent := command.GetBody().GetId(), command.GetBody().GetAttach().GetParent()
	if s.attaches[id] == nil && parent == 0 {
		up.Router.Send(up.Now, command, sendBy, sink)
		return
	}
	s.sendAroundAttaches(command, sink)
}

// SendMove is Send for a move, which it finishes. It keeps nothing of the command, and as a rule allocates nothing.
// A move that is held does not leave before sendBy either, unless a later command to its entity must.
func (s *Session) SendMove(command *clientpb.Command, sendBy time.Time, held bool) {
	up, move := s.registry.Uplink, &s.registry.move
	move.Body, move.Trace = command, ""
	move.User, move.Role = s.User, s.Role
	move.Maps = s.Maps
	traced := s.startTrace(move)
	switch {
	case traced || s.attaches[command.GetId()] != nil:
		s.Send(move.CloneVT(), sendBy, s)
	case held:
		up.Router.HoldMove(up.Now, move, sendBy, s)
	default:
		up.Router.SendMove(up.Now, move, sendBy, s)
	}
}

func (s *Session) sendAroundAttaches(command *nodepb.Command, sink route.Sink) {
	up, id := s.registry.Uplink, command.GetBody().GetId()
	then := sink
	if parent := command.GetBody().GetAttach().GetParent(); parent != 0 && parent != id {
		if s.attaches == nil {
			s.attaches = attachQueues{}
		}
		attach := &queued{}
		s.attaches[parent] = append(s.attaches[parent], attach)
		then = route.SinkFunc(func(outcome *nodepb.Outcome) {
			sink.Done(command, outcome)
			s.attaches.finish(parent, attach)
		})
	}
	send := func() { up.Router.Send(up.Now, command, up.Now, then) }
	if s.attaches[id] == nil {
		send()
	} else {
		s.attaches[id] = append(s.attaches[id], &queued{send})
	}
}

// finish takes an attach out of its queue, and sends the commands that no other attach is ahead of.
func (a attachQueues) finish(parent uint64, attach *queued) {
	a[parent] = slices.DeleteFunc(a[parent], func(q *queued) bool { return q == attach })
	for len(a[parent]) > 0 && a[parent][0].send != nil {
		a[parent][0].send()
		a[parent] = a[parent][1:]
	}
	if len(a[parent]) == 0 {
		delete(a, parent)
	}
}
