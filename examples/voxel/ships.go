package voxel

import (
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/voxel/world"
	"github.com/ambit-net/ambit/game"
)

const (
	deckRadius = 3
	shipSpeed  = 16
)

func addShips(rules *game.Logic) {
	rules.System(game.System{Name: "board", Types: []string{world.TypePlayer}, Rate: 10, Run: board})
	rules.System(game.System{Name: "sail", Types: []string{world.TypeShip}, Run: world.ForShip(sail)})
	world.HandleShipSail(rules, setCourse)
}

// board makes a passenger of whoever stands on a deck, and of nobody else.
func board(c game.Context, player game.Entity) {
	var underfoot client.ID
	for ship := range world.ShipWithin(c, player.At(), deckRadius) {
		underfoot = ship.ID()
	}
	if underfoot != player.Parent() {
		send(c, client.Attach{ID: player.ID(), Parent: underfoot})
	}
}

func setCourse(c game.Context, ship world.Ship, call game.Call, to world.Place) error {
	for player := range world.PlayerWithin(c, ship.At(), deckRadius) {
		if player.Parent() == ship.ID() && player.Owner() == call.From {
			ship.SetBoundFor(to)
			ship.SetUnderWay(true)
			return c.Send(client.Wake{ID: ship.ID()})
		}
	}
	return &client.Error{Code: client.ErrForbidden, Message: "only a passenger may set the course"}
}

// sail moves the ship, and its passengers with it. At anchor it sleeps, and costs no tick.
func sail(c game.Context, ship world.Ship) {
	to := ship.BoundFor()
	if !ship.UnderWay() || approach(ship.Entity, client.Point{to.X, to.Y}, shipSpeed*c.Dt()) {
		ship.SetUnderWay(false)
		send(c, client.Sleep{ID: ship.ID()})
	}
}
