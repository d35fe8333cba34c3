package grain

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A handler that changes nothing stored needs no append, but it may still have effects: a call to viewers, or a
// transient entity that goes on to another group. If the reply were lost and the shard then crashed, the sender would
// repeat the command, and the effects would come twice. So they stay in the group until there can be no such repeat:
// either the sender says that it has heard the reply, or an append has stored the command's receipt after all.

// hearWithin is how long effects wait for a sender before the group appends.
const hearWithin = 250 * time.Millisecond

type unheardReply struct {
	// storedBy is the append that will hold the receipt.
	storedBy Ticket
	heard    bool
	at       time.Time
}

// unheard numbers the unstored replies that have effects. Those up to settled can no longer be repeated.
type unheard struct {
	settled uint64
	replies []unheardReply
}

func (u *unheard) last() uint64 { return u.settled + uint64(len(u.replies)) }

// AwaitHearing holds back all that the grain does from now on, until a sender has heard the reply with this serial.
func (k *Kernel) AwaitHearing() *nodepb.Serial {
	u := &k.unheard
	u.replies = append(u.replies, unheardReply{storedBy: k.journal.open, at: k.Now})
	k.outbox.feed.reply = u.last()
	return &nodepb.Serial{Epoch: k.Epoch, Count: u.last()}
}

func (k *Kernel) receiveHeard(heard *nodepb.Heard) {
	u := &k.unheard
	for _, reply := range heard.GetReplies() {
		if n := reply.GetCount(); reply.GetEpoch() == k.Epoch && n > u.settled && n <= u.last() {
			u.replies[n-u.settled-1].heard = true
		}
	}
}

// settleReplies returns when it must next be called, or zero.
func (k *Kernel) settleReplies() (wakeAt time.Time) {
	u := &k.unheard
	for len(u.replies) > 0 && (u.replies[0].heard || k.IsStored(u.replies[0].storedBy)) {
		u.settled, u.replies = u.settled+1, u.replies[1:]
	}
	if len(u.replies) == 0 || u.replies[0].storedBy < k.journal.open {
		return time.Time{}
	}
	if overdueAt := u.replies[0].at.Add(hearWithin); k.Now.Before(overdueAt) {
		return overdueAt
	}
	k.Commit()
	return time.Time{}
}

// A rule may change both kinds of state, as a turret does that uses up a round and spawns a transient shell. If the
// shell left the group and a crash then gave the round back, the rule would have taken effect in part. So such a rule's
// changes are stored before anything transient leaves.

// ChangeCount counts changes, by which to tell what a piece of code has done.
type ChangeCount struct{ Stored, Transient uint64 }

// Changed counts the changes so far.
func (k *Kernel) Changed() ChangeCount { return k.changed }

// TouchTransient says that a transient entity has changed, or is being sent a command.
func (k *Kernel) TouchTransient() { k.changed.Transient++ }

// NoteCause says that all that has changed since a count belongs together.
func (k *Kernel) NoteCause(since ChangeCount) {
	if k.changed.Transient != since.Transient && k.changed.Stored != since.Stored {
		k.causesStoredBy = k.journal.open
	}
}

// effectGate returns what an effect on another grain must wait for, and commits its causes.
func (k *Kernel) effectGate() gate {
	if k.causesStoredBy == k.journal.open {
		k.Commit()
	}
	g := k.outbox.mail.gate
	g.reply = k.unheard.last()
	return g
}

// SendEffect is Send for a message that changes another grain.
func (k *Kernel) SendEffect(envelope *nodepb.Envelope) {
	k.outbox.effects.gate = k.effectGate()
	k.outbox.effects.push(envelope)
}

// TouchLazily says that something has changed that the next append must hold, but that is worth no append of its own.
func (k *Kernel) TouchLazily() {
	k.journal.lazy = true
	k.checkFenceLater()
}

// HasChangesDue reports whether an append is due that has yet to leave.
func (k *Kernel) HasChangesDue() bool { return k.journal.dirty() }

// Due is what a grain is due to store.
type Due struct {
	changed      ChangeCount
	committed    bool
	checkpointAt time.Time
	mail, feed   Ticket
}

// SaveDue returns what is due now, for RestoreDue.
func (k *Kernel) SaveDue() Due {
	return Due{k.changed, k.journal.committed, k.journal.checkpointAt, k.outbox.mail.needs, k.outbox.feed.needs}
}

// RestoreDue takes back every Touch and Commit since SaveDue, because the changes have been undone. Both calls must
// come within one call of the shell's.
func (k *Kernel) RestoreDue(saved Due) {
	k.changed = saved.changed
	k.journal.committed, k.journal.checkpointAt = saved.committed, saved.checkpointAt
	k.outbox.mail.needs, k.outbox.feed.needs = saved.mail, saved.feed
}
