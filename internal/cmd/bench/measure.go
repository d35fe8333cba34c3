package bench

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/time/rate"

	"github.com/ambit-net/ambit/internal/cmd/bots"
)

const (
	// addsPerSecond paces the joins of a workload in which each brings thousands of entities into view.
	addsPerSecond = 100_000
	joinTimeout   = time.Minute
	// warmUp lets the joins' traffic die down, and predictions settle.
	warmUp = 3 * time.Second
	// heldShare of the frames must arrive for a server to have held its tick rate.
	heldShare = 0.95
	// writeEvery is the shortest sleep between writes, which are spread over a tick.
	writeEvery = time.Millisecond
)

// Bot is one connected client.
type Bot interface {
	// Write sends a position and a yaw that were due at some time. A spectator is never asked to.
	Write(walker *Walker, due time.Time)
	Close()
}

// Server is what is measured: Ambit or a peer.
type Server struct {
	// Processes is all that counts as the server. It is empty for one that runs elsewhere.
	Processes []*Process
	Join      func(ctx context.Context, number int, at [3]float64, meter *bots.Meter) (Bot, error)
	// Measuring, if set, is told when the measured time begins and when it ends.
	Measuring func(on bool)
	// Settle is added to the time for which the bots move before they are measured.
	Settle time.Duration
	// Check, if set, is called once the bots have stopped moving.
	Check func(ctx context.Context) error
}

// Measurement is what a server did in the time that was measured.
type Measurement struct {
	Seconds         float64
	Bytes, Messages int64
	// Offered is how many updates the bots would have got, had every move reached every viewer of its group.
	// A viewer sees nine groups.
	Offered int64
	// CPU has one figure for each process.
	CPU []time.Duration
	// AddedRSS is what each process grew by from before the first client.
	AddedRSS []int64
	// FrameShare is the share of the expected messages that arrived, at one for each client and tick.
	FrameShare float64
	// BotCPU is that of the process that runs the bots. Of the Writes that were due, LateWrites were made over a tick late.
	BotCPU             time.Duration
	Writes, LateWrites int64
}

// Measure connects a workload's bots and moves them for a while.
func Measure(ctx context.Context, w Workload, s Server, duration time.Duration, progress func(done, total int)) (Measurement, error) {
	var m Measurement
	for _, p := range s.Processes {
		m.AddedRSS = append(m.AddedRSS, -p.rss())
	}
	d := &driver{workload: w, server: s, walkers: make([]*Walker, w.Clients), bots: make([]Bot, w.Clients), progress: progress}
	defer d.close()
	if err := d.join(ctx); err != nil {
		return m, err
	}
	d.start, d.length = time.Now(), warmUp+s.Settle+duration
	d.runUntil(ctx, warmUp+s.Settle)
	before := d.read(true)
	d.runUntil(ctx, warmUp+s.Settle+duration)
	after := d.read(false)

	m.Seconds = after.Seconds - before.Seconds
	m.Bytes = after.Bytes - before.Bytes
	m.Messages = after.Messages - before.Messages
	m.Offered = after.Offered - before.Offered
	m.BotCPU, m.Writes, m.LateWrites = after.BotCPU-before.BotCPU, after.Writes-before.Writes, after.LateWrites-before.LateWrites
	for i, p := range s.Processes {
		m.CPU = append(m.CPU, after.CPU[i]-before.CPU[i])
		m.AddedRSS[i] += p.rss()
	}
	m.FrameShare = float64(m.Messages) / (m.Seconds * float64(w.Rate*w.Clients))

	switch broken := d.meter.Broken.Load(); {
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
	server   Server
	meter    bots.Meter
	walkers  []*Walker
	bots     []Bot
	progress func(done, total int)

	start  time.Time
	length time.Duration
	// writes counts the writes that have been due, and lateWrites those that were made over a tick late.
	writes, lateWrites int64
	// moved counts this tick's moves in each group, from which countOffered adds to offered.
	moved   map[[2]int]int64
	offered int64
}

func (d *driver) join(ctx context.Context) error {
	pace := rate.NewLimiter(rate.Every(time.Duration(d.workload.Extras)*time.Second/addsPerSecond), 1)
	return bots.ForEach(ctx, len(d.bots), bots.JoinsAtOnce, func(ctx context.Context, i int) error {
		if err := pace.Wait(ctx); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, joinTimeout)
		defer cancel()
		d.walkers[i] = NewWalker(d.workload, i)
		bot, err := d.server.Join(ctx, i, d.walkers[i].At, &d.meter)
		if err != nil {
			return fmt.Errorf("client %d of %d could not join: %w; if the machine is too small for them, use --clients", i+1, len(d.bots), err)
		}
		d.bots[i] = bot
		return nil
	})
}

// read returns the running totals, and tells the server whether the time from now on is measured.
func (d *driver) read(measuring bool) Measurement {
	m := Measurement{Bytes: d.meter.Bytes.Load(), Messages: d.meter.Messages.Load(), Offered: d.offered, Seconds: time.Since(d.start).Seconds()}
	m.BotCPU, m.Writes, m.LateWrites = cpuOf(os.Getpid()), d.writes, d.lateWrites
	for _, p := range d.server.Processes {
		m.CPU = append(m.CPU, p.cpu())
	}
	if d.server.Measuring != nil {
		d.server.Measuring(measuring)
	}
	return m
}

func (d *driver) close() {
	for _, bot := range d.bots {
		if bot != nil {
			bot.Close()
		}
	}
}

// runUntil returns when the given time has passed since the start. Writes that are late are still made,
// and their delay counts from when they were due, so a stall cannot hide.
func (d *driver) runUntil(ctx context.Context, until time.Duration) {
	clients, perSecond := int64(len(d.bots)), float64(d.workload.Rate*len(d.bots))
	for ctx.Err() == nil && time.Since(d.start) < until {
		due := d.start.Add(time.Duration(float64(d.writes) / perSecond * float64(time.Second)))
		wait := time.Until(due)
		if wait > 0 {
			time.Sleep(max(wait, writeEvery))
			continue
		}
		if -wait > time.Second/time.Duration(d.workload.Rate) {
			d.lateWrites++
		}
		i := d.writes % clients
		d.writes++
		if i == 0 {
			d.countOffered()
			d.progress(int(time.Since(d.start).Milliseconds()), int(d.length.Milliseconds()))
		}
		if walker := d.walkers[i]; d.workload.TopSpeed > 0 {
			if walker.Step(1 / float64(d.workload.Rate)) {
				d.moved[groupOf(walker)]++
				// A bot is not sent its own move.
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
