package grain

import (
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// StateMachine is what one kind of grain adds to a Kernel.
type StateMachine interface {
	// Apply replays one stored record.
	Apply(record *nodepb.Record)
	// Start is called once the claim is stored.
	Start()
	// Handle takes any message but letters and their acknowledgements.
	Handle(envelope *nodepb.Envelope)
	// ReceiveLetter takes a letter. If it returns false the letter comes again later. Only the directory gets repeats.
	ReceiveLetter(letter *nodepb.Letter) bool
	// LetterDelivered says that a letter of this grain's has been taken and stored.
	LetterDelivered(letter *nodepb.Letter)
	// Advance does what is due, and returns when something next will be, or zero.
	// With last set, it must send all that it has kept back.
	Advance(last bool) time.Time
	// Collect fills a record, after which nothing counts as changed.
	Collect(record *nodepb.Record, scope Scope)
	// Activity returns the standing with which the grain may leave memory, or awake if it may not.
	Activity() nodepb.Activity
	Stats() Stats
}

// Scope says what a record must hold.
type Scope uint8

// The scopes.
const (
	Changes Scope = iota
	Snapshot
	// Everything includes what is transient. It is for a Parcel, never for the journal.
	Everything
)

type phase uint8

const (
	claiming phase = iota
	running
	stopping
	stopped
)

// Kernel makes a Grain of a Body.
type Kernel struct {
	Env
	Key space.Key
	// Name is Key as text.
	Name string
	// Now is the time of the call under way.
	Now time.Time
	// Epoch is the sequence of this activation's claim.
	Epoch    uint64
	Children Children
	// Skew is how far this node's clock is ahead of that of the letter that is being taken, travel included.
	Skew time.Duration

	body     StateMachine
	phase    phase
	yielding bool
	backlog  []waiting
	usedAt   time.Time
	journal  journal
	outbox   outbox
	post     post
	senders  senders
	seal     seal
	withheld withheld
	standing nodepb.Activity
	// standingChanged is set until the standing is in a record.
	standingChanged bool
}

// NewKernel returns a kernel that waits for Restore.
func NewKernel(key space.Key, env Env, body StateMachine) *Kernel {
	if env.Rules == nil {
		env.Rules = unwatched{}
	}
	return &Kernel{Env: env, Key: key, Name: key.String(), body: body, journal: journal{open: 1}}
}

// Restore implements Grain.
func (k *Kernel) Restore(now time.Time, records []*nodepb.Record, lastSeq uint64) {
	k.Now, k.usedAt = now, now
	for _, record := range records {
		k.journal.replayed(record.SizeVT())
		k.post.apply(record)
		k.senders.apply(record)
		k.seal.apply(record)
		k.Children.apply(now, record)
		if record.GetActivity() != nodepb.Activity_ACTIVITY_UNSPECIFIED {
			k.standing = record.GetActivity()
		}
		k.body.Apply(record)
	}
	k.journal.lastSeq = lastSeq
	k.Commit()
}

// Replay is Restore for a reader that will not run the grain. It returns what the records come to, as one
// snapshot. The clock stands at 1970, so that nothing has expired.
func (k *Kernel) Replay(records []*nodepb.Record) *nodepb.Record {
	k.Restore(time.Unix(0, 0), records, 0)
	return k.record(Everything)
}

// Stored implements Grain.
func (k *Kernel) Stored(now time.Time, seq uint64) {
	k.Now = now
	k.journal.acknowledge(seq)
	if k.phase == claiming {
		k.phase, k.Epoch = running, seq
		k.body.Start()
		k.replayBacklog()
	}
}

// Migrate implements Grain.
func (k *Kernel) Migrate(now time.Time) {
	k.Now, k.yielding = now, true
}

// Stats implements Grain.
func (k *Kernel) Stats() Stats { return k.body.Stats() }

// Receive implements Grain.
func (k *Kernel) Receive(now time.Time, envelope *nodepb.Envelope) {
	k.Now = now
	if k.phase > running {
		return
	}
	if k.mustPutOff(envelope) {
		k.putOff(envelope)
		return
	}
	k.dispatch(envelope)
}

func (k *Kernel) dispatch(envelope *nodepb.Envelope) {
	switch body := envelope.GetBody().(type) {
	case *nodepb.Envelope_Activate:
	case *nodepb.Envelope_Delivered:
		k.delivered(envelope)
	case *nodepb.Envelope_Challenge:
		k.answerChallenge(envelope.GetFrom(), body.Challenge)
	case *nodepb.Envelope_Settle:
		k.answerSettle(envelope.GetFrom(), body.Settle)
	case *nodepb.Envelope_Settled:
		k.forgetSender(envelope.GetFrom(), body.Settled)
	case *nodepb.Envelope_Letters:
		k.usedAt = k.Now
		k.takeLetters(envelope.GetFrom(), body.Letters)
	default:
		k.usedAt = k.Now
		k.body.Handle(envelope)
	}
}

// Flush implements Grain.
func (k *Kernel) Flush(now time.Time) Effects {
	k.Now = now
	var effects Effects
	if k.phase == running {
		effects.WakeAt = deadline.Earliest(k.body.Advance(k.yielding), k.rouseWards(), k.settleSenders(), k.considerResting())
		k.renewProof()
		if k.yielding {
			k.phase = stopping
		}
	}
	if k.phase == stopping && k.journal.dirty() {
		k.Commit()
	}
	if k.journal.due(now) {
		effects.Append = k.collect()
	}
	if k.phase != claiming && k.phase != stopped {
		effects.WakeAt = deadline.Earliest(effects.WakeAt, k.sendLetters(), k.journal.wakeAt())
	}
	effects.Send = k.outbox.release(k.journal.stored)
	if k.phase == stopping && k.journal.clean() {
		k.phase, effects.Stopped, effects.WakeAt = stopped, true, time.Time{}
		if k.yielding {
			effects.GrainState = &nodepb.GrainState{State: k.record(Everything), LastSeq: k.journal.lastSeq}
		}
	}
	return effects
}

func (k *Kernel) record(scope Scope) *nodepb.Record {
	record := &nodepb.Record{}
	if k.standingChanged || scope != Changes {
		record.Activity, k.standingChanged = k.standing, false
	}
	k.post.collect(record, scope)
	k.senders.collect(record, scope)
	k.seal.collect(record, scope)
	k.Children.collect(k.Now, record, scope)
	k.body.Collect(record, scope)
	return record
}
