package world

import (
	"fmt"
	"math"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// readLoop reads a map's periods. Whether they fit depends on the types, so checkLoops says that later.
func readLoop(s *section) schema.Geometry {
	defer s.close()
	var periods [3]float64
	for axis, key := range []string{"x", "y", "z"} {
		periods[axis] = s.number(key, 0, "more than 0 and at most 10000000 metres, or left out if the axis does not loop", func(x float64) bool {
			return 0 < x && x <= schema.Reach
		})
	}
	return schema.Looping(periods)
}

// checkLoops refuses the periods that do not fit, and gives the others to the schema.
func (w *World) checkLoops(mistakes *Mistakes) {
	w.Schema.Loops = map[string]schema.Geometry{}
	for _, m := range w.Maps {
		for axis, period := range m.Geometry.Periods() {
			if period == 0 {
				continue
			}
			w.Schema.Loops[m.Name] = m.Geometry
			m.Grid.Periods[axis] = int32(math.Round(period / m.Side(0)))
			key := fmt.Sprintf("maps.%s.loop.%c", m.Name, "xyz"[axis])
			if fault := m.periodFault(w.Schema.Types, axis, period); fault != "" {
				mistakes.add(settingsFile, w.lines[key], "%s is %.15g, %s", key, period, fault)
			}
		}
	}
}

// periodFault says why a period does not fit and which would, or nothing if it fits. Groups of every tier must tile
// the period. A view must not meet itself round the back, and neither must an entity with all that stands on it.
func (m *Map) periodFault(types []*schema.Type, axis int, period float64) string {
	side := m.Side(0)
	tile, tileText := side, "chunk_size times group_chunks"
	widest, widestText := float64(2*m.Buffer+1)*side, fmt.Sprintf("a view with a buffer of %d", m.Buffer)
	for _, t := range types {
		if t.Relevancy != schema.Spatial || !t.HasExtent() {
			continue
		}
		if own := m.Side(m.Tier(t)); own > tile {
			tile, tileText = own, "for the extent of "+t.Name
		}
		half := [3]float64{math.Hypot(t.Extent[0], t.Extent[1]), math.Hypot(t.Extent[0], t.Extent[1]), t.Extent[2]}[axis]
		if width := 2*half + side; width > widest {
			widest, widestText = width, "a "+t.Name+" with what is attached to it"
		}
	}
	const rounding = 1e-9
	tiles, fewest := period/tile, math.Floor(widest/tile+rounding)+1
	switch {
	case tiles < fewest-rounding && period <= widest*(1+rounding):
		return fmt.Sprintf("which is no wider than %s, %.6g m; the least period that fits is %.12g", widestText, widest, fewest*tile)
	case math.Abs(tiles-math.Round(tiles))*tile <= 1e-6:
		return ""
	}
	fits := fmt.Sprintf("%.12g or %.12g", math.Floor(tiles)*tile, math.Ceil(tiles)*tile)
	if tiles < fewest {
		fits = fmt.Sprintf("%.12g", fewest*tile)
	} else if math.Ceil(tiles)*tile > schema.Reach {
		fits = fmt.Sprintf("%.12g", math.Floor(tiles)*tile)
	}
	return fmt.Sprintf("which is not a whole number of groups of %.12g m (%s); %s would fit", tile, tileText, fits)
}
