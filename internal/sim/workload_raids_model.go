package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// This file says what drops may and must do, from the journals alone.

// recorded follows the seals, and wants a reason for each drop that begins.
func (r *raids) recorded(key space.Key, record *nodepb.Record, snapshot bool) {
	_, wasSealed := r.seals[key]
	switch {
	case record.GetSeal() == nodepb.Seal_SEAL_CLOSED:
		r.seals[key] = record.GetRescue()
	case record.GetSeal() == nodepb.Seal_SEAL_OPEN, snapshot:
		delete(r.seals, key)
	}
	// A map with no cell to wait for closes and opens its seal in one record.
	begins := !wasSealed && record.GetSeal() != nodepb.Seal_SEAL_UNSPECIFIED
	unanswered := func(a *attempt) bool { return !a.ok && !a.refused }
	switch {
	case key.Kind != space.MapGrain || !begins:
	case key.Map == plainInstance && !slices.ContainsFunc(r.drops[key.Map], unanswered):
		r.fail(misreported, "a drop of %s has begun, and every drop has been acknowledged or refused", key.Map)
	case key.Map == lair && r.lairInUse && !r.cutOff && !r.delayed:
		r.fail(unoccupied, "%s has dropped itself, and an online player's entity is in it", lair)
	}
}

// isRescued reports whether an entity is owned, or attached below an owned one.
func (r *raids) isRescued(ent *entity) bool {
	// Only packs hang below owned entities, and are never detached.
	return ent.header.GetOwner() != "" || ent.typ.Name == "Sheep"
}

// mayEnd allows only for an unowned entity in an instance that is being dropped. A lock may yet give it an owner.
func (r *raids) mayEnd(ent *entity) bool {
	for group := range r.seals {
		if group.Map == ent.group.Map {
			return !r.isRescued(ent) && !r.awarded(ent)
		}
	}
	return false
}

func (r *raids) awarded(ent *entity) bool { return ent.lock != nil && r.oracle.committed(ent.lock) }

// stored wants the boss, who is placed, to be made once in each life of an instance.
func (r *raids) stored() { r.checkNames() }

// endDrops changes what an export is expected to hold into what the drops under way will leave.
func (r *raids) endDrops(stored map[uint64]*entity) {
	covered := map[uint64]*nodepb.Rescue{}
	for id, ent := range stored {
		rescue, sealed := r.seals[ent.group]
		if !sealed || ent.travelling {
			rescue, sealed = r.seals[space.MapKey(ent.group.Map)]
		}
		if sealed && (!ent.travelling || ent.source.Map == ent.group.Map) {
			covered[id] = rescue
		}
	}
	before := map[uint64][3]float64{}
	for id := range covered {
		before[id] = stored[id].metres()
		if !r.isRescued(stored[id]) {
			delete(stored, id)
		}
	}
	for id, ent := range stored {
		root := id
		if ent.typ.Name == "Sheep" {
			root = ent.header.GetParent()
		} else if stored[ent.header.GetParent()] == nil {
			ent.header = ent.header.CloneVT()
			ent.header.Parent = 0
		}
		if covered[id].GetMap() != "" {
			at := valueOf(r.world.Map(evicting)).EvictTo.At
			for axis := range at {
				at[axis] += before[id][axis] - before[root][axis]
			}
			ent.group.Map, ent.at = yard, valueOf(ent.typ.Quantise(at))
		}
	}
}

// inUse returns the instances of the map keep that have a viewer or the stayer's entity, each with its number of players.
func (r *raids) inUse() map[string]uint32 {
	used := map[string]uint32{}
	if r.viewed == evicting && !r.servers[0].Replica.Ended() {
		used[evicting] = 0
	}
	for _, ent := range r.oracle.living {
		if ent.header.GetOwner() == stayer && !r.stayer.Replica.Ended() && strings.HasPrefix(ent.group.Map, keep) {
			used[ent.group.Map] = 1
		}
	}
	return used
}

// unsettled wants every other instance of the map keep to drop itself.
func (r *raids) unsettled(entities map[uint64]*entity) error {
	if r.leaver != nil {
		r.comeOrGo()
	}
	if len(r.seals) > 0 {
		return survived.errorf("%d groups are still sealed", len(r.seals))
	}
	used := r.inUse()
	for _, id := range sortedKeys(entities) {
		ent := entities[id]
		if _, isUsed := used[ent.group.Map]; !isUsed && strings.HasPrefix(ent.group.Map, keep) {
			return survived.errorf("%x is still in %v, which is empty and should have dropped itself", id, ent.group)
		}
	}
	return r.oracle.unfinishedTransaction()
}

// finish wants the list of instances to be the model's. One that is only viewed may have been dropped and not opened since.
func (r *raids) finish() {
	list := &clientpb.Command{Op: &clientpb.Command_Instances{Instances: &clientpb.Instances{Map: keep}}}
	r.retryUntil(r.auditorClient(), list, recovery, unlisted, func(reply *clientpb.Reply) bool {
		want, got := r.inUse(), map[string]uint32{}
		for _, instance := range reply.GetInstances() {
			got[instance.GetName()] = instance.GetPlayers()
		}
		_, listed := got[evicting]
		if !listed && !slices.ContainsFunc(sortedKeys(r.oracle.living), func(id uint64) bool { return r.oracle.living[id].group.Map == evicting }) {
			delete(want, evicting)
		}
		return succeeded(reply) && fmt.Sprint(got) == fmt.Sprint(want)
	})
}
