package sim

import (
	"fmt"
	"math"
	"slices"

	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// The yard lies round the origin, and on a looping map the origin is a corner. So a history whose maps loop has its
// usual workloads cross seams where they would cross borders.
//
// The checks know of a looping map only its periods. They try every image of a position in turn, and never work out
// which is nearest.

// yardPeriod is eight groups.
const yardPeriod = 160

// kindsInTheYard are those whose world may be made to loop.
var kindsInTheYard = []string{"yard", "bank", "market", "trips", "lobby", "harbour", "track", "pasture", "dungeon", "range", "hike"}

// worldOf returns a history's own copy of its world. For a quarter of the seeds of each kind, the yard's maps loop.
func worldOf(k *kind, seed uint64) *world.World {
	w := new(*k.world.of(seed))
	// The kind goes by the seed's last two digits.
	if (seed+seed/100)%4 != 3 || !slices.Contains(kindsInTheYard, k.name) {
		return w
	}
	w.Schema, w.Maps = w.Schema.WithLoops(map[string]schema.Geometry{}), slices.Clone(w.Maps)
	for i, flat := range w.Maps {
		m := new(*flat)
		m.Geometry = schema.Looping([3]float64{yardPeriod, yardPeriod, 0})
		m.Grid.Periods[0], m.Grid.Periods[1] = int32(yardPeriod/side(m)), int32(yardPeriod/side(m))
		m.Placed = slices.Clone(m.Placed)
		for j, row := range m.Placed {
			m.Placed[j].At = m.Geometry.WrapSteps(row.Type, row.At)
		}
		w.Maps[i], w.Schema.Loops[m.Name] = m, m.Geometry
	}
	return w
}

// laps returns the distances along an axis by which the images of a place lie apart. No workload strays further.
func laps(rules *world.Map, axis int) []float64 {
	p := rules.Geometry.Periods()[axis]
	if p == 0 {
		return []float64{0}
	}
	return []float64{0, -p, p, -2 * p, 2 * p, -3 * p, 3 * p}
}

// gap returns how far it is from a to b along an axis, by the shortest of all ways.
func gap(rules *world.Map, axis int, a, b float64) float64 {
	shortest := b - a
	for _, lap := range laps(rules, axis) {
		if math.Abs(b+lap-a) < math.Abs(shortest) {
			shortest = b + lap - a
		}
	}
	return shortest
}

func distance(rules *world.Map, a, b [3]float64) float64 {
	return math.Hypot(math.Hypot(gap(rules, 0, a[0], b[0]), gap(rules, 1, a[1], b[1])), gap(rules, 2, a[2], b[2]))
}

// meets reports whether any image of the stretch from low to high meets the one from least to most, in metres.
func meets(rules *world.Map, axis int, low, high, least, most float64) bool {
	return slices.ContainsFunc(laps(rules, axis), func(lap float64) bool { return low+lap <= most && high+lap >= least })
}

// unwrapped returns an error if an entity's position or group is outside a period.
func unwrapped(rules *world.Map, ent *entity) error {
	width := side(rules) * float64(int(1)<<ent.group.Tier)
	for axis, period := range rules.Geometry.Periods() {
		at, corner := ent.metres()[axis], float64(ent.group.Cell[axis])*width
		if period > 0 && (min(at, corner) < 0 || max(at, corner) >= period) {
			return fmt.Errorf("%x is at %v in %v, outside the period of %v m", ent.id, ent.metres(), ent.group, period)
		}
	}
	return nil
}
