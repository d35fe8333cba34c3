package rules

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A rule that is obstructed has been undone, and must run again. A command is repeated by its sender, and a promise
// by its queue. This file repeats the rest, in each tick: systems, validators, timers and OnSpawn hooks.

const (
	// maxBehind bounds the time for which an entity's systems are made up.
	maxBehind = 3 * time.Second
	// maxCatchUp is how many ticks an entity's systems make up in one.
	maxCatchUp = 8
)

// reruns is the entities that have rules to run again. It may still hold some that have left.
type reruns struct {
	// withheld entities await OnSpawn, and those that are behind have missed runs of their systems.
	withheld, behind []*entity.Entity
}

// noteObstacle names the innermost rule that an obstacle has stopped, and logs that rule if it has waited too long.
func (r *Runtime) noteObstacle(rule string, e *entity.Entity) {
	obstacle := r.Store.Undo.Obstacle()
	if obstacle.Rule != "" {
		return
	}
	obstacle.Rule = rule
	r.Store.Watches.NoteText(nodepb.LineWait, obstacle)
	if !obstacle.Overdue(r.k.Now) || r.k.Now.Sub(r.loggedAt[rule]) < logic.PanicLogEvery {
		return
	}
	r.loggedAt[rule] = r.k.Now
	which := ""
	if e != nil {
		which = e.Type().Name + " " + schema.FormatID(e.ID)
	}
	r.k.Log.Warn("game logic has waited too long, and what it did was undone",
		"system", rule, "entity", which, "group", r.k.Name, "cause", obstacle.Cause)
}

func (r *Runtime) rerunSpawnHooks() {
	withheld := r.withheld
	r.withheld = nil
	for _, e := range withheld {
		r.ResumeSpawnHooks(e)
		r.Handovers.SendDepartures()
	}
}

// systemOf returns a type's system by its place in their order, and whether a tick runs it. The validators come last.
func (r *Runtime) systemOf(table *entity.Table, place int, tick int64) (_ logic.Rule, due bool) {
	w := r.k.World
	if place < len(table.Rules.Systems) {
		system := table.Rules.Systems[place]
		return system, system.Rate == 0 || w.Due(tick, system.Rate)
	}
	if len(table.Rules.Validators) == 0 || !w.Due(tick, w.ValidationRate) && tick != anyTick {
		return logic.Rule{}, false
	}
	return logic.Rule{Name: "validator of " + table.Type.Name, Run: r.validate}, true
}

// anyTick has systemOf return a system whatever its rate.
const anyTick = -1

// fallBehind stops all of an entity's systems at one that is obstructed. If the later ones went on, a bullet whose
// check for hits is waiting would fly through its target.
func (r *Runtime) fallBehind(e *entity.Entity, tick int64, place int) {
	state := e.MutableLogic()
	state.Tick, state.ResumeTick, state.ResumeSystem = r.tick, tick, uint32(place+1)
	r.Store.TouchStored(e)
	r.behind = append(r.behind, e)
}

// ResumeSystems takes up an entity that has arrived, or been restored. Its systems may have runs to make up.
func (r *Runtime) ResumeSystems(e *entity.Entity) {
	r.Neighbours.Arrived(e)
	if e.Extra().Logic.GetResumeTick() != 0 && r.k.World.Logic != nil {
		r.behind = append(r.behind, e)
	}
}

func (r *Runtime) catchUp() {
	if len(r.behind) == 0 {
		return
	}
	behind := slices.Clone(r.behind)
	r.behind = slices.Delete(r.behind, 0, len(r.behind))
	for _, e := range behind {
		if !e.Gone() {
			r.catchUpWith(e)
		}
	}
}

// catchUpWith runs an entity's systems for the ticks that they have missed, and for the present one.
func (r *Runtime) catchUpWith(e *entity.Entity) {
	w, state := r.k.World, e.MutableLogic()
	tick, stopped := state.GetResumeTick(), int(state.GetResumeSystem())-1
	if tick > r.tick || r.k.Now.Sub(w.TickStart(tick)) > maxBehind {
		tick = r.tick
	}
	// The entity's Tick keeps this tick's ordinary runs away from the entity.
	state.Tick, state.ResumeTick, state.ResumeSystem = r.tick, 0, 0
	r.Store.TouchStored(e)
	for last := min(r.tick, tick+maxCatchUp-1); tick <= last; tick++ {
		for place := max(stopped, 0); place <= len(e.Table.Rules.Systems) && e.Awake(); place++ {
			system, due := r.systemOf(e.Table, place, tick)
			if place == stopped {
				system, _ = r.systemOf(e.Table, place, anyTick)
				due = system.Run != nil
			}
			if !due {
				continue
			}
			end := r.runFor(system.Name, e, system.Run)
			if end == obstructed {
				r.fallBehind(e, tick, place)
				return
			}
			r.Handovers.SendDepartures()
		}
		stopped = -1
	}
	if tick <= r.tick && e.Awake() {
		r.fallBehind(e, tick, -1)
	}
}
