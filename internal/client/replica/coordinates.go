package replica

import (
	"math"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Coordinates converts between the two ways of giving a position. The replica and the wire have the map's coordinates,
// which may be large and which jump at a seam. A game has the client's: those of the image nearest to its view, less the
// origin. A Coordinates never changes, so a game loop may read one while frames arrive.
type Coordinates struct {
	Origin [3]float64
	// types is nil unless some map loops.
	types *schema.Schema
	// centres holds, by a map's name, the point to which the images on that map and its instances are nearest.
	centres map[string][3]float64
}

// Geometry returns that of a map or an instance.
func (c *Coordinates) Geometry(onMap string) schema.Geometry {
	if c.types == nil {
		return schema.Geometry{}
	}
	return c.types.Geometry(onMap)
}

// FromMap returns the client's coordinates of a place. It takes any image of the place.
func (c *Coordinates) FromMap(onMap string, at [3]float64) [3]float64 {
	return minus(c.image(onMap, at), c.Origin)
}

// image returns the image of a place that a game is shown.
func (c *Coordinates) image(onMap string, at [3]float64) [3]float64 {
	geometry := c.Geometry(onMap)
	if !geometry.Loops() {
		return at
	}
	return geometry.Nearest(at, c.centreOf(onMap, &geometry))
}

// centreOf gives the middle of a map that has had no view, so that the images there are the wrapped ones.
func (c *Coordinates) centreOf(onMap string, geometry *schema.Geometry) [3]float64 {
	if centre, viewed := c.centres[patternOf(onMap)]; viewed {
		return centre
	}
	periods := geometry.Periods()
	return [3]float64{periods[0] / 2, periods[1] / 2, periods[2] / 2}
}

// ToMap is the inverse of FromMap.
func (c *Coordinates) ToMap(onMap string, at [3]float64) [3]float64 {
	at = plus(at, c.Origin)
	if geometry := c.Geometry(onMap); geometry.Loops() {
		return geometry.WrapGiven(at)
	}
	return at
}

// isIdentity reports whether the client's coordinates are the map's, on every map.
func (c *Coordinates) isIdentity() bool { return c.types == nil && c.Origin == [3]float64{} }

// Coordinates returns the present conversion. Unlike the other methods, it may be called at any time, from any goroutine.
func (r *Replica) Coordinates() *Coordinates { return r.coordinates.Load() }

// ToMap converts a position that is meant for an entity.
func (r *Replica) ToMap(id uint64, at [3]float64) [3]float64 {
	if c := r.Coordinates(); !c.isIdentity() {
		return c.ToMap(r.mapOf(id), at)
	}
	return at
}

// mapOf returns an entity's map. An entity that is not held is most likely on the map that is in view, but to wrap by
// the wrong map's periods would misplace the entity. So its map is left unknown, and the gateway wraps.
func (r *Replica) mapOf(id uint64) string {
	if e := r.entities[id]; e != nil {
		return e.Map
	}
	return ""
}

// convert puts each position of a command into the map's coordinates. That is done once, when the command is submitted,
// so that a repeat means the same place wherever the origin has gone meanwhile.
//
// A key holds only for the very same command. Whether a position can be wrapped here depends on what the client knows
// at the moment, so a command under a key is left for the gateway to wrap.
func (r *Replica) convert(cmd *clientpb.Command, keyed bool) {
	c := r.Coordinates()
	if c.isIdentity() {
		return
	}
	toMap := func(onMap string, p *clientpb.Point) {
		if keyed {
			onMap = ""
		}
		if p != nil {
			at := c.ToMap(onMap, p.Metres())
			p.X, p.Y, p.Z = at[0], at[1], at[2]
		}
	}
	var sightings []*clientpb.Sighting
	switch op := cmd.Op.(type) {
	case *clientpb.Command_Set:
		toMap(r.mapOf(cmd.Id), op.Set.GetAt())
	case *clientpb.Command_View:
		toMap(op.View.GetMap(), op.View.GetAt())
	case *clientpb.Command_Spawn:
		toMap(op.Spawn.GetMap(), op.Spawn.GetAt())
	case *clientpb.Command_Teleport:
		// With no map, the entity may have gone to another by the time that the command arrives.
		toMap(op.Teleport.GetMap(), op.Teleport.GetAt())
	case *clientpb.Command_List:
		// A box may reach across a seam, which its wrapped corners would not say.
		for _, corner := range op.List.GetBox() {
			toMap("", corner)
		}
	case *clientpb.Command_Transact:
		for _, inner := range op.Transact.GetCommands() {
			r.convert(inner, keyed)
		}
	case *clientpb.Command_Call:
		sightings = op.Call.GetSightings()
	case *clientpb.Command_Input:
		sightings = op.Input.GetSightings()
	}
	// Sightings are no part of what a key stands for.
	keyed = false
	for _, sighting := range sightings {
		toMap(r.mapOf(sighting.GetId()), sighting.GetAt())
	}
}

// patternOf returns the name of the map of which something may be an instance.
func patternOf(onMap string) string {
	pattern, _, _ := strings.Cut(onMap, "/")
	return pattern
}

func plus(a, b [3]float64) [3]float64 { return [3]float64{a[0] + b[0], a[1] + b[1], a[2] + b[2]} }

func minus(a, b [3]float64) [3]float64 { return [3]float64{a[0] - b[0], a[1] - b[1], a[2] - b[2]} }

// exceeds reports whether a vector is longer than a limit on some axis.
func exceeds(v [3]float64, limit float64) bool {
	return max(math.Abs(v[0]), math.Abs(v[1]), math.Abs(v[2])) > limit
}
