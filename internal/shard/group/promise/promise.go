// Package promise sees that a command which game logic has promised takes effect exactly once, however long the
// cluster is down in between. It does not know the rules that make promises.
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
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	// maxPromises bounds the promises that a group holds or has in letters.
	maxPromises = 1 << 14
	// retryAfter is the pause before a promise that got no outcome is tried again.
	retryAfter = time.Second

	notFound    = clientpb.Code_CODE_NOT_FOUND
	unavailable = clientpb.Code_CODE_UNAVAILABLE
)

// Parts is the other parts of the group that a Queue uses.
type Parts struct {
	Store     *entity.Store
	Commands  *command.Processor
	Handovers *handover.Manager
	Sender    *outbound.Sender
	Servers   *outbound.Servers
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
	// call is the promise's key in Queue.offered, or zero.
	call  uint64
	ended bool
}

func (p *promise) entityID() uint64 { return p.GetCommand().GetId() }

func (p *promise) command() *nodepb.Command {
	return &nodepb.Command{Body: p.GetCommand(), Role: clientpb.Role_ROLE_SERVER, Promised: true}
}

func New(k *grain.Kernel, parts Parts) *Queue {
	return &Queue{k: k, Parts: parts, offered: map[uint64]*promise{}}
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
func (q *Queue) Make(body, otherwise *clientpb.Command) *clientpb.Failure {
	if len(q.held)+int(q.k.Pending().Promises) >= maxPromises {
		return clientpb.Failf(unavailable, "the group has %d promises to keep already", maxPromises)
	}
	q.add(body, otherwise)
	return nil
}

func (q *Queue) add(body, otherwise *clientpb.Command) *promise {
	key := q.newKey()
	body.Key = ""
	// Two kinds stay here and go by the router with a key, and it is harmless to repeat either. An attach takes its entity
	// to the parent's group. A served call may wait long, and must count against the limit of the group that made it.
	if body.GetAttach() != nil || q.onlyServed(body.GetCall().GetMethod()) {
		body.Key = key
	}
	p := q.hold(&nodepb.Promise{Key: key, Command: body, Otherwise: otherwise, OtherwiseGroup: q.Sender.GroupOf(otherwise.GetId())})
	p.hint = q.Sender.GroupOf(body.GetId())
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
	e, tombstone := q.Store.Get(p.entityID()), q.Store.Tombstones.Get(p.entityID())
	switch {
	case p.GetServed() != nil:
		q.offer(p)
	case p.GetCommand().GetKey() != "":
		q.sendByRouter(p)
	case e != nil:
		q.run(p, e)
	case tombstone != nil && tombstone.GetMovedTo() == "":
		q.settle(p, clientpb.NoEntity(p.entityID()))
	case tombstone != nil:
		q.post(p, tombstone.GetMovedTo())
	case p.hint != "" && p.hint != q.k.Name:
		q.post(p, p.hint)
	default:
		return false
	}
	return true
}

func (q *Queue) post(p *promise, group string) {
	q.end(p)
	q.k.SendLetter(&nodepb.Letter{To: group, Body: &nodepb.Letter_Promise{Promise: p.Promise}})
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
					q.settle(p, failure)
				} else if failure != nil {
					q.retryLater(p)
				}
			}
		})
	}
}

func (q *Queue) retryLater(p *promise) { p.retryAt = q.k.Now.Add(retryAfter) }

func (q *Queue) run(p *promise, e *entity.Entity) {
	if !q.k.IsStored(p.storedBy) {
		return
	}
	if e.Table.Foreign || q.Commands.TooManyEvents() {
		q.retryLater(p)
		return
	}
	outcome, destination := q.Commands.RunForPromise(p.command(), e)
	switch {
	case outcome.GetRedirect() == nodepb.Redirect_REDIRECT_BUSY:
		// A rule was obstructed, and has changed nothing.
		p.retryAt = q.k.World.TickStart(q.k.World.TickAt(q.k.Now) + 1)
	case outcome.GetRedirect() != 0:
		// The command must wait for another group, and has changed nothing. The router knows how to see that through.
		q.end(p)
		keyed := p.CloneVT()
		keyed.Key = q.newKey()
		keyed.Command.Key = keyed.GetKey()
		q.hold(keyed)
		q.k.Commit()
	case p.GetOtherwise() == nil && q.refusedForNow(p, outcome.GetFailure()):
		// The promise may itself be a refund, and nothing would make up for it.
		q.retryLater(p)
	default:
		q.conclude(p, outcome)
		q.Handovers.AfterCommand(e, destination)
	}
}

// refusedForNow reports whether the shard refused a command, and not the game: memory is full, or the handler is held back.
func (q *Queue) refusedForNow(p *promise, failure *clientpb.Failure) bool {
	call := p.GetCommand().GetCall()
	return failure.GetCode() == unavailable && (call == nil || q.k.Rules.Holds(command.HandlerRule(call.GetMethod())))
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
		q.settle(p, outcome.GetFailure())
	}
}

// settle ends a promise that has taken effect, or has been refused.
func (q *Queue) settle(p *promise, refusal *clientpb.Failure) {
	q.end(p)
	q.k.CommitBeforePublish()
	switch {
	case refusal == nil:
	case p.GetOtherwise() != nil:
		next := q.add(p.GetOtherwise().CloneVT(), nil)
		next.hint = cmp.Or(next.hint, p.GetOtherwiseGroup())
	default:
		q.k.Log.Warn("a promised command was refused", "group", q.k.Name, "entity", schema.FormatID(p.entityID()), "cause", refusal.GetMessage())
	}
}
