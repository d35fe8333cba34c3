package sim

import (
	"fmt"
	"time"

	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

// A disaster is a fault that takes long or involves every node. A few histories have one, after their other faults.

// disasterEdge is how long the clients act at each end of a disaster.
const disasterEdge = 500 * time.Millisecond

// planDisaster picks one by chance, unless it is given a name.
func (h *history) planDisaster(name string) error {
	// These kinds alone have checks that hold when the world is taken back in time.
	restorable := h.kind.name == "bank" || h.kind.name == "market" || h.kind.name == "trips"
	switch n := h.IntN(100); {
	case name != "":
	case n < 1:
		name = "outage"
	case n < 2:
		name = "blackout"
	case n < 4:
		name = "swap"
	case n < 12 && restorable:
		name = "restore"
	}
	switch {
	case name == "":
	case name == "outage":
		h.disaster = h.outage
		if h.chance(0.5) {
			// Commands then wait the outage out.
			h.world.Limits.CommandTimeout = 3 * time.Minute
			h.patience += h.world.Limits.CommandTimeout
		}
	case name == "blackout":
		h.disaster = func() { h.restartAll(h.waitADay) }
	case name == "swap":
		h.disaster = h.swapStore
	case name == "restore" && restorable:
		h.After(h.between(0, disasterEdge), h.backUp)
		h.disaster = func() { h.restartAll(h.restore) }
	default:
		return fmt.Errorf("a history of the kind %s has no disaster named %q", h.kind.name, name)
	}
	return nil
}

// excuseAll notes that any node or connection may be affected from now on.
func (h *history) excuseAll() {
	h.cutOff, h.delayed = true, true
	h.reactivated = true
}

// outage is a fault that outlasts whatever the nodes keep for a minute.
func (h *history) outage() {
	length := h.between(65*time.Second, 130*time.Second)
	h.excuseAll()
	h.hadOutage, h.leastLength = true, length
	pick(h.trial, h.loseNATS, h.loseNATS, h.refuseWrites, h.stallShard, h.splitBrain, h.crashShard, h.stallGateway)()
	if h.chance(0.3) {
		h.crashShard()
	}
	h.leastLength = 0
	h.run(disasterEdge)
	h.lull = true
	h.run(length - disasterEdge)
	h.lull = false
	h.run(disasterEdge)
}

// loseNATS takes away both the store and the way between the nodes.
func (h *history) loseNATS() {
	h.endFaults()
	h.Faults.Loss, h.Faults.StoreDown = 1, true
	h.beginFault("NATS is down", nil, func() { h.Faults.Loss, h.Faults.StoreDown = 0, false })
}

// restartAll ends every node at once, does something, and starts new ones.
func (h *history) restartAll(meanwhile func()) {
	h.note("fault: every node ends")
	h.endFaults()
	h.excuseAll()
	h.hadOutage = true
	h.crashShards()
	for _, g := range h.Gateways() {
		g.Crash()
	}
	h.lull = true
	// What was on its way to the store, or to a client, still arrives.
	h.run(2 * time.Second)
	meanwhile()
	h.lull = false
	h.AddShard()
	h.AddShard()
	for _, g := range h.Gateways() {
		g.Heal()
	}
	h.run(4 * disasterEdge)
}

func (h *history) crashShards() {
	for _, s := range h.Shards() {
		s.Crash()
		s.DeclareDead()
	}
}

// waitADay outlasts every key. No client repeats a command afterwards.
func (h *history) waitADay() {
	h.note("fault: a day goes by")
	h.keysFrom = h.commands + 1
	h.Skip(25 * time.Hour)
	h.run(time.Second)
	h.keysFrom = h.commands + 1
}

// swapStore has NATS come back empty, with another world, or with an old copy of this one, while an operator or
// an autoscaler starts nodes. Some node still knows better, so none may write until the real store is back.
func (h *history) swapStore() {
	h.endFaults()
	h.excuseAll()
	wrong, kept := pick(h.trial, &simcluster.Store{}, h.NewStore()), h.Store()
	old, records := kept.Copy(), h.oracle.records
	h.run(disasterEdge)
	if h.oracle.records > records && h.chance(0.5) {
		wrong = old
	}
	// Each node looks at the store once a second.
	h.run(time.Second)

	h.note("fault: NATS has the wrong store")
	h.SwapStore(wrong)
	h.oracle.wrongStore = true
	h.run(h.between(0, disasterEdge))
	switch h.IntN(3) {
	case 0:
		h.crashShards()
	case 1:
		for _, g := range h.Gateways() {
			g.Crash()
			g.Heal()
		}
	}
	h.AddShard()
	h.run(h.between(disasterEdge, 2*time.Second))

	h.note("repaired: NATS has the wrong store")
	h.SwapStore(kept)
	h.oracle.wrongStore = false
	h.run(disasterEdge)
}
