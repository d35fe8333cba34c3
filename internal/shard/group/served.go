package group

import (
	"cmp"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A call with no handler goes to a client that serves it. A client's call comes with the gateway of one, but
// game logic knows no gateways. So a group that has such a call to make asks them all what they serve.

const (
	askGatewaysEvery = time.Second
	advertLifetime   = 3 * askGatewaysEvery
	// maxOffers bounds the promises of a group that await a server's answer, so as not to bury that server.
	maxOffers = 64
)

type advert struct {
	gateway string
	methods []string
	until   time.Time
}

// unservedCall is a call of game logic that waits until a gateway is known to serve it.
type unservedCall struct {
	event  *nodepb.Event
	giveUp time.Time
}

type servedCalls struct {
	// adverts is sorted by gateway.
	adverts []advert
	askedAt time.Time
	waiting []unservedCall
	// offers holds promises by the id of the call that a server is to answer.
	offers map[uint64]*promise
}

func (g *Group) hearAdvert(gateway string, heard *nodepb.ServedMethods) {
	s := &g.play.served
	s.adverts = slices.DeleteFunc(s.adverts, func(a advert) bool { return a.gateway == gateway || g.k.Now.After(a.until) })
	s.adverts = append(s.adverts, advert{gateway, heard.GetMethods(), g.k.Now.Add(advertLifetime)})
	slices.SortFunc(s.adverts, func(a, b advert) int { return cmp.Compare(a.gateway, b.gateway) })
	for _, p := range g.play.promises.held {
		if p.GetServed() != nil && p.call == 0 {
			p.retryAt = time.Time{}
		}
	}
}

// sendToServer reports whether a gateway is known to serve a call. It chooses by the entity, as gateways do.
func (g *Group) sendToServer(event *nodepb.Event) bool {
	s := &g.play.served
	if g.k.Now.Sub(s.askedAt) >= askGatewaysEvery {
		s.askedAt = g.k.Now
		g.k.SendNow(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAYS, Body: &nodepb.Envelope_ServedMethods{ServedMethods: &nodepb.ServedMethods{Asking: true}}})
	}
	var gateways []string
	for _, a := range s.adverts {
		if g.k.Now.Before(a.until) && slices.Contains(a.methods, fullMethodName(event)) {
			gateways = append(gateways, a.gateway)
		}
	}
	if len(gateways) == 0 {
		return false
	}
	event = event.CloneVT()
	event.CallRoute.ServingGateway = gateways[event.GetId()%uint64(len(gateways))]
	// The server must not act on a cause that a crash can take back.
	g.k.Commit()
	g.k.Send(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAY, To: event.GetCallRoute().GetServingGateway(), Body: &nodepb.Envelope_Call{Call: event}})
	return true
}

// onlyServed reports whether a method goes to a serving client, whichever type of entity it is called on.
func (g *Group) onlyServed(name string) bool {
	if name == "" {
		return false
	}
	served := false
	for _, typ := range g.k.World.Schema.Types {
		for _, method := range typ.Methods {
			if method.Name != name {
				continue
			}
			if method.Target != schema.ToServer || g.k.World.Logic.Of(typ).Handlers[name] != nil {
				return false
			}
			served = true
		}
	}
	return served
}

func fullMethodName(event *nodepb.Event) string {
	return event.GetCallRoute().GetType() + "." + event.GetMethod()
}

// callServerForLogic takes a call that a rule has sent or promised, and that has passed its checks.
func (g *Group) callServerForLogic(r *request, it *item, event *nodepb.Event) {
	g.noteForwarded(r, it)
	if r.GetPromised() {
		// The group that holds the promise makes the call, as often as it takes.
		return
	}
	event.CallRoute = &nodepb.CallRoute{Call: g.k.NewID(), Key: r.GetBody().GetKey(), Type: it.typ().Name, Map: g.k.Key.Map}
	g.emit(it, event)
	g.k.Defer(func() {
		s := &g.play.served
		s.waiting = append(s.waiting, unservedCall{event, g.k.Now.Add(g.k.World.Limits.CallTimeout)})
	})
}

// noteForwarded says in the outcome that a serving client must answer, and tells a promise what it needs to ask one.
func (g *Group) noteForwarded(r *request, it *item) {
	r.forwarded = true
	if r.GetPromised() {
		r.group, r.entity = g.k.Name, &nodepb.Entity{Id: it.id, Header: &nodepb.Header{Type: it.typ().Name}}
	}
}

func (g *Group) advanceServedCalls() (wakeAt time.Time) {
	s := &g.play.served
	s.waiting = slices.DeleteFunc(s.waiting, func(call unservedCall) bool {
		if g.sendToServer(call.event) {
			return true
		}
		if g.k.Now.Before(call.giveUp) {
			wakeAt = deadline.Earliest(wakeAt, s.askedAt.Add(askGatewaysEvery))
			return false
		}
		g.warnUnserved("game logic sent a call that no server serves, so it was dropped", call.event)
		return true
	})
	return wakeAt
}

func (g *Group) warnUnserved(message string, event *nodepb.Event) {
	if method := fullMethodName(event); g.mayLog(method) {
		g.k.Log.Warn(message, "method", method, "entity", schema.FormatID(event.GetId()), "group", g.k.Name)
	}
}

// offer makes a promised call, again and again with one key, until a server answers it.
func (g *Group) offer(p *promise) {
	s := &g.play.served
	if p.call != 0 {
		// No answer has come. Its place goes to the next, or a silent server would hold up the calls to all others.
		delete(s.offers, p.call)
		p.call, p.retryAt = 0, g.k.Now.Add(promiseRetry)
		return
	}
	tried := !p.retryAt.IsZero()
	if len(s.offers) >= maxOffers {
		return
	}
	event, err := g.promisedCall(p)
	if err != nil {
		g.settlePromise(p, clientpb.Invalid(err))
		return
	}
	if tried {
		g.warnUnserved("a promised call waits for a server to answer it", event)
	}
	p.retryAt = g.k.Now.Add(promiseRetry)
	if !g.sendToServer(event) {
		return
	}
	if s.offers == nil {
		s.offers = map[uint64]*promise{}
	}
	p.call, p.retryAt = event.GetCallRoute().GetCall(), g.k.Now.Add(g.k.World.Limits.CallTimeout)
	s.offers[p.call] = p
}

// promisedCall fails only if the world has changed since the promise was made.
func (g *Group) promisedCall(p *promise) (*nodepb.Event, error) {
	call, served := p.GetCommand().GetCall(), p.GetServed()
	typ, err := g.k.World.Schema.Type(served.GetType())
	if err != nil {
		return nil, err
	}
	method, err := typ.Method(call.GetMethod())
	if err != nil {
		return nil, err
	}
	args, err := method.Args(call.GetArgs())
	if err != nil {
		return nil, err
	}
	errand := &nodepb.CallRoute{Call: g.k.NewID(), Key: p.GetKey(), Type: typ.Name, Map: served.GetMap(), CallingGrain: g.k.Name}
	return &nodepb.Event{Id: p.GetCommand().GetId(), Method: method.Name, Args: args, CallRoute: errand}, nil
}

// hearAnswer leaves a promise to be offered again if its server does not know whether it has acted.
func (g *Group) hearAnswer(answer *clientpb.Answer) {
	s := &g.play.served
	if p := s.offers[answer.GetCall()]; p != nil && answer.GetFailure().GetCode() != unknown {
		delete(s.offers, p.call)
		g.settlePromise(p, answer.GetFailure())
	}
}
