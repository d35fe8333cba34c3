package spatial

import (
	"math"
	"runtime"
)

// The index is a hashed grid. A ball is in the cell of its centre, on the level whose cells are wide enough that the
// ball reaches no more than half a cell beyond. Points are all on the lowest level. No one size of cell suits both a
// crowd and a wilderness, so the size follows the density.

const (
	firstSide, minSide = 8.0, 0.25
	// From minTuned balls on, the size of the cells is halved or doubled until those in use hold between sparse and
	// crowded balls on average. One such step changes that average at most eightfold, so the size settles.
	minTuned        = 64
	sparse, crowded = 4.0, 34.0
)

// Index finds the balls that touch a region. It numbers them from zero with no gaps, as its user's own list does.
// The zero Index is empty.
type Index struct {
	side   float64
	places []place
	levels []level
	// cells counts the cells in use, and spare holds some that were, so that a move allocates nothing.
	cells int
	spare []*cell
	// near is a search's list of cells.
	near []*cell
}

type ball struct {
	centre Point
	radius float64
	number int
}

type place struct {
	cell *cell
	slot int
}

type cell struct {
	balls []ball
	key   uint64
	// slot is the cell's place in its level's list.
	level, slot int
}

type level struct {
	// side is that of the cells, and overhang the most by which a ball reaches out of its own.
	side, overhang float64
	byKey          map[uint64]*cell
	cells          []*cell
	// low and high bound the cells that have been used. On flat ground that spares a query the air above.
	low, high [3]int64
}

// keyOf wraps round, which only makes cells that are two million apart share their balls.
func keyOf(x, y, z int64) uint64 {
	const bits, mask = 21, 1<<21 - 1
	return uint64(x&mask)<<(2*bits) | uint64(y&mask)<<bits | uint64(z&mask)
}

// Len returns the number of balls.
func (ix *Index) Len() int { return len(ix.places) }

// Append adds a ball, whose number is the count of those before it.
func (ix *Index) Append(centre Point, radius float64) {
	ix.places = append(ix.places, place{})
	ix.insert(ball{centre, radius, len(ix.places) - 1})
}

// Centre returns where a ball is.
func (ix *Index) Centre(number int) Point {
	p := ix.places[number]
	return p.cell.balls[p.slot].centre
}

// Set moves a ball, and changes its size.
func (ix *Index) Set(number int, centre Point, radius float64) {
	p, moved := ix.places[number], ball{centre, radius, number}
	levelIndex, at := ix.locate(moved)
	if levelIndex == p.cell.level && keyOf(at[0], at[1], at[2]) == p.cell.key {
		p.cell.balls[p.slot] = moved
		ix.levels[levelIndex].extend(at)
		return
	}
	ix.takeOut(p)
	ix.insert(moved)
}

// Remove takes a ball out, and gives its number to the last one.
func (ix *Index) Remove(number int) {
	ix.takeOut(ix.places[number])
	last := len(ix.places) - 1
	if p := ix.places[last]; number != last {
		p.cell.balls[p.slot].number, ix.places[number] = number, p
	}
	ix.places = ix.places[:last]
}

// locate returns a ball's level, which it adds if need be, and its cell there.
func (ix *Index) locate(b ball) (levelIndex int, at [3]int64) {
	if ix.side == 0 {
		ix.side = firstSide
	}
	for ; ; levelIndex++ {
		if levelIndex == len(ix.levels) {
			added := level{side: math.Ldexp(ix.side, levelIndex), byKey: map[uint64]*cell{}}
			if levelIndex > 0 {
				added.overhang = added.side / 2
			}
			ix.levels = append(ix.levels, added)
		}
		if l := &ix.levels[levelIndex]; b.radius <= l.overhang {
			for axis, metres := range b.centre {
				at[axis] = int64(math.Floor(metres / l.side))
			}
			return levelIndex, at
		}
	}
}

func (l *level) extend(at [3]int64) {
	for axis := range at {
		l.low[axis], l.high[axis] = min(l.low[axis], at[axis]), max(l.high[axis], at[axis])
	}
}

func (ix *Index) insert(b ball) {
	levelIndex, at := ix.locate(b)
	l, key := &ix.levels[levelIndex], keyOf(at[0], at[1], at[2])
	if len(l.cells) == 0 {
		l.low, l.high = at, at
	}
	l.extend(at)
	c := l.byKey[key]
	if c == nil {
		if last := len(ix.spare) - 1; last >= 0 {
			c, ix.spare = ix.spare[last], ix.spare[:last]
		} else {
			c = &cell{}
		}
		c.key, c.level, c.slot = key, levelIndex, len(l.cells)
		l.byKey[key], l.cells = c, append(l.cells, c)
		ix.cells++
	}
	ix.places[b.number] = place{c, len(c.balls)}
	c.balls = append(c.balls, b)
}

func (ix *Index) takeOut(p place) {
	c, last := p.cell, len(p.cell.balls)-1
	c.balls[p.slot] = c.balls[last]
	ix.places[c.balls[last].number].slot = p.slot
	c.balls = c.balls[:last]
	if last > 0 {
		return
	}
	l := &ix.levels[c.level]
	moved := l.cells[len(l.cells)-1]
	l.cells[c.slot], moved.slot = moved, c.slot
	l.cells = l.cells[:len(l.cells)-1]
	delete(l.byKey, c.key)
	ix.cells--
	ix.spare = append(ix.spare, c)
}

// tune fits the size of the cells to the density.
func (ix *Index) tune() {
	for ix.Len() >= minTuned && float64(ix.Len()) > crowded*float64(ix.cells) && ix.side > minSide {
		ix.rebuild(ix.side / 2)
	}
	for ix.Len() >= minTuned && float64(ix.Len()) < sparse*float64(ix.cells) {
		ix.rebuild(ix.side * 2)
	}
}

func (ix *Index) rebuild(side float64) {
	old := ix.levels
	*ix = Index{side: side, places: ix.places}
	for _, l := range old {
		for _, c := range l.cells {
			for _, b := range c.balls {
				ix.insert(b)
			}
		}
	}
}

// Match is a ball that touches a region.
type Match struct {
	Number int
	Centre Point
}

// AppendTouching appends the balls that touch a region, in no order.
func (ix *Index) AppendTouching(matches []Match, region Region) []Match {
	ix.tune()
	for i := range ix.levels {
		if l := &ix.levels[i]; len(l.cells) > 0 {
			s := search{level: l, region: region, pad: region.Radius + l.overhang}
			ix.near = s.appendCells(ix.near)
		}
	}
	// In a large index each cell is far off in memory. Loads in a tight loop wait for memory together.
	var sum int
	for _, c := range ix.near {
		sum += c.balls[0].number + c.balls[len(c.balls)/2].number + c.balls[len(c.balls)-1].number
	}
	runtime.KeepAlive(sum)
	for _, c := range ix.near {
		for i := range c.balls {
			if b := &c.balls[i]; region.touches(b.centre, b.radius) {
				matches = append(matches, Match{b.number, b.centre})
			}
		}
	}
	ix.near = ix.near[:0]
	return matches
}

// search goes through the cells of one level that lie within pad of a region's segment.
type search struct {
	*level
	region Region
	pad    float64
}

// stretch is a part of the segment, as shares of its length.
type stretch struct{ from, to float64 }

func (s *search) appendCells(cells []*cell) []*cell {
	if s.estimate() > float64(len(s.cells)) {
		return append(cells, s.cells...)
	}
	whole := stretch{0, 1}
	for x, lastX := s.span(0, whole); x <= lastX; x++ {
		inSlab := s.clip(0, x, whole)
		for y, lastY := s.span(1, inSlab); y <= lastY; y++ {
			for z, lastZ := s.span(2, s.clip(1, y, inSlab)); z <= lastZ; z++ {
				if c := s.byKey[keyOf(x, y, z)]; c != nil {
					cells = append(cells, c)
				}
			}
		}
	}
	return cells
}

// estimate returns about how many cells the search would look up.
func (s *search) estimate() float64 {
	box := 1.0
	for axis := range s.low {
		first, last := s.span(axis, stretch{0, 1})
		box *= float64(max(0, last-first+1))
	}
	width := 2*s.pad/s.side + 2
	return min(box, (Distance(s.region.From, s.region.To)/s.side+width)*width*width)
}

// span returns the first and the last cell along an axis that are within pad of a stretch.
func (s *search) span(axis int, part stretch) (first, last int64) {
	start, way := s.region.From[axis], s.region.To[axis]-s.region.From[axis]
	a, b := start+part.from*way, start+part.to*way
	low, high := math.Floor((min(a, b)-s.pad)/s.side), math.Floor((max(a, b)+s.pad)/s.side)
	// The bounds apply before the conversion, since the radius may be infinite.
	return int64(max(low, float64(s.low[axis]))), int64(min(high, float64(s.high[axis])))
}

// clip returns the part of a stretch that is within pad of one layer of cells.
func (s *search) clip(axis int, layer int64, part stretch) stretch {
	start, way := s.region.From[axis], s.region.To[axis]-s.region.From[axis]
	if way == 0 {
		return part
	}
	a, b := (float64(layer)*s.side-s.pad-start)/way, (float64(layer+1)*s.side+s.pad-start)/way
	return stretch{min(max(part.from, min(a, b)), part.to), max(min(part.to, max(a, b)), part.from)}
}
