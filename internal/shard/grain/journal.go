package grain

import (
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// Two shards may both believe that they run a grain. So every append names the sequence that it follows, and the
// store refuses the append if the journal ends elsewhere. An activation starts by appending a claim, which fences its
// predecessor: that one's next append fails. Any stored append is thus also a fence check, a proof that the
// activation had not been replaced when the append left.

const (
	// checkpointDelay is how long a change that nobody waits for may stay unstored.
	checkpointDelay = time.Second
	// lazyLetterDelay is the same for a change that only copies a lazy letter.
	lazyLetterDelay = 5 * time.Second
	// stallAfter is how long an append may be outstanding before the grain refuses further changes.
	stallAfter = 1500 * time.Millisecond
	// minCompaction is how many bytes of records a small grain collects before it takes a snapshot.
	minCompaction = 32 << 10
	// recordOverhead makes many small records count, since each slows loading.
	recordOverhead = 256
)

// Ticket numbers the appends of an activation.
type Ticket uint64

// journal decides when to append. Changes go into the open append; one other may be outstanding.
type journal struct {
	open, stored Ticket
	lastSeq      uint64
	// sentAt is when the last append left, and fenceCheckedAt when the last that is stored left.
	sentAt, fenceCheckedAt time.Time
	// committed means that the open append must leave at once. Otherwise it leaves at checkpointAt, if that is set.
	committed    bool
	checkpointAt time.Time
	// lazy means that there are changes for the open append which do not make it leave.
	lazy bool
	// lastBytes is the size of the last record.
	lastBytes int
	// The journal's size decides when a snapshot replaces it.
	snapshotBytes, laterBytes int
	// shrunk means that the state has become much smaller than the journal.
	shrunk bool
}

func (j *journal) outstanding() bool { return j.stored < j.open-1 }

func (j *journal) dirty() bool { return j.committed || !j.checkpointAt.IsZero() }

// covering returns the append that holds all changes so far.
func (j *journal) covering() Ticket {
	if j.dirty() {
		return j.open
	}
	return j.open - 1
}

func (j *journal) due(now time.Time) bool {
	return !j.outstanding() && (j.committed || j.dirty() && !now.Before(j.checkpointAt))
}

func (j *journal) wakeAt() time.Time {
	if j.outstanding() {
		return time.Time{}
	}
	return j.checkpointAt
}

func (j *journal) countBytes(bytes int) {
	if j.snapshotBytes == 0 {
		j.snapshotBytes = bytes + recordOverhead
	} else {
		j.laterBytes += bytes + recordOverhead
	}
}

// Touch says that something has changed that the next checkpoint must store.
func (k *Kernel) Touch() { k.touchWithin(checkpointDelay) }

// TouchForLazyLetter is Touch for a change that a crash cannot lose, since its letter is kept by the sender until then.
func (k *Kernel) TouchForLazyLetter() { k.touchWithin(lazyLetterDelay) }

func (k *Kernel) touchWithin(delay time.Duration) {
	k.changed.Stored++
	k.journal.checkpointAt = deadline.Earliest(k.journal.checkpointAt, k.Now.Add(delay))
}

// AppendIsDue reports whether an append will leave with this Flush, so that further changes can go with it at no cost.
func (k *Kernel) AppendIsDue() bool { return k.journal.due(k.Now) }

// Commit appends at once, and makes every later Send wait until that append is stored.
// With nothing changed, it is a fence check.
func (k *Kernel) Commit() Ticket {
	k.changed.Stored++
	k.journal.committed = true
	k.outbox.mail.needs = k.journal.open
	return k.journal.open
}

// CommitBeforePublish is Commit for a change that viewers must not see unless it is stored: Publish waits too.
func (k *Kernel) CommitBeforePublish() { k.outbox.feed.needs = k.Commit() }

// Compact has the next append be a snapshot, which replaces the journal.
func (k *Kernel) Compact() {
	k.journal.shrunk = true
	k.Touch()
}

// IsStored reports whether an append is stored.
func (k *Kernel) IsStored(ticket Ticket) bool { return k.journal.stored >= ticket }

// Stalled reports whether the journal is not keeping up, takes no writes, or cannot be read.
func (k *Kernel) Stalled() bool {
	return k.fence.outstanding() && k.Now.Sub(k.fence.leftAt) > stallAfter
}

// nextAppend closes the open append.
func (k *Kernel) nextAppend() *nodepb.Append {
	j := &k.journal
	// A claim stays small, so that a fail-over is quick.
	compacts := k.phase != claiming && (j.shrunk || j.laterBytes > max(minCompaction, j.snapshotBytes))
	// A vacant group's journal is deleted some time after the group stops. So its last record must stand
	// alone, and so must the claim that follows that record.
	leavesVacant := k.isVacant() && k.phase == stopping
	claimsVacant := k.isVacant() && k.phase == claiming && j.lastSeq != 0
	out := &nodepb.Append{After: j.lastSeq, Snapshot: compacts || leavesVacant || claimsVacant}
	scope := Changes
	if out.Snapshot {
		scope = Snapshot
		j.snapshotBytes, j.laterBytes, j.shrunk = 0, 0, false
	}
	record := k.collect(scope)
	if leavesVacant {
		out.Lapses = lapsesAt(k.Now, record)
	}
	// Marshalling cannot fail: these messages have no required fields.
	out.Record, _ = record.MarshalVT()
	j.countBytes(len(out.Record))
	j.open++
	j.sentAt = k.Now
	j.committed, j.checkpointAt = false, time.Time{}
	j.lazy, j.lastBytes = false, len(out.Record)
	k.fence.byAppend = k.fence.leave(k.Now)
	return out
}

// lapsesAt returns when a snapshot will say no more than an empty journal does, or zero for never.
// It copies the parts that expire or mean nothing. If the copy is smaller, the snapshot has something else too.
func lapsesAt(now time.Time, snapshot *nodepb.Record) time.Time {
	expiring := &nodepb.Record{Activity: snapshot.GetActivity(), Receipts: snapshot.GetReceipts(), Horizon: snapshot.GetHorizon()}
	if len(snapshot.GetPlacedEntities().GetNames()) == 0 {
		expiring.PlacedEntities = snapshot.GetPlacedEntities()
	}
	at := now
	for _, child := range snapshot.GetChildren() {
		if child.GetActivity() == vacant {
			expiring.Children = append(expiring.Children, child)
			at = now.Add(nodepb.TombstoneLife)
		}
	}
	if expiring.SizeVT() != snapshot.SizeVT() {
		return time.Time{}
	}
	for _, receipt := range expiring.GetReceipts() {
		if expires := time.Unix(receipt.GetExpires()+1, 0); expires.After(at) {
			at = expires
		}
	}
	return at
}
