// Package parallel lets a core, which owns no goroutine, spread independent jobs over the machine's processors.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// jobsPerWorker is how many jobs make it worth waking another processor.
const jobsPerWorker = 2

// Runner is what a shell gives its core.
type Runner interface {
	// Workers returns how many workers Run may ever use.
	Workers() int
	// Run calls do once for each job, in any order, and returns when all the calls have. Workers and jobs
	// are numbered from zero. Two calls overlap only if their workers differ.
	Run(jobs int, do func(worker, job int))
}

// InTurn is a Runner that does the jobs itself, in order.
type InTurn struct{}

// Workers implements Runner.
func (InTurn) Workers() int { return 1 }

// Run implements Runner.
func (InTurn) Run(jobs int, do func(worker, job int)) {
	for job := range jobs {
		do(0, job)
	}
}

// Processors is a Runner that uses as many processors as GOMAXPROCS allows at the time.
type Processors struct{}

// Workers implements Runner.
func (Processors) Workers() int { return runtime.NumCPU() }

// Run implements Runner. The caller works too, and waits only for jobs that others have begun. So on a machine with no
// processor to spare, the jobs take no longer than they would in turn.
func (p Processors) Run(jobs int, do func(worker, job int)) {
	workers := min(jobs/jobsPerWorker, p.Workers(), runtime.GOMAXPROCS(0))
	if workers <= 1 {
		InTurn{}.Run(jobs, do)
		return
	}
	r := &run{jobs: jobs, do: do}
	r.unfinished.Add(jobs)
	for worker := 1; worker < workers; worker++ {
		go r.work(worker)
	}
	r.work(0)
	r.unfinished.Wait()
}

type run struct {
	jobs       int
	do         func(worker, job int)
	taken      atomic.Int64
	unfinished sync.WaitGroup
}

func (r *run) work(worker int) {
	for job := int(r.taken.Add(1)) - 1; job < r.jobs; job = int(r.taken.Add(1)) - 1 {
		r.do(worker, job)
		r.unfinished.Done()
	}
}
