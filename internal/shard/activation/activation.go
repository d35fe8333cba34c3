// Package activation is the core that takes one grain through its time on a shard: it is restored, takes mail,
// and ends by going idle, by migrating or by being fenced. Real shards and simulated ones both run it.
// It owns no goroutine, socket, lock or clock, and does not know where the grain belongs.
package activation

import (
	"bytes"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/directory"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group"
	"github.com/ambit-net/ambit/internal/world/space"
)

// fencedBackoff is the End.Backoff of an activation that another has replaced.
const fencedBackoff = 100 * time.Millisecond

// NewGrain makes the grain that a key names.
func NewGrain(key space.Key, env grain.Env) (grain.Grain, error) {
	if key.Kind == space.DirectoryGrain {
		return directory.New(key, env), nil
	}
	return group.New(key, env)
}

// Core is one activation. Its shell begins with Resume or Restore, and calls Flush after each call or run of calls.
type Core struct {
	grain grain.Grain
	// lastSeq is the end of the grain's journal, as far as this activation knows.
	lastSeq uint64
	end     *End

	restored, claimed, appending, migrating bool
	needsFenceCheck, checkingFence          bool
	// checkedFrom is what lastSeq was when the fence check began.
	checkedFrom uint64
	// askedCheck is a fence check that the grain has asked for, and reading the one that the shell is making for it.
	askedCheck, reading grain.FenceCheck
}

// Effects is what the shell must do.
type Effects struct {
	// Send holds messages in the order in which they must leave. The slice holds until the next call.
	Send []*nodepb.Envelope
	// Append is answered with Stored or Fenced. Claim marks the activation's first.
	Append *nodepb.Append
	Claim  bool
	// CheckFence asks where the journal ends, and is answered with FenceChecked.
	CheckFence bool
	// WakeAt is when to call Flush if nothing happens sooner. Zero means never.
	WakeAt time.Time
	// End is set once the activation is over.
	End *End
}

// End says how an activation is over.
type End struct {
	// GrainState is for the next owner's Resume, if the grain migrates. Otherwise the shell retires the activation.
	GrainState []byte
	// Backoff is how long to wait before retiring it, so that mail cannot restart a failing grain in a tight loop.
	Backoff time.Duration
	Fenced  bool
}

// New returns the activation of a grain that has not been restored.
func New(g grain.Grain) *Core { return &Core{grain: g} }

// Resume restores the grain from the state with which it migrated. It reports false if there is no such state.
// The shell then loads the journal and calls Restore.
func (c *Core) Resume(now time.Time, grainState []byte) bool {
	state := &nodepb.GrainState{}
	if state.UnmarshalVT(grainState) != nil || state.State == nil {
		return false
	}
	c.Restore(now, []*nodepb.Record{state.State}, state.LastSeq)
	return true
}

// Restore hands over the journal's records, from its last snapshot on, and its last sequence.
func (c *Core) Restore(now time.Time, records []*nodepb.Record, lastSeq uint64) {
	if c.end == nil {
		c.restored, c.lastSeq = true, lastSeq
		c.grain.Restore(now, records, lastSeq)
	}
}

// Stored says that the outstanding append is in the journal, at seq.
func (c *Core) Stored(now time.Time, seq uint64) {
	if c.end == nil {
		c.appending, c.lastSeq = false, seq
		c.grain.Stored(now, seq)
	}
}

// Fenced says that another activation has appended to the journal. Whatever this one has not stored is dropped.
func (c *Core) Fenced() {
	if c.end == nil {
		c.end = &End{Backoff: fencedBackoff, Fenced: true}
	}
}

// Migrate has the grain store everything and stop. A grain that is still loading has nothing to pass on.
func (c *Core) Migrate(now time.Time) {
	switch {
	case c.end != nil:
	case c.restored:
		c.migrating = true
		c.grain.Migrate(now)
	default:
		c.end = &End{}
	}
}

// RequireFenceCheck is for a shard that may have been taken for dead, and its grains taken over.
//
// A replaced activation normally finds out when its next append fails. One that has nothing to write would never
// find out, and would answer from stale state for ever. So it takes no more mail until it has looked where
// the journal ends.
func (c *Core) RequireFenceCheck() { c.needsFenceCheck = true }

// FenceChecked says where the journal ended.
func (c *Core) FenceChecked(found uint64) {
	check := c.reading
	c.checkingFence, c.reading = false, 0
	// An append that began meanwhile may have moved the end, and is a fence check in itself.
	appended := c.appending || c.lastSeq != c.checkedFrom
	if found != c.checkedFrom && !appended {
		c.Fenced()
	} else if found == c.checkedFrom && check != 0 {
		c.grain.FenceChecked(check)
	}
}

// TakesMail reports whether the shell may call Receive. Other mail stays in the mailbox, for later or for a successor.
func (c *Core) TakesMail() bool {
	return c.restored && c.end == nil && !c.migrating && !c.needsFenceCheck && !c.checkingFence
}

// Receive hands the grain a message.
func (c *Core) Receive(now time.Time, envelope *nodepb.Envelope) { c.grain.Receive(now, envelope) }

// LastSeq is the end of the journal, as far as this activation knows.
func (c *Core) LastSeq() uint64 { return c.lastSeq }

// Stats returns the grain's figures.
func (c *Core) Stats() grain.Stats { return c.grain.Stats() }

// Flush has the grain do what is due, and returns what the shell must do.
func (c *Core) Flush(now time.Time) Effects {
	if c.end != nil || !c.restored {
		return Effects{End: c.end}
	}
	asked := c.grain.Flush(now)
	effects := Effects{Send: asked.Send, WakeAt: asked.WakeAt}
	if asked.Append != nil {
		// The append outlasts this call, and the grain uses its buffer again.
		write := *asked.Append
		write.Record = bytes.Clone(write.Record)
		effects.Append, effects.Claim = &write, !c.claimed
		c.appending, c.claimed = true, true
		c.askedCheck = 0
	}
	c.askedCheck = max(c.askedCheck, asked.FenceCheck)
	switch {
	case asked.Stopped:
		c.end = &End{}
		if c.migrating && asked.GrainState != nil {
			c.end.GrainState, _ = asked.GrainState.MarshalVT()
		}
		effects.End = c.end
	case c.checkingFence || c.reading != 0 || c.appending:
	case c.needsFenceCheck || c.askedCheck != 0:
		// The grain's own checks hold back only its output, and not its mail.
		c.checkingFence, c.reading = c.needsFenceCheck, c.askedCheck
		c.needsFenceCheck, c.askedCheck = false, 0
		c.checkedFrom = c.lastSeq
		effects.CheckFence = true
	}
	return effects
}
