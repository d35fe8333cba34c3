package group

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/grain"
	"github.com/ambit-net/ambit/internal/nodepb"
)

const (
	// keyLifetime is how long a repeated key gets the first reply.
	keyLifetime = 10 * time.Minute
	// promiseLifetime is how long the cluster may be down without a promise running twice.
	promiseLifetime      = 24 * time.Hour
	maxReceiptsPerEntity = 4096
	receiptKeyBytes      = 16
)

type receipt struct {
	*nodepb.Receipt
	stored bool
}

// receipts remembers the replies to commands that must not run twice. A copy goes along with its
// entity; the one that stays behind is as true, and expires by itself.
type receipts struct {
	all      []receipt
	byKey    map[string]*nodepb.Receipt
	byEntity map[uint64][]*nodepb.Receipt
	unsaved  []*nodepb.Receipt
	// sweepAt is the count at which to look for expired ones, which keeps the cost per receipt constant.
	sweepAt int
}

// receiptKey is empty for a command that needs no receipt. A spawn or a destroy always needs one,
// since there is no entity both before and after it to carry a mark.
func (r *request) receiptKey() string {
	body := r.GetBody()
	switch {
	case r.reads():
		return ""
	case body.GetKey() != "" && !r.byServer():
		// A key that counted for the whole group would tell a player whether a hidden entity is in it.
		return userKey(r.GetUser(), string(binary.BigEndian.AppendUint64(nil, body.GetId()))+body.GetKey())
	case body.GetKey() != "":
		return userKey(r.GetUser(), body.GetKey())
	case body.GetSpawn() != nil || body.GetDestroy() != nil || r.handled:
		return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, r.sender), r.GetSeq()))
	default:
		return ""
	}
}

func userKey(user, key string) string {
	sum := sha256.Sum256(append(binary.AppendUvarint(nil, uint64(len(user))), user+key...))
	return string(sum[:receiptKeyBytes])
}

// player tells the receipts of a player's keys from all others.
func (r *request) player() uint32 {
	if r.byServer() || r.GetBody().GetKey() == "" {
		return 0
	}
	return uint32(xxhash.Sum64String(r.GetUser())) | 1
}

func (r *request) repeat(receipt *nodepb.Receipt, group string) {
	r.failure, r.spawned, r.result = receipt.GetFailure(), receipt.GetSpawned(), receipt.GetResult()
	if r.spawned != 0 {
		r.group = group
	}
}

// keepReceipt leaves out what is worth trying again, and calls that a server answers: their key is
// the server's to honour.
func (g *Group) keepReceipt(r *request, key string, id uint64, transient bool) {
	if code := r.failure.GetCode(); key == "" || r.forwarded || code == unavailable || code == rateLimited {
		return
	}
	lifetime := retriesEnd
	if r.GetPromised() {
		lifetime = promiseLifetime
	} else if r.GetBody().GetKey() != "" {
		lifetime = keyLifetime
	}
	g.receipts.sweep(g.k.Now, false)
	g.receipts.add(&nodepb.Receipt{
		Key: []byte(key), Entity: id, Failure: r.failure, Spawned: r.spawned, Result: r.result,
		Player: r.player(), Expires: g.k.Now.Add(lifetime).Unix() + 1,
	}, !transient)
}

func (rs *receipts) add(r *nodepb.Receipt, stored bool) {
	if rs.byKey == nil {
		rs.byKey, rs.byEntity = map[string]*nodepb.Receipt{}, map[uint64][]*nodepb.Receipt{}
	}
	if rs.byKey[string(r.GetKey())].GetExpires() >= r.GetExpires() {
		return
	}
	rs.all = append(rs.all, receipt{r, stored})
	rs.index(r)
	if stored {
		rs.unsaved = append(rs.unsaved, r)
	}
}

func (rs *receipts) index(r *nodepb.Receipt) {
	rs.byKey[string(r.GetKey())] = r
	if r.GetEntity() != 0 {
		rs.byEntity[r.GetEntity()] = append(rs.byEntity[r.GetEntity()], r)
	}
}

func (rs *receipts) find(now time.Time, key string) *nodepb.Receipt {
	if key == "" {
		return nil
	}
	if r := rs.byKey[key]; r.GetExpires() >= now.Unix() {
		return r
	}
	return nil
}

// of returns an entity's receipts, less the expired ones at the front.
func (rs *receipts) of(now time.Time, id uint64) []*nodepb.Receipt {
	own := rs.byEntity[id]
	for len(own) > 0 && own[0].GetExpires() < now.Unix() {
		own = own[1:]
		rs.byEntity[id] = own
	}
	return own
}

// crowd reports whether an entity has all the receipts that one player may give it.
func (rs *receipts) crowd(now time.Time, id uint64, player uint32) bool {
	own := rs.of(now, id)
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

func (rs *receipts) sweep(now time.Time, always bool) {
	if !always && len(rs.all) < rs.sweepAt {
		return
	}
	rs.all = slices.DeleteFunc(rs.all, func(r receipt) bool { return r.GetExpires() < now.Unix() })
	rs.sweepAt = 2*len(rs.all) + 64
	clear(rs.byKey)
	clear(rs.byEntity)
	for _, r := range rs.all {
		rs.index(r.Receipt)
	}
}

func (rs *receipts) collect(now time.Time, record *nodepb.Record, scope grain.Scope) {
	record.Receipts, rs.unsaved = rs.unsaved, nil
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
