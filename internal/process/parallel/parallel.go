// Package parallel lets a core, which owns no goroutine, spread independent jobs over the machine's processors.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"
)

const (
	// jobsPerWorker is how many jobs make it worth waking another processor.
	jobsPerWorker = 2
	// spinFor is about as long as a job takes.
	spinFor = 200 * time.Microsecond
)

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
	r := &run{do: do, shares: make([]share, workers)}
	r.unfinished.Store(int64(jobs))
	r.done.Add(1)
	for worker := range workers {
		r.shares[worker].next.Store(int64(worker * jobs / workers))
		r.shares[worker].end = int64((worker + 1) * jobs / workers)
	}
	for worker := 1; worker < workers; worker++ {
		go r.work(worker)
	}
	r.work(0)
	// A caller that slept would wake on the last worker's processor, away from all that it has in its caches.
	for start := time.Now(); r.unfinished.Load() > 0 && time.Since(start) < spinFor; {
		continue
	}
	r.done.Wait()
}

type run struct {
	do         func(worker, job int)
	shares     []share
	unfinished atomic.Int64
	done       sync.WaitGroup
}

// share is the jobs that one worker does unless others finish first. Moving memory between processors' caches can cost
// as much as a job, so a worker has the same share in each run.
type share struct {
	next atomic.Int64
	end  int64
	_    cpu.CacheLinePad
}

func (r *run) work(worker int) {
	var finished int64
	for i := range r.shares {
		s := &r.shares[(worker+i)%len(r.shares)]
		for job := s.next.Add(1) - 1; job < s.end; job = s.next.Add(1) - 1 {
			r.do(worker, int(job))
			finished++
		}
	}
	if finished > 0 && r.unfinished.Add(-finished) == 0 {
		r.done.Done()
	}
}
