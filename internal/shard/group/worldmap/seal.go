package worldmap

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/shard/group/handover"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Seal is any group's part in a drop. The kernel stores whether the seal is closed, and with which rescue.
type Seal struct {
	k         *grain.Kernel
	store     *entity.Store
	handovers *handover.Manager
}

func NewSeal(k *grain.Kernel, store *entity.Store, handovers *handover.Manager) *Seal {
	return &Seal{k, store, handovers}
}

// Take reports whether a cell has done what its map's letter asks. If not, the letter comes again later.
func (s *Seal) Take(letter *nodepb.Letter) bool {
	if letter.GetSeal() == nodepb.Seal_SEAL_CLOSED {
		s.k.CloseSeal(letter.GetRescue())
	}
	// Otherwise an entity that has arrived since the last Advance could pass for one that must stay.
	s.Advance()
	if s.clearing() {
		return false
	}
	if letter.GetSeal() == nodepb.Seal_SEAL_OPEN {
		s.open()
	}
	return true
}

// open also sends on the rescued entities that have crossed a border while the seal kept them here.
func (s *Seal) open() {
	s.k.OpenSeal()
	for e := range s.store.All() {
		s.handovers.CheckLater(e)
	}
}

// fate is what a drop does with an entity.
type fate uint8

const (
	destroyed fate = iota
	// undecided entities wait for a transaction.
	undecided
	rescued
)

func (s *Seal) fateOf(e *entity.Entity) fate {
	found := destroyed
	if s.k.Rescue() == nil {
		if e.Lock() != nil {
			found = undecided
		}
		return found
	}
	for ; e != nil; e = s.store.Parent(e) {
		if e.Owner != "" {
			// A lock travels with its entity, so a rescue need not wait for it.
			return rescued
		}
		if e.Lock() != nil {
			// The transaction may give the entity an owner, which would rescue what is attached to it too.
			found = undecided
		}
	}
	return found
}

// Clear evicts the entities that the drop rescues, destroys the others, and runs no hooks. It leaves those
// that wait for a transaction to Advance.
func (s *Seal) Clear() {
	for _, e := range slices.Collect(s.store.All()) {
		if e.Gone() {
			continue
		}
		switch s.fateOf(e) {
		case destroyed:
			s.handovers.Discard(e)
			s.k.CommitBeforePublish()
		case rescued:
			if parent := s.store.Parent(e); parent == nil || s.fateOf(parent) != rescued {
				s.handovers.Evict(e, s.k.Rescue())
			}
		case undecided:
		}
	}
}

// Advance clears what has come into a sealed group, or was kept for a transaction that has now ended.
func (s *Seal) Advance() {
	if s.k.Sealed() && s.store.Len() > 0 && s.k.EnsureActive() {
		s.Clear()
	}
}

// clearing reports whether a sealed group still has an entity to destroy, or a hand-over under way within the instance
// or to the map of its evictions, or the directory has yet to hear of all that. It does not wait for another
// instance, which may be sealed and waiting too.
func (s *Seal) clearing() bool {
	if s.k.Sealed() {
		for e := range s.store.All() {
			if s.fateOf(e) != rescued {
				return true
			}
		}
	}
	for letter := range s.k.PendingLetters() {
		toDirectory := letter.GetLocation() != nil || letter.GetIndexEntry() != nil
		if s.k.Dooms(letter) || s.evicts(letter) || toDirectory && !letter.GetLazy() {
			return true
		}
	}
	return false
}

func (s *Seal) evicts(letter *nodepb.Letter) bool {
	if letter.GetHandover() == nil || s.k.Rescue().GetMap() == "" {
		return false
	}
	to, _ := space.ParseKey(letter.GetTo())
	return to.Map == s.k.Rescue().GetMap()
}
