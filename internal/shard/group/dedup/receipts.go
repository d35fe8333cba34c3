package dedup

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// KeyLifetime is how long a command that is repeated with its key gets the first reply.
	KeyLifetime = clientpb.DefaultKeyLifetime
	// MaxPerPlayer bounds the receipts that one player's keys may leave on one entity.
	MaxPerPlayer = 4096
	// UntilReplaced, the year 2200, is the expiry of a receipt that lasts until another replaces it.
	UntilReplaced = 7_258_118_400

	keyBytes = 16
)

type receipt struct {
	*nodepb.Receipt
	// stored is false for the receipts of transient entities.
	stored bool
}

// receiptID names a receipt. The same key on another entity is another command.
type receiptID struct {
	entity uint64
	key    string
}

func idOf(r *nodepb.Receipt) receiptID { return receiptID{r.GetEntity(), string(r.GetKey())} }

// UserKey returns the receipt key for a key that a user has chosen. It must not change: stored receipts are found by it.
func UserKey(user, key string) string {
	sum := sha256.Sum256(append(binary.AppendUvarint(nil, uint64(len(user))), user+key...))
	return string(sum[:keyBytes])
}

// Find returns a receipt that has not expired, or nil. Receipts that belong to no entity have the id zero.
func (t *Table) Find(entity uint64, key string) *nodepb.Receipt {
	if r := t.FindEvenIfExpired(entity, key); r.GetExpires() >= t.k.Now.Unix() {
		return r
	}
	return nil
}

// FindEvenIfExpired returns a receipt that has not been swept away yet, or nil.
func (t *Table) FindEvenIfExpired(entity uint64, key string) *nodepb.Receipt {
	return t.byID[receiptID{entity, key}]
}

// Issue adds the receipt of a command that has just run.
func (t *Table) Issue(r *nodepb.Receipt, stored bool) {
	if len(t.all) >= t.sweepAt {
		t.sweep()
	}
	t.Add(r, stored)
}

// Remember stores a bare key for longer than any repeat or late copy of a command can be under way.
func (t *Table) Remember(key string) {
	lifetime := KeyLifetime + 2*t.k.World.Limits.CommandTimeout
	t.Issue(&nodepb.Receipt{Key: []byte(key), Expires: t.k.Now.Add(lifetime).Unix()}, true)
	t.k.Touch()
}

// Remembers reports whether Remember has lately been given a key.
func (t *Table) Remembers(key string) bool { return t.Find(0, key) != nil }

// Add takes a receipt from a record or a hand-over, unless one that lasts as long is here already.
// A pending receipt gives way to any other.
func (t *Table) Add(r *nodepb.Receipt, stored bool) {
	if old := t.byID[idOf(r)]; old.GetExpires() >= r.GetExpires() && old.GetExpires() != UntilReplaced && !old.GetPending() {
		return
	}
	t.all = append(t.all, receipt{r, stored})
	t.index(r)
	if stored {
		t.k.Unsaved.Receipts = append(t.k.Unsaved.Receipts, r)
	}
}

// TakeOut removes the receipts of an entity that is being handed over, and returns those that have not expired.
// The receipts of a destroyed entity stay where they are.
func (t *Table) TakeOut(entity uint64) (taken []*nodepb.Receipt) {
	for _, r := range t.byEntity[entity] {
		if t.isStale(r) {
			continue
		}
		delete(t.byID, idOf(r))
		if !t.expire(r.GetExpires()) {
			taken = append(taken, r)
		}
	}
	delete(t.byEntity, entity)
	t.long.takeOut(entity)
	if len(t.all) > 2*len(t.byID) {
		t.dropStale()
	}
	return taken
}

// Full reports whether an entity has all the receipts that one player may leave on it.
func (t *Table) Full(entity uint64, player uint32) bool {
	receipts := t.byEntity[entity]
	if len(receipts) < MaxPerPlayer {
		return false
	}
	count := 0
	for _, r := range receipts {
		if r.GetPlayer() == player && t.k.Now.Unix() <= r.GetExpires() && !t.isStale(r) {
			count++
		}
	}
	return count >= MaxPerPlayer
}

func (t *Table) index(r *nodepb.Receipt) {
	t.byID[idOf(r)] = r
	if r.GetLong() {
		t.long.add(r)
	}
	if r.GetEntity() != 0 {
		t.byEntity[r.GetEntity()] = append(t.byEntity[r.GetEntity()], r)
	}
}

// isStale reports whether a receipt has left with its entity, or has been replaced.
func (t *Table) isStale(r *nodepb.Receipt) bool { return t.byID[idOf(r)] != r }

// sweep forgets the receipts that have expired.
func (t *Table) sweep() {
	for _, r := range t.all {
		if !t.isStale(r.Receipt) && t.expire(r.GetExpires()) {
			delete(t.byID, idOf(r.Receipt))
		}
	}
	t.dropStale()
}

// dropStale builds the maps anew, since a map never gives memory back.
func (t *Table) dropStale() {
	live := make([]receipt, 0, len(t.byID))
	for _, r := range t.all {
		if !t.isStale(r.Receipt) {
			live = append(live, r)
		}
	}
	// Calls that change nothing leave receipts, and cause no append that would take those.
	t.k.Unsaved.Receipts = slices.DeleteFunc(t.k.Unsaved.Receipts, t.isStale)
	t.all, t.sweepAt = live, 2*len(live)+64
	t.byID, t.byEntity = make(map[receiptID]*nodepb.Receipt, len(live)), map[uint64][]*nodepb.Receipt{}
	t.long = longReceipts{}
	for _, r := range live {
		t.index(r.Receipt)
	}
}
