package simcluster

import (
	"slices"

	"github.com/ambit-net/ambit/internal/cluster/placement"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
)

// Here the caller says who is a member, in place of package membership. That core takes seconds to declare a shard dead,
// and soon puts one side of a split cluster on standby. Grains must be safe without either kindness, so a history may
// declare a shard dead at any instant, and keep two sides serving for as long as it likes.

// updateMembers tells every node who the members are, except the shards that have been declared dead.
func (c *Cluster) updateMembers() {
	c.shards = slices.DeleteFunc(c.shards, func(s *Shard) bool { return s.dead && (s.declaredDead || s.draining) })
	members := slices.DeleteFunc(slices.Clone(c.shards), func(s *Shard) bool { return s.declaredDead })
	var serving []string
	for _, s := range members {
		if !s.draining {
			serving = append(serving, s.name)
		}
	}
	c.table = rendezvous.New(serving)
	for _, s := range members {
		s.setMembers(members)
	}
	for _, g := range c.gateways {
		g.setTable(c.table)
	}
}

func (s *Shard) setMembers(members []*Shard) {
	var peers []placement.Peer
	for _, other := range members {
		if other != s {
			peers = append(peers, placement.Peer{Name: other.name, State: other.state(), Reachable: true})
		}
	}
	s.placement.SetMembers(s.Now(), placement.Members{State: s.state(), Peers: peers})
	s.table = s.placement.Table()
	s.cluster.after(0, &s.node, s.housekeep)
}

func (s *Shard) state() nodepb.ShardState {
	if s.draining {
		return nodepb.ShardState_SHARD_STATE_DRAINING
	}
	return nodepb.ShardState_SHARD_STATE_SERVING
}

// Shardless reports whether every shard is taken for dead, which leaves the gateways with no cluster to reach.
func (c *Cluster) Shardless() bool { return c.table.Len() == 0 }

// Drain has the shard migrate its grains to the others, and then end.
func (s *Shard) Drain() {
	s.draining = true
	s.cluster.updateMembers()
}

// Crash ends the shard at once. Its grains are out of reach until it is declared dead.
func (s *Shard) Crash() { s.dead = true }

// Isolate cuts the shard off from the other nodes and the store, until Heal. It keeps running.
func (s *Shard) Isolate() { s.isolated = true }

// DeclareDead has the others take the shard for dead, and its grains over. If it lives, it does not know.
// The given gateways do not know either, so both sides get commands for the same grains.
func (s *Shard) DeclareDead(unaware ...*Gateway) {
	s.declaredDead = true
	s.cluster.updateMembers()
	for _, g := range unaware {
		g.setTable(s.table)
	}
}

// Heal undoes Freeze, Isolate and DeclareDead. The shard acts on what it missed, and only then checks its fences.
func (s *Shard) Heal() {
	if s.dead {
		return
	}
	s.thaw()
	s.isolated = false
	s.cluster.after(s.cluster.upTo(s.cluster.Faults.Lateness), &s.node, func() {
		s.checkFences()
		s.declaredDead = false
		s.cluster.updateMembers()
	})
}
