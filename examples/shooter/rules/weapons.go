package rules

import (
	"errors"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/shooter/world"
	"github.com/ambit-net/ambit/game"
)

// web/weapons.ts has the rifle's range and the bolt's speed too.
const (
	rifleRange  = 24
	rifleDamage = 20
	boltSpeed   = 20
	boltRadius  = 0.2
	boltDamage  = 60
)

var errDead = errors.New("a dead player cannot shoot")

// weapons holds the rules that shoot, which need the walls.
type weapons struct{ walls Walls }

func addWeapons(logic *game.Logic, walls Walls) {
	w := weapons{walls}
	world.HandlePlayerFireRifle(logic, w.fireRifle)
	world.HandlePlayerFireCrossbow(logic, w.fireCrossbow)
	logic.System(game.System{Name: "fly", Types: []string{world.TypeBolt}, Run: world.ForBolt(w.fly)})
}

// fireRifle hits at once. The shooter saw the wolves a little in the past, so the shot is judged by that picture:
// AsSeen puts the wolves back there, and Origin is where the shooter stood in it.
func (w weapons) fireRifle(c game.Context, player world.Player, call game.Call, aim world.Aim) error {
	if !alive(player) {
		return errDead
	}
	end, _ := w.walls.Stop(call.Origin, aim.Angle, rifleRange)
	if hits := world.WolfRaycast(c.AsSeen(call), wolfBody, call.Origin, end); len(hits) > 0 {
		end = hits[0].Point
		send(c, world.CallWolfWound(hits[0].Entity.ID(), world.Blow{Damage: rifleDamage, Shooter: client.Ref{ID: player.ID()}}))
	}
	return c.Send(world.CallPlayerFired(player.ID(), world.Tracer{X: end[0], Y: end[1]}))
}

// fireCrossbow spawns the bolt that the shooter's client is drawing already.
func (w weapons) fireCrossbow(c game.Context, player world.Player, call game.Call, aim world.Aim) error {
	if !alive(player) {
		return errDead
	}
	_, err := c.Spawn(client.Spawn{Type: world.TypeBolt, At: call.Origin, Fields: client.Fields{
		world.FieldBoltAngle:   aim.Angle,
		world.FieldBoltShooter: client.Ref{ID: player.ID()},
	}})
	return err
}

// fly sweeps the whole of a tick's flight, so that a bolt cannot jump over the edge of a wolf. A bolt is moved to what
// it hit before it is destroyed, since that is where clients show it land.
func (w weapons) fly(c game.Context, bolt world.Bolt) {
	end, wall := w.walls.Stop(bolt.At(), bolt.Angle(), boltSpeed*c.Dt())
	hits := world.WolfSweep(c, wolfBody, bolt.At(), end, boltRadius)
	if len(hits) > 0 {
		end = hits[0].Point
		send(c, world.CallWolfWound(hits[0].Entity.ID(), world.Blow{Damage: boltDamage, Shooter: bolt.Shooter()}))
	}
	bolt.MoveTo(end)
	if len(hits) > 0 || wall != nil {
		send(c, client.Destroy{ID: bolt.ID()})
	}
}
