package predict

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/ambit-net/ambit/client"
)

// maxUnacknowledged is how far a prediction may run ahead of the authority.
const maxUnacknowledged = 2 * time.Second

// local is what only a predicted instance has.
type local[I, S any] struct {
	// latest is the last update from the authority, and unapplied means that no service has acted on it.
	latest    update[S]
	unapplied bool
	started   bool

	// base is the state before the first of the steps, which are those not yet acknowledged. Only
	// the first stepped of them have been taken.
	base    S
	steps   []step[I, S]
	stepped int
	// number, tick and sent are the last input's number, the tick that it is for, and its JSON.
	number uint64
	tick   int64
	sent   []byte
	// steady means that the last two inputs were the same.
	steady bool

	// parent is what the instance is attached to, and anchor where that was in the world of base.
	parent client.Entity
	anchor vector

	// input is this frame's, and reported the last position sent, for an independent model.
	input    I
	reported vector
}

// step is one input, and the state that it was predicted to give.
type step[I, S any] struct {
	number uint64
	input  I
	state  S
}

func (l *local[I, S]) note(n *update[S]) {
	// An independent model's position in the replica is its own last report, unless it was moved.
	if n.kind == moved || n.kind == teleported || n.hasReport || !l.started {
		l.latest, l.unapplied = *n, true
	}
}

// forgetInputs is for inputs that a lost connection has either delivered by now or never will.
func (l *local[I, S]) forgetInputs() {
	if l != nil && len(l.steps) > 0 {
		l.steps, l.stepped = nil, 0
		l.started, l.unapplied = false, true
	}
}

// head returns the newest predicted state.
func (l *local[I, S]) head() S {
	if l.stepped == 0 {
		return l.base
	}
	return l.steps[l.stepped-1].state
}

func (l *local[I, S]) carriedBy(m *Manager) vector {
	if l.parent == (client.Entity{}) {
		return vector{}
	}
	return vector(m.At(l.parent)).minus(l.anchor)
}

func (s *store[I, S]) takeInput(in *instance[I, S]) {
	l, c := in.local, &s.manager.clock
	if s.Independent {
		l.input = s.input(in.entity)
		return
	}
	now := c.tick()
	if s.manager.paused || l.tick == 0 || l.tick > now+1 {
		l.tick = now - 1
	}
	if s.manager.paused {
		return
	}
	if l.tick == now && l.steady {
		// Waiting for the next tick would delay the response, so a change takes that tick early. Input
		// that changes all the time is never steady, and does not end up a tick ahead for good.
		if text := s.encodeInput(in); text != nil && !bytes.Equal(text, l.sent) {
			l.tick++
			s.send(in, text)
		}
	}
	for l.tick = max(l.tick, now-1-c.ticksIn(maxCatchUp)); l.tick < now; l.tick++ {
		if int64(len(l.steps)) >= c.ticksIn(maxUnacknowledged) {
			// Too far ahead to take new input. Repeat the last, in case all were lost: its acknowledgement ends the wait.
			l.steady = false
			s.transmit(in)
		} else if text := s.encodeInput(in); text != nil {
			s.send(in, text)
		}
	}
}

// encodeInput returns nil if the input is unusable.
func (s *store[I, S]) encodeInput(in *instance[I, S]) []byte {
	text, err := json.Marshal(s.input(in.entity))
	if err != nil {
		s.manager.fail(in.entity, fmt.Errorf("the input must encode as JSON: %w", err))
	}
	return text
}

func (s *store[I, S]) send(in *instance[I, S], text []byte) {
	l := in.local
	// The authority knows the input only by its JSON, so the prediction uses no more than that.
	var input I
	if err := json.Unmarshal(text, &input); err != nil {
		s.manager.fail(in.entity, fmt.Errorf("the input must decode from its own JSON: %w", err))
		return
	}
	l.number++
	l.steady, l.sent = bytes.Equal(text, l.sent), text
	l.steps = append(l.steps, step[I, S]{number: l.number, input: input})
	s.transmit(in)
}

func (s *store[I, S]) transmit(in *instance[I, S]) {
	s.checkSent(in, s.manager.client.Input(in.entity.ID(), s.Field, in.local.number, in.local.sent))
}

// checkSent reports why a command could not be sent. If the client has ended, the client itself reports that.
func (s *store[I, S]) checkSent(in *instance[I, S], err error) {
	if err != nil && s.manager.client.Err() == nil {
		s.manager.fail(in.entity, err)
	}
}

func (s *store[I, S]) stepTicks(in *instance[I, S]) {
	l, c := in.local, &s.manager.clock
	s.simulate(l)
	// The picture moves from where it was so as to reach the newest state when that one's tick ends.
	if end := c.startOf(l.tick + 1); end <= c.server.now {
		in.state = l.head()
	} else {
		in.state = s.Blend(in.state, l.head(), float64(c.server.now-c.server.last)/float64(end-c.server.last))
	}
	in.raw = s.Position(in.state)
}

// simulate takes the steps that have not been taken.
func (s *store[I, S]) simulate(l *local[I, S]) {
	for ; l.stepped < len(l.steps); l.stepped++ {
		next := &l.steps[l.stepped]
		next.state = s.Step(l.head(), next.input, s.manager.clock.tickSeconds())
	}
}

func (s *store[I, S]) stepFrame(in *instance[I, S]) {
	l, m := in.local, s.manager
	if l.unapplied {
		if !l.started {
			in.state = l.latest.state
		} else if !in.jumped {
			s.corrections++
		}
		in.state, l.reported = s.Place(in.state, l.latest.at), l.latest.at
		l.started, l.unapplied = true, false
		in.absorb(l.latest.at, m.options.Smoothing)
	}
	before := vector(s.Position(in.state))
	in.state = s.Step(in.state, l.input, min(m.clock.length, maxCatchUp).Seconds())
	in.raw = s.Position(in.state)
	if now := m.clock.tick(); now != l.tick {
		l.tick = now
		s.reportPosition(in, before)
	}
}

// reportPosition sends where an independent model was when the present tick began. Frames fall unevenly among
// ticks, and others take the positions to be a tick apart.
func (s *store[I, S]) reportPosition(in *instance[I, S], lastFrame vector) {
	c, at := &s.manager.clock, in.raw
	ago, frame := c.server.now-c.startOf(in.local.tick), c.server.now-c.server.last
	if ago < frame {
		at = at.towards(lastFrame, float64(ago)/float64(frame))
	} else {
		ago = 0
	}
	if at != in.local.reported {
		in.local.reported = at
		s.checkSent(in, s.manager.client.MoveAgo(ago, in.entity.ID(), client.Point(at)))
	}
}
