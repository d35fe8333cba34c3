package bench

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
)

// Options describes a benchmark of Ambit.
type Options struct {
	Workload Workload
	Duration time.Duration
	// Target is set only for a cluster that runs already. Such a cluster gets the workload's clients and nothing else.
	bots.Target

	// Server is the command that calls Serve. It is used if there is no URL.
	Server []string
	// CPUs, if set, is where the servers run, as a list for taskset.
	CPUs string
	// Shards, if not zero, runs NATS, the gateway and that many shards as processes of their own.
	Shards int
	// Gateways, if above one, does the same for that many gateways, which steer unless Unsteered is set.
	Gateways  int
	Unsteered bool
	// TLS has the servers that the run starts serve wss.
	TLS bool
	// WebTransport has the light bots use that in place of UDP, with the servers that the run starts.
	WebTransport bool
	Progress     func(done, total int)
}

// run is one measurement of Ambit.
type run struct {
	Options
	// ownWorld means that the run started the processes, and so knows all that is in the world.
	ownWorld  bool
	processes []*Process
	// server is a client in the server role.
	server *client.Client
	hasYaw bool
	// prefix keeps the users of two runs against one cluster apart.
	prefix string

	// historyOf is by the bots' entities. It is written while bots join, and read only later.
	historyOf map[client.ID]*history
	joining   sync.Mutex

	// refusal is the message of the last move that was refused.
	refusal   atomic.Value
	measuring atomic.Bool
	store     storeTally
	// light has a place for each bot, which is nil for a full one.
	light []*lightBot
	// These are for a run on several gateways. admin is the last one's address.
	gatewayURLs []string
	admin       string
	tally       gatewayTally
	// onDatagrams counts the bots that used datagrams when the measured time ended.
	onDatagrams int

	// The rest is of the full bots alone. fullBytes is what they received in the measured time.
	full                  []*fullBot
	fullMeter             bots.Meter
	fullBytes             int64
	updates               atomic.Int64
	latency, quietLatency bots.Histogram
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
		report, err = runOnce(ctx, options)
		if err != nil {
			return report, err
		}
		variants = append(variants, Variant{Quiet: quiet, CPUCores: report.CPUCores, Latency: report.Latency, QuietLatency: report.quietLatency})
	}
	report.Variants = variants
	return report, nil
}

func runOnce(ctx context.Context, options Options) (Report, error) {
	w := options.Workload
	var settle time.Duration
	if options.Gateways > 1 {
		options.Shards, settle = max(options.Shards, 1), steeringSettles
	}
	r := &run{Options: options, ownWorld: options.URL == "", historyOf: map[client.ID]*history{}}
	r.full = make([]*fullBot, (w.Clients+fullEvery-1)/fullEvery)
	r.light = make([]*lightBot, w.Clients)
	if r.ownWorld {
		dir, err := os.MkdirTemp("", "ambit-bench")
		if err != nil {
			return Report{}, err
		}
		defer os.RemoveAll(dir)
		defer r.stopServers()
		if err := r.startServers(ctx, dir); err != nil {
			return Report{}, err
		}
	} else {
		r.prefix = rand.Text()[:4]
	}
	server, err := r.Dial(ctx, "bench"+r.prefix, client.Server, nil)
	if err != nil {
		return Report{}, err
	}
	defer server.Close()
	r.server = server
	if r.ownWorld {
		err = r.populate(ctx)
	} else {
		defer func() { bots.DestroyAll(ctx, server, slices.Collect(maps.Keys(r.historyOf)), settleTimeout) }()
		err = r.probeYaw(ctx)
	}
	if err != nil {
		return Report{}, err
	}
	m, err := Measure(ctx, w, Server{Processes: r.processes, Join: r.join, Measuring: r.setMeasuring, Check: r.check, Settle: settle}, r.Duration, r.Progress)
	if err != nil {
		return Report{}, err
	}
	return r.report(m), r.store.err
}

// setMeasuring leaves in fullBytes the meter's count at the end, less its count at the beginning.
func (r *run) setMeasuring(on bool) {
	r.fullBytes = r.fullMeter.Bytes.Load() - r.fullBytes
	r.measuring.Store(on)
	r.store.mark()
	if !on && r.Gateways > 1 {
		r.countGroups()
	}
	r.onDatagrams = 0
	for i, s := range r.light {
		if s != nil && s.onDatagrams() || i%fullEvery == 0 && r.full[i/fullEvery].Transport() == client.TransportUDP {
			r.onDatagrams++
		}
	}
}

func (r *run) startServers(ctx context.Context, dataDir string) error {
	roles := []string{"all"}
	if r.Shards > 0 {
		roles = slices.Concat([]string{"nats"}, slices.Repeat([]string{"shard"}, r.Shards), slices.Repeat([]string{"gateway"}, max(r.Gateways, 1)))
	}
	config := serverConfig{Workload: r.Workload, DataDir: dataDir, Secret: rand.Text() + rand.Text(), WebTransport: r.WebTransport}
	if r.TLS {
		var err error
		config.TLS, r.fullMeter.TLS, err = newIdentity()
		if err != nil {
			return err
		}
		r.Via = &http.Client{Transport: &http.Transport{TLSClientConfig: r.fullMeter.TLS}}
	}
	for _, role := range roles {
		config.Role, config.Admin = role, ""
		if role == "shard" || role == "all" {
			var err error
			config.Admin, err = freeAddress(ctx)
			if err != nil {
				return err
			}
			r.store.admins = append(r.store.admins, config.Admin)
		}
		several := role == "gateway" && r.Gateways > 1
		if several {
			var listenErr, adminErr error
			config.Listen, listenErr = freeAddress(ctx)
			config.Admin, adminErr = freeAddress(ctx)
			if err := errors.Join(listenErr, adminErr); err != nil {
				return err
			}
			config.Steers, r.admin = !r.Unsteered, config.Admin
		}
		line, _ := json.Marshal(config) //nolint:gosec // The secret is made up for this run.
		process, err := Start(ctx, role, r.CPUs, r.Server, line)
		if err != nil {
			return err
		}
		r.processes = append(r.processes, process)
		config.NATS = r.processes[0].URL
		if several {
			r.gatewayURLs = append(r.gatewayURLs, process.URL)
		}
	}
	// The last process has a gateway.
	r.URL = r.processes[len(roles)-1].URL
	r.Map, r.Type = MapName, PlayerType
	r.hasYaw = true
	// The memory that a first reading takes must not count as the clients'.
	_, err := r.store.read(ctx)
	return err
}

func (r *run) stopServers() {
	for _, p := range slices.Backward(r.processes) {
		p.Stop()
	}
}

func (r *run) spectators() bool { return r.Workload.TopSpeed == 0 }

func (r *run) userOf(number int) (string, client.Role) {
	if r.spectators() {
		return fmt.Sprint("bot", r.prefix, number), client.Spectator
	}
	return fmt.Sprint("bot", r.prefix, number), client.Player
}

func (r *run) register(id client.ID, h *history) {
	r.joining.Lock()
	defer r.joining.Unlock()
	r.historyOf[id] = h
}

func (r *run) join(ctx context.Context, number int, at [3]float64, meter *bots.Meter) (Bot, error) {
	if number%fullEvery == 0 {
		return r.joinFull(ctx, number, at)
	}
	return r.joinLight(ctx, number, at, meter)
}

// populate spawns the extras and then the things, in order, with a bounded number of replies outstanding.
func (r *run) populate(ctx context.Context) error {
	const atOnce = 1000
	count := r.Workload.Extras + r.Workload.Things
	outcomes := make(chan error, atOnce)
	for sent, done := 0, 0; done < count; done++ {
		for ; sent < min(count, done+atOnce); sent++ {
			r.server.Send(r.spawnOf(sent), func(_ client.Reply, err error) { outcomes <- err })
		}
		select {
		case err := <-outcomes:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (r *run) spawnOf(i int) client.Spawn {
	w := r.Workload
	if i < w.Extras {
		return client.Spawn{Type: "Extra", Map: r.Map, At: NewWalker(w, w.Clients+i).At, Fields: client.Fields{"number": i}}
	}
	return client.Spawn{Type: ThingType, Map: r.Map, At: w.ThingAt(i - w.Extras)}
}

// probeYaw finds out whether an operator's type has a yaw that its owner writes. A server that tries to
// write such a field is told that it lacks the authority.
func (r *run) probeYaw(ctx context.Context) error {
	reply, err := r.server.Do(ctx, client.Spawn{Type: r.Type, Map: r.Map, Owner: "bot" + r.prefix})
	if err != nil {
		return err
	}
	_, err = r.server.Do(ctx, client.Set{ID: reply.ID, Fields: client.Fields{bots.YawField: 0}})
	r.hasYaw = errors.Is(err, client.ErrNotAuthority)
	_, err = r.server.Do(ctx, client.Destroy{ID: reply.ID})
	return err
}
