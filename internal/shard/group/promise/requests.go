package promise

import (
	"cmp"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
)

// This file has the promises that go to no entity. A spawn travels to the group that will hold its entity. The
// others stay where they are and go by the router, since each is harmless to repeat or has a key.

// spawning is a spawn whose place has been reserved.
type spawning struct {
	plan    route.SpawnPlan
	staleAt time.Time
}

// ask has the router take one step of a promise. The function that it returns takes the reply, unless that is worth asking again.
func (q *Queue) ask(p *promise, then func(*clientpb.Reply)) func(*clientpb.Reply) {
	p.asking = true
	return func(reply *clientpb.Reply) {
		p.asking, q.Changed = false, true
		if failure := reply.GetFailure(); failure.Passing() || failure.GetCode() == unknown {
			q.retryLater(p)
		} else {
			then(reply)
		}
	}
}

// askToSettle is ask for a promise's last step.
func (q *Queue) askToSettle(p *promise) func(*clientpb.Reply) {
	return q.ask(p, func(reply *clientpb.Reply) { q.settle(p, reply) })
}

func (q *Queue) open(p *promise) {
	if _, err := q.k.World.Map(p.GetOpen()); err != nil {
		q.settle(p, refused(clientpb.Invalid(err)))
		return
	}
	done := q.askToSettle(p)
	q.Sender.Router().OpenMap(q.k.Now, p.GetOpen(), func(failure *clientpb.Failure) { done(refused(failure)) })
}

func (q *Queue) drop(p *promise) {
	if failure := route.CheckDrop(q.k.World, p.GetCommand().GetDrop().GetMap()); failure != nil {
		q.settle(p, refused(failure))
		return
	}
	done := q.askToSettle(p)
	q.Sender.Router().Drop(q.k.Now, "", p.GetCommand(), func(failure *clientpb.Failure) { done(refused(failure)) })
}

func (q *Queue) instances(p *promise) {
	list := p.GetCommand().GetInstances()
	if failure := route.CheckInstances(q.k.World, list); failure != nil {
		q.settle(p, refused(failure))
		return
	}
	q.Sender.Router().Instances(q.k.Now, list, nil, q.askToSettle(p))
}

// find asks the entity itself too, since the directory may still list one that has been destroyed.
func (q *Queue) find(p *promise) {
	get := p.GetCommand().GetGet()
	if _, err := q.k.World.Map(get.GetMap()); err != nil && p.entityID() == 0 {
		q.settle(p, refused(clientpb.Invalid(err)))
		return
	}
	done := q.askToSettle(p)
	confirm := func(id uint64, failure *clientpb.Failure) {
		if failure != nil {
			done(refused(failure))
			return
		}
		q.Sender.Locate(id, func(outcome *nodepb.Outcome) {
			done(&clientpb.Reply{Id: outcome.GetEntity().GetId(), Failure: outcome.GetFailure()})
		})
	}
	if id := p.entityID(); id != 0 {
		confirm(id, nil)
	} else {
		q.Sender.Router().FindName(q.k.Now, get.GetMap(), get.GetName(), confirm)
	}
}

func (q *Queue) spawn(p *promise) {
	if reserved := p.spawning; reserved != nil && q.k.Now.Before(reserved.staleAt) {
		q.spawnHere(p, reserved.plan)
		return
	}
	plan, failure := route.PlanSpawn(q.k.World, p.GetCommand().GetSpawn(), "", q.k.NewID())
	switch {
	case failure != nil:
		q.settle(p, refused(failure))
	case plan.Group != q.k.Name:
		q.post(p, plan.Group)
	case plan.Opens == "":
		q.spawnHere(p, plan)
	default:
		// After this time the group may have forgotten that the directory has revoked the place.
		reserved := &spawning{plan, q.k.Now.Add(3 * q.k.World.Limits.CommandTimeout)}
		done := q.ask(p, func(reply *clientpb.Reply) {
			if reply.GetFailure() != nil {
				q.settle(p, reply)
			} else {
				p.spawning = reserved
			}
		})
		q.Sender.Router().Reserve(q.k.Now, plan, func(refusal *clientpb.Failure) { done(refused(refusal)) })
	}
}

func (q *Queue) spawnHere(p *promise, plan route.SpawnPlan) {
	if !q.k.IsStored(p.storedBy) {
		return
	}
	p.spawning = nil
	command := p.command()
	command.Reservation = plan.Place.GetReservation()
	outcome := q.Commands.SpawnForPromise(command)
	if outcome.GetFailure() != nil {
		q.Sender.Router().Release(q.k.Now, plan)
	}
	if outcome.GetRedirect() != 0 || q.mustOutlast(p, outcome.GetFailure()) {
		q.retryLater(p)
		return
	}
	q.settle(p, &clientpb.Reply{Id: outcome.GetSpawned(), Failure: outcome.GetFailure()})
	q.Handovers.SendDepartures()
}

// subjectOf returns the entity of which a promise's effect may have told the directory, or zero.
func subjectOf(p *nodepb.Promise, reply *clientpb.Reply) uint64 {
	if !p.GetCommand().Has(clientpb.PostsLetters) {
		return 0
	}
	return cmp.Or(p.GetCommand().GetId(), reply.GetId())
}

// transact repeats a transaction with the promise's key. Its coordinator keeps the reply until this group has stored it.
func (q *Queue) transact(p *promise) {
	// The append is a fence check. A shard that has been replaced must not ask after its successor has had the reply.
	q.k.Commit()
	q.Sender.Router().Transact(q.k.Now, p.command(), q.ask(p, func(reply *clientpb.Reply) {
		q.k.SendLetter(route.Heard(p.GetCommand()))
		q.settle(p, reply)
	}))
}
