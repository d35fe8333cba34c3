package group

import (
	"runtime/debug"
	"time"

	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// maxNesting bounds hooks that set off hooks.
const maxNesting = 16

// ending is how a rule ended. Unless it stood, all that it did has been undone.
type ending uint8

const (
	panicked ending = iota
	stood
	// refused is a handler that returned an error.
	refused
	// lookedAbroad is a rule that looked around on another map than the group's, which it cannot see.
	lookedAbroad
	// heldBack is a rule that was not run, because it has blocked the group or killed its shards.
	heldBack
)

// runRule runs game logic for an entity, which may be nil, whole or not at all. The logic reports
// whether it means to stand.
func (g *Group) runRule(name string, it *item, run func() bool) ending {
	if g.k.Rules.Holds(name) {
		return heldBack
	}
	g.k.Rules.Enter(name)
	defer g.k.Rules.Leave()
	outerMap := g.play.mapName
	g.play.mapName = g.mapOf(it)
	start := g.begin()
	end := g.callRule(name, it, run)
	g.play.mapName = outerMap
	if end == stood {
		g.commit()
	} else {
		g.rollBack(start)
	}
	return end
}

// callRule catches a panic of the game's code. Nothing of Ambit's own that follows a rule may run under
// it: a panic in a hand-over must end the activation, and not be stored.
func (g *Group) callRule(name string, it *item, run func() bool) (end ending) {
	defer func() {
		if end != panicked {
			return
		}
		cause := recover()
		if cause == errLooksAbroad && name == spawnHook { //nolint:errorlint // It is the very value of the panic.
			end = lookedAbroad
			return
		}
		g.logPanic(name, it, cause)
	}()
	if g.undo.depth > maxNesting {
		panic("hooks set each other off without end")
	}
	if run() {
		return stood
	}
	return refused
}

func (g *Group) runHook(hook logic.Rule, it *item) ending {
	return g.runRule(hook.Name, it, func() bool {
		hook.Run((*scope)(g), (*local)(it))
		return true
	})
}

// runSystem runs a system for each awake entity of a type. Each run stands or is undone alone.
func (g *Group) runSystem(a *array, system logic.Rule) {
	if len(a.awake) == 0 || g.k.Rules.Holds(system.Name) {
		return
	}
	g.k.Rules.Enter(system.Name)
	defer g.k.Rules.Leave()
	p := &g.play
	p.turn = append(p.turn[:0], a.awake...)
	warm(p.turn)
	for next := 0; next < len(p.turn); {
		next = g.runSystemFrom(system, next)
	}
	clear(p.turn)
}

// runSystemFrom is runRule for a list of entities, at the cost of one deferred call. It returns where
// to go on after a panic.
func (g *Group) runSystemFrom(system logic.Rule, first int) (next int) {
	p := &g.play
	var running *item
	var start savepoint
	defer func() {
		if running != nil {
			g.logPanic(system.Name, running, recover())
			g.rollBack(start)
		}
	}()
	for next = first; next < len(p.turn); {
		it := p.turn[next]
		next++
		// One that has just been handed over may have had this tick already.
		if it.awakeIndex == 0 || it.peek().plans.GetTick() >= p.tick {
			continue
		}
		start = g.begin()
		running = it
		system.Run((*scope)(g), (*local)(it))
		running = nil
		g.commit()
		g.depart()
	}
	return next
}

func (g *Group) logPanic(rule string, it *item, cause any) {
	g.stats.Panics++
	if !g.mayLog(rule) {
		return
	}
	entity := ""
	if it != nil {
		entity = it.typ().Name + " " + schema.FormatID(it.id)
	}
	g.k.Log.Error("game logic panicked, and what it did was undone",
		"system", rule, "entity", entity, "group", g.k.Name, "panic", cause, "stack", string(debug.Stack()))
}

// mayLog keeps something that goes wrong in every tick from flooding the log.
func (g *Group) mayLog(subject string) bool {
	if g.k.Now.Sub(g.play.loggedAt[subject]) < logic.PanicLogEvery {
		return false
	}
	if g.play.loggedAt == nil {
		g.play.loggedAt = map[string]time.Time{}
	}
	g.play.loggedAt[subject] = g.k.Now
	return true
}
