package command

import (
	"cmp"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Game logic changes its own group's entities at once, with a server's authority. Such a change has no sender, no
// mark and no receipt, and must be undone if its rule fails.

// maxUnregistered bounds the letters that spawning logic piles up while the store takes no writes.
const maxUnregistered = 1 << 17

// asLogic is the sender of game logic's changes: a server that is no user.
var asLogic = &nodepb.Command{Role: clientpb.Role_ROLE_SERVER}

// byRule reports whether a rule or a promise runs the command here. Routers count attempts from one.
func (r *request) byRule() bool { return r.GetAttempt() == 0 }

// Write is a rule's write to one field. The remainder is what rounding has left over of a number.
func (p *Processor) Write(e *entity.Entity, field *schema.Field, value schema.Value, remainder float64) *clientpb.Failure {
	r := request{Command: asLogic}
	if failure := r.checkWritable(e, field); failure != nil {
		return failure
	}
	if e.LockCovers(field) {
		_ = p.awaitLock(e) // Unwind raises it.
		p.Store.Undo.Unwind()
	}
	writes := [...]fieldWrite{{field, value, remainder}}
	if failure := checkSizes(p.k, e, writes[:]); failure != nil {
		return failure
	}
	if field.Notify == clientpb.Notify_NOTIFY_ALWAYS && p.TooManyEvents() {
		return clientpb.Failf(unavailable, "the group has too many events waiting")
	}
	p.Store.Undo.CheckLimit()
	rotated := p.writeAll(e, "", writes[:])
	if rotated {
		p.Store.Undo.SaveAttachment(e)
		p.Store.SyncAttachments(e, false)
	}
	return nil
}

// Move is a rule's move.
func (p *Processor) Move(e *entity.Entity, metres [3]float64) *clientpb.Failure {
	r := request{Command: asLogic}
	if failure := r.checkAuthority(e, e.Type().ClientMoves, "the position"); failure != nil {
		return failure
	}
	geometry := p.Store.GeometryOf(e)
	at, err := geometry.Quantise(e.Type(), metres)
	if err != nil {
		return clientpb.Invalid(err)
	}
	p.Store.Undo.CheckLimit()
	p.Store.Undo.SaveAttachment(e)
	p.Store.Move(e, at)
	p.Store.KeepPositionRemainder(e, geometry.Remainders(e.Type(), metres))
	p.Store.SyncAttachments(e, true)
	p.Handovers.CheckLater(e)
	return nil
}

// RunForRule runs a rule's command to an entity that is here.
func (p *Processor) RunForRule(body *clientpb.Command, e *entity.Entity) *clientpb.Failure {
	// A command may change the entity's old parent, its whole tree, and its new parent.
	p.Store.Undo.SaveHeader(p.Store.Parent(e))
	for _, member := range e.Tree() {
		p.Store.Undo.SaveHeader(member)
	}
	p.Store.Undo.SaveHeader(p.Store.Get(body.GetAttach().GetParent()))
	teleport := body.GetTeleport()
	if teleport != nil {
		teleport.Map = cmp.Or(teleport.GetMap(), p.Store.MapOf(e))
	}
	r := request{Command: &nodepb.Command{Body: body, Role: clientpb.Role_ROLE_SERVER}}
	if failure := p.run(&r, e); failure != nil {
		return failure
	}
	if r.postsLetters() && !e.Type().Transient {
		p.k.CommitBeforePublish()
	}
	if teleport != nil {
		p.Handovers.NoteDeparture(e, teleport.GetMap())
	} else {
		p.Handovers.CheckLater(e)
	}
	return nil
}

// SpawnForRule makes the entity here, wherever it belongs, so that the rule can go on to use it.
func (p *Processor) SpawnForRule(body *clientpb.Command, defaultMap string) (*entity.Entity, *clientpb.Failure) {
	spawn := body.GetSpawn()
	if spawn.GetName() != "" {
		return nil, clientpb.Failf(invalid, "a spawn with a name must first reserve the name, so it needs Await")
	}
	if int(p.k.Pending().Urgent)+p.k.Deferred() >= maxUnregistered {
		return nil, clientpb.Failf(unavailable, "the cluster is not keeping up with this group's spawns")
	}
	spawn.Map = cmp.Or(spawn.GetMap(), defaultMap)
	r := request{Command: &nodepb.Command{Body: body, Role: clientpb.Role_ROLE_SERVER}}
	e, failure := p.spawn(&r, spawn)
	if failure != nil {
		return nil, failure
	}
	if !e.Type().Transient {
		p.k.CommitBeforePublish()
	}
	p.Handovers.CheckLater(e)
	if e.Owner == p.announced {
		p.k.Defer(func() { p.lastSpawned = e.ID })
	}
	return e, nil
}

// RunForPromise runs a promise's command to an entity that is here. The caller must pass the destination
// to Handovers.AfterCommand, once it has ended the promise. passedOn is as from Owing.
func (p *Processor) RunForPromise(command *nodepb.Command, e *entity.Entity) (_ *nodepb.Outcome, destination space.Key, passedOn *nodepb.OwedReply) {
	r := request{Command: command}
	r.failure = p.run(&r, e)
	return r.outcome(), r.destination, r.passedOn
}
