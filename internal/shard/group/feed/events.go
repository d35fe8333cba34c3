package feed

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// An event is a call, or a write to a field that notifies always. State can be mended by a newer state, but a lost
// event cannot. So recent events are kept for snapshots, and travel with their entity in a hand-over.
// An event's number is a Unix microsecond, so the number also tells the event's age.

const (
	// eventsKept is how long a gateway may be cut off without its clients missing a call.
	eventsKept   = 15 * time.Second
	maxKeptBytes = 4 << 20
	// eventOverhead is what a kept event costs beside its encoded size.
	eventOverhead = 128

	// A hand-over carries an entity's newest events up to carriedBytes. Beyond that it still carries those that reached
	// this group within alwaysCarried, until they are maxCarriedAge old: an entity may never stay long in one group.
	carriedBytes  = 8 << 10
	alwaysCarried = time.Second
	maxCarriedAge = 3 * time.Second
)

type keptEvent struct {
	event *nodepb.Event
	at    time.Time
}

type recentEvents struct {
	kept  []keptEvent
	bytes int
	// migrated holds those with which the group came from another shard, until it starts.
	migrated []*nodepb.RecentEvent
}

// Collect gives a migration the recent events, since a gateway may have missed the old shard's last deltas.
func (p *Publisher) Collect(record *nodepb.Record, scope grain.Scope) {
	if scope != grain.Everything {
		return
	}
	for _, kept := range p.recent.kept {
		if age := p.k.Now.Sub(kept.at); age <= eventsKept {
			record.RecentEvents = append(record.RecentEvents, &nodepb.RecentEvent{Event: kept.event, AgeMicros: age.Microseconds()})
		}
	}
}

// Apply takes what Collect gave.
func (p *Publisher) Apply(record *nodepb.Record) {
	p.recent.migrated = append(p.recent.migrated, record.GetRecentEvents()...)
}

func (r *recentEvents) start(now time.Time) {
	for _, recent := range r.migrated {
		r.keep(now.Add(-time.Duration(recent.GetAgeMicros())*time.Microsecond), recent.GetEvent())
	}
	r.migrated = nil
}

func (r *recentEvents) keep(now time.Time, event *nodepb.Event) {
	r.kept = append(r.kept, keptEvent{event, now})
	r.bytes += event.SizeVT() + eventOverhead
	for len(r.kept) > 1 && (r.bytes > maxKeptBytes || now.Sub(r.kept[0].at) > eventsKept) {
		r.bytes -= r.kept[0].event.SizeVT() + eventOverhead
		r.kept[0], r.kept = keptEvent{}, r.kept[1:]
	}
}

func (r *recentEvents) since(now time.Time, age time.Duration) (events []*nodepb.Event) {
	first := len(r.kept)
	for first > 0 && now.Sub(r.kept[first-1].at) <= age {
		first--
	}
	for _, kept := range r.kept[first:] {
		events = append(events, kept.event)
	}
	return events
}

// Emit numbers an event and puts it in the next delta.
func (p *Publisher) Emit(e *entity.Entity, event *nodepb.Event) {
	for above := e; above != nil; above = p.store.Parent(above) {
		event.Concealed = event.GetConcealed() || above.Hidden || above.Parked
	}
	if written := event.GetWritten(); written != nil && e.Extra().Teams != "" {
		// The entity may have another team by the time that a gateway hears of the write.
		event.Team = e.Extra().Teams.Of(e.Type().FieldByTag(written.GetTag()).Team)
	}
	p.k.Defer(func() {
		extra := e.MutableExtra()
		extra.LastEvent = max(extra.LastEvent+1, p.numberAgo(0))
		event.Id, event.Number = e.ID, extra.LastEvent
		p.Republish(e, event)
	})
}

// Republish puts an event that has its number already in the next delta.
func (p *Publisher) Republish(e *entity.Entity, event *nodepb.Event) {
	p.recent.keep(p.k.Now, event)
	p.eachFollowed(func(f *feed) {
		if !f.slow || reachesBackground(e.Type(), event) {
			f.next.Events = append(f.next.Events, event)
		}
	})
}

func reachesBackground(t *schema.Type, event *nodepb.Event) bool {
	if event.GetMethod() == "" {
		return false
	}
	method, err := t.Method(event.GetMethod())
	return err == nil && method.Target == schema.ToViewers && method.Level == schema.Background
}

// SendDirect sends a call to one addressee, after the next delta.
func (p *Publisher) SendDirect(call *nodepb.Envelope) {
	p.k.Defer(func() { p.directCalls = append(p.directCalls, call) })
}

// FlushDirectCalls is for an entity that is leaving, whose next group's calls must not arrive first.
func (p *Publisher) FlushDirectCalls(e *entity.Entity) {
	p.directCalls = slices.DeleteFunc(p.directCalls, func(call *nodepb.Envelope) bool {
		leaving := call.GetCall().GetId() == e.ID
		if leaving {
			p.k.Publish(call)
		}
		return leaving
	})
}

// PendingEvents counts the events and direct calls that wait for the next tick.
func (p *Publisher) PendingEvents() int { return len(p.fast.next.Events) + len(p.directCalls) }

// KeepsEvents reports whether a gateway that is cut off may yet ask for any event.
func (p *Publisher) KeepsEvents() bool {
	kept := p.recent.kept
	return len(kept) > 0 && p.k.Now.Sub(kept[len(kept)-1].at) <= eventsKept
}

// HasRecentEvents is KeepsEvents for one entity.
func (p *Publisher) HasRecentEvents(e *entity.Entity) bool {
	return e.Extra().LastEvent >= p.numberAgo(eventsKept)
}

// numberAgo returns the number of an event of that age.
func (p *Publisher) numberAgo(age time.Duration) uint64 { return uint64(p.k.Now.Add(-age).UnixMicro()) }

// CarriedEvents returns the events that go along in an entity's hand-over. A gateway that has missed them may hear
// from the entity's next group first, and takes no older event after a newer one.
func (p *Publisher) CarriedEvents(e *entity.Entity) (events []*nodepb.Event) {
	if !p.HasRecentEvents(e) {
		return nil
	}
	newest, bytes := e.Extra().LastEvent, 0
	for _, kept := range slices.Backward(p.recent.kept) {
		// An entity that has come back has brought its events again, and each is taken once.
		number := kept.event.GetNumber()
		if kept.event.GetId() != e.ID || number > newest {
			continue
		}
		bytes += kept.event.SizeVT()
		fresh := p.k.Now.Sub(kept.at) <= alwaysCarried && number > p.numberAgo(maxCarriedAge)
		if number < p.numberAgo(eventsKept) || !fresh && bytes > carriedBytes {
			break
		}
		events, newest = append(events, kept.event), number-1
	}
	slices.Reverse(events)
	return events
}
