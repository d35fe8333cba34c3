package sim

import "time"

// steppable is a shard or a gateway.
type steppable interface{ StepClock(time.Duration) }

func (h *history) clocks() []steppable {
	var all []steppable
	for _, s := range h.Shards() {
		all = append(all, s)
	}
	for _, g := range h.Gateways() {
		all = append(all, g)
	}
	return all
}

// skewClocks has the nodes of some histories disagree about the time from the start.
func (h *history) skewClocks() {
	if !h.chance(0.15) {
		return
	}
	most := pick(h.trial, 100*time.Millisecond, 3*time.Second)
	for _, node := range h.clocks() {
		node.StepClock(h.between(-most, most))
	}
	h.clockSpread += 2 * most
}

// stepClock sets one node's clock wrong. Half the time nobody sets it right again.
func (h *history) stepClock() {
	node := pick(h.trial, h.clocks()...)
	step := time.Duration(pick(h.trial, -1, 1)*pick(h.trial, 2, 2, 30, 90)) * time.Second
	node.StepClock(step)
	h.clockSpread += step.Abs()
	// A gateway whose clock is set back by over a minute has its clients connect again.
	h.cutOff = h.cutOff || h.clockSpread >= time.Minute
	corrected := h.chance(0.5)
	h.lasts("a clock steps by "+step.String(), nil, func() {
		if corrected {
			node.StepClock(-step)
		}
	})
}
