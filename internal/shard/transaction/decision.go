package transaction

import (
	"time"

	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/world/space"
)

// decide commits the transaction. The router's mail leaves only when this record is stored.
func (a *attempt) decide() {
	t := a.t
	receipt := &nodepb.Receipt{Digest: t.command.GetTransaction().GetDigest()}
	t.attempt, t.decision = nil, &nodepb.Decision{Attempt: a.id, Receipt: receipt, Participants: a.locks}
	for _, s := range a.spawns {
		id, reservation := s.draft.GetId(), s.Place.GetReservation()
		receipt.Spawns = append(receipt.Spawns, id)
		t.decision.Participants = append(t.decision.Participants, &nodepb.Participant{Id: id, Group: s.Group, Reservation: reservation})
		a.unborn[id] = func() {}
		a.k.SendLetter(&nodepb.Letter{To: s.Group, Body: &nodepb.Letter_Birth{Birth: &nodepb.Birth{Entity: s.draft, Reservation: reservation}}})
	}
	a.issue(t, receipt)
	a.k.Unsaved.Decided = append(a.k.Unsaved.Decided, t.decision)
	a.k.Commit()
	a.carryOut(t)
}

// carryOut sees a decision through to each entity, however long that takes, and then replies.
func (c *Coordinator) carryOut(t *transaction) {
	awaited := len(t.decision.GetParticipants())
	done := func() {
		awaited--
		if awaited == 0 {
			c.finish(t)
		}
	}
	for _, p := range t.decision.GetParticipants() {
		if p.GetReservation() != 0 {
			c.reserving[p.GetReservation()] = t
		}
		switch {
		case p.GetNonce() != 0:
			c.router.Remember(p.GetId(), p.GetGroup())
			c.commit(p, false, done)
		case c.unborn[p.GetId()] != nil:
			c.unborn[p.GetId()] = func() { c.confirm(p, done) }
		default:
			c.confirm(p, done)
		}
	}
}

// commit repeats itself until the entity has taken it, or is gone for good.
//
// An entity that is not found may be so new that the directory has yet to hear of it. The directory has heard, once the
// group in which the entity was locked has no letter about it left. So only an entity that is not found after that is gone.
func (c *Coordinator) commit(p *nodepb.Participant, registered bool, done func()) {
	c.router.SendStep(c.k.Now, stepFor(nodepb.Step_STEP_COMMIT, p), func(outcome *nodepb.Outcome, _ bool, _ int64) {
		missing := outcome.GetFailure().GetCode() == clientpb.Code_CODE_NOT_FOUND
		switch {
		case outcome.GetFailure() == nil, missing && registered:
			done()
		case missing:
			// The name came from the group itself.
			group, _ := space.ParseKey(p.GetGroup())
			c.router.Ask(c.k.Now, group, &nodepb.Query{Kind: &nodepb.Query_Registered{Registered: p.GetId()}}, func(result *nodepb.QueryResult) {
				c.router.Remember(p.GetId(), p.GetGroup())
				c.commit(p, result.GetFailure() == nil, done)
			})
		default:
			c.commit(p, registered, done)
		}
	})
}

// confirm waits until the directory knows of a spawned entity. Until then the coordinator must not give up its name.
func (c *Coordinator) confirm(p *nodepb.Participant, done func()) {
	c.router.SendStepTo(c.k.Now, p.GetGroup(), stepFor(nodepb.Step_STEP_CONFIRM, p), func(outcome *nodepb.Outcome, _ bool, _ int64) {
		if outcome.GetFailure() == nil {
			done()
		} else {
			c.confirm(p, done)
		}
	})
}

// LetterDelivered takes word that a group has stored a letter of the partition's.
func (c *Coordinator) LetterDelivered(letter *nodepb.Letter) {
	id := letter.GetBirth().GetEntity().GetId()
	if then := c.unborn[id]; then != nil {
		delete(c.unborn, id)
		then()
	}
}

// finish forgets a decision that has taken effect everywhere. If a crash brings it back, its commits find no locks.
func (c *Coordinator) finish(t *transaction) {
	delete(c.byKey, t.key)
	delete(c.byAttempt, t.decision.GetAttempt())
	for _, p := range t.decision.GetParticipants() {
		delete(c.reserving, p.GetReservation())
	}
	c.k.Unsaved.Finished = append(c.k.Unsaved.Finished, t.decision.GetAttempt())
	c.k.Touch()
	for _, a := range t.askers {
		a.answer(c.k.SendNow, &nodepb.Outcome{Receipt: t.decision.GetReceipt().Replay(a.command.GetTransaction().GetDigest())})
	}
	t.decision = nil
}

// end replies to a transaction that this coordinator has not committed.
//
// The key is left free after a failure that is worth trying again. So it is if the anchor was not found: that may be too
// new for the directory, and its group, which knows nothing of this refusal, may yet run a repeat. But a late copy of a
// sending that was told of the failure must not run, so each sending then gets a receipt of its own.
func (c *Coordinator) end(t *transaction, receipt *nodepb.Receipt) {
	delete(c.byKey, t.key)
	failure := receipt.GetFailure()
	final := !failure.Passing() && failure.GetCode() != clientpb.Code_CODE_UNKNOWN && !t.missedAnchor
	if final {
		c.issue(t, receipt)
	}
	c.k.Commit()
	for _, a := range t.askers {
		if !final {
			c.receipts.Issue(&nodepb.Receipt{Key: []byte(a.key()), Failure: failure, Expires: a.command.GetExpires()}, true)
		}
		a.answer(c.k.Send, &nodepb.Outcome{Receipt: receipt.Replay(a.command.GetTransaction().GetDigest())})
	}
}

// issue keeps a reply under the transaction's key.
func (c *Coordinator) issue(t *transaction, receipt *nodepb.Receipt) {
	receipt.Key, receipt.Expires = []byte(t.key), c.k.Now.Unix()
	for _, a := range t.askers {
		lifetime := keyLifetime(a.command)
		receipt.Expires = max(receipt.GetExpires(), a.command.GetExpires(), c.k.Now.Add(lifetime).Unix()+1)
		receipt.Long = receipt.GetLong() || lifetime > clientpb.DefaultKeyLifetime
	}
	if t.command.GetPromised() {
		// An outage could outlast any expiry.
		receipt.Expires, receipt.Long = dedup.UntilReplaced, false
	}
	c.receipts.Issue(receipt, true)
}

func keyLifetime(command *nodepb.Command) time.Duration {
	return time.Duration(command.GetTransaction().GetKeySeconds()) * time.Second
}

// checkRoomForReceipt refuses a new key with key_for that could not be kept for so long.
func (c *Coordinator) checkRoomForReceipt(t *transaction) *clientpb.Failure {
	switch {
	case keyLifetime(t.command) <= clientpb.DefaultKeyLifetime || t.command.GetPromised():
		return nil
	case c.k.Memory.Reaches(memory.Full):
		return clientpb.Failf(unavailable, "the shard is near its memory limit, and keeps no more keys with key_for; add shards, or give them more memory")
	case c.receipts.ExpectLong(0, 0) != nil:
		return clientpb.Failf(clientpb.Code_CODE_RATE_LIMITED,
			"each of the cluster's %d coordinators holds at most %d keys with key_for; wait for some to expire, or give a shorter key_for from now on",
			space.Partitions, dedup.MaxLongPerGroup)
	default:
		return nil
	}
}

// Heard lets the receipt of a promised transaction expire, now that its sender has stored the reply.
func (c *Coordinator) Heard(key []byte) {
	if kept := c.receipts.Find(0, string(key)); kept.GetExpires() == dedup.UntilReplaced {
		expiring := kept.CloneVT()
		expiring.Expires = c.k.Now.Add(dedup.KeyLifetime + 2*c.k.World.Limits.CommandTimeout).Unix()
		c.receipts.Issue(expiring, true)
		c.k.Touch()
	}
}
