package schema

import (
	"fmt"
	"math"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// Geometry is the shape of a map: on which axes its ends are joined, and after how many metres. The zero value is flat.
//
// On an axis that loops, one place has many coordinates, a period apart. Each is an image of the place. Positions are
// stored and sent wrapped, and two that are close may then differ by nearly a period. So only a Geometry subtracts them.
type Geometry struct {
	loops   bool
	periods [3]float64
}

// Looping returns the geometry with the given periods, in metres. An axis whose period is zero does not loop.
func Looping(periods [3]float64) Geometry { return Geometry{periods != [3]float64{}, periods} }

// Loops reports whether any axis loops.
func (g *Geometry) Loops() bool { return g.loops }

// Periods is the inverse of Looping.
func (g *Geometry) Periods() [3]float64 { return g.periods }

// String returns the periods as world.yaml has them, or none.
func (g Geometry) String() string {
	var axes []string
	for axis, period := range g.periods {
		if period > 0 {
			axes = append(axes, fmt.Sprintf("%c: %.15g", "xyz"[axis], period))
		}
	}
	if axes == nil {
		return "none"
	}
	return "{" + strings.Join(axes, ", ") + "}"
}

// Wrap returns the image of a point that lies from zero up to, but not at, each period.
func (g *Geometry) Wrap(at [3]float64) [3]float64 {
	if !g.loops {
		return at
	}
	return g.wrap(at)
}

func (g *Geometry) wrap(at [3]float64) [3]float64 {
	for axis, period := range g.periods {
		if m := at[axis]; period > 0 && (m < 0 || m >= period) {
			// The second Mod is for a point so little below zero that the sum rounds to the period.
			at[axis] = math.Mod(math.Mod(m, period)+period, period)
		}
	}
	return at
}

// maxImage is the largest coordinate that is taken for an image of a place. A much larger double has lost its millimetres.
const maxImage = 1e12

// WrapGiven is Wrap for a point that a game has given, whose coordinates run on with each lap. A coordinate that is
// beyond maxImage stays as it is, for CheckPosition to refuse.
func (g *Geometry) WrapGiven(at [3]float64) [3]float64 {
	for axis, wrapped := range g.Wrap(at) {
		if math.Abs(at[axis]) <= maxImage {
			at[axis] = wrapped
		}
	}
	return at
}

// WrapBox returns the corners of a box that holds the same places as another, and is near enough to have cells.
func (g *Geometry) WrapBox(low, high [3]float64) (wrappedLow, wrappedHigh [3]float64) {
	wrapped := g.Wrap(low)
	for axis, period := range g.periods {
		if period > 0 && max(-low[axis], high[axis]) > Reach {
			low[axis], high[axis] = wrapped[axis], wrapped[axis]+min(high[axis]-low[axis], period)
		}
	}
	return low, high
}

// Nearest returns the image of a point that is nearest to another point. Of two that are as near, it returns the lower.
func (g *Geometry) Nearest(at, to [3]float64) [3]float64 {
	if !g.loops {
		return at
	}
	return g.nearest(at, to)
}

func (g *Geometry) nearest(at, to [3]float64) [3]float64 {
	for axis, period := range g.periods {
		if gap := at[axis] - to[axis]; period > 0 && 2*math.Abs(gap) >= period {
			// The conversion keeps a processor from fusing the product with the difference, so that all agree to the bit.
			at[axis] -= float64(period * math.Floor(gap/period+0.5))
		}
	}
	return at
}

// Offset returns the shortest way from one point to another.
func (g *Geometry) Offset(from, to [3]float64) [3]float64 {
	to = g.Nearest(to, from)
	return [3]float64{to[0] - from[0], to[1] - from[1], to[2] - from[2]}
}

// Distance returns the length of the shortest way between two points.
func (g *Geometry) Distance(a, b [3]float64) float64 {
	way := g.Offset(a, b)
	return math.Sqrt(way[0]*way[0] + way[1]*way[1] + way[2]*way[2])
}

// PeriodSteps returns how many steps of a type's position each period has, or zero for an axis that does not loop.
func (g *Geometry) PeriodSteps(t *Type) Steps {
	if !g.loops {
		return Steps{}
	}
	return g.periodSteps(t.Precision)
}

func (g *Geometry) periodSteps(precision float64) (steps Steps) {
	for axis, period := range g.periods {
		if period > 0 {
			steps[axis] = max(1, ToSteps(period, precision))
		}
	}
	return steps
}

// Check is CheckPosition for a point whose cell is needed without wrapping. The nearest image of a point may be beyond
// Reach, so an axis that loops allows twice as much.
func (g *Geometry) Check(metres [3]float64) error {
	for axis, period := range g.periods {
		if period > 0 && math.Abs(metres[axis]) <= 2*Reach {
			metres[axis] = 0
		}
	}
	return CheckPosition(metres)
}

// Quantise wraps a position, and rounds it to a type's precision. What rounds to a whole period becomes zero.
func (g *Geometry) Quantise(t *Type, metres [3]float64) (Steps, error) {
	if !g.loops {
		return t.Quantise(metres)
	}
	at, err := t.Quantise(g.WrapGiven(metres))
	for axis, period := range g.periodSteps(t.Precision) {
		if period > 0 && at[axis] >= period {
			at[axis] = 0
		}
	}
	return at, err
}

// Remainders returns what Quantise leaves over of a position.
func (g *Geometry) Remainders(t *Type, metres [3]float64) [3]float64 {
	if !g.loops {
		return t.Remainders(metres)
	}
	metres = g.wrap(metres)
	remainders := t.Remainders(metres)
	for axis, period := range g.periodSteps(t.Precision) {
		// A period need not be a whole number of steps, so the way to its end is measured in metres.
		if period > 0 && ToSteps(metres[axis], t.Precision) >= period && g.periods[axis]-metres[axis] >= noise*t.Precision {
			remainders[axis] = metres[axis] - g.periods[axis]
		}
	}
	return remainders
}

// WrapSteps is Quantise for a position that is in steps already, and so within Reach.
func (g *Geometry) WrapSteps(t *Type, at Steps) Steps {
	if !g.loops {
		return at
	}
	wrapped, err := g.Quantise(t, t.Metres(at))
	if err != nil {
		return at
	}
	return wrapped
}

// NearestSteps is Nearest for two wrapped positions of one type.
func (g *Geometry) NearestSteps(t *Type, at, to Steps) Steps {
	if !g.loops {
		return at
	}
	return nearestSteps(at, to, g.periodSteps(t.Precision))
}

func nearestSteps(at, to, periods Steps) Steps {
	for axis, period := range periods {
		if period > 0 {
			at[axis] -= period * int64(math.Floor(float64(at[axis]-to[axis])/float64(period)+0.5))
		}
	}
	return at
}

// InBox reports whether any image of a point is in a list's box, or the list has none.
func (g *Geometry) InBox(list *clientpb.List, at [3]float64) bool {
	if g.loops {
		low, high := list.Corners()
		at = g.nearest(at, [3]float64{(low[0] + high[0]) / 2, (low[1] + high[1]) / 2, (low[2] + high[2]) / 2})
	}
	return list.Encloses(at)
}

// Proto returns the periods as clients are told them, or nil for a flat map.
func (g *Geometry) Proto() *clientpb.Loop {
	if !g.loops {
		return nil
	}
	return &clientpb.Loop{X: g.periods[0], Y: g.periods[1], Z: g.periods[2]}
}

// Geometry returns the geometry of a map or an instance. A map that the world lacks is flat.
func (s *Schema) Geometry(onMap string) Geometry {
	if len(s.Loops) == 0 {
		return Geometry{}
	}
	pattern, _, _ := strings.Cut(onMap, "/")
	return s.Loops[pattern]
}

func readLoops(sent []*clientpb.Map) (map[string]Geometry, error) {
	loops := map[string]Geometry{}
	for _, m := range sent {
		periods := [3]float64{m.GetLoop().GetX(), m.GetLoop().GetY(), m.GetLoop().GetZ()}
		if CheckPosition(periods) != nil || min(periods[0], periods[1], periods[2]) < 0 {
			return nil, fmt.Errorf("the schema's map %s is malformed: its periods are %v", clip(m.GetName(), 80), periods)
		}
		if geometry := Looping(periods); geometry.loops {
			loops[m.GetName()] = geometry
		}
	}
	return loops, nil
}
