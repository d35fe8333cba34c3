package group

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	// eventsKept is how long a gateway may be cut off without its clients missing a call.
	eventsKept = 15 * time.Second
	// A hand-over takes along an entity's newest events, up to carriedBytes, and in any case those of eventsCarried.
	carriedBytes  = 8 << 10
	eventsCarried = time.Second
	// eventsTravel ends that exception for an event whose entity never stays so long in one group.
	eventsTravel = 3 * time.Second
	maxKeptBytes = 4 << 20
	// maxPendingEvents bounds the events of one delta.
	maxPendingEvents = 1 << 16
	eventOverhead    = 128
)

type keptEvent struct {
	event *nodepb.Event
	at    time.Time
}

// recentEvents lets a snapshot make up for the events of lost deltas.
type recentEvents struct {
	kept  []keptEvent
	bytes int
	// direct holds calls for clients that may not follow the group. They go after the next delta.
	direct []*nodepb.Envelope
}

func (r *recentEvents) keep(now time.Time, event *nodepb.Event) {
	r.kept, r.bytes = append(r.kept, keptEvent{event, now}), r.bytes+event.SizeVT()+eventOverhead
	for len(r.kept) > 1 && (r.bytes > maxKeptBytes || now.Sub(r.kept[0].at) > eventsKept) {
		r.bytes -= r.kept[0].event.SizeVT() + eventOverhead
		r.kept[0], r.kept = keptEvent{}, r.kept[1:]
	}
}

// wanted reports whether a gateway that is cut off may yet ask for any.
func (r *recentEvents) wanted(now time.Time) bool {
	return len(r.kept) > 0 && now.Sub(r.kept[len(r.kept)-1].at) <= eventsKept
}

func (r *recentEvents) since(now time.Time, age time.Duration) []*nodepb.Event {
	first := len(r.kept)
	for first > 0 && now.Sub(r.kept[first-1].at) <= age {
		first--
	}
	var events []*nodepb.Event
	for _, kept := range r.kept[first:] {
		events = append(events, kept.event)
	}
	return events
}

// carried returns the events that go along when an entity is handed over. A gateway that has missed them may hear
// from the entity's next group first, and takes no older event after a newer one.
func (r *recentEvents) carried(now time.Time, it *item) []*nodepb.Event {
	ago := func(d time.Duration) uint64 { return uint64(now.Add(-d).UnixMicro()) }
	oldest, newest := ago(eventsKept), it.peek().lastEvent
	if newest < oldest {
		return nil
	}
	var events []*nodepb.Event
	bytes := 0
	for _, kept := range slices.Backward(r.kept) {
		// An entity that has come back has brought its events again, and each is taken once.
		number := kept.event.GetNumber()
		if kept.event.GetId() != it.id || number > newest {
			continue
		}
		bytes += kept.event.SizeVT()
		fresh := now.Sub(kept.at) <= eventsCarried && number > ago(eventsTravel)
		if number < oldest || !fresh && bytes > carriedBytes {
			break
		}
		events, newest = append(events, kept.event), number-1
	}
	slices.Reverse(events)
	return events
}

// emit numbers an event and puts it in the next delta. The number is also its age, where that matters.
func (g *Group) emit(it *item, event *nodepb.Event) {
	for carrier := it; carrier != nil; carrier = g.byID[carrier.peek().parent] {
		event.Concealed = event.GetConcealed() || carrier.hidden || carrier.parked
	}
	g.k.Defer(func() {
		more := it.extra()
		more.lastEvent = max(more.lastEvent+1, uint64(g.k.Now.UnixMicro()))
		event.Id, event.Number = it.id, more.lastEvent
		g.republish(it, event)
	})
}

func (g *Group) republish(it *item, event *nodepb.Event) {
	g.recent.keep(g.k.Now, event)
	g.followed(func(f *feed) {
		if !f.slow || reachesBackground(it.typ(), event) {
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

func (g *Group) eventsPileUp() bool {
	return len(g.feeds[fast].next.Events)+len(g.recent.direct)+len(g.play.served.waiting)+g.k.Deferred() >= maxPendingEvents
}

func (g *Group) sendDirectCalls() {
	for _, envelope := range g.recent.direct {
		g.k.Publish(envelope)
	}
	g.recent.direct = nil
}

// sendDirectCallsOf is for an entity that is leaving, whose next group's calls must not come first.
func (g *Group) sendDirectCallsOf(it *item) {
	g.recent.direct = slices.DeleteFunc(g.recent.direct, func(envelope *nodepb.Envelope) bool {
		leaving := envelope.GetCall().GetId() == it.id
		if leaving {
			g.k.Publish(envelope)
		}
		return leaving
	})
}

func (g *Group) call(r *request, it *item, call *clientpb.Call) *clientpb.Failure {
	method, err := it.typ().Method(call.GetMethod())
	if err != nil {
		return clientpb.Invalid(err)
	}
	if failure := r.mayCall(it, method); failure != nil {
		return failure
	}
	if limit := g.k.World.Limits.FieldBytes; len(call.GetArgs()) > limit {
		return clientpb.Failf(tooLarge, "the arguments of %s are %d bytes; the limit field_bytes is %d", method.Name, len(call.GetArgs()), limit)
	}
	args, err := method.Args(call.GetArgs())
	if err != nil {
		return clientpb.Invalid(err)
	}
	if handlerOf(r, it) != nil {
		return g.handleCall(r, it, method, args)
	}
	event := &nodepb.Event{From: r.GetUser(), Method: method.Name, Args: args, Sender: r.sender, Seq: r.GetSeq()}
	direct := &nodepb.Envelope{Body: &nodepb.Envelope_Call{Call: event}}
	switch method.Target {
	case schema.ToServer:
		if r.GetCallRoute() == nil {
			g.callServerForLogic(r, it, event)
			return nil
		}
		if r.GetCallRoute().GetServingGateway() == "" {
			return clientpb.Failf(unavailable, "no server serves %s.%s", it.typ().Name, method.Name)
		}
		errand := r.GetCallRoute()
		event.CallRoute = &nodepb.CallRoute{
			Call: errand.GetCall(), ServingGateway: errand.GetServingGateway(), CallingGateway: errand.GetCallingGateway(),
			Key: r.GetBody().GetKey(), Type: it.typ().Name,
		}
		direct.Route, direct.To, r.forwarded = nodepb.Route_ROUTE_GATEWAY, errand.GetServingGateway(), true
	case schema.ToOwner:
		if it.owner == "" {
			return clientpb.Failf(unavailable, "%s goes to the owner, and the entity has none", method.Name)
		}
		direct.Route, direct.To, event.To = nodepb.Route_ROUTE_USER, it.owner, it.owner
	default:
		direct = nil
	}
	g.emit(it, event)
	if direct != nil {
		g.k.Defer(func() { g.recent.direct = append(g.recent.direct, direct) })
	}
	return nil
}

func (r *request) mayCall(it *item, method *schema.Method) *clientpb.Failure {
	switch {
	case r.byServer(), method.Caller != schema.ByServer && it.owner == r.GetUser(), method.Caller == schema.ByViewer && r.GetSees():
		return nil
	default:
		callers := [...]string{schema.ByServer: "a server", schema.ByOwner: "the entity's owner", schema.ByViewer: "a viewer of the entity"}
		return clientpb.Failf(forbidden, "only %s may call %s", callers[method.Caller], method.Name)
	}
}
