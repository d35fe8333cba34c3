package spatial

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// An index holds wrapped positions, and a game gives a region in whatever coordinates it has. So on a looping map a
// search is made once for each copy of the map that the region reaches into.

const (
	// MaxLaps is how many periods long a region's segment may be. It bounds the copies that a search goes through.
	MaxLaps = 4
	// roundingSlack, in metres, outweighs the error of moving a region by a period.
	roundingSlack = 1e-6
)

// Laps returns how many periods long the segment is, on the axis where that is most.
func (r *Region) Laps(g *schema.Geometry) (laps float64) {
	for axis, period := range g.Periods() {
		if period > 0 {
			laps = max(laps, math.Abs(r.To[axis]-r.From[axis])/period)
		}
	}
	return laps
}

// shifts yields the corners of the copies of the map that lie within pad of the segment. No point has its nearest image
// more than half a period away, so no pad need be larger.
func (r *Region) shifts(g *schema.Geometry, pad float64) iter.Seq[Point] {
	var first, last Point
	periods := g.Periods()
	for axis, period := range periods {
		if period > 0 {
			reach := min(pad, period/2) + roundingSlack
			first[axis] = math.Floor((min(r.From[axis], r.To[axis]) - reach) / period)
			last[axis] = math.Floor((max(r.From[axis], r.To[axis]) + reach) / period)
		}
	}
	return func(yield func(Point) bool) {
		for x := first[0]; x <= last[0]; x++ {
			for y := first[1]; y <= last[1]; y++ {
				for z := first[2]; z <= last[2]; z++ {
					if !yield(Point{x * periods[0], y * periods[1], z * periods[2]}) {
						return
					}
				}
			}
		}
	}
}

// AppendImages appends the images of a point that the region holds. A sphere holds only the nearest to its centre.
// A segment may pass several, and which of them it touches first depends on the size of the body there.
func (r *Region) AppendImages(images []Point, g *schema.Geometry, at Point) []Point {
	if r.From == r.To || !g.Loops() {
		if nearest := g.Nearest(at, r.From); r.Holds(nearest) {
			images = append(images, nearest)
		}
		return images
	}
	at = g.Wrap(at)
	for shift := range r.shifts(g, r.Radius) {
		if image := (Point{at[0] + shift[0], at[1] + shift[1], at[2] + shift[2]}); r.Holds(image) {
			images = append(images, image)
		}
	}
	return images
}

// HoldsImage reports whether the region holds any image of a point.
func (r *Region) HoldsImage(g *schema.Geometry, at Point) bool {
	var buffer [2]Point
	return len(r.AppendImages(buffer[:0], g, at)) > 0
}

// AppendTouchingOn is AppendTouching on a map of any geometry, for balls whose centres are wrapped. Each ball comes
// once. On a looping map, one that misses the region by a hair may come too.
func (ix *Index) AppendTouchingOn(matches []Match, g *schema.Geometry, region Region) []Match {
	if !g.Loops() {
		return ix.AppendTouching(matches, region)
	}
	ix.tune()
	start, searches, pad := len(matches), 0, region.Radius
	if len(ix.levels) > 0 {
		pad += ix.levels[len(ix.levels)-1].overhang
	}
	for shift := range region.shifts(g, pad) {
		matches = ix.AppendTouching(matches, Region{sub(region.From, shift), sub(region.To, shift), region.Radius + roundingSlack})
		searches++
	}
	if searches == 1 {
		return matches
	}
	slices.SortFunc(matches[start:], func(a, b Match) int { return cmp.Compare(a.Number, b.Number) })
	return matches[:start+len(slices.Compact(matches[start:]))]
}
