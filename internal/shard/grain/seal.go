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

// Rescue returns what the drop does with owned entities. It is nil if the drop destroys them, or the group is not sealed.
func (k *Kernel) Rescue() *nodepb.Rescue { return k.rescue }

// CloseSeal seals the group and commits, unless the group is sealed already. The rescue may be nil.
func (k *Kernel) CloseSeal(rescue *nodepb.Rescue) {
	if !k.sealed {
		k.setSeal(nodepb.Seal_SEAL_CLOSED, rescue)
	}
}

// OpenSeal undoes CloseSeal.
func (k *Kernel) OpenSeal() {
	if k.sealed {
		k.setSeal(nodepb.Seal_SEAL_OPEN, nil)
		k.guests.voidInvitations()
	}
}

func (k *Kernel) setSeal(seal nodepb.Seal, rescue *nodepb.Rescue) {
	k.sealed, k.rescue = seal == nodepb.Seal_SEAL_CLOSED, rescue
	k.Unsaved.Seal, k.Unsaved.Rescue = seal, rescue
	k.sealStoredBy = k.Commit()
}

// Dooms reports whether a letter of this group's holds entities that its instance's drop must destroy.
func (k *Kernel) Dooms(letter *nodepb.Letter) bool {
	if !k.sealed || letter.GetHandover() == nil {
		return false
	}
	to, _ := space.ParseKey(letter.GetTo())
	return to.Map == k.Key.Map
}

// awaitsSeal reports whether a letter must not leave yet. Its target would destroy entities for a drop that a crash could still undo.
func (k *Kernel) awaitsSeal(letter *nodepb.Letter) bool {
	return !k.IsStored(k.sealStoredBy) && k.Dooms(letter)
}

// asSent returns a letter as its receiver must get it.
func (k *Kernel) asSent(letter *nodepb.Letter) *nodepb.Letter {
	if !k.Dooms(letter) {
		return letter
	}
	return &nodepb.Letter{
		To: letter.GetTo(), Serial: letter.GetSerial(), Body: letter.GetBody(), Invitation: letter.GetInvitation(),
		SourceSealed: true, Rescue: k.rescue,
	}
}
