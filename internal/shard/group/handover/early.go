package handover

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// An entity that passes the border margin must leave at once, and that costs its group an append. But a group in which
// anything moves appends once a second anyway, and between the border and the end of the margin the entity may be in either
// group. So each append takes along, early, the entities that are over the border and about to pass the margin.

const (
	// foresight is how far ahead an entity's motion is carried. It covers the time to the next checkpoint.
	foresight = 1200 * time.Millisecond
	// stoppedAfter is how long an entity must have kept its position to count as standing.
	stoppedAfter = 300 * time.Millisecond
)

// border is what a group knows of the entities at its borders. None of it is stored, since it only saves appends.
type border struct {
	// crossers holds, by id, the stored entities that are moving between the border and the end of the margin.
	crossers map[uint64]*crosser
	// newcomers holds, by id, those that have come early and are still within their source's margin. They do not go
	// back early, or an entity that paces along a border would keep changing group.
	newcomers map[uint64]space.Key
}

// crosser is an entity's motion, from about the last append to its latest move.
type crosser struct{ first, last sample }

type sample struct {
	at   schema.Steps
	time time.Time
}

// noteMove reports whether an entity that may have moved is out of bounds.
func (m *Manager) noteMove(e *entity.Entity) bool {
	b := &m.border
	if !goesByPosition(e) || m.Store.Map.Inside(m.k.Key, e.Type(), e.At) {
		delete(b.crossers, e.ID)
		return false
	}
	if m.outOfBounds(e) {
		delete(b.crossers, e.ID)
		return true
	}
	switch c, now := b.crossers[e.ID], (sample{e.At, m.k.Now}); {
	case c == nil && !e.Type().Transient:
		b.crossers[e.ID] = &crosser{now, now}
	case c != nil && c.last.at != e.At:
		c.last = now
	}
	return false
}

func (m *Manager) noteEarlyArrival(e *entity.Entity, from string) {
	if source, err := space.ParseKey(from); err == nil {
		m.border.newcomers[e.ID] = source
	}
}

// sendEarly is for a moment at which an append is about to leave.
func (m *Manager) sendEarly() {
	b := &m.border
	maps.DeleteFunc(b.newcomers, func(id uint64, source space.Key) bool {
		e := m.Store.Get(id)
		return e == nil || !m.Store.Map.Keeps(source, e.Type(), e.At)
	})
	if len(b.crossers) == 0 {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(b.crossers)) {
		c, e := b.crossers[id], m.Store.Get(id)
		if e == nil || !goesByPosition(e) || e.AwaitsCheck || e.At != c.last.at || m.k.Now.Sub(c.last.time) > stoppedAfter {
			delete(b.crossers, id)
			continue
		}
		target := m.Store.Map.GroupOf(m.k.Key.Map, e.Type(), e.At)
		if m.headsOnInto(target, e, c) && b.newcomers[id] != target && m.k.EnsureActive() && !m.k.Stalled() {
			delete(b.crossers, id)
			m.send(e, target, early)
		}
		c.first = c.last
	}
}

// headsOnInto reports whether an entity, if it keeps its velocity, will soon be past the margin and in a certain group.
func (m *Manager) headsOnInto(target space.Key, e *entity.Entity, c *crosser) bool {
	elapsed := c.last.time.Sub(c.first.time)
	if elapsed <= 0 {
		return false
	}
	t, geometry := e.Type(), m.Store.GeometryOf(e)
	ahead := t.Metres(e.At)
	for axis, covered := range geometry.Offset(t.Metres(c.first.at), ahead) {
		ahead[axis] += covered * foresight.Seconds() / elapsed.Seconds()
	}
	at, err := geometry.Quantise(t, ahead)
	return err == nil && !m.Store.Map.Keeps(m.k.Key, t, at) && m.Store.Map.Keeps(target, t, at)
}
