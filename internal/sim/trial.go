// Package sim runs seeded histories on a simulated cluster, and judges them by what the journals and the replicas show.
// It knows the cores only through their messages and records, so a bug can be planted in the store or the network and
// the product needs no switch for it.
//
// A history (history.go) runs some workloads (workload_*.go, combined in kinds.go) while faults strike (faults.go,
// disasters.go), and then lets the world come to rest. Four things judge it, against the guarantees in verdict.go:
//
//   - The oracle checks every record as it is stored.
//   - A witness checks every event that its client gets.
//   - Each workload checks the outcome of its own commands.
//   - At rest, the model says what each replica must hold.
package sim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/store/journal"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// Options says how to run a history, beyond its seed.
type Options struct {
	// Kind, if set, names the kind of history, in place of the one that falls to the seed.
	Kind string
	// Disaster, if set, names the history's disaster, which few have by their seed.
	Disaster string
	// Steering has the gateways steer, as they do in some histories by their seed.
	Steering bool
	// Balanced has the shards balance a load, which some do by their seed.
	Balanced bool
	// Log, if set, is told of every command, event, fault, message and record.
	Log io.Writer
	// Plant is where to plant a bug. Its Stored is not used.
	Plant simcluster.Taps
	// PlantInPlacement plants one in the messages between shards that balance.
	PlantInPlacement func(*nodepb.PeerMessage)
	// PlantInExport plants one in the journals that an export has read.
	PlantInExport func(map[string]journal.Journal)
	// PlantInRules plants one between the groups and the game logic of each type. It is given a copy.
	PlantInRules func(*logic.TypeRules)
}

// trial is what every run has, whether a history or a test's own story: a cluster, its judges, and a source of chance.
type trial struct {
	*simcluster.Cluster
	*verdict
	*rand.Rand
	world  *world.World
	oracle *oracle
	trails trails
	// messages counts those that nodes have received.
	messages int
	// callAttempts is the most attempts that a router has made at one call.
	callAttempts uint64
}

// maxMessages ends a history in which messages multiply. They may do so with no time passing, so only a panic gets out.
const maxMessages = 200_000

func newTrial(seed uint64, w *world.World, options Options, mayEnd func(*entity) bool) *trial {
	t := &trial{verdict: &verdict{log: options.Log}, Rand: rand.New(rand.NewPCG(seed, 1)), world: w}
	if options.PlantInRules != nil {
		w.Logic = tampered(*w.Logic, options.PlantInRules)
	}
	t.oracle = newOracle(t.verdict, w.Schema, mayEnd)
	if w.Coarse() {
		t.trails = trails{}
	}
	taps := options.Plant
	taps.Deliver = func(envelope *nodepb.Envelope) {
		t.messages++
		if t.messages > maxMessages {
			panic(fmt.Sprintf("more than %d messages, the last being %v", maxMessages, envelope))
		}
		for _, command := range envelope.GetCommands().GetCommands() {
			if command.GetBody().GetCall() != nil {
				t.callAttempts = max(t.callAttempts, uint64(command.GetAttempt()))
			}
		}
		if options.Plant.Deliver != nil {
			options.Plant.Deliver(envelope)
		}
		t.trails.extend(envelope.GetDelta())
		t.note("message %v", envelope)
	}
	taps.Stored = func(key string, write nodepb.Append, seq uint64) {
		if record := (&nodepb.Record{}); t.log != nil && record.UnmarshalVT(write.Record) == nil {
			t.note("record %d of %s: %v", seq, key, record)
		}
		t.oracle.stored(key, write)
	}
	config := simcluster.Config{Env: grain.Env{World: w, Log: t.logger()}, Seed: seed, Shards: 2 + t.IntN(2), Gateways: 1 + t.IntN(2), Taps: taps}
	if options.Steering {
		config.Steering = true
		config.Gateways++
	}
	t.Cluster = simcluster.New(config)
	start := t.Now()
	t.elapsed = func() time.Duration { return t.Now().Sub(start) }
	return t
}

func tampered(rules logic.Rules, tamper func(*logic.TypeRules)) *logic.Rules {
	rules.Types = slices.Clone(rules.Types)
	for i := range rules.Types {
		typ := &rules.Types[i]
		typ.Handlers, typ.Spawned = maps.Clone(typ.Handlers), slices.Clone(typ.Spawned)
		tamper(typ)
	}
	return &rules
}

// judge plays a history, and returns the first guarantee that it breaks.
func (t *trial) judge(play func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("at %v, panic: %v\n%s", t.elapsed(), cause, debug.Stack())
		}
	}()
	play()
	return t.err
}

func (t *trial) run(d time.Duration) { t.RunUntil(d, t.failed) }

// await runs until obstacle returns nil. If it still returns an error at the limit, the history fails with the
// guarantee that the error names, or else with broken.
func (t *trial) await(limit time.Duration, broken guaranteeError, obstacle func() error) {
	const step = 200 * time.Millisecond
	for end := t.elapsed() + limit; !t.failed(); t.run(step) {
		err := obstacle()
		if err == nil {
			return
		}
		if !errors.As(err, new(guaranteeError)) {
			err = broken.errorf("%v", err)
		}
		if t.elapsed() >= end {
			t.failWith(err)
		}
	}
}

func (t *trial) chance(p float64) bool { return t.Float64() < p }

func (t *trial) between(low, high time.Duration) time.Duration {
	return low + time.Duration(t.Int64N(int64(high-low)+1))
}

func pick[T any](t *trial, from ...T) T { return from[t.IntN(len(from))] }

func replies(witnesses []*witness) error {
	for _, w := range witnesses {
		if w.awaited > 0 {
			return fmt.Errorf("%s awaits %d replies", w.user, w.awaited)
		}
	}
	return nil
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
