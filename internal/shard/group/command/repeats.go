package command

import (
	"encoding/binary"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A client that does not know whether a command was applied repeats it with the same key, and must get
// the first reply. A key belongs to a user and an entity. A spawn has no entity yet, so its key belongs to
// the user and that very command.

// promiseKeyLifetime replaces dedup.KeyLifetime for a promise that is sent with a key.
const promiseKeyLifetime = 24 * time.Hour

// findReceipt notes under which key the command's receipt is kept, and returns the one that is there.
func (p *Processor) findReceipt(r *request) *nodepb.Receipt {
	body := r.GetBody()
	switch {
	case r.readsOnly():
		return nil
	case body.GetKey() != "":
		r.receiptKey, r.digest = r.hashKey(), body.Digest()
	case body.Has(clientpb.LeavesReceipt) || r.hasHandler:
		// A mark will not do: there is no entity both before and after, or the reply has a result.
		r.receiptKey = bigEndian(r.sender) + bigEndian(r.GetSeq())
	default:
		return nil
	}
	if body.GetKey() != "" && body.GetSpawn() != nil {
		// A store of format 1 kept a spawn's receipt under the key alone.
		if old := p.Dedup.Find(0, r.receiptKey); old.GetSpawned() != 0 || old.GetFailure() != nil {
			return old
		}
		r.receiptKey = dedup.UserKey(r.receiptKey, bigEndian(r.digest))
	}
	if r.GetPromised() {
		// However long the cluster was down, nobody has chosen to make the promise's command run again.
		return p.Dedup.FindEvenIfExpired(body.GetId(), r.receiptKey)
	}
	return p.Dedup.Find(body.GetId(), r.receiptKey)
}

func bigEndian(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }

// hashKey must not change: stored receipts are found by it.
func (r *request) hashKey() string {
	key := r.GetBody().GetKey()
	if !r.byServer() {
		key = bigEndian(r.GetBody().GetId()) + key
	}
	return dedup.UserKey(r.GetUser(), key)
}

// player tells the receipts of one player's keys from all others. It is zero for any other command.
func (r *request) player() uint32 {
	if r.byServer() || r.GetBody().GetKey() == "" {
		return 0
	}
	return uint32(xxhash.Sum64String(r.GetUser())) | 1
}

// replay gives a command the reply that its key had, unless the key was another command's.
func (r *request) replay(receipt *nodepb.Receipt, group string) {
	if digest := receipt.GetDigest(); digest != 0 && digest != r.digest {
		r.failure = clientpb.Failf(invalid, "the key has been used for a different command to this entity; give each command its own")
		return
	}
	r.failure, r.result = receipt.GetFailure(), receipt.GetResult()
	if receipt.GetPending() {
		r.pendingReceipt = receipt.GetKey()
	}
	if spawned := receipt.GetSpawned(); spawned != 0 {
		r.spawned, r.group = spawned, group
	}
}

// replayWithoutReceipt answers a repeat from the mark alone, which does not say why a command was refused.
func (p *Processor) replayWithoutReceipt(r *request, e *entity.Entity, mark *dedup.Mark) {
	if r.GetSeq() <= mark.Refused {
		r.failure = clientpb.Failf(unknown, "the command was handled, but its reply was lost")
	} else if call := r.GetBody().GetCall(); call != nil {
		method, err := e.Type().Method(call.GetMethod())
		if err == nil && method.Target == schema.ToServer {
			p.noteForwarded(r, e)
		}
	}
}

// issueReceipt leaves none for a failure that is worth trying again. Nor does it for a call that a serving client
// answers: that client must honour the key.
func (p *Processor) issueReceipt(r *request, stored bool) {
	if code := r.failure.GetCode(); r.receiptKey == "" || r.forwarded || code == unavailable || code == rateLimited {
		return
	}
	var lifetime time.Duration
	if r.GetPromised() {
		lifetime = promiseKeyLifetime
	} else if r.GetBody().GetKey() != "" {
		lifetime = dedup.KeyLifetime
	}
	if r.longKey {
		lifetime = max(lifetime, r.GetBody().KeyLifetime())
	}
	expires := max(r.GetExpires(), p.expiryAfter(lifetime))
	if r.announcesPlayer() {
		expires = dedup.UntilReplaced
	}
	receipt := &nodepb.Receipt{
		Key: []byte(r.receiptKey), Digest: r.digest, Entity: r.GetBody().GetId(), Player: r.player(),
		Failure: r.failure, Spawned: r.spawned, Result: r.result, Expires: expires, Long: r.longKey,
	}
	if r.passedOn != nil {
		receipt = p.pend(r, receipt)
	}
	p.Dedup.Issue(receipt, stored)
}
