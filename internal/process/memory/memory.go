// Package memory tells how near a process is to its memory limit. It knows nothing of what nodes do about that.
package memory

import (
	"context"
	"log/slog"
	"math"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/internal/process/wait"
)

// Pressure is how near the limit is.
type Pressure uint8

// At each pressure a node also does all that it does at the lower ones.
const (
	Ample Pressure = iota
	// Tight: let go of whatever nobody uses.
	Tight
	// Full: refuse new work that would stay in memory.
	Full
	// Critical: load nothing more, and shed what can go elsewhere.
	Critical
)

// thresholds holds the share of the limit at which each pressure begins. What lies above the last is room for
// garbage, for snapshots, and for what arrives between two samples.
var thresholds = [...]float64{Tight: 0.5, Full: 0.65, Critical: 0.8}

const (
	// hysteresis is how far below its threshold a pressure ends, so that it does not swing.
	hysteresis  = 0.03
	sampleEvery = 50 * time.Millisecond
	// restFactor is how many times as long as a forced collection took must pass before the next.
	restFactor = 10
)

func (p Pressure) String() string { return [...]string{"ample", "tight", "full", "critical"}[p] }

// after returns the pressure that follows this one when a share of the limit is in use.
func (p Pressure) after(share float64) Pressure {
	for p < Critical && share >= thresholds[p+1] {
		p++
	}
	for p > Ample && share < thresholds[p]-hysteresis {
		p--
	}
	return p
}

// Source reports the present pressure, to any goroutine. A nil one is always Ample.
type Source func() Pressure

// Reaches reports whether the pressure is at least p.
func (s Source) Reaches(p Pressure) bool { return s != nil && s() >= p }

// Gauge compares what the process holds with the Go runtime's memory limit.
type Gauge struct{ pressure atomic.Uint32 }

// Pressure is a Source.
func (g *Gauge) Pressure() Pressure { return Pressure(g.pressure.Load()) }

// Run keeps the gauge up to date until ctx ends. It returns at once if there is no limit.
func (g *Gauge) Run(ctx context.Context, log *slog.Logger) {
	if Read().Limit == 0 {
		return
	}
	var restUntil time.Time
	for range wait.EveryAligned(ctx, sampleEvery) {
		usage := Read()
		// Only a collection tells garbage from what is held. Left to itself, the runtime would make the next
		// one when the heap is at the limit, and in a quiet process it would not notice what has been freed.
		if began := time.Now(); usage.share(usage.withGarbage) > thresholds[Tight] && began.After(restUntil) {
			runtime.GC()
			restUntil = time.Now().Add(restFactor * time.Since(began))
			usage = Read()
		}
		g.update(usage, log)
	}
}

func (g *Gauge) update(usage Usage, log *slog.Logger) {
	before := g.Pressure()
	now := before.after(usage.share(usage.Held))
	g.pressure.Store(uint32(now))
	switch {
	case now > before:
		log.Warn("near the memory limit; add nodes, or give this one more memory", "pressure", now.String(), "held_mib", usage.Held>>20, "limit_mib", usage.Limit>>20)
	case now < before:
		log.Info("memory pressure has eased", "pressure", now.String(), "held_mib", usage.Held>>20, "limit_mib", usage.Limit>>20)
	}
}

// Usage is in bytes.
type Usage struct {
	// Held is what the last collection found alive, with stacks and the runtime's own.
	Held uint64
	// Limit is zero if there is none.
	Limit uint64

	withGarbage uint64
}

func (u Usage) share(bytes uint64) float64 {
	if u.Limit == 0 {
		return 0
	}
	return float64(bytes) / float64(u.Limit)
}

// Read asks the runtime.
func Read() Usage {
	samples := [...]metrics.Sample{
		{Name: "/gc/gomemlimit:bytes"},
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples[:])
	limit, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
	total, objects := samples[2].Value.Uint64(), samples[3].Value.Uint64()
	inUse := total - samples[4].Value.Uint64() - samples[5].Value.Uint64()
	if limit == math.MaxInt64 {
		limit = 0
	}
	return Usage{Held: inUse - objects + live, Limit: limit, withGarbage: inUse}
}
