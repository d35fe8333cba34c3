package game_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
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

func TestNoLaterRuleFindsAnEntityThatWasSentToAnotherMap(t *testing.T) {
	rules := &game.Logic{}
	rules.System(game.System{Name: "banish", Types: sheep, Run: func(c game.Context, e game.Entity) {
		expect(t, "teleporting", c.Send(client.Teleport{ID: e.ID(), Map: "field", At: along(6)}), nil)
	}})
	rules.System(game.System{Name: "grow", Types: sheep, Run: growWool})
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "wilds", 5)
	f.Run(time.Second)
	expect(t, "the map", f.get(id).Map(), "field")
	expect(t, "wool", f.number(id, "wool"), 0)
}

func TestMissedTicksAreCountedAndNotMadeUpFor(t *testing.T) {
	rules, runs := &game.Logic{}, int64(0)
	rules.System(game.System{Name: "count", Types: sheep, Run: func(c game.Context, _ game.Entity) {
		runs++
		expect(t, "Dt", c.Dt(), tick.Seconds())
	}})
	w := must(world.Load(farmFiles))
	wilds := must(w.Map("wilds"))
	wilds.Placed, wilds.PlacedDigest = must(w.Map("orchard")).Placed[:1], 1
	expect(t, "adopting", w.SetLogic((*logic.Declarations)(rules)), nil)
	l := simcluster.New(simcluster.Config{Env: grain.Env{World: w}})
	l.Run(5 * time.Second)

	shard := l.Shards()[0]
	runs = 0
	shard.Freeze()
	l.Run(time.Second)
	shard.Heal()
	l.Run(time.Second)
	expectAbout(t, "runs in a second lost and a second had", runs, 20)
	expectAbout(t, "skipped ticks", int64(shard.Grains()["wilds:0,0,0"].SkippedTicks), 19)
}

func TestNumbersAndPositionsAreReadAndWrittenWithNoAllocation(t *testing.T) {
	rules, allocations := &game.Logic{}, -1.0
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, _ task) error {
		allocations = testing.AllocsPerRun(100, func() {
			growWool(c, e)
			e.SetFloat(gold, e.Float(gold)+float64(len(e.Text(secret))))
			e.MoveTo(along(e.At()[0] + 0.01))
		})
		return nil
	})
	f := newFarm(t, rules)
	f.watch("field")
	f.do(work(f.spawn("Sheep", "field", 5), task{}))
	expect(t, "allocations", allocations, 0)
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
