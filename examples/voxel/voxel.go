// Package voxel is a small sandbox game. The same code runs solo, on a player's machine and on a cluster.
// It has no graphics: a [Game] works out all that a renderer would draw.
package voxel

import (
	"log/slog"
	"math"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/voxel/world"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/host"
)

// Config returns the game as any kind of host takes it.
func Config() host.Config {
	rules := &game.Logic{}
	addPlayers(rules)
	addBlocks(rules)
	addMobs(rules)
	addShips(rules)
	addPortals(rules)
	addKites(rules)
	addHens(rules)
	return host.Config{World: world.Files, Logic: rules}
}

// send is for a system, which has no caller to give an error to.
func send(c game.Context, command client.Command) {
	if err := c.Send(command); err != nil {
		slog.Warn("a rule's command was refused", "command", command, "cause", err)
	}
}

// add changes a number without reading it, so it is right wherever the entity is.
func add(id client.ID, field string, amount int) client.Set {
	return client.Set{ID: id, Edits: []client.Edit{{Field: field, Add: amount}}}
}

func distance(a, b client.Point) float64 {
	return math.Hypot(math.Hypot(a[0]-b[0], a[1]-b[1]), a[2]-b[2])
}

// between returns the point that is a share of the way from a to b.
func between(a, b client.Point, share float64) client.Point {
	for axis := range a {
		a[axis] += (b[axis] - a[axis]) * share
	}
	return a
}

// approach moves an entity up to a stride towards a goal, and reports whether it is there.
func approach(e game.Entity, goal client.Point, stride float64) bool {
	left := distance(e.At(), goal)
	e.MoveTo(between(e.At(), goal, stride/max(left, stride)))
	return left <= stride
}
