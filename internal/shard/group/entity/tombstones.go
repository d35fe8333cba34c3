package entity

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
)

// tombstoneLifetime is how long a group remembers where an entity went, once the directory knows too.
const tombstoneLifetime = 20 * time.Second

// Tombstone is what a group remembers of an entity that has left. MovedTo is the forwarding address for
// commands, and is empty if the entity was destroyed.
type Tombstone struct {
	*nodepb.Gone
	// At is when the entity left or, once Reported is set, when the feeds were told.
	At        time.Time
	Reported  bool
	Transient bool
	// LeftAt is zero if the entity left before this activation began.
	LeftAt time.Time
	// Last is the state of an entity that left just after an event, since a follower needs both together,
	// or that was destroyed before its followers may have come.
	Last *nodepb.Entity
}

// Tombstones holds a tombstone for each entity that has lately left.
type Tombstones struct {
	k    *grain.Kernel
	byID map[uint64]*Tombstone
	// All is oldest first. It may still hold some whose entity has come back.
	All []*Tombstone
}

// Get returns nil for an entity that is here, or that has not left lately.
func (ts *Tombstones) Get(id uint64) *Tombstone {
	ts.expire()
	return ts.byID[id]
}

// WasTransient reports whether an entity that has lately left is known to be transient.
func (ts *Tombstones) WasTransient(id uint64) bool {
	t := ts.Get(id)
	return t != nil && t.Transient
}

// OfHandover returns the tombstone that was left when an entity was put in a letter. It returns
// nil if the entity has come back since, even if it has then left again.
func (ts *Tombstones) OfHandover(sent *nodepb.Entity) *Tombstone {
	if t := ts.byID[sent.GetId()]; t != nil && t.GetGeneration()+1 == sent.GetHeader().GetGeneration() {
		return t
	}
	return nil
}

// Add takes an empty target for an entity that was destroyed.
func (ts *Tombstones) Add(id, generation uint64, target string) *Tombstone {
	ts.expire()
	t := &Tombstone{Gone: &nodepb.Gone{Id: id, Generation: generation, MovedTo: target}, At: ts.k.Now}
	ts.byID[id] = t
	ts.All = append(ts.All, t)
	return t
}

func (ts *Tombstones) expire() {
	for len(ts.All) > 0 && ts.k.Now.Sub(ts.All[0].At) > tombstoneLifetime {
		t := ts.All[0]
		ts.All[0], ts.All = nil, ts.All[1:]
		if ts.byID[t.GetId()] != t {
			continue
		}
		if directoryLags := ts.k.PendingAbout(t.GetId()).All > 0; directoryLags {
			t.At, ts.All = ts.k.Now, append(ts.All, t)
		} else {
			delete(ts.byID, t.GetId())
		}
	}
}
