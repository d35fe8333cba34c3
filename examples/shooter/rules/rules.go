// Package rules is the shooter's game logic. The forest is flat, so every position has a z of zero.
package rules

import (
	"math"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

// New returns the rules of a forest that has these walls.
func New(walls Walls) *game.Logic {
	logic := &game.Logic{}
	addWalls(logic, walls)
	addPlayers(logic, walls)
	addWeapons(logic, walls)
	addWolves(logic, walls)
	return logic
}

// send is for a rule that has no caller to give an error to. Ambit logs a refusal, with the rule and its entity.
func send(c game.Context, command client.Command) { _ = c.Send(command) }

func distance(a, b client.Point) float64 { return math.Hypot(b[0]-a[0], b[1]-a[1]) }

// bearing returns the angle at which one point lies from another.
func bearing(from, to client.Point) float64 { return math.Atan2(to[1]-from[1], to[0]-from[0]) }

// ahead returns the point that is some metres away, at an angle.
func ahead(from client.Point, angle, metres float64) client.Point {
	return client.Point{from[0] + math.Cos(angle)*metres, from[1] + math.Sin(angle)*metres, 0}
}
