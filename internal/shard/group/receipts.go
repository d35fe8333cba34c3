package group

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
)

const (
	maxReceiptsPerEntity = 4096
	// untilFurtherNotice, the year 2200, is the expiry of a receipt that lasts until another replaces it.
	untilFurtherNotice = 7_258_118_400
)

type receipt struct {
	*nodepb.Receipt
	stored bool
}

// receiptID says whose a receipt is. The same key on another entity is another command.
type receiptID struct {
	entity uint64
	key    string
}

func idOf(r *nodepb.Receipt) receiptID { return receiptID{r.GetEntity(), string(r.GetKey())} }

// receipts remembers the replies to commands that must not run twice. Those of an entity go along with
// it, and stay where it is destroyed.
type receipts struct {
	horizon  *horizon
	byID     map[receiptID]*nodepb.Receipt
	byEntity map[uint64][]*nodepb.Receipt
	// all and unsaved are in order of arrival. They may still hold some that have left.
	all     []receipt
	unsaved []*nodepb.Receipt
	// sweepAt is the count at which to look for expired ones, which keeps the cost per receipt constant.
	sweepAt int
}

func (rs *receipts) add(r *nodepb.Receipt, stored bool) {
	if rs.byID == nil {
		rs.byID, rs.byEntity = map[receiptID]*nodepb.Receipt{}, map[uint64][]*nodepb.Receipt{}
	}
	if old := rs.byID[idOf(r)].GetExpires(); old >= r.GetExpires() && old != untilFurtherNotice {
		return
	}
	rs.all = append(rs.all, receipt{r, stored})
	rs.index(r)
	if stored {
		rs.unsaved = append(rs.unsaved, r)
	}
}

func (rs *receipts) index(r *nodepb.Receipt) {
	rs.byID[idOf(r)] = r
	if r.GetEntity() != 0 {
		rs.byEntity[r.GetEntity()] = append(rs.byEntity[r.GetEntity()], r)
	}
}

// isStale reports whether a receipt has left with its entity, or been replaced.
func (rs *receipts) isStale(r *nodepb.Receipt) bool { return rs.byID[idOf(r)] != r }

// find returns a receipt that belongs to no entity, or nil.
func (rs *receipts) find(now time.Time, key string) *nodepb.Receipt {
	return rs.findByID(now, receiptID{key: key})
}

func (rs *receipts) findByID(now time.Time, id receiptID) *nodepb.Receipt {
	if r := rs.byID[id]; r.GetExpires() >= now.Unix() {
		return r
	}
	return nil
}

// takeOut removes the receipts of an entity that is leaving, and returns those that still count.
func (rs *receipts) takeOut(now time.Time, entity uint64) []*nodepb.Receipt {
	var taken []*nodepb.Receipt
	for _, r := range rs.byEntity[entity] {
		if rs.isStale(r) {
			continue
		}
		delete(rs.byID, idOf(r))
		if !rs.horizon.forget(now, r.GetExpires()) {
			taken = append(taken, r)
		}
	}
	delete(rs.byEntity, entity)
	if len(rs.all) > 2*len(rs.byID) {
		rs.dropStale()
	}
	return taken
}

// crowd reports whether an entity has all the receipts that one player may give it.
func (rs *receipts) crowd(now time.Time, entity uint64, player uint32) bool {
	own := rs.byEntity[entity]
	if len(own) < maxReceiptsPerEntity {
		return false
	}
	count := 0
	for _, r := range own {
		if r.GetPlayer() == player && now.Unix() <= r.GetExpires() {
			count++
		}
	}
	return count >= maxReceiptsPerEntity
}

// sweep forgets the receipts that have expired.
func (rs *receipts) sweep(now time.Time, always bool) {
	if !always && len(rs.all) < rs.sweepAt {
		return
	}
	for _, r := range rs.all {
		if !rs.isStale(r.Receipt) && rs.horizon.forget(now, r.GetExpires()) {
			delete(rs.byID, idOf(r.Receipt))
		}
	}
	rs.dropStale()
}

// dropStale builds the maps anew, since a map never gives memory back.
func (rs *receipts) dropStale() {
	live := make([]receipt, 0, len(rs.byID))
	for _, r := range rs.all {
		if !rs.isStale(r.Receipt) {
			live = append(live, r)
		}
	}
	rs.all, rs.sweepAt = live, 2*len(live)+64
	rs.byID, rs.byEntity = make(map[receiptID]*nodepb.Receipt, len(live)), map[uint64][]*nodepb.Receipt{}
	for _, r := range live {
		rs.index(r.Receipt)
	}
}

func (rs *receipts) collect(now time.Time, record *nodepb.Record, scope grain.Scope) {
	record.Receipts, rs.unsaved = slices.DeleteFunc(rs.unsaved, rs.isStale), nil
	if scope == grain.Changes {
		return
	}
	rs.sweep(now, true)
	record.Receipts = nil
	for _, r := range rs.all {
		if r.stored || scope == grain.Everything {
			record.Receipts = append(record.Receipts, r.Receipt)
		}
	}
}
