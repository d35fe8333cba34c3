package voxel

import (
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/voxel/world"
	"github.com/ambit-net/ambit/game"
)

const portalRadius = 1.5

func addPortals(rules *game.Logic) {
	rules.System(game.System{Name: "enter portals", Types: []string{world.TypePlayer}, Rate: 10, Run: enterPortal})
}

// enterPortal is the player's system and not the portal's, so the jump happens at once, and once.
func enterPortal(c game.Context, player game.Entity) {
	for portal := range world.PortalWithin(c, player.At(), portalRadius) {
		to, arrival := portal.LeadsTo(), portal.Arrival()
		if to == world.MapDungeon {
			to += "/" + player.ID().String() // Naming an instance is all it takes to make it.
		}
		send(c, client.Teleport{ID: player.ID(), Map: to, At: client.Point{arrival.X, arrival.Y}})
		return
	}
}
