package route

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A handler may pass its reply on to a continuation, which runs much later. The call has run, so it must not hold up the
// later commands to its entity. So the call leaves its queue, and a queue of its own follows the entity and asks for the reply.

// awaitReply takes word that a call's reply is pending, and tells the call's sink once the reply has come.
func (r *Router) awaitReply(c *command, group string, outcome *nodepb.Outcome) {
	call, caller, seq := c.decoded(), c.sink, c.seq
	q := r.newQueue(c.queue.id, group)
	q.unordered = true
	question := &nodepb.Command{Body: &clientpb.Command{Id: q.id}, Role: clientpb.Role_ROLE_SERVER, AwaitedReceipt: outcome.GetPendingReceipt()}
	asking := r.enqueue(r.now, q, question, r.now, SinkFunc(func(answer *nodepb.Outcome) {
		if receipt := answer.GetReceipt(); receipt != nil {
			caller.Done(call, &nodepb.Outcome{Seq: seq, Failure: receipt.GetFailure(), Result: receipt.GetResult()})
		} else {
			caller.Done(call, &nodepb.Outcome{Failure: stillPending()})
		}
	}))
	asking.giveUpAt = c.giveUpAt
	c.sink = SinkFunc(func(*nodepb.Outcome) {})
	r.ran(c, outcome)
}

func stillPending() *clientpb.Failure {
	return clientpb.Failf(clientpb.Code_CODE_UNKNOWN, "the call has begun, and its reply did not come in time; repeat it with its key")
}
