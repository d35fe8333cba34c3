package bench

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	joinsAtOnce = 16
	// addsPerSecond paces the joins of a workload in which each brings thousands of entities into view.
	addsPerSecond = 100_000
	joinTimeout   = time.Minute
	// warmUp lets the joins' traffic die down, and predictions settle.
	warmUp = 3 * time.Second
	// heldShare of the frames must arrive for a server to have held its tick rate.
	heldShare = 0.95
	// writeEvery is the grain with which the bots' writes are spread over a tick.
	writeEvery = time.Millisecond
)

// Bot is one connected client.
type Bot interface {
	// Write sends a position and a yaw that were due at some time. A spectator is never asked to.
	Write(walker *Walker, due time.Time)
	Close()
}

// Subject is a server as bots meet it.
type Subject struct {
	// Processes is all that counts as the server. It is empty for one that runs elsewhere.
	Processes []*Process
	Join      func(ctx context.Context, number int, at [3]float64, meter *Meter) (Bot, error)
	// Began and Ended, if set, are called around the time that is measured.
	Began, Ended func()
	// Check, if set, is called once the bots have stopped moving.
	Check func(ctx context.Context) error
}

// Measurement is what a server did in the time that was measured.
type Measurement struct {
	Seconds         float64
	Bytes, Messages int64
	// Offered is how many updates the movement held for viewers of nine groups, had each come through.
	Offered int64
	// CPU has one figure for each process.
	CPU []time.Duration
	// AddedRSS is what the processes grew by from before the first client.
	AddedRSS int64
	// FrameShare is the messages received, over one for each client and tick.
	FrameShare float64
}

// TickRateHeld reports whether clients got their frames.
func (m Measurement) TickRateHeld() bool { return m.FrameShare >= heldShare }

// TotalCPU sums the processes.
func (m Measurement) TotalCPU() (total time.Duration) {
	for _, cpu := range m.CPU {
		total += cpu
	}
	return total
}

// Measure connects a workload's bots and moves them for a while.
func Measure(ctx context.Context, w Workload, s Subject, duration time.Duration, progress func(done, total int)) (Measurement, error) {
	var m Measurement
	for _, p := range s.Processes {
		m.AddedRSS -= p.rss()
	}
	meter, d := &Meter{}, &driver{workload: w, walkers: make([]*Walker, w.Clients), bots: make([]Bot, w.Clients), progress: progress}
	defer d.close()
	if err := d.join(ctx, s, meter); err != nil {
		return m, err
	}
	d.start, d.length = time.Now(), warmUp+duration
	d.runFor(ctx, warmUp)

	count := func(sign int64, hook func()) {
		m.Bytes, m.Messages, m.Offered = m.Bytes+sign*meter.Bytes.Load(), m.Messages+sign*meter.Messages.Load(), m.Offered+sign*d.offered
		m.Seconds += float64(sign) * time.Since(d.start).Seconds()
		for i, p := range s.Processes {
			m.CPU[i] += time.Duration(sign) * p.cpu()
		}
		if hook != nil {
			hook()
		}
	}
	m.CPU = make([]time.Duration, len(s.Processes))
	count(-1, s.Began)
	d.runFor(ctx, warmUp+duration)
	count(1, s.Ended)
	for _, p := range s.Processes {
		m.AddedRSS += p.rss()
	}
	m.FrameShare = float64(m.Messages) / (m.Seconds * float64(w.Rate*w.Clients))

	switch broken := meter.Broken.Load(); {
	case ctx.Err() != nil:
		return m, ctx.Err()
	case broken > 0:
		return m, fmt.Errorf("%d of %d clients lost their connections; try fewer", broken, w.Clients)
	case s.Check != nil:
		return m, s.Check(ctx)
	default:
		return m, nil
	}
}

// driver writes for every bot from one goroutine, each at its own point in the tick.
type driver struct {
	workload Workload
	walkers  []*Walker
	bots     []Bot
	progress func(done, total int)

	start  time.Time
	length time.Duration
	// turn counts the writes that have been due.
	turn    int64
	moved   map[[2]int]int64
	offered int64
}

func (d *driver) join(ctx context.Context, s Subject, meter *Meter) error {
	joins, ctx := errgroup.WithContext(ctx)
	joins.SetLimit(joinsAtOnce)
	for i := range d.bots {
		d.walkers[i] = NewWalker(d.workload, i)
		time.Sleep(time.Duration(d.workload.Extras) * time.Second / addsPerSecond)
		joins.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, joinTimeout)
			defer cancel()
			bot, err := s.Join(ctx, i, d.walkers[i].At, meter)
			if err != nil {
				return fmt.Errorf("client %d of %d could not join: %w; if the machine is too small for them, use --clients", i+1, len(d.bots), err)
			}
			d.bots[i] = bot
			return nil
		})
	}
	return joins.Wait()
}

func (d *driver) close() {
	for _, bot := range d.bots {
		if bot != nil {
			bot.Close()
		}
	}
}

// runFor returns when the given time has passed since the start. Writes that are late are still made,
// and their delay counts from when they were due, so a stall cannot hide.
func (d *driver) runFor(ctx context.Context, until time.Duration) {
	clients, perSecond := int64(len(d.bots)), float64(d.workload.Rate*len(d.bots))
	for ctx.Err() == nil && time.Since(d.start) < until {
		due := d.start.Add(time.Duration(float64(d.turn) / perSecond * float64(time.Second)))
		if wait := time.Until(due); wait > 0 {
			time.Sleep(max(wait, writeEvery))
			continue
		}
		i := d.turn % clients
		if d.turn++; i == 0 {
			d.countOffered()
			d.progress(int(time.Since(d.start).Milliseconds()), int(d.length.Milliseconds()))
		}
		if walker := d.walkers[i]; d.workload.TopSpeed > 0 {
			if walker.Step(1 / float64(d.workload.Rate)) {
				d.moved[groupOf(walker)]++
				// Its own move is no update to it.
				d.offered--
			}
			d.bots[i].Write(walker, due)
		}
	}
}

func groupOf(w *Walker) [2]int { return [2]int{int(w.At[0] / GroupSide), int(w.At[1] / GroupSide)} }

func (d *driver) countOffered() {
	for _, walker := range d.walkers {
		group := groupOf(walker)
		for n := range 9 {
			d.offered += d.moved[[2]int{group[0] + n%3 - 1, group[1] + n/3 - 1}]
		}
	}
	d.moved = map[[2]int]int64{}
}
