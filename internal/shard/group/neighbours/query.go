package neighbours

import (
	"cmp"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

// Found is an entity that a query has found. Own is set for one that is in this group or has just left it, and
// Mirrored for any other.
type Found struct {
	Own      *entity.Entity
	Mirrored *mirror.Entity
	ID       uint64
	// At is where the entity is, or was, and Distance how far that is from the start of the query's region.
	At       spatial.Point
	Distance float64
}

// Exists reports whether anything was found.
func (f *Found) Exists() bool { return f.Own != nil || f.Mirrored != nil }

func (f *Found) typeOf() *schema.Type {
	if f.Own != nil {
		return f.Own.Type()
	}
	return f.Mirrored.Type
}

// Shows reports whether queries find an entity of this group.
func (w *Watcher) Shows(e *entity.Entity) bool {
	return !e.Gone() && !e.Parked && !w.store.OnOtherMap(e) && !e.Withheld()
}

func (w *Watcher) showsCopy(e *mirror.Entity) bool {
	return e.Home.Map == w.onMap && !e.Parked && w.store.Get(e.ID) == nil
}

// Near appends the entities of a type in a region, nearest to its start first. Entities that are equally near go by id,
// so that the order does not show where the borders lie. With a call, Near goes by where the caller saw the entities.
// The region must be within Reach, unless the map's own grain holds the type. On a looping map, an entity comes
// once for each of its images in the region.
func (w *Watcher) Near(found []Found, typ *schema.Type, region spatial.Region, asSeen *logic.Call) ([]Found, *entity.Obstacle) {
	w.follow()
	rewinds := asSeen != nil && !asSeen.SeenAt.IsZero() && asSeen.SeenAt.Before(w.k.Now)
	if rewinds && w.copies.history == nil {
		// The snapshots so far came without the neighbours' recent moves.
		w.copies.history = w.store.History
		w.mirror.Reload()
		w.forgetCoverage()
		w.send()
	}
	if obstacle := earlier(w.require(typ, region), w.requireType(typ)); obstacle != nil {
		return found, obstacle
	}
	start := len(found)
	found, obstacle := w.appendPresent(found, typ, region)
	if rewinds && obstacle == nil {
		found, obstacle = w.rewind(found, start, typ, region, asSeen.SeenAt)
	}
	if rewinds && obstacle == nil {
		found, obstacle = w.applySightings(found, start, typ, region, asSeen)
	}
	if w.store.Map.Geometry.Loops() {
		found = w.toImages(found, start, region)
	}
	added := found[start:]
	for i := range added {
		added[i].Distance = spatial.Distance(region.From, added[i].At)
	}
	slices.SortFunc(added, func(a, b Found) int {
		if a.Distance != b.Distance {
			return cmp.Compare(a.Distance, b.Distance)
		}
		return cmp.Compare(a.ID, b.ID)
	})
	return found, obstacle
}

// toImages puts what has been found, from found[start] on, where the region has it. See spatial.Region.AppendImages.
func (w *Watcher) toImages(found []Found, start int, region spatial.Region) []Found {
	end := len(found)
	var buffer [4]spatial.Point
	for _, f := range found[start:end] {
		for _, f.At = range region.AppendImages(buffer[:0], &w.store.Map.Geometry, f.At) {
			found = append(found, f)
		}
	}
	return slices.Delete(found, start, end)
}

func (w *Watcher) appendPresent(found []Found, typ *schema.Type, region spatial.Region) ([]Found, *entity.Obstacle) {
	table, geometry := w.store.TableOf(typ.Name), &w.store.Map.Geometry
	w.matches = table.Positions().AppendTouchingOn(w.matches[:0], geometry, region)
	start := len(found)
	// Loads in a tight loop wait for memory together, so all the entities are fetched before any is judged.
	for _, match := range w.matches {
		e := table.All[match.Number]
		found = append(found, Found{Own: e, ID: e.ID, At: match.Centre})
	}
	found = deleteFrom(found, start, func(f Found) bool { return !w.Shows(f.Own) })

	if mirrored := &w.copies.byType[typ.Index]; len(mirrored.all) > 0 {
		w.matches = mirrored.positions().AppendTouchingOn(w.matches[:0], geometry, region)
		for _, match := range w.matches {
			if e := mirrored.all[match.Number]; w.showsCopy(e) {
				found = append(found, Found{Mirrored: e, ID: e.ID, At: match.Centre})
			}
		}
	}
	for _, e := range w.departures[typ.Index] {
		if !region.HoldsImage(geometry, e.Metres()) {
			continue
		}
		stands, obstacle := w.standsFor(e)
		if obstacle != nil {
			return found, obstacle
		}
		if stands {
			found = append(found, Found{Own: e, ID: e.ID, At: e.Metres()})
		}
	}
	return found, nil
}

func deleteFrom(found []Found, start int, unwanted func(Found) bool) []Found {
	return found[:start+len(slices.DeleteFunc(found[start:], unwanted))]
}

// rewind turns what is in a region, from found[start] on, into what was in the region at a time.
func (w *Watcher) rewind(found []Found, start int, typ *schema.Type, region spatial.Region, then time.Time) ([]Found, *entity.Obstacle) {
	past := w.store.History.At(then, w.store.Map.Side(0)/2)
	found = deleteFrom(found, start, func(f Found) bool {
		_, moved := past.PositionOf(f.ID)
		return moved
	})
	for _, mover := range past.MoversIn(typ, region) {
		f, obstacle := w.known(mover.ID)
		if !f.Exists() && obstacle == nil {
			// The entity has been destroyed, or has gone further than the groups that the region needs.
			obstacle = w.require(typ, spatial.Sphere(mover.Last, 0))
		}
		if obstacle != nil {
			return found, obstacle
		}
		if f.Exists() {
			f.At = mover.Then
			found = append(found, f)
		}
	}
	return found, nil
}

// known returns the latest word of an entity, without asking whether that is current.
func (w *Watcher) known(id uint64) (Found, *entity.Obstacle) {
	if e := w.store.Get(id); e != nil && w.Shows(e) {
		return Found{Own: e, ID: id, At: e.Metres()}, nil
	}
	if e := w.mirror.Entity(id); e != nil && w.showsCopy(e) {
		return Found{Mirrored: e, ID: id, At: e.Metres()}, nil
	}
	if w.store.Tombstones.Get(id) == nil {
		return Found{}, nil
	}
	for _, list := range w.departures {
		for _, e := range list {
			if e.ID != id {
				continue
			}
			stands, obstacle := w.standsFor(e)
			if obstacle != nil {
				return Found{}, obstacle
			}
			if stands {
				return Found{Own: e, ID: id, At: e.Metres()}, nil
			}
		}
	}
	return Found{}, nil
}

// Find looks for an entity that is not in this group. It finds at least all that a viewer in this group would see.
func (w *Watcher) Find(id uint64) (Found, *entity.Obstacle) {
	if t := w.store.Tombstones.Get(id); id == 0 || t != nil && t.GetMovedTo() == "" {
		return Found{}, nil
	}
	w.follow()
	f, obstacle := w.known(id)
	switch {
	case obstacle != nil:
		return f, obstacle
	case f.Exists():
		if f.Mirrored != nil && f.Mirrored.Home.Key.Kind == space.MapGrain {
			// The copy is kept current for as long as it is held, so this only keeps it held.
			_ = w.requireIfOnMap(id)
		}
		return f, w.require(f.typeOf(), spatial.Sphere(f.At, 0))
	default:
		return f, earlier(w.requireView(), w.requireIfOnMap(id))
	}
}
