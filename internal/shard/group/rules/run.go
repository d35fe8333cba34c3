package rules

import (
	"errors"
	"runtime/debug"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/command"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	// maxNesting bounds hooks that set off hooks.
	maxNesting = 16
	// spawnHook is the name under which OnSpawn runs.
	spawnHook = "OnSpawn"
)

var errLooksAtOtherMap = errors.New("a rule cannot look around on a map to which another rule has just sent its entity")

// ending is how a rule ended. Unless it succeeded, all that it did has been undone.
type ending uint8

const (
	panicked ending = iota
	succeeded
	// refused is a handler that returned an error.
	refused
	// lookedAtOtherMap is an OnSpawn hook that looked around on another map than the group's, which it cannot see.
	lookedAtOtherMap
	// heldBack is a rule that was not run, because it has blocked the group or killed its shards.
	heldBack
	// obstructed is a rule that must run again later. Store.Undo.Obstacle says why.
	obstructed
)

// runRule runs game logic for an entity, which may be nil. The logic reports whether its changes are to be kept.
func (r *Runtime) runRule(name string, e *entity.Entity, run func() bool) ending {
	if r.k.Rules.Holds(name) {
		// A rule that is not run must not seem to have met the last rule's obstacle.
		r.Store.Undo.RollBack(r.Store.Undo.Begin())
		return heldBack
	}
	r.k.Rules.Enter(name)
	defer r.k.Rules.Leave()
	outerMap, outerCause := r.mapName, r.Store.Cause
	r.mapName, r.Store.Cause = "", entity.Cause{Rule: name, User: outerCause.User}
	if e != nil {
		r.Store.Cause.Entity = e.ID
		r.mapName = r.Store.MapOf(e)
	}
	start := r.Store.Undo.Begin()
	r.nesting++
	end := r.catchPanic(name, e, run)
	r.nesting--
	if r.Store.Undo.Obstacle() != nil {
		end = obstructed
		r.noteObstacle(name, e)
	}
	r.mapName, r.Store.Cause = outerMap, outerCause
	if end == succeeded {
		r.Store.Undo.Commit()
	} else {
		r.Store.Undo.RollBack(start)
	}
	return end
}

// catchPanic catches a panic of the game's code. Nothing of Ambit's own that follows a rule may run under
// catchPanic: a panic in a hand-over must end the activation, and not be stored.
func (r *Runtime) catchPanic(name string, e *entity.Entity, run func() bool) (end ending) {
	defer func() {
		if end != panicked {
			return
		}
		cause := recover()
		if cause == errLooksAtOtherMap && name == spawnHook { //nolint:errorlint // It is the very value of the panic.
			end = lookedAtOtherMap
			return
		}
		if r.Store.Undo.Obstacle() == nil {
			r.logPanic(name, e, cause)
		}
	}()
	r.Store.Undo.Unwind()
	if r.nesting > maxNesting {
		panic("hooks set each other off without end")
	}
	keep := run()
	if keep {
		return succeeded
	}
	return refused
}

// runSystem runs a system for each awake entity of a type. Each entity's run is kept or undone alone.
func (r *Runtime) runSystem(table *entity.Table, system logic.Rule, place int) {
	if len(table.Awake) == 0 || r.k.Rules.Holds(system.Name) {
		return
	}
	r.k.Rules.Enter(system.Name)
	defer r.k.Rules.Leave()
	r.batch = append(r.batch[:0], table.Awake...)
	entity.Prefetch(r.batch)
	r.Store.Cause = entity.Cause{Rule: system.Name}
	r.lookedAsFar = 0
	for next := 0; next < len(r.batch); {
		next = r.runSystemFrom(system, place, next)
	}
	table.LooksAsFar = max(table.LooksAsFar, r.lookedAsFar)
	r.Store.Cause = entity.Cause{}
	clear(r.batch)
}

// runSystemFrom is runRule for the rest of the batch, at the cost of one deferred call. It returns where
// to go on after a panic.
func (r *Runtime) runSystemFrom(system logic.Rule, place, first int) (next int) {
	var running *entity.Entity
	var start entity.Savepoint
	defer func() {
		if running == nil {
			return
		}
		cause := recover()
		if r.Store.Undo.Obstacle() == nil {
			r.logPanic(system.Name, running, cause)
			r.Store.Undo.RollBack(start)
			return
		}
		r.noteObstacle(system.Name, running)
		r.Store.Undo.RollBack(start)
		r.fallBehind(running, r.tick, place)
	}()
	for next = first; next < len(r.batch); {
		e := r.batch[next]
		next++
		// An entity that has just arrived may have had this tick in its last group.
		if !e.Awake() || e.Extra().Logic.GetTick() >= r.tick {
			continue
		}
		start = r.Store.Undo.Begin()
		running, r.Store.Cause.Entity = e, e.ID
		from := e.At
		system.Run(scope{r}, local{e})
		r.Store.Undo.Unwind()
		running = nil
		r.Store.Undo.Commit()
		if e.Table.LooksAsFar > 0 && e.At != from {
			r.followAhead(e, from)
		}
		r.Handovers.SendDepartures()
	}
	return next
}

// logPanic does not let a rule that panics in every tick flood the log.
func (r *Runtime) logPanic(rule string, e *entity.Entity, cause any) {
	r.Panics++
	r.Store.Watches.NoteText(nodepb.LinePanic, cause)
	r.lastPanic = cause
	if r.k.Now.Sub(r.loggedAt[rule]) < logic.PanicLogEvery {
		return
	}
	r.loggedAt[rule] = r.k.Now
	which := ""
	if e != nil {
		which = e.Type().Name + " " + schema.FormatID(e.ID)
	}
	r.k.Log.Error("game logic panicked, and what it did was undone",
		"system", rule, "entity", which, "group", r.k.Name, "panic", cause, "stack", string(debug.Stack()))
}

func (r *Runtime) RunHandler(e *entity.Entity, method *schema.Method, call logic.Call) (result string, failure *clientpb.Failure) {
	call.Origin = r.originOf(e, call)
	end := r.runRule(command.HandlerRule(method.Name), e, func() bool {
		r.Store.MarkOrigins(call.From, call.Prediction, func() {
			result, failure = e.Table.Rules.Handlers[method.Name](scope{r}, local{e}, call)
		})
		if failure != nil {
			return false
		}
		var err error
		result, err = method.Result(result)
		if err != nil {
			failure = clientpb.Failf(clientpb.Code_CODE_UNKNOWN, "the handler of %s gave a result that does not fit: %v", method.Name, err)
		}
		return err == nil
	})
	switch end {
	case succeeded:
		return result, nil
	case heldBack:
		return "", clientpb.Failf(clientpb.Code_CODE_UNAVAILABLE,
			"the handler of %s is held back in this group, because it did not return; see the shard's log", method.Name)
	case panicked:
		if tooFar, ok := r.lastPanic.(tooFarError); ok {
			return "", clientpb.Failf(clientpb.Code_CODE_TOO_LARGE, "the handler of %s was undone: %v", method.Name, tooFar)
		}
		return "", clientpb.Failf(clientpb.Code_CODE_UNKNOWN, "the handler of %s panicked, and what it did was undone", method.Name)
	default:
		return "", failure
	}
}

// runFor runs, for an entity, a rule that cannot refuse.
func (r *Runtime) runFor(name string, e *entity.Entity, run func(logic.Scope, logic.Entity)) ending {
	return r.runRule(name, e, func() bool {
		run(scope{r}, local{e})
		return true
	})
}

// RunSpawnHooks implements command.Logic. An entity may be spawned onto another map, and a hook that looks around
// cannot see that map from here. All the hooks are then undone, and run again when the entity arrives there.
// If a hook is obstructed, so is the rule that spawned the entity. With no such rule, the entity is withheld.
func (r *Runtime) RunSpawnHooks(e *entity.Entity) {
	if len(e.Table.Rules.Spawned) == 0 {
		return
	}
	start := r.Store.Undo.Begin()
	for _, hook := range e.Table.Rules.Spawned {
		end := r.runFor(hook.Name, e, hook.Run)
		if end != lookedAtOtherMap && end != obstructed {
			continue
		}
		r.Store.Undo.RollBack(start)
		if end == lookedAtOtherMap {
			e.MutableExtra().AwaitsSpawnHooks = true
		} else if r.k.RuleDepth() == 0 {
			r.Store.Withhold(e)
			r.withheld = append(r.withheld, e)
		}
		return
	}
	r.Store.Undo.Commit()
}

func (r *Runtime) ResumeSpawnHooks(e *entity.Entity) {
	if e.Extra().AwaitsSpawnHooks && !e.Gone() {
		r.Store.Reveal(e)
		r.RunSpawnHooks(e)
	}
}

// Start runs OnSpawn for the entities that were withheld, or that an export caught on their way to their first group.
func (r *Runtime) Start() {
	var waiting []*entity.Entity
	for e := range r.Store.All() {
		if e.Extra().AwaitsSpawnHooks {
			waiting = append(waiting, e)
		}
	}
	for _, e := range waiting {
		r.ResumeSpawnHooks(e)
		r.Handovers.SendDepartures()
	}
}

func (r *Runtime) RunDestroyHooks(e *entity.Entity) {
	for _, hook := range e.Table.Rules.Destroyed {
		r.runFor(hook.Name, e, hook.Run)
	}
}

// RunPresenceHooks implements command.Logic. If one hook is obstructed, all are undone.
func (r *Runtime) RunPresenceHooks(user string, left bool, owned []logic.Owned) *entity.Obstacle {
	if r.k.World.Logic == nil {
		return nil
	}
	obstacle := r.Store.Undo.Attempt(func() {
		for _, hook := range r.k.World.Logic.Presence {
			if hook.Map == r.k.Key.Map && hook.Leaves == left {
				r.runRule("hook for a player", nil, func() bool {
					hook.Run(scope{r}, user, owned)
					return true
				})
			}
		}
	})
	r.Handovers.SendDepartures()
	return obstacle
}
