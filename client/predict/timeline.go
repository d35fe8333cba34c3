package predict

import (
	"slices"
	"time"
)

const (
	maxSamples = 64
	// A longer gap between two states is a rest, and says nothing of how often they come.
	maxInterval = time.Second
	// minHorizon is the gap between background states in a world that does not set their rate.
	minHorizon = 500 * time.Millisecond
	maxHorizon = 2 * time.Second
)

// sample is an entity at one instant.
type sample[S any] struct {
	taken instant
	at    vector
	state S
}

// timeline holds the recent states of an entity that is not predicted, oldest first. It has at least one.
type timeline[S any] struct {
	samples []sample[S]
	// interval is how often states come, and gap the time between the last two.
	interval, gap time.Duration
	// lag puts an entity whose states are further apart than the cushion that much further in the past.
	lag time.Duration
	// course is set while a predicted spawn is drawn ahead of other entities. The lag is then below zero.
	course *course
	// ended means that the entity was destroyed at its newest sample.
	ended bool
}

func (t *timeline[S]) restart(first sample[S]) {
	clear(t.samples)
	*t = timeline[S]{samples: append(slices.Grow(t.samples[:0], 8), first)}
}

func (t *timeline[S]) newest() *sample[S] { return &t.samples[len(t.samples)-1] }

func (t *timeline[S]) add(next sample[S], c *clock, services mask) {
	last := *t.newest()
	gap := next.taken - last.taken
	if gap <= 0 {
		next.taken = last.taken
		*t.newest() = next
		return
	}
	// One long gap is a pause, and two in a row are a slow rate.
	t.interval = min(gap, t.gap)
	if t.interval == 0 || t.interval > maxInterval {
		t.interval = c.tickLength()
	}
	t.gap = gap

	shown := c.view.last - t.lag
	passed := 0
	for passed+1 < len(t.samples) && (t.samples[passed+1].taken <= shown || len(t.samples)-passed >= maxSamples-1) {
		passed++
	}
	t.samples = slices.Delete(t.samples, 0, passed)
	if services.has(interpolation) && t.course == nil && last.taken < shown && gap > t.interval+c.tickLength()+time.Microsecond {
		// It stood still until just now, and must not be shown creeping since it stopped.
		last.taken = next.taken - t.interval
		t.samples = append(t.samples, last)
	}
	t.samples = append(t.samples, next)
}

// amend takes a change of fields, which comes with no time of its own.
func (t *timeline[S]) amend(next sample[S], c *clock, services mask) {
	if arriving := c.arriving(); arriving-t.newest().taken >= c.tickLength() && next.at == t.newest().at {
		next.taken = c.startOf(c.ticksIn(arriving))
	}
	t.add(next, c, services)
}

// around returns the samples on either side of an instant, and how far it is from a to b. Outside
// the timeline both are the nearest.
func (t *timeline[S]) around(when instant) (a, b *sample[S], share float64) {
	a = &t.samples[0]
	for i := 1; i < len(t.samples) && a.taken < when; i++ {
		b = &t.samples[i]
		if when < b.taken {
			return a, b, float64(when-a.taken) / float64(b.taken-a.taken)
		}
		a = b
	}
	return a, a, 0
}

// overshoot returns how far the entity has gone past its newest sample if it kept its velocity. An
// entity that stops says nothing, so once the next state is overdue the guess is taken back.
func (t *timeline[S]) overshoot(when instant) vector {
	last, horizon := t.newest(), min(max(t.gap, minHorizon), maxHorizon)
	ahead := min(when-last.taken, 2*horizon-(when-last.taken))
	if ahead <= 0 || len(t.samples) < 2 || t.ended {
		return vector{}
	}
	return last.at.minus(t.samples[len(t.samples)-2].at).times(float64(ahead) / float64(t.gap))
}

func (s *store[I, S]) stateAt(t *timeline[S], when instant) (S, vector) {
	a, b, share := t.around(when)
	if a == b {
		return a.state, a.at
	}
	state := s.Blend(a.state, b.state, share)
	return state, s.Position(state)
}

func (s *store[I, S]) interpolate(in *instance[I, S]) {
	m, t := s.manager, &in.timeline
	if t.course != nil && s.followCourse(in) {
		return
	}
	if in.revised {
		_, hindsight := s.stateAt(t, m.clock.view.last-t.lag)
		in.absorb(hindsight, m.options.Smoothing)
	}
	if want := max(0, t.interval-m.options.Cushion); want != t.lag {
		// Too little lag stutters, so it grows faster than it shrinks.
		t.lag += min(max(want-t.lag, -m.clock.length/slewShare), m.clock.length/4)
	}
	in.state, in.raw = s.stateAt(t, m.clock.view.now-t.lag)
}

func (s *store[I, S]) extrapolate(in *instance[I, S]) {
	view, t := s.manager.clock.view, &in.timeline
	if t.course != nil && s.followCourse(in) {
		return
	}
	t.lag = 0
	if in.revised {
		_, hindsight := s.stateAt(t, view.last)
		in.absorb(hindsight.plus(t.overshoot(view.last)), s.manager.options.Smoothing)
	}
	in.state, in.raw = s.stateAt(t, view.now)
	if overshoot := t.overshoot(view.now); overshoot != (vector{}) {
		in.raw = in.raw.plus(overshoot)
		in.state = s.Place(in.state, in.raw)
	}
}
