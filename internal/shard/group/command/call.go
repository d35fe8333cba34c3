package command

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// hasHandler reports whether a command is a call that the game's logic answers. It takes a nil entity.
func hasHandler(r *request, e *entity.Entity) bool {
	call := r.GetBody().GetCall()
	return call != nil && e != nil && e.Table.Rules.Handlers[call.GetMethod()] != nil
}

// HandlerRule returns the name of the rule under which a method's handler runs.
func HandlerRule(method string) string { return "handler " + method }

// call runs a method's handler if there is one. Otherwise the call becomes an event, for clients to take.
func (p *Processor) call(r *request, e *entity.Entity, call *clientpb.Call) *clientpb.Failure {
	method, err := e.Type().Method(call.GetMethod())
	if err != nil {
		return clientpb.Invalid(err)
	}
	if failure := r.mayCall(e, method); failure != nil {
		return failure
	}
	if limit := p.k.World.Limits.FieldBytes; len(call.GetArgs()) > limit {
		return clientpb.Failf(tooLarge, "the arguments of %s are %d bytes; the limit field_bytes is %d", method.Name, len(call.GetArgs()), limit)
	}
	args, err := method.Args(call.GetArgs())
	if err != nil {
		return clientpb.Invalid(err)
	}
	p.Store.Watches.NoteCall(e, method.Name, args)
	if hasHandler(r, e) {
		handled := logic.Call{From: r.GetUser(), Sightings: call.GetSightings(), Args: args, Key: r.GetBody().GetKey(), Prediction: call.GetPrediction()}
		if seenAt := call.GetSeenAt(); seenAt != 0 {
			handled.SeenAt = time.UnixMicro(seenAt)
		}
		var result string
		var failure *clientpb.Failure
		passedOn := p.Owing(e.ID, method.Name, func() { result, failure = p.Logic.RunHandler(e, method, handled) })
		if obstacle := p.Store.Undo.Obstacle(); obstacle != nil {
			p.obstructed(r, obstacle)
			return r.failure
		}
		if failure == nil && passedOn != nil {
			r.passedOn = passedOn
		} else {
			r.result = result
		}
		return failure
	}
	event := &nodepb.Event{From: r.GetUser(), Method: method.Name, Args: args, Sender: r.sender, Seq: r.GetSeq()}
	switch method.Target {
	case schema.ToServer:
		return p.callServer(r, e, event)
	case schema.ToOwner:
		if e.Owner == "" {
			return clientpb.Failf(unavailable, "%s goes to the owner, and the entity has none", method.Name)
		}
		event.To = e.Owner
		p.Feed.Emit(e, event)
		p.Feed.SendDirect(&nodepb.Envelope{Route: nodepb.Route_ROUTE_USER, To: e.Owner, Body: &nodepb.Envelope_Call{Call: event}, CallType: e.Type().StoredName()})
	case schema.ToTeam:
		return p.callTeam(r, e, method, event)
	default:
		p.Feed.Emit(e, event)
	}
	return nil
}

func (r *request) mayCall(e *entity.Entity, method *schema.Method) *clientpb.Failure {
	asOwner := method.Caller != schema.ByServer && e.Owner == r.GetUser()
	asViewer := method.Caller == schema.ByViewer && r.GetSees()
	if r.byServer() || asOwner || asViewer {
		return nil
	}
	callers := [...]string{schema.ByServer: "a server", schema.ByOwner: "the entity's owner", schema.ByViewer: "a viewer of the entity"}
	return clientpb.Failf(forbidden, "only %s may call %s", callers[method.Caller], method.Name)
}

// callServer passes a call on to a client that serves it. A call from a gateway comes with its route. One from
// game logic has none.
func (p *Processor) callServer(r *request, e *entity.Entity, event *nodepb.Event) *clientpb.Failure {
	given := r.GetCallRoute()
	event.CallRoute = &nodepb.CallRoute{
		Call: given.GetCall(), ServingGateway: given.GetServingGateway(), CallingGateway: given.GetCallingGateway(),
		Key: r.GetBody().GetKey(), Type: e.Type().StoredName(),
	}
	switch {
	case given == nil && r.GetPromised():
		// The group that holds the promise makes the call, as often as it takes.
	case given == nil:
		event.CallRoute.Call, event.CallRoute.Map = p.k.NewID(), p.k.Key.Map
		p.Feed.Emit(e, event)
		p.Servers.Queue(event)
	case given.GetServingGateway() == "":
		return clientpb.Failf(unavailable, "no server serves %s.%s", e.Type().Name, event.GetMethod())
	default:
		p.Feed.Emit(e, event)
		p.Feed.SendDirect(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAY, To: given.GetServingGateway(), Body: &nodepb.Envelope_Call{Call: event}})
	}
	p.noteForwarded(r, e)
	return nil
}

// noteForwarded says in the outcome that a serving client must answer, and tells a promise what it needs to ask one.
func (p *Processor) noteForwarded(r *request, e *entity.Entity) {
	r.forwarded = true
	if r.GetPromised() {
		r.group, r.entity = p.k.Name, &nodepb.Entity{Id: e.ID, Header: &nodepb.Header{Type: e.Type().StoredName()}}
	}
}
