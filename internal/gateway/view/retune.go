package view

import (
	"time"

	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Retune overwrites the rules of the gateway's maps, which nothing else may share, while its clients stay.
// The maps must be the same ones, with the same chunks, groups and kind of background.
func (g *Gateway) Retune(now time.Time, maps []*world.Map) {
	g.setTime(now)
	for i, rules := range maps {
		*g.World.Maps[i] = *rules
	}
	for _, s := range g.sessions {
		s.rankSoon = true
		for _, v := range s.views {
			// A view that follows an entity takes up the new buffer when it next looks for it.
			v.settled = nil
			if v.hasBox && v.follow == 0 {
				g.lookFrom(v, v.on.Name, v.point, space.CellOf(v.point, v.on.Rules.Side(0)))
			}
		}
	}
}
