package bench

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/delays"
)

// Options describes a benchmark of Ambit.
type Options struct {
	Workload Workload
	Duration time.Duration
	// URL, Map and Type are for a cluster that runs already. It gets the workload's clients alone.
	URL, Map, Type string
	// Token may be nil, to log in by user and role.
	Token func(user, role string) (string, error)

	// Server is the command that calls Serve. It is used if there is no URL.
	Server []string
	// CPUs, if set, is where the servers run, as a list for taskset.
	CPUs string
	// Shards, if not zero, runs NATS, the gateway and that many shards as processes of their own.
	Shards   int
	Progress func(done, total int)
}

type run struct {
	Options
	processes []*Process
	server    *client.Client
	hasYaw    bool
	// prefix keeps the users of two runs against one cluster apart.
	prefix string

	trails []*trail
	// trailOf is written while bots join, and read only later.
	trailOf map[uint64]*trail
	joining sync.Mutex
	full    []*fullBot

	// refusal is the message of the last move that was refused.
	refusal             atomic.Value
	measuring           atomic.Bool
	sample              Meter
	updates             atomic.Int64
	delays, quietDelays delays.Histogram
}

// Run runs a benchmark. Managers is run once for each way of holding its quiet things.
func Run(ctx context.Context, options Options) (Report, error) {
	if options.Workload.Quiet == "" {
		return runOnce(ctx, options)
	}
	var report Report
	var variants []Variant
	for _, quiet := range []Quiet{Absent, Compared, Ordinary, MapHeld} {
		options.Workload.Quiet = quiet
		var err error
		if report, err = runOnce(ctx, options); err != nil {
			return report, err
		}
		variants = append(variants, Variant{Quiet: quiet, CPUCores: report.CPUCores, Latency: report.Latency, QuietLatency: report.quietLatency})
	}
	report.Variants = variants
	return report, nil
}

func runOnce(ctx context.Context, options Options) (Report, error) {
	w := options.Workload
	r := &run{Options: options, trailOf: map[uint64]*trail{}, full: make([]*fullBot, (w.Clients+fullEvery-1)/fullEvery)}
	for range w.Clients {
		r.trails = append(r.trails, &trail{})
	}
	if r.URL == "" {
		stop, err := r.startServers(ctx)
		defer stop()
		if err != nil {
			return Report{}, err
		}
	} else {
		r.prefix = rand.Text()[:4]
	}
	var err error
	if r.server, err = r.dial(ctx, "bench"+r.prefix, client.Server, nil); err != nil {
		return Report{}, err
	}
	defer r.server.Close()
	defer r.cleanUp(ctx)
	if err := r.populate(ctx); err != nil {
		return Report{}, err
	}

	var sampleBytes int64
	m, err := Measure(ctx, w, Subject{
		Processes: r.processes, Join: r.join, Check: r.check,
		Began: func() { sampleBytes = -r.sample.Bytes.Load(); r.measuring.Store(true) },
		Ended: func() { sampleBytes += r.sample.Bytes.Load(); r.measuring.Store(false) },
	}, r.Duration, r.Progress)
	if err != nil {
		return Report{}, err
	}
	return r.report(m, sampleBytes), nil
}

func (r *run) startServers(ctx context.Context) (stop func(), err error) {
	dir, err := os.MkdirTemp("", "ambit-bench")
	stop = func() {
		for _, p := range slices.Backward(r.processes) {
			p.Stop()
		}
		_ = os.RemoveAll(dir)
	}
	roles := []string{"all"}
	if r.Shards > 0 {
		roles = slices.Concat([]string{"nats"}, slices.Repeat([]string{"shard"}, r.Shards), []string{"gateway"})
	}
	p := part{Workload: r.Workload, DataDir: dir, Secret: rand.Text() + rand.Text()}
	for i := 0; i < len(roles) && err == nil; i++ {
		p.Role = roles[i]
		line, _ := json.Marshal(p) //nolint:gosec // The secret is made up for this run.
		var process *Process
		if process, err = Start(ctx, p.Role, r.CPUs, r.Server, line); err == nil {
			r.processes, r.URL = append(r.processes, process), process.URL
			p.NATS = r.processes[0].URL
		}
	}
	r.Map, r.Type, r.Token = mapName, playerType, nil
	return stop, err
}

func (r *run) spectators() bool { return r.Workload.TopSpeed == 0 }

func (r *run) userOf(number int) (string, client.Role) {
	if r.spectators() {
		return fmt.Sprint("bot", r.prefix, number), client.Spectator
	}
	return fmt.Sprint("bot", r.prefix, number), client.Player
}

func (r *run) token(user string, role client.Role) (string, error) {
	if r.Token == nil {
		return "", nil
	}
	return r.Token(user, string(role))
}

func (r *run) enrol(id uint64, t *trail) {
	r.joining.Lock()
	defer r.joining.Unlock()
	r.trailOf[id] = t
}

func (r *run) join(ctx context.Context, number int, at [3]float64, meter *Meter) (Bot, error) {
	r.trails[number].note(at, time.Now())
	if number%fullEvery == 0 {
		return r.joinFull(ctx, number, at)
	}
	return r.joinLight(ctx, number, at, meter)
}

// populate spawns what is no client, or on an operator's map finds out whether the type has a yaw.
func (r *run) populate(ctx context.Context) error {
	if r.hasYaw = true; r.processes == nil {
		return r.probeYaw(ctx)
	}
	w := r.Workload
	return r.doAll(ctx, w.Things+w.Extras, func(i int) client.Command {
		if i < w.Extras {
			return client.Spawn{Type: "Extra", Map: r.Map, At: NewWalker(w, w.Clients+i).At, Fields: client.Fields{"number": i}}
		}
		return client.Spawn{Type: "Thing", Map: r.Map, At: w.ThingAt(i - w.Extras)}
	})
}

func (r *run) probeYaw(ctx context.Context) error {
	reply, err := r.server.Do(ctx, client.Spawn{Type: r.Type, Map: r.Map, Owner: "bot" + r.prefix})
	if err != nil {
		return err
	}
	// A server may not write what an owner may.
	_, err = r.server.Do(ctx, client.Set{ID: reply.ID, Fields: client.Fields{yawField: 0}})
	r.hasYaw = errors.Is(err, client.ErrNotAuthority)
	_, err = r.server.Do(ctx, client.Destroy{ID: reply.ID})
	return err
}

// doAll has the server client run commands, many at a time, and returns the first failure.
func (r *run) doAll(ctx context.Context, count int, command func(int) client.Command) error {
	const atOnce = 1000
	failures := make(chan error, atOnce)
	for sent, done := 0, 0; done < count; done++ {
		for ; sent < min(count, done+atOnce); sent++ {
			r.server.Send(command(sent), func(_ client.Reply, err error) { failures <- err })
		}
		select {
		case err := <-failures:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// cleanUp leaves an operator's map as it was, as far as it can.
func (r *run) cleanUp(ctx context.Context) {
	if r.processes != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	ids := slices.Collect(maps.Keys(r.trailOf))
	_ = r.doAll(ctx, len(ids), func(i int) client.Command { return client.Destroy{ID: client.ID(ids[i])} })
}
