package handover

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/space"
)

// This file decides when an entity leaves. After a command, it leaves at once. A rule may still be using
// its entity, so what a rule has moved is checked later. A hand-over that cannot be stored now waits too.

// retryAfter is how soon to try again a hand-over that could not start.
const retryAfter = 100 * time.Millisecond

// boundsCheck says when to see whether an entity belongs in another group.
type boundsCheck struct {
	entity *entity.Entity
	at     time.Time
}

// outOfBounds reports whether an entity belongs in another group. An attached entity belongs with its parent.
func (m *Manager) outOfBounds(e *entity.Entity) bool {
	return goesByPosition(e) && !m.Store.Map.Keeps(m.k.Key, e.Type(), e.At)
}

func goesByPosition(e *entity.Entity) bool {
	return e.Extra().Parent == 0 && e.Extra().Prior == nil && !e.Gone() && !e.Table.Foreign
}

// sendHome hands an entity over to the group of its position.
func (m *Manager) sendHome(e *entity.Entity) {
	m.send(e, m.Store.Map.GroupOf(m.k.Key.Map, e.Type(), e.At), pastMargin)
}

// AfterCommand hands an entity over if a command has put it outside the group. The destination is the
// group to which the command teleports the entity, or zero.
func (m *Manager) AfterCommand(e *entity.Entity, destination space.Key) {
	// First, since a handler may have sent the entity to another map, where this map's bounds mean nothing.
	m.SendDepartures()
	switch {
	case e.Gone():
	case destination.Kind != 0:
		m.send(e, destination, teleported)
	case !m.noteMove(e) || e.AwaitsCheck:
	case m.k.Stalled():
		m.scheduleCheck(e, m.k.Now.Add(retryAfter))
	default:
		m.sendHome(e)
	}
}

// CheckLater has RunChecks hand an entity over if it is outside the group.
func (m *Manager) CheckLater(e *entity.Entity) {
	if m.noteMove(e) && !e.AwaitsCheck {
		m.scheduleCheck(e, m.k.Now)
	}
}

func (m *Manager) scheduleCheck(e *entity.Entity, at time.Time) {
	m.checks = append(m.checks, boundsCheck{e, at})
	e.AwaitsCheck = true
}

// RunChecks makes the checks that are due, and returns when the next will be, or zero.
func (m *Manager) RunChecks() (wakeAt time.Time) {
	waiting := m.checks[:0]
	for _, check := range m.checks {
		switch {
		case m.k.Now.Before(check.at):
		case !m.outOfBounds(check.entity):
			check.entity.AwaitsCheck = false
			continue
		case m.k.EnsureActive() && !m.k.Stalled():
			check.entity.AwaitsCheck = false
			m.sendHome(check.entity)
			continue
		default:
			check.at = m.k.Now.Add(retryAfter)
		}
		waiting = append(waiting, check)
		wakeAt = deadline.Earliest(wakeAt, check.at)
	}
	clear(m.checks[len(waiting):])
	m.checks = waiting
	if m.k.AppendIsDue() {
		m.sendEarly()
	}
	return wakeAt
}

// detachAll parts an entity from its parent and its children. A child may then belong in another group.
func (m *Manager) detachAll(e *entity.Entity) {
	m.Store.Detach(e)
	for _, child := range slices.Clone(e.Extra().Children) {
		m.Store.Detach(child)
		m.scheduleCheck(child, m.k.Now)
	}
}

// DetachWronglyConcealed follows up a change of an entity's owner or concealment. It detaches, where they
// stand, the users' entities that only others' entities now conceal.
func (m *Manager) DetachWronglyConcealed(root *entity.Entity) {
	for _, e := range m.Store.WronglyConcealed(root, m.Store.Parent(root)) {
		m.Store.Detach(e)
		m.CheckLater(e)
	}
}

// NoteDeparture notes that a rule has put a tree on a map, by a teleport or a spawn. The rule may go on using the
// tree's entities. So they stay in the group until SendDepartures, with the positions that they have on that map.
func (m *Manager) NoteDeparture(root *entity.Entity, mapName string) {
	for _, e := range root.Tree() {
		e.MutableExtra().Destination = mapName
		m.departures = append(m.departures, e)
	}
}

// SendDepartures hands over what rules have sent elsewhere. Call it whenever the outermost rule has ended, so that
// the next rule does not find those entities here.
func (m *Manager) SendDepartures() {
	for len(m.departures) > 0 {
		departures := m.departures
		m.departures = nil
		for _, e := range departures {
			m.depart(e)
		}
	}
}

func (m *Manager) depart(e *entity.Entity) {
	// A rule that was undone leaves its entities on the list, with no destination.
	mapName := e.Extra().Destination
	if mapName == "" || e.Gone() {
		return
	}
	e.MutableExtra().Destination = ""
	switch {
	case mapName == m.k.Key.Map && !m.outOfBounds(e):
		m.Logic.ResumeSpawnHooks(e)
	case e.Extra().Parent == 0:
		// The rule's command has checked that the map exists.
		settings, _ := m.k.World.Map(mapName)
		m.send(e, settings.GroupOf(mapName, e.Type(), e.At), teleported)
	}
}
