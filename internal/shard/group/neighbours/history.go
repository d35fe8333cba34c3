package neighbours

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Lag compensation asks where entities were when a player saw them. So the recent positions of lag-compensated
// types are kept, both for this group's entities and for its neighbours'. All times here are Unix microseconds.

type sample struct {
	time int64
	at   [3]float64
}

// path is where one entity lately was.
type path struct {
	samples []sample
	// seen is the last time at which the entity was here or in a neighbour.
	seen int64
}

// PositionAt returns where an entity was at a time, or its present position if nothing older is known.
func (w *Watcher) PositionAt(id uint64, when time.Time, present [3]float64) [3]float64 {
	then := max(when.UnixMicro(), w.k.Now.Add(-logic.LagWindow).UnixMicro())
	p := w.history[id]
	if p == nil || then >= p.samples[len(p.samples)-1].time {
		return present
	}
	next := slices.IndexFunc(p.samples, func(s sample) bool { return s.time > then })
	if next == 0 {
		return p.samples[0].at
	}
	before, after := p.samples[next-1], p.samples[next]
	share := float64(then-before.time) / float64(after.time-before.time)
	for axis := range before.at {
		before.at[axis] += share * (after.at[axis] - before.at[axis])
	}
	return before.at
}

// RecordPositions notes where entities are in a tick. It follows all neighbours, since a path must have begun before
// anyone asks for it.
func (w *Watcher) RecordPositions(tick int64) {
	world, key := w.k.World, w.k.Key
	now := world.TickStart(tick).UnixMicro()
	for _, typ := range world.Schema.Types {
		if !world.Logic.Of(typ).LagCompensated {
			continue
		}
		if key.Kind == space.CellGrain && world.Due(tick, 2) {
			side := w.store.Map.Side(key.Tier)
			var centre [3]float64
			for axis := range centre {
				centre[axis] = (float64(key.Cell[axis]) + 0.5) * side
			}
			w.Follow(typ, centre, side/2)
		}
		for _, e := range w.store.TableOf(typ.Name).All {
			w.record(e.ID, now, sample{now, e.Metres()})
		}
		for e := range w.OfType(typ) {
			movedAt := world.TickStart(world.TickAt(time.UnixMicro(e.MovedAt + 1)))
			w.record(e.ID, now, sample{movedAt.UnixMicro(), e.Metres()})
		}
	}
	if world.Due(tick, 1) {
		maps.DeleteFunc(w.history, func(_ uint64, p *path) bool { return now-p.seen > logic.LagWindow.Microseconds() })
	}
}

func (w *Watcher) record(id uint64, now int64, newest sample) {
	p := w.history[id]
	if p == nil {
		p = &path{samples: []sample{newest}}
		w.history[id] = p
	}
	p.seen = now
	last := p.samples[len(p.samples)-1]
	if last.at == newest.at || newest.time <= last.time {
		return
	}
	if tickLength := time.Second.Microseconds() / int64(w.k.World.TickRate); newest.time-last.time > 2*tickLength {
		// The entity stood still until just before this.
		p.samples = append(p.samples, sample{newest.time - tickLength, last.at})
	}
	p.samples = append(p.samples, newest)
	for len(p.samples) > 2 && now-p.samples[1].time > logic.LagWindow.Microseconds() {
		p.samples = p.samples[1:]
	}
}

// ClockStepped forgets the paths, whose times are from the old clock.
func (w *Watcher) ClockStepped() { clear(w.history) }
