package game_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/test/testrace"
)

func addGold(id client.ID, amount float64) client.Set {
	return client.Set{ID: id, Edits: []client.Edit{{Field: "gold", Add: amount}}}
}

func paying() *game.Logic {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, args task) error {
		if err := c.Promise(addGold(args.Target, args.Amount), addGold(e.ID(), args.Amount)); err != nil {
			return err
		}
		e.SetFloat(gold, e.Float(gold)-args.Amount)
		return nil
	})
	return rules
}

// insist repeats a command with its key until it has an outcome.
func (f *farm) insist(key string, command client.Command) {
	f.t.Helper()
	for range 10 {
		if _, err := f.Do(f.server, client.WithKey(key, command)); err == nil {
			return
		}
	}
	f.t.Fatalf("%+v never succeeded", command)
}

func TestARefusedPromiseIsFollowedByItsOtherwise(t *testing.T) {
	f := newFarm(t, paying())
	payer, gone := f.spawn("Sheep", "field", 5), f.spawn("Sheep", "field", 50)
	f.do(client.Destroy{ID: gone})
	for _, target := range []client.ID{gone, 12345, f.spawn("Cart", "field", 5)} {
		f.do(work(payer, task{target, 3}))
		f.Run(5 * time.Second)
		expect(t, "the payer's gold", f.number(payer, "gold"), 0)
	}
}

// Until asks after each instant at which anything happens, and lost messages spread the steps over many.
func TestAPromiseTakesEffectOnceWhicheverStepACrashFollows(t *testing.T) {
	for _, fate := range []string{"stays", "is gone", "is spent", "moves on"} {
		t.Run(fate, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(testrace.Rounds(36)) {
				crashWhilePaying(t, fate, seed)
			}
		})
	}
}

func crashWhilePaying(t *testing.T, fate string, seed uint64) {
	rules := &game.Logic{}
	// steps counts the rules that have run, whether or not a crash undid them.
	steps := 0
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, args task) error {
		steps++
		e.SetInt(gold, e.Int(gold)-1)
		return c.Promise(work(args.Target, task{}), addGold(e.ID(), 1))
	})
	onWork(rules, "Farmer", func(c game.Context, e game.Entity, _ task) error {
		steps++
		must(c.Spawn(client.Spawn{Type: "Cart", At: e.At()}))
		switch fate {
		case "is spent":
			return c.Send(client.Destroy{ID: e.ID()})
		case "moves on":
			e.MoveTo(along(e.At()[0] + 40))
		}
		return nil
	})
	f := newFarmWith(t, ambittest.Config{Logic: rules, Shards: 2, Seed: seed, Loss: 0.1})
	payer, payee, carts := f.spawn("Sheep", "field", 5), f.spawn("Farmer", "field", 50), 1
	if fate == "is gone" {
		f.insist("destroy", client.Destroy{ID: payee})
		carts = 0
	}
	pay := work(payer, task{Target: payee})
	f.server.Send(client.WithKey("pay", pay), nil)
	instants := 0
	f.until("the step comes", func() bool {
		if steps > min(carts, int(seed/3%2)) {
			instants++
		}
		return instants > int(seed/6)
	})
	if seed%3 != 0 {
		f.CrashShard(0)
	}
	if seed%3 != 1 {
		f.CrashShard(1)
	}
	f.insist("pay", pay)
	f.Run(15 * time.Second)
	expect(t, fmt.Sprint("carts with seed ", seed), len(f.do(client.List{Map: "field", Type: "Cart"}).Entities), carts)
	expect(t, fmt.Sprint("the payer's gold with seed ", seed), f.number(payer, "gold"), int64(-carts))
}

func TestGoldIsNeitherLostNorDoubledAmongWanderersWhileShardsCrash(t *testing.T) {
	for seed := range uint64(testrace.Rounds(3)) {
		rules, random := &game.Logic{}, rand.New(rand.NewPCG(seed, 0))
		var flock []client.ID
		trading, paid := false, 0
		rules.System(game.System{Name: "trade", Types: sheep, Rate: 4, Run: func(c game.Context, e game.Entity) {
			if trading {
				paid++
				e.SetInt(gold, e.Int(gold)-1)
				expect(t, "promising", c.Promise(addGold(flock[random.IntN(len(flock))], 1), addGold(e.ID(), 1)), nil)
				e.MoveTo(along(random.Float64() * 60))
			}
		}})
		f := newFarmWith(t, ambittest.Config{Logic: rules, Shards: 3, Seed: seed, Loss: 0.05})
		flock = []client.ID{12345}
		for range 5 {
			flock = append(flock, f.spawn("Sheep", "wilds", 5))
		}
		trading = true
		for range 6 {
			f.Run(time.Duration(2000+random.IntN(2000)) * time.Millisecond)
			f.CrashShard(random.IntN(3))
		}
		trading = false
		f.Run(30 * time.Second)
		total := int64(0)
		for _, id := range flock[1:] {
			total += f.number(id, "gold")
		}
		expect(t, "all gold", total, 0)
		expect(t, "there was trade", paid > 100, true)
	}
}

func TestPromisesDoNotUseUpTheKeysThatPlayersMayGiveAnEntity(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Farmer", func(c game.Context, _ game.Entity, args task) (err error) {
		for i := 0; i < 5000 && err == nil; i++ {
			err = c.Promise(addGold(args.Target, 1), nil)
		}
		return err
	})
	onWork(rules, "Sheep", func(game.Context, game.Entity, task) error { return nil })
	f := newFarm(t, rules)
	shop := f.spawn("Sheep", "field", 6)
	ann, id := f.enter("ann", 5, ambittest.Link{})
	must(f.Do(ann, work(id, task{Target: shop})))
	f.Run(time.Second)
	expect(t, "the shop's gold", f.number(shop, "gold"), 5000)
	_, err := f.Do(ann, client.WithKey("buy", work(shop, task{})))
	expect(t, "a call with a key", err, nil)
}

func TestAPromisedCallIsRefusedWhateverCodeItsHandlerReturns(t *testing.T) {
	for _, code := range []error{client.ErrRateLimited, client.ErrUnavailable, client.ErrUnknown} {
		rules, runs := shopping(), 0
		onWork(rules, "Farmer", func(game.Context, game.Entity, task) error {
			runs++
			return code
		})
		f := newFarm(t, rules)
		buyer := f.spawn("Sheep", "field", 5)
		f.do(work(buyer, task{f.spawn("Farmer", "field", 50), 30}))
		f.Run(10 * time.Second)
		expect(t, "runs of the handler", runs, 1)
		expect(t, "the buyer's gold", f.number(buyer, "gold"), 0)
	}
}

func TestAPromisedAttachFindsAParentInAnotherGroup(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, args task) error {
		return c.Promise(client.Attach{ID: e.ID(), Parent: args.Target}, addGold(e.ID(), 1))
	})
	f := newFarm(t, rules)
	rider, stray, cart := f.spawn("Sheep", "field", 15), f.spawn("Sheep", "field", 15), f.spawn("Farmer", "field", 25)
	f.do(work(rider, task{Target: cart}))
	f.do(work(stray, task{Target: 12345}))
	f.Run(5 * time.Second)
	expect(t, "the rider's parent", f.get(rider).Parent(), cart)
	expect(t, "the rider's gold", f.number(rider, "gold"), 0)
	expect(t, "the stray's gold", f.number(stray, "gold"), 1)
}

func TestAPromiseThatPromisesItselfDoesNotHoldItsGroup(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, _ task) error {
		if growWool(c, e); e.Int(wool) == 100 {
			return nil
		}
		return c.Promise(work(e.ID(), task{}), nil)
	})
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "field", 5)
	f.do(work(id, task{}))
	f.Run(5 * time.Second)
	expect(t, "wool", f.number(id, "wool"), 100)
}

// Lost messages let a promise overtake the letter that tells the directory of its entity.
func TestARefundFindsAnEntityThatTheDirectoryHasYetToHearOf(t *testing.T) {
	for name, refund := range map[string]func(game.Context, game.Entity, task) error{
		"as the otherwise": func(game.Context, game.Entity, task) error { return client.ErrInvalid },
		"by the handler":   func(c game.Context, _ game.Entity, args task) error { return c.Promise(addGold(args.Target, 30), nil) },
	} {
		for seed := range uint64(testrace.Rounds(4)) {
			rules := &game.Logic{}
			var shop client.ID
			onWork(rules, "Farmer", refund)
			rules.OnSpawn("Sheep", func(c game.Context, e game.Entity) {
				e.SetInt(gold, -30)
				expect(t, "promising", c.Promise(work(shop, task{Target: e.ID()}), addGold(e.ID(), 30)), nil)
			})
			f := newFarmWith(t, ambittest.Config{Logic: rules, Shards: 2, Seed: seed, Loss: 0.1})
			shop = f.spawn("Farmer", "field", 50)
			for range 20 {
				buyer := f.spawn("Sheep", "field", 5)
				f.Run(8 * time.Second)
				expect(t, fmt.Sprint("gold refunded ", name, " with seed ", seed), f.number(buyer, "gold"), 0)
			}
		}
	}
}

// The directory hears of a placed entity from its map, and only after its OnSpawn has run.
func TestARefundFindsAPlacedEntityThatHasJustBeenMade(t *testing.T) {
	rules := &game.Logic{}
	var shop client.ID
	var buyers []client.ID
	onWork(rules, "Farmer", func(game.Context, game.Entity, task) error { return client.ErrInvalid })
	rules.OnSpawn("Sheep", func(c game.Context, e game.Entity) {
		buyers = append(buyers, e.ID())
		e.SetInt(gold, -30)
		expect(t, "promising", c.Promise(work(shop, task{}), addGold(e.ID(), 30)), nil)
	})
	f := newFarmWith(t, ambittest.Config{Logic: rules, Shards: 2, Loss: 0.1})
	shop = f.spawn("Farmer", "field", 50)
	for i := range 20 {
		f.spawn("Cart", fmt.Sprint("cellar/", i), 5)
	}
	f.Run(10 * time.Second)
	expect(t, "buyers", len(buyers), 40)
	for _, buyer := range buyers {
		expect(t, "a buyer's gold", f.number(buyer, "gold"), 0)
	}
}
