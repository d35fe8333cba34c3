// Package grain is what all grains share. It knows nothing of what a grain's state means, and owns no
// goroutine, socket, lock or clock: a shell carries its effects out.
//
// A Kernel makes a Grain of a StateMachine, and gives it:
//   - a journal that fences out a replaced activation (journal.go),
//   - output that waits until what it tells of is stored (outbox.go),
//   - letters to other grains that arrive once despite crashes (letters.go sends, inbox.go receives),
//   - ways to do without an append where nothing stored has changed (fence.go, unstored.go, invitations.go),
//   - a parent grain that activates it again after a crash (children.go).
package grain

import (
	"log/slog"
	"time"

	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
)

// Grain is one activation of a group or a directory partition. Its shell makes one call at
// a time, begins with Restore, and calls Flush after each call or after a run of them.
// A grain owns the messages that it is given.
type Grain interface {
	// Restore gives the journal's records, from its last snapshot on, and its last sequence.
	// After a migration, the GrainState serves as a journal of one record.
	Restore(now time.Time, records []*nodepb.Record, lastSeq uint64)
	// Receive gives a message.
	Receive(now time.Time, envelope *nodepb.Envelope)
	// Stored says that the outstanding append is in the journal, at seq. The shell retries an append until it
	// knows the outcome. If another activation has appended first, the shell drops the grain.
	Stored(now time.Time, seq uint64)
	// FenceChecked says that the journal still ended with this activation's last append, when read for that check.
	FenceChecked(check FenceCheck)
	// Migrate asks the grain to store everything and stop, so that another shard can run it.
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
	// FenceCheck, unless zero, asks the shell to read where the journal ends. It needs no answer if an append follows.
	FenceCheck FenceCheck
	// WakeAt is when to call Flush if nothing happens sooner. Zero means never.
	WakeAt time.Time
	// Stopped means that all is stored and the grain is finished, because it migrates or was idle.
	Stopped bool
	// GrainState comes with Stopped after Migrate, for the successor.
	GrainState *nodepb.GrainState
}

// Stats describes an activation. Counters start from zero with each activation.
type Stats struct {
	Entities  int
	Ticks     uint64
	HandOvers uint64
	// SkippedTicks counts those that game logic missed because an earlier one overran.
	SkippedTicks, Panics uint64
}

// Env is what a grain needs from its shard.
type Env struct {
	World *world.World
	// NewID returns an entity id that has never been used. It does not block.
	NewID func() uint64
	Log   *slog.Logger
	// Memory and Rules may be nil.
	Memory memory.Source
	Rules  RuleWatch
}
