// Package grain is what all grains share: a journal that fences, output that waits until what it
// tells of is stored, letters that arrive despite crashes, and keepers that wake their wards.
// It owns no goroutine, socket, lock or clock. A shell carries its effects out.
package grain

import (
	"log/slog"
	"time"

	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
)

// Grain is one activation of a group, a map or a directory partition. Its shell makes one call at
// a time, begins with Restore, and calls Flush after each call or after a run of them.
// A grain takes over the messages that it is given.
type Grain interface {
	// Restore hands over the journal's records, from its last snapshot on, and its last sequence.
	// The state of a Parcel serves as a journal of one record.
	Restore(now time.Time, records []*nodepb.Record, lastSeq uint64)
	// Receive hands over a message.
	Receive(now time.Time, envelope *nodepb.Envelope)
	// Stored says that the outstanding append is in the journal, at seq. The shell retries an append
	// until it knows. If another activation has appended first, the shell drops the grain.
	Stored(now time.Time, seq uint64)
	// Migrate asks the grain to store everything and stop, so that another node can take it.
	// The shell keeps later messages for the successor.
	Migrate(now time.Time)
	// Flush does what is due and returns what the shell must do. The result holds until the next call.
	Flush(now time.Time) Effects
	// Stats may be called at any time.
	Stats() Stats
}

// Effects is what a shell must do for a grain.
type Effects struct {
	// Send holds messages in the order in which they must leave. They share no memory that changes.
	Send []*nodepb.Envelope
	// Append is never set while an earlier one is outstanding.
	Append *nodepb.Append
	// WakeAt is when to call Flush if nothing happens sooner. Zero means never.
	WakeAt time.Time
	// Stopped means that all is stored and the grain is finished, because it yielded or was idle.
	Stopped bool
	// GrainState comes with Stopped after a Yield, for the successor.
	GrainState *nodepb.GrainState
}

// Stats describes an activation. Counters start from zero with it.
type Stats struct {
	Entities  int
	Ticks     uint64
	HandOvers uint64
	// SkippedTicks counts those that game logic missed because an earlier one overran.
	SkippedTicks, Panics uint64
}

// Env is what a grain needs from its node.
type Env struct {
	World *world.World
	// NewID returns an entity id that has never been used. It does not block.
	NewID func() uint64
	Log   *slog.Logger
	// Memory and Rules may be nil.
	Memory memory.Source
	Rules  RuleWatch
}
