package sim

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

// faultState is what has gone wrong in a history so far. Checks read it to tell what a fault excuses.
type faultState struct {
	// repeats is set if the network may copy messages, cutOff if a client may have lost its
	// connection, and delayed if a gateway's messages may not have got through for a while.
	repeats, cutOff, delayed bool
	// reactivated is set if a grain may have been activated anew.
	reactivated bool
	// disaster, unless nil, follows the other faults. hadOutage is set once it has begun, if it is a long outage.
	disaster  func()
	hadOutage bool
	// leastLength is how long a fault that begins now must last.
	leastLength time.Duration
	// keysFrom is the first command whose key has not been outlived.
	keysFrom int
	// clockSpread bounds how far apart any two clocks have been.
	clockSpread time.Duration
	// repairs has a function to end each fault that has begun. Calling one again does nothing.
	repairs []func()
	// faulty holds the shards and gateways that have a fault under way.
	faulty []any
}

func (h *history) baseFaults() simcluster.Faults {
	return simcluster.Faults{
		Delay: 200 * time.Microsecond, Jitter: pick(h.trial, 0, 2*time.Millisecond, 20*time.Millisecond),
		StoreDelay: 200 * time.Microsecond, StoreJitter: pick(h.trial, 0, 3*time.Millisecond, 15*time.Millisecond),
		Lateness: pick(h.trial, 50*time.Millisecond, time.Second),
	}
}

// planFaults takes a few kinds for each history: with all at once, little would get far enough to go wrong.
func (h *history) planFaults(length time.Duration) {
	kinds := []func(){
		h.lose, h.repeat, h.reorder, h.slowStore, h.loseAcks, h.refuseWrites, h.blindStore,
		h.crashShard, h.crashShard, h.stallShard, h.stallShard, h.splitBrain, h.splitBrain, h.moveGrains,
		h.endGateway, h.stallGateway, h.interruptClient, h.stepClock,
	}
	h.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	kinds = kinds[:1+h.IntN(4)]
	for range 1 + h.IntN(3+int(length/time.Second)) {
		h.After(h.between(0, length-1), pick(h.trial, kinds...))
	}
}

// beginFault notes a fault that has just begun, and repairs it after a while or when the faults end.
func (h *history) beginFault(what string, victim any, repair func()) {
	h.note("fault: %s", what)
	h.faulty = append(h.faulty, victim)
	repaired := false
	once := func() {
		if !repaired {
			h.note("repaired: %s", what)
			repaired = true
			h.faulty = slices.DeleteFunc(h.faulty, func(other any) bool { return other == victim })
			repair()
		}
	}
	h.repairs = append(h.repairs, once)
	longest := 1500 * time.Millisecond
	if h.long {
		longest = 12 * time.Second
	}
	h.After(max(h.leastLength, h.between(50*time.Millisecond, longest)), once)
}

func (h *history) endFaults() {
	for _, repair := range h.repairs {
		repair()
	}
}

// strike gives one of the cluster's random faults one of some probabilities, for a while.
func (h *history) strike(what string, probability *float64, choices ...float64) {
	*probability = pick(h.trial, choices...)
	h.beginFault(what, nil, func() { *probability = 0 })
}

func (h *history) lose() {
	h.delayed = true
	h.strike("loss", &h.Faults.Loss, 0.02, 0.1, 0.4)
}

func (h *history) repeat() {
	h.repeats = true
	h.strike("repeats", &h.Faults.Repeat, 0.05, 0.3)
}

func (h *history) reorder() {
	h.delayed = true
	h.strike("reordering", &h.Faults.Reorder, 0.05, 0.3)
}

func (h *history) slowStore() {
	h.Faults.StoreDelay = h.between(20*time.Millisecond, 400*time.Millisecond)
	h.beginFault("a slow store", nil, func() { h.Faults.StoreDelay = time.Millisecond })
}

func (h *history) loseAcks() { h.strike("lost acknowledgements", &h.Faults.LostAck, 0.1, 0.5) }

func (h *history) refuseWrites() {
	h.Faults.StoreFull, h.Faults.StoreDown = true, h.chance(0.5)
	h.beginFault("a refusing store", nil, func() { h.Faults.StoreFull, h.Faults.StoreDown = false, false })
}

// blindStore has the store answer some reads, and judge some appends, as if their journals were empty.
func (h *history) blindStore() {
	h.reactivated = true
	h.strike("a store that cannot read its files", &h.Faults.StoreBlind, 0.1, 0.5, 1)
}

// healthy picks a node that has no fault under way, or returns nil.
func healthy[T any](h *history, all []*T) *T {
	all = slices.DeleteFunc(all, func(one *T) bool { return slices.Contains(h.faulty, any(one)) })
	if len(all) == 0 {
		return nil
	}
	return pick(h.trial, all...)
}

// declareDead declares a shard dead. It may be the last: the gateways then say that they are stalled, and their clients redial.
func (h *history) declareDead(s *simcluster.Shard, unaware ...*simcluster.Gateway) {
	s.DeclareDead(unaware...)
	h.cutOff = h.cutOff || h.Shardless()
}

func (h *history) crashShard() {
	if s := healthy(h, h.Shards()); s != nil {
		h.reactivated = true
		s.Crash()
		h.After(h.between(0, 500*time.Millisecond), func() { h.declareDead(s) })
		h.beginFault("a shard crashes", s, func() { h.AddShard() })
	}
}

// stallShard freezes or isolates a shard. If that lasts, the others take its grains.
func (h *history) stallShard() {
	s := healthy(h, h.Shards())
	if s == nil {
		return
	}
	h.delayed, h.reactivated = true, true
	pick(h.trial, s.Freeze, s.Isolate)()
	stalled := true
	h.After(h.between(0, 400*time.Millisecond), func() {
		if stalled {
			h.note("the stalled shard is declared dead")
			h.declareDead(s)
		}
	})
	h.beginFault("a shard stalls", s, func() {
		stalled = false
		s.Heal()
	})
}

// splitBrain has two shards run the same grains, each with the store and with some gateways.
func (h *history) splitBrain() {
	if s := healthy(h, h.Shards()); s != nil {
		h.delayed, h.reactivated = true, true
		h.declareDead(s, h.Gateways()[:h.IntN(2)]...)
		h.beginFault("a split brain", s, s.Heal)
	}
}

func (h *history) moveGrains() {
	h.note("fault: grains move")
	s := healthy(h, h.Shards())
	h.reactivated = true
	h.AddShard()
	if s != nil && h.chance(0.7) {
		s.Drain()
	}
}

func (h *history) endGateway() {
	if g := healthy(h, h.Gateways()); g != nil {
		h.cutOff = true
		pick(h.trial, g.Crash, g.Crash, g.Drain)()
		h.beginFault("a gateway ends", g, g.Heal)
	}
}

func (h *history) stallGateway() {
	if g := healthy(h, h.Gateways()); g != nil {
		// A client leaves a gateway that says that it is stalled, or that is silent for five seconds.
		isolated := h.chance(0.5)
		h.delayed, h.cutOff = true, h.cutOff || isolated || h.long
		if isolated {
			g.Isolate()
		} else {
			g.Freeze()
		}
		h.beginFault("a gateway stalls", g, g.Heal)
	}
}

func (h *history) interruptClient() {
	if witnesses := h.witnesses(); len(witnesses) > 0 {
		w := pick(h.trial, witnesses...)
		h.note("fault: %s is interrupted", w.user)
		h.cutOff = true
		w.Interrupt()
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
	h.beginFault("a clock steps by "+step.String(), nil, func() {
		if corrected {
			node.StepClock(-step)
		}
	})
}
