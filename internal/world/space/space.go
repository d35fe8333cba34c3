// Package space cuts maps into cells and names the grains that own them. Clients never import it.
package space

import (
	"math"
)

// Cell is the coordinates of a group within its map.
type Cell [3]int32

// CellOf returns the cell that holds a point, among cubes of the given side. The cell is not wrapped.
func CellOf(metres [3]float64, side float64) Cell {
	var cell Cell
	for axis, m := range metres {
		cell[axis] = int32(math.Floor(m / side))
	}
	return cell
}

// Box is the cells from Min to Max, both included.
type Box struct{ Min, Max Cell }

// Around returns the cell and its neighbours out to the given distance.
func (c Cell) Around(cells int32) Box {
	return Box{c, c}.Grow(cells)
}

// Cover returns the cells that a box with the given centre and half-sizes overlaps.
func Cover(centre, half [3]float64, side float64) Box {
	var low, high [3]float64
	for axis := range centre {
		low[axis], high[axis] = centre[axis]-half[axis], centre[axis]+half[axis]
	}
	return Box{CellOf(low, side), CellOf(high, side)}
}

// Grow returns the box with more cells on every side.
func (b Box) Grow(cells int32) Box {
	for axis := range b.Min {
		b.Min[axis] -= cells
		b.Max[axis] += cells
	}
	return b
}

// Coarsen returns the cells of a tier that hold the box's cells.
func (b Box) Coarsen(tier uint8) Box {
	for axis := range b.Min {
		b.Min[axis] >>= tier
		b.Max[axis] >>= tier
	}
	return b
}

// Volume returns how many cells the box has.
func (b Box) Volume() float64 {
	volume := 1.0
	for axis := range b.Min {
		volume *= float64(b.Max[axis]) - float64(b.Min[axis]) + 1
	}
	return volume
}

// Rotate returns a vector rotated about z, from +x towards +y.
func Rotate(v [3]float64, degrees float64) [3]float64 {
	if degrees == 0 {
		return v
	}
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	return [3]float64{v[0]*cos - v[1]*sin, v[0]*sin + v[1]*cos, v[2]}
}

// RotatedExtent returns the half-sizes of the upright box around a rotated one.
func RotatedExtent(half [3]float64, degrees float64) [3]float64 {
	a, b := Rotate(half, degrees), Rotate([3]float64{half[0], -half[1], 0}, degrees)
	return [3]float64{max(math.Abs(a[0]), math.Abs(b[0])), max(math.Abs(a[1]), math.Abs(b[1])), half[2]}
}
