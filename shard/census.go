package shard

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/internal/world/space"
	"github.com/ambit-net/ambit/relay"
)

// AskGrains is a question for relay.Conn.Ask. A shard answers with the JSON of its Grains.
const AskGrains = "grains"

// GrainStats describes an active grain. Its counts start from zero with each activation.
type GrainStats struct {
	Key       string `json:"key"`
	Entities  int    `json:"entities"`
	Ticks     uint64 `json:"ticks"`
	HandOvers uint64 `json:"hand_overs"`
	// TickTime is an average of how long its recent ticks took.
	TickTime time.Duration `json:"tick_time_ns"`
}

// census knows the active grains.
type census struct {
	handOvers atomic.Uint64

	mu      sync.Mutex
	runners map[*runner]bool
}

// tally holds what others may read of a runner.
type tally struct {
	// Only the runner uses these. due is when the alarm of this turn was set for.
	due                  time.Time
	skippedTicks, panics uint64

	mu    sync.Mutex
	stats GrainStats
}

func (c *census) add(r *runner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runners[r] = true
}

func (c *census) remove(r *runner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.runners, r)
}

func (c *census) eachRunner(visit func(*runner)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for r := range c.runners {
		visit(r)
	}
}

func (c *census) each(visit func(space.Kind, GrainStats)) {
	c.eachRunner(func(r *runner) {
		r.tally.mu.Lock()
		stats := r.tally.stats
		r.tally.mu.Unlock()
		stats.Key = r.activation.Key
		visit(r.key.Kind, stats)
	})
}

// count takes the grain's figures after a flush.
func (r *runner) count(began time.Time) {
	s, t, now := r.shard, &r.tally, r.grain.Stats()
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.Ticks > t.stats.Ticks {
		took := time.Since(began)
		t.stats.TickTime = (7*cmp.Or(t.stats.TickTime, took) + took) / 8
		s.telemetry.tickTime.Record(r.life, took.Seconds())
		// A tick overruns if it ends after the next one is due, be it slow or started late.
		if !t.due.IsZero() {
			took = max(took, time.Since(t.due))
		}
		if took*time.Duration(s.cfg.World.TickRate) > time.Second {
			s.telemetry.overruns.Add(r.life, 1)
		}
	}
	if now.HandOvers > t.stats.HandOvers {
		s.census.handOvers.Add(now.HandOvers - t.stats.HandOvers)
	}
	if now.SkippedTicks > t.skippedTicks || now.Panics > t.panics {
		s.telemetry.skippedTicks.Add(r.life, int64(now.SkippedTicks-t.skippedTicks))
		s.telemetry.logicPanics.Add(r.life, int64(now.Panics-t.panics))
		t.skippedTicks, t.panics = now.SkippedTicks, now.Panics
	}
	t.due, t.stats.Entities, t.stats.Ticks, t.stats.HandOvers = time.Time{}, now.Entities, now.Ticks, now.HandOvers
}

// Grains describes the active grains, in the order of their keys.
func (s *Shard) Grains() []GrainStats {
	grains := []GrainStats{}
	s.census.each(func(_ space.Kind, stats GrainStats) { grains = append(grains, stats) })
	slices.SortFunc(grains, func(a, b GrainStats) int { return cmp.Compare(a.Key, b.Key) })
	return grains
}

func (s *Shard) status() relay.ShardStatus {
	status := relay.ShardStatus{Name: s.Name()}
	s.census.each(func(kind space.Kind, stats GrainStats) {
		if kind != space.DirectoryGrain {
			status.Groups++
			status.Entities += stats.Entities
		}
	})
	return status
}

func (s *Shard) answerQuestions() {
	s.cfg.Relay.Answer(AskGrains, func([]byte) []byte {
		answer, _ := json.Marshal(s.Grains())
		return answer
	})
}
