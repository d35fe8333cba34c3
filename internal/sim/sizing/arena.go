package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/cluster/balance"
	"github.com/ambit-net/ambit/internal/cmd/bench"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world"
)

const (
	// Messages between nodes, and each way to the store, take about this long in a data centre.
	networkDelay = 250 * time.Microsecond
	storeDelay   = time.Millisecond
	// secondsPerMailByte makes 500 players cost a shard about a tenth of a core, as they do in ambit bench.
	secondsPerMailByte = 200e-9
	// phases is how many points in a tick the players' writes are spread over.
	phases = 5
	// setUpLimit bounds the simulated time in which the things are spawned, and that in which the players join.
	setUpLimit = 10 * time.Minute
)

// size is how large a cluster is.
type size struct{ players, gateways, shards int }

// arena is the workload of that name on a simulated cluster.
type arena struct {
	*simcluster.Cluster
	workload bench.Workload
	players  []*player
	counts   counts
	// viewing counts the players that have joined.
	viewing int
	// appendedAt is when each grain last appended, and mailBytes what it has been sent since its load was last asked for.
	appendedAt map[string]time.Time
	mailBytes  map[string]int
	err        error
}

// newArena returns once every player has its view, and has begun to walk.
func newArena(s size) (*arena, error) {
	workload, err := bench.Named("arena", s.players)
	if err != nil {
		return nil, err
	}
	w, err := world.Load(workload.World())
	if err != nil {
		return nil, err
	}
	a := &arena{workload: workload, counts: newCounts(), appendedAt: map[string]time.Time{}, mailBytes: map[string]int{}}
	a.Cluster = simcluster.New(simcluster.Config{
		Env: grain.Env{World: w}, Shards: s.shards, Gateways: s.gateways, Steering: s.gateways > 1,
		Taps: simcluster.Taps{Stored: a.countAppend, Sent: a.countMessage},
	})
	a.Faults = simcluster.Faults{Delay: networkDelay, StoreDelay: storeDelay}
	a.populate()
	for _, shard := range a.Shards() {
		shard.Balance(simcluster.Balancing{Interval: balance.Interval, Cores: a.loadOf})
	}
	// A load balancer knows nothing of places.
	gateways := a.Gateways()
	for i := range s.players {
		a.players = append(a.players, a.join(i, gateways[i%len(gateways)]))
		a.Run(time.Second / time.Duration(s.players))
	}
	a.await("the players have joined", func() bool { return a.viewing == s.players })
	a.walk(0)
	return a, a.err
}

// loadOf takes a grain's CPU to follow its mail, since the simulator spends no time on it.
func (a *arena) loadOf(key string) float64 {
	bytes := a.mailBytes[key]
	delete(a.mailBytes, key)
	return float64(bytes) * secondsPerMailByte / balance.Interval.Seconds()
}

func (a *arena) fail(err error) { a.err = cmp.Or(a.err, err) }

func (a *arena) await(what string, done func() bool) {
	if !a.RunUntil(setUpLimit, func() bool { return a.err != nil || done() }) {
		a.fail(errors.New("gave up waiting until " + what))
	}
}

// populate spawns the things that never change, with a bounded number of replies outstanding.
func (a *arena) populate() {
	const atOnce = 1000
	replies := 0
	server := a.Connect(simcluster.ClientConfig{User: "sizing", Role: clientpb.Role_ROLE_SERVER, OnEvent: func(e replica.Event) {
		if e.Kind != replica.Replied {
			return
		}
		replies++
		if failure := e.Reply.GetFailure(); failure != nil {
			a.fail(fmt.Errorf("a thing's spawn failed: %s", failure.GetMessage()))
		}
	}})
	defer server.Close()
	a.Run(time.Second)
	for sent := 0; sent < a.workload.Things; {
		for end := min(sent+atOnce, a.workload.Things); sent < end; sent++ {
			server.Submit(spawn(bench.ThingType, a.workload.ThingAt(sent)), nil)
		}
		a.await("the things are spawned", func() bool { return replies == sent })
	}
}

// walk has every player write once a tick, for ever.
func (a *arena) walk(phase int) {
	tick := time.Second / time.Duration(a.workload.Rate)
	for i := phase; i < len(a.players); i += phases {
		a.players[i].step(tick.Seconds())
	}
	a.After(tick/phases, func() { a.walk((phase + 1) % phases) })
}
