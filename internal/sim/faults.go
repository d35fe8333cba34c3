package sim

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

// mishaps is what has gone wrong in a history so far, as far as it excuses anything.
type mishaps struct {
	// repeats is set if the network may copy messages, cutOff if a client may have lost its
	// connection, and troubled if a gateway may not have been heard for a while.
	repeats, cutOff, troubled bool
	// regrouped is set if a grain may have been activated anew.
	regrouped bool
	// ordeal, unless nil, follows the other faults. hadOutage is set once it has begun, if it is a long outage.
	ordeal    func()
	hadOutage bool
	// leastLength is how long a fault that begins now must last.
	leastLength time.Duration
	// keysFrom is the first command whose key has not been outlived.
	keysFrom int
	// clockSpread bounds how far apart any two clocks have been.
	clockSpread time.Duration
	// cures ends each fault that has begun. Calling one again does nothing.
	cures []func()
	// ailing holds the shards and gateways that have a fault under way.
	ailing []any
}

func (h *history) fairWeather() simcluster.Faults {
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

// lasts notes a fault that has just begun, and cures it after a while or when the faults end.
func (h *history) lasts(what string, victim any, cure func()) {
	h.note("fault: %s", what)
	h.ailing = append(h.ailing, victim)
	cured := false
	once := func() {
		if !cured {
			h.note("cured: %s", what)
			cured, h.ailing = true, slices.DeleteFunc(h.ailing, func(other any) bool { return other == victim })
			cure()
		}
	}
	h.cures = append(h.cures, once)
	longest := 1500 * time.Millisecond
	if h.long {
		longest = 12 * time.Second
	}
	h.After(max(h.leastLength, h.between(50*time.Millisecond, longest)), once)
}

func (h *history) endFaults() {
	for _, cure := range h.cures {
		cure()
	}
}

func (h *history) lose() {
	h.troubled, h.Faults.Loss = true, pick(h.trial, 0.02, 0.1, 0.4)
	h.lasts("loss", nil, func() { h.Faults.Loss = 0 })
}

func (h *history) repeat() {
	h.repeats, h.Faults.Repeat = true, pick(h.trial, 0.05, 0.3)
	h.lasts("repeats", nil, func() { h.Faults.Repeat = 0 })
}

func (h *history) reorder() {
	h.troubled, h.Faults.Reorder = true, pick(h.trial, 0.05, 0.3)
	h.lasts("reordering", nil, func() { h.Faults.Reorder = 0 })
}

func (h *history) slowStore() {
	h.Faults.StoreDelay = h.between(20*time.Millisecond, 400*time.Millisecond)
	h.lasts("a slow store", nil, func() { h.Faults.StoreDelay = time.Millisecond })
}

func (h *history) loseAcks() {
	h.Faults.LostAck = pick(h.trial, 0.1, 0.5)
	h.lasts("lost acknowledgements", nil, func() { h.Faults.LostAck = 0 })
}

func (h *history) refuseWrites() {
	h.Faults.StoreFull, h.Faults.StoreDown = true, h.chance(0.5)
	h.lasts("a refusing store", nil, func() { h.Faults.StoreFull, h.Faults.StoreDown = false, false })
}

// blindStore has the store answer some reads, and judge some appends, as if their journals were empty.
func (h *history) blindStore() {
	h.regrouped, h.Faults.StoreBlind = true, pick(h.trial, 0.1, 0.5, 1)
	h.lasts("a store that cannot read its files", nil, func() { h.Faults.StoreBlind = 0 })
}

// healthy returns one that has no fault under way, or nil.
func healthy[T any](h *history, all []*T) *T {
	all = slices.DeleteFunc(all, func(one *T) bool { return slices.Contains(h.ailing, any(one)) })
	if len(all) == 0 {
		return nil
	}
	return pick(h.trial, all...)
}

// oust may take the last shard. A gateway that knows of none says that it is stalled, and its clients look for another.
func (h *history) oust(s *simcluster.Shard, unaware ...*simcluster.Gateway) {
	s.DeclareDead(unaware...)
	h.cutOff = h.cutOff || h.Shardless()
}

func (h *history) crashShard() {
	if s := healthy(h, h.Shards()); s != nil {
		h.regrouped = true
		s.Crash()
		h.After(h.between(0, 500*time.Millisecond), func() { h.oust(s) })
		h.lasts("a shard crashes", s, func() { h.AddShard() })
	}
}

// stallShard freezes or isolates a shard. If that lasts, the others take its grains.
func (h *history) stallShard() {
	s := healthy(h, h.Shards())
	if s == nil {
		return
	}
	h.troubled, h.regrouped = true, true
	pick(h.trial, s.Freeze, s.Isolate)()
	stalled := true
	h.After(h.between(0, 400*time.Millisecond), func() {
		if stalled {
			h.note("the stalled shard is ousted")
			h.oust(s)
		}
	})
	h.lasts("a shard stalls", s, func() {
		stalled = false
		s.Heal()
	})
}

// splitBrain has two shards run the same grains, each with the store and with some gateways.
func (h *history) splitBrain() {
	if s := healthy(h, h.Shards()); s != nil {
		h.troubled, h.regrouped = true, true
		h.oust(s, h.Gateways()[:h.IntN(2)]...)
		h.lasts("a split brain", s, s.Heal)
	}
}

func (h *history) moveGrains() {
	h.note("fault: grains move")
	s := healthy(h, h.Shards())
	h.regrouped = true
	h.AddShard()
	if s != nil && h.chance(0.7) {
		s.Drain()
	}
}

func (h *history) endGateway() {
	if g := healthy(h, h.Gateways()); g != nil {
		h.cutOff = true
		pick(h.trial, g.Crash, g.Crash, g.Drain)()
		h.lasts("a gateway ends", g, g.Heal)
	}
}

func (h *history) stallGateway() {
	if g := healthy(h, h.Gateways()); g != nil {
		// A client leaves a gateway that says that it is stalled, or that is silent for five seconds.
		isolated := h.chance(0.5)
		h.troubled, h.cutOff = true, h.cutOff || isolated || h.long
		if isolated {
			g.Isolate()
		} else {
			g.Freeze()
		}
		h.lasts("a gateway stalls", g, g.Heal)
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
