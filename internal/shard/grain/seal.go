package grain

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// The groups of an instance are sealed while it is dropped. The kernel has two parts in that. A cell that
// wakes learns of the seal from its map's acknowledgement, before it can take in anything. And a sealed
// group marks the hand-overs that it still has under way within the instance.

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

// asSent returns a letter as its addressee must get it.
func (k *Kernel) asSent(letter *nodepb.Letter) *nodepb.Letter {
	if !k.Dooms(letter) {
		return letter
	}
	return &nodepb.Letter{To: letter.GetTo(), Serial: letter.GetSerial(), Body: letter.GetBody(), SourceSealed: true}
}

// wakesSealed reports whether an acknowledgement tells a cell that it has woken in an instance that is being dropped.
func wakesSealed(ack *nodepb.Envelope, acknowledged []pendingLetter) bool {
	return ack.GetSealed() && slices.ContainsFunc(acknowledged, func(l pendingLetter) bool { return l.letter.GetActivity() == awake })
}
