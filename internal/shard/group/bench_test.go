package group

import (
	"log/slog"
	"runtime"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// bench is one watched group whose store and peers answer at once.
type bench struct {
	*Group
	now       time.Time
	seq, sent uint64
	deltas    int
	wakeAt    time.Time
}

func newBench(tb testing.TB, w *world.World, counts map[string]int) *bench {
	var id uint64
	env := grain.Env{World: w, NewID: func() uint64 { id++; return id }, Log: slog.New(slog.DiscardHandler)}
	g, err := newGroup(space.Key{Kind: space.CellGrain, Map: "coast"}, env)
	if err != nil {
		tb.Fatal(err)
	}
	stored := &nodepb.Record{Activity: nodepb.Activity_ACTIVITY_ACTIVE}
	for _, typeName := range []string{"Sailor", "Whale", "Barrel"} {
		for range counts[typeName] {
			stored.Entities = append(stored.Entities, g.store.New(env.NewID(), typeName).Whole())
		}
	}
	b := &bench{Group: g, now: time.Unix(2e9, 0), seq: 1}
	g.k.Restore(b.now, []*nodepb.Record{stored}, b.seq)
	b.flush()
	b.watch()
	return b
}

func (b *bench) flush() {
	for {
		effects := b.k.Flush(b.now)
		for _, envelope := range effects.Send {
			if envelope.GetDelta().GetKind() == nodepb.DeltaKind_DELTA_KIND_TICK {
				b.deltas++
			}
		}
		if effects.FenceCheck != 0 {
			b.k.FenceChecked(effects.FenceCheck)
			continue
		}
		if b.wakeAt = effects.WakeAt; effects.Append == nil {
			return
		}
		b.seq++
		b.k.Stored(b.now, b.seq)
	}
}

func (b *bench) watch() {
	follow := &nodepb.Follow{Epoch: b.k.Epoch}
	b.k.Receive(b.now, &nodepb.Envelope{From: "gateway", FromGateway: true, Body: &nodepb.Envelope_Follow{Follow: follow}})
	b.flush()
}

// tick moves the first few entities by command, and runs the tick that publishes them.
func (b *bench) tick(moves int) {
	batch := &nodepb.Commands{Sender: 1}
	for i := range moves {
		b.sent++
		set := &clientpb.Set{At: &clientpb.Point{X: float64(b.sent%997) / 100}}
		body := &clientpb.Command{Id: uint64(i + 1), Op: &clientpb.Command_Set{Set: set}}
		batch.Commands = append(batch.Commands, &nodepb.Command{Seq: b.sent, Expires: b.now.Unix() + 60, Role: clientpb.Role_ROLE_SERVER, Body: body})
	}
	b.k.Receive(b.now, &nodepb.Envelope{From: "gateway", FromGateway: true, Body: &nodepb.Envelope_Commands{Commands: batch}})
	b.flush()
	b.now = b.k.World.TickStart(b.k.World.TickAt(b.now) + 1)
	if b.flush(); b.now.Nanosecond() == 0 {
		b.watch()
	}
}

// compare runs two groups alternately, so that both meet the same machine, and reports large over small.
func compare(b *testing.B, small, large *bench, moves int) {
	const ticksPerRound = 100
	var spent [2]time.Duration
	for b.Loop() {
		for i, group := range []*bench{small, large} {
			start := time.Now()
			for range ticksPerRound {
				group.tick(moves)
			}
			spent[i] += time.Since(start)
		}
	}
	if ticks := b.N * ticksPerRound; small.deltas < ticks || large.deltas < ticks {
		b.Fatalf("%d and %d deltas for %d ticks", small.deltas, large.deltas, ticks)
	}
	b.ReportMetric(float64(spent[0])/float64(b.N*ticksPerRound), "ns/tick")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "ratio")
}

// The time includes checkpoints, and the snapshots that they lead to.
func BenchmarkTenChangesAmong100000AgainstAmong100(b *testing.B) {
	w := testworld.Load()
	compare(b, newBench(b, w, map[string]int{"Barrel": 100}), newBench(b, w, map[string]int{"Barrel": 100_000}), 10)
}

func swimming(tb testing.TB) *world.World {
	var book logic.Declarations
	book.Add("swim", func(s *schema.Schema, rules *logic.Rules) error {
		whale, err := s.Type("Whale")
		rules.Of(whale).Systems = []logic.Rule{{Run: func(s logic.Scope, e logic.Entity) {
			if err := s.Move(e, [3]float64{float64(s.Now().UnixMilli()%9970) / 1000}); err != nil {
				tb.Error(err)
			}
		}}}
		return err
	})
	w := testworld.Load()
	if err := w.SetLogic(&book); err != nil {
		tb.Fatal(err)
	}
	return w
}

func BenchmarkASystemBeside100000StillEntitiesAgainstAlone(b *testing.B) {
	w := swimming(b)
	compare(b, newBench(b, w, map[string]int{"Whale": 200}), newBench(b, w, map[string]int{"Whale": 200, "Barrel": 100_000}), 0)
}

func TestAnIdleGroupHasNoTimerButTheOneToLeaveMemory(t *testing.T) {
	b := newBench(t, swimming(t), map[string]int{"Barrel": 100})
	b.tick(10)
	b.now = b.now.Add(2 * time.Second)
	b.flush()
	if wait := b.wakeAt.Sub(b.now); b.deltas != 1 || wait < b.k.World.Limits.IdleTimeout/2 {
		t.Fatalf("%d deltas, and the next timer in %v", b.deltas, wait)
	}
}

func TestAStillEntityTakesAtMost400BytesInItsGroup(t *testing.T) {
	const count = 20_000
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	w, before := testworld.Load(), heap()
	b := newBench(t, w, map[string]int{"Whale": count})
	// The last effects hold a snapshot.
	b.flush()
	each := (heap() - before) / count
	t.Logf("%d bytes for each of %d entities with one field", each, b.Stats().Entities)
	if each > 400 {
		t.Fail()
	}
}
