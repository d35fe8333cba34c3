package game_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

type probe struct {
	Type     string
	From, To client.Point
	Radius   float64
	Body     game.Body
}

// answers names entities by their positions, since ids differ from world to world.
func (p probe) answers(c game.Context) string {
	var lines []string
	for e := range c.Within(p.Type, p.From, p.Radius) {
		lines = append(lines, fmt.Sprint("within ", e.At()))
	}
	note := func(query string, hits ...game.Hit[game.Entity]) {
		for _, hit := range hits {
			lines = append(lines, fmt.Sprint(query, hit.At, hit.Point, hit.Distance))
		}
	}
	if hit, found := c.Nearest(p.Type, p.From, 2*p.Radius, func(e game.Entity) bool { return e.At()[2] > p.From[2] }); found {
		note("nearest ", hit)
	}
	note("ray ", c.Raycast(p.Type, p.Body, p.From, p.To)...)
	note("sweep ", c.Sweep(p.Type, p.Body, p.From, p.To, p.Radius/8)...)
	return strings.Join(lines, "\n")
}

// probeAtRandom fills a cube of 100 m with entities, some of them attached, and returns the answers to 40 probes.
func probeAtRandom(t *testing.T, seed uint64, side int) (answers []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	near := func(at client.Point, spread float64) client.Point {
		for axis := range at {
			at[axis] += math.Round((2*random.Float64()-1)*spread*100) / 100
		}
		return at
	}
	centre := client.Point{500, 500, 500}
	rules := &game.Logic{}
	onLook(rules, func(c game.Context, _ game.Entity, call game.Call, asked string) string {
		var p probe
		if err := json.Unmarshal([]byte(asked), &p); err != nil {
			panic(err)
		}
		return p.answers(c.AsSeen(call))
	})
	f := newRange(t, side, ambittest.Config{Logic: rules, Seed: seed})
	spawn := func(typeName string, at client.Point) client.ID {
		return f.do(client.Spawn{Type: typeName, Map: "range", At: at}).ID
	}
	for range 40 {
		at := near(centre, 40)
		parent := spawn([]string{"Wolf", "Wolf", "Wagon", "Moon"}[random.IntN(4)], at)
		// A step may leave an entity in the margin of the group that it has left.
		f.do(client.Set{ID: parent, At: new(near(at, 1))})
		child := spawn([]string{"Wolf", "Wolf", "Pack"}[random.IntN(3)], near(at, 8))
		if random.IntN(2) == 0 {
			f.do(client.Attach{ID: child, Parent: parent})
		}
	}
	askers := []client.ID{spawn("Moon", centre), spawn("Hunter", near(centre, 40)), spawn("Hunter", near(centre, 40))}
	f.Run(2 * time.Second)
	for range 40 {
		p := probe{Type: []string{"Wolf", "Wolf", "Wolf", "Wagon", "Moon", "Pack"}[random.IntN(6)], From: near(centre, 40)}
		p.To, p.Radius = near(centre, 20), 50*random.Float64()
		p.Body = game.Body{Radius: 6 * random.Float64(), Height: 4 * random.Float64()}
		call := look(askers[random.IntN(len(askers))], string(must(json.Marshal(p))))
		if random.IntN(2) == 0 {
			call.SeenAt = f.Now().Add(-200 * time.Millisecond)
		}
		answers = append(answers, f.ask(call))
	}
	return answers
}

func TestOneHugeGroupAndManySmallOnesGiveTheSameAnswers(t *testing.T) {
	var all string
	for seed := range uint64(8) {
		huge, small := probeAtRandom(t, seed, 1000), probeAtRandom(t, seed, 20)
		for i := range huge {
			if huge[i] != small[i] {
				t.Fatalf("seed %d, probe %d: one group finds\n%s\nand many find\n%s", seed, i, huge[i], small[i])
			}
			all += huge[i]
		}
	}
	for _, query := range []string{"within", "nearest", "ray", "sweep"} {
		if count := strings.Count(all, query); count < 20 {
			t.Errorf("%q found only %d entities, which shows little", query, count)
		}
	}
}

func TestAHandlersFirstLookCrossesABorderAndSoDoesOneAfterAPause(t *testing.T) {
	f := newRange(t, 20, ambittest.Config{Logic: counting(5)})
	hunter := f.spawn("Hunter", "range", 18)
	f.spawn("Wolf", "range", 22)
	expect(t, "the first look", f.ask(look(hunter, "")), "1")
	f.Run(8 * time.Second)
	f.spawn("Wolf", "range", 21)
	expect(t, "a look after 8 s", f.ask(look(hunter, "")), "2")
	expect(t, "the runs that count", f.number(hunter, "runs"), 2)
}

func TestTheFirstShotIsRewoundAtAnyRange(t *testing.T) {
	for groupsAway := range 5 {
		rules := &game.Logic{}
		onLook(rules, func(c game.Context, e game.Entity, call game.Call, _ string) string {
			var places []client.Point
			for _, hit := range c.AsSeen(call).Raycast("Wolf", game.Body{Radius: 0.5}, e.At(), along(110)) {
				places = append(places, hit.At)
			}
			for _, at := range c.WithinAsSeen(call, "Wolf", e.At(), 100) {
				places = append(places, at)
			}
			return fmt.Sprint(places)
		})
		f := newRange(t, 20, ambittest.Config{Logic: rules})
		at := along(float64(groupsAway)*20 + 12)
		hunter, stays, flees := f.spawn("Hunter", "range", 10), f.spawn("Wolf", "range", at[0]), f.spawn("Wolf", "range", at[0]+1)
		f.Run(time.Second)
		shot := look(hunter, "")
		shot.SeenAt = f.Now()
		f.Run(2 * tick)
		f.do(client.Set{ID: stays, At: &client.Point{at[0], 15, 10}})
		f.do(client.Set{ID: flees, At: &client.Point{at[0], 400, 10}})
		f.Run(2 * tick)
		both := []client.Point{at, along(at[0] + 1)}
		expect(t, fmt.Sprint(groupsAway, " groups away"), f.ask(shot), fmt.Sprint(slices.Concat(both, both)))
	}
}

func TestAQueryBeyondTheReachFailsByName(t *testing.T) {
	f := newRange(t, 20, ambittest.Config{Logic: counting(121)})
	hunter := f.spawn("Hunter", "range", 10)
	_, err := f.Do(f.server, look(hunter, ""))
	const cause = "a query for Wolf reaches 121 m, and the limit on the map range is 120 m"
	if log := f.takeLog(); !strings.Contains(fmt.Sprint(err), cause) || !strings.Contains(log, cause) || !strings.Contains(log, "handler Look") {
		t.Errorf("the caller got %v, and the log has %s", err, log)
	}
	expect(t, "the runs that count", f.number(hunter, "runs"), 0)
}

func TestAQueryReachesTheFurthestEntityThatAViewerHolds(t *testing.T) {
	// Each stands in the margin of its group.
	from, to := client.Point{-0.9, -0.9, -0.9}, client.Point{40.9, 40.9, 40.9}
	f := newRange(t, 20, ambittest.Config{Logic: counting(math.Sqrt(3) * 42)})
	hunter, wolf := f.spawn("Hunter", "range", 10), f.do(client.Spawn{Type: "Wolf", Map: "range", At: client.Point{39, 39, 39}}).ID
	f.do(client.Set{ID: hunter, At: &from})
	f.do(client.Set{ID: wolf, At: &to})
	expect(t, "the wolves in sight", f.ask(look(hunter, "")), "1")
}

func TestHitsComeInOrderAndSayWhere(t *testing.T) {
	body := game.Body{Radius: 0.5, Height: 1}
	queries := func(c game.Context) string {
		var found []string
		note := func(hits ...game.Hit[game.Entity]) {
			for _, hit := range hits {
				found = append(found, fmt.Sprintf("%v@%.2f/%.2f", hit.Entity.At()[0], hit.Point[0], hit.Distance))
			}
			found = append(found, "|")
		}
		note(c.Raycast("Wolf", body, client.Point{30, 10, 11}, client.Point{10, 10, 11})...)
		note(c.Raycast("Wolf", body, client.Point{10, 10, 11.6}, client.Point{30, 10, 11.6})...)
		note(c.Sweep("Wolf", body, along(15.2), along(24), 1)...)
		nearest, _ := c.Nearest("Wolf", along(16), 50, func(e game.Entity) bool { return e.At() != along(15) })
		note(nearest)
		return strings.Join(found, " ")
	}
	const want = "25@25.50/4.50 15@15.50/14.50 | | 15@15.20/0.00 25@23.50/8.30 | 25@25.00/9.00 |"

	rules := &game.Logic{}
	onLook(rules, func(c game.Context, _ game.Entity, _ game.Call, _ string) string { return queries(c) })
	var onClient string
	rules.System(game.System{Name: "aim", Types: []string{"Hunter"}, Where: game.OnClient, Run: func(c game.Context, _ game.Entity) {
		onClient = queries(c.AsSeen(game.Call{SeenAt: c.Now()}))
	}})
	f := newRange(t, 20, ambittest.Config{Logic: rules})
	hunter := f.spawn("Hunter", "range", 10)
	f.spawn("Wolf", "range", 25)
	f.spawn("Wolf", "range", 15)
	expect(t, "in a group", f.ask(look(hunter, "")), want)
	f.watch("range")
	runner := game.NewRunner(rules, f.server)
	defer runner.Close()
	runner.Frame(1)
	expect(t, "in a client", onClient, want)
}

func TestFindSeesWhatAViewerWouldFromTheFirstTime(t *testing.T) {
	rules := &game.Logic{}
	var sought []client.ID
	onLook(rules, func(c game.Context, _ game.Entity, _ game.Call, _ string) (answer string) {
		for _, id := range sought {
			_, found := c.Find(id)
			answer += fmt.Sprint(found, " ")
		}
		return answer
	})
	f := newRange(t, 20, ambittest.Config{Logic: rules})
	sought = []client.ID{f.spawn("Wolf", "range", 39), f.spawn("Moon", "range", 900), f.spawn("Wolf", "yard", 10), f.spawn("Wolf", "range", 30)}
	f.do(client.Destroy{ID: sought[3]})
	expect(t, "next door, held by the map, on another map, destroyed", f.ask(look(f.spawn("Hunter", "range", 1), "")), "true true false false ")
}

func TestAnEntityInMidHandOverIsFoundExactlyOnce(t *testing.T) {
	for _, loss := range []float64{0, 0.1} {
		const pack = 6
		rules := &game.Logic{}
		counts := map[int64]int{}
		rules.System(game.System{Name: "prowl", Types: []string{"Wolf"}, Run: func(_ game.Context, wolf game.Entity) {
			wolf.MoveTo(along(math.Mod(wolf.At()[0]+27, 60) - 20))
		}})
		rules.System(game.System{Name: "count", Types: []string{"Hunter"}, Run: func(c game.Context, e game.Entity) {
			counts[countWithin(c, "Wolf", e.At(), 60)]++
		}})
		f := newRange(t, 20, ambittest.Config{Logic: rules, Loss: loss})
		for i := range pack {
			f.spawn("Wolf", "range", float64(i*9-15))
		}
		f.watch("range")
		for _, x := range []float64{-10, 10, 30} {
			f.spawn("Hunter", "range", x)
		}
		f.Run(5 * time.Second)
		if len(counts) != 1 || counts[pack] < 100 {
			t.Errorf("with a loss of %v, each count of the %d wolves came this often: %v", loss, pack, counts)
		}
	}
}

func TestNoneOfAThousandBulletsPassesThroughItsTargetWhereNobodyWatches(t *testing.T) {
	const bullets, lanes, step = 1000, 20, 4
	heading := game.NewField("heading")
	ahead := func(bullet game.Entity, metres float64) client.Point {
		sin, cos := math.Sincos(bullet.Float(heading))
		return client.Point{bullet.At()[0] + metres*cos, bullet.At()[1] + metres*sin, bullet.At()[2]}
	}
	// Flying and hitting are two systems, so the one must not go on while the other waits.
	rules := &game.Logic{}
	rules.System(game.System{Name: "fly", Types: []string{"Bullet"}, Run: func(_ game.Context, bullet game.Entity) {
		bullet.MoveTo(ahead(bullet, step))
	}})
	rules.System(game.System{Name: "hit", Types: []string{"Bullet"}, Run: func(c game.Context, bullet game.Entity) {
		for _, hit := range c.Sweep("Wolf", game.Body{Radius: 0.4}, ahead(bullet, -step), bullet.At(), 0.05) {
			wound := client.Set{ID: hit.Entity.ID(), Edits: []client.Edit{{Field: "hits", Add: 1}}}
			expect(t, "wounding", c.Send(wound), nil)
			expect(t, "ending", c.Send(client.Destroy{ID: bullet.ID()}), nil)
		}
	}})
	f := newRange(t, 20, ambittest.Config{Logic: rules})
	random := rand.New(rand.NewPCG(1, 0))
	var wolves []client.Record
	for lane := range lanes {
		// Each wolf stands near a border, and far from the others.
		at := client.Point{float64(lane*400) + 3*random.Float64() - 1.5, 20 * random.Float64(), 10}
		wolves = append(wolves, f.get(f.do(client.Spawn{Type: "Wolf", Map: "range", At: at}).ID))
	}
	for range bullets / lanes {
		for _, wolf := range wolves {
			angle, distance := 2*math.Pi*random.Float64(), 10+50*random.Float64()
			at := client.Point{wolf.At()[0] - distance*math.Cos(angle), wolf.At()[1] - distance*math.Sin(angle), 10}
			f.server.Send(client.Spawn{Type: "Bullet", Map: "range", At: at, Fields: client.Fields{"heading": angle}}, nil)
		}
		f.Run(2 * tick)
	}
	f.Run(3 * time.Second)
	var hits int64
	for _, wolf := range wolves {
		hits += f.number(wolf.ID(), "hits")
	}
	expect(t, "hits", hits, bullets)
}
