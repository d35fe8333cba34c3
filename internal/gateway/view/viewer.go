package view

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// holding is what a viewer has of one page, a bit for each slot.
type holding struct {
	word uint32
	// seen is what is in view, and far the part of it that is beyond the buffer.
	seen, far uint64
	// mid and back give the levels. What is in neither is in the foreground.
	mid, back uint64
	// aboard is what the client has exactly as its lane last left it. For the rest there is a debt,
	// or the viewer owns it.
	aboard uint64
	// aliased tells which of those that are aboard the client knows by an alias.
	aliased uint64
}

// forget takes an entity that rides no lane out of view.
func (h *holding) forget(bit uint64) {
	h.seen, h.far, h.mid, h.back = h.seen&^bit, h.far&^bit, h.mid&^bit, h.back&^bit
}

func (h *holding) riding(l laneID) uint64 {
	switch schema.Level(l) {
	case schema.Midground:
		return h.aboard & h.mid
	case schema.Background:
		return h.aboard & h.back
	default:
		return h.aboard &^ h.mid &^ h.back
	}
}

func (h *holding) level(bit uint64) schema.Level {
	switch {
	case h.back&bit != 0:
		return schema.Background
	case h.mid&bit != 0:
		return schema.Midground
	default:
		return schema.Foreground
	}
}

// debt is an entity of which a client must be told something: that it is there, that it is gone, or
// how it now stands.
type debt struct {
	subject *subject
	slot    uint32
	// since is the first round whose changes the client may lack.
	since int64
	// told is set if the client has the entity, and then at this level and for this audience.
	told     bool
	level    schema.Level
	audience schema.Audience
	// forced debts are paid whatever the budget, because an event depends on them.
	forced, paid bool
	// partedIn is the round in which the entity left the view, or zero if its last changes are private.
	partedIn  int64
	destroyed bool
	class     uint8
}

// viewer is the part of a session that sees.
type viewer struct {
	// audience is what the viewer is to an entity that it does not own.
	audience schema.Audience
	views    []*view
	pins     map[uint64]*pin

	// holdings is sorted by word. words repeats those densely, so that a search touches little memory.
	holdings []holding
	words    []uint32
	aliases  aliases
	// movedIn is the last round in which a view changed its map or what it follows.
	movedIn int64
	ledger
	ledgers *ledgers
	owned   []*possession
	ownedBy map[uint64]*possession
	// hasOwned is set once a possession has ended, or may have with an earlier connection.
	hasOwned bool
	ranking

	// addressed lists the round's deliveries that are for this viewer alone.
	addressed []uint32
	// events holds encoded ServerMessages for the next frame.
	events  []byte
	lastMap string

	framesSent, framesAcked uint64
	lastTick                int64
	framedAt, behindSince   time.Time
	// missedSince is the first round whose lanes the client did not get, or zero.
	missedSince int64
	// credit is the bytes that the budget has left.
	credit int
}

func (v *viewer) find(word uint32) (int, bool) { return slices.BinarySearch(v.words, word) }

// holdingOf returns nil if the viewer has nothing of the slot's page. The pointer holds until a page is added.
func (v *viewer) holdingOf(slot uint32) *holding {
	if i, found := v.find(slot / pageSlots); found {
		return &v.holdings[i]
	}
	return nil
}

// holdingFor is holdingOf, but adds the page if need be.
func (v *viewer) holdingFor(slot uint32) *holding {
	i, found := v.find(slot / pageSlots)
	if !found {
		v.holdings = slices.Insert(v.holdings, i, holding{word: slot / pageSlots})
		v.words = slices.Insert(v.words, i, slot/pageSlots)
	}
	return &v.holdings[i]
}

func (v *viewer) dropEmptyHoldings() {
	v.holdings, v.words = slices.DeleteFunc(v.holdings, func(h holding) bool { return h.seen == 0 }), v.words[:0]
	for i := range v.holdings {
		v.words = append(v.words, v.holdings[i].word)
	}
}

func (v *viewer) sees(slot uint32) bool {
	h := v.holdingOf(slot)
	return h != nil && h.seen&bitOf(slot) != 0
}

func (v *viewer) laneAt(level schema.Level) laneID {
	if v.audience == schema.Servers {
		return serverLane
	}
	return laneID(level)
}

// owe takes a seen entity off its lane, or out of the viewer's possessions, until its state is sent.
func (v *viewer) owe(h *holding, sub *subject, since int64) *debt {
	if d := v.debtOf(sub.Slot); d != nil {
		return d
	}
	bit := bitOf(sub.Slot)
	d := v.newDebt(sub.Slot)
	*d = debt{subject: sub, slot: sub.Slot, since: since, told: h.seen&bit != 0, level: h.level(bit), audience: v.audience}
	if v.missedSince != 0 {
		d.since = min(since, v.missedSince)
	}
	if h.aboard&bit != 0 {
		h.aboard &^= bit
		sub.alight(v.laneAt(d.level))
	} else if d.told {
		// The owner's copy may be ahead of the world's or behind it, so everything goes again.
		v.dispossess(sub)
		d.audience, d.since = schema.Owner, 0
	}
	return d
}

func (v *viewer) setLevel(h *holding, sub *subject, level schema.Level, round int64) {
	bit := bitOf(sub.Slot)
	if h.level(bit) == level {
		return
	}
	v.owe(h, sub, round)
	h.mid, h.back = h.mid&^bit, h.back&^bit
	switch level {
	case schema.Midground:
		h.mid |= bit
	case schema.Background:
		h.back |= bit
	default:
	}
}

// admit brings an entity into view, in the foreground until it is given another level.
func (v *viewer) admit(sub *subject, round int64) *holding {
	h := v.holdingFor(sub.Slot)
	if v.debtOf(sub.Slot) == nil {
		sub.holders++
		v.owe(h, sub, round)
	}
	h.seen |= bitOf(sub.Slot)
	return h
}

// dismiss takes an entity out of view. The viewer holds its slot until the client has been told.
func (v *viewer) dismiss(h *holding, sub *subject, round int64) *debt {
	d, bit := v.owe(h, sub, round), bitOf(sub.Slot)
	h.forget(bit)
	if !d.told {
		v.settle(d)
		sub.holders--
	}
	return d
}

// eachSeen calls back with every entity in view. The callback may not add a page.
func (v *viewer) eachSeen(st *stage, each func(*holding, *subject)) {
	for i := range v.holdings {
		h := &v.holdings[i]
		for seen := h.seen; seen != 0; seen &= seen - 1 {
			each(h, st.at(lowest(h.word, seen)))
		}
	}
}

func (g *Gateway) closeViewer(s *Session) {
	for _, v := range s.views {
		g.leaveMap(v)
	}
	for _, p := range s.pins {
		p.anchor.moveTo(nil)
	}
	for _, p := range s.owned {
		p.anchor.moveTo(nil)
	}
	for _, d := range s.debts {
		if !d.paid && !s.sees(d.slot) {
			d.subject.holders--
		}
	}
	s.eachSeen(&g.stage, func(h *holding, sub *subject) {
		if bit := bitOf(sub.Slot); h.aboard&bit != 0 {
			sub.alight(s.laneAt(h.level(bit)))
		}
		sub.holders--
	})
	s.viewer = viewer{}
}
