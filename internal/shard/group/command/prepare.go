package command

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/space"
)

// This file is a group's part in a two-phase commit, which package transaction coordinates.
//
// A prepare stores an intent on its entity, as a lock. From then on the group may neither refuse the intent nor drop
// it, since the transaction may have been committed. Only the coordinator's word releases the lock.

const (
	// askEvery is how often the coordinator is asked about a lock that is still there.
	askEvery = 500 * time.Millisecond
	// longKeysStep rounds the expiry of an anchor's receipt for long keys, so that few keys have to extend it.
	longKeysStep = 24 * 60 * 60
)

func (p *Processor) prepare(r *request, e *entity.Entity) {
	t := r.GetTransaction()
	if receipt := p.Dedup.Find(t.GetAnchor(), string(t.GetKey())); t != nil && receipt != nil && !receipt.GetCoordinated() {
		r.receipt = receipt
		return
	}
	switch {
	case e == nil:
		p.answerAbsent(r)
	case e.Lock() != nil && e.Lock().GetAttempt() == r.GetLock().GetAttempt():
		r.nonce = e.Lock().GetNonce()
	case t.GetTriedUntil() != 0 && t.GetTriedUntil() <= p.Dedup.Cutoff():
		r.failure = clientpb.Failf(unknown, "the transaction took so long that its reply may have been forgotten; repeat it with its key")
	case p.admitStep(r, e):
		p.pinKey(t, e)
		p.lock(r, e)
	}
}

// pinKey keeps the anchor's group from running a transaction that has gone to its coordinator. It takes nil.
func (p *Processor) pinKey(t *nodepb.Transaction, anchor *entity.Entity) {
	lifetime := time.Duration(t.GetKeySeconds()) * time.Second
	if t == nil || anchor.Type().Transient {
		return
	}
	// The coordinator's receipt lasts from its decision, which is yet to come.
	expires := max(t.GetTriedUntil(), p.expiryAfter(lifetime+p.k.World.Limits.CommandTimeout))
	pin := &nodepb.Receipt{Key: t.GetKey(), Entity: anchor.ID, Coordinated: true, Expires: expires}
	if lifetime > clientpb.DefaultKeyLifetime {
		pin.Key, pin.Expires = []byte(longKeys), (expires/longKeysStep+1)*longKeysStep
	}
	p.Dedup.Issue(pin, true)
	p.k.Touch()
}

func (p *Processor) lock(r *request, e *entity.Entity) {
	if p.contested(e) {
		// A first attempt locks its entities in no order, so it could wait in a circle. It is told, by having no nonce.
		if r.GetStep() == nodepb.Step_STEP_PREPARE_IN_TURN {
			p.obstructed(r, lockedOut(e))
		}
		return
	}
	intent, failure := p.planIntent(r, e)
	if failure != nil {
		r.failure = failure
		return
	}
	intent.Coordinator, intent.Attempt = r.GetLock().GetCoordinator(), r.GetLock().GetAttempt()
	intent.Nonce = p.k.NewID()
	p.Store.TakeLock(e, intent)
	// A commit that lost the way to a living entity would take the entity for gone, and a coin could be picked up twice.
	p.Registry.Track(e)
	r.nonce = intent.GetNonce()
}

// commit finds no lock, or another, if it is a repeat.
func (p *Processor) commit(r *request, e *entity.Entity) {
	r.touched = []uint64{r.GetBody().GetId()}
	switch {
	case e == nil:
		p.answerAbsent(r)
	case e.Lock() == nil || e.Lock().GetNonce() != r.GetLock().GetNonce():
	case !knowsIntent(e, e.Lock()):
		r.busy("this shard's version of the world lacks what the transaction writes to a %s", e.Type().Name)
	default:
		intent := e.Lock()
		p.Store.ReleaseLock(e)
		p.applyIntent(e, intent)
		p.k.CommitBeforePublish()
	}
}

// abort need not be stored before it is answered. If a crash brings the lock back, the coordinator is asked about it.
func (p *Processor) abort(r *request, e *entity.Entity) {
	if e == nil {
		p.answerAbsent(r)
		return
	}
	r.held = false
	p.waiters.dropAttempt(e, r.GetLock().GetAttempt())
	if e.Lock() != nil && e.Lock().GetAttempt() == r.GetLock().GetAttempt() {
		p.Store.ReleaseLock(e)
	}
}

// Draft answers a coordinator with the entity that a spawn would make. The group stores nothing until the birth.
func (p *Processor) Draft(query *nodepb.Envelope, command *nodepb.Command) {
	body := command.GetBody()
	p.Handovers.EndHold(body.GetId())
	e, failure := p.draft(partOf(command, body), body.GetSpawn())
	if failure == nil {
		failure = p.Handovers.HoldForSpawn(body.GetId())
	}
	result := &nodepb.QueryResult{Failure: failure}
	if failure == nil {
		e.ID = body.GetId()
		result.Draft = e.Whole()
	}
	p.k.Answer(query, result)
}

// TakeBirth reports whether the group has made the entity of a committed transaction. If not, the letter comes again later.
func (p *Processor) TakeBirth(birth *nodepb.Birth) bool {
	e := p.Store.Decode(birth.GetEntity(), false)
	if p.k.Sealed() || e.Table.Foreign {
		return false
	}
	p.Handovers.EndHold(e.ID)
	p.Create(e, birth.GetReservation())
	p.Handovers.SendDepartures()
	p.k.CommitBeforePublish()
	return true
}

// AdvanceTransactions does what locks have held up, and returns when to call it next, or zero.
func (p *Processor) AdvanceTransactions() time.Time {
	if !p.InTransactions() || !p.k.EnsureActive() {
		return time.Time{}
	}
	p.runRemains()
	wakeAt := p.serveWaiters()
	if len(p.remains.entities) > 0 {
		wakeAt = deadline.Earliest(wakeAt, p.nextTick())
	}
	return deadline.Earliest(wakeAt, p.askCoordinators())
}

// InTransactions reports whether the group has a lock, or anything that waits because of one.
func (p *Processor) InTransactions() bool {
	return len(p.Store.Locks())+len(p.waiters.queues)+len(p.remains.entities) > 0
}

func (p *Processor) nextTick() time.Time { return p.k.World.TickStart(p.k.World.TickAt(p.k.Now) + 1) }

// askCoordinators finds the locks that nobody will come for. A coordinator forgets its undecided transactions in a
// crash, an abort may be lost, and a late copy of a prepare may lock an entity again.
func (p *Processor) askCoordinators() (wakeAt time.Time) {
	for _, held := range slices.Clone(p.Store.Locks()) {
		if held.AskAt.IsZero() {
			held.AskAt = p.k.Now.Add(askEvery)
		}
		if !p.k.Now.Before(held.AskAt) {
			held.AskAt = p.k.Now.Add(askEvery)
			p.askCoordinator(held)
		}
		wakeAt = deadline.Earliest(wakeAt, held.AskAt)
	}
	return wakeAt
}

func (p *Processor) askCoordinator(held *entity.HeldLock) {
	lock := held.Entity.Lock()
	coordinator, err := space.ParseKey(lock.GetCoordinator())
	if held.Asking || err != nil {
		return
	}
	held.Asking = true
	query := &nodepb.Query{Kind: &nodepb.Query_Verdict{Verdict: &nodepb.Lock{Attempt: lock.GetAttempt(), Nonce: lock.GetNonce()}}}
	p.Sender.Router().AskWhile(p.k.Now, coordinator, query, held.Current, func(result *nodepb.QueryResult) {
		held.Asking = false
		if result.GetAbandoned() && held.Current() {
			p.Store.ReleaseLock(held.Entity)
		}
	})
}
