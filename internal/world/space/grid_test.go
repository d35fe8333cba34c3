package space

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAGridAgreesWithListingTheCells(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		g := Grid{Cell{random.Int32N(7), random.Int32N(3) * 4, 0}}
		var boxes [2]Box
		var cells [2]map[Cell]bool
		for i := range boxes {
			low := Cell{random.Int32N(30) - 15, random.Int32N(10) - 5, random.Int32N(2)}
			boxes[i], cells[i] = Box{low, Cell{low[0] + random.Int32N(8), low[1] + random.Int32N(3), low[2]}}, map[Cell]bool{}
			for cell := range (Grid{}).Cells(boxes[i]) {
				for axis, period := range g.Periods {
					if period > 0 {
						cell[axis] = (cell[axis] + 100*period) % period
					}
				}
				cells[i][cell] = true
			}
		}
		listed, enclosing := slices.Collect(g.Cells(boxes[1])), g.Enclosing(boxes[:]...)
		if len(listed) != len(cells[1]) || slices.ContainsFunc(listed, func(c Cell) bool { return !cells[1][c] || !g.Contains(enclosing, c) }) {
			t.Fatalf("on %v, %v has the cells %v, within %v", g, boxes[1], listed, enclosing)
		}
		if want := slices.ContainsFunc(listed, func(c Cell) bool { return cells[0][c] }); g.Overlaps(boxes[0], boxes[1]) != want {
			t.Fatalf("on %v, that %v overlap is %v", g, boxes, want)
		}
	}
}

func TestBoxesOnEitherSideOfASeamAreEnclosedTightly(t *testing.T) {
	g := Grid{Cell{1000, 0, 0}}
	if volume := g.Enclosing(Cell{}.Around(1), Cell{999}.Around(1)).Volume(); volume != 4*3*3 {
		t.Errorf("they are enclosed by %v cells", volume)
	}
}
