package sim

import (
	"math/rand/v2"
	"time"

	"github.com/ambit-net/ambit/internal/relay/rendezvous"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

// balancedShare is the share of histories in which the shards balance a load.
const balancedShare = 0.3

// hotSpots is a load that makes some grains hot and, each time that it shifts, some others.
// With rounds far shorter than a real shard's, that keeps grains of every kind migrating throughout a history.
type hotSpots struct{ shifts uint64 }

func (s *hotSpots) cores(key string) float64 {
	if rendezvous.Mix(uint64(rendezvous.Grain(key))+s.shifts)%4 == 0 {
		return 0.5
	}
	return 0.02
}

// planBalancing decides whether the shards balance, and how fast. The history's other choices do not depend on it.
func (h *history) planBalancing(seed uint64, options Options) {
	r := rand.New(rand.NewPCG(seed, 7))
	if r.Float64() >= balancedShare && !options.Balanced {
		return
	}
	h.hotSpots.shifts = r.Uint64()
	h.balancing = simcluster.Balancing{
		Interval: time.Duration(15+r.IntN(45)) * time.Millisecond, Cores: h.hotSpots.cores,
		Displaced: h.checkDisplaced, Tamper: options.PlantInPlacement,
	}
	h.note("the shards balance, in rounds of %v", h.balancing.Interval)
	for _, s := range h.Shards() {
		s.Balance(h.balancing)
	}
}

// AddShard adds one that balances if the others do.
func (h *history) AddShard() *simcluster.Shard {
	s := h.Cluster.AddShard()
	if h.balancing.Interval > 0 {
		s.Balance(h.balancing)
	}
	return s
}

// shiftLoad moves the hot spots now and then, while the history is busy.
func (h *history) shiftLoad() {
	if h.busy {
		h.hotSpots.shifts++
		h.After(400*time.Millisecond, h.shiftLoad)
	}
}

// checkDisplaced is for a grain that is loaded from its journal while another shard has its latest state.
// Only a change of members excuses that. A change of overrides never does.
func (h *history) checkDisplaced(key string) {
	if !h.reactivated {
		h.fail(displaced, "%s was loaded from its journal while another shard held it", key)
	}
}
