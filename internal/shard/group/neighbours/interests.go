package neighbours

import (
	"time"

	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Every group whose rules look around follows the map's own grain, so each must cost that grain little. A group asks
// only which cells near it are occupied, and for those of the grain's entities that its rules have lately looked for.

// holdUsualInterests has the first snapshot bring what most queries need.
func (w *Watcher) holdUsualInterests() {
	on, key := w.mirror.Map(w.k.Key.Map), w.k.Key
	if key.Kind == space.MapGrain {
		on.Hold(space.AllCells, 1)
		return
	}
	on.Hold(space.CarriedEntities, 1)
	for _, a := range w.viewAreas() {
		for _, district := range w.store.Map.Grid.Districts(a.Box, a.tier) {
			on.Hold(district, 1)
		}
	}
}

// awaitMap takes what Need has said. A map's own grain has all that it could ask itself for.
func (w *Watcher) awaitMap(met bool, since time.Time) *entity.Obstacle {
	if met || w.k.Key.Kind == space.MapGrain {
		return nil
	}
	return waitFor(space.MapKey(w.k.Key.Map).String(), since)
}

// requireDistricts returns what keeps the group from knowing which cells of an area are occupied, or nil.
func (w *Watcher) requireDistricts(a area) (obstacle *entity.Obstacle) {
	for _, district := range w.store.Map.Grid.Districts(a.Box, a.tier) {
		obstacle = earlier(obstacle, w.awaitMap(w.onMap.Need(district)))
	}
	return obstacle
}

// requireType does so for the entities of a type that the map's own grain holds. Those of a spatial type are attached.
func (w *Watcher) requireType(typ *schema.Type) *entity.Obstacle {
	if w.wholeTypes[typ] || w.k.Key.Kind == space.MapGrain || typ.Relevancy == schema.Spatial && !w.k.World.Schema.HasOwnerRelevancy() {
		return nil
	}
	obstacle := w.awaitMap(w.onMap.Need(space.EntitiesOfType(typ.StoredName())))
	w.wholeTypes[typ] = obstacle == nil
	return obstacle
}

// requireIfOnMap does so for an entity that the map's own grain may hold.
func (w *Watcher) requireIfOnMap(id uint64) *entity.Obstacle {
	switch s := w.k.World.Schema; {
	case w.k.Key.Kind == space.MapGrain:
		return nil
	case s.HasOwnerRelevancy():
		return w.awaitMap(w.onMap.NeedEntity(id))
	case s.HasMapWideTypes():
		// These are few, and to ask for them all spares a wait for each id that proves to be nowhere.
		return w.awaitMap(w.onMap.Need(space.PublicEntities))
	default:
		return nil
	}
}
