// Package nodepb holds what nodes say to each other and what they store. Most of it is generated from
// proto/ambit/node, whose comments describe the protocol. It does no I/O.
package nodepb

import (
	"slices"
	"time"
)

// ClusterLevel is this build's version of what nodes say to each other and of what they store.
// A node opens whatever earlier levels have stored, but serves only beside nodes of its own level.
// Raise it in any release whose messages or records the release before would misread.
const ClusterLevel = 2

// Gateways and grains must agree on these.
const (
	// PageSize is how many entities one answer to a list query holds at most.
	PageSize = 500
	// RenewSessionsEvery is how often a gateway tells the directory which players it holds.
	RenewSessionsEvery = time.Second
	// TombstoneLife is how long a node remembers that something is gone. A late message about the
	// thing would otherwise bring it back.
	TombstoneLife = 10 * time.Minute
)

// Append is one write to a grain's journal.
type Append struct {
	// After is the sequence that the journal must end with, or zero if it must be empty.
	After uint64
	// Record is an encoded Record. It may be empty, and of any size.
	Record []byte
	// Snapshot means that earlier records may be trimmed.
	Snapshot bool
	// Lapses, unless zero, is when this snapshot may be trimmed too. The fence holds without it: an old
	// writer names a sequence that is not there, and one that found no journal has missed nothing.
	Lapses time.Time
}

// Members returns the entities of a hand-over, and the headers of those that a crash has taken from it.
func (x *Handover) Members() []*Entity {
	if len(x.GetLost()) == 0 {
		return x.GetEntities()
	}
	return slices.Concat(x.GetEntities(), x.GetLost())
}

// Leased reports whether the directory keeps the location only in memory, and only while it is renewed.
func (x *Location) Leased() bool { return x.GetTransient() && !x.GetTracked() }

// Leased reports whether the directory keeps the entry only in memory, and only while it is renewed.
func (x *IndexEntry) Leased() bool { return x.GetTransient() && !x.GetTracked() }
