package command

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/directory"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Internal commands come from nodes, and have no op. A router peeks to find an entity. The directory tells an
// entity that its owner has left or come back, and tells a map that a player has joined or left.
const (
	peek         = nodepb.InternalCommand_INTERNAL_COMMAND_PEEK
	ownerLeft    = nodepb.InternalCommand_INTERNAL_COMMAND_OWNER_LEFT
	playerJoined = nodepb.InternalCommand_INTERNAL_COMMAND_JOINED
	playerLeft   = nodepb.InternalCommand_INTERNAL_COMMAND_LEFT
)

func (p *Processor) runInternal(r *request, e *entity.Entity) {
	if r.peeks() {
		r.depth = p.Store.Depth(e)
		r.group, r.entity = p.k.Name, &nodepb.Entity{Id: e.ID, Header: e.Header(), X: e.At[0], Y: e.At[1], Z: e.At[2]}
		return
	}
	current := p.passFence(e, r.GetFence())
	left := r.GetInternalCommand() == ownerLeft
	switch {
	case !current || e.Owner != r.GetUser():
	case left && e.Type().OnDisconnect == schema.Destroy:
		p.destroy(r, e)
	case e.Type().OnDisconnect == schema.Park:
		p.Registry.Reindex(e, func() { e.Parked = left })
		e.UpdateAwake()
		p.Store.TouchHeader(e)
		p.Handovers.DetachWronglyConcealed(e)
	}
}

// passFence reports whether a command comes from the newest activation of its directory partition that the entity
// has heard from, and notes that activation. An older one may not know that the player has come back, or left.
func (p *Processor) passFence(e *entity.Entity, fence *nodepb.Fence) bool {
	samePartition := func(other *nodepb.Fence) bool { return other.GetPartition() == fence.GetPartition() }
	fences := e.Extra().Fences
	if i := slices.IndexFunc(fences, samePartition); i >= 0 && fences[i].GetEpoch() >= fence.GetEpoch() {
		return fences[i].GetEpoch() == fence.GetEpoch()
	}
	others := slices.DeleteFunc(slices.Clone(fences), samePartition)
	e.MutableExtra().Fences = append(others, fence) //nolint:gocritic // others is a copy.
	p.Store.TouchHeader(e)
	return true
}

// announcePlayer runs OnJoin or OnLeave. The player's welcome must list all that the hooks spawn for the player.
// Index entries arrive in order, so it is enough that the outcome waits for the letters of the last spawn.
func (p *Processor) announcePlayer(r *request) {
	var owned []logic.Owned
	for _, entry := range r.GetOwned() {
		owned = append(owned, logic.Owned{ID: entry.GetId(), Type: p.k.World.Schema.PresentName(entry.GetType())})
	}
	p.announced, p.lastSpawned = r.GetUser(), 0
	obstacle := p.Logic.RunPresenceHooks(r.GetUser(), r.GetInternalCommand() == playerLeft, owned)
	r.spawned, p.announced = p.lastSpawned, ""
	if obstacle != nil {
		p.obstructed(r, obstacle)
	}
}

// EndAnnouncement lets the receipt of an announcement expire, now that the directory will not repeat it.
func (p *Processor) EndAnnouncement(session *nodepb.Session) {
	p.Dedup.Remember(dedup.UserKey(session.GetUser(), directory.AnnouncementKey(session)))
}
