package game_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

func growing() *game.Logic {
	rules := &game.Logic{}
	rules.System(game.System{Name: "grow", Types: []string{"Sheep", "Sky"}, Run: growWool})
	return rules
}

// growth returns how much wool an entity gains in a while.
func (f *farm) growth(id client.ID, d time.Duration) int64 {
	f.t.Helper()
	before := f.number(id, "wool")
	f.Run(d)
	return f.number(id, "wool") - before
}

func expectAbout(t *testing.T, what string, got, want int64) {
	t.Helper()
	if got < want-1 || got > want+2 {
		t.Errorf("%s: got %d, want about %d", what, got, want)
	}
}

func TestSystemsRunAtTheirRatesInOrderForTheirTypesAlone(t *testing.T) {
	rules := &game.Logic{}
	runs, seconds := map[string]int{}, map[string]float64{}
	var order strings.Builder
	for _, s := range []struct {
		name string
		rate float64
	}{{"a", 0}, {"b", 5}, {"c", 1000}} {
		rules.System(game.System{Name: s.name, Types: sheep, Rate: s.rate, Run: func(c game.Context, e game.Entity) {
			runs[s.name+e.Type()]++
			seconds[s.name] += c.Dt()
			order.WriteString(s.name)
		}})
	}
	f := newFarm(t, rules)
	f.spawn("Sheep", "field", 5)
	f.spawn("Farmer", "field", 5)
	f.watch("field")
	clear(runs)
	clear(seconds)
	f.Run(2 * time.Second)
	expect(t, "runs in every tick", runs["aSheep"], 40)
	expect(t, "runs at 5 Hz", runs["bSheep"], 10)
	expect(t, "runs at a rate above the tick's", runs["cSheep"], 40)
	expect(t, "runs for another type", runs["aFarmer"], 0)
	for name, sum := range seconds {
		expect(t, "the sum of Dt in milliseconds for "+name, math.Round(sum*1000), 2000)
	}
	expect(t, "what is out of order", strings.NewReplacer("abc", "", "ac", "").Replace(order.String()), "")
}

func TestViewersSeeWhatASystemWrites(t *testing.T) {
	rules := growing()
	rules.System(walk(1))
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "field", 5)
	ann, _ := f.enter("ann", 5, ambittest.Link{})
	f.until("ann sees it grow and walk", func() bool {
		e, seen := ann.Entity(id)
		return seen && e.Field("wool").Int() > 20 && e.At()[0] > 6
	})
}

func TestASleepingEntityIsInNoListUntilItIsWoken(t *testing.T) {
	f := newFarm(t, growing())
	sleeper, other := f.spawn("Sheep", "field", 5), f.spawn("Sheep", "field", 6)
	f.watch("field")
	f.do(client.Sleep{ID: sleeper})
	expect(t, "growth asleep", f.growth(sleeper, time.Second), 0)
	expectAbout(t, "growth beside it", f.growth(other, time.Second), 20)
	f.do(client.Teleport{ID: sleeper, At: along(30)})
	f.crashAll()
	f.Run(5 * time.Second)
	expect(t, "growth asleep after a hand-over and a fail-over", f.growth(sleeper, time.Second), 0)
	f.do(client.Wake{ID: sleeper})
	expectAbout(t, "growth awake", f.growth(sleeper, time.Second), 20)
}

func TestASystemMayDestroyAndSpawnWhileItRuns(t *testing.T) {
	rules := &game.Logic{}
	ran := map[client.ID]int{}
	rules.System(game.System{Name: "split", Types: sheep, Run: func(c game.Context, e game.Entity) {
		if generation := e.Int(wool); generation < 3 {
			ran[e.ID()]++
			for range 2 {
				must(c.Spawn(client.Spawn{Type: "Sheep", At: e.At()})).SetInt(wool, generation+1)
			}
			expect(t, "destroying", c.Send(client.Destroy{ID: e.ID()}), nil)
		}
	}})
	f := newFarm(t, rules)
	f.spawn("Sheep", "field", 5)
	f.watch("field")
	f.Run(time.Second)
	expect(t, "sheep that split", len(ran), 7)
	expect(t, "sheep that are left", len(f.server.Entities()), 8)
}

func TestAnEntityThatCrossesBordersRunsAtMostOnceInEachTick(t *testing.T) {
	rules := &game.Logic{}
	ticks := map[time.Time]int{}
	rules.System(walk(20))
	rules.System(game.System{Name: "count", Types: sheep, Run: func(c game.Context, _ game.Entity) {
		if ticks[c.Now().Truncate(tick)]++; ticks[c.Now().Truncate(tick)] > 1 {
			t.Errorf("it ran twice at %v", c.Now())
		}
	}})
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "wilds", 5)
	f.Run(5 * time.Second)
	expect(t, "hand-overs", f.get(id).HandOvers, 5)
	expectAbout(t, "ticks", int64(len(ticks)), 100)
}

func TestAnAlwaysOnMapRunsUnwatchedWhileOthersRest(t *testing.T) {
	f := newFarm(t, growing())
	wild, tame := f.spawn("Sheep", "wilds", 5), f.spawn("Sheep", "field", 5)
	expectAbout(t, "growth in the wilds, for longer than idle_timeout", f.growth(wild, 30*time.Second), 600)
	expect(t, "wool in the field", f.number(tame, "wool"), 0)

	f.watch("field")
	expectAbout(t, "growth while watched", f.growth(tame, 10*time.Second), 200)
	f.do(client.View{})
	f.Run(15 * time.Second)
	expect(t, "growth once nobody watches", f.growth(tame, time.Second), 0)
}

func TestAnAlwaysOnMapStartsAgainByItself(t *testing.T) {
	rules := growing()
	ranAt := map[string]time.Time{}
	rules.System(game.System{Name: "note", Types: []string{"Sheep", "Sky"}, Run: func(c game.Context, e game.Entity) {
		ranAt[c.Map()+" "+e.Type()] = c.Now()
	}})
	f := newFarm(t, rules)
	f.spawn("Sheep", "wilds", 5)
	f.spawn("Sky", "wilds", 5)
	f.spawn("Sheep", "field", 5)
	f.server.Close()
	for range 2 {
		f.Run(20 * time.Second)
		f.crashAll()
		clear(ranAt)
		f.Run(10 * time.Second)
		expect(t, "a cell runs", f.Now().Sub(ranAt["wilds Sheep"]) <= tick, true)
		expect(t, "the map's own grain runs", f.Now().Sub(ranAt["wilds Sky"]) <= tick, true)
		expect(t, "kinds that run", len(ranAt), 2)
	}
}

func TestAPanicIsLoggedAndCostsOnlyTheRestOfItsRule(t *testing.T) {
	rules := &game.Logic{}
	rules.System(game.System{Name: "fussy", Types: sheep, Run: func(c game.Context, e game.Entity) {
		if e.At()[0] == 6 {
			panic("wolf")
		}
		growWool(c, e)
	}})
	rules.System(game.System{Name: "later", Types: sheep, Run: func(_ game.Context, e game.Entity) { e.SetInt(gold, 1) }})
	f := newFarm(t, rules)
	before, victim, after := f.spawn("Sheep", "wilds", 5), f.spawn("Sheep", "wilds", 6), f.spawn("Sheep", "wilds", 7)
	expectAbout(t, "growth before it", f.growth(before, time.Second), 20)
	expectAbout(t, "growth after it", f.growth(after, time.Second), 20)
	expect(t, "the next system's write", f.number(victim, "gold"), 1)
	log := f.takeLog()
	expect(t, "lines in the log", strings.Count(log, "panicked"), 1)
	for _, part := range []string{"system=fussy", victim.String(), "wolf", "system_test.go"} {
		expect(t, "the log has "+part, strings.Contains(log, part), true)
	}
}

func TestNoKindOfRuleTakesTheGroupWithItsPanic(t *testing.T) {
	rules := growing()
	rules.OnSpawn("Sheep", func(c game.Context, e game.Entity) {
		e.After(tick, "boom", "")
		e.Set(wool, "not a number")
	})
	rules.OnDestroy("Farmer", func(c game.Context, _ game.Entity) {
		_ = c.Send(client.Destroy{ID: must(c.Spawn(client.Spawn{Type: "Farmer"})).ID()})
	})
	rules.Timer("boom", func(game.Context, game.Entity, string) { panic("timer") })
	rules.OnJoin("wilds", func(game.Context, game.Player) { panic("join") })
	onWork(rules, "Sheep", func(game.Context, game.Entity, task) error { panic("handler") })
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "wilds", 5)
	must(f.Connect("ann", client.Player, ambittest.Link{}))
	f.do(client.Destroy{ID: f.spawn("Farmer", "wilds", 5)})
	_, err := f.Do(f.server, work(id, task{}))
	expectCode(t, err, client.ErrUnknown)
	expectAbout(t, "growth afterwards", f.growth(id, time.Second), 20)
	log := f.takeLog()
	for _, part := range []string{"OnSpawn", "without end", "timer boom", "panic=join", "handler Work"} {
		expect(t, "the log has "+part, strings.Contains(log, part), true)
	}
}

func TestLogicThatDoesNotFitTheWorldIsRefusedWithEveryCause(t *testing.T) {
	rules := &game.Logic{}
	rules.System(game.System{Name: "graze", Types: []string{"Shep"}, Run: growWool})
	rules.System(game.System{Name: "idle", Types: sheep})
	rules.Handle("Sheep", "Wrok", nil)
	rules.Handle("Sheep", "Bleat", nil)
	rules.Timer("twice", nil)
	rules.Timer("twice", nil)
	_, err := ambittest.New(ambittest.Config{World: farmFiles, Logic: rules})
	for _, part := range []string{"did you mean Sheep", "system idle", "did you mean Work", "TARGET_SERVER", "timer twice"} {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

func TestARunnerRunsClientSystemsOverTheReplica(t *testing.T) {
	rules := &game.Logic{}
	onClient, onAuthority := map[string]int{}, map[string]int{}
	var near int
	for name, system := range map[string]game.System{
		"authority": {}, "client": {Where: game.OnClient}, "both": {Where: game.OnBoth}, "slow": {Where: game.OnClient, Rate: 10},
	} {
		system.Name, system.Types = name, sheep
		system.Run = func(c game.Context, e game.Entity) {
			if c.OnAuthority() {
				onAuthority[name]++
				return
			}
			onClient[name]++
			expect(t, "what a client reads", [2]any{e.Int(wool), e.Text(secret)}, [2]any{int64(7), ""})
			near = len(idsWithin(c, "Farmer", e.At(), 3))
		}
		rules.System(system)
	}
	f := newFarm(t, rules)
	id := f.do(client.Spawn{Type: "Sheep", Map: "field", At: along(6), Fields: client.Fields{"wool": 7, "secret": "baa"}}).ID
	ann, _ := f.enter("ann", 5, ambittest.Link{})
	f.Run(time.Second)
	runner := game.NewRunner(rules, ann)
	defer runner.Close()
	f.OnFrame(func(time.Time) { runner.Frame(ambittest.FrameLength.Seconds()) })

	f.Run(600 * ambittest.FrameLength)
	expect(t, "frames of a client system", onClient["client"], 600)
	expect(t, "frames of one for both", onClient["both"], 600)
	expectAbout(t, "runs at 10 Hz", int64(onClient["slow"]), 100)
	expect(t, "runs in the wrong place", onClient["authority"]+onAuthority["client"], 0)
	expect(t, "ticks of one for both", onAuthority["both"], onAuthority["authority"])
	expect(t, "farmers near", near, 1)

	f.do(client.Destroy{ID: id})
	f.Run(time.Second)
	clear(onClient)
	f.Run(time.Second)
	expect(t, "systems that run for what is gone", len(onClient), 0)
}
