package group

import (
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// play is the state of a group's game logic.
type play struct {
	// tick is the last in which logic ran, and tickAt when it next will, or zero.
	tick   int64
	tickAt time.Time
	// watchedUntil is how long the last question from a gateway keeps the logic running.
	watchedUntil time.Time

	timers timerQueue
	// timersKept is how long the queue was when its stale entries were last dropped.
	timersKept int
	// steered holds the entities that have inputs waiting.
	steered []*item
	// turn is the entities of the system under way. The list that it was copied from may change meanwhile.
	turn []*item
	// departures waits until no rule is running, since one may still be writing to the entity.
	departures []*item

	// mapName is the map of the rule that is running, if that is not a system.
	mapName string
	// announced is the player whose hooks are running, and lastSpawned the last that they have made for it.
	announced   string
	lastSpawned uint64
	loggedAt    map[string]time.Time

	neighbours neighbours
	trails     trails
	errands    errands
	promises   promises
	served     servedCalls
}

// enlist puts an entity on its type's list of those that systems run for, or takes it off.
func (g *Group) enlist(it *item) {
	a := it.array
	wanted := a.rules.Ticks() && !it.gone && !it.asleep && !it.parked
	switch {
	case wanted && it.awakeIndex == 0:
		a.awake = append(a.awake, it)
		it.awakeIndex = int32(len(a.awake))
	case !wanted && it.awakeIndex != 0:
		last := a.awake[len(a.awake)-1]
		a.awake[it.awakeIndex-1], last.awakeIndex = last, it.awakeIndex
		a.awake[len(a.awake)-1] = nil
		a.awake, it.awakeIndex = a.awake[:len(a.awake)-1], 0
	}
}

func (g *Group) playing() bool {
	return g.rules.AlwaysOn || g.k.Now.Before(g.play.watchedUntil)
}

// nextPlay returns the first tick that game logic needs, or zero.
func (g *Group) nextPlay() int64 {
	w, p := g.k.World, &g.play
	next := max(p.tick, w.TickAt(g.k.Now)) + 1
	busy := len(p.steered) > 0
	if !g.playing() && !busy {
		return 0
	}
	for _, a := range g.arrays {
		// A handler may ask for the trails of a neighbour's entities.
		busy = busy || len(a.awake) > 0 || len(a.items) > 0 && (a.rules.LagCompensated || w.Logic.LagCompensated && len(a.rules.Handlers) > 0)
	}
	switch {
	case busy:
		return next
	case len(p.timers) > 0:
		return max(next, w.TickAt(time.UnixMicro(p.timers[0].due-1))+1)
	default:
		return 0
	}
}

// advancePlay runs a tick of game logic if one is due. A tick that comes late is not made up for, so
// an overrun never snowballs.
func (g *Group) advancePlay() time.Time {
	w, p := g.k.World, &g.play
	if w.Logic == nil {
		return g.advanceErrands()
	}
	if !p.tickAt.IsZero() && !g.k.Now.Before(p.tickAt) && g.k.EnsureActive() {
		p.tick = w.TickAt(g.k.Now)
		g.stats.SkippedTicks += uint64(p.tick - w.TickAt(p.tickAt))
		g.playTick()
		// What the tick has changed goes out with it.
		g.tickAt = g.k.Now
	}
	g.depart()
	p.tickAt = time.Time{}
	if next := g.nextPlay(); next != 0 {
		p.tickAt = w.TickStart(next)
	}
	return deadline.Earliest(p.tickAt, g.advanceNeighbours(), g.advanceErrands())
}

func (g *Group) playTick() {
	g.steer()
	g.depart()
	if !g.playing() {
		return
	}
	g.fireTimers()
	w, p := g.k.World, &g.play
	for i := 0; i < len(g.arrays); i++ { //nolint:intrange // A rule may spawn the first entity of another type.
		a := g.arrays[i]
		for _, system := range a.rules.Systems {
			if system.Rate == 0 || w.Due(p.tick, system.Rate) {
				g.runSystem(a, system)
			}
		}
		if len(a.rules.Validators) > 0 && w.Due(p.tick, w.ValidationRate) {
			g.runSystem(a, logic.Rule{Name: "validator of " + a.typ.Name, Run: g.validate})
		}
	}
	g.extendTrails()
}
