package game_test

import (
	"fmt"
	"os"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

// A system, a hook and a timer, on a map that runs with nobody watching.
func Example() {
	wool := game.NewField("wool") // ambit gen writes typed accessors in place of these.
	rules := &game.Logic{}
	rules.System(game.System{Name: "grow", Types: []string{"Sheep"}, Rate: 1, Run: func(_ game.Context, e game.Entity) {
		e.SetInt(wool, e.Int(wool)+1)
	}})
	rules.OnSpawn("Sheep", func(_ game.Context, e game.Entity) { e.After(time.Minute, "shear", "") })
	rules.Timer("shear", func(c game.Context, e game.Entity, _ string) {
		fmt.Println("shorn of", e.Int(wool), "in the", c.Map())
		e.SetInt(wool, 0)
	})

	w := must(ambittest.New(ambittest.Config{World: os.DirFS("testdata/farm"), Logic: rules}))
	server := must(w.Connect("server", client.Server, ambittest.Link{}))
	must(w.Do(server, client.Spawn{Type: "Sheep", Map: "wilds"}))
	w.Run(2 * time.Minute)
	// Output: shorn of 60 in the wilds
}

// The debit and the promise of a credit are stored together, so a crash loses neither.
func ExampleContext_Promise() {
	add := func(id client.ID, amount float64) client.Set {
		return client.Set{ID: id, Edits: []client.Edit{{Field: "gold", Add: amount}}}
	}
	rules := &game.Logic{}
	rules.Handle("Farmer", "Work", func(c game.Context, e game.Entity, call game.Call) (any, error) {
		var pay task
		if err := call.Args(&pay); err != nil {
			return nil, err
		}
		if err := c.Promise(add(pay.Target, pay.Amount), add(e.ID(), pay.Amount)); err != nil {
			return nil, err
		}
		return nil, c.Send(add(e.ID(), -pay.Amount))
	})

	w := must(ambittest.New(ambittest.Config{World: os.DirFS("testdata/farm"), Logic: rules}))
	server := must(w.Connect("server", client.Server, ambittest.Link{}))
	payer := must(w.Do(server, client.Spawn{Type: "Farmer", Map: "field", Fields: client.Fields{"gold": 10}})).ID
	payee := must(w.Do(server, client.Spawn{Type: "Farmer", Map: "wilds"})).ID
	must(w.Do(server, client.Call{ID: payer, Method: "Work", Args: task{Target: payee, Amount: 3}}))
	w.CrashShard(0)
	w.Run(10 * time.Second)
	for _, id := range []client.ID{payer, payee} {
		fmt.Println(must(w.Do(server, client.Get{ID: id})).Entities[0].Field("gold").Int())
	}
	// Output:
	// 7
	// 3
}
