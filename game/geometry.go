package game

import (
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Offset returns the shortest way from one point of this map to another. On a looping map that may lead across a seam.
func (c Context) Offset(from, to client.Point) client.Point { return c.geometry().Offset(from, to) }

// Distance returns the length of [Context.Offset].
func (c Context) Distance(a, b client.Point) float64 { return c.geometry().Distance(a, b) }

func (c Context) geometry() *schema.Geometry {
	if c.scope == nil {
		return c.runner.geometry()
	}
	return c.scope.Geometry()
}

func (r *Runner) geometry() *schema.Geometry {
	geometry := schema.Looping(r.client.Coordinates().Loop(r.current.Map()))
	return &geometry
}

// entityNear returns an entity whose At is the image nearest to a point. One that needs no other image than its
// wrapped position stays equal to the entity as its own rules are given it.
func (c Context) entityNear(g *schema.Geometry, held logic.Entity, to client.Point) Entity {
	e := Entity{scope: c.scope, held: held}
	if g.Loops() {
		if at := held.Metres(); g.Nearest(at, to) != at {
			e.near = new(to)
		}
	}
	return e
}
