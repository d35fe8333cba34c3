package simcluster

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/cluster/balance"
	"github.com/ambit-net/ambit/internal/cluster/placement"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// reportInterval is how often a shard reports to its peers, and makes sure that its directory partitions run.
	reportInterval = 500 * time.Millisecond
	maxHops        = 4
)

// Shard is the simulated shell around one shard's placement core. After a crash or a drain, AddShard starts another.
type Shard struct {
	node
	// env has the version of the world that the shard started with.
	env       grain.Env
	placement *placement.Core
	balance   *balance.Core
	balancing Balancing
	timer     *timer
	active    map[string]*runner
	// waiting is the mail that placement has said must wait.
	waiting                []*nodepb.Envelope
	declaredDead, draining bool
}

// AddShard starts a shard, to which its share of the grains then migrates.
func (c *Cluster) AddShard() *Shard {
	s := &Shard{node: c.newNode("shard"), env: c.config.Env, active: map[string]*runner{}}
	s.placement = placement.New(s.name, c.config.Env.Log, func(key string) uint64 { return s.active[key].core.LastSeq() })
	s.balance = balance.New(s.name, c.config.Env.Log, s.placement)
	s.timer = c.newTimer(&s.node, s.step)
	c.shards = append(c.shards, s)
	c.updateMembers()
	s.every(reportInterval, s.housekeep)
	s.every(storeCheckInterval, s.checkStore)
	return s
}

// Shards returns the shards that are alive, oldest first.
func (c *Cluster) Shards() []*Shard {
	return slices.DeleteFunc(slices.Clone(c.shards), func(s *Shard) bool { return s.dead })
}

// shardNamed returns nil if there is none.
func (c *Cluster) shardNamed(name string) *Shard {
	for _, s := range c.shards {
		if s.name == name {
			return s
		}
	}
	return nil
}

// Grains returns the figures of each grain that the shard has in memory, by its key.
func (s *Shard) Grains() map[string]grain.Stats {
	stats := map[string]grain.Stats{}
	for key, r := range s.active {
		if !r.finished {
			stats[key] = r.core.Stats()
		}
	}
	return stats
}

var partitions = func() (keys [space.Partitions]string) {
	for i := range keys {
		keys[i] = space.PartitionKey(i).String()
	}
	return keys
}()

func (s *Shard) housekeep() {
	s.announceOverrides()
	s.placement.ReportToAll()
	s.carryOut()
	for _, key := range partitions {
		if s.active[key] == nil && s.table.Owner(key) == s.name {
			s.receive(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: key, Body: &nodepb.Envelope_Activate{Activate: true}}, 0)
		}
	}
}

func (s *Shard) step() time.Time {
	now := s.Now()
	s.placement.Step(now)
	s.carryOut()
	if !s.placement.AwaitsReports(now) {
		waited := s.waiting
		s.waiting = nil
		for _, envelope := range waited {
			s.receive(envelope, 0)
		}
	}
	if s.draining && s.placement.Empty() {
		s.dead = true
		s.cluster.updateMembers()
	}
	if s.placement.Busy() {
		return now.Add(placement.BusyInterval)
	}
	return time.Time{}
}

func (s *Shard) carryOut() {
	effects := s.placement.TakeEffects()
	s.table = s.placement.Table()
	for _, key := range effects.Stop {
		s.stop(key)
	}
	for _, migration := range effects.Start {
		s.start(migration)
	}
	for _, key := range effects.Migrate {
		s.active[key].core.Migrate(s.Now())
		s.active[key].timer.flushSoon()
	}
	for _, message := range effects.Send {
		s.sendToPeer(message)
	}
	if effects.StepSoon {
		s.timer.flushSoon()
	}
}

func (s *Shard) sendToPeer(message *nodepb.PeerMessage) {
	to := s.cluster.shardNamed(message.To)
	if to == nil {
		return
	}
	if s.balancing.Tamper != nil {
		s.balancing.Tamper(message)
	}
	lateAt := s.cluster.now + int64(lateAfter)
	s.transmit(&to.node, func() {
		switch {
		case s.cluster.now >= lateAt:
		case message.GetLoadReport() != nil:
			to.balance.Receive(message.From, message.GetLoadReport())
		default:
			to.placement.Receive(to.Now(), message)
			to.carryOut()
			to.timer.flushSoon()
		}
	})
}

// receive gets mail to its grain, here or on another shard.
func (s *Shard) receive(envelope *nodepb.Envelope, hops int) {
	key := envelope.GetTo()
	if s.active[key] == nil {
		switch action, peer := s.placement.Route(s.Now(), key); {
		case action == placement.Activate:
			s.placement.Activate(key)
			s.carryOut()
		case action == placement.Forward && hops < maxHops:
			s.sendToShard(s.cluster.shardNamed(peer), envelope, hops+1)
		case action == placement.Wait && len(s.waiting) < maxMail:
			s.waiting = append(s.waiting, envelope)
		}
	}
	if r := s.active[key]; r != nil {
		r.receive(envelope)
	}
}

// activeKeys are in order, since a map's would differ from run to run.
func (s *Shard) activeKeys() []string { return slices.Sorted(maps.Keys(s.active)) }

func (s *Shard) checkFences() {
	for _, key := range s.activeKeys() {
		s.active[key].core.RequireFenceCheck()
		s.active[key].timer.flushSoon()
	}
}
