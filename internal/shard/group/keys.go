package group

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A client that does not know whether a command was applied repeats it with the same key, and must get
// the first reply. A key belongs to a user and an entity. A spawn has no entity yet, so its key belongs to
// the user and that very command.

const (
	// keyLifetime is how long a repeated key gets the first reply.
	keyLifetime = 10 * time.Minute
	// promiseLifetime is the same for a promise that is sent with a key.
	promiseLifetime = 24 * time.Hour
	receiptKeyBytes = 16
)

// findReceipt notes under which key the command's receipt is kept, and returns the one that is there.
func (g *Group) findReceipt(r *request) *nodepb.Receipt {
	body := r.GetBody()
	switch {
	case r.reads():
		return nil
	case body.GetKey() != "":
		r.key, r.digest = r.hashKey(), body.Digest()
	case body.Has(clientpb.LeavesReceipt) || r.handled:
		// A mark will not do: there is no entity both before and after, or the reply has a result.
		r.key = string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, r.sender), r.GetSeq()))
	default:
		return nil
	}
	if body.GetKey() != "" && body.GetSpawn() != nil {
		// Format 1 kept a spawn's receipt under the key alone.
		if old := g.receipts.find(g.k.Now, r.key); old.GetSpawned() != 0 || old.GetFailure() != nil {
			return old
		}
		r.key = userKey(r.key, string(binary.BigEndian.AppendUint64(nil, r.digest)))
	}
	id := receiptID{body.GetId(), r.key}
	if r.GetPromised() {
		// However long the cluster was down, the promise has not been repeated by choice.
		return g.receipts.byID[id]
	}
	return g.receipts.findByID(g.k.Now, id)
}

// hashKey must not change: stored receipts are found by it.
func (r *request) hashKey() string {
	key := r.GetBody().GetKey()
	if !r.byServer() {
		key = string(binary.BigEndian.AppendUint64(nil, r.GetBody().GetId())) + key
	}
	return userKey(r.GetUser(), key)
}

// PromiseReceiptKey returns the key of the receipt that a promise's command leaves, if it has a key.
func PromiseReceiptKey(command *clientpb.Command) string { return userKey("", command.GetKey()) }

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

// repeat gives a command the reply that its key had, unless the key was another command's.
func (r *request) repeat(receipt *nodepb.Receipt, group string) {
	if digest := receipt.GetDigest(); digest != 0 && digest != r.digest {
		r.failure = clientpb.Failf(invalid, "the key has been used for a different command to this entity; give each command its own")
		return
	}
	r.failure, r.spawned, r.result = receipt.GetFailure(), receipt.GetSpawned(), receipt.GetResult()
	if r.spawned != 0 {
		r.group = group
	}
}

// keepReceipt leaves out what is worth trying again, and calls that a server answers: their key is
// the server's to honour.
func (g *Group) keepReceipt(r *request, stored bool) {
	if code := r.failure.GetCode(); r.key == "" || r.forwarded || code == unavailable || code == rateLimited {
		return
	}
	var lifetime time.Duration
	if r.GetPromised() {
		lifetime = promiseLifetime
	} else if r.GetBody().GetKey() != "" {
		lifetime = keyLifetime
	}
	expires := max(r.GetExpires(), g.k.Now.Add(lifetime).Unix()+1)
	if r.announces() {
		expires = untilFurtherNotice
	}
	g.receipts.sweep(g.k.Now, false)
	g.receipts.add(&nodepb.Receipt{
		Key: []byte(r.key), Digest: r.digest, Entity: r.GetBody().GetId(), Player: r.player(),
		Failure: r.failure, Spawned: r.spawned, Result: r.result,
		Expires: expires,
	}, stored)
}
