package group

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A group has two feeds: one delta a tick, and one at the background's rate.
const (
	fast = iota
	slow
)

const (
	// feedLease is how long a feed runs after anyone last asked where it stands.
	feedLease = 5 * time.Second
	// newFollowerLag is how long a gateway may take to learn that it must follow a group.
	newFollowerLag = 2 * time.Second
	// maxAsking bounds the followers that wait for a feed's next delta.
	maxAsking = 4096
)

// feed is a numbered stream of deltas.
type feed struct {
	tracker
	slow        bool
	seq         uint64
	leasedUntil time.Time
	// subscribedUntil is the part of the lease that is for gateways. Neighbours are sent their own copies.
	subscribedUntil time.Time
	neighbours      []lease
	// next holds all of the next delta but its entities.
	next nodepb.Delta
	// asking holds answers that wait for the next delta, so that "current" includes all that came before.
	asking []*nodepb.Envelope
}

type lease struct {
	grain string
	until time.Time
}

func (f *feed) renew(now time.Time, envelope *nodepb.Envelope) {
	f.leasedUntil = now.Add(feedLease)
	if envelope.GetFromGateway() {
		f.subscribedUntil = f.leasedUntil
		return
	}
	f.neighbours = slices.DeleteFunc(f.neighbours, func(l lease) bool { return l.grain == envelope.GetFrom() || now.After(l.until) })
	f.neighbours = append(f.neighbours, lease{envelope.GetFrom(), f.leasedUntil})
}

func (f *feed) pending() bool {
	return len(f.dirty)+len(f.next.Events)+len(f.next.Gone)+len(f.next.Occupied)+len(f.next.Vacated) > 0
}

func (f *feed) route() nodepb.Route {
	if f.slow {
		return nodepb.Route_ROUTE_SLOW_FEED
	}
	return nodepb.Route_ROUTE_FEED
}

// followed calls back with each feed that has followers.
func (g *Group) followed(each func(*feed)) {
	for i := range g.feeds {
		if g.tracked&g.feeds[i].bit != 0 {
			each(&g.feeds[i])
		}
	}
}

// stamp says where in a feed a delta stands, and publishes it.
func (g *Group) stamp(envelope *nodepb.Envelope, f *feed, kind nodepb.DeltaKind, delta *nodepb.Delta) {
	delta.Kind, delta.Slow, delta.Epoch, delta.Seq = kind, f.slow, g.k.Epoch, f.seq
	delta.Time = g.k.Now.UnixMicro()
	envelope.Body = &nodepb.Envelope_Delta{Delta: delta}
	g.k.Publish(envelope)
}

// announce tells the last activation's followers that they need a snapshot.
func (g *Group) announce() {
	for i := range g.feeds {
		if f := &g.feeds[i]; !f.slow || g.rules.WholeBackground {
			g.stamp(&nodepb.Envelope{Route: f.route(), To: g.k.Name}, f, nodepb.DeltaKind_DELTA_KIND_POSITION, &nodepb.Delta{})
		}
	}
}

// proof is a question that waits for an append to show that the group has not been replaced.
type proof struct {
	ticket   grain.Ticket
	question *nodepb.Envelope
}

func (g *Group) feedOf(follow *nodepb.Follow) *feed {
	if follow.GetSlow() {
		return &g.feeds[slow]
	}
	return &g.feeds[fast]
}

// follow holds back only the answer that needs proof, so the feed runs on while the store is down.
func (g *Group) follow(envelope *nodepb.Envelope, follow *nodepb.Follow) {
	if !follow.GetFenceCheck() {
		g.answerFollower(envelope, follow)
		return
	}
	g.feedOf(follow).renew(g.k.Now, envelope)
	if !g.k.Stalled() && len(g.proofs) < maxAsking {
		g.proofs = append(g.proofs, proof{g.k.Commit(), envelope})
	}
}

func (g *Group) answerProved() {
	g.proofs = slices.DeleteFunc(g.proofs, func(p proof) bool {
		proved := g.k.IsStored(p.ticket)
		if proved {
			g.answerFollower(p.question, p.question.GetFollow())
		}
		return proved
	})
}

func (g *Group) answerFollower(envelope *nodepb.Envelope, follow *nodepb.Follow) {
	f := g.feedOf(follow)
	lapsed := g.tracked&f.bit == 0
	if lapsed {
		// Changes went untracked, so whoever still holds the old number must see a gap.
		f.seq += 2
	}
	g.tracked |= f.bit
	if f.renew(g.k.Now, envelope); envelope.GetFromGateway() {
		g.play.watchedUntil = f.leasedUntil
	}

	reply, delta := grain.ReplyTo(envelope), &nodepb.Delta{Probe: follow.GetProbe()}
	switch {
	case !g.k.CanPublish():
	case lapsed || follow.GetNeedsSnapshot() || follow.GetEpoch() != g.k.Epoch:
		g.sendPage(reply, follow, 0)
	case follow.GetFromId() != 0:
		g.sendPage(reply, follow, follow.GetFromId())
	case !f.pending():
		g.stamp(reply, f, nodepb.DeltaKind_DELTA_KIND_POSITION, delta)
	case len(f.asking) < maxAsking:
		reply.Body = &nodepb.Envelope_Delta{Delta: delta}
		f.asking = append(f.asking, reply)
	}
}

// sendPage sends the page of a snapshot that starts at an id, or for zero the first.
func (g *Group) sendPage(reply *nodepb.Envelope, follow *nodepb.Follow, from uint64) {
	f, page := g.feedOf(follow), &nodepb.Delta{Probe: follow.GetProbe()}
	// The page is ahead of the feed, so the next delta can hold no patch.
	f.before = nil
	g.fillPage(page, from, follow.GetEpoch() != 0)
	g.stamp(reply, f, nodepb.DeltaKind_DELTA_KIND_SNAPSHOT, page)
}

// tick publishes what is due, and returns the time of the next tick if anything waits for one.
func (g *Group) tick(last bool) time.Time {
	w := g.k.World
	if last || !g.tickAt.IsZero() && !g.k.Now.Before(g.tickAt) && g.k.CanPublish() {
		g.stats.Ticks++
		g.followed(func(f *feed) {
			if last || !f.slow || !g.k.Now.Before(g.slowTickAt) {
				g.publish(f)
			}
		})
		g.sendDirectCalls()
	}
	if g.k.Now.Before(g.tickAt) && !g.tickAt.Equal(g.slowTickAt) {
		return g.tickAt
	}
	next := w.TickAt(g.k.Now) + 1
	if !g.k.Now.Before(g.slowTickAt) && g.feeds[slow].pending() {
		g.slowTickAt = w.TickStart(w.NextDue(next, g.rules.Levels[schema.Background].Rate))
	}
	switch {
	case g.feeds[fast].pending() || len(g.recent.direct) > 0:
		g.tickAt = w.TickStart(next)
	case g.feeds[slow].pending():
		g.tickAt = g.slowTickAt
	default:
		g.tickAt = time.Time{}
	}
	return g.tickAt
}

func (g *Group) publish(f *feed) {
	if g.k.Now.After(f.leasedUntil) {
		g.tracked &^= f.bit
	} else if f.pending() {
		delta := &nodepb.Delta{Events: f.next.Events, Gone: f.next.Gone, Occupied: f.next.Occupied, Vacated: f.next.Vacated}
		delta.Moves = make([]int64, 0, 7*len(f.dirty))
		for _, it := range f.dirty {
			var packed bool
			if delta.Moves, packed = f.appendMove(delta.Moves, it); !packed {
				delta.Entities = append(delta.Entities, f.published(it))
			}
		}
		f.seq++
		if !g.k.Now.After(f.subscribedUntil) {
			g.stamp(&nodepb.Envelope{Route: f.route(), To: g.k.Name}, f, nodepb.DeltaKind_DELTA_KIND_TICK, delta)
		}
		for _, l := range f.neighbours {
			if !g.k.Now.After(l.until) {
				g.stamp(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: l.grain}, f, nodepb.DeltaKind_DELTA_KIND_TICK, delta)
			}
		}
		for _, reply := range f.asking {
			g.stamp(reply, f, nodepb.DeltaKind_DELTA_KIND_POSITION, reply.GetDelta())
		}
	}
	f.reset()
	f.next.Reset()
	f.asking = nil
}

func (f *feed) published(it *item) *nodepb.Entity {
	entity := f.change(it)
	if entity.GetWhole() {
		// The events since its arrival are in this very delta, and are news.
		entity.Header.LastEvent = it.peek().arrivalEvent
	}
	return entity
}
