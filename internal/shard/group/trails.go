package group

import (
	"maps"
	"time"

	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/space"
)

type footprint struct {
	// time is in Unix microseconds.
	time int64
	at   [3]float64
}

type trail struct {
	prints []footprint
	// seen is the last time at which the entity was here or next door.
	seen int64
}

// trails holds where entities lately were, for lag compensation. It goes by id, so a trail outlasts
// a hand-over between this group and a neighbour.
type trails struct {
	byID map[uint64]*trail
}

// at returns where an entity was at a time, or where it is if nothing older is known.
func (ts *trails) at(id uint64, then int64, now [3]float64) [3]float64 {
	t := ts.byID[id]
	if t == nil || then >= t.prints[len(t.prints)-1].time {
		return now
	}
	before := t.prints[0]
	for _, after := range t.prints[1:] {
		if after.time > then && then > before.time {
			share := float64(then-before.time) / float64(after.time-before.time)
			for axis := range before.at {
				before.at[axis] += share * (after.at[axis] - before.at[axis])
			}
		}
		if after.time > then {
			break
		}
		before = after
	}
	return before.at
}

func (ts *trails) extend(id uint64, now, moved, tick int64, at [3]float64) {
	t := ts.byID[id]
	if t == nil {
		t = &trail{prints: []footprint{{moved, at}}}
		ts.byID[id] = t
	}
	t.seen = now
	last := t.prints[len(t.prints)-1]
	if last.at == at || moved <= last.time {
		return
	}
	if moved-last.time > 2*tick {
		// It stood still until just before this.
		t.prints = append(t.prints, footprint{moved - tick, last.at})
	}
	t.prints = append(t.prints, footprint{moved, at})
	for len(t.prints) > 2 && now-t.prints[1].time > logic.LagWindow.Microseconds() {
		t.prints = t.prints[1:]
	}
}

// extendTrails follows all neighbours, since a trail must have begun before anyone asks for it.
func (g *Group) extendTrails() {
	w, ts := g.k.World, &g.play.trails
	now, tick := w.TickStart(g.play.tick).UnixMicro(), (*scope)(g).TickLength().Microseconds()
	for _, typ := range w.Schema.Types {
		if !w.Logic.Of(typ).LagCompensated {
			continue
		}
		if ts.byID == nil {
			ts.byID = map[uint64]*trail{}
		}
		if key, side := g.k.Key, g.rules.Side(g.k.Key.Tier); key.Kind == space.CellGrain && w.Due(g.play.tick, 2) {
			g.read(typ, [3]float64{(float64(key.Cell[0]) + 0.5) * side, (float64(key.Cell[1]) + 0.5) * side, (float64(key.Cell[2]) + 0.5) * side}, side/2)
		}
		for _, it := range g.arrayOf(typ.Name).items {
			ts.extend(it.id, now, now, tick, it.metres())
		}
		for e := range g.neighboursOf(typ) {
			ts.extend(e.ID, now, w.TickStart(w.TickAt(time.UnixMicro(e.MovedAt+1))).UnixMicro(), tick, e.Metres())
		}
	}
	if w.Due(g.play.tick, 1) {
		maps.DeleteFunc(ts.byID, func(_ uint64, t *trail) bool { return now-t.seen > logic.LagWindow.Microseconds() })
	}
}
