package grain

import (
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// The groups of an instance are sealed while the instance is dropped. Package group runs the drop, but two
// things could escape it that only the kernel sees. A cell that becomes active meanwhile learns of the seal from
// its map's acknowledgement, before the cell can take in anything. And a hand-over that is under way within the
// instance says that its source is sealed.

type seal struct {
	closed bool
	// changed is set until the seal is in a record.
	changed bool
}

func (s *seal) apply(record *nodepb.Record) {
	if record.GetSeal() != nodepb.Seal_SEAL_UNSPECIFIED {
		s.closed = record.GetSeal() == nodepb.Seal_SEAL_CLOSED
	}
}

func (s *seal) collect(record *nodepb.Record, scope Scope) {
	switch {
	case s.closed && (s.changed || scope != Changes):
		record.Seal = nodepb.Seal_SEAL_CLOSED
	case s.changed && scope == Changes:
		record.Seal = nodepb.Seal_SEAL_OPEN
	}
	s.changed = false
}

// Sealed reports whether the group's instance is being dropped.
func (k *Kernel) Sealed() bool { return k.seal.closed }

// SetSealed closes or opens the group's seal, and commits.
func (k *Kernel) SetSealed(closed bool) {
	if k.seal.closed != closed {
		k.seal = seal{closed: closed, changed: true}
		k.Commit()
	}
}

// Dooms reports whether a letter of this group's holds entities that its instance's drop must destroy.
func (k *Kernel) Dooms(letter *nodepb.Letter) bool {
	if !k.seal.closed || letter.GetHandover() == nil {
		return false
	}
	to, _ := space.ParseKey(letter.GetTo())
	return to.Map == k.Key.Map
}

// asSent returns a letter as its receiver must get it.
func (k *Kernel) asSent(letter *nodepb.Letter) *nodepb.Letter {
	if !k.Dooms(letter) {
		return letter
	}
	return &nodepb.Letter{To: letter.GetTo(), Serial: letter.GetSerial(), Body: letter.GetBody(), SourceSealed: true}
}
