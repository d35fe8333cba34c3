package gateway

import (
	"sync"
	"time"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/world"
)

const (
	// gatherFrom is how many clients make waking for each of their messages a cost worth saving.
	gatherFrom = 32
	// A client is gathered from after steadyMessages of nothing but quiet commands, and until it
	// sends any other, or nothing for idleGathers ticks.
	steadyMessages = 20
	idleGathers    = 3
)

// gatherer has the sockets of moving players read together, once a tick. Their moves would wait for the
// tick in any case, and being woken for each of them costs more than all else that is done with it.
type gatherer struct {
	world *world.World

	mu   sync.Mutex
	next chan struct{}
}

// wait returns a third of a tick before the next tick, which leaves time to send the moves on.
func (g *gatherer) wait() {
	g.mu.Lock()
	if g.next == nil {
		g.next = make(chan struct{})
		lead := time.Second / time.Duration(3*g.world.TickRate)
		at := g.world.TickStart(g.world.TickAt(time.Now().Add(lead)) + 1).Add(-lead)
		time.AfterFunc(time.Until(at), g.release)
	}
	next := g.next
	g.mu.Unlock()
	<-next
}

func (g *gatherer) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.next)
	g.next = nil
}

// rhythm tells whether a client is just moving.
type rhythm struct{ steady, idle int }

func (r *rhythm) note(commands []*clientpb.Command) {
	for _, command := range commands {
		if !command.GetQuiet() {
			r.steady = 0
			return
		}
	}
	if len(commands) > 0 {
		r.steady, r.idle = r.steady+1, 0
	}
}

// rests is asked each time that a socket has been read dry.
func (p *peer) rests() bool {
	r := &p.rhythm
	if r.idle++; r.idle > idleGathers {
		r.steady = 0
	}
	return r.steady >= steadyMessages && p.gateway.admitted.Load() >= gatherFrom && !p.socket.closing.Load()
}
