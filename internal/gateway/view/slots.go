package view

import (
	"math/bits"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// A slot is an entity's place in the gateway's tables and lanes. Viewers share the bits of a lane, so
// they share the numbers by which frames name entities too, and can see the gaps between them. Those
// gaps must not tell of entities that are concealed. So concealed entities have pages of their own, and
// only the other pages have numbers. An entity changes its slot when it is concealed or revealed.

// pageSlots is how many slots share a page, and so one word of each bit set.
const pageSlots = 64

// pageKind is what the entities of a page have in common.
type pageKind struct {
	typ       *schema.Type
	concealed bool
}

// page is slots of one type. Things that move then sit close together, which makes updates short,
// and a ranking can skip a page at a glance.
type page struct {
	pageKind
	// number is that of the first slot, unless the page is concealed.
	number      uint32
	used, dirty uint64
	subjects    [pageSlots]*subject
	// points holds positions in metres, densely, for rankings.
	points [pageSlots][3]float64
}

func (st *stage) at(slot uint32) *subject { return st.pages[slot/pageSlots].subjects[slot%pageSlots] }

func (st *stage) point(slot uint32) *[3]float64 {
	return &st.pages[slot/pageSlots].points[slot%pageSlots]
}

func bitOf(slot uint32) uint64 { return 1 << (slot % pageSlots) }

// lowest returns the slot of the lowest bit of a page's word.
func lowest(word uint32, set uint64) uint32 {
	return word*pageSlots + uint32(bits.TrailingZeros64(set))
}

// concealedFromSome reports whether there may be a viewer that must not know of an entity.
func (st *stage) concealedFromSome(sub *subject) bool {
	for range st.world.Limits.AttachDepth + 1 {
		if sub == nil || sub.Hidden || sub.Parked || sub.Type.Relevancy == schema.OwnerOnly {
			return true
		}
		if sub.Parent == 0 {
			return false
		}
		sub = st.parentOf(sub)
	}
	return true
}

func (st *stage) addPage(kind pageKind) (word uint32) {
	p := &page{pageKind: kind}
	if !kind.concealed {
		p.number = sharedNumber(st.numberedPages)
		st.numberedPages++
	}
	st.pages = append(st.pages, p)
	return uint32(len(st.pages) - 1)
}

// takeSlot gives an entity a slot, and does not free one that it had.
func (st *stage) takeSlot(sub *subject, concealed bool) {
	kind := pageKind{sub.Type, concealed}
	roomy := st.roomy[kind]
	if len(roomy) == 0 {
		roomy = append(roomy, st.addPage(kind))
	}
	word := roomy[len(roomy)-1]
	p := st.pages[word]
	sub.Slot, sub.concealed = lowest(word, ^p.used), concealed
	sub.number = p.number + sub.Slot%pageSlots
	p.subjects[sub.Slot%pageSlots] = sub
	p.used |= bitOf(sub.Slot)
	if ^p.used == 0 {
		roomy = roomy[:len(roomy)-1]
	}
	st.roomy[kind] = roomy
}

func (st *stage) freeSlot(slot uint32) {
	word := slot / pageSlots
	p := st.pages[word]
	if ^p.used == 0 {
		st.roomy[p.pageKind] = append(st.roomy[p.pageKind], word)
	}
	p.used, p.dirty = p.used&^bitOf(slot), p.dirty&^bitOf(slot)
	p.subjects[slot%pageSlots] = nil
}

// updateSlots gives other slots to the entities that have been concealed or revealed since the last round.
func (g *Gateway) updateSlots() {
	for _, sub := range g.stage.placed {
		if !sub.Removed && sub.concealed != g.stage.concealedFromSome(sub) {
			g.changeSlot(sub)
		}
	}
}

func (g *Gateway) changeSlot(sub *subject) {
	st, from := &g.stage, sub.Slot
	var holders []*viewer
	for _, s := range g.sessions {
		if len(holders) == int(sub.holders) {
			break
		}
		if s.sees(from) || s.debtOf(from) != nil {
			s.leaveLane(sub, st.round)
			holders = append(holders, &s.viewer)
		}
	}
	number := sub.number
	st.takeSlot(sub, !sub.concealed)
	st.freeSlot(from)
	st.pages[sub.Slot/pageSlots].dirty |= bitOf(sub.Slot)
	*st.point(sub.Slot) = sub.Metres()
	for _, v := range holders {
		if d := v.debtOf(from); d == nil || d.told {
			v.keepNumber(sub, from, number)
		}
		v.moveDebt(from, sub.Slot)
		v.moveHolding(from, sub.Slot)
	}
}

func (v *viewer) leaveLane(sub *subject, round int64) {
	if h := v.holdingOf(sub.Slot); h != nil && h.aboard&bitOf(sub.Slot) != 0 {
		v.owe(h, sub, round)
	}
}

func (v *viewer) moveDebt(from, to uint32) {
	if d := v.debtOf(from); d != nil {
		moved := *d
		moved.slot = to
		v.settle(d)
		*v.newDebt(to) = moved
	}
}

// moveHolding is for an entity that rides no lane.
func (v *viewer) moveHolding(from, to uint32) {
	if !v.sees(from) {
		return
	}
	old := *v.holdingOf(from)
	v.holdingOf(from).forget(bitOf(from))
	moved := func(set uint64) uint64 { return set >> (from % pageSlots) & 1 << (to % pageSlots) }
	h := v.holdingFor(to)
	h.seen |= moved(old.seen)
	h.far |= moved(old.far)
	h.mid |= moved(old.mid)
	h.back |= moved(old.back)
}
