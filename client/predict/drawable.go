package predict

import (
	"iter"
	"slices"

	"github.com/ambit-net/ambit/client"
)

// The replica has an entity from the moment that the news arrives, and the entity is drawn a cushion later. A game that
// went by the replica would show an arrow waiting at the bow, and take it away in mid-air. A drawable comes and goes when
// the drawn clock gets there.

// Drawable is something to draw: an entity of a type that the manager moves, or a predicted spawn. A predicted spawn stays
// the same Drawable when its real entity arrives. The pointer can be used as a map key.
type Drawable struct {
	manager  *Manager
	typeName string
	entity   client.Entity
	// A drawable has a prediction until it has an instance, and neither after its removal. It then stays at
	// removedAt, which counts from the map's origin.
	prediction *prediction
	instance   drawableInstance
	removedAt  vector

	// shown is set from the drawable's arrival to its removal. Meanwhile it is in the manager's list, at index,
	// unless it is elsewhere: on a map that the client does not view.
	index            int
	shown, elsewhere bool
	// arrivesAt and leavesAt are on the drawn clock. Ending is empty while the entity is in the replica.
	arrivesAt, leavesAt instant
	ending              Ending
}

// Ending says why a drawable is no longer drawn.
type Ending string

// The ways in which a drawable ends. Withdrawn is for a predicted spawn whose real entity has not come.
const (
	Destroyed Ending = "destroyed"
	OutOfView Ending = "out_of_view"
	Withdrawn Ending = "withdrawn"
)

// Type returns the name of the drawable's entity type.
func (d *Drawable) Type() string { return d.typeName }

// Entity returns the drawable's entity, or false while it is only predicted. The entity may have left the replica already.
func (d *Drawable) Entity() (client.Entity, bool) { return d.entity, d.entity != client.Entity{} }

// At returns where to draw the drawable in this frame. From its removal on, that is where it ended.
func (d *Drawable) At() client.Point {
	switch {
	case d.prediction != nil:
		return client.Point(d.prediction.path(d.prediction.age(&d.manager.clock).Seconds()).minus(d.manager.origin()))
	case d.instance != nil:
		return d.manager.At(d.entity)
	default:
		return client.Point(d.removedAt.minus(d.manager.origin()))
	}
}

// Drawables yields all that is to be drawn in this frame, in no order. That leaves out what is [client.Entity.Elsewhere].
func (m *Manager) Drawables() iter.Seq[*Drawable] {
	return func(yield func(*Drawable) bool) {
		for i := 0; i < len(m.drawables) && yield(m.drawables[i]); i++ {
		}
	}
}

// drawableInstance is an instance as its drawable needs it, whatever its model's types.
type drawableInstance interface {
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

// giveDrawable is for a new instance that has its services and its first state.
func (s *store[I, S]) giveDrawable(in *instance[I, S], n *update[S]) {
	m := s.manager
	d := m.takePredicted(n.entity, s.Type)
	if d == nil {
		d = &Drawable{manager: m, typeName: s.Type, arrivesAt: n.asOf}
		m.arriving = append(m.arriving, d)
	} else if in.mask.inPast() {
		s.setCourse(in, d.prediction)
	}
	d.entity, d.instance = n.entity, storedInstance[I, S]{in, s}
	d.prediction, in.drawable = nil, d
}

// depart is for an entity that has left the replica. Its instance stays until the drawn clock has got that far.
func (s *store[I, S]) depart(in *instance[I, S], n *update[S]) {
	s.unlist(in)
	d := in.drawable
	d.leavesAt, d.ending = n.asOf, OutOfView
	if n.kind == destroyed {
		d.ending = Destroyed
		in.timeline.ended, in.revised = true, true
	}
	if in.local != nil {
		// No input may go to an entity that is gone, so the instance only stays where it was drawn.
		s.setServices(in, maskOf(finalise))
	}
	s.manager.leaving = append(s.manager.leaving, d)
}

// reached reports whether a reading of the drawn clock has got to a time. A time that lies far ahead of the arriving
// states is by another gateway's clock, and is not waited for.
func (c *clock) reached(drawn, when instant) bool {
	return drawn >= when || when > c.arriving()+2*snapBeyond
}

func (m *Manager) showArrivals() {
	m.arriving = slices.DeleteFunc(m.arriving, func(d *Drawable) bool {
		drawn, inPast := d.instance.drawnSpan()
		when := d.arrivesAt
		if d.instance.lacksVelocity() && d.ending == "" {
			// The entity would stand still until its second state came.
			when += minHorizon
		}
		if inPast && !m.clock.reached(drawn.now, when) {
			return false
		}
		if inPast {
			d.instance.dropCorrection()
		}
		m.show(d)
		return true
	})
}

func (m *Manager) removeDepartures() {
	m.leaving = slices.DeleteFunc(m.leaving, func(d *Drawable) bool {
		drawn, inPast := d.instance.drawnSpan()
		if !d.shown || inPast && !m.clock.reached(drawn.now, d.leavesAt) {
			return false
		}
		if inPast && d.ending == Destroyed {
			// A bullet goes metres in a frame, so one frame shows it at its very end.
			d.instance.dropCorrection()
			if !m.clock.reached(drawn.last, d.leavesAt) {
				return false
			}
		}
		m.hide(d)
		d.instance.release()
		d.instance = nil
		return true
	})
}

func (m *Manager) show(d *Drawable) {
	d.shown = true
	m.place(d)
}

func (d *Drawable) isElsewhere() bool { return d.instance != nil && d.entity.Elsewhere() }

// followMaps removes the drawables that have gone to maps that the client does not view, and adds those that are back.
func (m *Manager) followMaps() {
	if m.client.ViewedMaps() == nil && len(m.elsewhere) == 0 {
		return
	}
	for i := len(m.elsewhere) - 1; i >= 0; i-- {
		if d := m.elsewhere[i]; !d.isElsewhere() {
			m.elsewhere = slices.Delete(m.elsewhere, i, i+1)
			m.place(d)
		}
	}
	for i := len(m.drawables) - 1; i >= 0; i-- {
		if d := m.drawables[i]; d.isElsewhere() {
			m.unlist(d, OutOfView)
			m.place(d)
		}
	}
}

// place puts a shown drawable in the list in which it belongs.
func (m *Manager) place(d *Drawable) {
	d.elsewhere = d.isElsewhere()
	if d.elsewhere {
		m.elsewhere = append(m.elsewhere, d)
		return
	}
	d.index = len(m.drawables)
	m.drawables = append(m.drawables, d)
	for _, l := range m.listeners {
		if l.Add != nil {
			l.Add(d)
		}
	}
}

func (m *Manager) hide(d *Drawable) {
	d.removedAt, d.shown = vector(d.At()).plus(m.origin()), false
	if d.elsewhere {
		m.elsewhere = slices.DeleteFunc(m.elsewhere, func(other *Drawable) bool { return other == d })
	} else {
		m.unlist(d, d.ending)
	}
}

func (m *Manager) unlist(d *Drawable, ending Ending) {
	last := len(m.drawables) - 1
	swapped := m.drawables[last]
	m.drawables[d.index], swapped.index = swapped, d.index
	m.drawables = slices.Delete(m.drawables, last, last+1)
	for _, l := range m.listeners {
		if l.Remove != nil {
			l.Remove(d, ending)
		}
	}
}
