package view

import (
	"fmt"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// delivery is an event that is ready for viewers: encoded once, with the rule of who gets it.
type delivery struct {
	subject *subject
	encoded []byte
	// level is the lowest at which a viewer gets a call. field is set for a write.
	level  schema.Level
	field  *schema.Field
	from   string
	secret bool
	// only is set for a call to one session, which gets it whether or not it holds the entity.
	only *Session
}

func appendEvent(out []byte, event *clientpb.Event) []byte {
	return appendMessage(out, &clientpb.ServerMessage{Events: []*clientpb.Event{event}})
}

// prepareEvents works out this round's deliveries, in the order in which the events happened.
func (g *Gateway) prepareEvents() []delivery {
	out := g.frames.deliveries[:0]
	for _, h := range g.stage.happenings {
		event, d := h.event, delivery{subject: h.subject, from: h.event.GetFrom(), secret: h.event.GetConcealed()}
		if h.direct {
			d.subject = g.stage.byID[event.GetId()]
		}
		if written := event.GetWritten(); written != nil {
			if d.field = d.subject.Type.FieldByTag(written.GetTag()); d.field != nil {
				d.encoded = appendEvent(nil, &clientpb.Event{Kind: &clientpb.Event_Written{Written: &clientpb.Written{
					Id: event.GetId(), Field: uint32(d.field.Index), Value: &clientpb.Value{Number: written.GetNumber(), Data: written.GetData()},
				}}})
				out = append(out, d)
			}
			continue
		}
		d.encoded = appendEvent(nil, &clientpb.Event{Kind: &clientpb.Event_Called{Called: &clientpb.Called{
			Id: event.GetId(), Method: event.GetMethod(), Args: event.GetArgs(), From: event.GetFrom(),
			Call: event.GetCallRoute().GetCall(), Key: event.GetCallRoute().GetKey(),
		}}})
		out = g.addressCall(out, h, d)
	}
	g.frames.deliveries = out
	g.stage.eventNews.reset(len(out))
	for i, d := range out {
		if d.only == nil {
			g.stage.eventNews.post(i, d.subject)
		} else if d.only.welcomed {
			d.only.addressed = append(d.only.addressed, uint32(i))
		}
	}
	return out
}

func (g *Gateway) addressCall(out []delivery, h happening, d delivery) []delivery {
	if errand := h.event.GetCallRoute(); errand != nil {
		ours := errand.GetServingGateway() == g.Name
		if ours && !g.calls.order.admit(g.now, h.event, schema.ToServer) {
			return out
		}
		if d.only = g.assign(h.event, h.mapName); d.only != nil {
			out = append(out, d)
		}
		return out
	}
	if h.direct {
		if len(g.byUser[h.owner]) == 0 || !g.calls.order.admit(g.now, h.event, schema.ToOwner) {
			return out
		}
		for _, s := range g.byUser[h.owner] {
			if d.only = s; s.welcomed && world.MapAllowed(s.Maps, h.mapName) {
				out = append(out, d)
			}
		}
		return out
	}
	method, err := h.subject.Type.Method(h.event.GetMethod())
	switch {
	case err != nil:
	case method.Target == schema.ToViewers:
		if g.calls.order.admit(g.now, h.event, schema.ToViewers) {
			d.level = method.Level
			out = append(out, d)
		}
	default:
		h.direct, h.owner = true, h.event.GetTo()
		out = g.addressCall(out, h, d)
	}
	return out
}

// queueEvents adds a viewer's share of the round's events to its next frame. It runs after the survey.
func (g *Gateway) queueEvents(s *Session, deliveries []delivery) {
	g.frames.eventful = g.frames.eventful[:0]
	if len(deliveries) > 0 {
		g.queueShare(s, deliveries)
	}
	// A client that keeps up gets a burst of any size. The bound is for what waits.
	if limit := g.World.Limits.QueuedEventBytes; len(s.events) > limit && s.missedSince != 0 {
		g.dismissSlow(s, fmt.Sprintf("the calls and notifications that wait for it are past the limit queued_event_bytes, %d", limit))
	}
}

func (g *Gateway) queueShare(s *Session, deliveries []delivery) {
	marked := &g.stage.marked
	g.markNear(s, &g.stage.eventNews, marked)
	marked.add(s.addressed...)
	s.addressed = s.addressed[:0]
	marked.drain(func(i uint32) {
		if d := &deliveries[i]; d.only == s || d.only == nil && s.gets(d) {
			g.queueEvent(s, d)
		}
	})
}

// queueEvent also sees to it that the state which an event follows is in the same frame.
func (g *Gateway) queueEvent(s *Session, d *delivery) {
	s.events = append(s.events, d.encoded...)
	if d.subject == nil {
		return
	}
	if owed := s.debtOf(d.subject.Slot); owed != nil {
		owed.forced = true
	} else if p := s.ownedBy[d.subject.ID]; p != nil {
		p.hurried, p.unsettled = true, true
	} else if s.missedSince != 0 && s.sees(d.subject.Slot) {
		s.owe(s.holdingOf(d.subject.Slot), d.subject, g.stage.round).forced = true
	} else if s.sees(d.subject.Slot) {
		g.frames.eventful = append(g.frames.eventful, d.subject.Slot)
	}
}

func (s *Session) gets(d *delivery) bool {
	sub := d.subject
	h, owed := s.holdingOf(sub.Slot), s.debtOf(sub.Slot)
	var level schema.Level
	switch {
	case d.secret && !s.privyTo(sub):
		return false
	case h != nil && h.seen&bitOf(sub.Slot) != 0:
		level = h.level(bitOf(sub.Slot))
	case owed != nil && owed.partedIn == s.gateway.stage.round:
		level = owed.level
	default:
		return false
	}
	if d.field == nil {
		return level <= d.level
	}
	// A state that first brings the field has its newest value, which no older write may follow.
	audience := s.audienceFor(sub)
	caughtUp := owed == nil || owed.told && d.field.Reaches(owed.level, owed.audience)
	echo := audience == schema.Owner && d.field.ClientWrites && d.from == s.User
	return caughtUp && d.field.Reaches(level, audience) && !echo
}
