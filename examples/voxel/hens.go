package voxel

import (
	"math"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/voxel/world"
	"github.com/ambit-net/ambit/game"
)

const (
	layTimer    = "lay"
	layInterval = time.Second
	runRadius   = 3
)

// Hens live where no player goes. Each takes its timer along as it struts from group to group.
func addHens(rules *game.Logic) {
	rules.System(game.System{Name: "strut", Types: []string{world.TypeHen}, Rate: 5, Run: func(c game.Context, hen game.Entity) {
		sin, cos := math.Sincos(math.Atan2(hen.At()[1], hen.At()[0]) + c.Dt())
		hen.MoveTo(client.Point{runRadius * cos, runRadius * sin})
	}})
	rules.OnSpawn(world.TypeHen, func(_ game.Context, hen game.Entity) { hen.After(layInterval, layTimer, "") })
	rules.Timer(layTimer, func(_ game.Context, e game.Entity, _ string) {
		hen := world.Hen{Entity: e}
		hen.SetEggs(hen.Eggs() + 1)
		hen.After(layInterval, layTimer, "")
	})
}
