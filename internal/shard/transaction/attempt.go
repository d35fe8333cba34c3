package transaction

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world/space"
)

// The first attempt asks for all its locks at once, which is quickest, and waits for none. If it finds an entity taken,
// it gives everything back. The second attempt takes the entities one by one in the order of their ids, and waits its turn
// for each. So no transactions wait for each other in a circle, and none is passed over for ever.

// attempt is one try at getting all that a transaction needs. Answers may come after it is over.
type attempt struct {
	*Coordinator
	t  *transaction
	id uint64
	// inTurn is set for the second attempt.
	inTurn bool
	locks  []*nodepb.Participant
	// preparing has the means to cancel each prepare that has no answer yet, by entity.
	preparing map[uint64]func()
	spawns    []*spawn

	// awaited counts the answers that the present stage still needs. The rest is what they have said so far.
	awaited int
	// receipt is the anchor's, if its group has run the transaction.
	receipt *nodepb.Receipt
	// refusal is that of the earliest command. setback is a failure that says nothing of the commands.
	refusal, setback *clientpb.Failure
	// noAnchor outweighs other refusals. An anchor that was not found does not know of the key, and may be found later.
	noAnchor  *clientpb.Failure
	contested bool
}

type spawn struct {
	route.SpawnPlan
	index int
	draft *nodepb.Entity
}

func (c *Coordinator) newAttempt(t *transaction) *attempt {
	t.attempt = &attempt{Coordinator: c, t: t, id: c.k.NewID(), preparing: map[uint64]func(){}}
	c.byAttempt[t.attempt.id] = t
	return t.attempt
}

func (a *attempt) over() bool { return a.t.attempt != a }

func (a *attempt) commands() []*clientpb.Command {
	return a.t.command.GetBody().GetTransact().GetCommands()
}

// stage makes some requests. When all have been answered, and none amiss, it goes on to the next stage.
func (a *attempt) stage(requests int, request func(i int, answered func()), next func()) {
	a.awaited = requests + 1
	answered := func() {
		a.awaited--
		if a.awaited == 0 && !a.over() {
			a.endStage(next)
		}
	}
	for i := range requests {
		request(i, answered)
	}
	answered()
}

// endStage lets a setback outweigh a refusal: if the anchor has not answered, its group may have run the transaction.
func (a *attempt) endStage(next func()) {
	switch {
	case a.receipt != nil:
		a.abort()
		a.end(a.t, &nodepb.Receipt{Digest: a.receipt.GetDigest(), Failure: a.receipt.GetFailure(), Spawns: a.receipt.GetSpawns()})
	case a.setback != nil:
		a.fail(a.setback)
	case a.refusal != nil:
		a.t.missedAnchor = a.noAnchor != nil
		a.fail(cmp.Or(a.noAnchor, a.refusal))
	case a.contested:
		a.abort()
		second := a.newAttempt(a.t)
		second.inTurn = true
		second.lock(nodepb.Participants(a.t.command.GetBody()))
	default:
		next()
	}
}

// note takes what went wrong with a command, if anything did.
func (a *attempt) note(failure *clientpb.Failure, index int) {
	switch {
	case failure == nil:
	case failure.GetCode() == clientpb.Code_CODE_UNKNOWN:
		a.setback = failure
	case failure.Passing():
		a.setback = cmp.Or(a.setback, failure)
	case failure.Index == nil:
		a.refusal = a.refusal.Earlier(failure.At(index))
	default:
		a.refusal = a.refusal.Earlier(failure)
	}
}

// openMaps comes before any lock is taken. An instance does not open while it is being dropped, and a drop waits for locks.
func (a *attempt) openMaps() {
	var names []string
	for _, command := range a.commands() {
		if command.GetSpawn() == nil {
			continue
		}
		if plan, _ := route.PlanSpawn(a.k.World, command.GetSpawn(), "", 0); plan.Opens != "" && !slices.Contains(names, plan.Opens) {
			names = append(names, plan.Opens)
		}
	}
	open := func(i int, answered func()) {
		a.router.OpenMap(a.k.Now, names[i], func(failure *clientpb.Failure) {
			if failure != nil {
				a.setback = clientpb.Failf(unavailable, "the map %s cannot be opened: %s", names[i], failure.GetMessage())
			}
			answered()
		})
	}
	a.stage(len(names), open, func() { a.lock(nodepb.Participants(a.t.command.GetBody())) })
}

// lock locks the entities, and then goes on to the spawns.
func (a *attempt) lock(ids []uint64) {
	prepare := func(i int, answered func()) { a.prepare(ids[i], answered) }
	if a.inTurn && len(ids) > 1 {
		a.stage(1, prepare, func() { a.lock(ids[1:]) })
	} else {
		a.stage(len(ids), prepare, a.draftSpawns)
	}
}

func (a *attempt) prepare(id uint64, answered func()) {
	// A group gets only its entity's commands, in their places.
	own := &clientpb.Transact{}
	for _, command := range a.commands() {
		if command.GetId() != id {
			command = &clientpb.Command{}
		}
		own.Commands = append(own.Commands, command)
	}
	step := a.onBehalf(&clientpb.Command{Id: id, Op: &clientpb.Command_Transact{Transact: own}})
	step.Step, step.Lock = nodepb.Step_STEP_PREPARE, &nodepb.Lock{Coordinator: a.k.Name, Attempt: a.id}
	if a.inTurn {
		step.Step = nodepb.Step_STEP_PREPARE_IN_TURN
	}
	isAnchor := a.t.command.GetTransaction().GetAnchor() == id
	if isAnchor {
		step.Transaction = a.t.command.GetTransaction()
	}
	a.preparing[id] = a.router.SendStep(a.k.Now, step, func(outcome *nodepb.Outcome, _ bool, _ int64) {
		delete(a.preparing, id)
		switch {
		case a.over():
		case outcome.GetNonce() != 0:
			a.locks = append(a.locks, &nodepb.Participant{Id: id, Group: outcome.GetGroup(), Nonce: outcome.GetNonce()})
		case outcome.GetReceipt() != nil:
			a.receipt = outcome.GetReceipt()
		case outcome.GetFailure() != nil:
			index := slices.IndexFunc(a.commands(), func(command *clientpb.Command) bool { return command.GetId() == id })
			a.note(outcome.GetFailure(), index)
			if isAnchor && outcome.GetFailure().GetCode() == clientpb.Code_CODE_NOT_FOUND {
				a.noAnchor = outcome.GetFailure().At(index)
			}
		default:
			a.contested = true
		}
		answered()
	})
}

func (a *attempt) onBehalf(body *clientpb.Command) *nodepb.Command {
	return &nodepb.Command{Body: body, User: a.t.command.GetUser(), Role: a.t.command.GetRole(), Maps: a.t.command.GetMaps()}
}

// draftSpawns comes last, so that the many buyers of what is sold out hold no room and no names.
func (a *attempt) draftSpawns() {
	for i, command := range a.commands() {
		if command.GetSpawn() != nil {
			a.note(a.planSpawn(i, command.GetSpawn()), i)
		}
	}
	a.stage(len(a.spawns), func(i int, answered func()) { a.draft(a.spawns[i], answered) }, a.decide)
}

func (a *attempt) planSpawn(index int, body *clientpb.Spawn) *clientpb.Failure {
	plan, failure := route.PlanSpawn(a.k.World, body, "", a.k.NewID())
	if failure != nil {
		return failure
	}
	if place := plan.Place; place != nil {
		if slices.ContainsFunc(a.spawns, func(earlier *spawn) bool { return earlier.Place.GetIndex() == place.GetIndex() }) {
			return clientpb.Failf(clientpb.Code_CODE_EXISTS, "an earlier command of the transaction spawns an entity with that name")
		}
		// Only the coordinator knows whether the spawn will be made, so a revocation must come here and not to the group.
		place.Group, a.reserving[place.GetReservation()] = a.k.Name, a.t
	}
	plan.Opens = ""
	a.spawns = append(a.spawns, &spawn{SpawnPlan: plan, index: index})
	return nil
}

func (a *attempt) draft(s *spawn, answered func()) {
	a.router.Reserve(a.k.Now, s.SpawnPlan, func(refusal *clientpb.Failure) {
		if refusal != nil || a.over() {
			a.note(refusal, s.index)
			answered()
			return
		}
		// PlanSpawn has made the name from a key.
		group, _ := space.ParseKey(s.Group)
		command := a.onBehalf(&clientpb.Command{Id: a.k.NewID(), Op: a.commands()[s.index].GetOp()})
		a.router.Ask(a.k.Now, group, &nodepb.Query{Kind: &nodepb.Query_Draft{Draft: command}}, func(result *nodepb.QueryResult) {
			s.draft = result.GetDraft()
			a.note(result.GetFailure(), s.index)
			answered()
		})
	})
}

func (a *attempt) giveUp() {
	cause := "one of its groups cannot be reached just now"
	if a.inTurn {
		cause = "other transactions have one of its entities"
	}
	a.fail(clientpb.Failf(unavailable, "the transaction was not applied in time, because %s", cause))
}

func (a *attempt) fail(failure *clientpb.Failure) {
	a.abort()
	a.end(a.t, &nodepb.Receipt{Digest: a.t.command.GetTransaction().GetDigest(), Failure: failure})
}

// abort ends the attempt, and gives back what it holds. Whatever is not given back here is asked about later.
func (a *attempt) abort() {
	a.t.attempt = nil
	delete(a.byAttempt, a.id)
	for _, lock := range a.locks {
		a.unlock(lock.GetId())
	}
	// A prepare that went on waiting would get its lock with nobody to release it, and hold up all that wait behind it.
	for _, id := range slices.Sorted(maps.Keys(a.preparing)) {
		a.preparing[id]()
		a.unlock(id)
	}
	for _, s := range a.spawns {
		if s.Place != nil {
			delete(a.reserving, s.Place.GetReservation())
			a.release(s.Place.GetIndex(), s.Place.GetReservation())
		}
	}
}

func (a *attempt) unlock(id uint64) {
	step := stepFor(nodepb.Step_STEP_ABORT, &nodepb.Participant{Id: id})
	step.Lock.Attempt = a.id
	a.router.SendStep(a.k.Now, step, func(*nodepb.Outcome, bool, int64) {})
}

// release ends a reservation under which nothing will be spawned.
func (c *Coordinator) release(index string, reservation uint64) {
	entry := &nodepb.IndexEntry{Index: index, Reservation: reservation, Removed: true}
	c.k.SendLetter(&nodepb.Letter{To: space.DirectoryOf(index).String(), Body: &nodepb.Letter_IndexEntry{IndexEntry: entry}})
}

func stepFor(step nodepb.Step, p *nodepb.Participant) *nodepb.Command {
	return &nodepb.Command{Body: &clientpb.Command{Id: p.GetId()}, Role: clientpb.Role_ROLE_SERVER, Step: step, Lock: &nodepb.Lock{Nonce: p.GetNonce()}}
}
