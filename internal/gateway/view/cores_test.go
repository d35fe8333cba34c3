package view_test

import (
	"runtime"
	"slices"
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

// benchmarkCores gives a gateway one processor and two by turns, a second of its clock each. It reports how much faster
// the frames are built, and the same for all of the core's work, which includes applying deltas and taking
// acknowledgements. serial-% is the part of all that work which is no job, on one processor.
func benchmarkCores(b *testing.B, side, perCell, viewers, foreground int) {
	if runtime.NumCPU() < 2 {
		b.Skip("the machine has one processor")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	runner := new(timedRunner)
	c := newParallelCrowd(b, runner, side, perCell, viewers, foreground)
	// A viewer that joins among many is sent at least a hundred entities a round.
	for range side * side * perCell / 100 {
		c.round()
	}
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
	median := func(of []float64) float64 { return slices.Sorted(slices.Values(of))[len(of)/2] }
	b.ReportMetric(median(ofFrames), "frames-times-faster")
	b.ReportMetric(median(ofAll), "all-times-faster")
	b.ReportMetric(median(serial), "serial-%")
}

func BenchmarkTwoCoresFor400ViewersOf4000(b *testing.B)  { benchmarkCores(b, 10, 40, 400, 64) }
func BenchmarkTwoCoresFor2000ViewersOf4000(b *testing.B) { benchmarkCores(b, 10, 40, 2000, 64) }
func BenchmarkTwoCoresFor1000ViewersOf1000(b *testing.B) { benchmarkCores(b, 1, 1000, 1000, 1000) }
