// Package rules runs a game's logic inside a group: systems, timers, validators and inputs in each tick, and
// handlers and hooks when a command sets them off. Each rule takes effect whole or not at all. A rule's changes
// are checked by package command, as any server's are.
package rules

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/command"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/shard/group/feed"
	"github.com/ambit-net/ambit/internal/shard/group/handover"
	"github.com/ambit-net/ambit/internal/shard/group/neighbours"
	"github.com/ambit-net/ambit/internal/shard/group/outbound"
	"github.com/ambit-net/ambit/internal/shard/group/promise"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// heldTimerDelay is how often a timer whose rule is held back is looked at again.
const heldTimerDelay = 5 * time.Second

// Parts is the other parts of the group that a Runtime uses.
type Parts struct {
	Store      *entity.Store
	Feed       *feed.Publisher
	Neighbours *neighbours.Watcher
	Sender     *outbound.Sender
	Handovers  *handover.Manager
	Commands   *command.Processor
	Promises   *promise.Queue
}

// Runtime runs one group's game logic. It implements command.Logic and handover.Logic.
type Runtime struct {
	k *grain.Kernel
	Parts
	// SkippedTicks counts the ticks that were missed because an earlier one overran.
	SkippedTicks, Panics uint64

	// tick is the last in which logic ran, and tickAt is when it next will, or zero.
	tick   int64
	tickAt time.Time
	// suspendedModels counts the stirred entities whose models wait for the group to be watched.
	suspendedModels int
	// batch is a copy of the list that is being gone through, since rules may change the original.
	batch []*entity.Entity
	// mapName is the map of the rule that is running. It is empty for the group's own.
	mapName  string
	loggedAt map[string]time.Time
	// nesting counts the rules that are running, other than a system.
	nesting int
	// lastPanic is what the last rule that panicked did so with.
	lastPanic any
	reruns
	queries
	due dueTimes
	log ruleLog
}

func New(k *grain.Kernel, parts Parts) *Runtime {
	return &Runtime{k: k, Parts: parts, loggedAt: map[string]time.Time{}}
}

func (r *Runtime) LastTick() int64 { return r.tick }

// ClockStepped drops the times that were set by the old clock.
func (r *Runtime) ClockStepped() { r.tick, r.tickAt = r.k.World.TickAt(r.k.Now), time.Time{} }

// Advance runs a tick if one is due, and returns when the next will be, or zero. A tick that comes late is not
// made up for, so an overrun never snowballs.
func (r *Runtime) Advance() time.Time {
	w := r.k.World
	if w.Logic == nil {
		return time.Time{}
	}
	if !r.tickAt.IsZero() && !r.k.Now.Before(r.tickAt) && r.k.EnsureActive() {
		r.tick = w.TickAt(r.k.Now)
		r.SkippedTicks += uint64(r.tick - w.TickAt(r.tickAt))
		r.Store.History.SetInTick(true)
		r.due.tick = w.TickStart(r.tick)
		r.runTick()
		r.due = dueTimes{}
		r.Store.History.SetInTick(false)
		// What the tick has changed goes out with it.
		r.Feed.TickNow()
	}
	r.Handovers.SendDepartures()
	r.tickAt = time.Time{}
	if next := r.nextTick(); next != 0 {
		r.tickAt = w.TickStart(next)
	}
	return r.tickAt
}

// running reports whether systems and timers run. Inputs are applied in any case.
func (r *Runtime) running() bool {
	return r.Store.Map.AlwaysOn || r.Feed.Watched() || r.Store.KeepsRunning()
}

// nextTick returns the first tick that game logic needs, or zero.
func (r *Runtime) nextTick() int64 {
	w := r.k.World
	next := max(r.tick, w.TickAt(r.k.Now)) + 1
	switch due, hasTimer := r.Store.Timers.Next(); {
	case r.modelsNeedTick(), len(r.withheld) > 0:
		return next
	case !r.running():
		return 0
	case slices.ContainsFunc(r.Store.Tables, needsEveryTick):
		return next
	case hasTimer:
		return max(next, w.TickAt(time.UnixMicro(due-1))+1)
	default:
		return 0
	}
}

func needsEveryTick(t *entity.Table) bool { return len(t.Awake) > 0 }

func (r *Runtime) runTick() {
	r.rerunSpawnHooks()
	r.applyInputs()
	if !r.running() {
		return
	}
	r.fireTimers()
	r.catchUp()
	for i := 0; i < len(r.Store.Tables); i++ { //nolint:intrange // A rule may spawn the first entity of another type.
		table := r.Store.Tables[i]
		for place := range len(table.Rules.Systems) + 1 {
			system, due := r.systemOf(table, place, r.tick)
			if due {
				r.runSystem(table, system, place)
			}
		}
	}
}

func (r *Runtime) fireTimers() {
	for e, i := range r.Store.Timers.Due() {
		state := e.MutableLogic()
		timer := state.GetTimers()[i]
		name, run := "timer "+timer.GetName(), r.k.World.Logic.Timers[timer.GetName()]
		switch {
		case e.Extra().Outlived:
		case r.k.Rules.Holds(name):
			r.Store.Timers.Postpone(e, i, heldTimerDelay)
		case run == nil:
			// A timer that only a newer version of the game knows stays with the entity.
		default:
			before := r.k.Changed()
			state.Timers = slices.Delete(state.Timers, i, i+1)
			r.Store.TouchStored(e)
			r.due.timer, r.due.timerOf = time.UnixMicro(timer.GetDue()), e
			end := r.runFor(name, e, func(s logic.Scope, held logic.Entity) {
				r.Store.Watches.NoteTimerFired(e, timer)
				run(s, held, timer.GetData())
			})
			r.due.timerOf = nil
			if end == obstructed {
				state.Timers = append(state.Timers, timer)
				r.Store.Timers.Postpone(e, len(state.Timers)-1, time.Microsecond)
			}
			// The end of the timer is part of its rule's effect.
			r.k.NoteCause(before)
			r.Handovers.SendDepartures()
		}
	}
}

// validate shows an owned entity to its validators. After a new grant they start afresh, since the server
// has put the entity where it is.
func (r *Runtime) validate(s logic.Scope, validated logic.Entity) {
	e, now := validated.(local).e, r.k.Now.UnixMicro()
	if e.Owner == "" || e.Extra().Logic.GetValidatedTime() >= now {
		return
	}
	state := e.MutableLogic()
	from, elapsed := state.GetValidatedAt(), r.k.Now.Sub(time.UnixMicro(state.GetValidatedTime()))
	continues := from != nil && state.GetValidatedGrant() == uint64(e.Grant)
	validatedTime := state.GetValidatedTime()
	r.Store.Undo.Add(func() {
		// A check that is run again must cover the same stretch. One that has panicked is not run again.
		if r.Store.Undo.Obstacle() != nil {
			state.ValidatedAt, state.ValidatedTime = from, validatedTime
		}
	})
	state.ValidatedAt, state.ValidatedTime = clientpb.PointAt(e.Metres()), now
	state.ValidatedGrant = uint64(e.Grant)
	for _, validator := range e.Table.Rules.Validators {
		if continues && !e.Gone() {
			validator(s, validated, r.Store.Map.Geometry.Nearest(from.Metres(), e.ExactMetres()), elapsed)
		}
	}
}
