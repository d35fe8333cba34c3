// Package feed publishes a group's changes to its followers, which are gateways and neighbouring groups.
// It changes no entity's state but the number of its last event, and knows nothing of viewers.
//
// A feed is a stream of numbered deltas. A group has two: the fast one has a delta in each tick in which
// something changed, and the slow one goes at the background's rate. A follower asks every second where the
// feed stands. That renews the feed's lease, and shows the follower any gap, which a snapshot then mends.
package feed

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	// leaseLasts is how long a feed runs after anyone last asked where it stands.
	leaseLasts = 5 * time.Second
	// maxWaiting bounds the followers that wait for a feed's next delta, and those that wait for a fence check.
	maxWaiting = 4096
)

// Publisher runs the two feeds of a group.
type Publisher struct {
	k     *grain.Kernel
	store *entity.Store
	// Ticks counts the ticks of this activation.
	Ticks uint64

	fast, slow feed
	// tickAt is zero while there is nothing to publish.
	tickAt, slowTickAt time.Time
	watchedUntil       time.Time
	fenceChecks        []fenceCheck
	pager              pager
	recent             recentEvents
	// partialSeqs is at least the highest number that a delta of any partial or selective feed has had.
	partialSeqs uint64
	// directCalls are for clients that may not follow the group. They go after the next delta.
	directCalls []*nodepb.Envelope
}

type feed struct {
	changes *entity.DirtyList
	slow    bool
	seq     uint64
	// leasedUntil covers all followers, wholeUntil leaves out those of partial and selective feeds, and gatewaysUntil
	// also the neighbours. Each neighbour is sent a copy of its own.
	leasedUntil, wholeUntil, gatewaysUntil time.Time
	neighbours                             []lease
	partials                               []*partialFeed
	// selective is nil unless some follower has had a selective feed.
	selective *selective
	// next holds all of the next delta but its entities.
	next nodepb.Delta
	// waiting holds answers that follow the next delta, so that "you are current" covers every change before the question.
	waiting []*nodepb.Envelope
}

type lease struct {
	grain string
	until time.Time
}

// fenceCheck is a follower's question that waits for proof that the group has not been replaced.
type fenceCheck struct {
	ticket   grain.Ticket
	read     grain.FenceCheck
	question *nodepb.Envelope
}

func New(k *grain.Kernel, store *entity.Store) *Publisher {
	return &Publisher{k: k, store: store, fast: feed{changes: &store.FastFeed}, slow: feed{changes: &store.SlowFeed, slow: true}}
}

// Start shows the last activation's followers the new epoch, so that they ask for a snapshot.
func (p *Publisher) Start() {
	p.recent.start(p.k.Now)
	p.broadcast(&p.fast, nodepb.DeltaKind_DELTA_KIND_POSITION, &nodepb.Delta{})
	if p.store.Map.WholeBackground {
		p.broadcast(&p.slow, nodepb.DeltaKind_DELTA_KIND_POSITION, &nodepb.Delta{})
	}
}

// Tick publishes what is due, or with last set all that there is. It returns the time of the next tick, or zero
// if nothing waits for one.
func (p *Publisher) Tick(last bool) time.Time {
	w, now := p.k.World, p.k.Now
	slowDue := !now.Before(p.slowTickAt)
	// A system's changes are made and published in one tick, and must still make the slow feed wait for its next turn.
	slowChanged := p.slow.pending()
	if last || !p.tickAt.IsZero() && !now.Before(p.tickAt) && p.k.CanPublish() {
		p.Ticks++
		p.eachFollowed(func(f *feed) {
			if last || !f.slow || slowDue {
				p.publish(f)
			}
		})
		for _, call := range p.directCalls {
			p.k.Publish(call)
		}
		p.directCalls = nil
	}
	if now.Before(p.tickAt) && !p.tickAt.Equal(p.slowTickAt) {
		return p.tickAt
	}
	next := w.TickAt(now) + 1
	if slowDue && slowChanged {
		p.slowTickAt = w.TickStart(w.NextDue(next, p.store.Map.Levels[schema.Background].Rate))
	}
	switch {
	case p.fast.pending() || len(p.directCalls) > 0:
		p.tickAt = w.TickStart(next)
	case p.slow.pending():
		p.tickAt = p.slowTickAt
	default:
		p.tickAt = time.Time{}
	}
	return p.tickAt
}

// TickNow makes a tick due at once.
func (p *Publisher) TickNow() { p.tickAt = p.k.Now }

// ClockStepped drops the times that were set by the old clock.
func (p *Publisher) ClockStepped() { p.tickAt, p.slowTickAt = p.k.Now, time.Time{} }

func (f *feed) pending() bool {
	if f.selective != nil && len(f.selective.due) > 0 {
		return true
	}
	return len(f.changes.Entities)+len(f.next.Events)+len(f.next.Gone)+len(f.next.Occupied)+len(f.next.Vacated) > 0
}

func (p *Publisher) publish(f *feed) {
	if p.k.Now.After(f.leasedUntil) {
		p.store.Disable(f.changes)
		f.partials, f.selective = nil, nil
	} else if f.pending() {
		f.seq++
		if !p.k.Now.After(f.wholeUntil) {
			p.publishWhole(f)
		}
		p.publishPartials(f)
		if f.selective != nil {
			p.publishSelective(f.selective)
		}
	}
	f.changes.Reset()
	f.next.Reset()
	f.waiting = nil
}

func (p *Publisher) publishWhole(f *feed) {
	delta := f.encode()
	if !p.k.Now.After(f.gatewaysUntil) {
		p.broadcast(f, nodepb.DeltaKind_DELTA_KIND_TICK, delta)
	}
	for _, l := range f.neighbours {
		if !p.k.Now.After(l.until) {
			p.send(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: l.grain}, f, nodepb.DeltaKind_DELTA_KIND_TICK, delta)
		}
	}
	for _, reply := range f.waiting {
		p.send(reply, f, nodepb.DeltaKind_DELTA_KIND_POSITION, reply.GetDelta())
	}
}

func (f *feed) encode() *nodepb.Delta {
	delta := &nodepb.Delta{Events: f.next.Events, Gone: f.next.Gone, Occupied: f.next.Occupied, Vacated: f.next.Vacated}
	delta.Moves = make([]int64, 0, 7*len(f.changes.Entities))
	for _, e := range f.changes.Entities {
		f.appendChange(delta, e)
	}
	return delta
}

func (f *feed) appendChange(delta *nodepb.Delta, e *entity.Entity) {
	var packed bool
	delta.Moves, packed = f.changes.AppendPacked(delta.Moves, e)
	if packed {
		return
	}
	change := f.changes.Change(e)
	if change.GetWhole() {
		// The events since the entity arrived are in this very delta, and followers must take them as new.
		change.Header.LastEvent = e.Extra().ArrivalEvent
	}
	delta.Entities = append(delta.Entities, change)
}

// broadcast sends a delta to the gateways that follow a feed.
func (p *Publisher) broadcast(f *feed, kind nodepb.DeltaKind, delta *nodepb.Delta) {
	route := nodepb.Route_ROUTE_FEED
	if f.slow {
		route = nodepb.Route_ROUTE_SLOW_FEED
	}
	p.send(&nodepb.Envelope{Route: route, To: p.k.Name}, f, kind, delta)
}

// send says where in its feed a delta stands, and publishes it.
func (p *Publisher) send(envelope *nodepb.Envelope, f *feed, kind nodepb.DeltaKind, delta *nodepb.Delta) {
	p.sendAt(f.seq, envelope, f, kind, delta)
}

func (p *Publisher) sendAt(seq uint64, envelope *nodepb.Envelope, f *feed, kind nodepb.DeltaKind, delta *nodepb.Delta) {
	delta.Kind, delta.Slow = kind, f.slow
	delta.Epoch, delta.Seq = p.k.Epoch, seq
	delta.Time = p.k.Now.UnixMicro()
	envelope.Body = &nodepb.Envelope_Delta{Delta: delta}
	p.k.Publish(envelope)
}

func (p *Publisher) eachFollowed(visit func(*feed)) {
	for _, f := range [...]*feed{&p.fast, &p.slow} {
		if p.store.Enabled(f.changes) {
			visit(f)
		}
	}
}

// ReportGone tells followers that an entity has been destroyed, or has reached another group.
func (p *Publisher) ReportGone(t *entity.Tombstone) {
	t.Reported, t.At = true, p.k.Now
	p.eachFollowed(func(f *feed) { f.next.Gone = append(f.next.Gone, t.Gone) })
}

// ReportCell tells a map's followers that a cell has become occupied or vacant.
func (p *Publisher) ReportCell(cell string, occupied bool) {
	p.eachFollowed(func(f *feed) {
		if f.selective != nil {
			f.selective.indexCell(cell, occupied)
		}
		if occupied {
			f.next.Occupied = append(f.next.Occupied, cell)
			return
		}
		// A follower applies Vacated before Occupied, so an older entry in Occupied would win.
		f.next.Occupied = slices.DeleteFunc(f.next.Occupied, func(name string) bool { return name == cell })
		f.next.Vacated = append(f.next.Vacated, cell)
	})
}

// Follow takes a follower's question about where a feed stands. A fence check holds back only its own answer,
// so the feed runs on while the store is down.
func (p *Publisher) Follow(question *nodepb.Envelope) {
	follow := question.GetFollow()
	if !follow.GetFenceCheck() && !follow.GetFenceRead() {
		p.answer(question)
		return
	}
	p.feedFor(question).renew(p.k.Now, question)
	switch {
	case p.k.Stalled() || len(p.fenceChecks) >= maxWaiting:
	case follow.GetFenceCheck() && question.GetFromGateway():
		p.fenceChecks = append(p.fenceChecks, fenceCheck{ticket: p.k.Commit(), question: question})
	default:
		// A neighbour asks whenever it starts to follow, and a gateway whenever a client comes to it. Neither may cost a write.
		p.fenceChecks = append(p.fenceChecks, fenceCheck{read: p.k.WantFenceCheck(), question: question})
	}
}

// AnswerFenceChecks answers the questions whose proof has come.
func (p *Publisher) AnswerFenceChecks() {
	p.fenceChecks = slices.DeleteFunc(p.fenceChecks, func(check fenceCheck) bool {
		passed := p.k.IsStored(check.ticket) && p.k.Passed(check.read)
		if passed {
			p.answer(check.question)
		}
		return passed
	})
}

func (p *Publisher) feedFor(question *nodepb.Envelope) *feed {
	if question.GetFollow().GetSlow() {
		return &p.slow
	}
	return &p.fast
}

func (f *feed) renew(now time.Time, question *nodepb.Envelope) {
	f.leasedUntil = now.Add(leaseLasts)
	if follow := question.GetFollow(); follow.GetPartial() != 0 || follow.GetSelection() != nil {
		return
	}
	f.wholeUntil = f.leasedUntil
	if question.GetFromGateway() {
		f.gatewaysUntil = f.leasedUntil
		return
	}
	f.neighbours = slices.DeleteFunc(f.neighbours, func(l lease) bool { return l.grain == question.GetFrom() || now.After(l.until) })
	f.neighbours = append(f.neighbours, lease{question.GetFrom(), f.leasedUntil})
}

func (p *Publisher) answer(question *nodepb.Envelope) {
	f, follow := p.feedFor(question), question.GetFollow()
	lapsed := !p.store.Enabled(f.changes)
	if lapsed {
		// Changes went unnoted, so whoever still holds the old number must see a gap.
		f.seq += 2
	}
	p.store.Enable(f.changes)
	f.renew(p.k.Now, question)
	if question.GetFromGateway() {
		p.NoteWatched()
	}

	if follow.GetSelection() != nil {
		p.answerSelective(question)
		return
	}
	reply := grain.ReplyTo(question)
	if follow.GetPartial() != 0 {
		p.answerPartial(f, question, reply)
		return
	}
	delta := &nodepb.Delta{Probe: follow.GetProbe()}
	needsFirstPage := lapsed || follow.GetNeedsSnapshot() || follow.GetEpoch() != p.k.Epoch
	switch {
	case !p.k.CanPublish():
	case needsFirstPage || follow.GetFromId() != 0:
		if !needsFirstPage {
			delta.FromId = follow.GetFromId()
		}
		// The page is ahead of the feed, so the next delta can hold no patch.
		f.changes.ForgetPatchBases()
		delta.WithPaths = follow.GetWithPaths()
		p.fillPage(delta, follow.GetEpoch() != 0)
		p.send(reply, f, nodepb.DeltaKind_DELTA_KIND_SNAPSHOT, delta)
	case !f.pending():
		p.send(reply, f, nodepb.DeltaKind_DELTA_KIND_POSITION, delta)
	case len(f.waiting) < maxWaiting:
		reply.Body = &nodepb.Envelope_Delta{Delta: delta}
		f.waiting = append(f.waiting, reply)
	}
}

// Watched reports whether a gateway has lately followed the group, or NoteWatched has been called.
func (p *Publisher) Watched() bool { return p.k.Now.Before(p.watchedUntil) }

// NoteWatched makes the group count as watched for the length of a lease.
func (p *Publisher) NoteWatched() { p.watchedUntil = p.k.Now.Add(leaseLasts) }
