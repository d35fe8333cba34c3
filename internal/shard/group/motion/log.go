// Package motion remembers how entities have moved in the last second, so that a rule can judge a shot by what the
// shooter saw. It goes by ids, so what it knows of an entity outlasts a hand-over. It changes no entity.
//
// The very first shot needs positions from before anyone asked for them, and most groups are never asked. So a move
// costs only an entry in a log. Paths, and an index of them, are made from the log when they are wanted.
package motion

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// History is the recent moves of a group's entities, and of those neighbours' entities that Add is told of.
type History struct {
	k        *grain.Kernel
	geometry schema.Geometry
	// Recording says whether the group's moves are to be logged.
	Recording bool

	// log is oldest first. A move at the time openedAt belongs in its last element.
	log      []tickLog
	openedAt time.Time
	inTick   bool

	paths map[uint64]*Path
	// byType is indexed as the schema's types are.
	byType  []typePaths
	sweptAt int64
}

// tickLog is the moves that one tick shows to viewers. The first read of them are in the paths already.
type tickLog struct {
	tick  int64
	moves []move
	read  int
}

// move holds no pointer, so the garbage collector passes the log by.
type move struct {
	id        uint64
	typeIndex int
	from, to  schema.Steps
}

// New returns an empty history, which records if the game's logic takes calls or inputs.
func New(k *grain.Kernel) *History {
	return &History{k: k, geometry: k.World.Schema.Geometry(k.Key.Map), Recording: k.World.Logic.HearsPlayers()}
}

// SetInTick says whether a tick's rules are running. Their moves are shown in that tick, and any others in the next.
func (h *History) SetInTick(inTick bool) { h.inTick, h.openedAt = inTick, time.Time{} }

// Record logs a move of one of the group's entities.
func (h *History) Record(id uint64, typ *schema.Type, from, to schema.Steps) {
	if h.openedAt != h.k.Now { // Equal costs more, and a false difference costs only a call.
		h.open()
	}
	last := &h.log[len(h.log)-1]
	last.moves = append(last.moves, move{id, typ.Index, from, to})
}

func (h *History) open() {
	h.openedAt = h.k.Now
	tick := h.k.World.TickAt(h.k.Now)
	if !h.inTick {
		tick++
	}
	if last := len(h.log) - 1; last >= 0 && h.log[last].tick >= tick {
		// Moves that came just before a late tick are shown in that tick after all.
		h.log[last].tick = tick
		return
	}
	var reused []move
	for oldest := h.oldestTick(); len(h.log) > 0 && h.log[0].tick < oldest; {
		reused, h.log = h.log[0].moves[:0], slices.Delete(h.log, 0, 1)
	}
	h.log = append(h.log, tickLog{tick: tick, moves: reused})
}

// oldestTick returns the first tick whose moves still matter.
func (h *History) oldestTick() int64 { return h.k.World.TickAt(h.k.Now.Add(-logic.LagWindow)) - maxGap }

// readLog brings the paths up to date.
func (h *History) readLog() {
	oldest, types := h.oldestTick(), h.k.World.Schema.Types
	for i := range h.log {
		logged := &h.log[i]
		if logged.tick >= oldest {
			for _, m := range logged.moves[logged.read:] {
				h.Add(m.id, types[m.typeIndex], logged.tick, m.from, m.to)
			}
		}
		logged.read = len(logged.moves)
	}
}

// ClockStepped forgets everything, since the ticks are from the old clock.
func (h *History) ClockStepped() { *h = History{k: h.k, geometry: h.geometry, Recording: h.Recording} }
