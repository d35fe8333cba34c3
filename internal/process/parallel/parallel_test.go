package parallel_test

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/ambit-net/ambit/internal/process/parallel"
)

func TestEachJobIsDoneOnce(t *testing.T) {
	for _, runner := range []parallel.Runner{parallel.InTurn{}, parallel.Processors{}} {
		for _, jobs := range []int{0, 1, 5, 1000} {
			byWorker := make([][]int, runner.Workers())
			runner.Run(jobs, func(worker, job int) { byWorker[worker] = append(byWorker[worker], job) })
			done := slices.Sorted(slices.Values(slices.Concat(byWorker...)))
			if len(done) != jobs || len(slices.Compact(done)) != jobs || jobs > 0 && done[jobs-1] != jobs-1 {
				t.Errorf("%T did %v of %d jobs", runner, done, jobs)
			}
		}
	}
}

func TestProcessorsOverlapJobs(t *testing.T) {
	if min(runtime.NumCPU(), runtime.GOMAXPROCS(0)) < 2 {
		t.Skip("there is one processor")
	}
	// The first job and the last end only if both have begun.
	var begun sync.WaitGroup
	begun.Add(2)
	parallel.Processors{}.Run(10, func(_, job int) {
		if job == 0 || job == 9 {
			begun.Done()
			begun.Wait()
		}
	})
}
