package grain

import (
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// The groups of an instance are sealed while the instance is dropped. Package group runs the drop, but two
// things could escape it that only the kernel sees. A cell that becomes active meanwhile learns of the seal from
// its map's acknowledgement, before the cell can take in anything. And a hand-over that is under way within the
// instance says that its source is sealed.

// Sealed reports whether the group's instance is being dropped.
func (k *Kernel) Sealed() bool { return k.sealed }

// SetSeal closes or opens the group's seal, and commits.
func (k *Kernel) SetSeal(seal nodepb.Seal) {
	if closed := seal == nodepb.Seal_SEAL_CLOSED; closed != k.sealed {
		k.sealed, k.Unsaved.Seal = closed, seal
		k.Commit()
		if !closed {
			k.guests.voidInvitations()
		}
	}
}

// Dooms reports whether a letter of this group's holds entities that its instance's drop must destroy.
func (k *Kernel) Dooms(letter *nodepb.Letter) bool {
	if !k.sealed || letter.GetHandover() == nil {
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
	return &nodepb.Letter{To: letter.GetTo(), Serial: letter.GetSerial(), Body: letter.GetBody(), Invitation: letter.GetInvitation(), SourceSealed: true}
}
