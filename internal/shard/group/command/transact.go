package command

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
)

// This file runs a transaction whose entities are all in the group: it checks everything, and then applies everything
// in one record. prepare.go is the group's part in any other.
//
// A repeat must not run a transaction again by the other way, although its entities may have met or parted since. So
// one entity, the anchor, keeps a receipt that says which way the key went: the reply, or that a coordinator has the key.

const (
	// longKeys is the key of an anchor's one receipt for all the keys with key_for that have gone to coordinators.
	longKeys = "long keys"
	// maxLocalWait is how long a transaction waits for entities one by one. Each may be taken again while it waits
	// for another, which a coordinator's locks prevent.
	maxLocalWait = time.Second
)

// handleStep runs a step of a transaction. A step has no place in its sender's order, and is safe to repeat.
func (p *Processor) handleStep(r *request) {
	e := p.Store.Get(r.GetBody().GetId())
	if p.k.Stalled() {
		r.busy("the store is not taking writes")
		return
	}
	// Whatever a step says, an activation that has been replaced would say wrong.
	r.held, r.group = true, p.k.Name
	switch r.GetStep() {
	case nodepb.Step_STEP_RUN:
		p.runWhole(r, e)
	case nodepb.Step_STEP_PREPARE, nodepb.Step_STEP_PREPARE_IN_TURN:
		p.prepare(r, e)
	case nodepb.Step_STEP_COMMIT:
		p.commit(r, e)
	case nodepb.Step_STEP_ABORT:
		p.abort(r, e)
	case nodepb.Step_STEP_CONFIRM:
		r.touched = []uint64{r.GetBody().GetId()}
	default:
		r.failure = clientpb.Failf(invalid, "a group does not know that step of a transaction")
	}
	switch {
	case r.redirect == nodepb.Redirect_REDIRECT_BUSY || r.redirect == nodepb.Redirect_REDIRECT_COORDINATOR:
		r.held = false
	case r.redirect == 0 && r.receipt == nil && p.lettersPending(r.touched) && len(p.awaiting) >= 2*p.k.World.Limits.HeldReplies:
		// The step has been taken. Its repeat will get the outcome, and the list stays bounded.
		r.busy("the group is overloaded")
	case r.held && r.redirect == 0:
		p.k.Commit()
	}
}

func (p *Processor) runWhole(r *request, anchor *entity.Entity) {
	t := r.GetTransaction()
	receipt := p.Dedup.Find(t.GetAnchor(), string(t.GetKey()))
	switch cutoff := p.Dedup.Cutoff(); {
	case receipt != nil && !receipt.GetCoordinated():
		r.receipt = receipt.Replay(t.GetDigest())
		r.touched = append(nodepb.Participants(r.GetBody()), receipt.GetSpawns()...)
	case anchor == nil:
		p.answerAbsent(r)
	case r.GetExpires() <= cutoff:
		r.busy("the command has expired by the clock of its group's shard")
		r.redirect, r.horizon = nodepb.Redirect_REDIRECT_LATE, cutoff
	case receipt != nil, t.GetKeySeconds() != 0 && p.Dedup.Find(anchor.ID, longKeys) != nil, !p.canRunWhole(r, anchor):
		r.redirect = nodepb.Redirect_REDIRECT_COORDINATOR
	default:
		p.runHere(r)
	}
}

// canRunWhole reports whether a transaction needs nothing of any other grain. A crash would take a transient anchor's receipt.
func (p *Processor) canRunWhole(r *request, anchor *entity.Entity) bool {
	for _, command := range r.GetBody().GetTransact().GetCommands() {
		if spawn := command.GetSpawn(); spawn != nil {
			plan, failure := route.PlanSpawn(p.k.World, spawn, "", 0)
			if failure != nil || plan.Group != p.k.Name || plan.Place != nil {
				return false
			}
		} else if p.Store.Get(command.GetId()) == nil {
			return false
		}
	}
	return !anchor.Type().Transient
}

func (p *Processor) runHere(r *request) {
	ids := nodepb.Participants(r.GetBody())
	for _, id := range ids {
		e := p.Store.Get(id)
		switch {
		case !p.admitStep(r, e):
			return
		case e.Lock() == nil:
		case time.Duration(r.GetWaited())*time.Millisecond >= maxLocalWait:
			r.redirect = nodepb.Redirect_REDIRECT_COORDINATOR
			return
		default:
			p.obstructed(r, lockedOut(e))
			return
		}
	}
	intents, spawns, failure := p.planWhole(r, ids)
	if failure.Passing() {
		// No receipt may remember such a failure, so only the coordinator can keep a late copy from running after it.
		r.redirect = nodepb.Redirect_REDIRECT_COORDINATOR
		return
	}
	t := r.GetTransaction()
	r.receipt = &nodepb.Receipt{
		Key: t.GetKey(), Digest: t.GetDigest(), Entity: t.GetAnchor(), Failure: failure,
		Expires: max(r.GetExpires(), p.expiryAfter(time.Duration(t.GetKeySeconds())*time.Second)),
	}
	for _, e := range spawns {
		r.receipt.Spawns = append(r.receipt.Spawns, e.ID)
	}
	p.Dedup.Issue(r.receipt, true)
	if failure != nil {
		return
	}
	for i, id := range ids {
		p.applyIntent(p.Store.Get(id), intents[i])
	}
	for _, e := range spawns {
		p.Create(e, 0)
	}
	p.runRemains()
	p.k.CommitBeforePublish()
	r.touched = append(ids, r.receipt.GetSpawns()...) //nolint:gocritic // ids is not used again.
}

// planWhole changes nothing. If commands are refused, its failure is that of the first.
func (p *Processor) planWhole(r *request, ids []uint64) (intents []*nodepb.Lock, spawns []*entity.Entity, first *clientpb.Failure) {
	for _, id := range ids {
		intent, failure := p.planIntent(r, p.Store.Get(id))
		intents, first = append(intents, intent), first.Earlier(failure)
	}
	for i, command := range r.GetBody().GetTransact().GetCommands() {
		if command.GetSpawn() == nil {
			continue
		}
		e, failure := p.draft(partOf(r.Command, command), command.GetSpawn())
		if failure == nil {
			failure = p.Handovers.CheckCapacity(len(spawns) + 1)
		}
		if failure != nil {
			return nil, nil, first.Earlier(failure.At(i))
		}
		spawns = append(spawns, e)
	}
	if first != nil {
		return nil, nil, first
	}
	return intents, spawns, nil
}

// admitStep reports whether a transaction may take an entity just now, apart from any lock. If not, it redirects the step.
func (p *Processor) admitStep(r *request, e *entity.Entity) bool {
	switch {
	case e.Table.Foreign:
		r.busy("this shard's version of the world has no type %s", e.Type().Name)
	case e.Withheld():
		r.busy("the entity's OnSpawn has yet to run")
	case p.k.Sealed():
		r.busy("the instance is being dropped")
	case len(p.awaiting) >= p.k.World.Limits.HeldReplies, p.TooManyEvents(), len(p.remains.entities) >= maxRemains:
		r.busy("the group is overloaded")
	}
	return r.redirect == 0
}

// lettersPending reports whether the directory has yet to hear what has become of some entities.
func (p *Processor) lettersPending(ids []uint64) bool {
	for _, id := range ids {
		if p.k.PendingAbout(id).Urgent > 0 {
			return true
		}
	}
	return false
}
