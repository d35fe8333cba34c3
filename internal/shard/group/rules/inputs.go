package rules

import (
	"bytes"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// An owner that predicts sends numbered inputs. They wait in the entity's logic state, and the game's model
// applies one in each tick.
//
// An owner must be able neither to run ahead of time nor to stop it. So each step uses up a tick, and
// Inputs.UsedUntil says how far that has come. It starts savedTicks behind the present, which pays for catching up
// after a delay. No input is applied once it has reached the present. If it falls a further graceTicks behind, the
// inputs are not merely late, and the model steps on idle input.

const (
	maxInputBytes = 4096
	// maxInputNumber is the most that JavaScript counts to.
	maxInputNumber = 1<<53 - 1
	// steadyInputs is how many waiting inputs absorb jitter. Any more are only delay, and are caught up with.
	steadyInputs = 3
	// forgiveEvery is how many ticks of steady input win back one tick of grace.
	forgiveEvery = 10
	// unwatchedIdleSeconds bounds the idle steps that a model takes where nobody watches, in case it never rests.
	unwatchedIdleSeconds = 5
	// trailSteps is by how many steps the owner's picture can be behind its inputs.
	trailSteps = 3
)

func (r *Runtime) savedTicks() int64 { return int64(r.k.World.TickRate/4) + 1 }
func (r *Runtime) graceTicks() int64 { return int64(r.k.World.TickRate/4 + steadyInputs) }

// inputsOf finds or adds the queue of an entity's model. That drops what an older store holds for another field.
func inputsOf(e *entity.Entity) *nodepb.Inputs {
	state, field := e.MutableLogic(), e.Table.Rules.Model.Field.Name
	if len(state.GetInputs()) > 0 && state.GetInputs()[0].GetField() != field {
		if renamed, _ := e.Type().Field(state.GetInputs()[0].GetField()); renamed == e.Table.Rules.Model.Field {
			state.Inputs[0].Field = field
		}
	}
	if len(state.GetInputs()) == 0 || state.GetInputs()[0].GetField() != field {
		state.Inputs = []*nodepb.Inputs{{Field: field}}
	}
	return state.GetInputs()[0]
}

// QueueInput implements command.Logic. It ignores an input that is no newer than the last.
func (r *Runtime) QueueInput(e *entity.Entity, input *clientpb.Input) *clientpb.Failure {
	model := e.Table.Rules.Model
	named, _ := e.Type().Field(input.GetField())
	switch {
	case model == nil || model.Field != named:
		return clientpb.Failf(clientpb.Code_CODE_INVALID, "the game's logic has no model for a %s in the field %q", e.Type().Name, input.GetField())
	case len(input.GetData()) > maxInputBytes:
		return clientpb.Failf(clientpb.Code_CODE_TOO_LARGE, "an input may be at most %d bytes", maxInputBytes)
	case input.GetNumber() > maxInputNumber:
		return clientpb.Failf(clientpb.Code_CODE_INVALID, "an input's number must be below 2^53")
	}
	if err := model.Check(input.GetData()); err != nil {
		return clientpb.Invalid(err)
	}
	inputs := inputsOf(e)
	var last uint64
	switch n := len(inputs.GetWaiting()); {
	case n > r.k.World.TickRate+steadyInputs:
		return clientpb.Failf(clientpb.Code_CODE_RATE_LIMITED, "inputs come faster than time passes")
	case n > 0:
		last = inputs.GetWaiting()[n-1].GetNumber()
	default:
		last = model.Field.Report(e.Values[model.Field.Index]).Applied
	}
	if input.GetNumber() <= last {
		return nil
	}
	if !inputs.GetSteered() {
		inputs.Steered, inputs.IdleSteps = true, 0
		inputs.UsedUntil = max(inputs.GetUsedUntil(), r.k.World.TickAt(r.k.Now)-r.savedTicks())
	}
	inputs.Waiting = append(inputs.Waiting, input)
	r.Store.Stir(e)
	r.suspendedModels = 0
	return nil
}

// modelsNeedTick reports whether any model has a step to take, or may have.
func (r *Runtime) modelsNeedTick() bool {
	return r.Store.Stirred() > r.suspendedModels || r.Store.Stirred() > 0 && r.running()
}

func (r *Runtime) applyInputs() {
	r.batch, r.suspendedModels = r.Store.TakeStirred(r.batch[:0]), 0
	for _, e := range r.batch {
		if e.Gone() {
			continue
		}
		switch inputs := inputsOf(e); {
		case inputs.GetTick() >= r.tick:
			// The entity has had this tick in its last group.
			r.Store.Stir(e)
		case len(inputs.GetWaiting()) > 0:
			r.stepOnInput(e, inputs)
		default:
			r.stepIdle(e, inputs)
		}
		r.Handovers.SendDepartures()
	}
	clear(r.batch)
}

// stepOnInput applies one input, or two while it catches up.
func (r *Runtime) stepOnInput(e *entity.Entity, inputs *nodepb.Inputs) {
	r.Store.Stir(e)
	paused := inputs.GetTick() < r.tick-1
	inputs.Tick = r.tick
	if paused && len(inputs.GetWaiting()) == 1 {
		// A lone input after a pause waits a tick, which leaves one in hand for when the next is late.
		return
	}
	if r.tick%forgiveEvery == 0 && inputs.GetUsedUntil() < r.tick-r.savedTicks()-1 {
		inputs.UsedUntil++
	}
	r.applyInput(e, inputs, r.tick)
	if len(inputs.GetWaiting()) > steadyInputs {
		r.applyInput(e, inputs, r.tick)
	}
	r.dropBacklog(inputs, r.tick)
}

// dropBacklog gives up on the inputs of a long stall, for which no time is left. One correction is better than
// a player who stays that far behind.
func (r *Runtime) dropBacklog(inputs *nodepb.Inputs, tick int64) {
	if n := len(inputs.GetWaiting()); int64(n) > r.graceTicks() && inputs.GetUsedUntil() >= tick {
		inputs.Waiting = inputs.GetWaiting()[n-steadyInputs:]
	}
}

// CatchUp implements command.Logic.
func (r *Runtime) CatchUp(e *entity.Entity, wholly bool) {
	inputs, tick, keep := inputsOf(e), r.k.World.TickAt(r.k.Now), steadyInputs
	if wholly {
		keep = 0
	}
	for applied := true; applied && len(inputs.GetWaiting()) > keep; {
		applied = r.applyInput(e, inputs, tick)
	}
	r.dropBacklog(inputs, tick)
}

// applyInput runs the hooks and the step for the oldest input. It reports false if that input must wait.
func (r *Runtime) applyInput(e *entity.Entity, inputs *nodepb.Inputs, tick int64) bool {
	if inputs.GetUsedUntil() >= tick || e.Gone() || r.Store.OnOtherMap(e) {
		return false
	}
	input, model := inputs.GetWaiting()[0], e.Table.Rules.Model
	owner, outerUser := e.Owner, r.Store.Cause.User
	r.Store.Cause.User = owner
	defer func() { r.Store.Cause.User = outerUser }()
	end := r.runInputHooks(e, input)
	if end == obstructed && !r.Store.Undo.Obstacle().Overdue(r.k.Now) {
		return false
	}
	// A hook that gives the entity another owner has emptied the queue.
	inputs.Waiting = inputs.GetWaiting()[min(1, len(inputs.GetWaiting())):]
	r.useTick(inputs, tick)
	r.Store.TouchStored(e)
	if e.Gone() {
		return true
	}
	number := input.GetNumber()
	if e.Owner != owner {
		// The new owner numbers its inputs afresh.
		number = 0
	}
	r.runFor("model "+model.Field.Name, e, func(s logic.Scope, held logic.Entity) {
		r.takeStep(e, inputs, model.Step(s, held, input.GetData()), number)
	})
	return true
}

func (r *Runtime) useTick(inputs *nodepb.Inputs, tick int64) {
	inputs.UsedUntil = max(inputs.GetUsedUntil(), tick-r.savedTicks()-r.graceTicks()-1) + 1
}

func (r *Runtime) runInputHooks(e *entity.Entity, input *clientpb.Input) ending {
	if len(e.Table.Rules.InputHooks) == 0 {
		return succeeded
	}
	call := logic.Call{From: e.Owner, Sightings: input.GetSightings()}
	if seenAt := input.GetSeenAt(); seenAt != 0 {
		call.SeenAt = time.UnixMicro(seenAt)
	}
	call.Origin = r.originOf(e, call)
	return r.runFor("OnInput", e, func(s logic.Scope, held logic.Entity) {
		r.Store.MarkOrigins(call.From, input.GetPrediction(), func() {
			for _, hook := range e.Table.Rules.InputHooks {
				hook(s, held, input.GetData(), call)
			}
		})
	})
}

// stepIdle is for a tick with no input. A model that an idle step would not change is at rest, and is not looked at
// again until its entity changes or an input comes.
func (r *Runtime) stepIdle(e *entity.Entity, inputs *nodepb.Inputs) {
	if r.running() {
		inputs.IdleSteps = 0
	}
	switch {
	case e.Asleep || e.Parked:
		inputs.Steered = false
		return
	case int(inputs.GetIdleSteps()) >= unwatchedIdleSeconds*r.k.World.TickRate:
		r.Store.Stir(e)
		r.suspendedModels++
		return
	}
	model, resting := e.Table.Rules.Model, true
	awaited := inputs.GetSteered() && inputs.GetUsedUntil() >= r.tick-r.savedTicks()-r.graceTicks()
	r.runFor("model "+model.Field.Name, e, func(s logic.Scope, held logic.Entity) {
		step := model.Idle(s, held)
		unchanged := !step.Displaced && bytes.Equal(step.State, model.Field.Report(e.Values[model.Field.Index]).State)
		if !unchanged && !awaited {
			r.takeStep(e, inputs, step, 0)
			r.useTick(inputs, r.tick)
			inputs.Tick = r.tick
			inputs.IdleSteps++
		}
		resting = unchanged
	})
	if resting {
		inputs.Steered, inputs.IdleSteps = false, 0
	} else {
		r.Store.Stir(e)
	}
}

// takeStep moves the entity and writes its state, within a rule. An idle step has the number zero.
func (r *Runtime) takeStep(e *entity.Entity, inputs *nodepb.Inputs, step logic.Step, number uint64) {
	field, from := e.Table.Rules.Model.Field, e.Metres()
	before := field.Report(e.Values[field.Index])
	report := schema.Report{State: step.State, Applied: max(before.Applied, number), Overrides: before.Overrides}
	if number == 0 || number != before.Applied+1 || step.Displaced || step.Read != inputs.GetRead() || report.Overrides == 0 {
		// The owner could not foresee this step, and must hear of it at once.
		report.Overrides++
	}
	if failure := r.Commands.Move(e, step.At); failure != nil {
		panic(asError(failure))
	}
	if failure := r.Commands.Write(e, field, field.FromReport(report), 0); failure != nil {
		panic(asError(failure))
	}
	if step.Displaced {
		inputs.Trail = nil
	}
	if len(inputs.GetTrail()) == 0 {
		inputs.Trail = append(inputs.Trail, from[:]...)
	}
	to := e.Metres()
	inputs.Read, inputs.Trail = step.Read, append(inputs.Trail, to[:]...)
	inputs.Trail = slices.Delete(inputs.Trail, 0, max(0, len(inputs.Trail)-(trailSteps+1)*len(to)))
}

// originOf returns where an entity stood on its owner's screen. A picture glides between steps, so that is a little
// behind the last input. The owner is believed only within the box of the last few steps.
func (r *Runtime) originOf(e *entity.Entity, call logic.Call) [3]float64 {
	geometry, stands := r.Store.GeometryOf(e), e.Metres()
	origin := geometry.Nearest(stands, e.ExactMetres())
	i := slices.IndexFunc(call.Sightings, func(s *clientpb.Sighting) bool { return s.GetId() == e.ID })
	if i < 0 || e.Table.Rules.Model == nil || call.From != e.Owner {
		return origin
	}
	inputs := inputsOf(e)
	trail := inputs.GetTrail()
	displaced := !slices.Equal(trail[max(0, len(trail)-len(stands)):], stands[:])
	if displaced || inputs.GetTick() < r.k.World.TickAt(r.k.Now)-r.graceTicks() {
		return origin
	}
	low, high := origin, origin
	for ; len(trail) >= len(origin); trail = trail[len(origin):] {
		for axis, coordinate := range geometry.Nearest([3]float64(trail), origin) {
			low[axis], high[axis] = min(low[axis], coordinate), max(high[axis], coordinate)
		}
	}
	for axis, drawn := range geometry.Nearest(call.Sightings[i].GetAt().Metres(), origin) {
		origin[axis] = min(max(drawn, low[axis]), high[axis])
	}
	return origin
}
