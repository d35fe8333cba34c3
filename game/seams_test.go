package game_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

const seamTypes = rangeTypes + `
message Runner {
  option (ambit.v1.entity) = {position_authority: AUTHORITY_CLIENT, player_spawns: 1, max_speed: 10};
}
message Snail {
  option (ambit.v1.entity).position_precision = 0.7;
}`

// newGlobe starts a world with groups of 20 m. The map range loops at 400 m, ring at 80 m, and yard is flat.
func newGlobe(t *testing.T, rules *game.Logic) *farm {
	f := &farm{t: t}
	const settings = `name: shooting
maps:
  range: {group_chunks: 5, loop: {x: 400, y: 400, z: 400}, always_on: true, placed: range.csv}
  ring: {group_chunks: 5, loop: {x: 80}}
  yard: {group_chunks: 5, always_on: true}`
	f.World = must(ambittest.New(ambittest.Config{Logic: rules, Shards: 2, Log: slog.New(slog.NewTextHandler(&f.log, nil)), World: fstest.MapFS{
		"world.yaml": {Data: []byte(settings)}, "shooting.proto": {Data: []byte(seamTypes)},
		"range.csv": {Data: []byte("name,type,x,y,z\nstone,Pack,-200,600,400\n")},
	}}))
	f.server = must(f.Connect("server", client.Server, ambittest.Link{}))
	return f
}

// hundredths prints a point so that the error of floating point, and the sign of zero, do not show.
func hundredths(at client.Point) string {
	return fmt.Sprint(int(math.Round(at[0]*100)), int(math.Round(at[1]*100)), int(math.Round(at[2]*100)))
}

func (f *farm) put(typeName, onMap string, at client.Point) client.ID {
	f.t.Helper()
	return f.do(client.Spawn{Type: typeName, Map: onMap, At: at}).ID
}

func (f *farm) expectAt(what string, id client.ID, want client.Point) {
	f.t.Helper()
	expect(f.t, what, hundredths(f.get(id).MapAt()), hundredths(want))
}

// askRoundTheOrigin has wolves circle the origin of a map and stop, and returns what queries then find in the past and
// the present. On a looping map that origin is a corner.
func askRoundTheOrigin(t *testing.T, onMap string) (answers []string) {
	random, rules, homes := rand.New(rand.NewPCG(7, 0)), &game.Logic{}, map[client.ID]client.Point{}
	near := func(spread float64) (at client.Point) {
		for axis := range at {
			at[axis] = math.Round((2*random.Float64()-1)*spread*100) / 100
		}
		return at
	}
	var stopAt time.Time
	rules.System(game.System{Name: "circle", Types: []string{"Wolf"}, Run: func(c game.Context, e game.Entity) {
		if home, left := homes[e.ID()], stopAt.Sub(c.Now()).Round(50*time.Millisecond).Seconds(); left > 0 {
			sin, cos := math.Sincos(3*left + home[0])
			e.MoveTo(client.Point{home[0] + 4*cos, home[1] + 4*sin, home[2] + 3*cos})
		}
	}})
	onLook(rules, func(c game.Context, _ game.Entity, call game.Call, asked string) string {
		var p probe
		if err := json.Unmarshal([]byte(asked), &p); err != nil {
			panic(err)
		}
		var lines []string
		note := func(query string, hits ...game.Hit[game.Entity]) {
			for _, hit := range hits {
				lines = append(lines, fmt.Sprintf("%s %.1f %.1f now %s", query, hit.At[0]+1000, hit.Distance, hundredths(hit.Entity.At())))
			}
		}
		for e, then := range c.WithinAsSeen(call, "Wolf", p.From, p.Radius) {
			note("within", game.Hit[game.Entity]{Entity: e, At: then})
		}
		if hit, found := c.AsSeen(call).Nearest("Wolf", p.From, 30, nil); found {
			note("nearest", hit)
		}
		note("ray", c.AsSeen(call).Raycast("Wolf", p.Body, p.From, p.To)...)
		note("sweep", c.AsSeen(call).Sweep("Wolf", p.Body, p.From, p.To, 1)...)
		return strings.Join(lines, "\n")
	})
	f := newGlobe(t, rules)
	hunter := f.put("Hunter", onMap, client.Point{-3, 3, -3})
	for range 16 {
		home := near(5)
		homes[f.put("Wolf", onMap, home)] = home
	}
	for round := range 8 {
		stopAt = f.Now().Truncate(time.Second).Add(3 * time.Second)
		f.Run(stopAt.Sub(f.Now()) + 200*time.Millisecond)
		for range 3 {
			p := probe{From: near(9), To: near(9), Radius: 12 * random.Float64(), Body: game.Body{Radius: 2, Height: 2}}
			call := look(hunter, string(must(json.Marshal(p))))
			if round > 0 {
				call.SeenAt = stopAt.Add(-time.Duration(60+random.IntN(300)) * time.Millisecond)
			}
			answers = append(answers, f.ask(call))
		}
	}
	return answers
}

func TestQueriesAtACornerAnswerAsOnAFlatMapInThePastToo(t *testing.T) {
	flat, looping := askRoundTheOrigin(t, "yard"), askRoundTheOrigin(t, "range")
	for i := range flat {
		if flat[i] != looping[i] {
			t.Fatalf("probe %d finds on the flat map\n%s\nand at the corner\n%s", i, flat[i], looping[i])
		}
	}
	for _, query := range []string{"within", "nearest", "ray", "sweep"} {
		if count := strings.Count(strings.Join(flat, ""), query); count < 10 {
			t.Errorf("%q found only %d entities, which shows little", query, count)
		}
	}
}

func TestARuleGetsTheNearestImageAndTheShortestWay(t *testing.T) {
	var wolf client.ID
	rules := &game.Logic{}
	onLook(rules, func(c game.Context, e game.Entity, _ game.Call, _ string) string {
		found, _ := c.Find(wolf)
		self, _ := c.Nearest("Hunter", e.At(), 1, nil)
		far := client.Point{399, 1, 0}
		return fmt.Sprint(found.At(), c.Offset(client.Point{2, 398, 0}, far), c.Distance(client.Point{2, 397, 0}, far), self.Entity == e)
	})
	f := newGlobe(t, rules)
	wolf = f.put("Wolf", "range", client.Point{395, 3, 399})
	expect(t, "the answer", f.ask(look(f.put("Hunter", "range", client.Point{2, 398, 1}), "")), "[-5 403 -1] [-3 3 0] 5 true")
}

func TestAQueryThatGoesRoundTheMapFindsEachEntityOnce(t *testing.T) {
	rules := &game.Logic{}
	onLook(rules, func(c game.Context, e game.Entity, _ game.Call, asked string) string {
		if asked == "far" {
			c.Raycast("Moon", game.Body{Radius: 1}, e.At(), client.Point{1e6})
		}
		var found []any
		for wolf := range c.Within("Wolf", e.At(), 110) {
			found = append(found, wolf.At()[0])
		}
		for _, hit := range c.Raycast("Wolf", game.Body{Radius: 1}, e.At(), client.Point{115}) {
			found = append(found, hit.Distance)
		}
		return fmt.Sprint(found, countWithin(c, "Moon", e.At(), math.Inf(1)))
	})
	f := newGlobe(t, rules)
	hunter := f.put("Hunter", "ring", client.Point{})
	f.put("Moon", "ring", client.Point{70})
	f.put("Wolf", "ring", client.Point{10})
	f.put("Wolf", "ring", client.Point{75})
	expect(t, "the finds", f.ask(look(hunter, "")), "[-5 10 9 74] 1")
	if _, err := f.Do(f.server, look(hunter, "far")); err == nil || !strings.Contains(f.takeLog(), "more than 4 times round the map ring") {
		t.Errorf("an endless ray gives %v", err)
	}
}

func TestASightingAcrossASeamIsBelievedAsFarAsAnyOther(t *testing.T) {
	var wolf client.ID
	rules := &game.Logic{}
	rules.System(game.System{Name: "pace", Types: []string{"Wolf"}, Run: func(c game.Context, e game.Entity) {
		e.MoveTo(client.Point{0.2 - 0.4*float64(c.Now().UnixMilli()/50%2)})
	}})
	onLook(rules, func(c game.Context, e game.Entity, call game.Call, _ string) string {
		hit, _ := c.AsSeen(call).Nearest("Wolf", e.At(), 30, nil)
		return fmt.Sprintf("%.2f", hit.At[0])
	})
	f := newGlobe(t, rules)
	wolf = f.put("Wolf", "range", client.Point{})
	call := look(f.put("Hunter", "range", client.Point{3}), "")
	f.do(client.View{Map: "range"})
	f.Run(2 * time.Second)
	// The wolf goes 8 m/s, so in a tick of 50 ms a picture can have erred by 0.8 m.
	for drawn, believed := range map[float64]func(float64) bool{
		399.5: func(x float64) bool { return x == -0.5 },
		390:   func(x float64) bool { return -1.01 < x && x < -0.59 },
	} {
		call.SeenAt, call.Sightings = f.Now().Add(-100*time.Millisecond), &client.Sightings{{ID: wolf, At: client.Point{drawn}}}
		var x float64
		if answer := f.ask(call); json.Unmarshal([]byte(answer), &x) != nil || !believed(x) {
			t.Errorf("drawn at %v, the wolf is judged at %s", drawn, answer)
		}
	}
}

func TestMaxSpeedAndValidatorsGoTheShortWayRound(t *testing.T) {
	var longest float64
	rules := &game.Logic{}
	rules.Validate("Runner", func(_ game.Context, e game.Entity, p game.Progress) {
		longest = max(longest, math.Abs(e.At()[0]-p.From[0]))
	})
	f := newGlobe(t, rules)
	ann := must(f.Connect("ann", client.Player, ambittest.Link{}))
	id := must(f.Do(ann, client.Spawn{Type: "Runner", Map: "range", At: client.Point{397}})).ID
	must(f.Do(ann, client.View{Follow: id}))
	for _, x := range []float64{399, 1, 403, -1, 397} {
		f.Run(time.Second)
		must(f.Do(ann, client.Set{ID: id, At: &client.Point{x}}))
	}
	if _, err := f.Do(ann, client.Set{ID: id, At: &client.Point{100}}); !errors.Is(err, client.ErrForbidden) || !strings.Contains(err.Error(), "103.00 m") {
		t.Errorf("a leap over the seam gives %v", err)
	}
	expect(t, "the longest stretch that a validator saw", longest, 4)
}

func TestTheBorderMarginHoldsAtASeam(t *testing.T) {
	f := newGlobe(t, nil)
	wolf := f.put("Wolf", "range", client.Point{0.5, 10, 10})
	for _, step := range []struct {
		x         float64
		handOvers uint64
	}{{399.5, 0}, {0.5, 0}, {399.1, 0}, {398.9, 1}, {0.9, 1}, {401.1, 2}} {
		f.do(client.Set{ID: wolf, At: &client.Point{step.x, 10, 10}})
		expect(t, fmt.Sprint("the hand-overs at ", step.x), f.get(wolf).HandOvers, step.handOvers)
	}
}

func TestEveryWayOntoALoopingMapWrapsThePosition(t *testing.T) {
	rules := &game.Logic{}
	onLook(rules, func(c game.Context, e game.Entity, _ game.Call, _ string) string {
		wolf := must(c.Spawn(client.Spawn{Type: "Wolf", Map: "ring", At: client.Point{-1}}))
		first := wolf.At()
		wolf.MoveTo(client.Point{-2})
		if err := c.Send(client.Teleport{ID: e.ID(), Map: "yard", At: client.Point{-7}}); err != nil {
			panic(err)
		}
		e.MoveTo(client.Point{-8})
		return fmt.Sprint(first, wolf.At(), e.At())
	})
	f := newGlobe(t, rules)
	expect(t, "what a rule sends elsewhere", f.ask(look(f.put("Hunter", "range", client.Point{}), "")), "[79 0 0] [78 0 0] [-8 0 0]")
	f.expectAt("a placed entity", f.do(client.Get{Map: "range", Name: "stone"}).Entities[0].ID(), client.Point{200, 200, 0})
	f.expectAt("what rounds to the period", f.put("Wolf", "range", client.Point{399.999, -0.001, 800}), client.Point{})

	wagon, wolf := f.put("Wagon", "yard", client.Point{-500}), f.put("Wolf", "yard", client.Point{-505})
	f.do(client.Attach{ID: wolf, Parent: wagon})
	f.do(client.Teleport{ID: wagon, Map: "range", At: client.Point{402, -1}})
	f.expectAt("the wagon", wagon, client.Point{2, 399})
	f.expectAt("its passenger", wolf, client.Point{397, 399})
}

func TestARuleCreepsOverASeamThatIsNoWholeNumberOfSteps(t *testing.T) {
	var trail []float64
	rules := &game.Logic{}
	rules.System(game.System{Name: "creep", Types: []string{"Snail"}, Run: func(_ game.Context, e game.Entity) {
		trail = append(trail, e.At()[0])
		e.MoveTo(client.Point{e.At()[0] + 0.05})
	}})
	f := newGlobe(t, rules)
	f.put("Snail", "range", client.Point{399})
	f.until("the snail has crept", func() bool { return len(trail) > 60 })
	for i, x := range trail {
		if want := 399 + 0.05*float64(i); math.Abs(math.Remainder(x-want, 400)) > 1e-6 || x < 0 || x >= 400 {
			t.Fatalf("after %d steps it is at %v, and not at %v", i, x, want)
		}
	}
}

func TestAListsBoxGoesOnPastASeam(t *testing.T) {
	f := newGlobe(t, nil)
	want := []client.ID{f.put("Wolf", "range", client.Point{395, 2, 1}), f.put("Wolf", "range", client.Point{5, 398, 399})}
	slices.Sort(want)
	f.put("Wolf", "range", client.Point{15, 0, 0})
	f.Run(time.Second)
	for _, box := range [][2]client.Point{{{-10, -10, -10}, {10, 10, 10}}, {{410, 390, 790}, {390, 410, 810}}} {
		var got []client.ID
		for _, e := range f.do(client.List{Map: "range", Box: &box}).Entities {
			got = append(got, e.ID())
		}
		expect(t, fmt.Sprint("the list of ", box), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestAClientSystemsQueryReachesRoundTheMap(t *testing.T) {
	var found []float64
	rules := &game.Logic{}
	rules.System(game.System{Name: "look", Types: []string{"Hunter"}, Where: game.OnClient, Run: func(c game.Context, _ game.Entity) {
		found = []float64{c.Distance(client.Point{79}, client.Point{1})}
		for wolf := range c.Within("Wolf", client.Point{161}, 5) {
			found = append(found, wolf.At()[0])
		}
		const laps = 80e6
		for wolf := range c.Within("Wolf", client.Point{laps + 1}, 5) {
			found = append(found, wolf.At()[0]-laps)
		}
	}})
	f := newGlobe(t, rules)
	f.put("Hunter", "ring", client.Point{})
	f.put("Wolf", "ring", client.Point{78})
	f.do(client.View{Map: "ring"})
	f.Run(time.Second)
	game.NewRunner(rules, f.server).Frame(1)
	expect(t, "the distance and the find", fmt.Sprint(found), "[2 158 -2]")
}
