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
//     If the target has taken the entity and says nothing for a while, the target is asked.
//   - The entity goes between two neighbours. The mirror's copy stands for it. But there may be no copy: the target's
//     snapshot may be from before the arrival and the source's from after it, or the target may not be known to be
//     occupied. The target is then asked again.

// transitLasts is more than a hand-over takes, and more than the target's next delta takes after that.
const transitLasts = time.Second

type transits struct {
	// departures is indexed as the schema's types are. It may hold entities that no longer stand for anything.
	departures [][]*entity.Entity
	arrivals   []*arrival
}

// arrival is an entity of which it is known only that it has left for another group.
type arrival struct {
	id, generation uint64
	source, target space.Key
	heardAt        time.Time
	// overdue is set while the source has no acknowledgement. The target may then have the entity or not.
	overdue bool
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
		w.departures[i] = slices.DeleteFunc(list, func(e *entity.Entity) bool {
			t := w.tombstoneOf(e)
			stale := t != nil && t.Reported && w.k.Now.Sub(t.At) > transitLasts
			if stale {
				w.noteArrival(&arrival{id: e.ID, generation: t.GetGeneration(), source: w.k.Key}, t.GetMovedTo())
				w.forgetCoverage()
			}
			return t == nil || stale
		})
	}
}

// noteArrivals is for a delta that the mirror has just taken.
func (w *Watcher) noteArrivals(source space.Key, delta *nodepb.Delta) {
	isPage := delta.GetKind() == nodepb.DeltaKind_DELTA_KIND_SNAPSHOT
	if isPage {
		for _, a := range w.arrivals {
			// If the hand-over is still overdue, the page says so again.
			if a.overdue && a.source == source && a.id >= delta.GetFromId() && (delta.GetNextId() == 0 || a.id < delta.GetNextId()) {
				a.overdue, a.heardAt = false, w.k.Now
			}
		}
		for _, left := range delta.GetDeparted() {
			header := left.GetHeader()
			w.noteArrival(&arrival{id: left.GetId(), generation: header.GetGeneration(), source: source, overdue: true}, header.GetBoundFor())
		}
	}
	for _, gone := range delta.GetGone() {
		if gone.GetMovedTo() != "" {
			w.noteArrival(&arrival{id: gone.GetId(), generation: gone.GetGeneration(), source: source}, gone.GetMovedTo())
		}
	}
	for _, a := range w.arrivals {
		ends := func(gone *nodepb.Gone) bool { return gone.GetId() == a.id && gone.GetGeneration() >= a.generation }
		if a.overdue && slices.ContainsFunc(delta.GetGone(), ends) {
			a.overdue, a.heardAt = false, w.k.Now
		}
	}
}

func (w *Watcher) noteArrival(a *arrival, target string) {
	key, err := space.ParseKey(target)
	if err != nil || key.Map != w.k.Key.Map {
		return
	}
	a.target, a.heardAt = key, w.k.Now
	// The mirror keeps an entity until its target speaks, but only if it follows that target.
	_, live := w.onMap.Live(key)
	if kept := live && w.mirror.Entity(a.id) != nil; !kept && !w.hasArrived(a) {
		w.arrivals = append(w.arrivals, a)
	}
}

// sweepArrivals drops the arrivals that no query has asked about. A query trusts no copy from before staleAfter.
func (w *Watcher) sweepArrivals() {
	w.arrivals = slices.DeleteFunc(w.arrivals, func(a *arrival) bool {
		switch {
		case w.hasArrived(a):
			return true
		case a.overdue:
			return w.followed[a.source] == nil
		case a.probe != 0 && w.followed[a.target] != nil:
			return false
		default:
			return w.k.Now.Sub(a.heardAt) > staleAfter
		}
	})
}

// hasArrived reports whether the group has all the word of an entity that its target can give.
func (w *Watcher) hasArrived(a *arrival) bool {
	switch t := w.store.Tombstones.Get(a.id); {
	case w.store.Get(a.id) != nil, t != nil && (t.GetMovedTo() == "" || t.GetGeneration() > a.generation):
		return true
	case w.mirror.HeardAfter(a.id, a.generation):
		return true
	default:
		return !a.overdue && (a.target == w.k.Key || a.probe != 0 && w.onMap.Answered(a.target, a.probe))
	}
}

// requireArrivals is for an area whose groups are all live.
func (w *Watcher) requireArrivals(looked area) (obstacle *entity.Obstacle) {
	grid := w.store.Map.Grid.Tier(looked.tier)
	for i, a := range w.arrivals {
		elsewhere := a.target.Kind == space.CellGrain && (a.target.Tier != looked.tier || !grid.Contains(looked.Box, a.target.Cell))
		if elsewhere || w.mirror.Entity(a.id) != nil || w.hasArrived(a) {
			continue
		}
		if a.probe == 0 && !a.overdue {
			probe := w.onMap.Ask(a.target)
			for _, other := range w.arrivals[i:] {
				if other.target == a.target && other.probe == 0 && !other.overdue {
					other.probe = probe
				}
			}
		}
		obstacle = earlier(obstacle, waitFor(a.target.String(), a.heardAt))
	}
	return obstacle
}
