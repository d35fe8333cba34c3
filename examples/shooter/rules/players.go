package rules

import (
	"math"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/examples/shooter/world"
	"github.com/ambit-net/ambit/game"
)

const (
	playerRadius = 0.5
	playerSpeed  = 6
	fullHealth   = 100
	biteDamage   = 20
	deadFor      = 3 * time.Second
	timerRevive  = "revive"
)

// camp is where players begin, and where they come back to life. Four groups meet there.
var camp = client.Point{0, 0, 0}

// Walking returns the model that moves a player. web/walking.ts is the browser's copy.
func Walking(walls Walls) world.PlayerModel {
	return world.PlayerModel{
		Type:  world.TypePlayer,
		Field: world.FieldPlayerMotion,
		Step: func(s world.Stance, stick world.Stick, c predict.Context) world.Stance {
			if world.PlayerFieldsOf(c).Health() == 0 {
				return s
			}
			// A client may send any input, so a longer stick goes no faster.
			x, y := float64(stick.X), float64(stick.Y)
			stride := playerSpeed * c.Dt / max(1, math.Hypot(x, y))
			at := walls.PushOut(client.Point{s.X + x*stride, s.Y + y*stride, 0}, playerRadius)
			return world.Stance{X: at[0], Y: at[1]}
		},
		Position: func(s world.Stance) [3]float64 { return [3]float64{s.X, s.Y, 0} },
		Place:    func(_ world.Stance, at [3]float64) world.Stance { return world.Stance{X: at[0], Y: at[1]} },
		Equal:    func(a, b world.Stance) bool { return math.Hypot(a.X-b.X, a.Y-b.Y) < 0.001 },
		Blend: func(a, b world.Stance, t float64) world.Stance {
			return world.Stance{X: a.X + (b.X-a.X)*t, Y: a.Y + (b.Y-a.Y)*t}
		},
	}
}

func addPlayers(logic *game.Logic, walls Walls) {
	game.Predict(logic, Walking(walls))
	logic.OnJoin(world.MapForest, join)
	world.HandlePlayerBite(logic, takeBite)
	logic.Timer(timerRevive, revive)
}

func alive(player world.Player) bool { return player.Health() > 0 }

func join(c game.Context, joiner game.Player) {
	if len(joiner.Owned[world.TypePlayer]) == 0 {
		send(c, client.Spawn{Type: world.TypePlayer, At: camp, Owner: joiner.User})
	}
}

// takeBite runs in the player's group. Wolves in two groups may bite at once, and only here is it known which bite kills.
func takeBite(_ game.Context, player world.Player, _ game.Call) error {
	if !alive(player) {
		return nil
	}
	player.SetHealth(max(0, player.Health()-biteDamage))
	if !alive(player) {
		player.After(deadFor, timerRevive, "")
	}
	return nil
}

func revive(c game.Context, e game.Entity, _ string) {
	world.Player{Entity: e}.SetHealth(fullHealth)
	send(c, client.Teleport{ID: e.ID(), At: camp})
}
