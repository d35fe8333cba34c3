package game_test

import (
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

// transcript collects the lines of a watch.
type transcript struct {
	f     *farm
	lines []ambittest.Line
	stop  func()
}

func (f *farm) follow(entity string) *transcript {
	f.t.Helper()
	tr := &transcript{f: f}
	tr.stop = must(f.Watch(entity, func(line ambittest.Line) { tr.lines = append(tr.lines, line) }))
	return tr
}

// expect compares the lines since the last call, once those under way have come. Names stand for ids, in pairs.
func (tr *transcript) expect(want string, idsAndNames ...string) {
	tr.f.t.Helper()
	tr.f.Run(3 * tick)
	var got []string
	for _, line := range tr.lines {
		got = append(got, strings.NewReplacer(idsAndNames...).Replace(line.Kind+" "+line.Summary))
	}
	var wanted []string
	for line := range strings.Lines(strings.TrimSpace(want)) {
		wanted = append(wanted, strings.TrimSpace(line))
	}
	if !slices.Equal(got, wanted) {
		tr.f.t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(wanted, "\n"))
	}
	tr.lines = nil
}

func (tr *transcript) ofKind(kind string) []ambittest.Line {
	return slices.DeleteFunc(slices.Clone(tr.lines), func(line ambittest.Line) bool { return line.Kind != kind })
}

func TestAWatchTellsWhatHappensToAnEntityAndWhy(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, args task) error {
		e.SetInt(wool, int64(args.Amount))
		c.Log().Debug("shorn", "by", args.Amount)
		if args.Amount > 5 {
			return errors.New("too much")
		}
		e.After(tick, "bolt", "")
		return nil
	})
	rules.Timer("bolt", func(_ game.Context, e game.Entity, _ string) { e.MoveTo(along(30)) })
	rules.OnDestroy("Sheep", func(c game.Context, _ game.Entity) { c.Log().Debug("farewell") })
	f := newFarm(t, rules)
	id := f.do(client.Spawn{Type: "Sheep", Map: "wilds", At: along(5), Fields: client.Fields{"secret": "baa"}}).ID
	tr := f.follow(id.String())
	tr.expect(`state {"group":"wilds:0,0,0","at":[5,10,10],"fields":{"gold":"0","secret":"baa","wool":"0"}}`)

	_, _ = f.Do(f.server, work(id, task{Amount: 9}))
	f.do(work(id, task{Amount: 2}))
	tr.expect(`
		call Work {"target":"","amount":9} (user server)
		change wool "0" -> "9" (rule handler Work, user server) UNDONE
		log level=DEBUG msg=shorn by=9 (rule handler Work, user server)
		refusal call Work invalid: too much (user server)
		call Work {"target":"","amount":2} (user server)
		change wool "0" -> "2" (rule handler Work, user server)
		log level=DEBUG msg=shorn by=2 (rule handler Work, user server)
		timer bolt is set to fire in 50ms (rule handler Work, user server)
		timer bolt fires (rule timer bolt)
		move [5,10,10] -> [30,10,10] (rule timer bolt)
		hand-over "wilds:0,0,0" -> "wilds:1,0,0" (rule timer bolt)`)

	f.do(client.Hide{ID: id})
	f.do(client.Destroy{ID: id})
	tr.expect(`
		change (hidden) false -> true (user server)
		destroy (user server)
		log level=DEBUG msg=farewell (rule OnDestroy, user server)`)
	expect(t, "the shard's log", f.takeLog(), "")
}

func TestAWatchNamesTheRuleAndEntityBehindACommandFromAnotherGroup(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Farmer", func(c game.Context, _ game.Entity, args task) error {
		_ = c.Send(client.Set{ID: args.Target, Fields: client.Fields{"horns": 1}})
		if args.Amount > 0 {
			panic("oops")
		}
		return c.Promise(client.Set{ID: args.Target, Fields: client.Fields{"gold": 3}}, nil)
	})
	f := newFarm(t, rules)
	farmer, ewe := f.spawn("Farmer", "wilds", 5), f.spawn("Sheep", "wilds", 50)
	ofFarmer, ofEwe := f.follow(farmer.String()), f.follow(ewe.String())
	ofFarmer.lines, ofEwe.lines = nil, nil
	f.do(work(farmer, task{Target: ewe}))
	f.Run(time.Second)
	refusal := ofEwe.ofKind("refusal")
	if len(refusal) != 1 || refusal[0].RuleEntity != farmer.String() || !strings.Contains(refusal[0].Text, "horns") {
		t.Fatalf("the sheep's refusals are %v", refusal)
	}
	names := []string{farmer.String(), "FARMER", ewe.String(), "EWE", refusal[0].Text, "WHY"}
	ofEwe.expect(`
		refusal set WHY (rule handler Work of FARMER, user server)
		change gold "0" -> "3" (rule handler Work of FARMER, user server)`, names...)

	_, _ = f.Do(f.server, work(farmer, task{Target: ewe, Amount: 1}))
	ofFarmer.expect(`
		call Work {"target":"EWE","amount":0} (user server)
		send set to EWE (rule handler Work, user server)
		promise set to EWE (rule handler Work, user server)
		refusal set to EWE WHY (rule handler Work, user server)
		call Work {"target":"EWE","amount":1} (user server)
		send set to EWE (rule handler Work, user server) UNDONE
		panic oops (rule handler Work, user server)
		refusal call Work unknown: the handler of Work panicked, and what it did was undone (user server)`, names...)
	f.takeLog()
}

// expectUnbrokenWool checks that each change of wool follows from the line before, and counts the changes.
func (tr *transcript) expectUnbrokenWool() (changes int) {
	last := ""
	for _, line := range tr.lines {
		switch {
		case line.Kind == "gap":
			last = ""
		case line.Name != "wool":
		case last != "" && string(line.From) != last:
			tr.f.t.Fatalf("wool was %s, and with no gap comes: %v", last, line)
		default:
			last = string(line.To)
			changes++
		}
	}
	return changes
}

func TestAWatchMissesNothingOfAnEntityThatCrossesBordersAllTheTime(t *testing.T) {
	for _, loss := range []float64{0, 0.1} {
		rules, runs := &game.Logic{}, 0
		rules.System(game.System{Name: "hop", Types: sheep, Run: func(c game.Context, e game.Entity) {
			runs++
			growWool(c, e)
			e.MoveTo(along(float64(10 + runs/3%3*20)))
		}})
		f := newFarmWith(t, ambittest.Config{Logic: rules, Shards: 2, Loss: loss, Seed: 1})
		id := f.spawn("Sheep", "wilds", 10)
		tr := f.follow(id.String())
		before := runs
		f.Run(20 * time.Second)
		f.do(client.Sleep{ID: id})
		f.Run(5 * time.Second)
		if changes := tr.expectUnbrokenWool(); changes < runs-before || len(tr.ofKind("hand-over")) < 30 {
			t.Errorf("at a loss of %v: %d changes of %d, and %d hand-overs", loss, changes, runs-before, len(tr.ofKind("hand-over")))
		}
		expect(t, "gaps", len(tr.ofKind("gap")), 0)
	}
}

func TestAWatchGoesOnAfterAFailOverAndSaysThatLinesMayBeMissing(t *testing.T) {
	rules := &game.Logic{}
	rules.System(game.System{Name: "grow", Types: sheep, Run: growWool})
	f := newFarm(t, rules)
	tr := f.follow(f.spawn("Sheep", "wilds", 10).String())
	f.Run(1500 * time.Millisecond)
	f.crashAll()
	f.Run(tick)
	before := tr.expectUnbrokenWool()
	f.Run(5 * time.Second)
	expect(t, "the watch goes on", tr.expectUnbrokenWool() > before+40, true)
	expect(t, "gaps", len(tr.ofKind("gap")), 1)
	expect(t, "whole states", len(tr.ofKind("state")), 2)
}

func TestAWatchThatCannotKeepUpCountsWhatItMissed(t *testing.T) {
	const writes = 5000
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, _ task) error {
		for range writes {
			growWool(c, e)
		}
		return nil
	})
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "wilds", 10)
	tr := f.follow(id.String())
	f.do(work(id, task{}))
	f.Run(time.Second)
	missed := must(strconv.Atoi(strings.Fields(tr.ofKind("gap")[0].Text)[0]))
	expect(t, "lines read and missed", missed+tr.expectUnbrokenWool(), writes+1)
}

func TestAWatcherThatVanishesIsForgottenThoughItsEntityKeepsCrossing(t *testing.T) {
	rules, runs, watched := &game.Logic{}, 0, false
	rules.System(game.System{Name: "hop", Types: sheep, Run: func(c game.Context, e game.Entity) {
		runs++
		watched = c.Log().Enabled(t.Context(), slog.LevelDebug)
		e.MoveTo(along(float64(10 + runs/20%2*20)))
	}})
	f := newFarm(t, rules)
	tr := f.follow(f.spawn("Sheep", "wilds", 10).String())
	f.Run(30 * time.Second)
	expect(t, "watched while the watcher asks", watched, true)
	tr.stop()
	f.Run(11 * time.Second)
	expect(t, "watched after the watcher has gone", watched, false)
}

func TestAWatchFindsEntitiesByNameAndOwnerAndSaysWhenTheirGroupRests(t *testing.T) {
	f := newFarm(t, &game.Logic{})
	dolly := f.do(client.Spawn{Type: "Sheep", Name: "dolly", Map: "field", At: along(5)}).ID
	f.do(client.Spawn{Type: "Sheep", Owner: "ann", Map: "wilds", At: along(5)})
	f.do(client.Spawn{Type: "Cart", Owner: "ann", Map: "wilds", At: along(90)})
	expect(t, "ann's entities", len(f.follow("ann").ofKind("state")), 2)

	tr := f.follow("dolly")
	expect(t, "dolly", tr.lines[0].Entity, dolly.String())
	tr.lines = tr.lines[1:]
	f.watch("field")
	tr.expect(`
		group field:0,0,0 rests: nobody has it in view, so its systems and timers do not run
		group field:0,0,0 runs its systems and timers`)

	for _, unknown := range []string{"molly", "00000000000004d2"} {
		_, err := f.Watch(unknown, func(line ambittest.Line) { t.Error(line) })
		if err == nil || !strings.Contains(err.Error(), "no entity has") || !strings.Contains(err.Error(), unknown) {
			t.Errorf("a watch of %s gave %v", unknown, err)
		}
	}
}

func TestAPlayersTextCannotForgeALineOfAWatch(t *testing.T) {
	f := newFarm(t, nil)
	id := f.spawn("Sheep", "field", 5)
	tr := f.follow(id.String())
	tr.lines = nil
	mallory := must(f.Connect("mal\nlory\x1b[2J", client.Player, ambittest.Link{}))
	_, _ = f.Do(mallory, client.Destroy{ID: id})
	tr.expect(`refusal destroy forbidden: a player may destroy only what it spawned (user mal\nlory\x1b[2J)`)
}

func TestARulesLogLinesNameTheRuleAndItsEntityAndAreBounded(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, _ game.Entity, args task) error {
		for i := range int(args.Amount) {
			c.Log().WithGroup("shears").With("sharp", true).Info("snip", "n", i)
		}
		return nil
	})
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "field", 5)
	f.do(work(id, task{Amount: 1}))
	_, line, _ := strings.Cut(f.takeLog(), " ")
	expect(t, "the line", line, `level=INFO msg=snip rule="handler Work" entity=`+id.String()+" group=field:0,0,0 shears.sharp=true shears.n=0\n")

	f.Run(time.Second)
	f.do(work(id, task{Amount: 1000}))
	log := f.takeLog()
	expect(t, "lines of a flood", strings.Count(log, "snip"), 200)
	expect(t, "warnings", strings.Count(log, "log too much"), 1)
}

func TestARuleAllocatesNothingForAnEntityThatNobodyWatches(t *testing.T) {
	rules := &game.Logic{}
	var allocations float64
	onWork(rules, "Snail", func(c game.Context, e game.Entity, _ task) error {
		allocations = testing.AllocsPerRun(1000, func() {
			e.MoveTo(along(e.At()[0] + 0.007))
			e.SetFloat(snailAge, e.Float(snailAge)+0.007)
			c.Log().Debug("a step")
		})
		return nil
	})
	f := newGarden(t, rules)
	watched, other := f.spawn("Snail", "lawn", 1), f.spawn("Snail", "lawn", 1)
	f.follow(watched.String())
	f.do(work(other, task{}))
	expect(t, "allocations beside a watched entity", allocations, 0)
	f.do(work(watched, task{}))
	expect(t, "a watched entity allocates", allocations > 0, true)
}

func TestAWatchTellsOfTransactionsAndLifetimes(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Snail", func(c game.Context, _ game.Entity, args task) error {
		return c.Promise(client.Transact{Commands: []client.Command{addAge(args.Target, 1)}}, nil)
	})
	f := newGarden(t, rules)
	near, far := f.spawn("Snail", "lawn", 5), f.spawn("Snail", "lawn", 90)
	tr := f.follow(far.String())
	tr.lines = nil
	f.do(client.Transact{Commands: []client.Command{addAge(near, -1), addAge(far, 1)}})
	_, _ = f.Do(f.server, client.Transact{Commands: []client.Command{client.Set{ID: far, If: client.Fields{"age": 7}, Fields: client.Fields{"age": 0}}}})
	f.do(work(near, task{Target: far}))
	tr.expect(`
		change age 0 -> 1 (rule transact, user server)
		refusal set conflict: age does not have the value that the command requires (rule transact, user server)
		change age 1 -> 2 (rule transact)`)

	tr = f.follow(f.spawn("Dew", "lawn", 5).String())
	tr.lines = nil
	f.Run(time.Second)
	tr.expect(`destroy (rule lifetime)`)
}
