package gateway

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

const (
	// gatherFrom is how many clients make waking for each of their messages a cost worth saving.
	gatherFrom = 32
	// A client rests while its last steadyMessages held nothing but quiet commands, and one came in the
	// last idleGathers ticks.
	steadyMessages = 20
	idleGathers    = 3
	// peersPerGatherer spreads many clients over several cores.
	peersPerGatherer = 512
	// peersPerTurn are read before the core hears of them, and gatherBytes from each.
	peersPerTurn = session.PrefetchRun
	gatherBytes  = 512
)

// rhythm tells whether a client is just moving.
type rhythm struct{ steady, idle int }

func (r *rhythm) note(commands []*clientpb.Command) {
	if !allQuiet(commands) {
		r.steady = 0
	} else if len(commands) > 0 {
		r.steady, r.idle = r.steady+1, 0
	}
}

// holds is asked each time that a socket has been read dry.
func (r *rhythm) holds() bool {
	r.idle++
	return r.steady >= steadyMessages && r.idle <= idleGathers
}

func allQuiet(commands []*clientpb.Command) bool {
	return !slices.ContainsFunc(commands, func(c *clientpb.Command) bool { return !c.GetQuiet() || c.GetRenew() != nil })
}

func (p *peer) rests() bool {
	return p.rhythm.holds() && p.frames.between() && p.gateway.admitted.Load() >= gatherFrom && !p.socket.closing.Load()
}

// gatherers read the sockets of moving players together, once a tick. Their moves would wait for the
// tick in any case, and being woken for each of them costs more than all else that is done with it.
// Such a resting peer has no goroutine of its own.
type gatherers struct {
	mu      sync.Mutex
	running []*gatherer
}

type gatherer struct {
	gateway *Gateway
	// arrivals and count, which includes them, are guarded by the gatherers' lock.
	arrivals []*peer
	count    int

	peers    []*peer
	input    [peersPerTurn][]byte
	room     [peersPerTurn * gatherBytes]byte
	unmasked [gatherBytes]byte
	moves    clientpb.MoveDecoder
}

// add takes over a peer from its reader.
func (all *gatherers) add(p *peer) {
	all.mu.Lock()
	defer all.mu.Unlock()
	i := slices.IndexFunc(all.running, func(g *gatherer) bool { return g.count < peersPerGatherer })
	if i < 0 {
		i, all.running = len(all.running), append(all.running, &gatherer{gateway: p.gateway})
		go all.run(all.running[i])
	}
	g := all.running[i]
	g.arrivals, g.count = append(g.arrivals, p), g.count+1
}

// run gathers a third of a tick before each tick, which leaves time to send the moves on.
func (all *gatherers) run(g *gatherer) {
	w := g.gateway.config.World
	lead := time.Second / time.Duration(3*w.TickRate)
	for {
		// The clock is read once, since it may be set back between two readings.
		ahead := time.Now().Add(lead)
		time.Sleep(w.TickStart(w.TickAt(ahead) + 1).Sub(ahead))
		if !all.muster(g) {
			return
		}
		for peers := range slices.Chunk(g.peers, peersPerTurn) {
			g.gather(peers)
		}
		g.peers = slices.DeleteFunc(g.peers, func(p *peer) bool { return p == nil })
	}
}

// muster takes in a gatherer's arrivals, and ends one that has no peers.
func (all *gatherers) muster(g *gatherer) (needed bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	g.peers, g.arrivals = append(g.peers, g.arrivals...), nil
	if g.count = len(g.peers); g.count == 0 {
		all.running = slices.DeleteFunc(all.running, func(other *gatherer) bool { return other == g })
	}
	return g.count > 0
}

// gather gives each peer that needs more than it can do a reader again, and leaves nil in its place.
func (g *gatherer) gather(peers []*peer) {
	room := g.room[:]
	for i, p := range peers {
		n, open := p.socket.readOnce(room[:gatherBytes])
		if g.input[i], room = room[:n], room[n:]; !open || n == gatherBytes {
			p.rhythm.steady = 0
		}
	}
	core := g.gateway.core
	now := core.enter()
	var sessions [peersPerTurn]*view.Session
	for i, p := range peers {
		sessions[i] = p.session
	}
	session.Prefetch(sessions[:len(peers)])
	for i, p := range peers {
		rest := g.input[i]
		for len(rest) > 0 && p.rhythm.steady > 0 {
			payload, size := unmaskWhole(rest, g.unmasked[:], p.frames.maxBytes)
			message := g.decode(payload)
			if size == 0 || message == nil {
				break
			}
			p.rhythm.note(message.Commands)
			core.view.Handle(now, p.session, message)
			rest = rest[size:]
		}
		if len(rest) > 0 || !p.rests() {
			peers[i] = nil
			go p.serve(bytes.Clone(rest))
		}
	}
	core.leave(now)
}

// decode returns nil unless a message holds nothing but quiet commands.
func (g *gatherer) decode(payload []byte) *clientpb.ClientMessage {
	if message := g.moves.Decode(payload); message != nil {
		return message
	}
	message := new(clientpb.ClientMessage)
	if message.UnmarshalVT(payload) != nil || message.Hello != nil || !allQuiet(message.Commands) {
		return nil
	}
	return message
}
