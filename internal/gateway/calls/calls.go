// Package calls gets calls from their callers to their groups, calls and other events from the groups to those who
// hear them, and a server's answer back to its caller. It does not decide who may call, or who sees an entity.
//
// A call to a server takes this way. The caller's gateway picks a gateway that serves the method (servers.go). The
// entity's group puts the call in order with the entity's state. The serving gateway gives it to one of its
// servers (deliver.go). The answer goes straight back to the caller's gateway.
package calls

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/gateway/uplink"
	"github.com/ambit-net/ambit/internal/gateway/viewer"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// servedKept outlasts the copies of a call that a group may still send.
const servedKept = 35 * time.Second

// Exchange holds a gateway's calls.
type Exchange struct {
	Servers Servers

	world    *world.World
	up       *uplink.Uplink
	table    *table.Table
	sessions *session.Registry
	rand     *rand.Rand

	// waiting and served are by the ids of calls.
	waiting map[uint64]*waitingCall
	served  map[uint64]*servedCall
	direct  []directCopy
	// releasedTypes has the types of the entities whose direct copies this round has released.
	releasedTypes map[uint64]string
	order         order
	// deliveries is used again in each round.
	deliveries []viewer.Delivery
}

// waitingCall is a call by a client of this gateway, which a server may have to answer.
type waitingCall struct {
	caller  *session.Session
	command *clientpb.Command
	// giveUpAt is zero until the group has passed the call on.
	giveUpAt time.Time
}

// servedCall is a call that this gateway was picked to serve.
type servedCall struct {
	// server is nil unless the call awaits its answer.
	server *session.Session
	method *schema.Method
	route  *nodepb.CallRoute
	at     time.Time
}

func New(w *world.World, up *uplink.Uplink, t *table.Table, sessions *session.Registry, rand *rand.Rand) *Exchange {
	return &Exchange{
		Servers: Servers{schema: w.Schema, up: up}, world: w, up: up, table: t, sessions: sessions, rand: rand,
		waiting: map[uint64]*waitingCall{}, served: map[uint64]*servedCall{}, releasedTypes: map[uint64]string{},
	}
}

type typeMethod struct {
	*schema.Method
	// typeName is the type's stored name, on which nodes of all versions of the world agree.
	typeName string
}

func (m typeMethod) fullName() string { return m.typeName + "." + m.Name }

// methodsNamed returns what Method or Type.Method may mean.
func methodsNamed(s *schema.Schema, name string) []typeMethod {
	typeName, methodName, qualified := strings.Cut(name, ".")
	if !qualified {
		methodName = name
	}
	var found []typeMethod
	for _, typ := range s.Types {
		for _, method := range typ.Methods {
			if method.Name == methodName && (!qualified || typ.IsNamed(typeName)) {
				found = append(found, typeMethod{method, typ.StoredName()})
			}
		}
	}
	return found
}

// Call either refuses a call command, or sends it to its entity's group and finishes it in time.
func (x *Exchange) Call(s *session.Session, command *clientpb.Command) *clientpb.Failure {
	// The entity's type narrows down the method only for a caller that may know of the entity.
	methods := methodsNamed(x.world.Schema, command.GetCall().GetMethod())
	e := x.table.ByID[command.GetId()]
	sees := e != nil && s.Viewer.Sees(e.Slot)
	if sees || e != nil && s.IsServer() {
		methods = slices.DeleteFunc(methods, func(m typeMethod) bool { return m.typeName != e.Type.StoredName() })
	}
	if failure := s.Quota.ChargeCall(x.up.Now); failure != nil {
		return failure
	}
	for _, m := range methods {
		if failure := s.Quota.ChargeMethod(x.up.Now, m.Method); failure != nil {
			return failure
		}
	}
	id, waiting := x.rand.Uint64()|1, &waitingCall{caller: s, command: command}
	x.waiting[id] = waiting
	wrapped := s.Wrap(command)
	wrapped.Sees = sees
	if sees {
		wrapped.Teams = s.Viewer.TeamsThatShow(e)
	}
	wrapped.CallRoute = &nodepb.CallRoute{Call: id, ServingGateway: x.Servers.pickGateway(command.GetId(), methods), CallingGateway: x.up.Name}
	s.Send(wrapped, x.up.Now, route.SinkFunc(func(outcome *nodepb.Outcome) {
		if outcome.GetForwarded() {
			waiting.giveUpAt = x.up.Now.Add(x.world.Limits.CallTimeout)
		} else {
			x.ReceiveAnswer(&clientpb.Answer{Call: id, Result: outcome.GetResult(), Failure: outcome.GetFailure()})
		}
	}))
	return nil
}

// ReceiveAnswer finishes a call by a client of this gateway, if the call still waits.
func (x *Exchange) ReceiveAnswer(answer *clientpb.Answer) {
	if waiting := x.waiting[answer.GetCall()]; waiting != nil {
		delete(x.waiting, answer.GetCall())
		waiting.caller.FinishWith(waiting.command, &clientpb.Reply{Result: answer.GetResult(), Failure: answer.GetFailure()})
	}
}

// assign returns the server that must answer a call, or nil if the call is a repeat or no server here can.
func (x *Exchange) assign(event table.Event) *session.Session {
	callRoute := event.GetCallRoute()
	if x.served[callRoute.GetCall()] != nil {
		return nil
	}
	served := &servedCall{route: callRoute, at: x.up.Now}
	x.served[callRoute.GetCall()] = served
	name := callRoute.GetType() + "." + event.GetMethod()
	served.server = x.Servers.pickServer(event.GetId(), name, event.Map)
	if served.server != nil {
		served.method = methodsNamed(x.world.Schema, name)[0].Method
		return served.server
	}
	// The caller's gateway does not know which maps the servers' tokens allow, so another gateway may do better.
	if next := x.Servers.nextGateway(name, callRoute.GetDeclinedBy()); next != "" {
		call := event.CloneVT()
		call.CallRoute.ServingGateway, call.CallRoute.Map = next, event.Map
		call.CallRoute.DeclinedBy = append(call.CallRoute.DeclinedBy, x.up.Name)
		x.up.Post(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAY, To: next, Body: &nodepb.Envelope_Call{Call: call}})
	} else if callRoute.GetCallingGrain() == "" {
		// A group would take this answer for a refusal of its promise. With no answer, it offers the promise again.
		failure := clientpb.Failf(clientpb.Code_CODE_UNAVAILABLE, "no server serves %s", name)
		x.sendAnswer(served, &clientpb.Answer{Call: callRoute.GetCall(), Failure: failure})
	}
	return nil
}

// Answer checks a server's answer to a call that it was given, and sends the answer to the caller.
func (x *Exchange) Answer(s *session.Session, answer *clientpb.Answer) *clientpb.Failure {
	served := x.served[answer.GetCall()]
	if served == nil || served.server != s {
		return clientpb.Failf(clientpb.Code_CODE_NOT_FOUND, "no such call awaits this server's answer")
	}
	if data := answer.GetResultData(); data != nil {
		text, err := served.method.ResultToJSON(data)
		if err != nil {
			return clientpb.Invalid(err)
		}
		answer.Result, answer.ResultData = text, nil
	}
	if limit := x.world.Limits.FieldBytes; answer.SizeVT() > limit {
		return clientpb.Failf(clientpb.Code_CODE_TOO_LARGE, "the answer is larger than the limit field_bytes, %d", limit)
	}
	out := &clientpb.Answer{Call: answer.GetCall(), Failure: answer.GetFailure()}
	if out.Failure == nil {
		result, err := served.method.Result(answer.GetResult())
		if err != nil {
			return clientpb.Invalid(err)
		}
		out.Result = result
	} else if code := out.Failure.GetCode(); code == clientpb.Code_CODE_UNSPECIFIED || clientpb.Code_name[int32(code)] == "" {
		// A rule may store the failure, and a group refuses to load a record with a code that it does not know.
		out.Failure.Code = clientpb.Code_CODE_INVALID
	}
	x.sendAnswer(served, out)
	return nil
}

// sendAnswer drops the answer if nobody awaits it, as when game logic has merely sent the call.
func (x *Exchange) sendAnswer(served *servedCall, answer *clientpb.Answer) {
	served.server = nil
	body := &nodepb.Envelope_Answer{Answer: answer}
	switch gateway, group := served.route.GetCallingGateway(), served.route.GetCallingGrain(); {
	case gateway == x.up.Name:
		x.ReceiveAnswer(answer)
	case gateway != "":
		x.up.Post(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAY, To: gateway, Body: body})
	case group != "":
		x.up.Post(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: group, Body: body})
	}
}

// Housekeep fails the calls that have not been answered in time, and forgets what is old.
func (x *Exchange) Housekeep() {
	now := x.up.Now
	var late []uint64
	for id, waiting := range x.waiting {
		if !waiting.giveUpAt.IsZero() && !now.Before(waiting.giveUpAt) {
			late = append(late, id)
		}
	}
	slices.Sort(late)
	for _, id := range late {
		failure := clientpb.Failf(clientpb.Code_CODE_UNKNOWN, "the server that was given the call did not answer in time")
		x.ReceiveAnswer(&clientpb.Answer{Call: id, Failure: failure})
	}
	kept := max(servedKept, x.world.Limits.CallTimeout)
	maps.DeleteFunc(x.served, func(_ uint64, served *servedCall) bool { return now.Sub(served.at) > kept })
	x.order.age(now)
	x.Servers.housekeep()
}
