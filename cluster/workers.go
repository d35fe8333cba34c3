package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/internal/process/wait"
)

const (
	// maxIdleWorkers bounds the goroutines that wait for a mailbox to run.
	maxIdleWorkers = 256
	shrinkEvery    = time.Second
)

// workerPool is a dispatcher that keeps its goroutines. Proto.Actor's own starts a goroutine for each
// run of a mailbox, which then grows its stack anew in every tick.
type workerPool struct {
	jobs    chan func()
	idle    atomic.Int32
	stopped <-chan struct{}
}

// Schedule implements actor.Dispatcher.
func (p *workerPool) Schedule(job func()) {
	select {
	case p.jobs <- job:
	default:
		go p.work(job)
	}
}

// Throughput implements actor.Dispatcher. Our mailbox does not ask for it.
func (*workerPool) Throughput() int { return 0 }

func (p *workerPool) work(job func()) {
	for job != nil {
		job()
		job = p.next()
	}
}

func (p *workerPool) next() func() {
	defer p.idle.Add(-1)
	if p.idle.Add(1) > maxIdleWorkers {
		return nil
	}
	select {
	case job := <-p.jobs:
		return job
	case <-p.stopped:
		return nil
	}
}

// shrink keeps ending half of the idle workers, so that a burst does not leave its goroutines behind.
func (p *workerPool) shrink(ctx context.Context) {
	for range wait.EveryAligned(ctx, shrinkEvery) {
		for range (p.idle.Load() + 1) / 2 {
			wait.Offer(p.jobs, nil)
		}
	}
}
