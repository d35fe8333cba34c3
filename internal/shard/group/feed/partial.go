package feed

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
)

// A gateway may want one entity of a crowded group, such as a party member on another map. A partial feed is one
// gateway's share of a feed: it goes at the same ticks, has numbers of its own, and tells only of the entities that
// the gateway has named. It also tells of all that those are attached to, since a parent may conceal its children.

// partialFeed lasts for as long as its gateway asks for the same entities.
type partialFeed struct {
	gateway string
	// number is the gateway's name for this choice of entities. A later choice has a higher one.
	number uint64
	// ids holds the entities that the gateway has named, and the parents of which it has been told.
	ids         map[uint64]bool
	seq         uint64
	leasedUntil time.Time
	// waiting is as in a feed.
	waiting []*nodepb.Envelope
}

// partialFor returns the partial feed that a question is about, and whether it has only now been started.
// It returns nil for a question that a later one has overtaken.
func (p *Publisher) partialFor(f *feed, question *nodepb.Envelope) (partial *partialFeed, started bool) {
	follow := question.GetFollow()
	for _, other := range [...]*feed{&p.fast, &p.slow} {
		i := slices.IndexFunc(other.partials, func(partial *partialFeed) bool { return partial.gateway == question.GetFrom() })
		switch {
		case i < 0:
		case other.partials[i].number == follow.GetPartial():
			return other.partials[i], false
		case other.partials[i].number > follow.GetPartial():
			return nil, false
		default:
			other.partials = slices.Delete(other.partials, i, i+1)
		}
	}
	if len(f.partials) >= maxWaiting {
		return nil, false
	}
	// The gateway may still hold a number from a partial feed that has lapsed, and must see a gap.
	p.partialSeqs += 2
	partial = &partialFeed{gateway: question.GetFrom(), number: follow.GetPartial(), ids: map[uint64]bool{}, seq: p.partialSeqs}
	for _, id := range follow.GetOnly() {
		partial.ids[id] = true
	}
	f.partials = append(f.partials, partial)
	return partial, true
}

// answerPartial is answer for a partial feed.
func (p *Publisher) answerPartial(f *feed, question, reply *nodepb.Envelope) {
	partial, started := p.partialFor(f, question)
	if partial == nil {
		return
	}
	partial.leasedUntil = f.leasedUntil
	follow := question.GetFollow()
	delta := &nodepb.Delta{Probe: follow.GetProbe()}
	needsFirstPage := started || follow.GetNeedsSnapshot() || follow.GetEpoch() != p.k.Epoch
	switch {
	case !p.k.CanPublish():
	case needsFirstPage || follow.GetFromId() != 0:
		if !needsFirstPage {
			delta.FromId = follow.GetFromId()
		}
		f.changes.ForgetPatchBases()
		p.fillPartialPage(f, partial, delta)
		p.sendPartial(reply, f, partial, nodepb.DeltaKind_DELTA_KIND_SNAPSHOT, delta)
	case !f.pending():
		p.sendPartial(reply, f, partial, nodepb.DeltaKind_DELTA_KIND_POSITION, delta)
	case len(partial.waiting) < maxWaiting:
		reply.Body = &nodepb.Envelope_Delta{Delta: delta}
		partial.waiting = append(partial.waiting, reply)
	}
}

// fillPartialPage tells of all the departures that are kept, since the gateway may be several hand-overs behind an entity.
func (p *Publisher) fillPartialPage(f *feed, partial *partialFeed, page *nodepb.Delta) {
	leaving := p.leaving()
	parentOf := func(id uint64) uint64 {
		if e := p.store.Get(id); e != nil {
			return e.Extra().Parent
		}
		if t := p.store.Tombstones.Get(id); t != nil && t.Last != nil {
			return t.Last.GetHeader().GetParent()
		}
		return leaving[id].GetHeader().GetParent()
	}
	for _, id := range slices.Sorted(maps.Keys(partial.ids)) {
		for parent := parentOf(id); parent != 0 && !partial.ids[parent]; parent = parentOf(parent) {
			partial.ids[parent] = true
		}
	}
	p.fillRange(page, slices.Sorted(maps.Keys(partial.ids)), leaving, eventsKept)
	page.Events = slices.DeleteFunc(page.Events, func(event *nodepb.Event) bool {
		if !partial.ids[event.GetId()] {
			return true
		}
		e := p.store.Get(event.GetId())
		return f.slow && (e == nil || !reachesBackground(e.Type(), event))
	})
}

// publishPartials sends each gateway its share of a feed's next delta.
func (p *Publisher) publishPartials(f *feed) {
	f.partials = slices.DeleteFunc(f.partials, func(partial *partialFeed) bool { return p.k.Now.After(partial.leasedUntil) })
	for _, partial := range f.partials {
		delta := p.encodePartial(f, partial)
		if len(delta.GetEntities())+len(delta.GetMoves())+len(delta.GetEvents())+len(delta.GetGone()) > 0 {
			partial.seq++
			p.partialSeqs++
			to := &nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAY, To: partial.gateway}
			p.sendPartial(to, f, partial, nodepb.DeltaKind_DELTA_KIND_TICK, delta)
		}
		for _, reply := range partial.waiting {
			p.sendPartial(reply, f, partial, nodepb.DeltaKind_DELTA_KIND_POSITION, reply.GetDelta())
		}
		partial.waiting = nil
	}
}

func (p *Publisher) encodePartial(f *feed, partial *partialFeed) *nodepb.Delta {
	delta := &nodepb.Delta{}
	var attached []*entity.Entity
	for _, e := range f.changes.Entities {
		if partial.ids[e.ID] {
			f.appendChange(delta, e)
			if e.Extra().Parent != 0 {
				attached = append(attached, e)
			}
		}
	}
	for _, e := range attached {
		p.appendNewParents(f, partial, delta, e)
	}
	for _, event := range f.next.Events {
		if partial.ids[event.GetId()] {
			delta.Events = append(delta.Events, event)
		}
	}
	for _, gone := range f.next.Gone {
		if partial.ids[gone.GetId()] {
			delta.Gone = append(delta.Gone, gone)
		}
	}
	return delta
}

// appendNewParents adds, whole, those of an entity's ancestors of which the gateway has not been told.
func (p *Publisher) appendNewParents(f *feed, partial *partialFeed, delta *nodepb.Delta, e *entity.Entity) {
	for id := e.Extra().Parent; id != 0 && !partial.ids[id]; id = e.Extra().Parent {
		e = p.store.Get(id)
		if e == nil {
			e = f.lastChanged(id)
		}
		if e == nil {
			return
		}
		partial.ids[id] = true
		delta.Entities = append(delta.Entities, e.Whole())
	}
}

// lastChanged finds an entity that has been handed over since the feed's last delta. It returns nil for any other.
func (f *feed) lastChanged(id uint64) *entity.Entity {
	for _, e := range slices.Backward(f.changes.Entities) {
		if e.ID == id {
			return e
		}
	}
	return nil
}

func (p *Publisher) sendPartial(envelope *nodepb.Envelope, f *feed, partial *partialFeed, kind nodepb.DeltaKind, delta *nodepb.Delta) {
	delta.Partial = partial.number
	p.sendAt(partial.seq, envelope, f, kind, delta)
}
