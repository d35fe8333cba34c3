package route

import (
	"encoding/binary"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A transaction goes first to the group of its anchor, which runs it in one record if all its entities are there.
// If they are not, the transaction goes on to its coordinator, a directory partition.

// StepDone is told what became of a step of a transaction. The outcome is never nil. Its failure says nothing of
// earlier attempts, so inDoubt says whether any went unanswered. No attempt is taken after the Unix second expires.
type StepDone func(outcome *nodepb.Outcome, inDoubt bool, expires int64)

// Done implements Sink. The router calls the function itself, with more to say.
func (f StepDone) Done(_ *nodepb.Command, outcome *nodepb.Outcome) { f(outcome, true, 0) }

// SendStep takes a step of a transaction to the entity that its body names. A step does not wait behind the
// entity's commands, which may be waiting for the transaction, and no command waits behind a step.
// Calling cancel ends the step with an empty outcome, unless it has ended already.
func (r *Router) SendStep(now time.Time, step *nodepb.Command, done StepDone) (cancel func()) {
	id, group := step.GetBody().GetId(), ""
	if ordered := r.byEntity[id]; ordered != nil {
		group = ordered.group
	}
	seq := r.sendStep(now, r.newQueue(id, group), step, done)
	return func() {
		if c := r.commands.get(seq); c != nil {
			r.end(c, nil)
		}
	}
}

// SendStepTo is SendStep for a step that is meant for a grain itself.
func (r *Router) SendStepTo(now time.Time, grain string, step *nodepb.Command, done StepDone) {
	r.sendStep(now, r.newQueue(0, grain), step, done)
}

func (r *Router) sendStep(now time.Time, q *queue, step *nodepb.Command, done StepDone) (seq uint64) {
	q.unordered = true
	return r.enqueue(now, q, step, now, done).seq
}

// endStep tells the sink of a step that has ended.
func (r *Router) endStep(id uint64, ended *command, outcome *nodepb.Outcome, done StepDone) {
	if outcome == nil {
		outcome = &nodepb.Outcome{}
	}
	if id != 0 && outcome.GetGroup() != "" {
		r.Remember(id, outcome.GetGroup())
	}
	done(outcome, ended.mayBeApplied(), ended.expires)
}

// Transact carries out a transact command that has passed CheckTransaction, and gives done the reply.
//
// The failures unavailable, rate_limited and unknown are not final. A repeat with the same key gets any other reply again.
// The reply to a command that is Promised is kept until its sender posts the letter that Heard returns.
func (r *Router) Transact(now time.Time, command *nodepb.Command, done func(*clientpb.Reply)) {
	body := command.GetBody()
	t := &nodepb.Transaction{Anchor: nodepb.Anchor(body)}
	if body.GetKey() == "" {
		r.lastQuery++
		t.Key = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, r.Sender), r.lastQuery)
	} else {
		t.Key, t.Digest = nodepb.TransactionKey(command.GetUser(), body), body.Digest()
		t.KeySeconds = uint32(body.KeyLifetime().Seconds())
	}
	if command.GetPromised() {
		// No repeat of a promise goes to the anchor's group, so that group has no need to know of it.
		t.Anchor = 0
	}
	// An anchor would have to carry a long key's receipt wherever it went.
	if t.GetAnchor() == 0 || body.HasLongKey() {
		r.coordinate(now, command, t, done)
		return
	}
	r.SendStep(now, stepOf(command, t.GetAnchor(), t), func(outcome *nodepb.Outcome, inDoubt bool, expires int64) {
		// An anchor that is gone may have taken a receipt with it that the coordinator still has.
		gone := outcome.GetFailure().GetCode() == clientpb.Code_CODE_NOT_FOUND
		if !gone && outcome.GetRedirect() != nodepb.Redirect_REDIRECT_COORDINATOR {
			done(replyOf(body, outcome, inDoubt))
			return
		}
		onward := t.CloneVT()
		onward.TriedUntil = expires
		r.coordinate(r.now, command, onward, func(reply *clientpb.Reply) {
			failure := reply.GetFailure()
			missedAnchor := failure.GetCode() == clientpb.Code_CODE_NOT_FOUND && (gone || blames(failure, body, t.GetAnchor()))
			if inDoubt && (failure.Passing() || missedAnchor) {
				// The coordinator may not have reached the anchor, where an earlier attempt may have run.
				reply.Failure = unknown()
			}
			done(reply)
		})
	})
}

// blames reports whether a transaction's failure is that of a command to the entity.
func blames(failure *clientpb.Failure, body *clientpb.Command, id uint64) bool {
	commands := body.GetTransact().GetCommands()
	return int(failure.GetIndex()) < len(commands) && commands[failure.GetIndex()].GetId() == id
}

func (r *Router) coordinate(now time.Time, command *nodepb.Command, t *nodepb.Transaction, done func(*clientpb.Reply)) {
	for _, id := range nodepb.Participants(command.GetBody()) {
		if r.Hint != nil && r.Hint(id) != "" {
			t.Hints = append(t.Hints, &nodepb.Location{Id: id, Group: r.Hint(id)})
		}
	}
	r.SendStepTo(now, CoordinatorOf(t.GetKey()).String(), stepOf(command, 0, t), func(outcome *nodepb.Outcome, inDoubt bool, _ int64) {
		done(replyOf(command.GetBody(), outcome, inDoubt))
	})
}

// CoordinatorOf returns the partition that coordinates the transaction with a receipt key.
func CoordinatorOf(key []byte) space.Key { return space.DirectoryOf(string(key)) }

// Heard returns the letter by which a group says that it has stored the reply to a transaction that it promised.
func Heard(body *clientpb.Command) *nodepb.Letter {
	key := nodepb.TransactionKey("", body)
	return &nodepb.Letter{To: CoordinatorOf(key).String(), Lazy: true, Body: &nodepb.Letter_Heard{Heard: key}}
}

func stepOf(command *nodepb.Command, id uint64, t *nodepb.Transaction) *nodepb.Command {
	return &nodepb.Command{
		Body: &clientpb.Command{Id: id, Op: command.GetBody().GetOp()}, Step: nodepb.Step_STEP_RUN, Transaction: t,
		User: command.GetUser(), Role: command.GetRole(), Maps: command.GetMaps(), Promised: command.GetPromised(), Trace: command.GetTrace(),
	}
}

// replyOf takes an outcome with no receipt for the router's own word that no grain has answered.
func replyOf(body *clientpb.Command, outcome *nodepb.Outcome, inDoubt bool) *clientpb.Reply {
	receipt := outcome.GetReceipt()
	switch {
	case receipt == nil && (inDoubt || outcome.GetFailure() == nil):
		return &clientpb.Reply{Failure: unknown()}
	case receipt == nil:
		return &clientpb.Reply{Failure: outcome.GetFailure()}
	case receipt.GetFailure() != nil:
		return &clientpb.Reply{Failure: receipt.GetFailure()}
	}
	reply, spawns := &clientpb.Reply{}, receipt.GetSpawns()
	for _, command := range body.GetTransact().GetCommands() {
		one := &clientpb.Reply{}
		if command.GetSpawn() != nil && len(spawns) > 0 {
			one.Id, spawns = spawns[0], spawns[1:]
		}
		reply.Replies = append(reply.Replies, one)
	}
	return reply
}
