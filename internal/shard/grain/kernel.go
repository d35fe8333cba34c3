package grain

import (
	"maps"
	"slices"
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
	// Handle takes any message that is not the kernel's own.
	Handle(envelope *nodepb.Envelope)
	// ReceiveLetter takes a letter, or returns false to get it again later. Only the directory gets repeats.
	ReceiveLetter(letter *nodepb.Letter) bool
	// LetterDelivered says that the receiver of one of this grain's letters has stored it.
	LetterDelivered(letter *nodepb.Letter)
	// Advance does what is due, and returns when something next will be, or zero.
	// With last set, it must send all that it has kept back.
	Advance(last bool) time.Time
	// Collect fills a record, after which nothing counts as changed. A record of Changes starts as Kernel.Unsaved.
	Collect(record *nodepb.Record, scope Scope)
	// Activity returns idle or vacant if the grain may leave memory, and otherwise active.
	Activity() nodepb.Activity
	Stats() Stats
}

// Scope says what a record must hold.
type Scope uint8

const (
	// Changes is what has changed since the last record.
	Changes Scope = iota
	// Snapshot is all that is stored.
	Snapshot
	// Everything includes what is transient. It is for a migration, never for the journal.
	Everything
)

type phase uint8

const (
	claiming phase = iota // until the first append is stored
	running
	stopping // until the last append is stored
	stopped
)

// Kernel makes a Grain of a StateMachine.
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
	// Skew is how far this shard's clock is ahead of the sender's, travel included, while a letter is received.
	Skew time.Duration
	// Unsaved is the next record of changes, as far as it is known. Whoever adds to it must call Touch or Commit.
	Unsaved *nodepb.Record

	machine   StateMachine
	phase     phase
	migrating bool
	backlog   []waiting
	usedAt    time.Time
	journal   journal
	fence     fence
	outbox    outbox
	unheard   unheard
	guests    guests
	letters   letters
	inbox     inbox
	rules     runningRules
	sealed    bool
	rescue    *nodepb.Rescue
	changed   ChangeCount
	// causesStoredBy is the append that holds the last rule to have changed both stored and transient state.
	causesStoredBy Ticket
	// sealStoredBy is the append that holds the last change of the seal.
	sealStoredBy Ticket
	// activity and opened are what the grain last told its parent.
	activity nodepb.Activity
	opened   bool
}

// NewKernel returns a kernel that waits for Restore.
func NewKernel(key space.Key, env Env, machine StateMachine) *Kernel {
	if env.Rules == nil {
		env.Rules = unwatched{}
	}
	return &Kernel{
		Env: env, Key: key, Name: key.String(), machine: machine, Unsaved: &nodepb.Record{},
		Children: Children{all: map[string]child{}, active: map[string]bool{}},
		journal:  journal{open: 1},
		letters:  letters{byName: map[string]*peer{}, byEntity: map[uint64]Tally{}},
		guests:   guests{byName: map[string]*nodepb.Guest{}},
		inbox:    inbox{last: map[string]*nodepb.Delivered{}},
	}
}

// Restore ends with a commit, which is the claim.
func (k *Kernel) Restore(now time.Time, records []*nodepb.Record, lastSeq uint64) {
	k.Now, k.usedAt = now, now
	for _, record := range records {
		k.journal.countBytes(record.SizeVT())
		k.apply(record)
	}
	k.journal.lastSeq = lastSeq
	k.Commit()
}

// Replay is Restore for a reader that will not run the grain. It returns what the records come to, as one
// snapshot. The clock stands at 1970, so that nothing has expired.
func (k *Kernel) Replay(records []*nodepb.Record) *nodepb.Record {
	k.Restore(time.Unix(0, 0), records, 0)
	return k.collect(Everything)
}

func (k *Kernel) Stored(now time.Time, seq uint64) {
	k.Now = now
	k.journal.stored, k.journal.lastSeq = k.journal.open-1, seq
	k.journal.fenceCheckedAt = k.journal.sentAt
	k.FenceChecked(k.fence.byAppend)
	if k.phase == claiming {
		k.phase, k.Epoch = running, seq
		k.machine.Start()
		k.retryBacklog()
	}
}

func (k *Kernel) Migrate(now time.Time) { k.Now, k.migrating = now, true }

func (k *Kernel) Stats() Stats { return k.machine.Stats() }

func (k *Kernel) Receive(now time.Time, envelope *nodepb.Envelope) {
	k.Now = now
	switch {
	case k.phase >= stopping:
	case k.mustWait(envelope):
		k.addToBacklog(envelope)
	default:
		k.dispatch(envelope)
	}
}

func (k *Kernel) dispatch(envelope *nodepb.Envelope) {
	switch body := envelope.GetBody().(type) {
	case *nodepb.Envelope_Activate:
		// The shell has loaded the grain to deliver this, which is all that the sender wants.
	case *nodepb.Envelope_Letters:
		k.usedAt = k.Now
		k.receiveLetters(envelope.GetFrom(), body.Letters)
	case *nodepb.Envelope_Delivered:
		k.receiveAck(envelope)
	case *nodepb.Envelope_Challenge:
		k.answerChallenge(envelope.GetFrom(), body.Challenge)
	case *nodepb.Envelope_Invitation:
		k.acceptInvitation(envelope.GetFrom(), body.Invitation)
	case *nodepb.Envelope_Heard:
		k.receiveHeard(body.Heard)
	case *nodepb.Envelope_Settle:
		k.answerSettle(envelope.GetFrom(), body.Settle)
	case *nodepb.Envelope_Settled:
		k.forgetSender(envelope.GetFrom(), body.Settled)
	default:
		k.usedAt = k.Now
		k.machine.Handle(envelope)
	}
}

func (k *Kernel) Flush(now time.Time) Effects {
	k.Now = now
	var effects Effects
	if k.phase == running {
		advanceAt := k.machine.Advance(k.migrating)
		activateAt := k.activateChildren()
		settleAt := k.settleSenders()
		idleAt := k.stopIfIdle()
		effects.WakeAt = deadline.Soonest(now, advanceAt, activateAt, settleAt, idleAt)
		k.renewFenceCheck()
		if k.migrating {
			k.phase = stopping
		}
	}
	hearBy := k.settleReplies()
	if k.phase == stopping && k.hasUnsaved() || k.fence.due(now) && k.journal.lastBytes > maxReadBytes {
		k.Commit()
	}
	if k.journal.due(now) {
		effects.Append = k.nextAppend()
	} else if k.phase != stopped && k.fence.due(now) {
		effects.FenceCheck = k.fence.leave(now)
	}
	if k.phase == running || k.phase == stopping {
		resendAt := k.sendLetters()
		effects.WakeAt = deadline.Soonest(now, effects.WakeAt, resendAt, hearBy, k.journal.wakeAt(), k.fence.wakeAt())
	}
	effects.Send = k.outbox.release(k.Name, k.progress())
	if k.phase == stopping && !k.hasUnsaved() && !k.journal.outstanding() && !k.fence.outstanding() {
		k.phase = stopped
		effects.Stopped, effects.WakeAt = true, time.Time{}
		if k.migrating {
			effects.GrainState = &nodepb.GrainState{State: k.collect(Everything), LastSeq: k.journal.lastSeq}
		}
	}
	return effects
}

func (k *Kernel) hasUnsaved() bool { return k.journal.dirty() || k.journal.lazy }

// apply and collect are inverses, and the only way in and out of a record. A new stored part goes in both.
func (k *Kernel) apply(record *nodepb.Record) {
	if record.GetActivity() != noActivity {
		k.activity, k.opened = record.GetActivity(), record.GetOpened()
	}
	if record.GetSeal() != nodepb.Seal_SEAL_UNSPECIFIED {
		k.sealed, k.rescue = record.GetSeal() == nodepb.Seal_SEAL_CLOSED, record.GetRescue()
	}
	k.letters.apply(record)
	k.guests.apply(k.Now, record)
	for _, last := range record.GetReceived() {
		k.inbox.set(last)
	}
	for _, report := range record.GetChildren() {
		k.Children.set(k.Now, report)
	}
	k.machine.Apply(record)
}

func (k *Kernel) collect(scope Scope) *nodepb.Record {
	record := k.Unsaved
	k.Unsaved = &nodepb.Record{}
	if scope != Changes {
		record = &nodepb.Record{
			Activity: k.activity, Posted: k.letters.snapshot(scope), Received: InKeyOrder(k.inbox.last), Children: k.Children.snapshot(k.Now),
			Opened: k.opened, Rescue: k.rescue,
		}
		if k.sealed {
			record.Seal = nodepb.Seal_SEAL_CLOSED
		}
	}
	if scope == Everything {
		record.Guests = InKeyOrder(k.guests.byName)
	}
	k.machine.Collect(record, scope)
	return record
}

// InKeyOrder returns a map's values. A core's output must not depend on the order of a map.
func InKeyOrder[V any](m map[string]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

// Periodic times a job that repeats while it has work. Its first run is one period after the work appears.
type Periodic struct{ At time.Time }

// Due reports whether the job must run now, and sets At to the time of the next run, or zero.
func (p *Periodic) Due(now time.Time, period time.Duration, hasWork bool) bool {
	if !hasWork {
		p.At = time.Time{}
		return false
	}
	due := !p.At.IsZero() && !now.Before(p.At)
	if due || p.At.IsZero() {
		p.At = now.Add(period)
	}
	return due
}
