package rules

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// An owner that predicts sends numbered inputs. They wait in the entity's logic state, and the
// game's model applies one in each tick.

const (
	maxInputBytes = 4096
	// steadyInputs is how many waiting inputs absorb jitter. Any more are only delay, and are caught up with.
	steadyInputs = 3
)

func hasInputs(e *entity.Entity) bool {
	return slices.ContainsFunc(e.Extra().Logic.GetInputs(), func(in *nodepb.Inputs) bool { return len(in.GetWaiting()) > 0 })
}

// inputsOf finds or adds the queue of one model's inputs.
func inputsOf(e *entity.Entity, field string) *nodepb.Inputs {
	state := e.MutableLogic()
	for _, inputs := range state.GetInputs() {
		if inputs.GetField() == field {
			return inputs
		}
	}
	inputs := &nodepb.Inputs{Field: field}
	state.Inputs = append(state.Inputs, inputs)
	return inputs
}

func (r *Runtime) ResumeInputs(e *entity.Entity) {
	if r.k.World.Logic != nil && hasInputs(e) {
		r.withInputs = append(r.withInputs, e)
	}
}

// QueueInput implements command.Logic. It ignores an input that is no newer than the last.
func (r *Runtime) QueueInput(e *entity.Entity, input *clientpb.Input) *clientpb.Failure {
	models := e.Table.Rules.Models
	i := slices.IndexFunc(models, func(m logic.Model) bool { return m.Field.Name == input.GetField() })
	switch {
	case i < 0:
		return clientpb.Failf(clientpb.Code_CODE_INVALID, "the game's logic has no model for a %s in the field %q", e.Type().Name, input.GetField())
	case len(input.GetJson()) > maxInputBytes:
		return clientpb.Failf(clientpb.Code_CODE_TOO_LARGE, "an input may be at most %d bytes", maxInputBytes)
	}
	if err := models[i].Check(input.GetJson()); err != nil {
		return clientpb.Invalid(err)
	}
	inputs := inputsOf(e, input.GetField())
	var last uint64
	switch n := len(inputs.GetWaiting()); {
	case n > r.k.World.TickRate+steadyInputs:
		return clientpb.Failf(clientpb.Code_CODE_RATE_LIMITED, "inputs come faster than time passes")
	case n > 0:
		last = inputs.GetWaiting()[n-1].GetNumber()
	default:
		last = models[i].Applied(scope{r}, local{e})
	}
	if input.GetNumber() > last {
		if !hasInputs(e) {
			r.withInputs = append(r.withInputs, e)
		}
		inputs.Waiting = append(inputs.Waiting, input)
	}
	return nil
}

func (r *Runtime) applyInputs() {
	r.batch = append(r.batch[:0], r.withInputs...)
	r.withInputs = r.withInputs[:0]
	for _, e := range r.batch {
		models := e.Table.Rules.Models
		for _, model := range models {
			if !e.Gone() {
				r.stepModel(e, model, inputsOf(e, model.Field.Name))
			}
		}
		if !e.Gone() && len(models) > 0 && hasInputs(e) {
			r.withInputs = append(r.withInputs, e)
		}
	}
	clear(r.batch)
}

// stepModel applies one input, or two while it catches up. Each input uses up a tick of time, and only a quarter
// of a second may be saved up, so no client moves faster than time passes.
func (r *Runtime) stepModel(e *entity.Entity, model logic.Model, inputs *nodepb.Inputs) {
	if len(inputs.GetWaiting()) == 0 || inputs.GetTick() >= r.tick {
		return
	}
	paused := inputs.GetTick() < r.tick-1
	inputs.Tick = r.tick
	if paused && len(inputs.GetWaiting()) == 1 {
		// A lone input after a pause waits a tick, which leaves one in hand for when the next is late.
		return
	}
	applyOne := func() {
		input := inputs.GetWaiting()[0]
		inputs.Waiting = inputs.GetWaiting()[1:]
		inputs.UsedUntil = max(inputs.GetUsedUntil(), r.tick-int64(r.k.World.TickRate/4+steadyInputs)) + 1
		r.runFor("model "+model.Field.Name, e, func(s logic.Scope, e logic.Entity) { model.Step(s, e, input) })
	}
	applyOne()
	if len(inputs.GetWaiting()) > steadyInputs && inputs.GetUsedUntil() < r.tick {
		applyOne()
	}
	r.Store.TouchStored(e)
}
