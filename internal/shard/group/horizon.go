package group

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
)

// A sender repeats a command until it is answered, and marks and receipts keep the repeats from running.
// They cannot be kept for ever, and a repeat that outlived them would run twice. So each command says
// when it expires. The group remembers it until then, and turns it away afterwards.

// horizon is the latest expiry of anything that the group has forgotten. It is stored, and goes along
// with every hand-over, so a shard whose clock is behind turns the same commands away.
type horizon struct {
	// forgotten and saved are in Unix seconds.
	forgotten, saved int64
}

// at returns the Unix second after which a command must expire, to be taken.
func (h *horizon) at(now time.Time) int64 { return max(h.forgotten, now.Unix()-1) }

func (h *horizon) raise(forgotten int64) { h.forgotten = max(h.forgotten, forgotten) }

// forget reports whether a mark or a receipt has expired. If so, the caller may drop it.
func (h *horizon) forget(now time.Time, expires int64) bool {
	if expires >= now.Unix() {
		return false
	}
	h.raise(expires)
	return true
}

// collect must come last, since the rest of a record may leave out what has expired.
func (h *horizon) collect(record *nodepb.Record, scope grain.Scope) {
	if scope != grain.Changes || h.forgotten != h.saved {
		record.Horizon = h.forgotten
	}
	h.saved = h.forgotten
}
