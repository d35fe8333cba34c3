package group

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

const (
	// squareMetresEach is the ground that each barrel has, and queriesPerTick how often the one whale looks.
	squareMetresEach = 25
	queriesPerTick   = 1000
)

// lookout is one huge group of barrels on flat ground, and a whale whose system looks at random places among them.
type lookout struct {
	*bench
	spent          time.Duration
	queries, found int
}

func newLookout(b *testing.B, barrels int, query func(at spatial.Point, now time.Time) logic.Query) *lookout {
	l, random, width := &lookout{}, rand.New(rand.NewPCG(1, 0)), math.Sqrt(float64(barrels*squareMetresEach))
	place := func(margin float64) spatial.Point {
		return spatial.Point{5000 + margin + (width-2*margin)*random.Float64(), 5000 + margin + (width-2*margin)*random.Float64(), 10_000}
	}
	w := testworld.Load()
	barrel, _ := w.Schema.Type("Barrel")
	look := func(s logic.Scope, _ logic.Entity) {
		start := time.Now()
		for range queriesPerTick {
			q := query(place(40), s.Now())
			q.Type = barrel
			s.Near(q, func(logic.Entity, spatial.Point) bool { l.found++; return !q.Outward })
		}
		l.spent, l.queries = l.spent+time.Since(start), l.queries+queriesPerTick
	}
	var book logic.Declarations
	book.Add("look", func(s *schema.Schema, rules *logic.Rules) error {
		whale, err := s.Type("Whale")
		rules.Of(whale).Systems = []logic.Rule{{Run: look}}
		return err
	})
	coast, _ := w.Map("coast")
	coast.GroupChunks, coast.ChunkSize = 20_000, 1
	if err := w.SetLogic(&book); err != nil {
		b.Fatal(err)
	}
	l.bench = newBench(b, w, map[string]int{"Whale": 1, "Barrel": barrels})
	l.store.History.Recording = true
	for _, e := range l.store.TableOf("Barrel").All {
		e.At, _ = barrel.Quantise(place(0))
	}
	return l
}

// tick has one barrel in ten take a step, answers for the map's grain, and runs a tick.
func (l *lookout) tick() {
	step := 1 - 2*(l.k.World.TickAt(l.now)%2)
	for i, e := range l.store.TableOf("Barrel").All {
		if i%10 == 0 {
			l.store.Move(e, schema.Steps{e.At[0] + 20*step, e.At[1], e.At[2]})
		}
	}
	l.store.History.At(l.now, 0)
	page := &nodepb.Delta{Kind: nodepb.DeltaKind_DELTA_KIND_SNAPSHOT, Epoch: 1, Probe: math.MaxUint32, WithPaths: true}
	l.k.Receive(l.now, &nodepb.Envelope{From: space.MapKey("coast").String(), Body: &nodepb.Envelope_Delta{Delta: page}})
	l.bench.tick(0)
}

// Only the queries are timed. Keeping the index and the paths up to date costs by the move.
func BenchmarkAQueryAmong100000AgainstAmong1000(b *testing.B) {
	for name, query := range map[string]func(at spatial.Point, now time.Time) logic.Query{
		"within": func(at spatial.Point, _ time.Time) logic.Query { return logic.Query{Region: spatial.Sphere(at, 10)} },
		"nearest": func(at spatial.Point, _ time.Time) logic.Query {
			return logic.Query{Region: spatial.Sphere(at, 100), Outward: true}
		},
		"ray": func(at spatial.Point, _ time.Time) logic.Query {
			return logic.Query{Region: spatial.Region{From: at, To: spatial.Point{at[0] + 32, at[1] + 24, at[2]}, Radius: 1}}
		},
		"as-seen": func(at spatial.Point, now time.Time) logic.Query {
			return logic.Query{Region: spatial.Sphere(at, 10), AsSeen: &logic.Call{SeenAt: now.Add(-200 * time.Millisecond)}}
		},
	} {
		b.Run(name, func(b *testing.B) {
			few, many := newLookout(b, 1000, query), newLookout(b, 100_000, query)
			for _, l := range []*lookout{few, many} {
				for range 10 {
					l.tick()
				}
				l.spent, l.queries, l.found = 0, 0, 0
			}
			for b.Loop() {
				few.tick()
				many.tick()
			}
			if few.queries != b.N*queriesPerTick || many.queries != few.queries || math.Abs(float64(many.found)/float64(few.found)-1) > 0.2 {
				b.Fatalf("%d and %d queries found %d and %d", few.queries, many.queries, few.found, many.found)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(few.found)/float64(few.queries), "found/query")
			b.ReportMetric(float64(few.spent)/float64(few.queries), "ns/query")
			b.ReportMetric(float64(many.spent)/float64(few.spent), "ratio")
		})
	}
}

// A world with a handler logs each move, whether or not a rule ever looks back.
func BenchmarkMovesInAWorldWithAHandlerAgainstOneWithout(b *testing.B) {
	with := swimming(b)
	with.Logic.Types[0].Handlers = map[string]logic.Handler{"Any": func(logic.Scope, logic.Entity, logic.Call) (string, *clientpb.Failure) { return "", nil }}
	counts := map[string]int{"Whale": 1000}
	compare(b, newBench(b, swimming(b), counts), newBench(b, with, counts), 0)
}
