package game_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

func TestARefusedCommandIsLoggedWithItsRuleAndEntityButDoesNotFlood(t *testing.T) {
	for name, give := range map[string]func(game.Context, client.Command) error{
		"send":    game.Context.Send,
		"promise": func(c game.Context, command client.Command) error { return c.Promise(command, nil) },
		"promise with otherwise": func(c game.Context, command client.Command) error {
			return c.Promise(command, client.Wake{ID: command.(client.Call).ID})
		},
	} {
		for where, x := range map[string]float64{"here": 6, "in another group": 50} {
			t.Run(name+" "+where, func(t *testing.T) {
				rules := &game.Logic{}
				var farmer client.ID
				onWork(rules, "Farmer", func(game.Context, game.Entity, task) error { return errors.New("it is Sunday") })
				rules.System(game.System{Name: "beg", Types: sheep, Run: func(c game.Context, _ game.Entity) { _ = give(c, work(farmer, task{})) }})
				f := newFarm(t, rules)
				farmer = f.spawn("Farmer", "wilds", x)
				beggar := f.spawn("Sheep", "wilds", 5)
				f.Run(7 * time.Second)
				log := f.takeLog()
				for _, want := range []string{"level=WARN", "rule=beg", "entity=" + beggar.String(), "target=" + farmer.String(), "call Work", "it is Sunday"} {
					expect(t, "lines with "+want, strings.Count(log, want), 2)
				}
			})
		}
	}
}
