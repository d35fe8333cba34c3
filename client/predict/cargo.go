package predict

import (
	"math"
	"time"

	"github.com/ambit-net/ambit/client"
)

// A player is drawn in the present, and other entities in the past, so a sword would trail behind the hand that holds it.
// What hangs from one of the player's own entities is therefore drawn from its parent and its offset, not from its states.

// maxCargoDepth stops a cycle, which attachments that were read at different moments could make.
const maxCargoDepth = 64

// cargo is an entity that the player carries, or has carried.
type cargo struct {
	// parent is zero while the entity is not carried.
	parent client.Entity
	offset vector
	// slack is what is left of the jump that a change of parent or offset would have been. It fades out over slackFor.
	slack    vector
	slackFor time.Duration
}

// drawnAt is At, in the map's coordinates, for an entity that is a number of parents above the one that was asked for.
func (m *Manager) drawnAt(e client.Entity, depth int) vector {
	c := m.cargo[e]
	switch {
	case c == nil:
		return m.looseAt(e)
	case c.parent == client.Entity{} || depth > maxCargoDepth:
		return m.looseAt(e).plus(c.slack)
	}
	sin, cos := math.Sincos(c.parent.Heading() * math.Pi / 180)
	rotated := vector{c.offset[0]*cos - c.offset[1]*sin, c.offset[0]*sin + c.offset[1]*cos, c.offset[2]}
	return m.drawnAt(c.parent, depth+1).plus(rotated).plus(c.slack)
}

func (m *Manager) looseAt(e client.Entity) vector {
	if p := m.poses[e]; p != nil && p.mask != 0 {
		return p.shown
	}
	return vector(e.MapAt())
}

// updateCargo follows the events that the frame has taken.
func (m *Manager) updateCargo(events []event) {
	for i := range events {
		if e := events[i].entity; events[i].kind == offsetChanged {
			m.addCargo(e)
		}
	}
	for e, c := range m.cargo {
		c.slack, c.slackFor = fade(c.slack, c.slackFor, m.clock.length)
		if held, _ := m.client.Entity(e.ID()); held != e && m.poses[e] == nil {
			delete(m.cargo, e)
		}
	}
	// Each change leaves its entity drawn where it was, so the order of the changes does not matter.
	for e, c := range m.cargo {
		m.reattach(e, c)
	}
	for i := range events {
		if c := m.cargo[events[i].entity]; c != nil && events[i].kind == jumped {
			c.slack = vector{}
		}
	}
}

func (m *Manager) addCargo(e client.Entity) {
	if _, carried := e.Offset(); carried && m.cargo[e] == nil {
		m.cargo[e] = &cargo{}
	}
}

// reattach takes an entity's parent and offset from the replica.
func (m *Manager) reattach(e client.Entity, c *cargo) {
	var parent client.Entity
	offset, carried := e.Offset()
	p := m.poses[e]
	// A predicted passenger keeps to its parent by itself.
	if carried && (p == nil || !p.mask.has(localInput)) {
		parent, _ = m.client.Entity(e.Parent())
	}
	if parent == c.parent && vector(offset) == c.offset {
		return
	}
	before := m.drawnAt(e, 0)
	c.parent, c.offset = parent, vector(offset)
	if p == nil || p.drawable.shown {
		geometry := m.geometryOf(e.Map())
		c.slack, c.slackFor = c.slack.plus(geometry.Offset(m.drawnAt(e, 0), before)), m.options.Smoothing
	}
}
