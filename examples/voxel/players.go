package voxel

import (
	"math"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/examples/voxel/world"
	"github.com/ambit-net/ambit/game"
)

const walkingSpeed = 8

var spawnPoint = client.Point{12, 4, 0}

// walking runs on the authority, and ahead of it in the owner's client.
var walking = world.PlayerModel{
	Type:  world.TypePlayer,
	Field: world.FieldPlayerMotion,
	Step: func(b world.Body, stick world.Stick, c predict.Context) world.Body {
		// A client may send any input, so a longer stick goes no faster.
		stride := walkingSpeed * c.Dt / max(1, math.Hypot(stick.X, stick.Y))
		return world.Body{X: b.X + stick.X*stride, Y: b.Y + stick.Y*stride, Z: b.Z}
	},
	Position: func(b world.Body) [3]float64 { return pointOf(b) },
	Place:    func(_ world.Body, at [3]float64) world.Body { return bodyAt(at) },
	Equal:    func(a, b world.Body) bool { return distance(pointOf(a), pointOf(b)) < 0.001 },
	Blend:    func(a, b world.Body, t float64) world.Body { return bodyAt(between(pointOf(a), pointOf(b), t)) },
}

func pointOf(b world.Body) client.Point { return client.Point{b.X, b.Y, b.Z} }
func bodyAt(at client.Point) world.Body { return world.Body{X: at[0], Y: at[1], Z: at[2]} }

func addPlayers(rules *game.Logic) {
	game.Predict(rules, walking)
	rules.OnJoin(world.MapOverworld, func(c game.Context, joiner game.Player) {
		if len(joiner.Owned[world.TypePlayer]) == 0 {
			send(c, client.Spawn{Type: world.TypePlayer, At: spawnPoint, Owner: joiner.User})
		}
	})
}
