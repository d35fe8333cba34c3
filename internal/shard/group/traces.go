package group

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// traceLifetime is how long a group remembers where an entity went, once the directory knows too.
const traceLifetime = 20 * time.Second

// trace is what a group remembers of an entity that has left.
type trace struct {
	*nodepb.Gone
	at time.Time
	// reported is set once the feeds have been told.
	reported bool
	// last is the state of an entity that left just after an event, which must not arrive without it.
	last *nodepb.Entity
}

// leaveTrace takes an empty target for an entity that was destroyed.
func (g *Group) leaveTrace(id, generation uint64, target string) *trace {
	h := &g.handOvers
	if h.traces == nil {
		h.traces = map[uint64]*trace{}
	}
	g.forgetOldTraces()
	t := &trace{Gone: &nodepb.Gone{Id: id, Generation: generation, MovedTo: target}, at: g.k.Now}
	h.traces[id], h.traceOrder = t, append(h.traceOrder, t)
	return t
}

// traceDeparture is leaveTrace for an entity that is leaving now.
func (g *Group) traceDeparture(it *item, target string) *trace {
	t := g.leaveTrace(it.id, uint64(it.generation), target)
	if it.peek().lastEvent >= uint64(g.k.Now.Add(-eventsKept).UnixMicro()) {
		t.last = it.whole()
	}
	return t
}

func (g *Group) forgetOldTraces() {
	h := &g.handOvers
	for len(h.traceOrder) > 0 && g.k.Now.Sub(h.traceOrder[0].at) > traceLifetime {
		t := h.traceOrder[0]
		h.traceOrder[0], h.traceOrder = nil, h.traceOrder[1:]
		if h.traces[t.GetId()] != t {
			continue
		}
		if unlisted, _ := g.k.HasLettersAbout(t.GetId()); unlisted {
			t.at, h.traceOrder = g.k.Now, append(h.traceOrder, t)
		} else {
			delete(h.traces, t.GetId())
		}
	}
}

func (g *Group) reportGone(t *trace) {
	t.reported, t.at = true, g.k.Now
	g.followed(func(f *feed) { f.next.Gone = append(f.next.Gone, t.Gone) })
}

// restoreTraces finds the entities that have left without the directory knowing: their letters are
// still here.
func (g *Group) restoreTraces() {
	revisions := map[uint64]uint64{}
	restore := func(id, revision, generation uint64, target string) {
		if newest, seen := revisions[id]; g.byID[id] == nil && (!seen || revision > newest) {
			revisions[id] = revision
			g.leaveTrace(id, generation, target)
		}
	}
	for letter := range g.k.PendingLetters() {
		for _, entity := range letter.GetHandover().Members() {
			if header := entity.GetHeader(); header.GetGeneration() > 0 {
				restore(entity.GetId(), header.GetRevision(), header.GetGeneration()-1, letter.GetTo())
			}
		}
		if location := letter.GetLocation(); location.GetDestroyed() {
			restore(location.GetId(), location.GetRevision(), 0, "")
		} else if location != nil && location.GetGroup() != g.k.Name {
			restore(location.GetId(), location.GetRevision(), 0, location.GetGroup())
		}
	}
}
