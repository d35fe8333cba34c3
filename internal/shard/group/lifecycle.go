package group

import (
	"cmp"
	"slices"

	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// spawn relies on the sender to have reserved the name, and a player's place within player_spawns.
func (g *Group) spawn(r *request, spawn *clientpb.Spawn) (*item, *clientpb.Failure) {
	if refusal := r.GetFailure(); refusal != nil {
		return nil, refusal
	}
	typ, err := g.k.World.Schema.Type(spawn.GetType())
	if err != nil {
		return nil, clientpb.Invalid(err)
	}
	if g.revoked(r.GetReservation()) {
		return nil, clientpb.Failf(unavailable, "the spawn took too long, and the place that was held for it has been given up")
	}
	if failure := g.checkRoom(1); failure != nil {
		return nil, failure
	}
	mapName := cmp.Or(spawn.GetMap(), g.k.Key.Map)
	if _, err := g.k.World.Map(mapName); err != nil {
		return nil, clientpb.Invalid(err)
	}
	if g.k.Memory.Reaches(memory.Full) {
		return nil, noMemory()
	}
	it := g.newItem(0, typ.Name)
	it.name, it.owner = spawn.GetName(), spawn.GetOwner()
	if !r.byServer() {
		it.owner, it.spawned = r.GetUser(), true
	}
	if it.at, err = typ.Quantise(spawn.GetAt().Metres()); err != nil {
		return nil, clientpb.Invalid(err)
	}
	writes, failure := g.planWrites(r, it, &clientpb.Set{Fields: spawn.GetFields()}, nil)
	if failure != nil {
		return nil, failure
	}
	for _, w := range writes {
		it.values[w.field.Index] = w.value
	}
	it.id = g.k.NewID()
	it.tracked = typ.Transient && g.mustTrack(r, it)
	if it.tracked && r.GetReservation() != 0 {
		// The spawn's receipt is lost in a crash, and by the time of a repeat another may have had the place.
		g.keepFor(reservationKey(r.GetReservation()))
	}
	g.insert(it)
	if mapName != g.k.Key.Map {
		g.sendOff(it, mapName)
	}
	g.born(it, r.GetReservation())
	r.spawned, r.group = it.id, g.k.Name
	return it, nil
}

// mustTrack reports whether a name or a player depends on a new transient entity. That is not so of
// the bullets that a rule makes for their shooter.
func (g *Group) mustTrack(r *request, it *item) bool {
	if it.owner == "" {
		return it.name != ""
	}
	byRule := r.GetAttempt() == 0
	return !byRule || it.owner == g.play.announced || it.typ().OnDisconnect != schema.Keep
}

func (g *Group) born(it *item, reservation uint64) {
	g.register(it, reservation, false)
	g.startTravel(it)
	g.enlist(it)
	g.runSpawnHooks(it)
}

func (g *Group) destroyFor(r *request, it *item) *clientpb.Failure {
	if !r.byServer() && (!it.spawned || it.owner != r.GetUser()) {
		return clientpb.Failf(forbidden, "a player may destroy only what it spawned")
	}
	g.destroy(it)
	return nil
}

func (g *Group) destroy(it *item) {
	g.discard(it)
	for _, hook := range it.array.rules.Destroyed {
		g.runHook(hook, it)
	}
}

// discard is destroy without the game's hooks.
func (g *Group) discard(it *item) {
	g.unlink(it)
	g.remove(it)
	g.unregister(it)
	g.k.Defer(func() { g.reportGone(g.traceDeparture(it, "")) })
}

func (g *Group) own(it *item, owner string) {
	if it.owner == owner {
		return
	}
	it.revision++
	g.listOwner(it, listing{removed: true})
	it.owner, it.spawned, it.parked = owner, false, false
	it.tracked = it.typ().Transient
	it.grant++
	g.k.Defer(it.dropInputs)
	g.enlist(it)
	g.listOwner(it, listing{})
	g.locate(it, false)
	g.touchHeader(it)
	g.setDownRiders(it)
}

func (g *Group) teleport(r *request, it *item, teleport *clientpb.Teleport) *clientpb.Failure {
	name := teleport.GetMap()
	if name == "" {
		name = g.k.Key.Map
	}
	rules, err := g.k.World.Map(name)
	if err != nil {
		return clientpb.Invalid(err)
	}
	if !world.MapAllowed(r.GetMaps(), name) {
		return clientpb.Failf(forbidden, "the token does not allow the map %s", name)
	}
	at := it.at
	if teleport.GetAt() != nil {
		if at, err = it.typ().Quantise(teleport.GetAt().Metres()); err != nil {
			return clientpb.Invalid(err)
		}
	}
	if name != g.k.Key.Map || !rules.Keeps(g.k.Key, it.typ(), at) {
		to := rules.GroupOf(name, it.typ(), at)
		if r.lacksRoom(it, to) {
			return nil
		}
		if failure := r.GetFailure(); failure != nil {
			return failure
		}
		r.destination = to
	}
	g.detach(it)
	g.move(it, at)
	g.carryChildren(it)
	g.noteTeleport(it)
	return nil
}

// noteTeleport has viewers draw no path to where an entity is now, and voids its owner's moves.
func (g *Group) noteTeleport(root *item) {
	for _, it := range root.tree(nil) {
		it.teleports++
		it.grant++
		g.touchHeader(it)
	}
}

func (g *Group) chore(r *request, it *item) {
	owned := it.owner == r.GetUser()
	switch chore := r.GetInternalCommand(); {
	case chore == nodepb.InternalCommand_INTERNAL_COMMAND_PEEK:
		r.depth = g.depthOf(it)
		r.group, r.entity = g.k.Name, &nodepb.Entity{Id: it.id, Header: it.header(), X: it.at[0], Y: it.at[1], Z: it.at[2]}
	case !g.passFence(it, r.GetFence()) || !owned:
	case chore == nodepb.InternalCommand_INTERNAL_COMMAND_OWNER_LEFT && it.typ().OnDisconnect == schema.Destroy:
		g.destroy(it)
	case it.typ().OnDisconnect == schema.Park:
		it.parked = chore == nodepb.InternalCommand_INTERNAL_COMMAND_OWNER_LEFT
		g.enlist(it)
		g.touchHeader(it)
		g.setDownRiders(it)
	}
}

// passFence reports whether a chore comes from the newest activation of its partition that the entity has
// heard from, and notes that one. An older one may not know that the player has come back, or left.
func (g *Group) passFence(it *item, fence *nodepb.Fence) bool {
	samePartition := func(other *nodepb.Fence) bool { return other.GetPartition() == fence.GetPartition() }
	fences := it.peek().fences
	if i := slices.IndexFunc(fences, samePartition); i >= 0 && fences[i].GetEpoch() >= fence.GetEpoch() {
		return fences[i].GetEpoch() == fence.GetEpoch()
	}
	it.extra().fences = append(slices.DeleteFunc(slices.Clone(fences), samePartition), fence)
	g.touchHeader(it)
	return true
}
