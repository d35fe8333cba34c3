package game_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/test/testrace"
)

func TestOnSpawnRunsOnceAndBeforeAnyoneSeesTheEntity(t *testing.T) {
	rules := &game.Logic{}
	rules.OnSpawn("Sheep", growWool)
	rules.OnSpawn("Sky", growWool)
	onWork(rules, "Sheep", func(c game.Context, _ game.Entity, args task) error {
		_, err := c.Spawn(client.Spawn{Type: "Sheep", At: along(args.Amount)})
		return err
	})
	f := newFarm(t, rules)
	f.server.Listen(client.Listener{Add: func(e client.Entity) { expect(t, "wool when first seen", e.Field("wool").Int(), 1) }})
	f.watch("orchard")
	id := f.spawn("Sheep", "orchard", 6)
	f.do(work(id, task{Amount: 7}))
	f.do(work(id, task{Amount: 30}))
	f.do(client.Teleport{ID: id, At: along(31)})
	f.do(client.View{Name: "below", Map: "cellar/1", At: along(5)})
	f.Run(time.Second)
	f.crashAll()
	f.Run(5 * time.Second)
	for onMap, count := range map[string]int{"orchard": 6, "cellar/1": 3} {
		all := f.do(client.List{Map: onMap}).Entities
		expect(t, "entities on "+onMap, len(all), count)
		for _, e := range all {
			expect(t, "wool of "+e.Type()+" "+e.Name(), e.Field("wool").Int(), 1)
		}
	}
}

func TestOnDestroyReadsTheEntityAndDoesNotRunForAHandOverOrADrop(t *testing.T) {
	rules := &game.Logic{}
	rules.OnDestroy("Sheep", func(c game.Context, e game.Entity) {
		must(c.Spawn(client.Spawn{Type: "Farmer", Map: "field", At: e.At()})).SetInt(gold, e.Int(wool))
	})
	f := newFarm(t, rules)
	id := f.do(client.Spawn{Type: "Sheep", Map: "orchard", At: along(5), Fields: client.Fields{"wool": 9}}).ID
	f.do(client.Teleport{ID: id, At: along(50)})
	f.do(client.Destroy{ID: id})
	f.spawn("Sheep", "cellar/1", 5)
	f.do(client.Drop{Map: "cellar/1"})
	f.Run(2 * time.Second)
	left := f.do(client.List{Map: "field"}).Entities
	if len(left) != 1 || left[0].At() != along(50) || left[0].Field("gold").Int() != 9 {
		t.Errorf("the hook left %v", left)
	}
}

func TestJoinAndLeaveRunOnceEachAndTheWelcomeListsWhatWasSpawned(t *testing.T) {
	rules := &game.Logic{}
	var heard []string
	rules.OnJoin("field", func(c game.Context, p game.Player) {
		heard = append(heard, fmt.Sprint("join ", p.User, len(p.Owned["Farmer"])))
		if len(p.Owned) == 0 {
			must(c.Spawn(client.Spawn{Type: "Farmer", At: along(5), Owner: p.User}))
			must(c.Spawn(client.Spawn{Type: "Sheep", Map: "wilds", At: along(5), Owner: p.User}))
			must(c.Spawn(client.Spawn{Type: "Sky"}))
		}
	})
	rules.OnLeave("field", func(_ game.Context, p game.Player) {
		heard = append(heard, fmt.Sprint("leave ", p.User, len(p.Owned["Farmer"])))
	})
	f := newFarm(t, rules)
	ann := must(f.Connect("ann", client.Player, ambittest.Link{}))
	owned := ann.Session().Owned
	expect(t, "entities in the welcome", len(owned), 2)
	must(f.Connect("sue", client.Spectator, ambittest.Link{}))

	f.Cut(ann, 300*time.Millisecond)
	f.Run(5 * time.Second)
	f.crashAll()
	f.Run(10 * time.Second)
	ann.Close()
	f.Run(5 * time.Second)
	ann = must(f.Connect("ann", client.Player, ambittest.Link{}))
	expect(t, "the hooks", fmt.Sprint(heard), "[join ann0 leave ann1 join ann1]")
	expect(t, "the second welcome is the same", slices.Equal(ann.Session().Owned, owned), true)
}

func TestAJoinTakesEffectOnceWheneverShardsCrash(t *testing.T) {
	for seed := range uint64(testrace.Rounds(12)) {
		rules := &game.Logic{}
		var f *farm
		crashed := false
		rules.OnJoin("field", func(c game.Context, p game.Player) {
			must(c.Spawn(client.Spawn{Type: "Farmer", At: along(5), Owner: p.User}))
			must(c.Spawn(client.Spawn{Type: "Sky"}))
		})
		f = newFarmWith(t, ambittest.Config{Logic: rules, Shards: 2, Seed: seed, Loss: 0.2})
		crashAt := f.Now().Add(time.Duration(seed) * 80 * time.Millisecond)
		f.OnFrame(func(now time.Time) {
			if !crashed && now.After(crashAt) {
				crashed = true
				f.CrashShard(int(seed % 2))
			}
		})
		ann := must(f.Connect("ann", client.Player, ambittest.Link{}))
		expect(t, "entities in the welcome", len(ann.Session().Owned), 1)
		f.Run(10 * time.Second)
		expect(t, "farmers", len(f.do(client.List{Map: "field", Type: "Farmer"}).Entities), 1)
	}
}

func TestATimerFiresOnceWhenDueUnlessReplacedOrCancelled(t *testing.T) {
	rules := &game.Logic{}
	var start time.Time
	var fired []string
	note := func(c game.Context, _ game.Entity, data string) {
		fired = append(fired, fmt.Sprint(data, " ", c.Now().Sub(start).Round(time.Second/2)))
	}
	for _, name := range []string{"kept", "replaced", "cancelled"} {
		rules.Timer(name, note)
	}
	rules.OnSpawn("Sheep", func(c game.Context, e game.Entity) {
		start = c.Now()
		e.After(20*time.Second, "kept", "late")
		e.After(time.Second, "replaced", "old")
		e.After(2*time.Second, "replaced", "new")
		e.After(time.Second, "cancelled", "never")
		e.Cancel("cancelled")
	})
	f := newFarm(t, rules)
	f.do(client.Sleep{ID: f.spawn("Sheep", "wilds", 5)})
	f.Run(time.Minute)
	expect(t, "what fired", fmt.Sprint(fired), "[new 2s late 20s]")
}

func TestATimerWaitsWhileNobodyWatches(t *testing.T) {
	rules := &game.Logic{}
	rules.Timer("shear", func(c game.Context, e game.Entity, _ string) { growWool(c, e) })
	rules.OnSpawn("Sheep", func(_ game.Context, e game.Entity) { e.After(time.Second, "shear", "") })
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "field", 5)
	expect(t, "unwatched", f.growth(id, 30*time.Second), 0)
	f.Run(30 * time.Second)
	f.watch("field")
	expect(t, "watched", f.number(id, "wool"), 1)
}

func TestTimersAndServerOnlyStateOutlastHandOversAndFailOvers(t *testing.T) {
	rules := &game.Logic{}
	rules.System(walk(10))
	rules.OnSpawn("Sheep", func(_ game.Context, e game.Entity) {
		e.Set(secret, "grass")
		e.After(15*time.Second, "remember", " is greener")
	})
	rules.Timer("remember", func(_ game.Context, e game.Entity, data string) { e.Set(secret, e.Text(secret)+data) })
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "wilds", 5)
	f.Run(5 * time.Second)
	f.crashAll()
	f.Run(9 * time.Second)
	expect(t, "before it is due", f.get(id).Field("secret").String(), "grass")
	f.Run(1100 * time.Millisecond)
	f.crashAll()
	f.Run(10 * time.Second)
	record := f.get(id)
	expect(t, "after it is due", record.Field("secret").String(), "grass is greener")
	expect(t, "it was handed over", record.HandOvers >= 4, true)
}
