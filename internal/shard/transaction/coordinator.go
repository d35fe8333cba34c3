// Package transaction coordinates the transactions that no one group can run, by two-phase commit. It is part of each
// directory partition, since those always run. It knows nothing of fields, and owns no goroutine, socket, lock or clock.
//
//  1. Prepare (attempt.go). Each entity's group checks the commands for the entity, and stores their result on it as a lock.
//     Names are reserved and spawns drafted. The coordinator stores nothing of this.
//  2. Decide (decision.go). One record holds the decision, the receipt, and a letter for each spawn. From then on the
//     transaction has happened.
//  3. Commit. The coordinator tells each entity until its group has stored the effect, and then replies.
//
// A coordinator that crashes forgets what it had not decided. Groups ask about their locks, and release those that the
// coordinator does not know. The sender repeats its command, which begins a new attempt.
package transaction

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
)

const (
	// maxOpen bounds the transactions that one partition has under way, and maxAskers the sendings that await one of them.
	maxOpen   = 4096
	maxAskers = 64

	unavailable = clientpb.Code_CODE_UNAVAILABLE
)

// Coordinator holds one partition's transactions.
type Coordinator struct {
	k        *grain.Kernel
	router   *route.Router
	receipts *dedup.Table

	// byKey holds the transactions that are under way, and byAttempt those of them that may hold locks.
	byKey     map[string]*transaction
	byAttempt map[uint64]*transaction
	// undecided is in order of arrival. It may still hold some that have been decided, or have ended.
	undecided []*transaction
	// reserving holds transactions by the reservations of their spawns' names.
	reserving map[uint64]*transaction
	// unborn has what to do once the letter with a spawned entity has been delivered.
	unborn map[uint64]func()
}

type transaction struct {
	key string
	// command is nil for a transaction that was decided by an earlier activation.
	command  *nodepb.Command
	askers   []asker
	giveUpAt time.Time
	// A transaction has an attempt until it has a decision, and neither once it has ended.
	attempt  *attempt
	decision *nodepb.Decision
	// missedAnchor says that it was refused because its anchor was not found.
	missedAnchor bool
}

// asker is one sending of a transaction. Its router repeats it until it is answered.
type asker struct {
	reply   *nodepb.Envelope
	sender  uint64
	command *nodepb.Command
}

// key is that of a receipt that answers this sending alone.
func (a asker) key() string {
	return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{0}, a.sender), a.command.GetSeq()))
}

func New(k *grain.Kernel) *Coordinator {
	return &Coordinator{
		k: k, receipts: dedup.New(k), byKey: map[string]*transaction{}, byAttempt: map[uint64]*transaction{},
		reserving: map[uint64]*transaction{}, unborn: map[uint64]func(){},
	}
}

// Receipts returns the table of receipts, which serves the whole partition.
func (c *Coordinator) Receipts() *dedup.Table { return c.receipts }

func (c *Coordinator) Apply(record *nodepb.Record) {
	c.receipts.Apply(record)
	for _, decision := range record.GetDecided() {
		c.byAttempt[decision.GetAttempt()] = &transaction{key: string(decision.GetReceipt().GetKey()), decision: decision}
	}
	for _, finished := range record.GetFinished() {
		delete(c.byAttempt, finished)
	}
}

// Collect has no decisions to add to a record of changes, since each goes straight into Kernel.Unsaved.
func (c *Coordinator) Collect(record *nodepb.Record, scope grain.Scope) {
	c.receipts.Collect(record, scope)
	if scope == grain.Changes {
		return
	}
	for _, t := range c.inOrder() {
		if t.decision != nil {
			record.Decided = append(record.Decided, t.decision)
		}
	}
}

func (c *Coordinator) inOrder() (all []*transaction) {
	for _, id := range slices.Sorted(maps.Keys(c.byAttempt)) {
		all = append(all, c.byAttempt[id])
	}
	return all
}

// Start finishes what earlier activations have decided.
func (c *Coordinator) Start(router *route.Router) {
	c.router = router
	for letter := range c.k.PendingLetters() {
		if birth := letter.GetBirth(); birth != nil {
			c.unborn[birth.GetEntity().GetId()] = func() {}
		}
	}
	for _, t := range c.inOrder() {
		c.byKey[t.key] = t
		c.carryOut(t)
	}
}

// HandleBatch takes a sender's transactions. Each is answered when it has ended.
func (c *Coordinator) HandleBatch(envelope *nodepb.Envelope, batch *nodepb.Commands) {
	for _, command := range batch.GetCommands() {
		if command.GetStep() == nodepb.Step_STEP_RUN && len(command.GetTransaction().GetKey()) > 0 {
			c.handle(asker{grain.ReplyTo(envelope), batch.GetSender(), command})
		}
	}
}

func (c *Coordinator) handle(a asker) {
	header := a.command.GetTransaction()
	key := string(header.GetKey())
	t, own, first := c.byKey[key], c.receipts.Find(0, a.key()), c.receipts.Find(0, key)
	switch cutoff := c.receipts.Cutoff(); {
	case own != nil:
		a.answer(c.k.Send, &nodepb.Outcome{Receipt: own})
	case t != nil:
		c.join(t, a)
	case first != nil:
		a.answer(c.k.Send, &nodepb.Outcome{Receipt: first.Replay(header.GetDigest())})
	case a.command.GetExpires() <= cutoff:
		late := clientpb.Failf(unavailable, "the command has expired by the clock of its coordinator's shard")
		a.answer(c.k.SendNow, &nodepb.Outcome{Redirect: nodepb.Redirect_REDIRECT_LATE, Horizon: cutoff, Failure: late})
	case c.k.Stalled():
		c.turnAway(a, "the store is not taking writes")
	case len(c.byKey) >= maxOpen:
		c.turnAway(a, "too many transactions are under way")
	default:
		c.begin(&transaction{key: key, command: a.command, askers: []asker{a}})
	}
}

// join has a repeat wait for the transaction that has its key.
func (c *Coordinator) join(t *transaction, a asker) {
	i := slices.IndexFunc(t.askers, func(other asker) bool { return other.key() == a.key() })
	switch {
	case i >= 0:
		t.askers[i] = a
	case t.decision == nil && t.command.GetTransaction().GetDigest() != a.command.GetTransaction().GetDigest():
		c.turnAway(a, "a different transaction with the same key is under way")
	case len(t.askers) < maxAskers:
		t.askers = append(t.askers, a)
	case t.decision != nil:
		// An asker that is left out gets the receipt when it asks again.
	default:
		c.turnAway(a, "the transaction is being repeated too often")
	}
}

func (c *Coordinator) turnAway(a asker, cause string) {
	a.answer(c.k.SendNow, &nodepb.Outcome{Redirect: nodepb.Redirect_REDIRECT_BUSY, Failure: clientpb.Failf(unavailable, "%s", cause)})
}

func (a asker) answer(send func(*nodepb.Envelope), outcome *nodepb.Outcome) {
	outcome.Seq, outcome.Attempt = a.command.GetSeq(), a.command.GetAttempt()
	a.reply.Body = &nodepb.Envelope_Outcomes{Outcomes: &nodepb.Outcomes{Sender: a.sender, Outcomes: []*nodepb.Outcome{outcome}}}
	send(a.reply)
}

func (c *Coordinator) begin(t *transaction) {
	// The reply must be back before the sender gives up, or the sender would be left in doubt.
	timeout := c.k.World.Limits.CommandTimeout
	waited := time.Duration(t.command.GetWaited()) * time.Millisecond
	t.giveUpAt = c.k.Now.Add(max(timeout*3/4-waited, timeout/8))
	c.byKey[t.key], c.undecided = t, append(c.undecided, t)
	for _, hint := range t.command.GetTransaction().GetHints() {
		c.router.Remember(hint.GetId(), hint.GetGroup())
	}
	a := c.newAttempt(t)
	if failure := c.checkRoomForReceipt(t); failure != nil {
		a.fail(failure)
	} else {
		a.openMaps()
	}
}

// Advance gives up the transactions whose time is up, and returns when the next one's will be, or zero.
func (c *Coordinator) Advance() (wakeAt time.Time) {
	c.undecided = slices.DeleteFunc(c.undecided, func(t *transaction) bool {
		if t.attempt != nil && !c.k.Now.Before(t.giveUpAt) {
			t.attempt.giveUp()
		}
		if t.attempt != nil {
			wakeAt = deadline.Earliest(wakeAt, t.giveUpAt)
		}
		return t.attempt == nil
	})
	return wakeAt
}

// Verdict tells a group whether a lock is still wanted.
func (c *Coordinator) Verdict(lock *nodepb.Lock) *nodepb.QueryResult {
	t := c.byAttempt[lock.GetAttempt()]
	named := func(p *nodepb.Participant) bool { return p.GetNonce() == lock.GetNonce() }
	if t != nil && (t.decision == nil || slices.ContainsFunc(t.decision.GetParticipants(), named)) {
		return &nodepb.QueryResult{}
	}
	// An activation that has been replaced would not know its successor's attempts, so this needs a fence check.
	c.k.Commit()
	return &nodepb.QueryResult{Abandoned: true}
}

// Revoke answers a partition that wants a spawn's reservation back. A committed spawn ends its reservation by being born.
func (c *Coordinator) Revoke(reserved *nodepb.IndexEntry) {
	switch t := c.reserving[reserved.GetReservation()]; {
	case t == nil:
		c.release(reserved.GetIndex(), reserved.GetReservation())
	case t.attempt != nil:
		t.attempt.fail(clientpb.Failf(unavailable, "the transaction took too long, and another spawn wants the same name"))
	}
}
