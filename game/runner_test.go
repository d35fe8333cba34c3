package game_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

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

func TestAPanicInAClientSystemIsLoggedOnceAndSparesTheOtherEntities(t *testing.T) {
	rules, runs := &game.Logic{}, 0
	rules.System(game.System{Name: "fussy", Types: sheep, Where: game.OnClient, Run: func(_ game.Context, e game.Entity) {
		runs++
		e.After(time.Second, "not on a client", "")
	}})
	f := newFarm(t, rules)
	f.spawn("Sheep", "field", 5)
	f.spawn("Sheep", "field", 6)
	f.watch("field")
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&f.log, nil)))
	runner := game.NewRunner(rules, f.server)
	defer runner.Close()
	for range 3 {
		runner.Frame(0.01)
	}
	expect(t, "runs", runs, 6)
	expect(t, "lines in the log", strings.Count(f.takeLog(), "system=fussy"), 1)
}
