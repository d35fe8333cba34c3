package game_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

func TestARefusedCallTakesNothing(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(_ game.Context, e game.Entity, args task) error {
		e.SetFloat(gold, e.Float(gold)-args.Amount)
		return errors.New("sold out")
	})
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "field", 5)
	_, err := f.Do(f.server, work(id, task{Amount: 30}))
	expectCode(t, err, client.ErrInvalid)
	expect(t, "gold", f.number(id, "gold"), 0)
}

func TestAPromisedCallThatPanicsIsRefundedAndMintsNothing(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, args task) error {
		e.SetInt(gold, e.Int(gold)-30)
		return c.Promise(work(args.Target, task{}), addGold(e.ID(), 30))
	})
	onWork(rules, "Farmer", func(_ game.Context, e game.Entity, _ task) error {
		e.SetInt(gold, e.Int(gold)+30)
		panic("wolf")
	})
	f := newFarm(t, rules)
	payer, payee := f.spawn("Sheep", "field", 5), f.spawn("Farmer", "field", 50)
	f.do(work(payer, task{Target: payee}))
	f.Run(5 * time.Second)
	expect(t, "the payer's gold", f.number(payer, "gold"), 0)
	expect(t, "the payee's gold", f.number(payee, "gold"), 0)
	expect(t, "the panic is logged", strings.Contains(f.takeLog(), "wolf"), true)
}

// meddle does one of all the things that a rule can do.
func meddle(c game.Context, random *rand.Rand, flock []client.ID) {
	pick := func() client.ID { return flock[random.IntN(len(flock))] }
	id, at := pick(), along(random.Float64()*60)
	commands := []client.Command{
		addGold(id, 1), client.Set{ID: id, At: &at}, client.Destroy{ID: id}, client.Own{ID: id, Owner: "bob"},
		client.Teleport{ID: id, At: at}, client.Teleport{ID: id, Map: "orchard"}, client.Hide{ID: id}, client.Sleep{ID: id},
		client.Attach{ID: id, Parent: pick()}, client.Attach{ID: id}, client.Call{ID: id, Method: "Bleat"}, client.Kick{User: "ann"},
		client.Spawn{Type: "Sheep", At: at, Owner: "bob"}, client.Spawn{Type: "Sheep", Map: "orchard"},
	}
	e, found := c.Find(id)
	switch choice := random.IntN(len(commands) + 5); {
	case choice < len(commands):
		_ = c.Send(commands[choice])
	case choice == len(commands):
		_ = c.Promise(addGold(id, 1), nil)
	case !found || !e.Local():
	case choice == len(commands)+1:
		e.MoveTo(at)
	case choice == len(commands)+2:
		e.Set(secret, strings.Repeat("x", random.IntN(200)))
	case choice == len(commands)+3:
		e.After(0, "shear", "")
	default:
		e.Cancel("grow")
	}
}

// describe prints all that a server can learn of the entities on two maps.
func (f *farm) describe() string {
	var lines []string
	for _, onMap := range []string{"field", "orchard"} {
		for _, e := range f.do(client.List{Map: onMap}).Entities {
			lines = append(lines, fmt.Sprintln(e.ID(), e.Map(), e.At(), e.Owner(), e.Parent(), e.Hidden, e.Asleep, e.HandOvers,
				e.Field("gold").Int(), e.Field("secret").String()))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestWhateverAFailedRuleDidAndSentIsUndone(t *testing.T) {
	for seed := range uint64(30) {
		rules, random := &game.Logic{}, rand.New(rand.NewPCG(seed, 0))
		var flock []client.ID
		grown, sheared, systemRuns := 0, 0, 0
		meddleMuch := func(c game.Context) {
			for range 1 + random.IntN(25) {
				meddle(c, random, flock)
			}
		}
		rules.Timer("grow", func(game.Context, game.Entity, string) { grown++ })
		rules.Timer("shear", func(game.Context, game.Entity, string) { sheared++ })
		rules.OnSpawn("Sheep", func(_ game.Context, e game.Entity) { e.After(8*time.Second, "grow", "") })
		rules.OnDestroy("Sheep", func(c game.Context, _ game.Entity) { _ = c.Send(addGold(flock[0], 100)) })
		rules.System(game.System{Name: "meddle", Types: []string{"Cart"}, Run: func(c game.Context, _ game.Entity) {
			if systemRuns > 0 {
				systemRuns--
				meddleMuch(c)
				panic("wolf")
			}
		}})
		onWork(rules, "Farmer", func(c game.Context, _ game.Entity, args task) error {
			meddleMuch(c)
			if args.Amount > 0 {
				panic("wolf")
			}
			return errors.New("no")
		})

		f := newFarmWith(t, ambittest.Config{Logic: rules, Shards: 2, Seed: seed})
		for _, x := range []float64{2, 4, 6, 8, 30} {
			flock = append(flock, f.spawn("Sheep", "field", x))
		}
		f.do(client.Attach{ID: flock[1], Parent: flock[0]})
		f.do(client.Attach{ID: flock[2], Parent: flock[1]})
		f.spawn("Cart", "field", 5)
		ann, farmer := f.enter("ann", 5, ambittest.Link{})
		f.Run(time.Second)
		before, heard := f.describe(), 0
		ann.Listen(client.Listener{
			Add:    func(client.Entity) { heard++ },
			Remove: func(client.Entity, bool) { heard++ },
			Call:   func(client.Called) { heard++ },
		})

		systemRuns = 3
		for round := range 6 {
			if _, err := f.Do(f.server, work(farmer, task{Amount: float64(round % 2)})); err == nil {
				t.Fatal("the call succeeded")
			}
		}
		f.Run(10 * time.Second)
		expect(t, "the world", f.describe(), before)
		expect(t, "what a player heard of", heard, 0)
		expect(t, "the player's connection", ann.Err(), nil)
		expect(t, "timers that were set before", grown, len(flock))
		expect(t, "timers that a failed rule set", sheared, 0)
		f.crashAll()
		expect(t, "the stored world", f.describe(), before)
		expect(t, "what a failed rule gave away", len(must(f.Connect("bob", client.Player, ambittest.Link{})).Session().Owned), 0)
		expect(t, "only the rules' own panics are logged", strings.Contains(f.takeLog(), "runtime error"), false)
	}
}

func TestAHookThatFailsIsUndoneWithoutTheRuleThatSetItOff(t *testing.T) {
	rules := &game.Logic{}
	rules.OnSpawn("Sheep", func(_ game.Context, e game.Entity) {
		e.SetInt(wool, 7)
		panic("wolf")
	})
	var lamb client.ID
	onWork(rules, "Farmer", func(c game.Context, e game.Entity, _ task) error {
		e.SetInt(gold, 5)
		lamb = must(c.Spawn(client.Spawn{Type: "Sheep", At: e.At()})).ID()
		return nil
	})
	f := newFarm(t, rules)
	farmer := f.spawn("Farmer", "field", 5)
	f.do(work(farmer, task{}))
	expect(t, "the handler's write", f.number(farmer, "gold"), 5)
	expect(t, "the hook's write", f.number(lamb, "wool"), 0)
	f.takeLog()
}

func TestWithinYieldsEachEntityOnceWhateverTheLoopDestroys(t *testing.T) {
	rules := &game.Logic{}
	var flock []client.ID
	visits := map[client.ID]int{}
	onWork(rules, "Farmer", func(c game.Context, e game.Entity, _ task) error {
		for other := range c.Within("Sheep", e.At(), 10) {
			visits[other.ID()]++
			if other.ID() != flock[0] {
				_ = c.Send(client.Destroy{ID: flock[0]})
			}
		}
		return nil
	})
	f := newFarm(t, rules)
	for range 4 {
		flock = append(flock, f.spawn("Sheep", "field", 5))
	}
	f.do(work(f.spawn("Farmer", "field", 5), task{}))
	for _, id := range flock[1:] {
		expect(t, "visits", visits[id], 1)
	}
}

func TestOnSpawnRunsOnItsOwnEntitysMap(t *testing.T) {
	for _, looks := range []bool{false, true} {
		rules := &game.Logic{}
		rules.OnSpawn("Sheep", func(c game.Context, e game.Entity) {
			e.Set(secret, c.Map())
			e.SetInt(gold, e.Int(gold)+1)
			must(c.Spawn(client.Spawn{Type: "Cart", At: e.At()}))
			if looks {
				e.SetInt(wool, int64(len(slices.Collect(c.Within("Farmer", e.At(), 5)))))
			}
		})
		var lamb client.ID
		onWork(rules, "Farmer", func(c game.Context, e game.Entity, _ task) error {
			lamb = must(c.Spawn(client.Spawn{Type: "Sheep", Map: "wilds", At: e.At()})).ID()
			expect(t, "the rule's own map", c.Map(), "field")
			expect(t, "sheep on the rule's map", len(slices.Collect(c.Within("Sheep", e.At(), 5))), 0)
			return nil
		})
		f := newFarm(t, rules)
		f.spawn("Farmer", "wilds", 6)
		f.spawn("Farmer", "wilds", 7)
		f.do(work(f.spawn("Farmer", "field", 5), task{}))
		f.Run(time.Second)
		expect(t, "the hook's map", f.get(lamb).Field("secret").String(), "wilds")
		expect(t, "runs of the hook", f.number(lamb, "gold"), 1)
		expect(t, "carts beside it", len(f.do(client.List{Map: "wilds", Type: "Cart"}).Entities), 1)
		expect(t, "carts on the rule's map", len(f.do(client.List{Map: "field", Type: "Cart"}).Entities), 0)
		if looks {
			expect(t, "farmers that the hook saw", f.number(lamb, "wool"), 2)
		}
	}
}

func TestARulesLastTeleportCounts(t *testing.T) {
	for name, c := range map[string]struct {
		second client.Teleport
		want   string
	}{
		"there and back":      {client.Teleport{Map: "field"}, "field"},
		"on the other map":    {client.Teleport{At: along(45)}, "wilds"},
		"on to a further map": {client.Teleport{Map: "orchard"}, "orchard"},
	} {
		rules := &game.Logic{}
		onWork(rules, "Sheep", func(ctx game.Context, e game.Entity, _ task) error {
			c.second.ID = e.ID()
			return errors.Join(ctx.Send(client.Teleport{ID: e.ID(), Map: "wilds"}), ctx.Send(c.second))
		})
		f := newFarm(t, rules)
		id := f.spawn("Sheep", "field", 5)
		f.do(work(id, task{}))
		f.Run(time.Second)
		expect(t, name, f.get(id).Map(), c.want)
	}
}

func TestAPassengerThatIsSetDownAfterATeleportStaysOnTheNewMap(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, _ task) error {
		return errors.Join(c.Send(client.Teleport{ID: e.Parent(), Map: "wilds"}), c.Send(client.Attach{ID: e.ID()}))
	})
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "field", 5)
	f.do(client.Attach{ID: id, Parent: f.spawn("Cart", "field", 5)})
	f.do(work(id, task{}))
	f.Run(time.Second)
	expect(t, "its map", f.get(id).Map(), "wilds")
}

func TestASendIsNotRepeatedByACrash(t *testing.T) {
	for seed := range uint64(8) {
		rules := &game.Logic{}
		var payee client.ID
		rules.Timer("pay", func(c game.Context, e game.Entity, _ string) {
			e.SetInt(gold, e.Int(gold)-1)
			expect(t, "sending", c.Send(addGold(payee, 1)), nil)
			if e.Int(gold) > -60 {
				e.After(tick, "pay", "")
			}
		})
		rules.OnSpawn("Sheep", func(_ game.Context, e game.Entity) { e.After(tick, "pay", "") })
		f := newFarmWith(t, ambittest.Config{Logic: rules, Shards: 2, Seed: seed})
		payee = f.spawn("Farmer", "field", 5)
		payer := f.spawn("Sheep", "wilds", 5)
		f.Run(1700 * time.Millisecond)
		f.CrashShard(int(seed % 2))
		f.Run(20 * time.Second)
		expect(t, "debits", f.number(payer, "gold"), -60)
		if credits := f.number(payee, "gold"); credits > 60 {
			t.Errorf("seed %d: %d credits", seed, credits)
		}
	}
}
