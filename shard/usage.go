package shard

import (
	"time"

	"github.com/ambit-net/ambit/internal/cluster/balance"
	"github.com/ambit-net/ambit/internal/process/cpu"
	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/process/wait"
)

// reportUsage tells the cluster, in each round, what the shard and each of its grains have used.
// Shards that share a process all report the same load, so nothing moves between them.
func (s *Shard) reportUsage() {
	began, usedBefore := time.Now(), cpu.Used()
	for range wait.EveryAligned(s.ctx, balance.Interval) {
		now, used := time.Now(), cpu.Used()
		round := now.Sub(began).Seconds()
		usage := balance.Usage{
			Cores: (used - usedBefore).Seconds() / round, Grains: map[string]float64{}, ShortOfMemory: s.cfg.Memory.Reaches(memory.Tight),
		}
		for r := range s.activeRunners {
			usage.Grains[r.activation.Key] = time.Duration(r.stats.ran.Swap(0)).Seconds() / round
		}
		s.node.Balance(usage)
		began, usedBefore = now, used
	}
}

// noteRun adds a step that began at some time to what the grain has used.
func (r *runner) noteRun(began time.Time) { r.stats.ran.Add(int64(time.Since(began))) }
