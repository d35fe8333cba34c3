package dedup

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A key with key_for leaves a long receipt, which stays for up to 30 days. Time alone does not keep those few, yet
// an entity's receipts go into each of its hand-overs, and a group's into each of its snapshots. So long receipts have
// a quota. None is ever forgotten early: when the quota is used up, a command with a new long key is refused.

const (
	// MaxLongPerEntity and MaxLongPerGroup count receipts. One that holds a result or a failure may count as several.
	MaxLongPerEntity = 4096
	MaxLongPerGroup  = 1 << 17
	// longUnitBytes is how much of a receipt counts as one.
	longUnitBytes = 128
	// fullSweepEvery bounds what refused commands make a group spend on looking for receipts that have expired.
	fullSweepEvery = time.Minute
)

// longUse is what some long receipts take of a quota. It may still count those that have expired since the last sweep.
type longUse struct {
	units int
	// until is the latest expiry, in Unix seconds.
	until int64
}

// longReceipts does the accounts of a table's long receipts.
type longReceipts struct {
	units    int
	byEntity map[uint64]longUse
}

func (l *longReceipts) add(r *nodepb.Receipt) {
	units := 1 + r.SizeVT()/longUnitBytes
	l.units += units
	if id := r.GetEntity(); id != 0 {
		if l.byEntity == nil {
			l.byEntity = map[uint64]longUse{}
		}
		use := l.byEntity[id]
		l.byEntity[id] = longUse{use.units + units, max(use.until, r.GetExpires())}
	}
}

func (l *longReceipts) takeOut(entity uint64) {
	l.units -= l.byEntity[entity].units
	delete(l.byEntity, entity)
}

// ExpectLong refuses a command whose long receipt would not fit the quotas. The entity is zero for a spawn.
// Otherwise the receipt counts for KeptUntil already, since the command may destroy its entity before it has one.
func (t *Table) ExpectLong(entity uint64, expires int64) *clientpb.Failure {
	if t.checkLongRoom(entity) != nil && !t.k.Now.Before(t.fullSweepAt) {
		t.fullSweepAt = t.k.Now.Add(fullSweepEvery)
		t.sweep()
	}
	failure := t.checkLongRoom(entity)
	if failure == nil {
		t.expectedFor, t.expectedUntil = entity, expires
	}
	return failure
}

func (t *Table) checkLongRoom(entity uint64) *clientpb.Failure {
	const remedy = "wait for some to expire, give a shorter key_for from now on, or put the key on a transact"
	switch {
	case t.long.byEntity[entity].units >= MaxLongPerEntity:
		return clientpb.Failf(clientpb.Code_CODE_RATE_LIMITED, "an entity holds at most %d keys with key_for; %s", MaxLongPerEntity, remedy)
	case t.long.units >= MaxLongPerGroup:
		return clientpb.Failf(clientpb.Code_CODE_RATE_LIMITED, "a group holds at most %d keys with key_for; %s", MaxLongPerGroup, remedy)
	default:
		return nil
	}
}

// KeptUntil returns when the last of an entity's long receipts expires, in Unix seconds, or zero if it has none.
func (t *Table) KeptUntil(entity uint64) int64 {
	until := t.long.byEntity[entity].until
	if entity == t.expectedFor {
		return max(until, t.expectedUntil)
	}
	return until
}
