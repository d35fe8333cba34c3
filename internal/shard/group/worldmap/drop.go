package worldmap

import (
	"slices"
	"strconv"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/shard/group/handover"
)

// A drop divides an instance's life in two. All that was in it before is destroyed, however fast it
// moves, and all that comes later is kept. A drop takes two steps:
//
//  1. The map seals itself and every occupied cell, and any cell that becomes active meanwhile. A sealed group
//     destroys what it holds, and makes arrivals wait. It marks the hand-overs that it has under way to other groups
//     of the instance, so that their targets destroy the entities, and only then acknowledges its seal.
//  2. The instance is now empty. The map forgets its placed entities, and opens the seals.

// dropKey keeps a repeat of the command, or a late copy of its query, from deleting the instance's next life.
func dropKey(envelope *nodepb.Envelope) string {
	query := envelope.GetQuery()
	if query.GetKey() != "" {
		return dedup.UserKey(query.GetUser(), query.GetKey())
	}
	return dedup.UserKey(envelope.GetFrom(), strconv.FormatUint(query.GetNumber(), 10))
}

// Drop takes a query that is answered once the instance has been emptied.
func (m *Map) Drop(query *nodepb.Envelope) {
	key := dropKey(query)
	i := slices.IndexFunc(m.dropQueries, func(other *nodepb.Envelope) bool { return dropKey(other) == key })
	if i >= 0 {
		m.dropQueries[i] = query
	} else if len(m.dropQueries) < maxQueries {
		m.dropQueries = append(m.dropQueries, query)
	}
}

func (m *Map) beingDropped() bool { return m.k.Sealed() || m.k.Pending().Seals > 0 }

func (m *Map) advanceDrop() {
	if !m.beingDropped() {
		m.dropQueries = slices.DeleteFunc(m.dropQueries, m.answerIfDropped)
		if len(m.dropQueries) > 0 {
			m.Seal.close()
			m.sendSeals(nodepb.Seal_SEAL_CLOSED)
		}
	}
	if !m.k.Sealed() {
		return
	}
	// Until the seals open nothing comes in, so one drop serves all who have asked by then.
	for _, query := range m.dropQueries {
		if !m.Dedup.Remembers(dropKey(query)) {
			m.Dedup.Remember(dropKey(query))
			m.k.Commit()
		}
	}
	if m.k.Pending().Seals > 0 || m.Seal.clearing() {
		return
	}
	clear(m.made)
	m.digest, m.k.Unsaved.PlacedEntities = 0, &nodepb.PlacedEntities{Reset_: true}
	m.planned, m.todo = false, nil
	m.opening = len(m.openQueries) > 0
	m.k.SetSeal(nodepb.Seal_SEAL_OPEN)
	m.sendSeals(nodepb.Seal_SEAL_OPEN)
	m.advanceDrop()
}

func (m *Map) answerIfDropped(query *nodepb.Envelope) bool {
	dropped := m.Dedup.Remembers(dropKey(query))
	if dropped {
		m.k.Answer(query, &nodepb.QueryResult{})
	}
	return dropped
}

func (m *Map) sendSeals(seal nodepb.Seal) {
	for _, cell := range m.k.Children.Occupied() {
		m.sendSeal(cell, seal)
	}
}

func (m *Map) sendSeal(cell string, seal nodepb.Seal) {
	m.k.SendLetter(&nodepb.Letter{To: cell, Body: &nodepb.Letter_Seal{Seal: seal}})
}

// Seal is any group's part in a drop. The kernel stores whether the seal is closed.
type Seal struct {
	k         *grain.Kernel
	store     *entity.Store
	handovers *handover.Manager
}

func NewSeal(k *grain.Kernel, store *entity.Store, handovers *handover.Manager) *Seal {
	return &Seal{k, store, handovers}
}

// Take reports whether a cell has done what its map's letter asks. If not, the letter comes again later.
func (s *Seal) Take(seal nodepb.Seal) bool {
	if seal == nodepb.Seal_SEAL_CLOSED {
		s.close()
	}
	if s.clearing() {
		return false
	}
	if seal == nodepb.Seal_SEAL_OPEN {
		s.k.SetSeal(nodepb.Seal_SEAL_OPEN)
	}
	return true
}

func (s *Seal) close() {
	s.k.SetSeal(nodepb.Seal_SEAL_CLOSED)
	s.Clear()
}

// Clear destroys the group's entities, and runs no hooks. It leaves those that a transaction has locked to Advance.
func (s *Seal) Clear() {
	for _, e := range slices.Collect(s.store.All()) {
		if e.Lock() == nil {
			s.handovers.Discard(e)
			s.k.CommitBeforePublish()
		}
	}
}

// Advance destroys what a sealed group has had to keep for transactions, once they have ended.
func (s *Seal) Advance() {
	if s.k.Sealed() && s.store.Len() > 0 && s.k.EnsureActive() {
		s.Clear()
	}
}

// clearing reports whether a sealed group still has a locked entity, or a hand-over under way within the instance, or the
// directory has yet to hear of what the group destroyed. It does not wait for another map, which may be sealed and waiting too.
func (s *Seal) clearing() bool {
	if s.k.Sealed() && s.store.Len() > 0 {
		return true
	}
	for letter := range s.k.PendingLetters() {
		toDirectory := letter.GetLocation() != nil || letter.GetIndexEntry() != nil
		if s.k.Dooms(letter) || toDirectory && !letter.GetLazy() {
			return true
		}
	}
	return false
}
