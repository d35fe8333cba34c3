package command

import (
	"cmp"

	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// This file has the ops that act on a whole entity. Processor.run dispatches to them.

// spawn relies on the sender to have reserved the name, and a player's place within player_spawns.
func (p *Processor) spawn(r *request, spawn *clientpb.Spawn) (*entity.Entity, *clientpb.Failure) {
	if refusal := r.GetFailure(); refusal != nil {
		return nil, refusal
	}
	e, failure := p.draft(r, spawn)
	if failure != nil {
		return nil, failure
	}
	if mapName := cmp.Or(spawn.GetMap(), p.k.Key.Map); mapName != p.k.Key.Map {
		p.Handovers.NoteDeparture(e, mapName)
	}
	p.Store.MarkOrigins(r.GetUser(), spawn.GetPrediction(), func() { p.Create(e, r.GetReservation()) })
	r.spawned, r.group = e.ID, p.k.Name
	return e, nil
}

// draft checks a spawn, and returns the entity that it would make. It changes nothing.
func (p *Processor) draft(r *request, spawn *clientpb.Spawn) (*entity.Entity, *clientpb.Failure) {
	typ, err := p.k.World.Schema.Type(spawn.GetType())
	if err != nil {
		return nil, clientpb.Invalid(err)
	}
	if p.Registry.Revoked(r.GetReservation()) {
		return nil, clientpb.Failf(unavailable, "the spawn took too long, and the place that was held for it has been given up")
	}
	if failure := p.Handovers.CheckCapacity(1); failure != nil {
		return nil, failure
	}
	mapName := cmp.Or(spawn.GetMap(), p.k.Key.Map)
	settings, err := p.k.World.Map(mapName)
	if err != nil {
		return nil, clientpb.Invalid(err)
	}
	if p.k.Memory.Reaches(memory.Full) {
		return nil, noMemory()
	}
	e := p.Store.New(0, typ.Name)
	e.Name, e.Owner = spawn.GetName(), spawn.GetOwner()
	if !r.byServer() {
		e.Owner, e.Spawned = r.GetUser(), true
	}
	e.At, err = settings.Geometry.Quantise(typ, spawn.GetAt().Metres())
	if err != nil {
		return nil, clientpb.Invalid(err)
	}
	if failure := p.draftTeams(r, e, spawn.GetTeams()); failure != nil {
		return nil, failure
	}
	writes, failure := r.planWrites(p.k, e, &clientpb.Set{Fields: spawn.GetFields()}, nil)
	if failure != nil {
		return nil, failure
	}
	for _, w := range writes {
		e.Values[w.field.Index] = w.value
	}
	e.ID = p.k.NewID()
	e.Tracked = typ.Transient && p.mustTrack(r, e)
	return e, nil
}

// mustTrack reports whether a name or a player depends on a new transient entity. That is not so of
// the bullets that a rule makes for their shooter, or that a server does if they end by themselves.
func (p *Processor) mustTrack(r *request, e *entity.Entity) bool {
	if e.Owner == "" {
		return e.Name != ""
	}
	endsByItself := r.byServer() && e.Name == "" && e.Type().Lifetime > 0
	return !r.byRule() && !endsByItself || e.Owner == p.announced || e.Type().OnDisconnect != schema.Keep
}

// Create adds a new entity to the group, registers it, and runs its OnSpawn hooks.
func (p *Processor) Create(e *entity.Entity, reservation uint64) {
	p.Store.Insert(e)
	p.Store.NoteSpawn(e)
	p.Registry.Register(e, reservation)
	if e.Type().MaxSpeed > 0 {
		e.MutableExtra().TravelledBy = p.k.Now.Add(-firstBurst).UnixMicro()
	}
	p.Store.BeginLifetime(e)
	e.UpdateAwake()
	p.Logic.RunSpawnHooks(e)
}

func (p *Processor) destroyFor(r *request, e *entity.Entity) *clientpb.Failure {
	if !r.byServer() && (!e.Spawned || e.Owner != r.GetUser()) {
		return clientpb.Failf(forbidden, "a player may destroy only what it spawned")
	}
	p.destroy(r, e)
	return r.failure
}

func (p *Processor) destroy(r *request, e *entity.Entity) {
	obstacle := p.Destroy(e)
	if obstacle != nil {
		p.obstructed(r, obstacle)
	}
}

func (p *Processor) own(e *entity.Entity, owner string) {
	if e.Owner == owner {
		return
	}
	e.Revision++
	p.Registry.RemoveOwner(e)
	e.Owner = owner
	e.Spawned, e.Tracked = false, e.Type().Transient
	p.Registry.Reindex(e, func() { e.Parked = false })
	e.Grant++
	p.restartInputs(e)
	e.UpdateAwake()
	p.Registry.AddOwner(e)
	p.Store.TouchHeader(e)
	p.Handovers.DetachWronglyConcealed(e)
}

// restartInputs is for a new owner. The last one chose its own input numbers, and may have left none to use.
func (p *Processor) restartInputs(e *entity.Entity) {
	field := e.Type().ModelField()
	if field == nil {
		return
	}
	p.k.Defer(func() {
		for _, inputs := range e.Extra().Logic.GetInputs() {
			inputs.Waiting = nil
		}
	})
	if report := field.Report(e.Values[field.Index]); report.Applied != 0 {
		report.Applied, report.Overrides = 0, report.Overrides+1
		p.Store.Write(e, field, field.FromReport(report))
	}
}

func (p *Processor) hide(e *entity.Entity, hidden bool) {
	e.Hidden = hidden
	p.Store.TouchHeader(e)
	p.Handovers.DetachWronglyConcealed(e)
}

func (p *Processor) sleep(e *entity.Entity, asleep bool) {
	e.Asleep = asleep
	e.UpdateAwake()
	p.Store.TouchHeader(e)
}

func (p *Processor) input(r *request, e *entity.Entity, input *clientpb.Input) *clientpb.Failure {
	if e.Owner != r.GetUser() {
		return clientpb.Failf(notAuthority, "only its owner may steer an entity")
	}
	return p.Logic.QueueInput(e, input)
}

func (p *Processor) teleport(r *request, e *entity.Entity, teleport *clientpb.Teleport) *clientpb.Failure {
	mapName := cmp.Or(teleport.GetMap(), p.k.Key.Map)
	settings, err := p.k.World.Map(mapName)
	if err != nil {
		return clientpb.Invalid(err)
	}
	if !world.MapAllowed(r.GetMaps(), mapName) {
		return clientpb.Failf(forbidden, "the token does not allow the map %s", mapName)
	}
	geometry := &settings.Geometry
	at := geometry.WrapSteps(e.Type(), e.At)
	if teleport.GetAt() != nil {
		at, err = geometry.Quantise(e.Type(), teleport.GetAt().Metres())
		if err != nil {
			return clientpb.Invalid(err)
		}
	}
	if mapName != p.k.Key.Map || !settings.Keeps(p.k.Key, e.Type(), at) {
		to := settings.GroupOf(mapName, e.Type(), at)
		// The sender must first have the target hold capacity. A rule's teleport has no sender that could ask.
		if !r.byRule() && r.GetRoomIn() != to.String() {
			r.redirect = nodepb.Redirect_REDIRECT_NO_ROOM
			r.group, r.depth = to.String(), uint32(len(e.Tree()))
			return nil
		}
		if refusal := r.GetFailure(); refusal != nil {
			return refusal
		}
		r.destination = to
	}
	p.Store.Detach(e)
	p.Store.Move(e, at)
	p.Store.KeepPositionRemainder(e, entity.PositionRemainder(geometry, e, teleport.GetAt().Metres(), r.byRule()))
	p.Store.CarryChildren(geometry, e)
	p.Store.NoteTeleport(e)
	return nil
}

// attach detaches for the parent zero.
func (p *Processor) attach(r *request, e *entity.Entity, parentID uint64) *clientpb.Failure {
	if parentID == 0 {
		p.Store.Detach(e)
		return nil
	}
	failure := p.attachTo(r, e, p.Store.Get(parentID))
	if failure != nil {
		p.Handovers.FailVisit(e)
	}
	return failure
}

// attachTo needs both entities in one group, which also makes a cycle plain to see.
func (p *Processor) attachTo(r *request, e, parent *entity.Entity) *clientpb.Failure {
	switch {
	case e.Type().Relevancy.MapWide():
		return clientpb.Failf(invalid, "a %s is held by the map, so it cannot be attached", e.Type().Name)
	case parent == nil:
		return p.visitParent(r, e)
	case p.Store.InTree(parent, e):
		return clientpb.Failf(invalid, "the entity would be attached to itself, in a cycle")
	case len(p.Store.WronglyConcealed(e, parent)) > 0:
		return clientpb.Failf(invalid, "the parent is out of sight, and would conceal another user's entity; hide that entity first")
	}
	if failure := p.checkDepth(e, p.Store.Depth(parent)); failure != nil {
		return failure
	}
	p.Store.Attach(e, parent)
	return nil
}

// visitParent sends an entity to its new parent's group, and redirects the command after it.
// If the command does not name that group, the sender is first redirected to look for the parent.
func (p *Processor) visitParent(r *request, e *entity.Entity) *clientpb.Failure {
	there, err := space.ParseKey(r.GetParentGroup())
	switch {
	case r.GetFailure() != nil:
		return r.GetFailure()
	case err != nil || there == p.k.Key:
		r.redirect = nodepb.Redirect_REDIRECT_NO_PARENT
		return nil
	case there.Map != p.k.Key.Map:
		return clientpb.Failf(invalid, "the parent is on another map; teleport the entity there first")
	}
	if failure := p.checkDepth(e, r.GetParentDepth()); failure != nil {
		return failure
	}
	p.Handovers.Visit(e, there)
	r.redirect, r.group = nodepb.Redirect_REDIRECT_MOVED, r.GetParentGroup()
	r.held = true
	return nil
}

func (p *Processor) checkDepth(e *entity.Entity, parentDepth uint32) *clientpb.Failure {
	if limit := p.k.World.Limits.AttachDepth; int(parentDepth)+1+e.Height() > limit {
		return clientpb.Failf(tooLarge, "the chain of attached entities would be deeper than the limit attach_depth, %d", limit)
	}
	return nil
}
