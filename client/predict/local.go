package predict

import (
	"bytes"
	"fmt"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// maxUnacknowledged is how far a prediction may run ahead of the authority.
const maxUnacknowledged = 2 * time.Second

// local is what only a predicted instance has.
type local[I, S any] struct {
	// latest is the last update from the authority, and unapplied means that no service has acted on it.
	latest    update[S]
	unapplied bool
	started   bool
	// codecs is for the model's field as the present connection describes it.
	codecs *schema.Codecs[I, S]

	// base is the state before the first of the steps, which are those not yet acknowledged.
	base  S
	steps []step[I, S]
	// number, tick and sent are the last input's number, the tick that it is for, and its encoding.
	number uint64
	tick   int64
	sent   []byte
	// applied is the last input that the authority has reported, and active the last that asked for or changed anything.
	applied, active uint64
	// resting means that no input is being sent, since the authority's idle steps come to the same.
	resting bool
	// disputed is what applied was at the last disagreement.
	disputed uint64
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
	// prediction and outcome are set if the input has predicted spawns.
	prediction uint64
	outcome    *outcome
}

func (l *local[I, S]) note(n *update[S]) {
	var news bool
	if n.report.Held() {
		// The position comes more often than the report, and the two fit together only when the report has just come.
		news = n.report != l.latest.report || n.parent != l.latest.parent
	} else {
		// An independent model's position in the replica is its own last report, unless it was moved.
		news = n.kind == moved
	}
	if news || n.kind == teleported || !l.started {
		l.latest, l.unapplied = *n, true
	}
}

// forgetInputs is for inputs that a lost connection has either delivered by now or never will.
func (l *local[I, S]) forgetInputs() {
	if l != nil && len(l.steps) > 0 {
		l.steps = nil
		l.started, l.unapplied = false, true
	}
}

// head returns the newest predicted state.
func (l *local[I, S]) head() S {
	if len(l.steps) == 0 {
		return l.base
	}
	return l.steps[len(l.steps)-1].state
}

func (l *local[I, S]) carriedBy(m *Manager) vector {
	if l.parent == (client.Entity{}) {
		return vector{}
	}
	return m.drawnAt(l.parent, 0).minus(l.anchor)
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
	if s.manager.paused || !l.started {
		return
	}
	if l.tick == now && l.steady {
		// Waiting for the next tick would delay the response, so a change takes that tick early. Input
		// that changes all the time is never steady, and does not end up a tick ahead for good.
		if data, usable := s.encodeInput(in); usable && !bytes.Equal(data, l.sent) {
			l.tick++
			s.send(in, data)
		}
	}
	for l.tick = max(l.tick, now-1-c.ticksIn(maxCatchUp)); l.tick < now; l.tick++ {
		if int64(len(l.steps)) >= c.ticksIn(maxUnacknowledged) {
			// Too far ahead to take new input. Repeat the last, in case all were lost: its acknowledgement ends the wait.
			l.steady = false
			s.transmit(in)
		} else if data, usable := s.encodeInput(in); usable {
			s.send(in, data)
		}
	}
}

func (s *store[I, S]) encodeInput(in *instance[I, S]) (data []byte, usable bool) {
	data, err := in.local.codecs.Input.Encode(s.input(in.entity))
	if err != nil {
		s.manager.fail(in.entity, fmt.Errorf("the input cannot be sent: %w", err))
	}
	return data, err == nil
}

// send takes a step on an input and sends the input, unless the player is at rest and the authority knows.
func (s *store[I, S]) send(in *instance[I, S], data []byte) {
	l := in.local
	// The authority knows the input only by its encoding, so the prediction uses no more than that.
	// What has just been encoded can be decoded.
	input, _ := l.codecs.Input.Decode(data)
	next := s.step(in, l.head(), input, s.context(in, s.manager.clock.tickSeconds()))
	l.steady, l.sent = bytes.Equal(data, l.sent), data
	if !l.steady || !s.isIdle(l, data) || !l.sameState(l.head(), next) {
		l.active = l.number + 1
	}
	l.resting = l.applied >= l.active
	if l.resting {
		return
	}
	l.number++
	l.steps = append(l.steps, step[I, S]{number: l.number, input: input, state: next})
	s.predictSpawns(in, &l.steps[len(l.steps)-1])
	s.transmit(in)
}

func (s *store[I, S]) isIdle(l *local[I, S], data []byte) bool {
	var input I
	if s.Idle != nil {
		input = s.Idle(l.head())
	}
	idle, err := l.codecs.Input.Encode(input)
	return err == nil && bytes.Equal(data, idle)
}

// sameState is stricter than the model's Equal, as the authority is when it decides that a player is at rest.
func (l *local[I, S]) sameState(a, b S) bool {
	first, errA := l.codecs.State.Encode(a)
	second, errB := l.codecs.State.Encode(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

func (s *store[I, S]) context(in *instance[I, S], dt float64) Context {
	return Context{Dt: dt, Map: in.entity.Map(), Fields: in.entity}
}

// transmit sends the last input. The player chose it by the last frame, which is still what the manager holds.
func (s *store[I, S]) transmit(in *instance[I, S]) {
	l, m := in.local, s.manager
	input := client.Input{ID: in.entity.ID(), Field: s.Field, Number: l.number, Data: l.sent, SeenAt: time.Unix(0, int64(m.clock.view.last))}
	last := &l.steps[len(l.steps)-1]
	input.Prediction = last.prediction
	if s.Aim != nil {
		if from, direction, shoots := s.Aim(s.shownState(in), last.input); shoots {
			input.Sightings = m.sightings(input.ID, from, direction)
		}
	}
	s.checkSent(in, m.client.Input(input))
}

// checkSent reports why a command could not be sent. If the client has ended, the client itself reports that.
func (s *store[I, S]) checkSent(in *instance[I, S], err error) {
	if err != nil && s.manager.client.Err() == nil {
		s.manager.fail(in.entity, err)
	}
}

func (s *store[I, S]) stepTicks(in *instance[I, S]) {
	l, c := in.local, &s.manager.clock
	if !l.started {
		return
	}
	// The picture moves from where it was so as to reach the newest state when that one's tick ends.
	if end := c.startOf(l.tick + 1); end <= c.server.now {
		in.state = l.head()
	} else {
		in.state = s.Blend(s.beside(in, in.state, l.head()), l.head(), float64(c.server.now-c.server.last)/float64(end-c.server.last))
	}
	in.raw = s.Position(in.state)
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
	in.state = s.step(in, in.state, l.input, s.context(in, min(m.clock.length, maxCatchUp).Seconds()))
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
		at = at.towards(in.geometry.Nearest(lastFrame, at), float64(ago)/float64(frame))
	} else {
		ago = 0
	}
	if at != in.local.reported {
		in.local.reported = at
		shown := s.manager.client.Coordinates().FromMap(in.onMap, client.Point(at))
		s.checkSent(in, s.manager.client.MoveAgo(ago, in.entity.ID(), shown))
	}
}
