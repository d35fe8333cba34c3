package game_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

func TestATimerThatSetsItselfKeepsItsPeriodAcrossBorders(t *testing.T) {
	const span = 30 * time.Second
	for _, milliseconds := range []int{0, 20, 50, 75, 100, 250, 1000} {
		period := time.Duration(milliseconds) * time.Millisecond
		rules, fired := &game.Logic{}, 0
		rules.System(walk(3))
		rules.OnSpawn("Sheep", func(_ game.Context, e game.Entity) { e.After(period, "chew", "") })
		rules.Timer("chew", func(_ game.Context, e game.Entity, _ string) {
			fired++
			e.After(period, "chew", "")
		})
		f := newFarm(t, rules)
		f.spawn("Sheep", "wilds", 5)
		f.Run(span)
		expectNear(t, fmt.Sprint("firings every ", period), float64(fired), float64(span/max(period, tick)), 1)
	}
}

func TestATimerThatASystemSetsFiresAfterWholeTicks(t *testing.T) {
	rules := &game.Logic{}
	var setAt, firedAt time.Time
	rules.System(game.System{Name: "once", Types: sheep, Run: func(c game.Context, e game.Entity) {
		if setAt.IsZero() {
			setAt = c.Now()
			e.After(2*tick, "ring", "")
		}
	}})
	rules.Timer("ring", func(c game.Context, _ game.Entity, _ string) { firedAt = c.Now() })
	f := newFarm(t, rules)
	f.spawn("Sheep", "wilds", 5)
	f.Run(time.Second)
	expect(t, "the delay", firedAt.Sub(setAt), 2*tick)
}

func TestATimerDoesNotMakeUpForItsGroupsRest(t *testing.T) {
	rules, fired := &game.Logic{}, 0
	rules.OnSpawn("Sheep", func(_ game.Context, e game.Entity) { e.After(time.Second, "chew", "") })
	rules.Timer("chew", func(_ game.Context, e game.Entity, _ string) {
		fired++
		e.After(time.Second, "chew", "")
	})
	f := newFarm(t, rules)
	f.spawn("Sheep", "field", 5)
	f.Run(20 * time.Second)
	f.do(client.View{Map: "field", At: along(10)})
	f.Run(900 * time.Millisecond)
	expect(t, "firings", fired, 1)
}

func TestASystemsDtAddsUpToTheTimeThatPassesAtAnyRate(t *testing.T) {
	for _, rate := range []float64{0, 3, 7, 15, 19.5, 60} {
		rules, seconds := &game.Logic{}, 0.0
		rules.System(game.System{Name: "clock", Types: sheep, Rate: rate, Run: func(c game.Context, _ game.Entity) { seconds += c.Dt() }})
		f := newFarm(t, rules)
		f.spawn("Sheep", "wilds", 5)
		f.Run(20 * time.Second)
		expectNear(t, fmt.Sprint("seconds at ", rate, " Hz"), seconds, 20, 0.34)
	}
}
