package view_test

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/process/parallel"
)

// timedRunner adds up the time spent in jobs that may run in parallel.
type timedRunner struct {
	parallel.Processors
	spent time.Duration
}

func (r *timedRunner) Run(jobs int, do func(worker, job int)) {
	start := time.Now()
	r.Processors.Run(jobs, do)
	r.spent += time.Since(start)
}

// newJoinedCrowd returns a crowd whose viewers have all that they see.
func newJoinedCrowd(b *testing.B, runner parallel.Runner, side, perCell, viewers, foreground int) *crowd {
	c := newParallelCrowd(b, runner, side, perCell, viewers, foreground)
	// A viewer that joins among many is sent at least a hundred entities a round.
	for range side * side * perCell / 100 {
		c.round()
	}
	return c
}

func median(of []float64) float64 { return slices.Sorted(slices.Values(of))[len(of)/2] }

// benchmarkCores gives a gateway one processor and two by turns, a second of its clock each. It reports how much faster
// the frames are built, and the same for all of the core's work, which includes applying deltas and taking
// acknowledgements. serial-% is the part of all that work which is no job, on one processor.
func benchmarkCores(b *testing.B, side, perCell, viewers, foreground int) {
	if runtime.NumCPU() < 2 {
		b.Skip("the machine has one processor")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	runner := new(timedRunner)
	c := newJoinedCrowd(b, runner, side, perCell, viewers, foreground)
	second := func(processors int) (all, frames float64) {
		runtime.GOMAXPROCS(processors)
		runner.spent, c.building = 0, 0
		for range c.world.TickRate {
			all += c.round().Seconds()
		}
		return all, c.building.Seconds()
	}
	var ofFrames, ofAll, serial []float64
	for b.Loop() {
		allOnOne, framesOnOne := second(1)
		serial = append(serial, 100*(1-runner.spent.Seconds()/allOnOne))
		allOnTwo, framesOnTwo := second(2)
		ofFrames, ofAll = append(ofFrames, framesOnOne/framesOnTwo), append(ofAll, allOnOne/allOnTwo)
	}
	b.ReportMetric(median(ofFrames), "frames-times-faster")
	b.ReportMetric(median(ofAll), "all-times-faster")
	b.ReportMetric(median(serial), "serial-%")
}

func BenchmarkTwoCoresFor400ViewersOf4000(b *testing.B)  { benchmarkCores(b, 10, 40, 400, 64) }
func BenchmarkTwoCoresFor2000ViewersOf4000(b *testing.B) { benchmarkCores(b, 10, 40, 2000, 64) }
func BenchmarkTwoCoresFor1000ViewersOf1000(b *testing.B) { benchmarkCores(b, 1, 1000, 1000, 1000) }

// BenchmarkTwoCoresForTwoGateways finds the most that the machine allows the others. Two gateways that share nothing
// run one after the other, and then side by side. Processors that share a core, or have other work, give less than 2.
func BenchmarkTwoCoresForTwoGateways(b *testing.B) {
	if runtime.GOMAXPROCS(0) < 2 {
		b.Skip("there is one processor")
	}
	newSecond := func() func() {
		c := newJoinedCrowd(b, parallel.InTurn{}, 10, 40, 400, 64)
		return func() {
			for range c.world.TickRate {
				c.round()
			}
		}
	}
	one, other := newSecond(), newSecond()
	var ratios []float64
	for b.Loop() {
		start := time.Now()
		one()
		other()
		inTurn := time.Since(start)
		var both sync.WaitGroup
		both.Go(one)
		other()
		both.Wait()
		ratios = append(ratios, inTurn.Seconds()/(time.Since(start)-inTurn).Seconds())
	}
	b.ReportMetric(median(ratios), "all-times-faster")
}
