package predict

import (
	"slices"

	"github.com/ambit-net/ambit/client"
)

// maxEvents bounds the events that wait for a frame, and those that wait for the drawn clock.
const maxEvents = 1 << 16

// Listener holds callbacks that fire when the drawn clock reaches what they tell of, so that a hit shows when the
// arrow lands. Any may be nil. They run within [Manager.Frame], in the order of the members, once the frame's positions
// are worked out. Only a predicted spawn's Add runs sooner, within [Manager.Spawn].
type Listener struct {
	// Add fires when a drawable is first to be drawn.
	Add func(*Drawable)
	// Change and Call are those of [client.Listener], for entities of any type. The value may be older than the entity's.
	// If no frame has run for very many of them, the calls are dropped, and Change fires once for every field that is held.
	Change func(e client.Entity, field string, value client.Value)
	Call   func(client.Called)
	// Remove fires when a drawable is no longer to be drawn.
	Remove func(*Drawable, Ending)
}

// Listen adds a listener, after those that the manager has. Calling stop takes it away.
func (m *Manager) Listen(l Listener) (stop func()) {
	m.setListeners(append(slices.Clone(m.listeners), &l))
	return func() {
		m.setListeners(slices.DeleteFunc(slices.Clone(m.listeners), func(other *Listener) bool { return other == &l }))
	}
}

func (m *Manager) setListeners(listeners []*Listener) {
	m.listeners = listeners
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inbox.wanted = slices.ContainsFunc(listeners, func(l *Listener) bool { return l.Change != nil || l.Call != nil })
}

type eventKind uint8

const (
	fieldChanged eventKind = iota
	called
	// The manager takes these two for itself, without waiting for the drawn clock.
	offsetChanged
	jumped
)

// event is news of an entity that is neither a position nor an arrival. The entity of a call may be zero.
type event struct {
	kind   eventKind
	asOf   instant
	entity client.Entity
	field  string
	value  client.Value
	call   *client.Called
}

// eventInbox is under the manager's lock.
type eventInbox struct {
	events []event
	// wanted means that some listener takes changes or calls, and overflowed that events have been dropped.
	wanted, overflowed bool
}

// noteEvent runs as a callback of the client.
func (m *Manager) noteEvent(e event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch box := &m.inbox; {
	case box.overflowed || !box.wanted && e.kind <= called:
	case len(box.events) >= maxEvents:
		box.events, box.overflowed = nil, true
	default:
		e.asOf = m.asOf()
		box.events = append(box.events, e)
	}
}

// asOf returns when the news that a callback is telling happened, or zero if that is not known.
func (m *Manager) asOf() instant {
	if when := m.client.AsOf(); !when.IsZero() {
		return instantOf(when)
	}
	return 0
}

// takeEvents moves the inbox to the events that wait for the drawn clock.
func (m *Manager) takeEvents() {
	m.mu.Lock()
	overflowed := m.inbox.overflowed
	m.events = append(m.events, m.inbox.events...)
	clear(m.inbox.events)
	m.inbox.events = m.inbox.events[:0]
	m.mu.Unlock()
	if overflowed {
		m.client.Inspect(m.resyncEvents)
	}
}

// resyncEvents makes up the events that bring listeners level with the replica. No callback may be running.
func (m *Manager) resyncEvents() {
	m.events = nil
	for _, e := range m.client.Entities() {
		m.events = append(m.events, event{kind: offsetChanged, entity: e})
		for _, field := range e.Fields() {
			m.events = append(m.events, event{kind: fieldChanged, entity: e, field: field, value: e.Field(field)})
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inbox.overflowed = false
}

// fireEvents keeps the order of each entity's events, since they all go by that entity's clock.
func (m *Manager) fireEvents() {
	crowded := len(m.events) > maxEvents
	m.events = slices.DeleteFunc(m.events, func(e event) bool {
		if e.kind > called {
			return true
		}
		if !crowded && !m.isDue(&e) {
			return false
		}
		for _, l := range m.listeners {
			if e.kind == fieldChanged && l.Change != nil {
				l.Change(e.entity, e.field, e.value)
			} else if e.kind == called && l.Call != nil {
				l.Call(*e.call)
			}
		}
		return true
	})
}

// isDue goes by the clock of other entities even for the player's own, since it is their arrows that hit the player.
func (m *Manager) isDue(e *event) bool {
	drawn := m.clock.view
	if p := m.poses[e.entity]; p != nil {
		own, inPast := p.drawable.instance.drawnSpan()
		switch {
		case !p.drawable.shown:
			return false
		case inPast:
			drawn = own
		case p.drawable.ending != "":
			return true
		}
	}
	return m.clock.reached(drawn.now, e.asOf)
}
