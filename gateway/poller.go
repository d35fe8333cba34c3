package gateway

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/datagram"
)

const (
	// pollFrom is how many clients make waking for each of their messages a cost worth saving.
	pollFrom = 32
	// A client is polled while its last steadyMessages held nothing but quiet commands, and one came in the
	// last idlePolls ticks.
	steadyMessages = 20
	idlePolls      = 3
	// clientsPerPoller spreads many clients over several processors.
	clientsPerPoller = 512
	// readsPerLock sockets are read, up to pollBytes from each, before the core is locked for them all.
	readsPerLock = session.PrefetchRun
	pollBytes    = 512
)

// traffic tells whether a client is just moving.
type traffic struct{ steady, idle int }

func (t *traffic) note(commands []*clientpb.Command) {
	if !allQuiet(commands) {
		t.steady = 0
	} else if len(commands) > 0 {
		t.steady, t.idle = t.steady+1, 0
	}
}

// onlyMoves is asked each time that a socket has been read empty, and counts those times.
func (t *traffic) onlyMoves() bool {
	t.idle++
	return t.steady >= steadyMessages && t.idle <= idlePolls
}

func allQuiet(commands []*clientpb.Command) bool {
	return !slices.ContainsFunc(commands, func(c *clientpb.Command) bool { return !c.GetQuiet() || c.GetRenew() != nil })
}

func (c *connection) shouldPoll() bool {
	return c.traffic.onlyMoves() && c.reader.between() && c.gateway.admitted.Load() >= pollFrom && !c.socket.closing.Load()
}

// pollers read the sockets of moving players together, once a tick. Waking a goroutine for each move costs
// more than all else that is done with the move, which would wait for the tick in any case. So a connection
// that only moves gives up its reader, and gets a new one when it says anything else.
type pollers struct {
	mu      sync.Mutex
	running []*poller
}

type poller struct {
	gateway *Gateway
	// arrivals and count, which includes them, are guarded by the pollers' lock.
	arrivals []*connection
	count    int

	connections []*connection
	input       [readsPerLock][]byte
	buffer      [readsPerLock * pollBytes]byte
	unmasked    [pollBytes]byte
	quiet       quietDecoder
}

// add takes over a connection from its reader.
func (all *pollers) add(c *connection) {
	all.mu.Lock()
	defer all.mu.Unlock()
	i := slices.IndexFunc(all.running, func(p *poller) bool { return p.count < clientsPerPoller })
	if i < 0 {
		i, all.running = len(all.running), append(all.running, &poller{gateway: c.gateway})
		go all.run(all.running[i])
	}
	p := all.running[i]
	p.arrivals, p.count = append(p.arrivals, c), p.count+1
}

// run polls a third of a tick before each tick, which leaves time to send the moves on.
func (all *pollers) run(p *poller) {
	w := p.gateway.config.World
	lead := time.Second / time.Duration(3*w.TickRate)
	for {
		// The clock is read once, since it may be set back between two readings.
		ahead := time.Now().Add(lead)
		time.Sleep(w.TickStart(w.TickAt(ahead) + 1).Sub(ahead))
		needed := all.takeArrivals(p)
		if !needed {
			return
		}
		for connections := range slices.Chunk(p.connections, readsPerLock) {
			p.poll(connections)
		}
		p.connections = slices.DeleteFunc(p.connections, func(c *connection) bool { return c == nil })
	}
}

// takeArrivals gives a poller its new connections, and retires a poller that has none at all.
func (all *pollers) takeArrivals(p *poller) (needed bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	p.connections, p.arrivals = append(p.connections, p.arrivals...), nil
	p.count = len(p.connections)
	if p.count == 0 {
		all.running = slices.DeleteFunc(all.running, func(other *poller) bool { return other == p })
	}
	return p.count > 0
}

// poll reads connections and hands their moves to the view. A connection that has sent anything
// else, or has ended, gets a reader again and leaves nil in its place.
func (p *poller) poll(connections []*connection) {
	free := p.buffer[:]
	for i, c := range connections {
		n, open := c.socket.readOnce(free[:pollBytes])
		p.input[i], free = free[:n], free[n:]
		if !open || n == pollBytes {
			c.traffic.steady = 0
		}
	}
	core := p.gateway.core
	now := core.lock()
	var sessions [readsPerLock]*view.Session
	for i, c := range connections {
		sessions[i] = c.session
	}
	session.Prefetch(sessions[:len(connections)])
	for i, c := range connections {
		rest := p.input[i]
		for len(rest) > 0 && c.traffic.steady > 0 {
			payload, size := unmaskWhole(rest, p.unmasked[:], c.maxMessage)
			message := p.quiet.decode(payload)
			if size == 0 || message == nil {
				break
			}
			c.traffic.note(message.Commands)
			core.view.Handle(now, c.session, message)
			rest = rest[size:]
		}
		if len(rest) > 0 || !c.shouldPoll() {
			connections[i] = nil
			go c.serve(bytes.Clone(rest))
		}
	}
	core.unlock(now)
}

// quietDecoder decodes messages of at most pollBytes.
type quietDecoder struct{ moves clientpb.MoveDecoder }

// decode returns nil unless a message holds nothing but quiet commands.
func (d *quietDecoder) decode(payload []byte) *clientpb.ClientMessage {
	if datagram.IsPacket(payload) {
		return nil
	}
	if message := d.moves.Decode(payload); message != nil {
		return message
	}
	message := new(clientpb.ClientMessage)
	if message.UnmarshalVT(payload) != nil || message.Hello != nil || !allQuiet(message.Commands) {
		return nil
	}
	return message
}
