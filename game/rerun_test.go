package game_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

func TestEveryKindOfRuleSeesAcrossABorderAtItsFirstLookAndTakesEffectOnce(t *testing.T) {
	// The moon is told of each look by a promise made before it, which a run that is undone must take back.
	var moon client.ID
	report := func(c game.Context, field string, amount int64) {
		expect(t, "promising", c.Promise(client.Set{ID: moon, Edits: []client.Edit{{Field: field, Add: amount}}}, nil), nil)
	}
	count := func(c game.Context, e game.Entity) {
		report(c, "runs", 1)
		report(c, "seen", countWithin(c, "Wolf", e.At(), 5))
	}
	once := func(c game.Context, e game.Entity) {
		if e.Int(runsField) == 0 {
			e.SetInt(runsField, 1)
			count(c, e)
		}
	}
	countOnLook := func(rules *game.Logic) {
		onLook(rules, func(c game.Context, e game.Entity, _ game.Call, _ string) string { count(c, e); return "" })
	}
	onOrder := func(rules *game.Logic, run func(game.Context, game.Entity) error) {
		rules.Handle("Hunter", "Order", func(c game.Context, e game.Entity, _ game.Call) (any, error) { return nil, run(c, e) })
	}
	order := func(f *farm) { f.do(client.Call{ID: f.spawn("Hunter", "range", 18), Method: "Order"}) }
	spawn := func(f *farm) { f.do(client.Spawn{Type: "Hunter", Map: "range", At: along(18), Owner: "ann"}) }
	spawnOn := func(onMap string) func(game.Context, game.Entity) error {
		return func(c game.Context, _ game.Entity) error {
			_, err := c.Spawn(client.Spawn{Type: "Wagon", Map: onMap, At: along(18)})
			return err
		}
	}
	for name, kind := range map[string]struct {
		declare func(*game.Logic)
		setOff  func(*farm)
	}{
		"system": {func(l *game.Logic) { l.System(game.System{Name: "s", Types: []string{"Hunter"}, Rate: 2, Run: once}) }, spawn},
		"validator": {func(l *game.Logic) {
			l.Validate("Hunter", func(c game.Context, e game.Entity, _ game.Progress) { once(c, e) })
		}, spawn},
		"OnSpawn": {func(l *game.Logic) { l.OnSpawn("Hunter", count) }, spawn},
		"timer": {func(l *game.Logic) {
			l.OnSpawn("Hunter", func(_ game.Context, e game.Entity) { e.After(tick, "count", "") })
			l.Timer("count", func(c game.Context, e game.Entity, _ string) { count(c, e) })
		}, spawn},
		"OnDestroy": {func(l *game.Logic) { l.OnDestroy("Hunter", count) }, func(f *farm) {
			f.do(client.Destroy{ID: f.spawn("Hunter", "range", 18)})
		}},
		"OnDestroy at the end of a lifetime": {func(l *game.Logic) { l.OnDestroy("Bullet", count) }, func(f *farm) {
			f.spawn("Bullet", "range", 18)
			f.Run(10 * time.Second)
		}},
		"OnJoin": {func(l *game.Logic) {
			l.OnJoin("range", func(c game.Context, _ game.Player) {
				count(c, must(c.Spawn(client.Spawn{Type: "Hunter", At: along(18)})))
			})
		}, func(f *farm) { must(f.Connect("ann", client.Player, ambittest.Link{})) }},
		"promised call": {func(l *game.Logic) {
			countOnLook(l)
			onOrder(l, func(c game.Context, e game.Entity) error {
				return c.Promise(look(e.ID(), ""), client.Destroy{ID: moon})
			})
		}, order},
		"call from a rule": {func(l *game.Logic) {
			countOnLook(l)
			onOrder(l, func(c game.Context, e game.Entity) error { return c.Send(look(e.ID(), "")) })
		}, order},
		"OnSpawn inside a rule": {func(l *game.Logic) {
			l.OnSpawn("Wagon", count)
			onOrder(l, spawnOn("range"))
		}, order},
		"OnSpawn from another map": {func(l *game.Logic) {
			l.OnSpawn("Wagon", count)
			onOrder(l, spawnOn("range"))
		}, func(f *farm) { f.do(client.Call{ID: f.spawn("Hunter", "yard", 18), Method: "Order"}) }},
		"rule that recovers": {func(l *game.Logic) {
			onOrder(l, func(c game.Context, e game.Entity) error {
				defer func() { _ = recover() }()
				count(c, e)
				return nil
			})
		}, order},
	} {
		t.Run(name, func(t *testing.T) {
			rules := &game.Logic{}
			kind.declare(rules)
			f := newRange(t, 20, ambittest.Config{Logic: rules})
			moon = f.spawn("Moon", "yard", 0)
			f.spawn("Wolf", "range", 22)
			f.watch("range")
			kind.setOff(f)
			f.Run(2 * time.Second)
			expect(t, "runs and wolves", [2]int64{f.number(moon, "runs"), f.number(moon, "seen")}, [2]int64{1, 1})
		})
	}
}

func TestNobodySeesAnEntityWhileItsOnSpawnWaits(t *testing.T) {
	rules := &game.Logic{}
	rules.OnSpawn("Hunter", func(c game.Context, e game.Entity) { e.SetInt(seenField, countWithin(c, "Wolf", e.At(), 5)) })
	f := newRange(t, 20, ambittest.Config{Logic: rules})
	f.spawn("Wolf", "range", 22)
	f.watch("range")
	var added []int64
	f.server.Listen(client.Listener{Add: func(e client.Entity) { added = append(added, e.Field("seen").Int()) }})
	hunter := f.spawn("Hunter", "range", 18)
	expect(t, "what a get finds at once", f.number(hunter, "seen"), 1)
	f.Run(time.Second)
	expect(t, "what a viewer is first shown", fmt.Sprint(added), "[1]")
}

func TestASendersLaterCommandsStayBehindACallThatWaits(t *testing.T) {
	f := newRange(t, 20, ambittest.Config{Logic: counting(5)})
	hunter := f.spawn("Hunter", "range", 18)
	f.spawn("Wolf", "range", 22)
	var answer string
	f.server.Send(look(hunter, ""), func(reply client.Reply, _ error) { answer = string(reply.Result) })
	f.server.Send(client.Set{ID: hunter, At: new(along(2))}, nil)
	f.do(client.Set{ID: hunter, Fields: client.Fields{"runs": 10}})
	f.Run(tick)
	expect(t, "the answer, from before the move", answer, `{"text":"1"}`)
	expect(t, "the field, from after the call", f.number(hunter, "runs"), 10)
}

func TestASystemThatWaitsLosesNoRun(t *testing.T) {
	rules := &game.Logic{}
	rules.System(game.System{Name: "look", Types: []string{"Hunter"}, Run: func(c game.Context, e game.Entity) {
		e.SetInt(seenField, e.Int(seenField)+countWithin(c, "Wolf", e.At(), 5))
	}})
	rules.System(game.System{Name: "age", Types: []string{"Hunter"}, Run: func(_ game.Context, e game.Entity) {
		e.SetInt(runsField, e.Int(runsField)+1)
	}})
	// A wagon's system never waits, so it counts the ticks.
	var ticks int64
	rules.System(game.System{Name: "clock", Types: []string{"Wagon"}, Run: func(game.Context, game.Entity) { ticks++ }})
	f := newRange(t, 20, ambittest.Config{Logic: rules})
	f.spawn("Wolf", "range", 22)
	f.spawn("Wagon", "range", 10)
	hunter := f.spawn("Hunter", "range", 18)
	f.watch("range")
	f.Run(time.Second + tick/2)
	got := f.get(hunter)
	if seen, runs := got.Field("seen").Int(), got.Field("runs").Int(); seen != ticks || runs != ticks || ticks < 20 {
		t.Errorf("in %d ticks the one system saw the wolf %d times, and the other ran %d times", ticks, seen, runs)
	}
}

func TestALookIsWholeAcrossAFailOver(t *testing.T) {
	for shard := range 2 {
		f := newRange(t, 20, ambittest.Config{Logic: counting(40)})
		hunter := f.spawn("Hunter", "range", 10)
		for _, x := range []float64{-25, -5, 25, 45} {
			f.spawn("Wolf", "range", x)
		}
		f.CrashShard(shard)
		for range 20 {
			reply, err := f.Do(f.server, look(hunter, ""))
			named := errors.Is(err, client.ErrUnavailable) && strings.Contains(err.Error(), "handler Look")
			if string(reply.Result) != `{"text":"4"}` && !named {
				t.Fatalf("got %s, %v", reply.Result, err)
			}
			f.Run(4 * tick)
		}
		expect(t, "the last look", f.ask(look(hunter, "")), "4")
	}
}
