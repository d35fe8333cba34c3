package group

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/logic"
)

const (
	// maxInputBytes bounds one input.
	maxInputBytes = 4096
	// Inputs beyond the first steadyInputs are delay that jitter does not need, so they are caught up with.
	steadyInputs = 3
)

func hasInputs(it *item) bool {
	return slices.ContainsFunc(it.peek().plans.GetInputs(), func(in *nodepb.Inputs) bool { return len(in.GetWaiting()) > 0 })
}

func (it *item) inputsOf(field string) *nodepb.Inputs {
	plans := it.plans()
	for _, inputs := range plans.GetInputs() {
		if inputs.GetField() == field {
			return inputs
		}
	}
	plans.Inputs = append(plans.Inputs, &nodepb.Inputs{Field: field})
	return plans.GetInputs()[len(plans.GetInputs())-1]
}

// dropInputs is for an entity that has a new owner.
func (it *item) dropInputs() {
	for _, inputs := range it.peek().plans.GetInputs() {
		inputs.Waiting = nil
	}
}

func (g *Group) input(r *request, it *item, input *clientpb.Input) *clientpb.Failure {
	models := it.array.rules.Models
	i := slices.IndexFunc(models, func(m logic.Model) bool { return m.Field.Name == input.GetField() })
	switch {
	case it.owner != r.GetUser():
		return clientpb.Failf(notAuthority, "only its owner may steer an entity")
	case i < 0:
		return clientpb.Failf(invalid, "the game's logic has no model for a %s in the field %q", it.typ().Name, input.GetField())
	case len(input.GetJson()) > maxInputBytes:
		return clientpb.Failf(tooLarge, "an input may be at most %d bytes", maxInputBytes)
	}
	if err := models[i].Check(input.GetJson()); err != nil {
		return clientpb.Invalid(err)
	}
	inputs := it.inputsOf(input.GetField())
	var last uint64
	switch n := len(inputs.GetWaiting()); {
	case n > g.k.World.TickRate+steadyInputs:
		return clientpb.Failf(rateLimited, "inputs come faster than time passes")
	case n > 0:
		last = inputs.GetWaiting()[n-1].GetNumber()
	default:
		last = models[i].Applied((*scope)(g), (*local)(it))
	}
	if input.GetNumber() > last {
		if !hasInputs(it) {
			g.play.steered = append(g.play.steered, it)
		}
		inputs.Waiting = append(inputs.Waiting, input)
	}
	return nil
}

func (g *Group) steer() {
	p := &g.play
	p.turn = append(p.turn[:0], p.steered...)
	p.steered = p.steered[:0]
	for _, it := range p.turn {
		for _, model := range it.array.rules.Models {
			if !it.gone {
				g.applyInputs(it, model, it.inputsOf(model.Field.Name))
			}
		}
		if !it.gone && len(it.array.rules.Models) > 0 && hasInputs(it) {
			p.steered = append(p.steered, it)
		}
	}
	clear(p.turn)
}

// applyInputs takes one input a tick, or two while it catches up. Each uses up a tick of time, of
// which a quarter of a second may be saved, so no client moves faster than time passes.
func (g *Group) applyInputs(it *item, model logic.Model, inputs *nodepb.Inputs) {
	tick := g.play.tick
	if len(inputs.GetWaiting()) == 0 || inputs.GetTick() >= tick {
		return
	}
	// A lone input after a pause waits a tick, which leaves one in hand for when the next is late.
	paused := inputs.GetTick() < tick-1
	if inputs.Tick = tick; paused && len(inputs.GetWaiting()) == 1 {
		return
	}
	for step := 0; step == 0 || step == 1 && len(inputs.GetWaiting()) > steadyInputs && inputs.GetUsedUntil() < tick; step++ {
		input := inputs.GetWaiting()[0]
		inputs.Waiting = inputs.GetWaiting()[1:]
		inputs.UsedUntil = max(inputs.GetUsedUntil(), tick-int64(g.k.World.TickRate/4+steadyInputs)) + 1
		g.runRule("model "+model.Field.Name, it, func() bool {
			model.Step((*scope)(g), (*local)(it), input)
			return true
		})
	}
	g.touchStored(it)
}
