package nodepb

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// Participants returns the entities that a transaction's commands name, in the order of their ids.
func Participants(body *clientpb.Command) (ids []uint64) {
	for _, command := range body.GetTransact().GetCommands() {
		if command.GetId() != 0 {
			ids = append(ids, command.GetId())
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Anchor returns the entity to which a transaction's key belongs, or zero if the transaction only spawns.
// The anchor is one that outlives the transaction, if any does. Stored receipts are found by this choice.
func Anchor(body *clientpb.Command) uint64 {
	ids := Participants(body)
	for _, id := range ids {
		destroys := func(command *clientpb.Command) bool { return command.GetId() == id && command.GetDestroy() != nil }
		if !slices.ContainsFunc(body.GetTransact().GetCommands(), destroys) {
			return id
		}
	}
	if len(ids) == 0 {
		return 0
	}
	return ids[0]
}

// TransactionKey returns the key of the receipt of a user's transaction that has a key. Stored receipts are found by it.
func TransactionKey(user string, body *clientpb.Command) []byte {
	const keyBytes = 16
	text := binary.BigEndian.AppendUint64([]byte("transaction"), Anchor(body))
	text = binary.AppendUvarint(text, uint64(len(user)))
	sum := sha256.Sum256(append(text, user+body.GetKey()...))
	return sum[:keyBytes]
}

// Replay returns the receipt as a repeat of a transaction gets it, unless the key was another transaction's.
func (x *Receipt) Replay(digest uint64) *Receipt {
	if x.GetDigest() == 0 || x.GetDigest() == digest {
		return x
	}
	const message = "the key has been used for a different transaction; give each transaction its own"
	return &Receipt{Failure: clientpb.Failf(clientpb.Code_CODE_INVALID, message)}
}
