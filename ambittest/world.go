// Package ambittest runs a game in a test: its world, its logic and real clients, on a manual clock.
// Seconds of play take milliseconds, and the same seed and calls give the same history.
//
// It runs the same groups and gateways as a cluster does. Only the sockets, the message bus and the
// disk are simulated. All of it runs on the caller's goroutine, so use a [World] and its clients from one.
package ambittest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
)

const (
	// FrameLength is the time between two frames of the clients.
	FrameLength = time.Second / 60
	// patience is how much of the world's time a wait may take.
	patience = time.Minute
	// failOver is how long the cluster takes to notice that a shard is dead.
	failOver = time.Second
)

// Config describes a world. Only World is required.
type Config struct {
	// World holds world.yaml at its root, as from [os.DirFS] or an embedded folder.
	World fs.FS
	// Logic is the game's rules.
	Logic *game.Logic
	// Shards is how many to run, by default one.
	Shards int
	// Gateways is how many to run, by default one. Several steer players among themselves.
	Gateways int
	// Loss is the chance, from 0 to below 1, that a message between two nodes is dropped.
	Loss float64
	// Seed decides ids, jitter and losses.
	Seed uint64
	// Log hears of panics in game logic, among other things. It defaults to [slog.Default].
	Log *slog.Logger
}

// World is a cluster and its clients. Time passes only within Run, Until, Connect and Do, which
// a frame's function or a client's callback must not call.
type World struct {
	cluster *simcluster.Cluster
	rand    *rand.Rand
	shards  []*simcluster.Shard
	clients []*client.Client
	routes  map[*client.Client]*route
	frames  []func(now time.Time)
	running bool
	// gateways holds those that take new clients, and dials counts the connections that they have been dealt.
	gateways []*simcluster.Gateway
	dials    int
	// fingerprint is what a real store would know of the world. It is nil until the first upgrade.
	fingerprint []byte
}

// New loads a world and starts it, with nothing stored.
func New(config Config) (*World, error) {
	if config.World == nil {
		return nil, errors.New("set Config.World to the folder that holds world.yaml")
	}
	if !isChance(config.Loss) {
		return nil, fmt.Errorf("Config.Loss is %v; make it at least 0 and less than 1", config.Loss)
	}
	loaded, err := world.Load(config.World)
	if err != nil {
		return nil, err
	}
	if err := loaded.SetLogic((*logic.Declarations)(config.Logic)); err != nil {
		return nil, err
	}
	config.Log = cmp.Or(config.Log, slog.Default())
	l := simcluster.New(simcluster.Config{
		Env: grain.Env{World: loaded, Log: config.Log}, Seed: config.Seed,
		Shards: config.Shards, Gateways: config.Gateways, Steering: config.Gateways > 1,
	})
	l.Faults.Loss = config.Loss
	w := &World{cluster: l, rand: rand.New(rand.NewPCG(config.Seed, 1)), shards: l.Shards(), routes: map[*client.Client]*route{}}
	w.gateways = l.Gateways()
	l.After(FrameLength, w.frame)
	return w, nil
}

func isChance(p float64) bool { return 0 <= p && p < 1 }

// Now returns the time on the clock that the cluster and the clients share.
func (w *World) Now() time.Time { return w.cluster.Now() }

// OnFrame adds a function that runs in each frame, after every client has been polled. It is the
// place for a game's loop.
func (w *World) OnFrame(f func(now time.Time)) { w.frames = append(w.frames, f) }

func (w *World) frame() {
	w.cluster.After(FrameLength, w.frame)
	w.clients = slices.DeleteFunc(w.clients, func(c *client.Client) bool { return c.Err() != nil })
	for _, c := range w.clients {
		c.Poll(w.Now())
	}
	for _, f := range w.frames {
		f(w.Now())
	}
}

// Run lets time pass.
func (w *World) Run(d time.Duration) {
	w.run(max(d, 0), func() bool { return false })
}

// Until lets time pass until something is so. It reports false if a minute goes by first.
func (w *World) Until(done func() bool) bool { return w.run(patience, done) }

func (w *World) run(limit time.Duration, done func() bool) bool {
	if w.running {
		panic("ambittest: a frame or a callback cannot let time pass; use Client.Send there")
	}
	w.running = true
	defer func() { w.running = false }()
	return w.cluster.RunUntil(limit, done)
}

// Do sends a command and lets time pass until its reply has come. It stands in for
// [client.Client.Do], which would wait on the real clock.
func (w *World) Do(c *client.Client, command client.Command) (reply client.Reply, err error) {
	answered := false
	c.Send(command, func(r client.Reply, failure error) {
		reply, err = r, failure
		answered = true
	})
	switch {
	case !w.Until(func() bool { return answered || c.Err() != nil }):
		return reply, fmt.Errorf("no reply to %T within %v", command, patience)
	case !answered:
		return reply, c.Err()
	default:
		return reply, err
	}
}

// CrashShard kills a shard, counted from 0, with all that it has not stored. A second later its
// groups are taken over, and a new shard has its number. It panics if there is no such shard.
func (w *World) CrashShard(index int) {
	dead := w.shards[index]
	if dead == nil {
		return
	}
	w.shards[index] = nil
	dead.Crash()
	w.cluster.After(failOver, func() {
		dead.DeclareDead()
		w.shards[index] = w.cluster.AddShard()
	})
}
