package sim

import (
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

// The market's rules read and write what transactions lock, from every kind of rule. If one of them got past a lock,
// the commit would overwrite half of what the rule did.

// errand is the arguments of a trader's calls.
type errand struct {
	Token  string `json:"token"`
	Other  uint64 `json:"other,string"`
	Amount int64  `json:"amount"`
}

var (
	traderGold    = game.NewField("gold")
	traderSavings = game.NewField("savings")
	traderThrift  = game.NewField("thrift")
	gemGold       = game.NewField("gold")
	gemHeir       = game.NewField("heir")
)

func marketRules() *game.Logic {
	rules := &game.Logic{}
	for method, rule := range map[string]func(game.Context, game.Entity, errand){
		"Save":      func(_ game.Context, trader game.Entity, _ errand) { saveCoin(trader) },
		"SaveLater": func(_ game.Context, trader game.Entity, _ errand) { trader.After(50*time.Millisecond, "save", "") },
		"SaveOften": func(_ game.Context, trader game.Entity, _ errand) { trader.SetInt(traderThrift, 4) },
		"Smash":     func(c game.Context, _ game.Entity, o errand) { _ = c.Send(client.Destroy{ID: client.ID(o.Other)}) },
		"Remit":     remit,
	} {
		rules.Handle("Trader", method, func(c game.Context, trader game.Entity, call game.Call) (any, error) {
			var o errand
			must(call.Args(&o))
			rule(c, trader, o)
			return o, nil
		})
	}
	rules.Timer("save", func(_ game.Context, trader game.Entity, _ string) { saveCoin(trader) })
	rules.System(game.System{Name: "thrift", Types: []string{"Trader"}, Run: func(_ game.Context, trader game.Entity) {
		if left := trader.Int(traderThrift); left > 0 {
			trader.SetInt(traderThrift, left-1)
			saveCoin(trader)
		}
	}})
	rules.OnDestroy("Gem", returnToHeir)
	rules.OnDestroy("Pearl", returnToHeir)
	return rules
}

func saveCoin(trader game.Entity) {
	if trader.Int(traderGold) > 0 {
		trader.SetInt(traderSavings, trader.Int(traderSavings)+1)
		trader.SetInt(traderGold, trader.Int(traderGold)-1)
	}
}

func remit(c game.Context, trader game.Entity, o errand) {
	log := client.Edit{Field: "log", Append: []string{o.Token}}
	must(c.Promise(client.Transact{Commands: []client.Command{
		client.Set{ID: trader.ID(), Edits: []client.Edit{{Field: "gold", Add: -o.Amount, Min: 0}, log}},
		client.Set{ID: client.ID(o.Other), Edits: []client.Edit{{Field: "gold", Add: o.Amount}, log}},
	}}, nil))
}

// returnToHeir writes at once to an heir that is in the group, which may be locked by the very transaction that ends the gem.
func returnToHeir(c game.Context, gem game.Entity) {
	bequest := client.Set{ID: client.ID(gem.Int(gemHeir)), Edits: []client.Edit{
		{Field: "gold", Add: gem.Int(gemGold)}, {Field: "bag", Entry: "ore", Add: 1},
	}}
	if heir, found := c.Find(bequest.ID); found && heir.Local() {
		must(c.Send(bequest))
	} else {
		must(c.Promise(bequest, nil))
	}
}
