package space

import (
	"iter"
	"math"
)

// Grid says how the cells of one tier of a map join up. Keys name wrapped cells, while a Box may reach past either
// end of a period and then goes on at the other. So only a Grid compares boxes. The zero value is flat.
type Grid struct {
	// Periods holds how many cells each axis has before it loops, or zero.
	Periods Cell
}

// Tier returns the grid of a tier, given that of the smallest cells.
func (g Grid) Tier(tier uint8) Grid {
	return Grid{Cell{g.Periods[0] >> tier, g.Periods[1] >> tier, g.Periods[2] >> tier}}
}

// modulo is never negative.
func modulo(n, period int32) int32 { return (n%period + period) % period }

// Wrap returns the coordinates by which a cell is named.
func (g Grid) Wrap(cell Cell) Cell {
	for axis, period := range g.Periods {
		if period > 0 {
			cell[axis] = modulo(cell[axis], period)
		}
	}
	return cell
}

// Holds reports whether a point is in a cell, or strays from it by no more than margin.
func (g Grid) Holds(cell Cell, metres [3]float64, side, margin float64) bool {
	for axis, m := range metres {
		low, high, at := math.Floor((m-margin)/side), math.Floor((m+margin)/side), cell[axis]
		if (high < float64(at) || low > float64(at)) && !meetRound(g.Periods[axis], int32(low), int32(high), at, at) {
			return false
		}
	}
	return true
}

// meetRound reports whether two runs of cells share one on an axis that loops. They do if either starts within the other.
func meetRound(period, aMin, aMax, bMin, bMax int32) bool {
	return period > 0 && (modulo(bMin-aMin, period) <= aMax-aMin || modulo(aMin-bMin, period) <= bMax-bMin)
}

// Overlaps reports whether two boxes share a cell.
func (g *Grid) Overlaps(a, b Box) bool {
	for axis := range a.Min {
		apart := a.Min[axis] > b.Max[axis] || b.Min[axis] > a.Max[axis]
		if apart && !meetRound(g.Periods[axis], a.Min[axis], a.Max[axis], b.Min[axis], b.Max[axis]) {
			return false
		}
	}
	return true
}

// Contains reports whether a cell is in a box.
func (g Grid) Contains(box Box, cell Cell) bool { return g.Overlaps(box, Box{cell, cell}) }

// Cells iterates over a box. Each cell comes once, wrapped, even if the box is wider than a period.
func (g Grid) Cells(box Box) iter.Seq[Cell] {
	for axis, period := range g.Periods {
		if period > 0 {
			box.Max[axis] = min(box.Max[axis], box.Min[axis]+period-1)
		}
	}
	return func(yield func(Cell) bool) {
		for x := box.Min[0]; x <= box.Max[0]; x++ {
			for y := box.Min[1]; y <= box.Max[1]; y++ {
				for z := box.Min[2]; z <= box.Max[2]; z++ {
					if !yield(g.Wrap(Cell{x, y, z})) {
						return
					}
				}
			}
		}
	}
}

// Nearest returns a box moved by whole periods, so that it starts as near as it can to where another starts.
func (g Grid) Nearest(box, to Box) Box {
	for axis, period := range g.Periods {
		if period > 0 {
			gap := box.Min[axis] - to.Min[axis]
			shift := modulo(gap+period/2, period) - period/2 - gap
			box.Min[axis] += shift
			box.Max[axis] += shift
		}
	}
	return box
}

// Enclosing returns a small box that holds all the given ones, or for none the zero box.
func (g Grid) Enclosing(boxes ...Box) Box {
	if len(boxes) == 0 {
		return Box{}
	}
	all := boxes[0]
	for _, box := range boxes[1:] {
		box = g.Nearest(box, boxes[0])
		for axis := range all.Min {
			all.Min[axis] = min(all.Min[axis], box.Min[axis])
			all.Max[axis] = max(all.Max[axis], box.Max[axis])
		}
	}
	return all
}
