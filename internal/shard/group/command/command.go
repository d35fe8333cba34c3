// Package command runs the commands that reach a group, each once and in its sender's order, and answers them.
// It alone decides who may change what. It reaches game logic only through Logic.
//
// A group queues and forwards no command. If a command cannot run here and now, its outcome is a redirect that says
// why, and the sender's router tries again. Only an attempt that meets a transaction's lock may wait for a moment.
package command

import (
	"cmp"
	"slices"
	"sync"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/shard/group/feed"
	"github.com/ambit-net/ambit/internal/shard/group/handover"
	"github.com/ambit-net/ambit/internal/shard/group/outbound"
	"github.com/ambit-net/ambit/internal/shard/group/registry"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	invalid      = clientpb.Code_CODE_INVALID
	forbidden    = clientpb.Code_CODE_FORBIDDEN
	notAuthority = clientpb.Code_CODE_NOT_AUTHORITY
	conflict     = clientpb.Code_CODE_CONFLICT
	tooLarge     = clientpb.Code_CODE_TOO_LARGE
	rateLimited  = clientpb.Code_CODE_RATE_LIMITED
	unavailable  = clientpb.Code_CODE_UNAVAILABLE
	unknown      = clientpb.Code_CODE_UNKNOWN
)

// maxPendingEvents bounds the events of one delta.
const maxPendingEvents = 1 << 16

// Logic is what commands need of the game's logic.
type Logic interface {
	RunHandler(e *entity.Entity, method *schema.Method, call logic.Call) (result string, failure *clientpb.Failure)
	RunSpawnHooks(e *entity.Entity)
	RunDestroyHooks(e *entity.Entity)
	RunPresenceHooks(user string, left bool, owned []logic.Owned) *entity.Obstacle
	QueueInput(e *entity.Entity, input *clientpb.Input) *clientpb.Failure
	// CatchUp applies at once the waiting inputs that are only delay, or wholly all that the time allows.
	CatchUp(e *entity.Entity, wholly bool)
}

// Parts is the other parts of the group that a Processor uses.
type Parts struct {
	Store     *entity.Store
	Dedup     *dedup.Table
	Feed      *feed.Publisher
	Registry  *registry.Registry
	Handovers *handover.Manager
	Servers   *outbound.Servers
	Sender    *outbound.Sender
	Logic     Logic
}

// Processor runs one group's commands.
type Processor struct {
	k *grain.Kernel
	Parts

	// awaiting holds outcomes until the directory, or a hand-over's target, has stored the command's effect too.
	awaiting         []awaitingOutcome
	lettersDelivered bool
	parked           []parkedCall
	// announced is the player whose presence hooks are running, and lastSpawned the last entity that they made for that player.
	announced   string
	lastSpawned uint64
	replies     replies

	waiters waiters
	remains remains
}

type awaitingOutcome struct {
	entities []uint64
	sender   uint64
	reply    *nodepb.Envelope
	outcome  *nodepb.Outcome
}

func New(k *grain.Kernel, parts Parts) *Processor { return &Processor{k: k, Parts: parts} }

// moveReaders is shared by all groups, so that a reader is in the processor's cache when it is needed.
var moveReaders = sync.Pool{New: func() any { return new(nodepb.MoveReader) }}

// HandleBatch runs a sender's commands. Each outcome leaves at once, or when the journal has the command's
// effect, or when other grains have it too.
func (p *Processor) HandleBatch(envelope *nodepb.Envelope, batch *nodepb.Commands) {
	prompt, held := &nodepb.Outcomes{Sender: batch.GetSender()}, &nodepb.Outcomes{Sender: batch.GetSender()}
	take := func(command *nodepb.Command) {
		r := request{Command: command, sender: batch.GetSender()}
		if command.GetStep() == nodepb.Step_STEP_UNSPECIFIED {
			p.handle(&r)
		} else {
			p.handleStep(&r)
		}
		p.Handovers.SendDepartures()
		if command.GetStep() == nodepb.Step_STEP_UNSPECIFIED && r.postsLetters() {
			r.touched = []uint64{cmp.Or(r.spawned, command.GetBody().GetId())}
		}
		waits := r.lockedOut != nil && p.wait(envelope, &r)
		switch {
		case waits:
		case r.redirect == 0 && p.lettersPending(r.touched):
			p.awaiting = append(p.awaiting, awaitingOutcome{r.touched, r.sender, grain.ReplyTo(envelope), r.outcome()})
		case r.behindInput != 0:
			p.parkCall(&r, envelope)
		case r.held:
			r.addTo(held)
		default:
			r.addTo(prompt)
		}
	}
	p.waiters.inBatch = true
	moves := moveReaders.Get().(*nodepb.MoveReader)
	moves.Reset(batch.GetMoves())
	for move := moves.Next(); move != nil; move = moves.Next() {
		move.Expires = batch.GetExpires()
		take(move)
	}
	moveReaders.Put(moves)
	for _, command := range batch.GetCommands() {
		if command.GetAwaitedReceipt() != nil {
			p.takeAsker(envelope, batch.GetSender(), command)
			continue
		}
		take(command)
	}
	p.waiters.inBatch = false
	p.sendOutcomes(p.k.SendNow, grain.ReplyTo(envelope), prompt)
	p.sendOutcomes(p.k.Send, grain.ReplyTo(envelope), held)
}

func (p *Processor) handle(r *request) {
	e := p.Store.Get(r.GetBody().GetId())
	r.hasHandler = hasHandler(r, e)
	receipt := p.findReceipt(r)
	// A repeat changes nothing, but what its first attempt changed may not be stored yet.
	r.durable = r.needsStorage(p.isTransient(r, e)) || receipt != nil
	r.changesBefore = p.Store.StoredChanges
	p.admit(r, e)
	switch {
	case r.redirect != 0:
		return
	case e != nil:
		p.handleInOrder(r, e, receipt)
	case receipt != nil:
		r.replay(receipt, p.k.Name)
	case r.GetBody().GetSpawn() != nil:
		r.failure = p.admitKeyFor(r, nil)
		if r.failure == nil {
			_, r.failure = p.spawn(r, r.GetBody().GetSpawn())
		}
		p.issueReceipt(r, p.mustStore(r))
	case r.announcesPlayer():
		p.announcePlayer(r)
		p.issueReceipt(r, true)
	default:
		p.answerAbsent(r)
		return
	}
	r.held = r.held || r.redirect == 0 && p.mustStore(r)
	switch {
	case !r.held && r.unstored:
		// The handler has judged by this activation's state.
		r.held = true
		p.k.CheckFence()
	case !r.held:
	case receipt != nil && p.isTransient(r, e):
		// The first attempt has committed whatever it changed of stored entities.
	case r.readsOnly() || r.failure != nil || r.redirect != 0:
		p.k.Commit()
	default:
		p.k.CommitBeforePublish()
	}
}

// admit redirects a command that the group cannot take now, whatever state its entity is in.
func (p *Processor) admit(r *request, e *entity.Entity) {
	limits := &p.k.World.Limits
	switch cutoff := p.Dedup.Cutoff(); {
	case r.GetExpires() <= cutoff && !r.readsOnly():
		r.busy("the command has expired by the clock of its group's shard")
		r.redirect, r.horizon = nodepb.Redirect_REDIRECT_LATE, cutoff
	case p.k.Stalled() && (r.durable || e == nil || r.runsRules() && p.k.HeldMessages() >= limits.HeldReplies):
		r.busy("the store is not taking writes")
	case p.k.Sealed() && r.GetBody().GetSpawn() != nil:
		r.busy("the instance is being dropped")
	case r.postsLetters() && len(p.awaiting) >= limits.HeldReplies, p.TooManyEvents():
		r.busy("the group is overloaded")
	}
}

// handleInOrder runs a command if all that its sender sent before it have run, and it has not.
func (p *Processor) handleInOrder(r *request, e *entity.Entity, receipt *nodepb.Receipt) {
	mark := p.Dedup.MarkOf(&e.Marks, r.sender)
	repeated := r.GetSeq() <= mark.Handled
	switch {
	case e.Table.Foreign:
		r.busy("this shard's version of the world has no type %s", e.Type().Name)
	case handover.Returning(e) && !r.peeks():
		r.busy("the entity is on its way back from an attach that failed")
	case !repeated && r.GetAfter() > mark.Handled:
		r.redirect = nodepb.Redirect_REDIRECT_EARLY
	case receipt != nil:
		r.replay(receipt, p.k.Name)
	case repeated && !r.readsOnly():
		p.replayWithoutReceipt(r, e, mark)
	case overtakesInputs(r, e):
		p.waitForInputs(r, e)
	case r.hasHandler:
		r.failure = p.callHandler(r, e)
	default:
		r.failure = p.run(r, e)
	}
	// A peek may overtake earlier commands, which must not then pass for handled.
	if r.redirect != 0 || r.peeks() {
		return
	}
	mark.Advance(r.Command, r.failure != nil && !repeated)
	p.touchMark(r, e)
	// A concealed entity keeps no receipt of a stranger's command, just as an entity that does not exist keeps none.
	if receipt == nil && !repeated && (r.failure == nil || !p.concealed(r, e)) {
		p.issueReceipt(r, !e.Type().Transient)
		p.Handovers.AfterCommand(e, r.destination)
	}
}

// run runs a command to an entity that is here, under its sender's name unless a rule of this group gives it.
func (p *Processor) run(r *request, e *entity.Entity) *clientpb.Failure {
	outer := p.Store.Cause
	if outer.Rule == "" {
		p.Store.Cause = r.cause()
	}
	failure := p.dispatch(r, e)
	if failure != nil && r.redirect == 0 {
		p.Store.Watches.NoteRefusal(e, r.GetBody(), failure)
	}
	p.Store.Cause = outer
	return failure
}

// dispatch makes the checks that all ops share, and dispatches to the op. An op must make all its checks before
// it changes anything, since a command that fails is not rolled back.
func (p *Processor) dispatch(r *request, e *entity.Entity) *clientpb.Failure {
	switch {
	case p.concealed(r, e):
		return clientpb.NoEntity(e.ID)
	case e.Withheld() && !r.peeks():
		r.busy("the entity's OnSpawn or OnDestroy has yet to run")
		return r.failure
	case r.player() != 0 && p.Dedup.Full(e.ID, r.player()):
		return clientpb.Failf(rateLimited, "an entity takes at most %d keys from one player in ten minutes", dedup.MaxPerPlayer)
	case !world.MapAllowed(r.GetMaps(), p.k.Key.Map):
		return clientpb.Failf(forbidden, "the token does not allow the entity's map")
	}
	if failure := r.GetBody().CheckRole(r.GetRole()); failure != nil {
		return failure
	}
	if meetsLock(r, e) {
		p.obstructed(r, p.awaitLock(e))
		return r.failure
	}
	if failure := p.admitKeyFor(r, e); failure != nil {
		return failure
	}
	switch op := r.GetBody().GetOp().(type) {
	case *clientpb.Command_Set:
		return p.set(r, e, op.Set)
	case *clientpb.Command_Call:
		return p.call(r, e, op.Call)
	case *clientpb.Command_Input:
		return p.input(r, e, op.Input)
	case *clientpb.Command_Destroy:
		return p.destroyFor(r, e)
	case *clientpb.Command_Teleport:
		return p.teleport(r, e, op.Teleport)
	case *clientpb.Command_Attach:
		return p.attach(r, e, op.Attach.GetParent())
	case *clientpb.Command_Get:
		r.group, r.entity = p.k.Name, e.Whole()
	case *clientpb.Command_Own:
		p.own(e, op.Own.GetOwner())
	case *clientpb.Command_Share:
		return p.share(e, op.Share.GetTeams())
	case *clientpb.Command_Hide:
		p.hide(e, op.Hide.GetHidden())
	case *clientpb.Command_Sleep:
		p.sleep(e, op.Sleep.GetAsleep())
	case nil:
		p.runInternal(r, e)
		return r.failure
	default:
		return clientpb.Failf(invalid, "a group does not know that op")
	}
	return nil
}

// concealed reports whether a sender must not learn that the entity exists.
func (p *Processor) concealed(r *request, e *entity.Entity) bool {
	return !r.byServer() && e.Owner != r.GetUser() && len(p.Store.Concealers(e)) > 0 && !p.shownToTeam(r, e)
}

// answerAbsent answers a command to an entity that is not here.
func (p *Processor) answerAbsent(r *request) {
	r.held = true
	switch tombstone := p.Store.Tombstones.Get(r.GetBody().GetId()); {
	case tombstone == nil:
		r.redirect = nodepb.Redirect_REDIRECT_ABSENT
		if !r.GetGuessed() {
			p.k.Commit()
		}
	case tombstone.GetMovedTo() != "":
		r.redirect, r.group = nodepb.Redirect_REDIRECT_MOVED, tombstone.GetMovedTo()
	default:
		r.failure = clientpb.NoEntity(r.GetBody().GetId())
	}
}

// mustStore reports whether a command that has run may be answered only once it is stored. Nothing
// of a transient entity is stored, but its handlers and hooks may have changed entities that are.
func (p *Processor) mustStore(r *request) bool {
	return r.durable || p.Store.StoredChanges != r.changesBefore && r.runsRules()
}

func (p *Processor) isTransient(r *request, e *entity.Entity) bool {
	if e != nil {
		return e.Type().Transient
	}
	if spawn := r.GetBody().GetSpawn(); spawn != nil {
		typ, err := p.k.World.Schema.Type(spawn.GetType())
		return err == nil && typ.Transient
	}
	return p.Store.Tombstones.WasTransient(r.GetBody().GetId())
}

// TooManyEvents reports whether the group must take no more commands until its next tick.
func (p *Processor) TooManyEvents() bool {
	return p.Feed.PendingEvents()+p.Servers.Waiting()+p.k.Deferred() >= maxPendingEvents
}

// LetterDelivered has the next ReleaseOutcomes look at the outcomes that wait.
func (p *Processor) LetterDelivered() { p.lettersDelivered = true }

// ReleaseOutcomes sends the outcomes whose letters have all been delivered.
func (p *Processor) ReleaseOutcomes() {
	if !p.lettersDelivered {
		return
	}
	p.lettersDelivered = false
	p.awaiting = slices.DeleteFunc(p.awaiting, func(a awaitingOutcome) bool {
		if p.lettersPending(a.entities) {
			return false
		}
		p.sendOutcomes(p.k.Send, a.reply, &nodepb.Outcomes{Sender: a.sender, Outcomes: []*nodepb.Outcome{a.outcome}})
		return true
	})
}

func (p *Processor) sendOutcomes(send func(*nodepb.Envelope), reply *nodepb.Envelope, outcomes *nodepb.Outcomes) {
	if len(outcomes.GetDone())+len(outcomes.GetOutcomes()) > 0 {
		outcomes.Epoch = p.k.Epoch
		reply.Body = &nodepb.Envelope_Outcomes{Outcomes: outcomes}
		send(reply)
	}
}

// request is one attempt at a command, and what became of it. It must stay off the heap, since every move has one.
type request struct {
	*nodepb.Command
	sender uint64

	// These become the Outcome.
	redirect  nodepb.Redirect
	failure   *clientpb.Failure
	group     string
	spawned   uint64
	entity    *nodepb.Entity
	result    string
	depth     uint32
	horizon   int64
	forwarded bool
	receipt   *nodepb.Receipt
	nonce     uint64
	// pendingReceipt is the key of the receipt in which a continuation will put the reply.
	pendingReceipt []byte

	// passedOn is set for a call whose handler has passed the reply on.
	passedOn *nodepb.OwedReply
	// behindInput is set for a call that waits for the input of that number.
	behindInput uint64
	// hasHandler is set for a call that the game's logic answers.
	hasHandler bool
	// destination is where a teleport sends its entity, once the mark and the receipt are ready to go along.
	destination space.Key
	// durable is set if the outcome needs storage, whatever the command turns out to change.
	durable bool
	// unstored is set for a handled call that has changed nothing stored. Its effects wait until awaitedAs is heard.
	unstored  bool
	awaitedAs *nodepb.Serial
	// changesBefore is Store.StoredChanges before the command ran.
	changesBefore uint64
	// held is set if the outcome waits until the journal has everything committed so far.
	held bool
	// touched is the entities whose letters the outcome waits for.
	touched []uint64
	// lockedOut is the entity whose lock has kept the command from running.
	lockedOut *entity.Entity
	// receiptKey is empty for a command that leaves no receipt.
	receiptKey string
	digest     uint64
	// longKey is set once the command's key_for has been admitted.
	longKey bool
}

func (r *request) byServer() bool  { return r.GetRole() == clientpb.Role_ROLE_SERVER }
func (r *request) peeks() bool     { return r.GetInternalCommand() == peek }
func (r *request) readsOnly() bool { return r.GetBody().Has(clientpb.Repeatable) || r.peeks() }
func (r *request) runsRules() bool { return r.hasHandler || r.postsLetters() }

func (r *request) cause() entity.Cause {
	switch {
	case r.GetCause() != nil:
		return entity.DecodeCause(r.GetCause())
	case r.GetInternalCommand() != 0:
		return entity.Cause{Rule: "on_disconnect", User: r.GetUser()}
	default:
		return entity.Cause{User: r.GetUser()}
	}
}

func (r *request) announcesPlayer() bool {
	return r.GetInternalCommand() == playerJoined || r.GetInternalCommand() == playerLeft
}

// postsLetters reports whether the command may post letters that its sender should wait for.
func (r *request) postsLetters() bool {
	return r.GetBody().Has(clientpb.PostsLetters) || r.GetInternalCommand() == ownerLeft || r.announcesPlayer()
}

// needsStorage reports whether the outcome may be sent only after an append. That also goes for what a server
// is told of a refusal or a read: an activation that has been replaced would tell it wrong.
func (r *request) needsStorage(transient bool) bool {
	set := r.GetBody().GetSet()
	switch {
	case transient:
		return false
	case r.GetBody().GetKey() != "" || r.runsRules():
		return true
	case set != nil:
		writesFields := len(set.GetFields())+len(set.GetEdits())+len(set.GetConditions()) > 0
		return writesFields && (r.byServer() || !r.GetBody().GetQuiet())
	default:
		return r.byServer() && !r.GetBody().Has(clientpb.Unstored)
	}
}

// busy has the sender try again later. The failure is what the client is told if the sender gives up.
func (r *request) busy(format string, args ...any) {
	r.redirect, r.failure = nodepb.Redirect_REDIRECT_BUSY, clientpb.Failf(unavailable, format, args...)
}

func (r *request) outcome() *nodepb.Outcome {
	return &nodepb.Outcome{
		Seq: r.GetSeq(), Attempt: r.GetAttempt(), Redirect: r.redirect, Failure: r.failure, Horizon: r.horizon,
		Group: r.group, Spawned: r.spawned, Entity: r.entity, Forwarded: r.forwarded, Result: r.result, Depth: r.depth,
		Receipt: r.receipt, Nonce: r.nonce,
		PendingReceipt: r.pendingReceipt,
		Unstored:       r.unstored, AwaitedAs: r.awaitedAs,
	}
}

// addTo adds only the command's number, if there is no more to say than that it was done.
func (r *request) addTo(outcomes *nodepb.Outcomes) {
	if r.redirect == 0 && r.failure == nil && r.group == "" && r.result == "" && !r.forwarded && !r.unstored && r.pendingReceipt == nil {
		outcomes.Done = append(outcomes.Done, r.GetSeq())
	} else {
		outcomes.Outcomes = append(outcomes.Outcomes, r.outcome())
	}
}
