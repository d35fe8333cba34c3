package entity

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// tombstoneLifetime is how long a group remembers where an entity went, once the directory knows too.
const tombstoneLifetime = 20 * time.Second

// Tombstone is what a group remembers of an entity that has left. MovedTo is the forwarding address for
// commands, and is empty if the entity was destroyed.
type Tombstone struct {
	*nodepb.Gone
	// At is when the entity left or, once Reported is set, when the feeds were told.
	At       time.Time
	Reported bool
	// Last is the state of an entity that left just after an event, since a follower needs both together.
	Last *nodepb.Entity
}

type tombstones struct {
	tombstoneByID map[uint64]*Tombstone
	// Tombstones is oldest first. It may still hold some whose entity has come back.
	Tombstones []*Tombstone
}

// Tombstone returns nil for an entity that is here, or that has not left lately.
func (s *Store) Tombstone(id uint64) *Tombstone { return s.tombstoneByID[id] }

// TombstoneOfHandover returns the tombstone that was left when an entity was put in a letter. It returns
// nil if the entity has come back since, even if it has then left again.
func (s *Store) TombstoneOfHandover(sent *nodepb.Entity) *Tombstone {
	if t := s.tombstoneByID[sent.GetId()]; t != nil && t.GetGeneration()+1 == sent.GetHeader().GetGeneration() {
		return t
	}
	return nil
}

// AddTombstone takes an empty target for an entity that was destroyed.
func (s *Store) AddTombstone(id, generation uint64, target string) *Tombstone {
	if s.tombstoneByID == nil {
		s.tombstoneByID = map[uint64]*Tombstone{}
	}
	s.expireTombstones()
	t := &Tombstone{Gone: &nodepb.Gone{Id: id, Generation: generation, MovedTo: target}, At: s.k.Now}
	s.tombstoneByID[id] = t
	s.Tombstones = append(s.Tombstones, t)
	return t
}

func (s *Store) expireTombstones() {
	for len(s.Tombstones) > 0 && s.k.Now.Sub(s.Tombstones[0].At) > tombstoneLifetime {
		t := s.Tombstones[0]
		s.Tombstones[0], s.Tombstones = nil, s.Tombstones[1:]
		if s.tombstoneByID[t.GetId()] != t {
			continue
		}
		if directoryLags, _ := s.k.HasLettersAbout(t.GetId()); directoryLags {
			t.At, s.Tombstones = s.k.Now, append(s.Tombstones, t)
		} else {
			delete(s.tombstoneByID, t.GetId())
		}
	}
}
