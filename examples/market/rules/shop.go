package rules

import (
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/market/world"
	"github.com/ambit-net/ambit/game"
)

var bought = world.ContinuePlayerBuy[struct{}]("bought")

func declareShop(logic *game.Logic) {
	world.HandlePlayerBuy(logic, buy)
	bought.Declare(logic, replyWithOutcome)
}

// buy does not read the stall, whose price or stock could change before the purchase. The transaction tests both. So
// a player can neither make up a price, nor be charged one that the player has not seen.
func buy(c game.Context, player world.Player, _ game.Call, order world.Order) error {
	purchase := client.Transact{Commands: []client.Command{
		client.Set{
			ID:    order.Stall.ID,
			If:    client.Fields{world.FieldStallItem: order.Item, world.FieldStallPrice: order.Price},
			Edits: []client.Edit{{Field: world.FieldStallStock, Add: -1, Min: 0}},
		},
		exchange(player.ID(), -int64(order.Price), order.Item, 1),
	}}
	return c.Await(purchase, bought.On(player, struct{}{}))
}
