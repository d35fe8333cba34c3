package view_test

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/process/parallel"
)

// benchmarkCores gives a gateway one processor and two by turns, a second of its clock each. The time includes all that
// does not run in parallel: applying the deltas, encoding the lanes and taking acknowledgements.
func benchmarkCores(b *testing.B, side, perCell, viewers, foreground int) {
	if runtime.NumCPU() < 2 {
		b.Skip("the machine has one processor")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	c := newParallelCrowd(b, parallel.Processors{}, side, perCell, viewers, foreground)
	second := func(processors int) (spent time.Duration) {
		runtime.GOMAXPROCS(processors)
		for range c.world.TickRate {
			spent += c.round()
		}
		return spent
	}
	var ratios []float64
	for b.Loop() {
		ratios = append(ratios, float64(second(1))/float64(second(2)))
	}
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "times-faster")
}

func BenchmarkTwoCoresFor1000ViewersOf10000(b *testing.B) { benchmarkCores(b, 10, 100, 1000, 64) }

func BenchmarkTwoCoresFor5000ViewersOf100(b *testing.B) { benchmarkCores(b, 1, 100, 5000, 100) }
