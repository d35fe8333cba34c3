package cluster

import (
	"sync/atomic"
	"time"
)

const (
	// maxIdleWorkers bounds the goroutines that wait for a mailbox to run.
	maxIdleWorkers = 256
	shrinkEvery    = time.Second
)

// crew is a Proto.Actor dispatcher that keeps its goroutines. The stock one starts a goroutine for each
// run of a mailbox, which then grows its stack anew in every tick.
type crew struct {
	jobs    chan func()
	idle    atomic.Int32
	stopped <-chan struct{}
}

// Schedule implements actor.Dispatcher.
func (c *crew) Schedule(job func()) {
	select {
	case c.jobs <- job:
	default:
		go c.work(job)
	}
}

// Throughput implements actor.Dispatcher. Our mailbox does not ask for it.
func (*crew) Throughput() int { return 0 }

func (c *crew) work(job func()) {
	for job != nil {
		job()
		job = c.next()
	}
}

func (c *crew) next() func() {
	defer c.idle.Add(-1)
	if c.idle.Add(1) > maxIdleWorkers {
		return nil
	}
	select {
	case job := <-c.jobs:
		return job
	case <-c.stopped:
		return nil
	}
}

// shrink keeps dismissing half of the idle workers, so that a burst does not leave its goroutines behind.
func (c *crew) shrink() {
	ticker := time.NewTicker(shrinkEvery)
	defer ticker.Stop()
	for {
		select {
		case <-c.stopped:
			return
		case <-ticker.C:
		}
		for range (c.idle.Load() + 1) / 2 {
			select {
			case c.jobs <- nil:
			default:
			}
		}
	}
}
