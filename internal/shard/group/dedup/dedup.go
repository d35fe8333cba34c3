// Package dedup makes a command apply once, although its sender repeats it until it is answered.
// It knows commands only by their numbers and keys, and never what they do.
//
// A mark says how far an entity has got with one sender's numbered commands. A receipt holds the reply
// to a command for which a mark is not enough. Both travel with their entity in a hand-over.
//
// Marks and receipts cannot be kept for ever, and a repeat that outlived them would run twice. So each
// command says when it expires. The group remembers the command until then, and rejects it afterwards.
// The horizon is the latest expiry of anything that the group has forgotten. The horizon is stored, and goes
// along with every hand-over, so a shard whose clock is behind rejects the same commands.
package dedup

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
)

// Table holds a group's receipts and its horizon. Marks are kept on their entities.
type Table struct {
	k *grain.Kernel
	// Horizon is in Unix seconds, and saved is the horizon as the journal has it.
	Horizon, saved int64

	byID     map[receiptID]*nodepb.Receipt
	byEntity map[uint64][]*nodepb.Receipt
	// all is in order of arrival, and may still hold stale receipts.
	all []receipt
	// sweepAt is the count at which to look for expired receipts, which keeps the cost per receipt constant.
	sweepAt int

	long longReceipts
	// expectedFor is the entity of the last command that ExpectLong admitted, and expectedUntil when its receipt expires.
	expectedFor   uint64
	expectedUntil int64
	fullSweepAt   time.Time
}

func New(k *grain.Kernel) *Table {
	return &Table{k: k, byID: map[receiptID]*nodepb.Receipt{}, byEntity: map[uint64][]*nodepb.Receipt{}}
}

// Cutoff returns the Unix second after which a command must expire, or be rejected.
func (t *Table) Cutoff() int64 { return max(t.Horizon, t.k.Now.Unix()-1) }

// RaiseHorizon takes the horizon of a record or of a hand-over.
func (t *Table) RaiseHorizon(horizon int64) { t.Horizon = max(t.Horizon, horizon) }

// expire reports whether a mark or a receipt has expired. If so the horizon now covers it, and it may be dropped.
func (t *Table) expire(expires int64) bool {
	if expires >= t.k.Now.Unix() {
		return false
	}
	t.RaiseHorizon(expires)
	return true
}

func (t *Table) Apply(record *nodepb.Record) {
	// Receipts leave with their entity. If the record also holds some, the entity has come back with them.
	for _, letter := range record.GetPosted() {
		for _, leaving := range letter.GetHandover().GetEntities() {
			t.TakeOut(leaving.GetId())
		}
	}
	for _, r := range record.GetReceipts() {
		t.Add(r, true)
	}
	t.k.Unsaved.Receipts = nil
	t.RaiseHorizon(record.GetHorizon())
}

// Collect fills in a record. Call it after encoding the record's marks, which may raise the horizon.
func (t *Table) Collect(record *nodepb.Record, scope grain.Scope) {
	if scope == grain.Changes {
		record.Receipts = slices.DeleteFunc(record.Receipts, t.isStale)
	} else {
		t.sweep()
		for _, r := range t.all {
			if r.stored || scope == grain.Everything {
				record.Receipts = append(record.Receipts, r.Receipt)
			}
		}
	}
	if scope != grain.Changes || t.Horizon != t.saved {
		record.Horizon = t.Horizon
	}
	t.saved = t.Horizon
}

// Mark is how far an entity has got with one sender's commands.
type Mark struct {
	sender uint64
	// Handled and Refused are the numbers of the last command that was handled, and of the last that failed.
	Handled, Refused uint64
	// expires is in Unix seconds.
	expires int64
}

// Advance notes that a command has been handled.
func (m *Mark) Advance(command *nodepb.Command, refused bool) {
	m.Handled = max(m.Handled, command.GetSeq())
	m.expires = max(m.expires, command.GetExpires())
	if refused {
		m.Refused = command.GetSeq()
	}
}

// MarkOf finds a sender's mark among an entity's, or adds one.
func (t *Table) MarkOf(marks *[]Mark, sender uint64) *Mark {
	for i := range *marks {
		if mark := &(*marks)[i]; mark.sender == sender {
			return mark
		}
	}
	*marks = slices.DeleteFunc(*marks, func(m Mark) bool { return t.expire(m.expires) })
	*marks = append(*marks, Mark{sender: sender})
	return &(*marks)[len(*marks)-1]
}

// EncodeMarks leaves out the marks that have expired.
func (t *Table) EncodeMarks(marks []Mark) (encoded []*nodepb.Mark) {
	for _, m := range marks {
		if !t.expire(m.expires) {
			encoded = append(encoded, &nodepb.Mark{Sender: m.sender, Handled: m.Handled, Refused: m.Refused, Expires: m.expires})
		}
	}
	return encoded
}

func DecodeMarks(encoded []*nodepb.Mark) (marks []Mark) {
	for _, m := range encoded {
		marks = append(marks, Mark{m.GetSender(), m.GetHandled(), m.GetRefused(), m.GetExpires()})
	}
	return marks
}
