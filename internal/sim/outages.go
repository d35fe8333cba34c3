package sim

import "time"

// Wide turns on the faults that the product does not yet survive.
var Wide bool

// planOutage gives a few histories an outage that outlasts whatever the nodes keep for a minute.
func (h *history) planOutage(forced bool) {
	if !h.chance(0.02) && !forced || !Wide {
		return
	}
	h.outage = pick(h.trial, h.loseNATS, h.loseNATS, h.refuseWrites, h.stallShard, h.splitBrain, h.crashShard, h.stallGateway, h.blackOut)
	if h.chance(0.5) {
		// Commands then wait the outage out.
		h.world.Limits.CommandTimeout = 3 * time.Minute
		h.patience += h.world.Limits.CommandTimeout
	}
}

// sufferOutage lets the clients act for a moment at each end of the outage, and seldom in between.
func (h *history) sufferOutage() {
	if h.outage == nil || h.failed() {
		return
	}
	const moment = 500 * time.Millisecond
	length := h.between(65*time.Second, 130*time.Second)
	h.cutOff, h.troubled, h.regrouped = true, true, true
	h.outageLength = length
	h.faults += 2
	h.outage()
	if h.chance(0.3) {
		h.crashShard()
	}
	h.outageLength = 0
	h.run(moment)
	h.lull = true
	h.run(length - moment)
	h.lull = false
	h.run(moment)
}

// loseNATS takes away both the store and the way between the nodes.
func (h *history) loseNATS() {
	h.endFaults()
	h.Weather.Loss, h.Weather.StoreDown = 1, true
	h.lasts("NATS is down", nil, func() { h.Weather.Loss, h.Weather.StoreDown = 0, false })
}

// blackOut ends every node at once, and starts new ones more than a day later.
func (h *history) blackOut() {
	h.note("fault: a blackout")
	shards := h.Shards()
	for _, s := range shards {
		s.Crash()
		s.Oust()
	}
	for _, g := range h.Gateways() {
		g.Crash()
	}
	// Time for each client to give up on what it had yet to send, whose key will not outlast the day.
	h.keysFrom, h.lull = h.commands+1, true
	h.run(time.Second)
	h.Skip(25 * time.Hour)
	h.run(time.Second)
	h.keysFrom = h.commands + 1
	for range shards {
		h.AddShard()
	}
	for _, g := range h.Gateways() {
		g.Heal()
	}
}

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
	if !Wide || !h.chance(0.15) {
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
	step := pick(h.trial, -1, time.Duration(1)) * pick(h.trial, 2*time.Second, 2*time.Second, 30*time.Second, 90*time.Second)
	node.StepClock(step)
	h.clockSpread += step.Abs()
	corrected := h.chance(0.5)
	h.lasts("a clock steps by "+step.String(), nil, func() {
		if corrected {
			node.StepClock(-step)
		}
	})
}
