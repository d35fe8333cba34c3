package game

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

// Hit is an entity that a query has found. E is [Entity], or one of the types that ambit gen writes.
type Hit[E any] struct {
	Entity E
	// At is the position by which the entity was judged. That is where the caller saw it, after [Context.AsSeen].
	At client.Point
	// Point is where the ray, or the centre of the swept sphere, was when it first touched the entity's body.
	// For [Context.Nearest] it is At.
	Point client.Point
	// Distance is how far Point is from where the query started.
	Distance float64
}

// Body is the shape that a ray or a swept sphere can hit: all points within Radius of the upright line from an entity's
// position to Height above it. With no Height it is a sphere round the position.
type Body struct{ Radius, Height float64 }

// AsSeen returns a Context whose queries find entities where the caller saw them, up to a second ago.
// Only positions go back in time, and [Entity.At] does not. On a client AsSeen changes nothing.
func (c Context) AsSeen(call Call) Context {
	c.asSeen = &logic.Call{SeenAt: call.SeenAt}
	if call.sightings != nil {
		c.asSeen.Sightings = *call.sightings
	}
	return c
}

// Within yields the entities of a type whose positions are within a radius, nearest first.
//
// This and the other queries give the same answer wherever the borders between groups lie. If the rule's group has yet
// to hear from another, the rule is undone and run again. A query that reaches too far, which by default is
// more than 240 m, panics. Other groups' entities are as of their last tick.
//
// On a looping map, queries reach across the seams and find each entity once. Its [Entity.At] is then the image
// nearest to the centre, so a rule can subtract the two.
func (c Context) Within(typeName string, centre client.Point, radius float64) iter.Seq[Entity] {
	return func(yield func(Entity) bool) {
		c.near(typeName, logic.Query{Region: spatial.Sphere(centre, radius)}, func(e Entity, _ client.Point) bool { return yield(e) })
	}
}

// WithinAsSeen is Within as the caller saw the world, and yields the positions that the caller saw too.
func (c Context) WithinAsSeen(call Call, typeName string, centre client.Point, radius float64) iter.Seq2[Entity, client.Point] {
	return func(yield func(Entity, client.Point) bool) {
		c.AsSeen(call).near(typeName, logic.Query{Region: spatial.Sphere(centre, radius)}, yield)
	}
}

// Nearest returns the nearest entity of a type within a radius that accept takes. A nil accept takes any,
// which may be the rule's own entity.
func (c Context) Nearest(typeName string, centre client.Point, radius float64, accept func(Entity) bool) (hit Hit[Entity], found bool) {
	c.near(typeName, logic.Query{Region: spatial.Sphere(centre, radius), Outward: true}, func(e Entity, at client.Point) bool {
		found = accept == nil || accept(e)
		if found {
			hit = Hit[Entity]{e, at, at, spatial.Distance(centre, at)}
		}
		return !found
	})
	return hit, found
}

// Raycast returns the entities of a type whose bodies the line from one point to another touches, in the order in which
// it touches them. A body that the line starts in, such as the shooter's own, is hit at the distance zero.
func (c Context) Raycast(typeName string, body Body, from, to client.Point) []Hit[Entity] {
	return c.Sweep(typeName, body, from, to, 0)
}

// Sweep is Raycast for a sphere of some radius, whose centre travels from one point to the other.
func (c Context) Sweep(typeName string, body Body, from, to client.Point, radius float64) (hits []Hit[Entity]) {
	if !(body.Radius >= 0 && body.Height >= 0 && radius >= 0) {
		panic(fmt.Sprintf("the sizes of a body and a sphere cannot be negative, and these are %+v and %v", body, radius))
	}
	sweep, length := spatial.Sweep{From: from, To: to, Radius: body.Radius + radius, Height: body.Height}, spatial.Distance(from, to)
	c.near(typeName, logic.Query{Region: sweep.Bases()}, func(e Entity, at client.Point) bool {
		distance, touches := sweep.Touch(at)
		switch {
		case touches && distance > 0:
			hits = append(hits, Hit[Entity]{e, at, spatial.Between(from, to, distance/length), distance})
		case touches:
			hits = append(hits, Hit[Entity]{e, at, from, 0})
		}
		return true
	})
	slices.SortStableFunc(hits, func(a, b Hit[Entity]) int { return cmp.Compare(a.Distance, b.Distance) })
	if len(hits) > 1 && c.geometry().Loops() {
		return firstHits(hits)
	}
	return hits
}

// firstHits keeps one hit of each entity, since a line that goes round a looping map may touch an entity again.
func firstHits(hits []Hit[Entity]) []Hit[Entity] {
	touched := map[client.ID]bool{}
	return slices.DeleteFunc(hits, func(hit Hit[Entity]) bool {
		again := touched[hit.Entity.ID()]
		touched[hit.Entity.ID()] = true
		return again
	})
}

// HitsAs gives hits another type of entity. Generated code uses it.
func HitsAs[E ~struct{ Entity }](hits ...Hit[Entity]) []Hit[E] {
	typed := make([]Hit[E], len(hits))
	for i, hit := range hits {
		typed[i] = Hit[E]{E{hit.Entity}, hit.At, hit.Point, hit.Distance}
	}
	return typed
}

func (c Context) near(typeName string, query logic.Query, yield func(Entity, client.Point) bool) {
	if c.scope == nil {
		c.runner.near(typeName, query.Region, yield)
		return
	}
	typ, err := c.scope.Schema().Type(typeName)
	must(err)
	query.Type, query.AsSeen = typ, c.asSeen
	if geometry := c.scope.Geometry(); geometry.Loops() {
		c.scope.Near(query, func(e logic.Entity, at spatial.Point) bool { return yield(c.entityNear(geometry, e, at), at) })
		return
	}
	c.scope.Near(query, func(e logic.Entity, at spatial.Point) bool { return yield(Entity{scope: c.scope, held: e}, at) })
}

// near goes through all that the client holds of a type, which its view bounds.
func (r *Runner) near(typeName string, region spatial.Region, yield func(Entity, client.Point) bool) {
	geometry := r.geometry()
	onMap := schema.CheckPosition(r.client.Coordinates().ToMap(r.current.Map(), region.From)) == nil
	if !(region.Radius >= 0) || geometry.Loops() && !(region.Laps(geometry) <= spatial.MaxLaps && onMap) {
		return
	}
	var found []Hit[Entity]
	var buffer [4]spatial.Point
	for _, e := range r.byType[typeName] {
		at := e.At()
		for _, image := range region.AppendImages(buffer[:0], geometry, at) {
			hit := Hit[Entity]{Entity: Entity{runner: r, seen: e}, At: image, Distance: spatial.Distance(region.From, image)}
			if spatial.Distance(at, image) > e.Precision() {
				hit.Entity.near = new(client.Point(image))
			}
			if e.Map() == r.current.Map() {
				found = append(found, hit)
			}
		}
	}
	slices.SortFunc(found, func(a, b Hit[Entity]) int {
		return cmp.Or(cmp.Compare(a.Distance, b.Distance), cmp.Compare(a.Entity.ID(), b.Entity.ID()))
	})
	for _, hit := range found {
		if !yield(hit.Entity, hit.At) {
			return
		}
	}
}
