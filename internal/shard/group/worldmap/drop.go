package worldmap

import (
	"slices"
	"strconv"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
)

// A drop divides an instance's life in two. All that was in it before is destroyed, however fast it
// moves, and all that comes later is kept. A drop takes two steps:
//
//  1. The map seals itself and every occupied cell, and any cell that becomes active meanwhile. A sealed group
//     destroys what it holds, and makes arrivals wait. It marks the hand-overs that it has under way to other groups
//     of the instance, so that their targets destroy the entities, and only then acknowledges its seal.
//  2. The instance is now empty. The map forgets its placed entities, and opens the seals.
//
// A seal may carry a rescue, which keeps owned entities from being destroyed. The rescue evicts them to another map, or
// leaves them in place for the instance's next life. A drop with if_empty first surveys the directory, so that a refusal
// disturbs nobody. An owned entity may come between the survey and the seal, and is then left in place: it has
// come after the drop.

// dropKey keeps a repeat of the command, or a late copy of its query, from deleting the instance's next life.
func dropKey(envelope *nodepb.Envelope) string {
	query := envelope.GetQuery()
	if query.GetKey() != "" {
		return dedup.UserKey(query.GetUser(), query.GetKey())
	}
	return dedup.UserKey(envelope.GetFrom(), strconv.FormatUint(query.GetNumber(), 10))
}

// refusalKey keeps a late copy of a drop that was refused from taking effect once the instance is empty.
func refusalKey(envelope *nodepb.Envelope) string { return "refused " + dropKey(envelope) }

// dropRequest is a query that waits for a drop.
type dropRequest struct {
	query *nodepb.Envelope
	key   string
	// surveyed is set on a drop with if_empty that came before the survey under way began.
	surveyed bool
}

func (r *dropRequest) ifEmpty() bool { return r.query.GetQuery().GetIfEmpty() }

// Drop takes a query that is answered once the instance has been emptied, or the drop has been refused.
func (m *Map) Drop(query *nodepb.Envelope) {
	key := dropKey(query)
	i := slices.IndexFunc(m.drops, func(other *dropRequest) bool { return other.key == key })
	if i >= 0 {
		m.drops[i].query = query
	} else if len(m.drops) < maxQueries {
		m.drops = append(m.drops, &dropRequest{query: query, key: key})
	}
}

func (m *Map) beingDropped() bool { return m.k.Sealed() || m.k.Pending().Seals > 0 }

// eviction returns the rescue that evict_to asks for, or nil.
func (m *Map) eviction() *nodepb.Rescue {
	to := m.Store.Map.EvictTo
	if to == nil {
		return nil
	}
	return &nodepb.Rescue{Map: to.Map, At: clientpb.PointAt(to.At)}
}

func inPlace() *nodepb.Rescue { return &nodepb.Rescue{} }

func (m *Map) beginDrop(rescue *nodepb.Rescue) {
	m.k.CloseSeal(rescue)
	m.Seal.Clear()
	m.sendSeals(nodepb.Seal_SEAL_CLOSED)
}

func (m *Map) advanceDrop() {
	// The map is not active until the directory has heard that the last drop has ended.
	if len(m.drops) > 0 && !m.beingDropped() && m.k.EnsureActive() {
		m.drops = slices.DeleteFunc(m.drops, m.answerIfDecided)
		m.startNextDrop()
	}
	if !m.k.Sealed() {
		return
	}
	// Until the seals open nothing comes in, so one drop serves all who have asked by then. But a drop
	// that leaves owned entities in place does less than they ask, and any other does more than if_empty allows.
	leavesOwned := m.k.Rescue() != nil && m.k.Rescue().GetMap() == ""
	for _, r := range m.drops {
		if !r.ifEmpty() && !leavesOwned && !m.isDecided(r) {
			m.remember(r.key)
		}
	}
	if m.k.Pending().Seals > 0 || m.Seal.clearing() {
		return
	}
	clear(m.made)
	m.digest, m.k.Unsaved.PlacedEntities = 0, &nodepb.PlacedEntities{Reset_: true}
	m.planned, m.todo = false, nil
	m.opening = len(m.openQueries) > 0
	m.Seal.open()
	m.sendSeals(nodepb.Seal_SEAL_OPEN)
	m.k.SetOpened(false)
	m.noteDropped()
	m.advanceDrop()
}

func (m *Map) startNextDrop() {
	switch {
	case slices.ContainsFunc(m.drops, func(r *dropRequest) bool { return !r.ifEmpty() }):
		m.beginDrop(m.eviction())
	case len(m.drops) > 0 && !m.checkingEmpty:
		m.checkingEmpty = true
		for _, r := range m.drops {
			r.surveyed = true
		}
		m.Sender.Router().Survey(m.k.Now, m.k.Key.Map, m.decideIfEmpty)
	}
}

// decideIfEmpty refuses or starts the drops with if_empty that a survey was for.
func (m *Map) decideIfEmpty(found route.Occupancy) {
	m.checkingEmpty, m.Changed = false, true
	if found.Failure != nil {
		// An asker that still waits sends its query again.
		m.drops = slices.DeleteFunc(m.drops, func(r *dropRequest) bool { return r.surveyed })
		return
	}
	if m.beingDropped() || !m.k.EnsureActive() {
		return
	}
	starts := false
	for _, r := range m.drops {
		switch {
		case !r.surveyed || m.isDecided(r):
		case found.HasOwned:
			m.remember(refusalKey(r.query))
		default:
			m.remember(r.key)
			starts = true
		}
	}
	if starts {
		m.beginDrop(inPlace())
	}
}

func (m *Map) remember(key string) {
	m.Dedup.Remember(key)
	m.k.Commit()
}

func (m *Map) isDecided(r *dropRequest) bool {
	return m.Dedup.Remembers(r.key) || m.Dedup.Remembers(refusalKey(r.query))
}

func (m *Map) answerIfDecided(r *dropRequest) bool {
	if !m.isDecided(r) {
		return false
	}
	result := &nodepb.QueryResult{}
	if !m.Dedup.Remembers(r.key) {
		result.Failure = clientpb.Failf(clientpb.Code_CODE_CONFLICT, "%s is not empty: an owned entity is in it, or on its way in", m.k.Key.Map)
	}
	m.k.Answer(r.query, result)
	return true
}

func (m *Map) sendSeals(seal nodepb.Seal) {
	for _, cell := range m.k.Children.Occupied() {
		m.sendSeal(cell, seal)
	}
}

func (m *Map) sendSeal(cell string, seal nodepb.Seal) {
	m.k.SendLetter(&nodepb.Letter{To: cell, Body: &nodepb.Letter_Seal{Seal: seal}, Rescue: m.k.Rescue()})
}
