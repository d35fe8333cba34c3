// Package spatial is the geometry of game logic's queries, and an index that makes a query cost by what is near.
// It knows points in metres, and nothing of entities or groups.
package spatial

import "math"

// Point is a position or a direction, in metres. The third axis points up.
type Point = [3]float64

func sub(a, b Point) Point   { return Point{a[0] - b[0], a[1] - b[1], a[2] - b[2]} }
func dot(a, b Point) float64 { return a[0]*b[0] + a[1]*b[1] + a[2]*b[2] }

// Distance returns how far apart two points are.
func Distance(a, b Point) float64 {
	gap := sub(a, b)
	return math.Sqrt(dot(gap, gap))
}

// Between returns the point that lies a share of the way from one point to another.
func Between(from, to Point, share float64) Point {
	return Point{from[0] + share*(to[0]-from[0]), from[1] + share*(to[1]-from[1]), from[2] + share*(to[2]-from[2])}
}

// Region is all points within a radius of a line segment. With both ends the same, it is a sphere.
type Region struct {
	From, To Point
	Radius   float64
}

// Sphere returns the region within a radius of a point.
func Sphere(centre Point, radius float64) Region { return Region{centre, centre, radius} }

// Reach returns how far the region extends from its start.
func (r *Region) Reach() float64 { return Distance(r.From, r.To) + r.Radius }

// Holds reports whether a point is in the region, or on its surface.
func (r *Region) Holds(at Point) bool { return r.touches(at, 0) }

func (r *Region) touches(centre Point, radius float64) bool {
	gap := sub(centre, r.From)
	if r.From != r.To {
		way := sub(r.To, r.From)
		share := min(1, max(0, dot(gap, way)/dot(way, way)))
		gap = sub(centre, Between(r.From, r.To, share))
	}
	return dot(gap, gap) <= (r.Radius+radius)*(r.Radius+radius)
}

// Bounds returns the corners of the upright box around the region.
func (r *Region) Bounds() (low, high Point) {
	for axis := range low {
		low[axis] = min(r.From[axis], r.To[axis]) - r.Radius
		high[axis] = max(r.From[axis], r.To[axis]) + r.Radius
	}
	return low, high
}

// Sweep is a sphere that travels along a segment, towards upright capsules of one size. Such a capsule is all points
// within a radius of the line from its base up to a height above that.
type Sweep struct {
	From, To Point
	// Radius is the sphere's and the capsules' together. Height is the capsules'.
	Radius, Height float64
}

// Bases returns a region that holds the base of every capsule that the sphere touches.
func (s Sweep) Bases() Region {
	down := Point{0, 0, s.Height / 2}
	return Region{sub(s.From, down), sub(s.To, down), s.Radius + s.Height/2}
}

// Touch returns how far the sphere travels before it touches a capsule. That is zero if they touch at the start.
func (s Sweep) Touch(base Point) (distance float64, touches bool) {
	top := Point{base[0], base[1], base[2] + s.Height}
	capsule, length := Region{base, top, s.Radius}, Distance(s.From, s.To)
	if capsule.Holds(s.From) {
		return 0, true
	}
	if length == 0 {
		return 0, false
	}
	way, start := sub(s.To, s.From), sub(s.From, base)
	share := min(entry(start, way, s.Radius), entry(sub(s.From, top), way, s.Radius))
	side := entry(Point{start[0], start[1]}, Point{way[0], way[1]}, s.Radius)
	if height := start[2] + side*way[2]; 0 <= height && height <= s.Height {
		share = min(share, side)
	}
	return share * length, share <= 1
}

// entry returns the multiple of way at which a line from start enters a sphere round the origin, or infinity.
func entry(start, way Point, radius float64) float64 {
	wayWay := dot(way, way)
	if wayWay == 0 {
		return math.Inf(1)
	}
	closest := -dot(start, way) / wayWay
	miss := Point{start[0] + closest*way[0], start[1] + closest*way[1], start[2] + closest*way[2]}
	// The root is NaN if the line passes the sphere by.
	share := closest - math.Sqrt((radius*radius-dot(miss, miss))/wayWay)
	if share >= 0 {
		return share
	}
	return math.Inf(1)
}
