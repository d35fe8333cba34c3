package entity

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A transaction that spans groups locks each of its entities until it has been decided. The lock is part of the
// entity, so it is stored and handed over with the entity, which goes on moving.

// HeldLock is a lock in this group, and how its coordinator is being asked about it.
type HeldLock struct {
	Entity *Entity
	Nonce  uint64
	// AskAt is zero until the group has first looked at the lock.
	AskAt  time.Time
	Asking bool
}

// Current is false once the lock has been released, or has left with its entity.
func (h *HeldLock) Current() bool { return !h.Entity.gone && h.Entity.Lock().GetNonce() == h.Nonce }

// Lock returns the entity's lock, or nil. A lock is replaced and never changed, so records may share it.
func (e *Entity) Lock() *nodepb.Lock { return e.Extra().lock }

// LockCovers reports whether a transaction has the entity, and nothing else may write the field meanwhile.
func (e *Entity) LockCovers(field *schema.Field) bool {
	if e.extra == nil || e.extra.lock == nil {
		return false
	}
	// A reload of the world may have taken the option from a field that the transaction writes.
	writes := func(write *nodepb.Field) bool { return write.GetTag() == field.Tag }
	return field.Transactional || slices.ContainsFunc(e.extra.lock.GetWrites(), writes)
}

// TakeLock locks an entity that has no lock. No rule may be running.
func (s *Store) TakeLock(e *Entity, lock *nodepb.Lock) {
	s.restoreLock(e, lock)
	s.TouchStored(e)
}

func (s *Store) ReleaseLock(e *Entity) {
	e.MutableExtra().lock = nil
	s.TouchStored(e)
}

func (s *Store) restoreLock(e *Entity, lock *nodepb.Lock) {
	if lock != nil && lock.GetNonce() != e.Lock().GetNonce() {
		s.locks = append(s.locks, &HeldLock{Entity: e, Nonce: lock.GetNonce()})
	}
	if lock != nil || e.extra != nil {
		e.MutableExtra().lock = lock
	}
}

// Locks returns the locks that the group's entities have, oldest first.
func (s *Store) Locks() []*HeldLock {
	s.locks = slices.DeleteFunc(s.locks, func(h *HeldLock) bool { return !h.Current() })
	return s.locks
}

// Decode returns a whole entity that is not in the store. With gone set, it is one that has been destroyed.
func (s *Store) Decode(encoded *nodepb.Entity, gone bool) *Entity {
	e := s.New(encoded.GetId(), encoded.GetHeader().GetType())
	// The entity has no place in its table, so decoding must leave the table's index alone.
	e.gone = true
	if err := e.decode(encoded); err != nil {
		s.k.Log.Error("a transaction has an entity that does not fit", "group", s.k.Name, "entity", schema.FormatID(e.ID), "error", err)
	}
	e.gone = gone
	return e
}
