package neighbours

import (
	"math"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/space"
)

// During a hand-over an entity is in neither group, and afterwards both may speak of it. A query must still find the
// entity exactly once. There are three cases:
//
//   - The entity comes here. The source's copy stands for it until it arrives, and is then dropped.
//   - The entity leaves from here. It stands for itself, as a departure, until the mirror hears from the target.
//   - The entity goes between two neighbours. The mirror sees to that if it held the entity before. If it did not, the
//     target's snapshot may be from before the arrival and the source's from after it, so the target is asked again.

// transitLasts is more than a hand-over takes, and more than the target's next delta takes after that.
const transitLasts = time.Second

type transits struct {
	// departures is indexed as the schema's types are. It may hold entities that no longer stand for anything.
	departures [][]*entity.Entity
	arrivals   []*arrival
}

// arrival is an entity of which a snapshot has said only that it has gone to another neighbour.
type arrival struct {
	*nodepb.Gone
	target  space.Key
	heardAt time.Time
	// probe is zero until the target has been asked.
	probe uint64
}

// Arrived drops the source's copy of an entity that has come here.
func (w *Watcher) Arrived(e *entity.Entity) {
	if w.following != nil {
		w.mirror.SetTime(w.k.Now)
		w.mirror.Supersede(e.ID, uint64(e.Generation))
	}
}

// dropStaleCopies drops what a delta has just said of entities that have been here since.
func (w *Watcher) dropStaleCopies() {
	for _, id := range w.copies.added {
		if e := w.store.Get(id); e != nil {
			w.mirror.Supersede(id, uint64(e.Generation))
		} else if t := w.store.Tombstones.Get(id); t != nil && t.GetMovedTo() == "" {
			w.mirror.Supersede(id, math.MaxUint64)
		} else if t != nil {
			w.mirror.Supersede(id, t.GetGeneration()+1)
		}
	}
	w.copies.added = w.copies.added[:0]
}

// startDepartures notes the entities that are leaving now, and has the store report those that leave later.
func (w *Watcher) startDepartures() {
	for letter := range w.k.PendingLetters() {
		for _, sent := range letter.GetHandover().GetEntities() {
			if !sent.GetWhole() || w.store.Tombstones.OfHandover(sent) == nil {
				continue
			}
			e, err := w.store.InLetter(sent)
			if err == nil {
				e.MutableExtra().BoundFor = letter.GetTo()
				w.noteDeparture(e)
			}
		}
	}
	w.store.OnRemove = w.noteDeparture
}

func (w *Watcher) noteDeparture(e *entity.Entity) {
	if e.Extra().BoundFor == "" || e.Table.Foreign || e.Parked || e.Extra().AwaitsSpawnHooks {
		return
	}
	target, err := space.ParseKey(e.Extra().BoundFor)
	if err == nil && target.Map == w.k.Key.Map {
		w.departures[e.Type().Index] = append(w.departures[e.Type().Index], e)
	}
}

// tombstoneOf returns the tombstone of a departure, or nil if there is later word of the entity.
func (w *Watcher) tombstoneOf(departed *entity.Entity) *entity.Tombstone {
	t, generation := w.store.Tombstones.Get(departed.ID), uint64(departed.Generation)
	if t == nil || t.GetMovedTo() == "" || t.GetGeneration() != generation || w.mirror.HeardAfter(departed.ID, generation) {
		return nil
	}
	if t.Reported && w.k.Now.Sub(t.At) > transitLasts {
		return nil
	}
	return t
}

// standsFor reports whether a departure is the latest word of its entity. While the hand-over is overdue nobody here
// can tell: the target may have taken the entity long ago, and have lost only its acknowledgement.
func (w *Watcher) standsFor(departed *entity.Entity) (bool, *entity.Obstacle) {
	t := w.tombstoneOf(departed)
	switch {
	case t == nil:
		return false, nil
	case !t.Reported && w.k.Now.Sub(t.LeftAt) > transitLasts:
		return false, waitFor(t.GetMovedTo(), t.At)
	default:
		return true, nil
	}
}

func (w *Watcher) sweepDepartures() {
	for i, list := range w.departures {
		w.departures[i] = slices.DeleteFunc(list, func(e *entity.Entity) bool { return w.tombstoneOf(e) == nil })
	}
}

func (w *Watcher) noteArrivals(page *nodepb.Delta) {
	for _, gone := range page.GetGone() {
		target, err := space.ParseKey(gone.GetMovedTo())
		if err == nil && target.Map == w.k.Key.Map && target != w.k.Key && w.mirror.Entity(gone.GetId()) == nil {
			w.arrivals = append(w.arrivals, &arrival{Gone: gone, target: target, heardAt: w.k.Now})
		}
	}
}

// requireArrivals is for an area whose groups are all live.
func (w *Watcher) requireArrivals(a area) (obstacle *entity.Obstacle) {
	var asked map[space.Key]uint64
	w.arrivals = slices.DeleteFunc(w.arrivals, func(coming *arrival) bool {
		target := coming.target
		switch {
		case w.mirror.HeardAfter(coming.GetId(), coming.GetGeneration()):
			return true
		case target.Kind != space.CellGrain || target.Tier != a.tier || !a.Contains(target.Cell):
			return false
		case coming.probe != 0 && w.onMap.Answered(target, coming.probe):
			return true
		case coming.probe == 0:
			if asked == nil {
				asked = map[space.Key]uint64{}
			}
			if asked[target] == 0 {
				asked[target] = w.onMap.Ask(target)
			}
			coming.probe = asked[target]
		}
		obstacle = earlier(obstacle, waitFor(coming.GetMovedTo(), coming.heardAt))
		return false
	})
	return obstacle
}
