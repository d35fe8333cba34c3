package voxel

import (
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/voxel/world"
	"github.com/ambit-net/ambit/game"
)

const (
	mobSight    = 20
	mobSpeed    = 7
	swordLength = 2.5
)

func addMobs(rules *game.Logic) {
	mobs := []string{world.TypeMob}
	rules.System(game.System{Name: "hunt", Types: mobs, Rate: 5, Run: world.ForMob(hunt)})
	rules.System(game.System{Name: "chase", Types: mobs, Run: world.ForMob(chase)})
	world.HandlePlayerSwing(rules, swing)
	world.HandleMobSlay(rules, slay)
}

// hunt picks the nearest player, on whichever side of a border.
func hunt(c game.Context, mob world.Mob) {
	var quarry client.Ref
	player, found := world.PlayerNearest(c, mob.At(), mobSight, func(player world.Player) bool { return !player.Hidden() })
	if found {
		quarry.ID = player.Entity.ID()
	}
	mob.SetQuarry(quarry)
}

func chase(c game.Context, mob world.Mob) {
	if quarry, found := c.Find(mob.Quarry().ID); found && distance(mob.At(), quarry.At()) > 1 {
		approach(mob.Entity, quarry.At(), mobSpeed*c.Dt())
	}
}

// swing judges a blow by where the mobs were on the player's screen.
func swing(c game.Context, player world.Player, call game.Call) (world.Blow, error) {
	for mob := range c.WithinAsSeen(call, world.TypeMob, player.At(), swordLength) {
		return world.Blow{Landed: true}, c.Send(world.CallMobSlay(mob.ID(), world.Slayer{Player: client.Ref{ID: player.ID()}}))
	}
	return world.Blow{}, nil
}

// slay runs in the mob's group, so of two blows at once only one earns the trophy.
func slay(c game.Context, mob world.Mob, _ game.Call, slayer world.Slayer) error {
	if err := c.Promise(add(slayer.Player.ID, world.FieldPlayerTrophies, 1), nil); err != nil {
		return err
	}
	return c.Send(client.Destroy{ID: mob.ID()})
}
