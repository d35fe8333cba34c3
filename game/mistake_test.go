package game_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

func TestAPanicIsLoggedAndCostsOnlyItsOwnRun(t *testing.T) {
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
	for _, part := range []string{"system=fussy", victim.String(), "wolf", "mistake_test.go"} {
		expect(t, "the log has "+part, strings.Contains(log, part), true)
	}
}

func TestNoKindOfRuleTakesTheGroupWithItsPanic(t *testing.T) {
	rules := growing()
	rules.OnSpawn("Sheep", func(_ game.Context, e game.Entity) { e.After(tick, "boom", "") })
	rules.OnSpawn("Sheep", func(_ game.Context, e game.Entity) { e.Set(wool, "not a number") })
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
	rules.Handle("Sheep", "Works", nil)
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
