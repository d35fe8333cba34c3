package view

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
)

// attaching holds a session's commands to a parent back until its earlier attaches to that parent are
// over. An attach goes to the child and may take a hand-over, so the parent would leave without it.
type attaching struct {
	// queue holds both, in the order in which they came. An attach that is over has been taken out.
	queue []*turn
}

// turn has no send if it is an attach, which is under way.
type turn struct{ send func() }

// send passes on a command to an entity.
func (g *Gateway) send(s *Session, command *nodepb.Command, sendBy time.Time, sink route.Sink) {
	if s.attaching[command.GetBody().GetId()] == nil && command.GetBody().GetAttach().GetParent() == 0 {
		g.router.Send(g.now, command, sendBy, sink)
	} else {
		g.sendInTurn(s, command, sink)
	}
}

func (g *Gateway) sendInTurn(s *Session, command *nodepb.Command, sink route.Sink) {
	id, then := command.GetBody().GetId(), sink
	if parent := command.GetBody().GetAttach().GetParent(); parent != 0 && parent != id {
		over := s.beginAttach(parent)
		then = route.SinkFunc(func(outcome *nodepb.Outcome) {
			sink.Done(command, outcome)
			over()
		})
	}
	send := func() { g.router.Send(g.now, command, g.now, then) }
	if ahead := s.attaching[id]; ahead == nil {
		send()
	} else {
		ahead.queue = append(ahead.queue, &turn{send})
	}
}

func (s *Session) beginAttach(parent uint64) (over func()) {
	if s.attaching == nil {
		s.attaching = map[uint64]*attaching{}
	}
	a, mine := s.attaching[parent], &turn{}
	if a == nil {
		a = &attaching{}
		s.attaching[parent] = a
	}
	a.queue = append(a.queue, mine)
	return func() {
		a.queue = slices.DeleteFunc(a.queue, func(t *turn) bool { return t == mine })
		for ; len(a.queue) > 0 && a.queue[0].send != nil; a.queue = a.queue[1:] {
			a.queue[0].send()
		}
		if len(a.queue) == 0 {
			delete(s.attaching, parent)
		}
	}
}
