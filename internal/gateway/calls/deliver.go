package calls

import (
	"cmp"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/gateway/viewer"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodefield"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A call to an owner or a server must reach its client wherever that client looks. If the client does see the entity,
// the call must also keep its place among the entity's writes and other calls, and survive a lost message.
//
// Neither way from a group to a gateway does both. The feed is ordered and its gaps are mended, but it reaches only the
// gateways that follow the group. A direct message reaches any gateway, but may be lost, or overtake the feed. The group
// cannot choose, since it does not know which gateway has the owner, or what that gateway will be following when the call
// arrives. So the group sends the call both ways, and the gateway delivers the first copy that overtakes nothing.
// To do with direct messages alone, they would need numbers, acknowledgements and a replay of their own: a second feed.

// A direct copy waits for a feed that lags, but not for ever.
const (
	// ownerPatience is as long as a group keeps what a gateway has missed.
	ownerPatience = 15 * time.Second
	// serverPatience is shorter, since the caller awaits an answer.
	serverPatience = 2 * time.Second
)

// directCopy is a call that came straight to the gateway. Its event has no entry.
type directCopy struct {
	event table.Event
	until time.Time
	// typeName is the stored name of the entity's type.
	typeName string
}

// ReceiveCall takes a call that has come straight to the gateway, and keeps it for a round.
func (x *Exchange) ReceiveCall(envelope *nodepb.Envelope) {
	call, patience := envelope.GetCall(), ownerPatience
	if call.GetCallRoute() != nil {
		patience = serverPatience
	}
	group, _ := space.ParseKey(envelope.GetFrom())
	event := table.Event{Event: call, Map: cmp.Or(call.GetCallRoute().GetMap(), group.Map)}
	x.direct = append(x.direct, directCopy{event, x.up.Now.Add(patience), cmp.Or(envelope.GetCallType(), call.GetCallRoute().GetType())})
}

// Idle reports whether no call waits for a round.
func (x *Exchange) Idle() bool { return len(x.direct) == 0 }

// Withholds reports whether a direct copy that may be for the user is still waiting.
func (x *Exchange) Withholds(user string) bool {
	return slices.ContainsFunc(x.direct, func(c directCopy) bool {
		if c.event.GetTeam() == "" {
			return c.event.GetTo() == user
		}
		members, confirmed := x.sessions.Teams.Members(c.event.GetTeam())
		return !confirmed || slices.Contains(members, user)
	})
}

// Deliveries returns the round's events, in the order in which they happened. The next call reuses the slice.
func (x *Exchange) Deliveries() []viewer.Delivery {
	x.deliveries = x.deliveries[:0]
	for _, event := range x.withDirectCopies(x.table.Events) {
		d := viewer.Delivery{Entry: x.table.ByID[event.GetId()], From: event.GetFrom(), Concealed: event.GetConcealed(), Team: event.GetTeam()}
		d.Key = viewer.KeyOf(event.Event)
		if event.GetWritten() != nil {
			x.deliverWrite(event, d)
		} else {
			x.deliverCall(event, d)
		}
	}
	return x.deliveries
}

// withDirectCopies returns the events from the feeds, and releases among them the direct copies that overtake nothing.
func (x *Exchange) withDirectCopies(fromFeeds []table.Event) []table.Event {
	var released []table.Event
	clear(x.releasedTypes)
	x.direct = slices.DeleteFunc(x.direct, func(c directCopy) bool {
		// Whether anybody sees the entity does not matter, since a viewer may come to in this very round.
		e := x.table.ByID[c.event.GetId()]
		feedLags := e != nil && !e.Removed && !e.Slow() && e.LastEvent() < c.event.GetNumber()
		if (feedLags || x.awaitsMembers(c.event)) && x.up.Now.Before(c.until) {
			return false
		}
		released = append(released, c.event)
		x.releasedTypes[c.event.GetId()] = c.typeName
		return true
	})
	if len(released) == 0 {
		return fromFeeds
	}
	return merge(fromFeeds, released)
}

// merge puts each direct copy before its entity's later events. The events from the feeds keep their order, or
// any viewer could tell from that order that a private call had been made.
func merge(fromFeeds, direct []table.Event) (events []table.Event) {
	slices.SortStableFunc(direct, func(a, b table.Event) int { return cmp.Compare(a.GetNumber(), b.GetNumber()) })
	waiting := map[uint64][]table.Event{}
	for _, event := range direct {
		waiting[event.GetId()] = append(waiting[event.GetId()], event)
	}
	releaseBefore := func(id, number uint64) {
		for ; len(waiting[id]) > 0 && waiting[id][0].GetNumber() < number; waiting[id] = waiting[id][1:] {
			events = append(events, waiting[id][0])
		}
	}
	for _, event := range fromFeeds {
		releaseBefore(event.GetId(), event.GetNumber())
		events = append(events, event)
	}
	for _, event := range direct {
		releaseBefore(event.GetId(), event.GetNumber()+1)
	}
	return events
}

func (x *Exchange) deliverWrite(event table.Event, d viewer.Delivery) {
	written := event.GetWritten()
	d.Field = d.Entry.Type.FieldByTag(written.GetTag())
	if d.Field == nil {
		return
	}
	value, _ := nodefield.Read(d.Field, written)
	d.Encoded = viewer.AppendEvent(nil, &clientpb.Event{Kind: &clientpb.Event_Written{Written: &clientpb.Written{
		Id: event.GetId(), Field: uint32(d.Field.Index), Value: &clientpb.Value{Number: value.N, Data: []byte(value.Data)},
	}}})
	x.deliveries = append(x.deliveries, d)
}

func (x *Exchange) deliverCall(event table.Event, d viewer.Delivery) {
	now, callRoute := x.up.Now, event.GetCallRoute()
	called := &clientpb.Called{
		Id: event.GetId(), Method: event.GetMethod(), Args: event.GetArgs(), From: event.GetFrom(),
		Call: callRoute.GetCall(), Key: callRoute.GetKey(),
	}
	d.Encoded = encodeCall(called)
	if x.sessions.BinaryClients > 0 {
		d.Binary = x.encodeBinary(event, called)
	}
	if event.GetTeam() != "" {
		x.deliverToTeam(event, d)
		return
	}
	target := schema.ToOwner
	if callRoute != nil {
		target = schema.ToServer
	} else if event.Entry != nil {
		method, err := event.Entry.Type.Method(event.GetMethod())
		if err != nil {
			return
		}
		if method.Target == schema.ToViewers {
			target, d.Level = schema.ToViewers, method.Level
		}
	}
	owners := x.sessions.OfUser(event.GetTo())
	if target == schema.ToServer && callRoute.GetServingGateway() != x.up.Name || target == schema.ToOwner && len(owners) == 0 {
		return
	}
	inOrder := x.order.admit(now, event.Event, target)
	switch {
	case !inOrder:
	case target == schema.ToViewers:
		x.deliveries = append(x.deliveries, d)
	case target == schema.ToServer:
		if server := x.assign(event); server != nil {
			d.To = &server.Viewer
			x.deliveries = append(x.deliveries, d)
		}
	default:
		for _, s := range owners {
			if s.Active() && s.AllowsMap(event.Map) {
				d.To = &s.Viewer
				x.deliveries = append(x.deliveries, d)
			}
		}
	}
}

func encodeCall(called *clientpb.Called) []byte {
	return viewer.AppendEvent(nil, &clientpb.Event{Kind: &clientpb.Event_Called{Called: called}})
}

// encodeBinary rewrites called. It returns nil if only a newer version of the world has the call.
func (x *Exchange) encodeBinary(event table.Event, called *clientpb.Called) []byte {
	typeName := x.releasedTypes[event.GetId()]
	if event.Entry != nil {
		typeName = event.Entry.Type.Name
	}
	methods := methodsNamed(x.world.Schema, typeName+"."+event.GetMethod())
	if len(methods) == 0 {
		return nil
	}
	data, err := methods[0].ArgsToData(called.GetArgs())
	if err != nil {
		return nil
	}
	called.Args, called.ArgsData, called.Type = "", data, x.world.Schema.PresentName(typeName)
	return encodeCall(called)
}
