package rules

import (
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/shooter/world"
	"github.com/ambit-net/ambit/game"
)

const (
	wolfRadius = 0.6
	wolfSpeed  = 4.5
	// scent is how far a wolf, or a den, notices a living player.
	scent     = 22
	biteReach = 1.4
	// biteEvery and breedEvery are in seconds.
	biteEvery  = 1
	breedEvery = 2
	// A den rests while this many wolves are within its scent.
	packSize = 6
)

var wolfBody = game.Body{Radius: wolfRadius}

// wolves holds the rules that move wolves, which need the walls.
type wolves struct{ walls Walls }

func addWolves(logic *game.Logic, walls Walls) {
	logic.System(game.System{Name: "breed", Types: []string{world.TypeDen}, Rate: 1.0 / breedEvery, Run: breed})
	logic.System(game.System{Name: "hunt", Types: []string{world.TypeWolf}, Run: world.ForWolf(wolves{walls}.hunt)})
	world.HandleWolfWound(logic, takeWound)
}

func breed(c game.Context, den game.Entity) {
	if _, disturbed := world.PlayerNearest(c, den.At(), scent, alive); !disturbed {
		return
	}
	pack := 0
	for range world.WolfWithin(c, den.At(), scent) {
		pack++
	}
	if pack < packSize {
		send(c, client.Spawn{Type: world.TypeWolf, At: den.At()})
	}
}

// hunt never asks which group the prey is in. A query sees across borders, and a call reaches its entity anywhere.
func (w wolves) hunt(c game.Context, wolf world.Wolf) {
	wolf.SetCooldown(max(0, wolf.Cooldown()-c.Dt()))
	at, stride := wolf.At(), wolfSpeed*c.Dt()
	prey, found := world.PlayerNearest(c, at, scent, alive)
	switch {
	case !found:
		return
	case prey.Distance > biteReach:
		at = ahead(at, bearing(at, w.walls.Waypoint(at, prey.At, wolfRadius)), stride)
	case wolf.Cooldown() == 0:
		c.Log().Debug("biting", "player", prey.Entity.Owner())
		wolf.SetCooldown(biteEvery)
		send(c, world.CallPlayerBite(prey.Entity.ID()))
	}

	// Wolves that chase one player would end up on one spot, so each shoulders its nearest neighbour away.
	isOther := func(other world.Wolf) bool { return other.ID() != wolf.ID() }
	if other, crowded := world.WolfNearest(c, at, 2*wolfRadius, isOther); crowded {
		at = ahead(at, bearing(other.At, at), stride/2)
	}
	wolf.MoveTo(w.walls.PushOut(at, wolfRadius))
}

// takeWound runs in the wolf's group, so of two shots that land together only one gets the kill.
func takeWound(c game.Context, wolf world.Wolf, _ game.Call, blow world.Blow) error {
	wolf.SetHealth(max(0, wolf.Health()-blow.Damage))
	if wolf.Health() > 0 {
		return nil
	}
	// The shooter may be in another group. Adding needs no read, so it cannot overwrite another kill.
	send(c, client.Set{ID: blow.Shooter.ID, Edits: []client.Edit{{Field: world.FieldPlayerKills, Add: 1}}})
	return c.Send(client.Destroy{ID: wolf.ID()})
}
