package promise

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A promised call that has no handler goes to a client that serves it. The entity's group only checks the call.
// The group that holds the promise then offers the call, again and again with one key, until a server answers.

// maxOffered bounds the calls of one group that await a server's answer, so as not to flood that server.
const maxOffered = 64

// onlyServed reports whether a method goes to a serving client, whichever type of entity it is called on.
func (q *Queue) onlyServed(name string) (served bool) {
	if name == "" {
		return false
	}
	for _, typ := range q.k.World.Schema.Types {
		for _, method := range typ.Methods {
			if method.Name != name {
				continue
			}
			if method.Target != schema.ToServer || q.k.World.Logic.Of(typ).Handlers[name] != nil {
				return false
			}
			served = true
		}
	}
	return served
}

func (q *Queue) countServed() {
	q.served = 0
	for _, p := range q.held {
		if p.GetServed() != nil && !p.ended {
			q.served++
		}
	}
}

// awaitServer replaces a promise whose call has passed its checks. From here on a server may have acted on the call,
// so only a server's answer can end the promise, even if the entity is destroyed.
func (q *Queue) awaitServer(p *promise, checked *nodepb.Outcome) {
	if q.served >= maxPromises && p.heedsRefusal() {
		q.settle(p, refused(clientpb.Failf(unavailable, "%d promised calls wait for a server already", maxPromises)))
		return
	}
	q.served++
	group, _ := space.ParseKey(checked.GetGroup())
	q.end(p)
	q.hold(&nodepb.Promise{
		Key: q.newKey(), Command: p.GetCommand(), Otherwise: p.GetOtherwise(), OtherwiseGroup: p.GetOtherwiseGroup(), Then: p.GetThen(), Cause: p.GetCause(),
		Served: &nodepb.CallRoute{Type: checked.GetEntity().GetHeader().GetType(), Map: group.Map},
	})
	q.k.Commit()
}

func (q *Queue) offer(p *promise) {
	if p.call != 0 {
		// No answer has come. The next promise gets this one's place, or a silent server would hold up the calls to all others.
		delete(q.offered, p.call)
		p.call = 0
		q.retryLater(p)
		return
	}
	if len(q.offered) >= maxOffered {
		return
	}
	call, err := q.callOf(p)
	if err != nil {
		q.settle(p, refused(clientpb.Invalid(err)))
		return
	}
	if !p.retryAt.IsZero() {
		q.Servers.Warn("a promised call waits for a server to answer it", call)
	}
	sent := q.Servers.TrySend(call)
	if !sent {
		q.retryLater(p)
		return
	}
	p.call, p.retryAt = call.GetCallRoute().GetCall(), q.k.Now.Add(q.k.World.Limits.CallTimeout)
	q.offered[p.call] = p
}

// callOf fails only if the world has changed since the promise was made.
func (q *Queue) callOf(p *promise) (*nodepb.Event, error) {
	call, served := p.GetCommand().GetCall(), p.GetServed()
	typ, err := q.k.World.Schema.Type(served.GetType())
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
	callRoute := &nodepb.CallRoute{Call: q.k.NewID(), Key: p.GetKey(), Type: typ.StoredName(), Map: served.GetMap(), CallingGrain: q.k.Name}
	return &nodepb.Event{Id: p.entityID(), Method: method.Name, Args: args, CallRoute: callRoute}, nil
}

// ServersChanged has the calls that found no server tried again at once.
func (q *Queue) ServersChanged() {
	for _, p := range q.held {
		if p.GetServed() != nil && p.call == 0 {
			p.retryAt = time.Time{}
		}
	}
}

// TakeAnswer ends the promise that a server has answered. If the server does not know whether it has acted,
// the promise stays, to be offered again.
func (q *Queue) TakeAnswer(answer *clientpb.Answer) {
	if p := q.offered[answer.GetCall()]; p != nil && answer.GetFailure().GetCode() != clientpb.Code_CODE_UNKNOWN {
		delete(q.offered, p.call)
		q.settle(p, &clientpb.Reply{Result: answer.GetResult(), Failure: answer.GetFailure()})
	}
}
