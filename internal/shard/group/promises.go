package group

import (
	"cmp"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A promise must take effect exactly once, however long the cluster is down in between. Receipts cannot
// do that, since they expire. So a promise is handed over as an entity is: it is always in one journal or
// one letter, it travels to the group of its entity, and the record that holds its effect also ends it.

// promiseRetry is the pause before a promise that got no outcome is tried again.
const promiseRetry = time.Second

type promise struct {
	*nodepb.Promise
	// storedBy is the append that holds a new promise. Waiting for it keeps promises that promise each
	// other from holding the group.
	storedBy grain.Ticket
	// follows is the group's last letter when the promise was made. A promise may name entities that those letters
	// announce to the directory, so it stays here until they are delivered.
	follows *nodepb.Serial
	// lead is a group that is said to have the entity.
	lead string
	// asking is set while the router has a question or a command of the promise's under way.
	asking  bool
	retryAt time.Time
	// call is the id under which a serving client was last offered it.
	call  uint64
	ended bool
}

type promises struct {
	held []*promise
	// travelling counts those in letters from this group.
	travelling int
	// served counts those that wait for a serving client. Each look at them all counts afresh.
	served int
	// stirred means that one has had an answer since the last look at them all.
	stirred bool

	// added and ended are what the next record must hold.
	added []*promise
	ended []string
}

func (ps *promises) apply(record *nodepb.Record) {
	for _, p := range record.GetPromised() {
		ps.held = append(ps.held, &promise{Promise: p})
	}
	if len(record.GetKept()) == 0 {
		return
	}
	ended := map[string]bool{}
	for _, key := range record.GetKept() {
		ended[key] = true
	}
	ps.held = slices.DeleteFunc(ps.held, func(p *promise) bool { return ended[p.GetKey()] })
}

func (ps *promises) collect(record *nodepb.Record, scope grain.Scope) {
	list := ps.held
	if scope == grain.Changes {
		list, record.Kept = ps.added, ps.ended
	}
	for _, p := range list {
		if !p.ended {
			record.Promised = append(record.Promised, p.Promise)
		}
	}
	ps.added, ps.ended = nil, nil
}

func (ps *promises) countServed() {
	ps.served = 0
	for _, p := range ps.held {
		if p.GetServed() != nil && !p.ended {
			ps.served++
		}
	}
}

func (g *Group) resumePromises() {
	for _, p := range g.play.promises.held {
		p.follows = g.k.LastSerial()
	}
	for letter := range g.k.PendingLetters() {
		if letter.GetPromise() != nil {
			g.play.promises.travelling++
		}
	}
}

// Promise implements logic.Scope.
func (s *scope) Promise(command, otherwise *clientpb.Command) error {
	g, ps := (*Group)(s), &s.play.promises
	switch {
	case !forEntity(command) || otherwise != nil && !forEntity(otherwise):
		return refusal(notForLogic())
	case len(ps.held)+ps.travelling >= maxErrands:
		return refusal(clientpb.Failf(unavailable, "the group has %d promises to keep already", maxErrands))
	}
	g.promise(command, otherwise)
	return nil
}

func (g *Group) promise(command, otherwise *clientpb.Command) *promise {
	key := schema.FormatID(g.k.NewID())
	command.Key = ""
	// Two kinds stay here and go by the router, and it is harmless to repeat either. An attach takes its entity
	// to the parent's group. A served call may wait long, and must count against the limit of the group that made it.
	if command.GetAttach() != nil || g.onlyServed(command.GetCall().GetMethod()) {
		command.Key = key
	}
	p := g.hold(&nodepb.Promise{Key: key, Command: command, Otherwise: otherwise, OtherwiseGroup: g.groupOf(otherwise.GetId())})
	p.lead = g.groupOf(command.GetId())
	g.k.Defer(func() {
		g.k.CommitBeforePublish()
		p.storedBy, p.follows = g.k.Commit(), g.k.LastSerial()
	})
	return p
}

// hold makes a promise this group's to keep.
func (g *Group) hold(stored *nodepb.Promise) *promise {
	ps, p := &g.play.promises, &promise{Promise: stored}
	ps.held, ps.added, ps.stirred = append(ps.held, p), append(ps.added, p), true
	g.onUndo(func() { p.ended = true })
	g.unsaved.changes++
	g.k.Touch()
	return p
}

func (g *Group) end(p *promise) {
	p.ended = true
	g.play.promises.ended = append(g.play.promises.ended, p.GetKey())
	g.k.Touch()
}

func (g *Group) advancePromises() (wakeAt time.Time) {
	ps := &g.play.promises
	ps.stirred = false
	if len(ps.held) == 0 || g.k.Stalled() || !g.k.EnsureActive() {
		return time.Time{}
	}
	ps.countServed()
	unheard, known := g.oldestUnheardLocation(), len(ps.held)
	var lost []*promise
	for i := 0; i < len(ps.held); i++ { //nolint:intrange // Keeping one may make another.
		p := ps.held[i]
		if i == known {
			// The rules that made the rest may have spawned too.
			unheard, known = g.oldestUnheardLocation(), len(ps.held)
		}
		early := unheard != nil && !grain.After(unheard, p.follows) && g.byID[p.GetCommand().GetId()] == nil
		due := !p.ended && !p.asking && !early && !g.k.Now.Before(p.retryAt)
		if due && !g.advancePromise(p) {
			lost = append(lost, p)
		}
		if !p.ended && p.retryAt.After(g.k.Now) {
			wakeAt = deadline.Earliest(wakeAt, p.retryAt)
		}
	}
	g.searchFor(lost)
	ps.held = slices.DeleteFunc(ps.held, func(p *promise) bool { return p.ended })
	ps.stirred = false
	return wakeAt
}

// oldestUnheardLocation returns the serial of the first letter that may be news of an entity to the directory, or nil.
func (g *Group) oldestUnheardLocation() (oldest *nodepb.Serial) {
	for letter := range g.k.PendingLetters() {
		news := letter.GetLocation() != nil && !letter.GetLocation().GetDestroyed() && !letter.GetLazy()
		if news && (oldest == nil || grain.After(oldest, letter.GetSerial())) {
			oldest = letter.GetSerial()
		}
	}
	return oldest
}

// advancePromise takes a promise's next step. It returns false if nobody here knows where the entity is.
func (g *Group) advancePromise(p *promise) bool {
	id := p.GetCommand().GetId()
	it, trace := g.byID[id], g.handOvers.traces[id]
	switch {
	case p.GetServed() != nil:
		g.offer(p)
	case p.GetCommand().GetKey() != "":
		g.sendPromise(p)
	case it != nil:
		g.runPromise(p, it)
	case trace != nil && trace.GetMovedTo() == "":
		g.settlePromise(p, clientpb.NoEntity(id))
	case trace != nil:
		g.postPromise(p, trace.GetMovedTo())
	case p.lead != "" && p.lead != g.k.Name:
		g.postPromise(p, p.lead)
	default:
		return false
	}
	return true
}

func (g *Group) postPromise(p *promise, group string) {
	g.end(p)
	g.play.promises.travelling++
	g.k.SendLetter(&nodepb.Letter{To: group, Body: &nodepb.Letter_Promise{Promise: p.Promise}})
}

// searchFor asks once for each entity where it is.
func (g *Group) searchFor(lost []*promise) {
	entityOf := func(p *promise) uint64 { return p.GetCommand().GetId() }
	slices.SortStableFunc(lost, func(a, b *promise) int { return cmp.Compare(entityOf(a), entityOf(b)) })
	for len(lost) > 0 {
		id, n := entityOf(lost[0]), 0
		for ; n < len(lost) && entityOf(lost[n]) == id; n++ {
			lost[n].asking = true
		}
		asking := lost[:n]
		lost = lost[n:]
		g.router().Peek(g.k.Now, id, asLogic, func(outcome *nodepb.Outcome) {
			for _, p := range asking {
				g.hearWhere(p, outcome)
			}
		})
	}
}

func (g *Group) hearWhere(p *promise, outcome *nodepb.Outcome) {
	p.asking, p.lead, g.play.promises.stirred = false, outcome.GetGroup(), true
	switch failure := outcome.GetFailure(); {
	case failure.GetCode() == notFound:
		g.settlePromise(p, failure)
	case failure != nil:
		p.retryAt = g.k.Now.Add(promiseRetry)
	}
}

func (g *Group) runPromise(p *promise, it *item) {
	if !g.k.IsStored(p.storedBy) {
		return
	}
	if it.array.foreign || g.eventsPileUp() {
		p.retryAt = g.k.Now.Add(promiseRetry)
		return
	}
	r := request{Command: promisedCommand(p)}
	r.failure = g.run(&r, it)
	if r.detour != 0 {
		// It must wait for another group, and changed nothing. The router knows how to see that through.
		g.end(p)
		keyed := p.CloneVT()
		keyed.Key = schema.FormatID(g.k.NewID())
		keyed.Command.Key = keyed.GetKey()
		g.hold(keyed)
		g.k.Commit()
		return
	}
	if p.GetOtherwise() == nil && g.refusedForNow(&r) {
		// It may itself be a refund, and nothing would make up for it.
		p.retryAt = g.k.Now.Add(promiseRetry)
		return
	}
	g.concludePromise(p, r.outcome())
	g.settleAfter(&r, it)
}

// refusedForNow reports whether the shard refused a command, and not the game: memory is full, or the handler is held back.
func (g *Group) refusedForNow(r *request) bool {
	if r.failure.GetCode() != unavailable {
		return false
	}
	call := r.GetBody().GetCall()
	return call == nil || g.k.Rules.Holds(handlerRule(call.GetMethod()))
}

func promisedCommand(p *promise) *nodepb.Command {
	return &nodepb.Command{Body: p.GetCommand(), Role: clientpb.Role_ROLE_SERVER, Promised: true}
}

// sendPromise repeats a promise's command, with its key, until a group has run it.
func (g *Group) sendPromise(p *promise) {
	p.asking = true
	g.router().Send(g.k.Now, promisedCommand(p), g.k.Now, route.SinkFunc(func(outcome *nodepb.Outcome) {
		p.asking, g.play.promises.stirred = false, true
		// An outcome with no seq is the router's own word.
		unanswered := outcome != nil && outcome.GetSeq() == 0 && outcome.GetFailure().GetCode() != notFound
		if unanswered {
			p.retryAt = g.k.Now.Add(promiseRetry)
		} else {
			g.concludePromise(p, outcome)
		}
	}))
}

// concludePromise takes what came of a promise's command in its entity's group.
func (g *Group) concludePromise(p *promise, outcome *nodepb.Outcome) {
	if !outcome.GetForwarded() {
		g.settlePromise(p, outcome.GetFailure())
		return
	}
	ps := &g.play.promises
	if ps.served >= maxErrands && p.GetOtherwise() != nil {
		g.settlePromise(p, clientpb.Failf(unavailable, "%d promised calls wait for a server already", maxErrands))
		return
	}
	ps.served++
	// From here on a server may have acted on it, so only a server's answer can end it, even if the entity goes.
	group, _ := space.ParseKey(outcome.GetGroup())
	g.end(p)
	g.hold(&nodepb.Promise{
		Key: schema.FormatID(g.k.NewID()), Command: p.GetCommand(), Otherwise: p.GetOtherwise(), OtherwiseGroup: p.GetOtherwiseGroup(),
		Served: &nodepb.CallRoute{Type: outcome.GetEntity().GetHeader().GetType(), Map: group.Map},
	})
	g.k.Commit()
}

// settlePromise ends a promise that has taken effect, or has been refused.
func (g *Group) settlePromise(p *promise, refusal *clientpb.Failure) {
	g.end(p)
	g.k.CommitBeforePublish()
	switch {
	case refusal == nil:
	case p.GetOtherwise() != nil:
		next := g.promise(p.GetOtherwise().CloneVT(), nil)
		next.lead = cmp.Or(next.lead, p.GetOtherwiseGroup())
	default:
		g.k.Log.Warn("a promised command was refused",
			"group", g.k.Name, "entity", schema.FormatID(p.GetCommand().GetId()), "cause", refusal.GetMessage())
	}
}
