package game_test

import (
	"testing"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

func TestAKeyOnAnotherEntityIsAnotherCommand(t *testing.T) {
	f := newFarm(t, nil)
	for _, x := range []float64{5, 6, 50} {
		id := f.spawn("Sheep", "field", x)
		f.do(client.WithKey("bonus", addGold(id, 50)))
		f.do(client.WithKey("bonus", addGold(id, 50)))
		expect(t, "gold", f.number(id, "gold"), 50)
	}
}

func TestAKeyWithADifferentCommandIsInvalidWhereverItsEntityGoes(t *testing.T) {
	f := newFarm(t, nil)
	id := f.spawn("Sheep", "field", 5)
	f.do(client.WithKey("k", addGold(id, 50)))
	for _, x := range []float64{6, 50, 5} {
		f.do(client.Teleport{ID: id, At: along(x)})
		f.crashAll()
		for _, other := range []client.Command{client.Destroy{ID: id}, addGold(id, 51)} {
			_, err := f.Do(f.server, client.WithKey("k", other))
			expectCode(t, err, client.ErrInvalid)
		}
		f.do(client.WithKey("k", addGold(id, 50)))
		expect(t, "gold", f.number(id, "gold"), 50)
	}
}

func TestASpawnsKeyBelongsToThatVeryCommand(t *testing.T) {
	f := newFarm(t, nil)
	spawn := func(typeName string, x float64) client.ID {
		return f.do(client.WithKey("k", client.Spawn{Type: typeName, Map: "field", At: along(x)})).ID
	}
	made := map[client.ID]bool{}
	for range 2 {
		made[spawn("Sheep", 5)], made[spawn("Sheep", 6)], made[spawn("Farmer", 5)] = true, true, true
	}
	expect(t, "entities", len(made), 3)
}

func TestARepeatMayLayItsArgumentsOutDifferently(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, _ task) error { growWool(c, e); return nil })
	f := newFarm(t, rules)
	id, restarted := f.spawn("Sheep", "field", 5), must(f.Connect("server", client.Server, ambittest.Link{}))
	f.do(client.WithKey("k", work(id, task{Target: 7, Amount: 1})))
	args := map[string]any{"amount": 1, "target": client.ID(7)}
	must(f.Do(restarted, client.WithKey("k", client.Call{ID: id, Method: "Work", Args: args, SeenAt: f.Now()})))
	expect(t, "wool", f.number(id, "wool"), 1)
}

func TestOneKeyKicksEachOfTwoUsers(t *testing.T) {
	f, kicked := newFarm(t, nil), 0
	for _, user := range []string{"ann", "bob"} {
		must(f.Connect(user, client.Player, ambittest.Link{})).Listen(client.Listener{Disconnected: func(client.Disconnection) { kicked++ }})
		f.do(client.WithKey("purge", client.Kick{User: user}))
	}
	f.Run(5 * tick)
	expect(t, "players who were kicked", kicked, 2)
}
