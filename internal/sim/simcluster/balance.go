package simcluster

import (
	"time"

	"github.com/ambit-net/ambit/internal/cluster/balance"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// Balancing has the shards even out a load. The simulator takes no time to run a grain, so the caller says what each costs.
type Balancing struct {
	// Interval is the length of a round.
	Interval time.Duration
	// Cores returns the present load of a grain. It must not depend on the order in which grains are asked about.
	Cores func(key string) float64
	// Displaced is told of each grain that the shard loads from its journal while another shard has its latest state.
	Displaced func(key string)
	// Tamper, if set, sees each message from the shard to a peer.
	Tamper func(*nodepb.PeerMessage)
}

// Balance has the shard report its load from now on. Grains move once all shards do.
func (s *Shard) Balance(b Balancing) {
	s.balancing = b
	s.every(b.Interval, s.reportUsage)
}

func (s *Shard) reportUsage() {
	usage := balance.Usage{Grains: map[string]float64{}}
	for _, key := range s.activeKeys() {
		usage.Grains[key] = s.balancing.Cores(key)
		usage.Cores += usage.Grains[key]
	}
	s.balance.Round(s.Now(), usage)
	s.carryOut()
}

// announceOverrides stands in for a beacon: the gateways that know the members learn the overrides too, a little late.
func (s *Shard) announceOverrides() {
	c := s.cluster
	if s.isolated || balance.Balancer(c.table) != s.name {
		return
	}
	before := c.table.Digest()
	c.table = c.table.With(s.placement.Overrides())
	for _, g := range c.gateways {
		if g.table.Digest() == before {
			g.table = c.table
		}
	}
}

// checkLoaded tells Displaced if a grain that is being loaded from its journal has its latest state on another shard.
func (s *Shard) checkLoaded(key string) {
	c := s.cluster
	for _, other := range c.shards {
		r := other.active[key]
		if r == nil || other == s || other.dead || s.balancing.Displaced == nil {
			continue
		}
		if (!r.finished || r.offered) && r.core.LastSeq() != 0 && r.core.LastSeq() == c.store.last(key) {
			s.balancing.Displaced(key)
		}
	}
}
