package route

import (
	"cmp"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// maxBatch and maxBatchMoveBytes bound one envelope.
	maxBatch          = 2048
	maxBatchMoveBytes = 128 << 10
	// bulkyBytes is the size from which a command is costly to repeat.
	bulkyBytes = 4 << 10
	// A queue with more unsent commands than backedUp drops those that are superseded.
	backedUp = 8
	// expiryGrace is how long after its timeout a command expires. Groups refuse it from then on, which is
	// what lets them forget it. Clocks that disagree by more than this cost a round trip.
	expiryGrace = time.Minute
	// A group is told that a command has waited for longWait or more, up to maxWaited. A player
	// has gone on running meanwhile, and max_speed must allow for that.
	longWait  = time.Second
	maxWaited = time.Minute
)

// Sink is told once what became of a command. A nil outcome is plain success.
type Sink interface {
	Done(command *nodepb.Command, outcome *nodepb.Outcome)
}

// MoveSink is the Sink of a move. Plain success usually comes by MoveDone, which needs no decoded command.
type MoveSink interface {
	Sink
	MoveDone(id, number uint64)
}

// SinkFunc is a function as a Sink.
type SinkFunc func(outcome *nodepb.Outcome)

// Done implements Sink.
func (f SinkFunc) Done(_ *nodepb.Command, outcome *nodepb.Outcome) { f(outcome) }

type command struct {
	seq   uint64
	queue *queue
	sink  Sink
	// A move has only its encoding and its client's number for it. It gets a body if something unusual happens to it.
	body        *nodepb.Command
	encodedMove []byte
	moveNumber  uint64

	giveUpAt time.Time
	// heldUntil is set for a move that must not leave sooner, unless a later command to its entity has to.
	heldUntil time.Time
	// expires is the Unix second of the last attempt's expiry.
	expires int64
	// waitingSince is the queue's, as of when the command joined it.
	waitingSince time.Time
	// unapplied counts the attempts that are known to have changed nothing.
	attempts, unapplied uint32
	// lastFailure is the reason that came with the last redirect.
	lastFailure *clientpb.Failure
	// redirected means that the last attempt was redirected while older commands were unanswered.
	redirected bool
	// repeated means that an attempt has been sent while an earlier one was unanswered.
	repeated bool
}

func (c *command) mayBeApplied() bool { return c.unapplied < c.attempts }

// resendAfter grows for a bulky command that gets no answer, whose copies would bury a group that is merely slow.
func (c *command) resendAfter() time.Duration {
	if !c.mayBeApplied() || c.body.SizeVT() < bulkyBytes {
		return resendAfter
	}
	return resendAfter << min(c.attempts-c.unapplied, 2)
}

// decoded returns the body, and so makes an ordinary command of a move.
func (c *command) decoded() *nodepb.Command {
	if c.body == nil {
		c.body = new(nodepb.Command)
		_ = c.body.UnmarshalVT(c.encodedMove) // It cannot fail: SendMove has encoded it.
	}
	return c.body
}

// queue is the unanswered commands to one entity, or to the teams of one partition, oldest first.
// A spawn, a peek or a step has a queue of its own.
//
// Each command names the one before it, and a group runs none out of order. So when the oldest is lost
// or redirected, the queue starts over and sends them all again. The group recognises any repeats.
type queue struct {
	id       uint64
	group    string
	commands []*command
	// sent counts the commands that have gone to group since the queue last started over.
	sent int
	// sendAt is when to send the rest, and resendAt when to start over for lack of an answer.
	sendAt, resendAt   time.Time
	inReady, inDelayed bool
	// blocked is set while a look-up must be answered before anything is sent.
	blocked bool
	// unordered is set for the queue of a peek, or of a step of a transaction, which is not its entity's own.
	unordered bool

	// redirects counts the times that the queue has started over for its oldest command.
	redirects int
	// leftGroup is the last group to say that the entity had moved on. A hint that names it is stale.
	leftGroup string
	// located is the directory's last answer. It is also in denied once its group has denied having the entity.
	located, denied *nodepb.Location
	// clockAhead is how many seconds the clock of the entity's group has been found to be ahead of the sender's.
	clockAhead int64
	// waitingSince is when the first command was queued since a group last ran one.
	waitingSince time.Time
}

// Send takes a command to the entity that its body names. It leaves by sendBy at the latest, and
// sooner if a later command to the same entity must.
func (r *Router) Send(now time.Time, body *nodepb.Command, sendBy time.Time, sink Sink) {
	r.enqueue(now, r.queueFor(body.GetBody().GetId()), body, sendBy, sink)
}

// SendMove is Send for a command that has a move for its body, and only its user, role and maps besides.
// It keeps no pointer into the command, and allocates nothing.
func (r *Router) SendMove(now time.Time, move *nodepb.Command, sendBy time.Time, sink MoveSink) {
	r.enqueueMove(now, move, sendBy, sink)
}

// HoldMove is SendMove for a move that does not leave along with the commands before it, but waits for its own time.
func (r *Router) HoldMove(now time.Time, move *nodepb.Command, until time.Time, sink MoveSink) {
	r.enqueueMove(now, move, until, sink).heldUntil = until
}

func (r *Router) enqueueMove(now time.Time, move *nodepb.Command, sendBy time.Time, sink MoveSink) *command {
	c := r.enqueue(now, r.queueFor(move.GetBody().GetId()), nil, sendBy, sink)
	c.encodedMove, c.moveNumber = nodepb.EncodeMove(c.encodedMove, move), move.GetBody().GetNumber()
	return c
}

// SendTo takes a command for a group itself, such as a spawn.
func (r *Router) SendTo(now time.Time, group string, body *nodepb.Command, sink Sink) {
	r.enqueue(now, r.newQueue(0, group), body, now, sink)
}

func (r *Router) queueFor(id uint64) *queue {
	q := r.byEntity[id]
	if q == nil {
		q = r.newQueue(id, "")
		r.byEntity[id] = q
	}
	return q
}

func (r *Router) newQueue(id uint64, group string) *queue {
	q := r.spareQueues.Get()
	q.id, q.group = id, group
	r.queues = append(r.queues, q)
	return q
}

func (r *Router) enqueue(now time.Time, q *queue, body *nodepb.Command, sendBy time.Time, sink Sink) *command {
	r.now = now
	if q.waitingSince.IsZero() {
		q.waitingSince = now
	}
	c := r.spareCommands.Get()
	*c = command{queue: q, sink: sink, body: body, encodedMove: c.encodedMove, giveUpAt: now.Add(r.Timeout), waitingSince: q.waitingSince}
	c.seq = r.commands.add(c)
	if q.sent == len(q.commands) || q.redirects == 0 && sendBy.Before(q.sendAt) {
		r.schedule(q, sendBy)
	}
	q.commands = append(q.commands, c)
	return c
}

// schedule has the first Flush from a time on send a queue's unsent commands.
func (r *Router) schedule(q *queue, at time.Time) {
	q.sendAt = at
	switch {
	case at.After(r.now):
		r.delayedUntil = deadline.Earliest(r.delayedUntil, at)
		if !q.inDelayed {
			q.inDelayed, r.delayed = true, append(r.delayed, q)
		}
	case !q.inReady:
		q.inReady, r.ready = true, append(r.ready, q)
	}
}

// wakeDelayed readies the queues whose time has come.
func (r *Router) wakeDelayed() {
	delayed := r.delayed
	r.delayed, r.delayedUntil = r.delayed[:0], time.Time{}
	for _, q := range delayed {
		q.inDelayed = false
		r.schedule(q, q.sendAt)
	}
}

// send adds a queue's unsent commands to the batch for its group, or first looks for that group.
func (r *Router) send(q *queue) {
	if q.sent == len(q.commands) || q.blocked || r.unreachable || r.now.Before(q.sendAt) {
		return
	}
	if q.sent == 0 && q.redirects == 0 && q.id != 0 {
		q.group = r.guessGroup(q)
	}
	if q.group == "" {
		r.locate(q)
		return
	}
	r.dropSuperseded(q)
	end := r.holdBack(q)
	if q.sent == 0 {
		q.resendAt = r.now.Add(q.commands[0].resendAfter())
	}
	// A group takes a batch's moves before its commands, so nothing goes as a move once a command has gone.
	for asMove := true; q.sent < end; q.sent++ {
		c, batch := q.commands[q.sent], r.batchFor(q.group)
		var after uint64
		if q.sent > 0 {
			after = q.commands[q.sent-1].seq
		}
		if !c.mayBeApplied() {
			c.expires = batch.GetExpires() + q.clockAhead
		}
		unstoredIn := r.unstoredIn(c)
		c.attempts++
		c.redirected = false
		waited := r.now.Sub(c.waitingSince)
		asMove = asMove && c.body == nil && c.attempts == 1 && q.clockAhead == 0 && waited < longWait
		if asMove {
			batch.Moves = nodepb.AppendMove(batch.Moves, c.seq, after, c.encodedMove)
		} else {
			body := c.attempt(after, waited)
			body.UnstoredIn, body.Guessed = unstoredIn, q.located.GetGroup() != q.group
			batch.Commands = append(batch.Commands, body)
		}
	}
}

// holdBack returns where the held moves at the end of a queue begin, and schedules the queue for the first that is due.
func (r *Router) holdBack(q *queue) (end int) {
	var due time.Time
	for end = len(q.commands); end > q.sent && r.now.Before(q.commands[end-1].heldUntil); end-- {
		due = deadline.Earliest(due, q.commands[end-1].heldUntil)
	}
	if !due.IsZero() {
		r.schedule(q, due)
	}
	return end
}

// attempt returns the body, filled in for the present attempt.
func (c *command) attempt(after uint64, waited time.Duration) *nodepb.Command {
	body := c.decoded()
	if c.attempts > 1 {
		// The last attempt may still be in a mailbox in this process.
		body = body.CloneVT()
		c.body = body
	}
	body.Seq, body.After = c.seq, after
	body.Attempt, body.Expires = c.attempts, c.expires
	if waited >= longWait {
		body.Waited = uint32(min(waited, maxWaited).Milliseconds())
	}
	return body
}

// dropSuperseded ends the unsent commands that the next would overwrite. So a mover that outruns its
// hand-overs sends one move and not hundreds. The oldest stays while the queue follows its redirects.
func (r *Router) dropSuperseded(q *queue) {
	first := max(q.sent, min(q.redirects, 1))
	if r.Supersedes == nil || len(q.commands)-first <= backedUp {
		return
	}
	for i := len(q.commands) - 2; i >= first; i-- {
		earlier, later := q.commands[i], q.commands[i+1]
		// A steady mover's newest move is always held for longer, so giving way to that one would stop the mover.
		leavesLater := later.heldUntil.After(r.now) && later.heldUntil.After(earlier.heldUntil)
		if !leavesLater && r.Supersedes(later.decoded(), earlier.decoded()) {
			r.end(earlier, nil)
		}
	}
}

// batchFor returns a batch with room for one more.
func (r *Router) batchFor(group string) *nodepb.Commands {
	batch := r.batches[group]
	if batch != nil && len(batch.Commands) < maxBatch && len(batch.Moves) <= maxBatchMoveBytes {
		return batch
	}
	batch = &nodepb.Commands{Sender: r.Sender, Expires: r.now.Add(r.Timeout + expiryGrace).Unix()}
	if last := len(r.spareMoves) - 1; last >= 0 {
		batch.Moves, r.spareMoves = r.spareMoves[last], r.spareMoves[:last]
	}
	r.batches[group] = batch
	r.out = append(r.out, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: group, Body: &nodepb.Envelope_Commands{Commands: batch}})
	return batch
}

func (r *Router) receiveOutcomes(from string, outcomes *nodepb.Outcomes) {
	r.noteEpoch(from, outcomes.GetEpoch())
	for _, seq := range outcomes.GetDone() {
		if c := r.commands.get(seq); c != nil {
			r.ran(c, nil)
		}
	}
	var heard []*nodepb.Serial
	for _, outcome := range outcomes.GetOutcomes() {
		c := r.commands.get(outcome.GetSeq())
		switch {
		case c == nil, outcome.GetUnstored() && !c.mayHear(outcome):
		case outcome.GetRedirect() != nodepb.Redirect_REDIRECT_UNSPECIFIED:
			r.redirect(c, from, outcome)
		case outcome.GetPendingReceipt() != nil:
			r.awaitReply(c, from, outcome)
		case outcome.GetFailure().GetCode() == clientpb.Code_CODE_NOT_FOUND:
			// An earlier attempt may have run before the entity was destroyed.
			c.unapplied++
			r.fail(c, outcome.GetFailure(), from)
		default:
			if outcome.GetSpawned() != 0 {
				r.Remember(outcome.GetSpawned(), outcome.GetGroup())
			}
			if reply := outcome.GetAwaitedAs(); reply != nil {
				heard = append(heard, reply)
			}
			r.ran(c, outcome)
		}
	}
	r.sendHeard(from, heard)
}

// ran ends a command that a group has run.
func (r *Router) ran(c *command, outcome *nodepb.Outcome) {
	c.queue.waitingSince = time.Time{}
	r.end(c, outcome)
}

// fail ends a command that no group has run on its last attempt. If an earlier attempt went
// unanswered, the command may have been applied, and its outcome is unknown. endedIn is for Outcome.EndedIn.
func (r *Router) fail(c *command, failure *clientpb.Failure, endedIn string) {
	// A peek only reads, and the sink of a step is told of the doubt.
	plain := c.decoded().GetBody().Has(clientpb.Repeatable) || c.queue.unordered
	if c.mayBeApplied() && !plain {
		failure = unknown()
	}
	r.end(c, &nodepb.Outcome{Failure: failure, EndedIn: endedIn})
}

// end forgets a command, and only then tells its sink, which may use the router.
func (r *Router) end(c *command, outcome *nodepb.Outcome) {
	if outcome != nil {
		c.decoded()
	}
	q, ended := c.queue, *c
	i := slices.Index(q.commands, c)
	if i == 0 && len(q.commands) > backedUp {
		// A long queue is not shifted, and a short one keeps its memory.
		q.commands = q.commands[1:]
	} else {
		q.commands = slices.Delete(q.commands, i, i+1)
	}
	if i < q.sent {
		q.sent--
	}
	if i == 0 {
		q.redirects, q.resendAt = 0, r.now.Add(resendAfter)
		q.located, q.denied = nil, nil
	}
	if len(q.commands) == 0 {
		q.leftGroup = ""
	} else if q.sent > 0 && q.commands[0].redirected {
		r.startOver(q)
	}
	r.commands.remove(c.seq)
	*c = command{encodedMove: c.encodedMove}
	r.spareCommands.Put(c)
	if ended.body == nil {
		ended.sink.(MoveSink).MoveDone(q.id, ended.moveNumber)
	} else if done, isStep := ended.sink.(StepDone); isStep {
		r.endStep(q.id, &ended, outcome, done)
	} else {
		ended.sink.Done(ended.body, outcome)
	}
}

// sweepQueues fails the commands whose time is up and resends those that are unanswered. It retires
// an empty queue only a while after its last command, so that a steady mover keeps its own.
func (r *Router) sweepQueues() {
	for i := 0; i < len(r.queues); i++ { //nolint:intrange // A sink may add queues.
		q := r.queues[i]
		for len(q.commands) > 0 && !r.now.Before(q.commands[0].giveUpAt) {
			r.fail(q.commands[0], cmp.Or(q.commands[0].lastFailure, unavailable()), "")
		}
		if q.sent > 0 && !r.now.Before(q.resendAt) {
			q.sent, q.sendAt = 0, r.now
		}
		if q.sent < len(q.commands) {
			r.schedule(q, q.sendAt)
		}
	}
	r.queues = slices.DeleteFunc(r.queues, func(q *queue) bool {
		if len(q.commands) > 0 || q.blocked || q.inReady || q.inDelayed || r.now.Before(q.resendAt) {
			return false
		}
		if q.id != 0 && !q.unordered {
			r.Remember(q.id, q.group)
			delete(r.byEntity, q.id)
		}
		if r.byPartition[q.group] == q {
			delete(r.byPartition, q.group)
		}
		*q = queue{commands: q.commands}
		r.spareQueues.Put(q)
		return true
	})
}
