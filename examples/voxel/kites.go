package voxel

import (
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/voxel/world"
	"github.com/ambit-net/ambit/game"
)

const (
	kiteSpeed = 10
	// bunching is how late a network may deliver an honest player's moves, all together.
	bunching = 500 * time.Millisecond
)

func addKites(rules *game.Logic) {
	rules.Validate(world.TypeKite, func(c game.Context, kite game.Entity, since game.Progress) {
		if distance(since.From, kite.At()) > kiteSpeed*(since.Elapsed+bunching).Seconds() {
			send(c, client.Kick{User: kite.Owner(), Reason: "no kite flies that fast"})
		}
	})
}
