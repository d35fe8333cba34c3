package simcluster

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// tendEvery is how often a shard starts its part of the directory and gives up what is not its own.
	tendEvery = time.Second
	maxHops   = 4
)

// Shard is one life of a shard. After a crash or a drain, AddShard starts the next.
type Shard struct {
	node
	active map[string]*activation
	// order holds the activations too, since a map's order would differ from run to run.
	order            []*activation
	ousted, draining bool
}

// AddShard starts a shard, to which its share of the grains then moves.
func (l *Cluster) AddShard() *Shard {
	s := &Shard{node: l.newNode("shard"), active: map[string]*activation{}}
	l.shards = append(l.shards, s)
	l.regroup()
	s.every(tendEvery, s.tend)
	s.every(lookEvery, s.lookAtStore)
	return s
}

// Shards returns the shards that are alive, oldest first.
func (l *Cluster) Shards() []*Shard {
	return slices.DeleteFunc(slices.Clone(l.shards), func(s *Shard) bool { return s.dead })
}

func (l *Cluster) shardNamed(name string) *Shard {
	for _, s := range l.shards {
		if s.name == name {
			return s
		}
	}
	return nil
}

// regroup tells all but the ousted who the members are.
func (l *Cluster) regroup() {
	l.shards = slices.DeleteFunc(l.shards, func(s *Shard) bool { return s.dead && (s.ousted || s.draining) })
	var names []string
	for _, s := range l.shards {
		if !s.ousted && !s.draining {
			names = append(names, s.name)
		}
	}
	l.members = rendezvous.New(names)
	for _, s := range l.shards {
		if !s.ousted {
			s.placement = l.members
			l.after(0, &s.node, s.tend)
		}
	}
	for _, g := range l.gateways {
		g.life.believe(l.members)
	}
}

var partitions = func() (keys [space.Partitions]string) {
	for i := range keys {
		keys[i] = space.PartitionKey(i).String()
	}
	return keys
}()

func (s *Shard) tend() {
	for _, a := range slices.Clone(s.order) {
		if s.placement.Owner(a.key) != s.name {
			a.yield()
		}
	}
	for _, key := range partitions {
		if s.active[key] == nil && s.placement.Owner(key) == s.name && s.holder(key) == nil {
			s.activate(key).load()
		}
	}
	if s.draining && len(s.active) == 0 {
		s.dead = true
	}
}

// holder returns the fellow member that has yet to hand a grain over, or nil.
func (s *Shard) holder(key string) *Shard {
	for _, other := range s.loom.shards {
		if other.active[key] != nil && !other.ousted && !s.ousted {
			return other
		}
	}
	return nil
}

func (s *Shard) reaches(other *Shard) bool {
	return s == other || !s.isolated && !other.isolated && !other.dead && !other.frozen
}

func (s *Shard) receive(envelope *nodepb.Envelope, hops int) {
	key := envelope.GetTo()
	if a := s.active[key]; a != nil {
		a.receive(envelope)
		return
	}
	next := s.loom.shardNamed(s.placement.Owner(key))
	if next == s {
		if next = s.holder(key); next == nil {
			if a := s.activate(key); a != nil {
				a.load()
				a.receive(envelope)
			}
		}
	}
	if hops < maxHops {
		s.post(next, envelope, hops+1)
	}
}

// Grains returns the figures of each grain that the shard has in memory, by its key.
func (s *Shard) Grains() map[string]grain.Stats {
	stats := map[string]grain.Stats{}
	for _, a := range s.order {
		stats[a.key] = a.grain.Stats()
	}
	return stats
}

// Drain has the shard hand its grains to the others, and then end.
func (s *Shard) Drain() {
	s.draining = true
	s.loom.regroup()
}

// Crash ends the shard at once. Its grains are out of reach until it is ousted.
func (s *Shard) Crash() { s.dead = true }

// Freeze stops the shard in its tracks, until Heal.
func (s *Shard) Freeze() { s.frozen = true }

// Isolate cuts the shard off from the other nodes and the store, until Heal. It keeps running.
func (s *Shard) Isolate() { s.isolated = true }

// DeclareDead has the others take the shard for dead, and its grains over. If it lives, it does not know.
// The given gateways do not know either, so both sides get commands for the same grains.
func (s *Shard) DeclareDead(unaware ...*Gateway) {
	before := s.placement
	s.ousted = true
	s.loom.regroup()
	for _, g := range unaware {
		g.life.believe(before)
	}
}

// Shardless reports whether every shard is taken for dead, which leaves the gateways with no cluster to reach.
func (l *Cluster) Shardless() bool { return l.members.Len() == 0 }

// Heal undoes Freeze, Isolate and Oust. The shard acts on what it missed, and only then has its doubts.
func (s *Shard) Heal() {
	if s.dead {
		return
	}
	s.thaw()
	s.isolated = false
	s.loom.after(s.loom.upTo(s.loom.Faults.Lateness), &s.node, func() {
		for _, a := range s.order {
			a.doubted = true
			a.core.stir()
		}
		s.ousted = false
		s.loom.regroup()
	})
}
