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

// Stick is the direction in which a player wants to walk.
type Stick struct{ X, Y float64 }

// walking runs on the authority, and ahead of it in the owner's client. Its state is just a position.
var walking = predict.Model[Stick, client.Point]{
	Type:  world.TypePlayer,
	Field: world.FieldPlayerMotion,
	Step: func(at client.Point, stick Stick, dt float64) client.Point {
		// A client may send any input, so a longer stick goes no faster.
		stride := walkingSpeed * dt / max(1, math.Hypot(stick.X, stick.Y))
		return client.Point{at[0] + stick.X*stride, at[1] + stick.Y*stride, at[2]}
	},
	Position: func(at client.Point) [3]float64 { return at },
	Place:    func(_ client.Point, at [3]float64) client.Point { return at },
	Equal:    func(a, b client.Point) bool { return distance(a, b) < 0.001 },
	Blend:    between,
}

func addPlayers(rules *game.Logic) {
	game.Predict(rules, walking)
	rules.OnJoin(world.MapOverworld, func(c game.Context, joiner game.Player) {
		if len(joiner.Owned[world.TypePlayer]) == 0 {
			send(c, client.Spawn{Type: world.TypePlayer, At: spawnPoint, Owner: joiner.User})
		}
	})
}
