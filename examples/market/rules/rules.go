// Package rules is the market's logic: players buy from stalls, and trade with each other.
package rules

import (
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/market/world"
	"github.com/ambit-net/ambit/game"
)

// New returns all the rules.
func New() *game.Logic {
	logic := &game.Logic{}
	logic.OnJoin(world.MapTown, welcome)
	declareShop(logic)
	declareTrade(logic)
	return logic
}

// welcome gives a newcomer an entity. Someone who comes back has one already.
func welcome(c game.Context, joiner game.Player) {
	if len(joiner.Owned[world.TypePlayer]) > 0 {
		return
	}
	if _, err := c.Spawn(client.Spawn{Type: world.TypePlayer, Owner: joiner.User}); err != nil {
		panic(err) // The group logs it and carries on.
	}
}

// exchange changes a player's gold and the count of one item. It is refused if either would fall below zero.
func exchange(player client.ID, gold int64, item string, count int64) client.Command {
	return client.Set{ID: player, Edits: []client.Edit{
		{Field: world.FieldPlayerGold, Add: gold, Min: 0},
		{Field: world.FieldPlayerItems, Entry: item, Add: count, Min: 0},
	}}
}

// replyWithOutcome is the continuation of a call whose reply is just that of its transaction.
func replyWithOutcome(_ game.Context, _ world.Player, _ struct{}, outcome game.Outcome) (game.NoResult, error) {
	return nil, outcome.Err
}
