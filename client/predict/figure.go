package predict

import (
	"iter"
	"slices"

	"github.com/ambit-net/ambit/client"
)

// The replica has an entity from the moment that the news arrives, and the entity is drawn a cushion later. A game that
// went by the replica would show an arrow waiting at the bow, and take it away in mid-air. A figure comes and goes when
// the drawn clock gets there.

// Figure is something to draw: an entity of a type that the manager moves, or a predicted spawn. A predicted spawn stays
// the same Figure when its real entity arrives. The pointer can be used as a map key.
type Figure struct {
	manager  *Manager
	typeName string
	entity   client.Entity
	// A figure has a prediction until it has an instance, and neither after its removal. It then stays at removedAt.
	prediction *prediction
	instance   figureInstance
	removedAt  vector

	// index is the place in the manager's list, while the figure is shown.
	index int
	shown bool
	// arrivesAt and leavesAt are on the drawn clock. Ending is empty while the entity is in the replica.
	arrivesAt, leavesAt instant
	ending              Ending
}

// Ending says why a figure is no longer drawn.
type Ending string

// The ways in which a figure ends. Withdrawn is for a predicted spawn whose real entity has not come.
const (
	Destroyed Ending = "destroyed"
	OutOfView Ending = "out_of_view"
	Withdrawn Ending = "withdrawn"
)

// Type returns the name of the figure's entity type.
func (f *Figure) Type() string { return f.typeName }

// Entity returns the figure's entity, or false while it is only predicted. The entity may have left the replica already.
func (f *Figure) Entity() (client.Entity, bool) { return f.entity, f.entity != client.Entity{} }

// At returns where to draw the figure in this frame. From its removal on, that is where it ended.
func (f *Figure) At() client.Point {
	switch {
	case f.prediction != nil:
		return f.prediction.path(f.prediction.age(&f.manager.clock).Seconds())
	case f.instance != nil:
		return f.manager.At(f.entity)
	default:
		return client.Point(f.removedAt)
	}
}

// Figures yields all that is to be drawn in this frame, in no order.
func (m *Manager) Figures() iter.Seq[*Figure] {
	return func(yield func(*Figure) bool) {
		for i := 0; i < len(m.figures) && yield(m.figures[i]); i++ {
		}
	}
}

// figureInstance is an instance as its figure needs it, whatever its model's types.
type figureInstance interface {
	// drawnSpan returns what this frame shows of the entity's past, or false if the entity is drawn in the present.
	drawnSpan() (span, bool)
	// lacksVelocity reports whether the entity is to be extrapolated, and only one of its states has come.
	lacksVelocity() bool
	// dropCorrection puts the entity exactly where its states say.
	dropCorrection()
	release()
}

type storedInstance[I, S any] struct {
	*instance[I, S]
	store *store[I, S]
}

func (in storedInstance[I, S]) drawnSpan() (span, bool) {
	view, lag := in.store.manager.clock.view, in.timeline.lag
	return span{view.last - lag, view.now - lag}, in.mask.inPast()
}

func (in storedInstance[I, S]) lacksVelocity() bool {
	return in.mask.has(extrapolation) && len(in.timeline.samples) == 1
}

func (in storedInstance[I, S]) dropCorrection() {
	in.offset, in.offsetFor = vector{}, 0
	in.shown = in.raw
}

func (in storedInstance[I, S]) release() {
	in.store.setServices(in.instance, 0)
	delete(in.store.byEntity, in.entity)
	delete(in.store.manager.poses, in.entity)
}

// inPast reports whether an instance with these services is drawn from its timeline.
func (m mask) inPast() bool { return m.has(interpolation) || m.has(extrapolation) }

// giveFigure is for a new instance that has its services and its first state.
func (s *store[I, S]) giveFigure(in *instance[I, S], n *update[S]) {
	m := s.manager
	f := m.takePredicted(n.entity, s.Type)
	if f == nil {
		f = &Figure{manager: m, typeName: s.Type, arrivesAt: n.asOf}
		m.arriving = append(m.arriving, f)
	} else if in.mask.inPast() {
		s.setCourse(in, f.prediction)
	}
	f.entity, f.instance = n.entity, storedInstance[I, S]{in, s}
	f.prediction, in.figure = nil, f
}

// depart is for an entity that has left the replica. Its instance stays until the drawn clock has got that far.
func (s *store[I, S]) depart(in *instance[I, S], n *update[S]) {
	s.unlist(in)
	f := in.figure
	f.leavesAt, f.ending = n.asOf, OutOfView
	if n.kind == destroyed {
		f.ending = Destroyed
		in.timeline.ended, in.revised = true, true
	}
	if in.local != nil {
		// No input may go to an entity that is gone, so the instance only stays where it was drawn.
		s.setServices(in, maskOf(finalise))
	}
	s.manager.leaving = append(s.manager.leaving, f)
}

// reached reports whether a reading of the drawn clock has got to a time. A time that lies far ahead of the arriving
// states is by another gateway's clock, and is not waited for.
func (c *clock) reached(drawn, when instant) bool {
	return drawn >= when || when > c.arriving()+2*snapBeyond
}

func (m *Manager) showArrivals() {
	m.arriving = slices.DeleteFunc(m.arriving, func(f *Figure) bool {
		drawn, inPast := f.instance.drawnSpan()
		when := f.arrivesAt
		if f.instance.lacksVelocity() && f.ending == "" {
			// The entity would stand still until its second state came.
			when += minHorizon
		}
		if inPast && !m.clock.reached(drawn.now, when) {
			return false
		}
		if inPast {
			f.instance.dropCorrection()
		}
		m.show(f)
		return true
	})
}

func (m *Manager) removeDepartures() {
	m.leaving = slices.DeleteFunc(m.leaving, func(f *Figure) bool {
		drawn, inPast := f.instance.drawnSpan()
		if !f.shown || inPast && !m.clock.reached(drawn.now, f.leavesAt) {
			return false
		}
		if inPast && f.ending == Destroyed {
			// A bullet goes metres in a frame, so one frame shows it at its very end.
			f.instance.dropCorrection()
			if !m.clock.reached(drawn.last, f.leavesAt) {
				return false
			}
		}
		m.hide(f)
		f.instance.release()
		f.instance = nil
		return true
	})
}

func (m *Manager) show(f *Figure) {
	f.shown, f.index = true, len(m.figures)
	m.figures = append(m.figures, f)
	for _, l := range m.listeners {
		if l.Add != nil {
			l.Add(f)
		}
	}
}

func (m *Manager) hide(f *Figure) {
	f.removedAt, f.shown = vector(f.At()), false
	last := len(m.figures) - 1
	swapped := m.figures[last]
	m.figures[f.index], swapped.index = swapped, f.index
	m.figures = slices.Delete(m.figures, last, last+1)
	for _, l := range m.listeners {
		if l.Remove != nil {
			l.Remove(f, f.ending)
		}
	}
}
