package grain

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// checkpointDelay is how long a change that nobody waits for may stay unstored.
	checkpointDelay = time.Second
	// stallAfter is how long an append may be outstanding before the grain refuses to add to it.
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
	// sentAt is when the last append left, and provedAt when the last that is stored did.
	sentAt, provedAt time.Time
	urgent           bool
	checkpointAt     time.Time

	snapshotBytes, laterBytes int
}

func (j *journal) outstanding() bool { return j.stored < j.open-1 }

func (j *journal) dirty() bool { return j.urgent || !j.checkpointAt.IsZero() }

func (j *journal) clean() bool { return !j.dirty() && !j.outstanding() }

// covering returns the append that holds all changes so far.
func (j *journal) covering() Ticket {
	if j.dirty() {
		return j.open
	}
	return j.open - 1
}

func (j *journal) due(now time.Time) bool {
	return !j.outstanding() && (j.urgent || j.dirty() && !now.Before(j.checkpointAt))
}

func (j *journal) wakeAt() time.Time {
	if j.outstanding() {
		return time.Time{}
	}
	return j.checkpointAt
}

func (j *journal) replayed(bytes int) {
	if j.snapshotBytes == 0 {
		j.snapshotBytes = bytes + recordOverhead
	} else {
		j.laterBytes += bytes + recordOverhead
	}
}

func (j *journal) acknowledge(seq uint64) {
	j.stored, j.lastSeq, j.provedAt = j.open-1, seq, j.sentAt
}

// Touch says that something has changed that the next checkpoint must store.
func (k *Kernel) Touch() {
	if k.journal.checkpointAt.IsZero() {
		k.journal.checkpointAt = k.Now.Add(checkpointDelay)
	}
}

// Commit appends at once, and holds back all that is sent from now on until that is stored.
// With nothing changed it still proves that no other activation has taken over.
func (k *Kernel) Commit() Ticket {
	k.journal.urgent = true
	k.outbox.mail.needs = k.journal.open
	return k.journal.open
}

// CommitBeforePublish is Commit for a change that viewers must not see unless it is stored.
func (k *Kernel) CommitBeforePublish() {
	k.Commit()
	k.outbox.feed.needs = k.journal.open
}

// Stalled reports whether the journal is not keeping up, or takes no writes.
func (k *Kernel) Stalled() bool {
	return k.journal.outstanding() && k.Now.Sub(k.journal.sentAt) > stallAfter
}

// IsStored reports whether an append is stored.
func (k *Kernel) IsStored(ticket Ticket) bool { return k.journal.stored >= ticket }

func (k *Kernel) collect() *nodepb.Append {
	j := &k.journal
	out := &nodepb.Append{After: j.lastSeq}
	// A claim stays small, so that a fail-over is quick.
	out.Snapshot = k.phase != claiming && j.laterBytes > max(minCompaction, j.snapshotBytes)
	// A blank grain's last record may lapse, so it must stand alone, and so must the claim that follows it.
	last := k.blank() && k.phase == stopping
	out.Snapshot = out.Snapshot || last || k.blank() && k.phase == claiming && j.lastSeq != 0
	scope := Changes
	if out.Snapshot {
		scope, j.snapshotBytes, j.laterBytes = Snapshot, 0, 0
	}
	record := k.record(scope)
	if last {
		out.Lapses = lapses(k.Now, record)
	}
	// Marshalling cannot fail: these messages have no required fields.
	out.Record, _ = record.MarshalVT()
	j.replayed(len(out.Record))
	j.open++
	j.sentAt, j.urgent, j.checkpointAt = k.Now, false, time.Time{}
	return out
}

// lapses returns when a snapshot will say no more than an empty journal does, or zero for never.
func lapses(now time.Time, snapshot *nodepb.Record) time.Time {
	passing := &nodepb.Record{Activity: snapshot.GetActivity(), Receipts: snapshot.GetReceipts(), Horizon: snapshot.GetHorizon()}
	if len(snapshot.GetPlacedEntities().GetNames()) == 0 {
		passing.PlacedEntities = snapshot.GetPlacedEntities()
	}
	at := now
	for _, ward := range snapshot.GetChildren() {
		if ward.GetActivity() == vacant {
			passing.Children, at = append(passing.Children, ward), now.Add(nodepb.TombstoneLife)
		}
	}
	if passing.SizeVT() != snapshot.SizeVT() {
		return time.Time{}
	}
	for _, receipt := range passing.GetReceipts() {
		if expires := time.Unix(receipt.GetExpires()+1, 0); expires.After(at) {
			at = expires
		}
	}
	return at
}
