package table

import (
	"math/bits"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// A slot is an entity's place in the table and in the lanes. Viewers share the bits of a lane, so
// they share the numbers by which frames name entities too, and can see the gaps between them. Those
// gaps must not tell of entities that are concealed. So concealed entities have pages of their own, and
// only the other pages have numbers. An entity changes its slot when it is concealed or revealed.

const (
	// PageSlots is how many slots share a page. A set of a page's slots is one uint64.
	PageSlots = 64
	// aliasEvery keeps one page of numbers in so many for aliases, which are numbers that one viewer gives out for
	// itself. Clients index tables by number, so aliases must be about as small as the other numbers.
	aliasEvery = 16
)

// pageKind is what the entities of a page have in common.
type pageKind struct {
	Type      *schema.Type
	concealed bool
}

// Page is slots of one type. Things that move then sit close together, which makes updates short,
// and a ranking can skip a page at a glance.
type Page struct {
	pageKind
	// number is that of the first slot, unless the page is concealed.
	number      uint32
	used, dirty uint64
	Entries     [PageSlots]*Entry
	// Points holds positions in metres, densely, for rankings.
	Points [PageSlots][3]float64
}

// At returns the entry in a slot.
func (t *Table) At(slot uint32) *Entry { return t.Pages[slot/PageSlots].Entries[slot%PageSlots] }

// Point returns the position of the entry in a slot.
func (t *Table) Point(slot uint32) *[3]float64 {
	return &t.Pages[slot/PageSlots].Points[slot%PageSlots]
}

// Bit returns a slot's bit in a set of its page's slots.
func Bit(slot uint32) uint64 { return 1 << (slot % PageSlots) }

// FirstSlot returns the lowest slot in a set of a page's slots.
func FirstSlot(page uint32, set uint64) uint32 {
	return page*PageSlots + uint32(bits.TrailingZeros64(set))
}

// pageNumber returns the first number of the nth page that has numbers.
func pageNumber(n uint32) uint32 { return (n + n/(aliasEvery-1)) * PageSlots }

// ReservedNumber returns the nth number that no slot has.
func ReservedNumber(n uint32) uint32 {
	return (n/PageSlots*aliasEvery+aliasEvery-1)*PageSlots + n%PageSlots
}

// IsReserved reports whether a number is one that no slot has.
func IsReserved(number uint32) bool { return number/PageSlots%aliasEvery == aliasEvery-1 }

// concealedFromSome reports whether there may be a viewer that must not know of an entity.
func (t *Table) concealedFromSome(e *Entry) bool {
	for range t.world.Limits.AttachDepth + 1 {
		if e == nil || e.Hidden || e.Parked || e.Type.Relevancy == schema.OwnerOnly {
			return true
		}
		if e.Parent == 0 {
			return false
		}
		e = t.Parent(e)
	}
	return true
}

// InWrongSlot reports whether an entity has been concealed or revealed since it was given its slot.
func (t *Table) InWrongSlot(e *Entry) bool {
	return !e.Removed && e.Concealed != t.concealedFromSome(e)
}

// ChangeSlot moves an entry that is in the wrong slot. The entry must have no subscribers.
func (t *Table) ChangeSlot(e *Entry) {
	old := e.Slot
	t.takeSlot(e, !e.Concealed)
	t.freeSlot(old)
	t.Pages[e.Slot/PageSlots].dirty |= Bit(e.Slot)
	*t.Point(e.Slot) = e.Metres()
}

func (t *Table) addPage(kind pageKind) (index uint32) {
	p := &Page{pageKind: kind}
	if !kind.concealed {
		p.number = pageNumber(t.numberedPages)
		t.numberedPages++
	}
	t.Pages = append(t.Pages, p)
	return uint32(len(t.Pages) - 1)
}

func (t *Table) takeSlot(e *Entry, concealed bool) {
	kind := pageKind{e.Type, concealed}
	withRoom := t.withRoom[kind]
	if len(withRoom) == 0 {
		withRoom = append(withRoom, t.addPage(kind))
	}
	index := withRoom[len(withRoom)-1]
	p := t.Pages[index]
	e.Slot, e.Concealed = FirstSlot(index, ^p.used), concealed
	e.Number = p.number + e.Slot%PageSlots
	p.Entries[e.Slot%PageSlots] = e
	p.used |= Bit(e.Slot)
	if ^p.used == 0 {
		withRoom = withRoom[:len(withRoom)-1]
	}
	t.withRoom[kind] = withRoom
}

func (t *Table) freeSlot(slot uint32) {
	p := t.Pages[slot/PageSlots]
	if ^p.used == 0 {
		t.withRoom[p.pageKind] = append(t.withRoom[p.pageKind], slot/PageSlots)
	}
	p.used &^= Bit(slot)
	p.dirty &^= Bit(slot)
	p.Entries[slot%PageSlots] = nil
}
