package view

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	advertiseEvery = time.Second
	advertLifetime = 3 * advertiseEvery
	// callsRemembered outlasts the copies of a call that a group may still send.
	callsRemembered = 35 * time.Second
)

type typeMethod struct {
	*schema.Method
	typeName string
}

func (m typeMethod) fullName() string { return m.typeName + "." + m.Name }

// waitingCall is a call of this gateway's client that a server may have to answer.
type waitingCall struct {
	session *Session
	command *clientpb.Command
	// giveUp is zero until the group has passed the call on.
	giveUp time.Time
}

// servedCall is a call that a client of this gateway was given.
type servedCall struct {
	// server is nil once it has answered.
	server *Session
	method *schema.Method
	// errand says who awaits the answer.
	errand *nodepb.CallRoute
	at     time.Time
}

type advert struct {
	gateway string
	methods []string
	until   time.Time
}

// calls is the way of a call to the server: the caller's gateway picks a gateway that serves it, the
// group puts it in order with the entity's state, and the answer goes straight back.
type calls struct {
	waiting     map[uint64]*waitingCall
	served      map[uint64]*servedCall
	servers     []*Session
	adverts     []advert
	advertiseAt time.Time
	order       callOrder
}

func newCalls() calls {
	return calls{waiting: map[uint64]*waitingCall{}, served: map[uint64]*servedCall{}}
}

// methodsNamed returns what Method or Type.Method may mean.
func (g *Gateway) methodsNamed(name string) []typeMethod {
	typeName, methodName, qualified := strings.Cut(name, ".")
	if !qualified {
		methodName = name
	}
	var found []typeMethod
	for _, typ := range g.World.Schema.Types {
		for _, method := range typ.Methods {
			if method.Name == methodName && (!qualified || typ.Name == typeName) {
				found = append(found, typeMethod{method, typ.Name})
			}
		}
	}
	return found
}

func (g *Gateway) call(s *Session, command *clientpb.Command, call *clientpb.Call) *clientpb.Failure {
	if command.GetId() == 0 {
		return noID()
	}
	methods := g.methodsNamed(call.GetMethod())
	sub := g.stage.byID[command.GetId()]
	sees := sub != nil && s.sees(sub.Slot)
	if sees || sub != nil && s.isServer() {
		methods = slices.DeleteFunc(methods, func(m typeMethod) bool { return m.typeName != sub.Type.Name })
	}
	if failure := g.admitCall(s, methods); failure != nil {
		return failure
	}
	id, waiting := g.Rand.Uint64()|1, &waitingCall{session: s, command: command}
	g.calls.waiting[id] = waiting
	wrapped := g.wrap(s, command)
	wrapped.Sees = sees
	wrapped.CallRoute = &nodepb.CallRoute{Call: id, ServingGateway: g.pickGateway(command.GetId(), methods), CallingGateway: g.Name}
	g.send(s, wrapped, g.now, route.SinkFunc(func(outcome *nodepb.Outcome) {
		if outcome.GetForwarded() {
			waiting.giveUp = g.now.Add(g.World.Limits.CallTimeout)
		} else {
			g.answered(&clientpb.Answer{Call: id, Result: outcome.GetResult(), Failure: outcome.GetFailure()})
		}
	}))
	return nil
}

// pickGateway goes by the entity, so that its calls reach one server and stay in order.
func (g *Gateway) pickGateway(id uint64, methods []typeMethod) string {
	serves := func(served []string) bool {
		return slices.ContainsFunc(methods, func(m typeMethod) bool { return slices.Contains(served, m.fullName()) })
	}
	var names []string
	if slices.ContainsFunc(g.calls.servers, func(s *Session) bool { return serves(s.serves) }) {
		names = append(names, g.Name)
	}
	for _, a := range g.calls.adverts {
		if serves(a.methods) {
			names = append(names, a.gateway)
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	return names[id%uint64(len(names))]
}

func (g *Gateway) answered(answer *clientpb.Answer) {
	if waiting := g.calls.waiting[answer.GetCall()]; waiting != nil {
		delete(g.calls.waiting, answer.GetCall())
		waiting.session.finish(waiting.command, &clientpb.Reply{Result: answer.GetResult(), Failure: answer.GetFailure()})
	}
}

func (g *Gateway) serve(s *Session, command *clientpb.Command, serve *clientpb.Serve) *clientpb.Failure {
	var serves []string
	for _, name := range serve.GetMethods() {
		methods := slices.DeleteFunc(g.methodsNamed(name), func(m typeMethod) bool { return m.Target != schema.ToServer })
		if len(methods) == 0 {
			return clientpb.Failf(invalid, "the world has no call to the server named %q", name)
		}
		for _, m := range methods {
			serves = append(serves, m.fullName())
		}
	}
	slices.Sort(serves)
	if !slices.Contains(g.calls.servers, s) {
		g.calls.servers = append(g.calls.servers, s)
	}
	s.serves = slices.Compact(serves)
	g.advertise(false)
	s.finish(command, nil)
	return nil
}

func (g *Gateway) stopServing(s *Session) {
	if slices.Contains(g.calls.servers, s) {
		g.calls.servers = without(g.calls.servers, s)
		g.advertise(false)
	}
}

func (g *Gateway) advertise(asking bool) {
	g.calls.advertiseAt = g.now.Add(advertiseEvery)
	g.out = append(g.out, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAYS, Body: g.advert(asking)})
}

func (g *Gateway) advert(asking bool) *nodepb.Envelope_ServedMethods {
	var methods []string
	for _, s := range g.calls.servers {
		methods = append(methods, s.serves...)
	}
	slices.Sort(methods)
	return &nodepb.Envelope_ServedMethods{ServedMethods: &nodepb.ServedMethods{Methods: slices.Compact(methods), Asking: asking}}
}

func (g *Gateway) hearAdvert(envelope *nodepb.Envelope, in *nodepb.ServedMethods) {
	from := envelope.GetFrom()
	if !envelope.GetFromGateway() && len(g.calls.servers) > 0 {
		g.out = append(g.out, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: from, Body: g.advert(false)})
	}
	if !envelope.GetFromGateway() || from == g.Name {
		return
	}
	g.calls.adverts = slices.DeleteFunc(g.calls.adverts, func(a advert) bool { return a.gateway == from })
	g.calls.adverts = append(g.calls.adverts, advert{from, in.GetMethods(), g.now.Add(advertLifetime)})
	if in.GetAsking() && len(g.calls.servers) > 0 {
		g.advertise(false)
	}
}

// assign returns the server that must answer a call, or nil if this copy of it is a repeat.
func (g *Gateway) assign(event *nodepb.Event, mapName string) *Session {
	errand := event.GetCallRoute()
	if errand.GetServingGateway() != g.Name || g.calls.served[errand.GetCall()] != nil {
		return nil
	}
	served := &servedCall{errand: errand, at: g.now}
	g.calls.served[errand.GetCall()] = served
	name := errand.GetType() + "." + event.GetMethod()
	servers := slices.DeleteFunc(slices.Clone(g.calls.servers), func(s *Session) bool {
		return !slices.Contains(s.serves, name) || !world.MapAllowed(s.Maps, mapName)
	})
	if len(servers) == 0 {
		// A group would take that answer for a refusal of its promise. With none, it offers the promise again.
		if !g.passOn(event, mapName, name) && errand.GetCallingGrain() == "" {
			g.sendAnswer(served, &clientpb.Answer{Call: errand.GetCall(), Failure: clientpb.Failf(unavailable, "no server serves %s", name)})
		}
		return nil
	}
	// The high bits, since the low ones chose the gateway.
	served.server, served.method = servers[event.GetId()>>32%uint64(len(servers))], g.methodsNamed(name)[0].Method
	return served.server
}

// passOn offers a call to the next gateway that serves its method, if any has yet to decline it.
// The caller's gateway does not know which maps the servers' tokens allow.
func (g *Gateway) passOn(event *nodepb.Event, mapName, method string) bool {
	next := ""
	for _, a := range g.calls.adverts {
		if a.gateway > next && slices.Contains(a.methods, method) && !slices.Contains(event.GetCallRoute().GetDeclinedBy(), a.gateway) {
			next = a.gateway
		}
	}
	if next == "" {
		return false
	}
	event = event.CloneVT()
	event.CallRoute.ServingGateway, event.CallRoute.Map, event.CallRoute.DeclinedBy = next, mapName, append(event.CallRoute.DeclinedBy, g.Name)
	g.out = append(g.out, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAY, To: next, Body: &nodepb.Envelope_Call{Call: event}})
	return true
}

func (g *Gateway) answer(s *Session, command *clientpb.Command, answer *clientpb.Answer) *clientpb.Failure {
	served := g.calls.served[answer.GetCall()]
	if served == nil || served.server != s {
		return clientpb.Failf(notFound, "no such call awaits this server's answer")
	}
	out := &clientpb.Answer{Call: answer.GetCall(), Failure: answer.GetFailure()}
	if limit := g.World.Limits.FieldBytes; answer.SizeVT() > limit {
		return clientpb.Failf(tooLarge, "the answer is larger than the limit field_bytes, %d", limit)
	}
	if out.Failure == nil {
		result, err := served.method.Result(answer.GetResult())
		if err != nil {
			return clientpb.Invalid(err)
		}
		out.Result = result
	} else if out.Failure.GetCode() == clientpb.Code_CODE_UNSPECIFIED {
		out.Failure.Code = invalid
	}
	g.sendAnswer(served, out)
	s.finish(command, nil)
	return nil
}

// sendAnswer drops the answer to a call that game logic has merely sent.
func (g *Gateway) sendAnswer(served *servedCall, answer *clientpb.Answer) {
	served.server = nil
	body := &nodepb.Envelope_Answer{Answer: answer}
	switch gateway, group := served.errand.GetCallingGateway(), served.errand.GetCallingGrain(); {
	case gateway == g.Name:
		g.answered(answer)
	case gateway != "":
		g.out = append(g.out, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAY, To: gateway, Body: body})
	case group != "":
		g.out = append(g.out, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: group, Body: body})
	}
}

func (g *Gateway) watchCalls() {
	c := &g.calls
	var late []uint64
	for id, waiting := range c.waiting {
		if !waiting.giveUp.IsZero() && !g.now.Before(waiting.giveUp) {
			late = append(late, id)
		}
	}
	slices.Sort(late)
	for _, id := range late {
		g.answered(&clientpb.Answer{Call: id, Failure: clientpb.Failf(unknown, "the server that was given the call did not answer in time")})
	}
	kept := max(callsRemembered, g.World.Limits.CallTimeout)
	maps.DeleteFunc(c.served, func(_ uint64, served *servedCall) bool { return g.now.Sub(served.at) > kept })
	c.order.age(g.now)
	c.adverts = slices.DeleteFunc(c.adverts, func(a advert) bool { return g.now.After(a.until) })
	if len(c.servers) > 0 && !g.now.Before(c.advertiseAt) {
		g.advertise(false)
	}
}
