// Package promise sees that a request of game logic takes effect exactly once, however long the cluster is down in
// between, and that its continuation runs exactly once. It reaches the game's rules only through Logic.
//
// Receipts cannot do that, since they expire. So a promise is handed over as an entity is: it is always in one
// journal or one letter, it travels to the group of its entity, and the record that holds its effect also ends it.
package promise

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/command"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/shard/group/handover"
	"github.com/ambit-net/ambit/internal/shard/group/outbound"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	// maxPromises bounds the promises that a group holds or has in letters.
	maxPromises = 1 << 14
	// retryAfter is the pause before a promise that got no outcome is tried again.
	retryAfter = time.Second

	// A continuation or an outside service that keeps failing is tried after pauses that double between these.
	firstBackOff, lastBackOff = 250 * time.Millisecond, 30 * time.Second

	invalid     = clientpb.Code_CODE_INVALID
	notFound    = clientpb.Code_CODE_NOT_FOUND
	tooLarge    = clientpb.Code_CODE_TOO_LARGE
	unavailable = clientpb.Code_CODE_UNAVAILABLE
	unknown     = clientpb.Code_CODE_UNKNOWN
)

// Parts is the other parts of the group that a Queue uses.
type Parts struct {
	Store     *entity.Store
	Commands  *command.Processor
	Handovers *handover.Manager
	Sender    *outbound.Sender
	Servers   *outbound.Servers
	Logic     Logic
}

// Queue holds the promises that are one group's to keep.
type Queue struct {
	k *grain.Kernel
	Parts

	held []*promise
	// served counts the promises that wait for a serving client. Each Advance counts afresh.
	served int
	// offered holds those that a serving client has been sent, by the id of the call.
	offered map[uint64]*promise
	// calling holds those that the shell has been asked to call, by their service and their key.
	calling map[string]map[string]*promise
	// resuming is set while a continuation runs.
	resuming bool
	warnedAt map[string]time.Time
	// added holds those that are new since the last record, which leaves out any that has ended already.
	added []*promise
	// Changed means that Advance has more to do, because an answer or a promise has come since it last ran.
	Changed bool
}

type promise struct {
	*nodepb.Promise
	// storedBy is the append that holds a new promise. The promise waits for that append, so that promises
	// which make further promises cannot hold the group in an endless loop.
	storedBy grain.Ticket
	// follows is the group's last letter when the promise was made. A promise may name entities that those letters
	// announce to the directory, so it stays here until they are delivered.
	follows *nodepb.Serial
	// hint is a group that is said to have the entity.
	hint string
	// asking is set while the router has a question or a command of the promise's under way.
	asking  bool
	retryAt time.Time
	// pause is the last by which backOff put the promise off.
	pause time.Duration
	// call is the promise's key in Queue.offered, or zero.
	call     uint64
	spawning *spawning
	// destroyed is set once the entity of an outcome's continuation is known to have ended in this group.
	destroyed bool
	ended     bool
}

// entityID returns the entity to which the promise goes, or zero.
func (p *promise) entityID() uint64 {
	if p.GetOutcome() != nil {
		return p.GetThen().GetEntity()
	}
	return p.GetCommand().GetId()
}

// heedsRefusal reports whether game logic would make up for a refusal of the promise.
func (p *promise) heedsRefusal() bool { return p.GetOtherwise() != nil || p.GetThen() != nil }

func refused(failure *clientpb.Failure) *clientpb.Reply { return &clientpb.Reply{Failure: failure} }

func (p *promise) command() *nodepb.Command {
	return &nodepb.Command{Body: p.GetCommand(), Role: clientpb.Role_ROLE_SERVER, Promised: true, Cause: p.GetCause()}
}

func New(k *grain.Kernel, parts Parts) *Queue {
	return &Queue{k: k, Parts: parts, offered: map[uint64]*promise{}, calling: map[string]map[string]*promise{}, warnedAt: map[string]time.Time{}}
}

func (q *Queue) Len() int { return len(q.held) }

func (q *Queue) Apply(record *nodepb.Record) {
	for _, stored := range record.GetPromised() {
		q.held = append(q.held, &promise{Promise: stored})
	}
	if len(record.GetKept()) == 0 {
		return
	}
	ended := map[string]bool{}
	for _, key := range record.GetKept() {
		ended[key] = true
	}
	q.held = slices.DeleteFunc(q.held, func(p *promise) bool { return ended[p.GetKey()] })
}

func (q *Queue) Collect(record *nodepb.Record, scope grain.Scope) {
	promises := q.held
	if scope == grain.Changes {
		promises = q.added
	}
	for _, p := range promises {
		if !p.ended {
			record.Promised = append(record.Promised, p.Promise)
		}
	}
	q.added = nil
}

func (q *Queue) Start() {
	for _, p := range q.held {
		p.follows = q.k.LastSerial()
	}
}

// Make takes a rule's promise. If the command is refused, then otherwise is promised in its place, unless that is nil.
// A command that names no map is on mapName.
func (q *Queue) Make(body, otherwise *clientpb.Command, mapName string) *clientpb.Failure {
	failure := cmp.Or(q.checkRoom(), q.checkCommand(body, mapName))
	if failure == nil && otherwise != nil {
		failure = q.checkCommand(otherwise, mapName)
	}
	if failure == nil {
		q.add(&nodepb.Promise{Command: body, Otherwise: otherwise, OtherwiseGroup: q.Sender.GroupOf(otherwise.GetId())})
	}
	return failure
}

// add gives a new request its key, and holds it.
func (q *Queue) add(stored *nodepb.Promise) *promise {
	stored.Key, stored.Cause = q.newKey(), cmp.Or(stored.GetCause(), q.Store.Cause.Encode())
	if body := stored.GetCommand(); body != nil {
		body.Key, body.KeyFor = "", 0
		// Some commands stay here and go by the router with a key. An attach takes its entity to the parent's group. A served
		// call may wait long, and must count against the limit of the group that made it. The others have no one entity.
		if body.GetAttach() != nil || q.onlyServed(body.GetCall().GetMethod()) || body.GetDrop() != nil || body.GetTransact() != nil || body.GetTeam() != nil {
			body.Key = stored.GetKey()
		}
	}
	p := q.hold(stored)
	p.hint = q.Sender.GroupOf(p.entityID())
	q.k.Defer(func() {
		q.k.CommitBeforePublish()
		p.storedBy, p.follows = q.k.Commit(), q.k.LastSerial()
	})
	return p
}

func (q *Queue) newKey() string { return schema.FormatID(q.k.NewID()) }

// Take takes a promise from a letter.
func (q *Queue) Take(sent *nodepb.Promise) { q.hold(sent) }

func (q *Queue) hold(stored *nodepb.Promise) *promise {
	p := &promise{Promise: stored}
	q.held, q.added = append(q.held, p), append(q.added, p)
	q.Changed = true
	q.Store.Undo.Add(func() { p.ended = true })
	q.Store.NoteStoredChange()
	return p
}

func (q *Queue) end(p *promise) {
	p.ended = true
	q.k.Unsaved.Kept = append(q.k.Unsaved.Kept, p.GetKey())
	q.k.Touch()
}

// Advance has each promise take its next step, and returns when one must be tried again, or zero.
func (q *Queue) Advance() (wakeAt time.Time) {
	q.Changed = false
	if len(q.held) == 0 || q.k.Stalled() || !q.k.EnsureActive() {
		return time.Time{}
	}
	q.countServed()
	unheard, checked := q.oldestUnheardLocation(), len(q.held)
	var unlocated []*promise
	for i := 0; i < len(q.held); i++ { //nolint:intrange // Keeping one promise may make another.
		p := q.held[i]
		if i == checked {
			// The rules that made the remaining promises may have spawned too.
			unheard, checked = q.oldestUnheardLocation(), len(q.held)
		}
		early := unheard != nil && !grain.After(unheard, p.follows) && q.Store.Get(p.entityID()) == nil
		if !p.ended && !p.asking && !early && !q.k.Now.Before(p.retryAt) {
			located := q.step(p)
			if !located {
				unlocated = append(unlocated, p)
			}
		}
		if !p.ended && p.retryAt.After(q.k.Now) {
			wakeAt = deadline.Earliest(wakeAt, p.retryAt)
		}
	}
	q.locate(unlocated)
	q.held = slices.DeleteFunc(q.held, func(p *promise) bool { return p.ended })
	q.added = slices.DeleteFunc(q.added, func(p *promise) bool { return p.ended })
	q.Changed = false
	return wakeAt
}

// oldestUnheardLocation returns the serial of the first letter that may be news of an entity to the directory, or nil.
func (q *Queue) oldestUnheardLocation() (oldest *nodepb.Serial) {
	for letter := range q.k.PendingLetters() {
		news := letter.GetLocation() != nil && !letter.GetLocation().GetDestroyed() && !letter.GetLazy()
		if news && (oldest == nil || grain.After(oldest, letter.GetSerial())) {
			oldest = letter.GetSerial()
		}
	}
	return oldest
}

// step returns false if nobody here knows where the promise's entity is.
func (q *Queue) step(p *promise) (located bool) {
	switch body := p.GetCommand(); {
	case p.GetOutcome() != nil && q.k.PendingAbout(p.GetSubject()).Urgent > 0 && p.GetSubject() != 0:
		// As with a client's reply, the continuation may count on the directory knowing what the command did.
	case p.GetOutcome() != nil && p.entityID() == 0:
		q.resumeOnMap(p)
	case p.destroyed:
		q.resume(p, nil)
	case p.GetService() != nil:
		q.callService(p)
	case p.GetOpen() != "":
		q.open(p)
	case p.GetServed() != nil:
		q.offer(p)
	case body.GetSpawn() != nil:
		q.spawn(p)
	case body.GetGet() != nil:
		q.find(p)
	case body.GetDrop() != nil:
		q.drop(p)
	case body.GetInstances() != nil:
		q.instances(p)
	case body.GetTransact() != nil:
		q.transact(p)
	case body.GetTeam() != nil:
		q.changeTeam(p)
	case body.GetKey() != "":
		q.sendByRouter(p)
	default:
		return q.stepToEntity(p)
	}
	return true
}

func (q *Queue) stepToEntity(p *promise) (located bool) {
	e, tombstone := q.Store.Get(p.entityID()), q.Store.Tombstones.Get(p.entityID())
	hint := p.hint
	if p.GetOutcome() != nil {
		hint = cmp.Or(hint, p.GetThen().GetGroup())
	}
	switch {
	case e != nil && p.GetOutcome() != nil:
		q.resume(p, e)
	case e != nil:
		q.run(p, e)
	case tombstone != nil && tombstone.GetMovedTo() == "":
		q.notFound(p, q.k.Name)
	case tombstone != nil:
		q.post(p, tombstone.GetMovedTo())
	case hint != "" && hint != q.k.Name:
		q.post(p, hint)
	default:
		return false
	}
	return true
}

// notFound takes word that a promise's entity no longer exists, and of the group in which it ended, or "".
func (q *Queue) notFound(p *promise, endedIn string) {
	if p.GetOutcome() != nil {
		q.resumeWithout(p, endedIn)
	} else {
		q.settle(p, refused(clientpb.NoEntity(p.entityID())))
	}
}

func (q *Queue) post(p *promise, group string) {
	q.end(p)
	sent := p.Promise
	if p.GetOutcome() != nil && p.GetThen().GetGroup() != "" {
		// The hint is used once, or it could lead the outcome round in a circle.
		sent = sent.CloneVT()
		sent.Then.Group = ""
	}
	q.k.SendLetter(&nodepb.Letter{To: group, Body: &nodepb.Letter_Promise{Promise: sent}})
}

// locate asks where the promises' entities are, once for each entity.
func (q *Queue) locate(promises []*promise) {
	byEntity := map[uint64][]*promise{}
	for _, p := range promises {
		p.asking = true
		byEntity[p.entityID()] = append(byEntity[p.entityID()], p)
	}
	for _, id := range slices.Sorted(maps.Keys(byEntity)) {
		asking := byEntity[id]
		q.Sender.Locate(id, func(outcome *nodepb.Outcome) {
			q.Changed = true
			for _, p := range asking {
				p.asking, p.hint = false, outcome.GetGroup()
				if failure := outcome.GetFailure(); failure.GetCode() == notFound {
					q.notFound(p, outcome.GetEndedIn())
				} else if failure != nil {
					q.retryLater(p)
				}
			}
		})
	}
}

func (q *Queue) retryLater(p *promise) { p.retryAt = q.k.Now.Add(retryAfter) }

// retrySoon is for a promise that has met an obstacle, such as a lock, and has changed nothing.
// The time is counted from now, so that a step of the wall clock does not put it off.
func (q *Queue) retrySoon(p *promise) {
	nextTick := q.k.World.TickStart(q.k.World.TickAt(q.k.Now) + 1)
	p.retryAt = q.k.Now.Add(nextTick.Sub(q.k.Now))
}

// backOff spreads the pauses, so that promises which failed together do not all come back together. Ids are as good as random.
func (q *Queue) backOff(p *promise) {
	p.pause = min(max(2*p.pause, firstBackOff), lastBackOff)
	p.retryAt = q.k.Now.Add(p.pause - time.Duration(q.k.NewID()%uint64(p.pause/2)))
}

// warn logs about a continuation, a service or a method, but not so often for one as to flood the log.
func (q *Queue) warn(message, name string, details ...any) {
	if q.k.Now.Sub(q.warnedAt[name]) >= logic.PanicLogEvery {
		q.warnedAt[name] = q.k.Now
		q.k.Log.Warn(message, append([]any{"name", name, "group", q.k.Name}, details...)...)
	}
}

func (q *Queue) run(p *promise, e *entity.Entity) {
	if !q.k.IsStored(p.storedBy) {
		return
	}
	if e.Table.Foreign || q.Commands.TooManyEvents() {
		q.retryLater(p)
		return
	}
	if p.GetCommand().GetCall() != nil && callersOf(p.Promise) > maxCallers {
		q.settle(p, refused(clientpb.Failf(tooLarge, "more than %d calls each wait for the reply of the next", maxCallers)))
		return
	}
	outcome, destination, passedOn := q.Commands.RunForPromise(p.command(), e)
	switch {
	case outcome.GetRedirect() == nodepb.Redirect_REDIRECT_BUSY:
		q.retrySoon(p)
	case outcome.GetRedirect() != 0:
		// The command must wait for another group, and has changed nothing. The router knows how to see that through.
		q.end(p)
		keyed := p.CloneVT()
		keyed.Key = q.newKey()
		keyed.Command.Key = keyed.GetKey()
		q.hold(keyed)
		q.k.Commit()
	case q.mustOutlast(p, outcome.GetFailure()):
		q.retryLater(p)
	case passedOn != nil:
		q.end(p)
		passedOn.Caller = p.Promise
		q.Handovers.AfterCommand(e, destination)
	default:
		q.conclude(p, outcome)
		q.Handovers.AfterCommand(e, destination)
	}
}

// mustOutlast reports whether a promise must wait for a refusal to pass. That is so if the shard refused it and not
// the game, as when memory is full or the handler is held back, and if nothing would make up for it: it may be a refund.
func (q *Queue) mustOutlast(p *promise, failure *clientpb.Failure) bool {
	call := p.GetCommand().GetCall()
	byShard := failure.GetCode() == unavailable && (call == nil || q.k.Rules.Holds(command.HandlerRule(call.GetMethod())))
	return byShard && !p.heedsRefusal()
}

// sendByRouter repeats a promise's command, with its key, until a group has run it.
func (q *Queue) sendByRouter(p *promise) {
	p.asking = true
	q.Sender.Router().Send(q.k.Now, p.command(), q.k.Now, route.SinkFunc(func(outcome *nodepb.Outcome) {
		p.asking, q.Changed = false, true
		// An outcome with no seq comes from the router itself, and from no group.
		unanswered := outcome != nil && outcome.GetSeq() == 0 && outcome.GetFailure().GetCode() != notFound
		if unanswered {
			q.retryLater(p)
		} else {
			q.conclude(p, outcome)
		}
	}))
}

// conclude takes what came of a promise's command in its entity's group.
func (q *Queue) conclude(p *promise, outcome *nodepb.Outcome) {
	if outcome.GetForwarded() {
		q.awaitServer(p, outcome)
	} else {
		q.settle(p, &clientpb.Reply{Result: outcome.GetResult(), Failure: outcome.GetFailure()})
	}
}

// settle ends a promise that has taken effect, or has been refused.
func (q *Queue) settle(p *promise, reply *clientpb.Reply) {
	q.end(p)
	q.followUp(p.Promise, reply)
}

// followUp promises what comes after a promise that has ended: its continuation, or its otherwise.
func (q *Queue) followUp(ended *nodepb.Promise, reply *clientpb.Reply) {
	q.k.CommitBeforePublish()
	switch refusal := reply.GetFailure(); {
	case ended.GetThen() != nil:
		next := q.hold(&nodepb.Promise{Key: q.newKey(), Then: ended.GetThen(), Outcome: reply, Subject: subjectOf(ended, reply)})
		next.follows = q.k.LastSerial()
	case refusal == nil:
	case ended.GetOtherwise() != nil:
		q.logRefusal(ended, refusal)
		next := q.add(&nodepb.Promise{Command: ended.GetOtherwise().CloneVT(), Cause: ended.GetCause()})
		next.hint = cmp.Or(next.hint, ended.GetOtherwiseGroup())
	case ended.GetService() != nil:
		q.k.Log.Warn("an outside service refused a call", "rule", ended.GetCause().GetRule(), "entity", schema.FormatID(ended.GetCause().GetEntity()),
			"group", q.k.Name, "service", ended.GetService().GetService(), "cause", refusal.GetMessage())
	default:
		q.logRefusal(ended, refusal)
	}
}

func (q *Queue) logRefusal(ended *nodepb.Promise, refusal *clientpb.Failure) {
	q.Store.LogFailure(entity.PromiseRefused, entity.DecodeCause(ended.GetCause()), ended.GetCommand(), refusal)
}
