package predict

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ambit-net/ambit/client"
)

const (
	// A predicted spawn is withdrawn if its entity has not come by afterReply after its command's reply, or at all by maxWait.
	afterReply = 300 * time.Millisecond
	maxWait    = 3 * time.Second
	// maxPredictions bounds the spawns that wait for their entities. One more withdraws the oldest.
	maxPredictions = 1024
	// catchUpShare makes a predicted spawn fly a quarter slower, until it is as far in the past as all else.
	catchUpShare = 4
)

// Spawn is an entity that a command is expected to make.
type Spawn struct {
	// Type is an entity type that the manager moves, by [Register] or [Manager.Interpolate].
	Type string
	// Path returns where the entity will be, so many seconds after its spawn, in the client's coordinates as they are
	// when the spawn is predicted. It must depend on its argument alone.
	Path func(seconds float64) client.Point
}

// prediction is a spawn that is shown, and whose entity has not come.
type prediction struct {
	path func(seconds float64) vector
	// number and index are what the entity's Prediction will be.
	number uint64
	index  int
	// madeAt and giveUpAt are by the clock's local time.
	madeAt, giveUpAt time.Duration
	// outcome is shared by the spawns of one command.
	outcome *outcome
}

// outcome is under the manager's lock.
type outcome struct{ answered, failed bool }

func (p *prediction) age(c *clock) time.Duration { return c.local - p.madeAt }

// Spawn sends a [client.Spawn], or a [client.Call] whose handler spawns, and shows what that will make at once. Each
// spawn gets a drawable, which the real entity takes over with no jump. Spawns of one type go to the entities in the order
// in which those were made. A drawable is withdrawn if the command fails, the connection is lost, or no such entity comes.
//
// Done is as for [client.Client.Send], and may be nil. After an error nothing has been sent or shown.
func (m *Manager) Spawn(command client.Command, done func(client.Reply, error), spawns ...Spawn) ([]*Drawable, error) {
	if err := m.checkSpawns(spawns); err != nil {
		return nil, err
	}
	number, result := m.nextPrediction(), &outcome{}
	m.client.Send(client.WithPrediction(number, command), func(reply client.Reply, err error) {
		m.settle(result, err != nil)
		if done != nil {
			done(reply, err)
		}
	})
	return m.showSpawns(number, result, spawns), nil
}

func (m *Manager) nextPrediction() uint64 {
	// An entity keeps its number for life, so a client that has been started again must not repeat one.
	m.lastPrediction = max(m.lastPrediction+1, uint64(max(0, m.client.Now().UnixMicro())))
	return m.lastPrediction
}

func (m *Manager) settle(result *outcome, failed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	*result = outcome{answered: true, failed: failed}
}

// predictSpawns shows what a new step's input will spawn. The report that acknowledges the input stands for a reply.
func (s *store[I, S]) predictSpawns(in *instance[I, S], next *step[I, S]) {
	if s.Spawns == nil {
		return
	}
	m, spawns := s.manager, s.Spawns(s.shownState(in), next.input)
	if len(spawns) == 0 {
		return
	}
	if err := m.checkSpawns(spawns); err != nil {
		m.fail(in.entity, err)
		return
	}
	next.prediction, next.outcome = m.nextPrediction(), &outcome{}
	m.showSpawns(next.prediction, next.outcome, spawns)
}

func (m *Manager) showSpawns(number uint64, result *outcome, spawns []Spawn) []*Drawable {
	drawables, counts := make([]*Drawable, len(spawns)), map[string]int{}
	for i, spawn := range spawns {
		drawables[i] = &Drawable{manager: m, typeName: spawn.Type, prediction: &prediction{
			path: m.inMap(spawn.Path), number: number, index: counts[spawn.Type],
			madeAt: m.clock.local, giveUpAt: m.clock.local + maxWait, outcome: result,
		}}
		counts[spawn.Type]++
	}
	for _, d := range drawables {
		m.predicted = append(m.predicted, d)
		m.show(d)
	}
	for len(m.predicted) > maxPredictions {
		m.withdraw(0)
	}
	return drawables
}

func (m *Manager) checkSpawns(spawns []Spawn) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, spawn := range spawns {
		if m.byType[spawn.Type] == nil {
			return fmt.Errorf("the manager does not move the type %q; Interpolate it, or Register a model, before predicting its spawn", spawn.Type)
		}
		if spawn.Path == nil {
			return fmt.Errorf("the predicted spawn of a %s needs a Path", spawn.Type)
		}
	}
	return nil
}

// takePredicted returns the drawable that has been standing in for a new entity, or nil.
func (m *Manager) takePredicted(e client.Entity, typeName string) *Drawable {
	if len(m.predicted) == 0 {
		return nil
	}
	number, index := e.Prediction()
	i := slices.IndexFunc(m.predicted, func(d *Drawable) bool {
		return d.prediction.number == number && d.prediction.index == index && d.typeName == typeName
	})
	if i < 0 {
		return nil
	}
	d := m.predicted[i]
	m.predicted = slices.Delete(m.predicted, i, i+1)
	return d
}

func (m *Manager) withdrawOverdue() {
	// A listener may predict another spawn meanwhile, which is not judged until the next frame.
	for i, newest := 0, m.lastPrediction; i < len(m.predicted); {
		p := m.predicted[i].prediction
		m.mu.Lock()
		result := *p.outcome
		m.mu.Unlock()
		if result.answered {
			p.giveUpAt = min(p.giveUpAt, m.clock.local+afterReply)
		}
		if p.number <= newest && (m.paused || result.failed || m.clock.local >= p.giveUpAt) {
			m.withdraw(i)
		} else {
			i++
		}
	}
}

func (m *Manager) withdraw(i int) {
	d := m.predicted[i]
	m.predicted = slices.Delete(m.predicted, i, i+1)
	d.ending = Withdrawn
	m.hide(d)
	d.prediction = nil
}

// When its entity arrives, a predicted spawn is a round trip and a cushion ahead of it. To go back there would be a jump,
// and to stay ahead would have a bullet fly through targets that are drawn in the past. So the instance starts with a
// lag below zero, which shrinks to nothing. Where it has no states it follows the predicted path.

// course is the path of a predicted spawn, set on its entity's timeline.
type course struct {
	path   func(seconds float64) vector
	bornAt instant
	// lastDrawn is the moment that the last frame showed. It stays put if the view jumps.
	lastDrawn instant
}

func (c *course) at(when instant) vector { return c.path(max(0, when-c.bornAt).Seconds()) }

func (s *store[I, S]) setCourse(in *instance[I, S], p *prediction) {
	c, t := &s.manager.clock, &in.timeline
	first, nearest := t.newest(), math.Inf(1)
	t.course = &course{path: p.path}
	// The entity may have flown for some ticks before its first state was taken.
	for age := time.Duration(0); age <= minHorizon; age += c.tickLength() {
		if distance := in.geometry.Distance(first.at, p.path(age.Seconds())); distance < nearest {
			nearest, t.course.bornAt = distance, first.taken-age
		}
	}
	t.course.lastDrawn = t.course.bornAt + max(0, p.age(c)-c.length)
	t.lag, in.raw = c.view.last-t.course.lastDrawn, t.course.at(t.course.lastDrawn)
	in.revised, in.jumped = true, false
}

// followCourse reports whether the instance is still ahead of other entities, in which case it has been placed.
func (s *store[I, S]) followCourse(in *instance[I, S]) bool {
	c, t := &s.manager.clock, &in.timeline
	patience := 2 * c.tickLength()
	if in.mask.has(extrapolation) {
		patience = minHorizon
	}
	stopped := !t.ended && c.view.now > t.newest().taken+patience
	t.lag = c.view.last - t.course.lastDrawn
	if t.lag >= 0 || stopped {
		t.course, t.lag = nil, 0
		in.revised = true
		return false
	}
	if in.revised {
		_, hindsight := s.stateOnCourse(t, c.view.last-t.lag)
		in.absorb(hindsight, s.manager.options.Smoothing)
	}
	t.lag = min(0, t.lag+c.length/catchUpShare)
	t.course.lastDrawn = c.view.now - t.lag
	in.state, in.raw = s.stateOnCourse(t, t.course.lastDrawn)
	return true
}

func (s *store[I, S]) stateOnCourse(t *timeline[S], when instant) (S, vector) {
	state, at := s.stateAt(t, when)
	nearest := min(max(when, t.samples[0].taken), t.newest().taken)
	if when < nearest || when > nearest && !t.ended {
		at = at.plus(t.course.at(when)).minus(t.course.at(nearest))
		state = s.Place(state, at)
	}
	return state, at
}
