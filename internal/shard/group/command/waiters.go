package command

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A popular entity may be locked nearly all the time. If those who met its lock just tried again, some would never get
// through. So they wait in order of arrival. A waiting attempt is no more than a message that is late: nothing of it is
// stored, and its sender goes on repeating the command.

const (
	// maxWaiters bounds the attempts that wait in one group.
	maxWaiters = 1 << 14
	// waiterLasts is how long an attempt waits if its sender does not repeat it.
	waiterLasts = time.Second
	// rulesPatience is how long a rule that runs in ticks is kept out, before the entity is left unlocked for a tick.
	rulesPatience = 250 * time.Millisecond
)

type waiter struct {
	// from says who sent the attempt, and has no body.
	from    *nodepb.Envelope
	sender  uint64
	command *nodepb.Command
	heardAt time.Time
}

// waitQueue is all that waits for one entity.
type waitQueue struct {
	entity  *entity.Entity
	waiters []*waiter
	// rulesSince is when a rule was first kept out. rulesTick is the tick for which the entity is left to rules.
	rulesSince, rulesTick time.Time
}

type waiters struct {
	queues   []*waitQueue
	byEntity map[*entity.Entity]*waitQueue
	count    int
	// serving is the entity whose next waiter is running.
	serving *entity.Entity
	// inBatch is set while a sender's commands run. A rule that they set off waits with its command.
	inBatch bool
}

func (w *waiters) queueFor(e *entity.Entity) *waitQueue {
	if w.byEntity == nil {
		w.byEntity = map[*entity.Entity]*waitQueue{}
	}
	if w.byEntity[e] == nil {
		w.byEntity[e] = &waitQueue{entity: e}
		w.queues = append(w.queues, w.byEntity[e])
	}
	return w.byEntity[e]
}

// drop takes the waiters of which a test holds out of a queue.
func (w *waiters) drop(q *waitQueue, test func(*waiter) bool) {
	w.count -= len(q.waiters)
	q.waiters = slices.DeleteFunc(q.waiters, test)
	w.count += len(q.waiters)
}

// dropAttempt takes away the prepare of a coordinator's attempt that has been given up.
func (w *waiters) dropAttempt(e *entity.Entity, attempt uint64) {
	if q := w.byEntity[e]; q != nil {
		w.drop(q, func(old *waiter) bool {
			return old.command.GetLock() != nil && old.command.GetLock().GetAttempt() == attempt
		})
	}
}

func lockedOut(e *entity.Entity) *entity.Obstacle {
	return &entity.Obstacle{Rule: "the command", Cause: "a transaction has locked entity " + schema.FormatID(e.ID), Locked: e}
}

// contested reports whether a prepare must wait for an entity, which is locked or is another's to have next.
func (p *Processor) contested(e *entity.Entity) bool {
	q := p.waiters.byEntity[e]
	return e.Lock() != nil || q != nil && len(q.waiters) > 0 && p.waiters.serving != e
}

// meetsLock reports whether a set or an own would change or test what a lock on its entity covers.
func meetsLock(r *request, e *entity.Entity) bool {
	switch body := r.GetBody(); {
	case e.Lock() == nil:
		return false
	case body.GetSet() != nil:
		return slices.ContainsFunc(namedFields(e.Type(), body.GetSet()), e.LockCovers)
	default:
		return body.GetOwn() != nil
	}
}

// awaitLock returns the obstacle for a change that has met an entity's lock. It also obstructs any rule that is running.
func (p *Processor) awaitLock(e *entity.Entity) *entity.Obstacle {
	obstacle := lockedOut(e)
	if !p.waiters.inBatch {
		if q := p.waiters.queueFor(e); q.rulesSince.IsZero() {
			q.rulesSince = p.k.Now
		}
	}
	if p.k.RuleDepth() > 0 {
		obstacle.Rule = ""
		p.Store.Undo.Obstruct(obstacle)
	}
	return obstacle
}

// wait reports whether an attempt that has met a lock will be run again. If not, it must be answered now.
func (p *Processor) wait(envelope *nodepb.Envelope, r *request) bool {
	q := p.waiters.queueFor(r.lockedOut)
	// An attempt that is unanswered when its sender gives up leaves the command in doubt.
	patient := r.GetStep() == nodepb.Step_STEP_PREPARE_IN_TURN ||
		time.Duration(r.GetWaited())*time.Millisecond < p.k.World.Limits.CommandTimeout/2
	next := &waiter{&nodepb.Envelope{From: envelope.GetFrom(), FromGateway: envelope.GetFromGateway()}, r.sender, r.CloneVT(), p.k.Now}
	i := slices.IndexFunc(q.waiters, func(w *waiter) bool { return w.sender == r.sender && w.command.GetSeq() == r.GetSeq() })
	switch {
	case i >= 0 && q.waiters[i].command.GetAttempt() > r.GetAttempt():
		return false
	case i >= 0 && q.waiters[i].command.GetAttempt() == r.GetAttempt():
		return true
	case i >= 0 && patient:
		p.turnAway(q.waiters[i], r)
		q.waiters[i] = next
		return true
	case i >= 0:
		p.turnAway(q.waiters[i], r)
		q.waiters = slices.Delete(q.waiters, i, i+1)
		p.waiters.count--
		return false
	case patient && p.waiters.count < maxWaiters:
		q.waiters = append(q.waiters, next)
		p.waiters.count++
		return true
	default:
		return false
	}
}

// turnAway answers a waiting attempt as a later one of the same command would be answered.
func (p *Processor) turnAway(w *waiter, later *request) {
	outcome := later.outcome()
	outcome.Attempt = w.command.GetAttempt()
	p.sendOutcomes(p.k.SendNow, grain.ReplyTo(w.from), &nodepb.Outcomes{Sender: w.sender, Outcomes: []*nodepb.Outcome{outcome}})
}

// serveWaiters runs what has waited for the entities that are now free, or have left. Call it after the tick's rules.
func (p *Processor) serveWaiters() (wakeAt time.Time) {
	for i := 0; i < len(p.waiters.queues); i++ { //nolint:intrange // A waiter may go on to wait for another entity.
		wakeAt = deadline.Earliest(wakeAt, p.serve(p.waiters.queues[i]))
	}
	p.waiters.queues = slices.DeleteFunc(p.waiters.queues, func(q *waitQueue) bool {
		empty := len(q.waiters) == 0 && q.rulesSince.IsZero()
		if empty {
			delete(p.waiters.byEntity, q.entity)
		}
		return empty
	})
	return wakeAt
}

func (p *Processor) serve(q *waitQueue) (wakeAt time.Time) {
	e := q.entity
	free := func() bool { return e.Lock() == nil || e.Gone() }
	p.waiters.drop(q, func(w *waiter) bool { return p.k.Now.Sub(w.heardAt) > waiterLasts })
	if free() && !q.rulesSince.IsZero() {
		wakeAt = p.leaveToRules(q)
	}
	for wakeAt.IsZero() && free() && len(q.waiters) > 0 {
		w := q.waiters[0]
		q.waiters = q.waiters[1:]
		p.waiters.count--
		p.waiters.serving = e
		p.HandleBatch(w.from, &nodepb.Commands{Sender: w.sender, Commands: []*nodepb.Command{w.command}})
		p.waiters.serving = nil
	}
	if len(q.waiters) == 0 && e.Lock() == nil && wakeAt.IsZero() || e.Gone() {
		q.rulesSince = time.Time{}
	}
	return wakeAt
}

// leaveToRules returns until when a free entity must stay so for the rules that have long been kept out, or zero.
func (p *Processor) leaveToRules(q *waitQueue) time.Time {
	switch {
	case q.entity.Gone():
		q.rulesTick = time.Time{}
	case q.rulesTick.IsZero() && len(q.waiters) > 0 && p.k.Now.Sub(q.rulesSince) >= rulesPatience:
		q.rulesTick = p.nextTick()
	case !q.rulesTick.IsZero() && (!p.k.Now.Before(q.rulesTick) || q.rulesTick.After(p.nextTick())):
		q.rulesSince, q.rulesTick = time.Time{}, time.Time{}
	}
	return q.rulesTick
}
