package viewer

import (
	"slices"

	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/process/freelist"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// pendingState is an entity of which a client must be told something that no lane carries: that the entity is
// there, that it is gone, or how it now stands.
type pendingState struct {
	entry *table.Entry
	slot  uint32
	// since is the first round whose changes the client may lack.
	since int64
	// headerSince is the same for the header.
	headerSince int64
	// known is set if the client has the entity, and then at this level and for this audience.
	known    bool
	level    schema.Level
	audience schema.Audience
	// A forced state is sent whatever the budget, because an event depends on it.
	forced, done bool
	// withHeader means that the header has changed for this client alone.
	withHeader bool
	// A frozen state is not sent. See frozen.go.
	frozen bool
	// outOfSight repeats what the viewer's pages say. A joiner goes through thousands of states in each round.
	outOfSight bool
	// leftIn is the round in which the entity left the viewer's sight, or zero if its last changes are private.
	leftIn    int64
	destroyed bool
	// class is for sortPending.
	class uint8
}

// markPending stops an entity's updates, from a lane or from the owner's copy, until its state has been sent.
func (v *Viewer) markPending(page *seenPage, e *table.Entry) *pendingState {
	if p := v.pending.of(e.Slot); p != nil {
		return p
	}
	bit := table.Bit(e.Slot)
	p := v.pending.add(e.Slot, &v.worker.spareSets)
	*p = pendingState{entry: e, slot: e.Slot, since: v.table.Round, known: page.seen&bit != 0, level: page.level(bit), audience: v.audience}
	if v.missedSince != 0 {
		p.since = v.missedSince
	}
	p.headerSince = p.since
	if page.subscribed&bit != 0 {
		page.subscribed &^= bit
		v.lose(e, v.laneAt(p.level))
	} else if p.known {
		// The owner's replica may be ahead of the world or behind it, so everything goes again.
		p.headerSince = v.owned.byID[e.ID].comparedIn + 1
		v.removeOwned(e.ID)
		p.audience, p.since = schema.Owner, 0
	}
	return p
}

// pendingSet holds a viewer's pending states.
type pendingSet struct {
	// list also holds those that are done, until compact. pages finds the others by slot, and count counts them.
	list  []*pendingState
	pages []*pendingPage
	count int
}

type pendingPage struct {
	used   uint64
	states [table.PageSlots]*pendingState
}

// pendingPool lends memory to viewers. A viewer has pending states in one round out of many, and then
// hundreds, so it neither keeps that memory nor allocates it anew.
type pendingPool struct {
	sets   []pendingSet
	states freelist.List[pendingState]
	pages  freelist.List[pendingPage]
}

const (
	maxPooledSets = 8
	// trimEvery is after how many rounds a pool lets go of what it has not needed.
	trimEvery = 64
)

func (p *pendingPool) trim() {
	p.states.Trim()
	p.pages.Trim()
}

// of returns nil if nothing is pending for a slot.
func (s *pendingSet) of(slot uint32) *pendingState {
	if index := int(slot / table.PageSlots); index < len(s.pages) && s.pages[index] != nil {
		return s.pages[index].states[slot%table.PageSlots]
	}
	return nil
}

// add returns a state for the caller to fill in.
func (s *pendingSet) add(slot uint32, pool *pendingPool) *pendingState {
	if n := len(pool.sets); s.pages == nil && n > 0 {
		*s = pool.sets[n-1]
		// Delete clears the pool's copy, which would keep entities in memory if the viewer left with states pending.
		pool.sets = slices.Delete(pool.sets, n-1, n)
	}
	index := int(slot / table.PageSlots)
	if index >= len(s.pages) {
		s.pages = append(s.pages, make([]*pendingPage, index+1-len(s.pages))...)
	}
	if s.pages[index] == nil {
		s.pages[index] = pool.pages.Get()
	}
	p, page := pool.states.Get(), s.pages[index]
	page.states[slot%table.PageSlots] = p
	page.used |= table.Bit(slot)
	s.list = append(s.list, p)
	s.count++
	return p
}

// finish marks a state as done. The state stays on the list, which the caller may be walking.
func (s *pendingSet) finish(p *pendingState) {
	p.done = true
	s.count--
	page := s.pages[p.slot/table.PageSlots]
	page.states[p.slot%table.PageSlots] = nil
	page.used &^= table.Bit(p.slot)
}

// compact takes the states that are done off the list, and gives back the memory of a set that is left empty.
func (s *pendingSet) compact(pool *pendingPool) {
	kept := s.list[:0]
	for _, p := range s.list {
		if !p.done {
			kept = append(kept, p)
			continue
		}
		if page := &s.pages[p.slot/table.PageSlots]; *page != nil && (*page).used == 0 {
			pool.pages.Put(*page)
			*page = nil
		}
		p.entry = nil
		pool.states.Put(p)
	}
	clear(s.list[len(kept):])
	s.list = kept
	if len(kept) > 0 {
		return
	}
	if s.pages != nil && len(pool.sets) < maxPooledSets {
		pool.sets = append(pool.sets, *s)
	}
	*s = pendingSet{}
}
