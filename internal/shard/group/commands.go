package group

import (
	"slices"
	"sync"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	invalid      = clientpb.Code_CODE_INVALID
	notFound     = clientpb.Code_CODE_NOT_FOUND
	forbidden    = clientpb.Code_CODE_FORBIDDEN
	notAuthority = clientpb.Code_CODE_NOT_AUTHORITY
	conflict     = clientpb.Code_CODE_CONFLICT
	tooLarge     = clientpb.Code_CODE_TOO_LARGE
	rateLimited  = clientpb.Code_CODE_RATE_LIMITED
	unavailable  = clientpb.Code_CODE_UNAVAILABLE
	unknown      = clientpb.Code_CODE_UNKNOWN
)

// request is one attempt at a command, and what became of it.
type request struct {
	*nodepb.Command
	sender uint64

	detour    nodepb.Redirect
	failure   *clientpb.Failure
	group     string
	spawned   uint64
	entity    *nodepb.Entity
	result    string
	depth     uint32
	horizon   int64
	forwarded bool
	// handled is set for a call that the game's logic answers.
	handled bool
	// destination is where the command sends its entity, once the mark and the receipt are ready to go along.
	destination space.Key
	// stored is set if the command lasts, and changesBefore is the group's count of stored changes before it ran.
	stored        bool
	changesBefore uint64
	// key and digest are those of its receipt, if it needs one.
	key    string
	digest uint64
	// held outcomes wait until the journal has everything committed so far.
	held bool
}

type awaitingOutcome struct {
	id, sender uint64
	reply      *nodepb.Envelope
	outcome    *nodepb.Outcome
}

func (r *request) byServer() bool { return r.GetRole() == clientpb.Role_ROLE_SERVER }

func (r *request) reads() bool {
	return r.GetBody().Has(clientpb.Repeatable) || r.GetInternalCommand() == nodepb.InternalCommand_INTERNAL_COMMAND_PEEK
}

// concernsOthers reports whether the command may post letters that its sender should wait for.
func (r *request) concernsOthers() bool {
	return r.GetBody().Has(clientpb.PostsLetters) || r.GetInternalCommand() == nodepb.InternalCommand_INTERNAL_COMMAND_OWNER_LEFT || r.announces()
}

// lasts reports whether the outcome may be told only once it is stored. That goes for what a server
// is told of a refusal or a read too: an activation that has been replaced would tell it wrong.
func (r *request) lasts(transient bool) bool {
	set := r.GetBody().GetSet()
	switch {
	case transient:
		return false
	case r.GetBody().GetKey() != "" || r.concernsOthers() || r.handled:
		return true
	case set != nil:
		writesFields := len(set.GetFields())+len(set.GetEdits())+len(set.GetConditions()) > 0
		return writesFields && (r.byServer() || !r.GetBody().GetQuiet())
	default:
		return r.byServer() && !r.GetBody().Has(clientpb.Unstored)
	}
}

func (r *request) outcome() *nodepb.Outcome {
	return &nodepb.Outcome{
		Seq: r.GetSeq(), Attempt: r.GetAttempt(), Redirect: r.detour, Failure: r.failure,
		Group: r.group, Spawned: r.spawned, Entity: r.entity, Forwarded: r.forwarded, Result: r.result, Depth: r.depth,
		Horizon: r.horizon,
	}
}

func (r *request) addTo(outcomes *nodepb.Outcomes) {
	if r.detour == 0 && r.failure == nil && r.group == "" && r.result == "" && !r.forwarded {
		outcomes.Done = append(outcomes.Done, r.GetSeq())
	} else {
		outcomes.Outcomes = append(outcomes.Outcomes, r.outcome())
	}
}

func (r *request) turnAway(format string, args ...any) {
	r.detour, r.failure = nodepb.Redirect_REDIRECT_BUSY, clientpb.Failf(unavailable, format, args...)
}

// moveReaders is shared by all groups, so that a reader is in the processor's cache when it is needed.
var moveReaders = sync.Pool{New: func() any { return new(nodepb.MoveReader) }}

func (g *Group) handleCommands(envelope *nodepb.Envelope, batch *nodepb.Commands) {
	prompt, held := &nodepb.Outcomes{Sender: batch.GetSender()}, &nodepb.Outcomes{Sender: batch.GetSender()}
	take := func(command *nodepb.Command) {
		r := request{Command: command, sender: batch.GetSender()}
		g.handle(&r)
		g.depart()
		id := command.GetBody().GetId() | r.spawned
		switch {
		case r.detour == 0 && r.concernsOthers() && g.awaitsOthers(id):
			g.awaiting = append(g.awaiting, awaitingOutcome{id, r.sender, grain.ReplyTo(envelope), r.outcome()})
		case r.held:
			r.addTo(held)
		default:
			r.addTo(prompt)
		}
	}
	moves := moveReaders.Get().(*nodepb.MoveReader)
	moves.Reset(batch.GetMoves())
	for move := moves.Next(); move != nil; move = moves.Next() {
		move.Expires = batch.GetExpires()
		take(move)
	}
	moveReaders.Put(moves)
	for _, command := range batch.GetCommands() {
		take(command)
	}
	sendOutcomes(g.k.SendNow, grain.ReplyTo(envelope), prompt)
	sendOutcomes(g.k.Send, grain.ReplyTo(envelope), held)
}

func sendOutcomes(send func(*nodepb.Envelope), reply *nodepb.Envelope, outcomes *nodepb.Outcomes) {
	if len(outcomes.GetDone())+len(outcomes.GetOutcomes()) > 0 {
		reply.Body = &nodepb.Envelope_Outcomes{Outcomes: outcomes}
		send(reply)
	}
}

func (g *Group) awaitsOthers(id uint64) bool {
	_, hurried := g.k.HasLettersAbout(id)
	return hurried
}

// releaseOutcomes sends the outcomes whose letters have all been delivered.
func (g *Group) releaseOutcomes() {
	if !g.lettersDelivered {
		return
	}
	g.lettersDelivered = false
	g.awaiting = slices.DeleteFunc(g.awaiting, func(a awaitingOutcome) bool {
		if g.awaitsOthers(a.id) {
			return false
		}
		sendOutcomes(g.k.Send, a.reply, &nodepb.Outcomes{Sender: a.sender, Outcomes: []*nodepb.Outcome{a.outcome}})
		return true
	})
}

func (g *Group) handle(r *request) {
	it := g.byID[r.GetBody().GetId()]
	r.handled = handlerOf(r, it) != nil
	receipt := g.findReceipt(r)
	// A repeat changes nothing, but what its first attempt changed may not be stored yet.
	r.stored = r.lasts(g.isTransient(r, it)) || receipt != nil
	r.changesBefore = g.unsaved.changes
	switch horizon := g.horizon.at(g.k.Now); {
	case r.GetExpires() <= horizon && !r.reads():
		r.turnAway("the command has expired by the clock of its group's shard")
		r.detour, r.horizon = nodepb.Redirect_REDIRECT_LATE, horizon
		return
	case g.k.Stalled() && (r.stored || it == nil || r.runsRules() && g.k.HeldMessages() >= g.k.World.Limits.HeldReplies):
		r.turnAway("the store is not taking writes")
		return
	case g.k.Sealed() && r.GetBody().GetSpawn() != nil:
		r.turnAway("the instance is being dropped")
		return
	case r.concernsOthers() && len(g.awaiting) >= g.k.World.Limits.HeldReplies, g.eventsPileUp():
		r.turnAway("the group is overloaded")
		return
	}
	switch {
	case it != nil:
		g.handleInTurn(r, it, receipt)
	case receipt != nil:
		r.repeat(receipt, g.k.Name)
	case r.GetBody().GetSpawn() != nil:
		_, r.failure = g.spawn(r, r.GetBody().GetSpawn())
		g.keepReceipt(r, g.mustStore(r))
	case r.announces():
		g.announcePlayer(r)
		g.keepReceipt(r, true)
	default:
		g.redirect(r)
		return
	}
	r.held = r.held || r.detour == 0 && g.mustStore(r)
	switch {
	case !r.held:
	case r.reads() || r.failure != nil || r.detour != 0:
		g.k.Commit()
	default:
		g.k.CommitBeforePublish()
	}
}

// mustStore reports whether a command that has run may be answered only once it is stored. Nothing
// of a transient entity is stored, but its handlers and hooks may have changed entities that are.
func (g *Group) mustStore(r *request) bool {
	return r.stored || g.unsaved.changes != r.changesBefore && r.runsRules()
}

func (r *request) runsRules() bool { return r.handled || r.concernsOthers() }

func (g *Group) isTransient(r *request, it *item) bool {
	if it != nil {
		return it.typ().Transient
	}
	if spawn := r.GetBody().GetSpawn(); spawn != nil {
		typ, err := g.k.World.Schema.Type(spawn.GetType())
		return err == nil && typ.Transient
	}
	return false
}

// redirect answers a command to an entity that is not here.
func (g *Group) redirect(r *request) {
	r.held = true
	trace, known := g.handOvers.traces[r.GetBody().GetId()]
	switch {
	case !known:
		r.detour = nodepb.Redirect_REDIRECT_ABSENT
		g.k.Commit()
	case trace.GetMovedTo() != "":
		r.detour, r.group = nodepb.Redirect_REDIRECT_MOVED, trace.GetMovedTo()
	default:
		r.failure = clientpb.NoEntity(r.GetBody().GetId())
	}
}

// handleInTurn runs a command if all before it have run and it has not.
func (g *Group) handleInTurn(r *request, it *item, receipt *nodepb.Receipt) {
	mark := g.markOf(it, r.sender)
	repeated := r.GetSeq() <= mark.handled
	switch {
	case it.array.foreign:
		r.turnAway("this shard's version of the world has no type %s", it.typ().Name)
	case it.returning() && r.GetInternalCommand() != nodepb.InternalCommand_INTERNAL_COMMAND_PEEK:
		r.turnAway("the entity is on its way back from an attach that failed")
	case !repeated && r.GetAfter() > mark.handled:
		r.detour = nodepb.Redirect_REDIRECT_EARLY
	case receipt != nil:
		r.repeat(receipt, g.k.Name)
	case repeated && !r.reads():
		g.repeatWithoutReceipt(r, it, mark)
	default:
		r.failure = g.run(r, it)
	}
	// A peek may overtake earlier commands, which must not then pass for handled.
	if r.detour != 0 || r.GetInternalCommand() == nodepb.InternalCommand_INTERNAL_COMMAND_PEEK {
		return
	}
	mark.advance(r, r.failure != nil && !repeated)
	g.touchStored(it)
	// A concealed entity keeps no more word of a stranger's command than one that does not exist.
	if receipt == nil && !repeated && (r.failure == nil || !g.concealed(r, it)) {
		g.keepReceipt(r, !it.typ().Transient)
		g.settleAfter(r, it)
	}
}

func (g *Group) repeatWithoutReceipt(r *request, it *item, mark *mark) {
	if r.GetSeq() <= mark.refused {
		r.failure = clientpb.Failf(unknown, "the command was handled, but its reply was lost")
	} else if call := r.GetBody().GetCall(); call != nil {
		method, err := it.typ().Method(call.GetMethod())
		if err == nil && method.Target == schema.ToServer {
			g.noteForwarded(r, it)
		}
	}
}

// concealed reports whether a sender must not learn that the entity exists.
func (g *Group) concealed(r *request, it *item) bool {
	if r.byServer() || it.owner == r.GetUser() {
		return false
	}
	for ; it != nil; it = g.byID[it.peek().parent] {
		if it.conceals() {
			return true
		}
	}
	return false
}

func (g *Group) run(r *request, it *item) *clientpb.Failure {
	switch {
	case g.concealed(r, it):
		return clientpb.NoEntity(it.id)
	case r.player() != 0 && g.receipts.crowd(g.k.Now, it.id, r.player()):
		return clientpb.Failf(rateLimited, "an entity takes at most %d keys from one player in ten minutes", maxReceiptsPerEntity)
	case !world.MapAllowed(r.GetMaps(), g.k.Key.Map):
		return clientpb.Failf(forbidden, "the token does not allow the entity's map")
	}
	if failure := r.GetBody().CheckRole(r.GetRole()); failure != nil {
		return failure
	}
	switch op := r.GetBody().GetOp().(type) {
	case *clientpb.Command_Set:
		return g.set(r, it, op.Set)
	case *clientpb.Command_Call:
		return g.call(r, it, op.Call)
	case *clientpb.Command_Input:
		return g.input(r, it, op.Input)
	case *clientpb.Command_Destroy:
		return g.destroyFor(r, it)
	case nil:
		g.chore(r, it)
	case *clientpb.Command_Get:
		r.group, r.entity = g.k.Name, it.whole()
	case *clientpb.Command_Teleport:
		return g.teleport(r, it, op.Teleport)
	case *clientpb.Command_Attach:
		return g.attach(r, it, op.Attach.GetParent())
	case *clientpb.Command_Own:
		g.own(it, op.Own.GetOwner())
	case *clientpb.Command_Hide:
		it.hidden = op.Hide.GetHidden()
		g.touchHeader(it)
		g.setDownRiders(it)
	case *clientpb.Command_Sleep:
		it.asleep = op.Sleep.GetAsleep()
		g.enlist(it)
		g.touchHeader(it)
	default:
		return clientpb.Failf(invalid, "a group does not know that op")
	}
	return nil
}
