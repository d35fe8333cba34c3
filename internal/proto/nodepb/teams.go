package nodepb

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// TeamLease is how long after a poll has left that its gateway may act on the answer. A partition relies on
// a gateway that has been silent for this long to treat nobody as a member.
const TeamLease = 3 * time.Second

// TeamKey returns the key of the receipt of a user's op team that has a key. Stored receipts are found by it.
func TeamKey(user string, body *clientpb.Command) []byte {
	const keyBytes = 16
	// The name of a team has no space.
	text := binary.AppendUvarint([]byte("team "+body.GetTeam().GetTeam()+" "), uint64(len(user)))
	sum := sha256.Sum256(append(text, user+body.GetKey()...))
	return sum[:keyBytes]
}
