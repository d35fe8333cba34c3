package promise

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A rule that waits makes a promise that names a continuation. The record that ends that promise holds a second, which
// has the outcome in place of a request. The second travels to the continuation's entity as any promise does, and the
// record that holds the continuation's changes ends it. So a continuation runs exactly once.

// maxCallers bounds a chain of promised calls that each wait for the reply of the next, since each is stored inside the next.
const maxCallers = 16

// Ending is how a continuation ended. Unless it has Returned, all that it did has been undone.
type Ending uint8

const (
	Returned Ending = iota
	// PutOff is a continuation that must wait a moment, as for a neighbour or a transaction.
	PutOff
	// Failed is one that panicked, or is held back.
	Failed
)

// Logic is what a Queue needs of the game's logic.
type Logic interface {
	// RunContinuation takes a nil entity for a continuation that runs with none.
	RunContinuation(name string, e *entity.Entity, run func(logic.Scope, logic.Entity)) Ending
}

// Await takes a request, and where to go on with its outcome. The request is on mapName, unless it names a map.
func (q *Queue) Await(request logic.Request, then logic.Then, mapName string) *clientpb.Failure {
	if failure := q.checkRoom(); failure != nil {
		return failure
	}
	if failure := q.checkRequest(request, mapName); failure != nil {
		return failure
	}
	stored := &nodepb.Promise{Command: request.Command, Open: request.Open}
	if request.Service != "" {
		stored.Service = &nodepb.ServiceCall{Service: request.Service, Args: request.Args}
	}
	if then.Name != "" {
		var failure *clientpb.Failure
		stored.Then, failure = q.continuationOf(then, mapName)
		if failure != nil {
			return failure
		}
	}
	q.add(stored)
	return nil
}

// continuationOf must be a request's last check, since it takes the running rule's reply.
func (q *Queue) continuationOf(then logic.Then, mapName string) (*nodepb.Continuation, *clientpb.Failure) {
	declared := q.k.World.Logic.ContinuationNamed(then.Name)
	switch limit := q.k.World.Limits.FieldBytes; {
	case declared == nil:
		return nil, clientpb.Failf(invalid, "the game's logic declares no continuation named %q", then.Name)
	case declared.OnMap != (then.Entity == 0):
		return nil, clientpb.Failf(invalid, "the continuation %q needs an entity, unless it is declared for a map", then.Name)
	case len(then.Data) > limit:
		return nil, clientpb.Failf(tooLarge, "the data of continuation %q is larger than the limit field_bytes, %d", then.Name, limit)
	}
	stored := &nodepb.Continuation{Name: then.Name, Data: then.Data, Entity: then.Entity, Map: mapName, Group: q.Sender.GroupOf(then.Entity)}
	if declared.Method == "" {
		return stored, nil
	}
	var failure *clientpb.Failure
	stored.Reply, failure = q.Commands.PassReply(then.Entity, declared.Method)
	return stored, failure
}

// callersOf counts the promised calls that wait for a promise, and the promise itself.
func callersOf(p *nodepb.Promise) (count int) {
	for ; p != nil; p = p.GetThen().GetReply().GetCaller() {
		count++
	}
	return count
}

// resumeOnMap takes the step of a continuation that has no entity.
func (q *Queue) resumeOnMap(p *promise) {
	if group := space.MapKey(p.GetThen().GetMap()).String(); group != q.k.Name {
		q.post(p, group)
	} else {
		q.resume(p, nil)
	}
}

// resumeWithout takes word that a continuation's entity no longer exists. The group in which the entity ended has its
// receipts, so a repeat of its call looks for the reply there.
func (q *Queue) resumeWithout(p *promise, endedIn string) {
	if endedIn == "" || endedIn == q.k.Name {
		p.destroyed = true
	} else {
		q.post(p, endedIn)
	}
}

// resume runs a continuation. The entity is nil if it has been destroyed, or the continuation has none.
// A continuation that cannot run is kept, since it may hold a refund.
func (q *Queue) resume(p *promise, e *entity.Entity) {
	then := p.GetThen()
	declared := q.k.World.Logic.ContinuationNamed(then.GetName())
	switch {
	case declared == nil || declared.OnMap != (then.GetEntity() == 0) || e != nil && e.Table.Foreign:
		q.backOff(p)
		q.warn("an outcome waits for a build of the game that has its continuation", then.GetName())
	case q.k.Sealed() || q.Commands.TooManyEvents():
		q.retryLater(p)
	case e != nil && e.Withheld():
		q.retrySoon(p)
	case e != nil || declared.OnMap:
		q.runContinuation(p, e, declared, declared.Run)
	case declared.IfDestroyed != nil:
		q.runContinuation(p, nil, declared, declared.IfDestroyed)
	default:
		q.end(p)
		q.k.Log.Warn("a continuation did not run, because its entity was destroyed and it has no IfDestroyed", "continuation", then.GetName(),
			"entity", schema.FormatID(then.GetEntity()), "data", then.GetData(), "outcome", describe(p.GetOutcome()))
		q.reply(then.GetReply(), refused(clientpb.Failf(unknown, "the entity was destroyed while the call waited")))
	}
}

func (q *Queue) runContinuation(p *promise, e *entity.Entity, declared *logic.Continuation, body logic.Resume) {
	then, reply := p.GetThen(), &clientpb.Reply{}
	var ending Ending
	q.resuming = true
	passed := q.Commands.Owing(then.GetEntity(), declared.Method, func() {
		ending = q.Logic.RunContinuation(then.GetName(), e, func(s logic.Scope, e logic.Entity) {
			reply.Result, reply.Failure = body(s, e, then.GetData(), p.GetOutcome())
		})
	})
	q.resuming = false
	switch ending {
	case PutOff:
		q.retrySoon(p)
		return
	case Failed:
		q.backOff(p)
		return
	case Returned:
	}
	q.end(p)
	q.k.CommitBeforePublish()
	switch owed := then.GetReply(); {
	case owed.GetMethod() != declared.Method:
		q.reply(owed, refused(clientpb.Failf(unknown, "the call's continuation no longer replies to it, in this build of the game")))
	case passed != nil:
		passed.Receipt, passed.KeptFor, passed.Caller = owed.GetReceipt(), owed.GetKeptFor(), owed.GetCaller()
	default:
		q.reply(owed, reply)
	}
	// Only now, so that the final receipt leaves with the entity.
	q.Handovers.SendDepartures()
}

// reply gives a reply that was passed on to whoever made the call. A rule that merely sent the call hears nothing.
func (q *Queue) reply(owed *nodepb.OwedReply, reply *clientpb.Reply) {
	switch {
	case owed.GetReceipt() != nil:
		q.Commands.Reply(owed, reply.GetResult(), reply.GetFailure())
	case owed.GetCaller() != nil:
		q.followUp(owed.GetCaller(), reply)
	case owed != nil && reply.GetFailure() != nil:
		q.warn("a call that game logic sent was refused", owed.GetMethod(), "cause", reply.GetFailure().GetMessage())
	}
}

func describe(outcome *clientpb.Reply) string {
	switch {
	case outcome.GetFailure() != nil:
		return "refused: " + outcome.GetFailure().GetMessage()
	case outcome.GetId() != 0:
		return "ok: " + schema.FormatID(outcome.GetId())
	case outcome.GetResult() != "":
		return "ok: " + outcome.GetResult()
	default:
		return "ok"
	}
}
