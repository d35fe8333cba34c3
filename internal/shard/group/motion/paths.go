package motion

import (
	"cmp"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

const (
	// maxGap is the most ticks between two steps of an unbroken motion. After a longer gap the entity has stood still.
	maxGap = 2
	// numbersPerStep is the length of a step in nodepb.Path.
	numbersPerStep = 7
)

// Path is how one entity has lately moved.
type Path struct {
	ID  uint64
	typ *schema.Type
	// steps is never empty, and is in the order of the ticks. low and high are the corners of a box around them.
	steps     []step
	low, high schema.Steps
	// number is the path's place in its typePaths.
	number int
}

// step is an entity's whole move in one tick.
type step struct {
	tick     int64
	from, to schema.Steps
}

type typePaths struct {
	all   []*Path
	index spatial.Index
}

// Add notes that an entity has moved in a tick. It is harmless to note a move twice, or out of order.
func (h *History) Add(id uint64, typ *schema.Type, tick int64, from, to schema.Steps) {
	if h.paths == nil {
		h.paths, h.byType = map[uint64]*Path{}, make([]typePaths, len(h.k.World.Schema.Types))
	}
	if tick > h.sweptAt+int64(h.k.World.TickRate) {
		h.sweep()
	}
	p, ofType := h.paths[id], &h.byType[typ.Index]
	if p == nil {
		p = &Path{ID: id, typ: typ, low: from, high: from, number: len(ofType.all)}
		h.paths[id], ofType.all = p, append(ofType.all, p)
		ofType.index.Append(p.ball(&h.geometry))
	}
	i, found := slices.BinarySearchFunc(p.steps, tick, func(s step, tick int64) int { return cmp.Compare(s.tick, tick) })
	if found {
		p.steps[i].to = to
	} else {
		p.steps = slices.Insert(p.steps, i, step{tick, from, to})
	}
	p.enclose(&h.geometry, from, to)
	centre, radius := p.ball(&h.geometry)
	h.byType[p.typ.Index].index.Set(p.number, centre, radius)
}

func (p *Path) enclose(geometry *schema.Geometry, a, b schema.Steps) {
	a, b = geometry.NearestSteps(p.typ, a, p.low), geometry.NearestSteps(p.typ, b, p.low)
	for axis := range a {
		p.low[axis], p.high[axis] = min(p.low[axis], a[axis], b[axis]), max(p.high[axis], a[axis], b[axis])
	}
}

// ball is a step of precision too large, which outweighs any error of rounding.
func (p *Path) ball(geometry *schema.Geometry) (centre spatial.Point, radius float64) {
	low, high := p.typ.Metres(p.low), p.typ.Metres(p.high)
	centre, radius = spatial.Between(low, high, 0.5), spatial.Distance(low, high)/2+p.typ.Precision
	if !geometry.Loops() {
		return centre, radius
	}
	for axis, period := range geometry.Periods() {
		if period > 0 && high[axis]-low[axis] >= period/2 {
			// The shortest way between two of the steps may then lead round the back, outside the box.
			radius += period / 4
		}
	}
	// A period need not be a whole number of steps, which puts another image out by up to one.
	return geometry.Wrap(centre), radius + p.typ.Precision
}

// sweep drops the steps that no longer matter, and the paths that have no others.
func (h *History) sweep() {
	h.sweptAt = h.k.World.TickAt(h.k.Now)
	oldest := h.oldestTick()
	for i := range h.byType {
		ofType := &h.byType[i]
		for number := len(ofType.all) - 1; number >= 0; number-- {
			p := ofType.all[number]
			p.steps = slices.DeleteFunc(p.steps, func(s step) bool { return s.tick < oldest })
			if len(p.steps) == 0 {
				delete(h.paths, p.ID)
				ofType.remove(number)
				continue
			}
			p.low, p.high = p.steps[0].from, p.steps[0].from
			for _, s := range p.steps {
				p.enclose(&h.geometry, s.from, s.to)
			}
			centre, radius := p.ball(&h.geometry)
			ofType.index.Set(number, centre, radius)
		}
	}
}

func (t *typePaths) remove(number int) {
	last := len(t.all) - 1
	t.all[number] = t.all[last]
	t.all[number].number = number
	t.all = slices.Delete(t.all, last, last+1)
	t.index.Remove(number)
}

// Past is the world at one moment of the last second. It holds until the next move.
type Past struct {
	history *History
	// tick has a fraction.
	tick float64
	// longestGlide is the longest step, in metres, that counts as motion and not as a jump.
	longestGlide float64
}

// At returns the world as it was at a time, or a second ago if that time is longer ago. An entity that went further than
// longestGlide in one tick is not taken to have been anywhere in between.
func (h *History) At(then time.Time, longestGlide float64) Past {
	h.Recording = true
	h.readLog()
	if oldest := h.k.Now.Add(-logic.LagWindow); then.Before(oldest) {
		then = oldest
	}
	w := h.k.World
	tick := w.TickAt(then)
	return Past{h, float64(tick) + then.Sub(w.TickStart(tick)).Seconds()*float64(w.TickRate), longestGlide}
}

// PositionOf returns where an entity was, if it has moved since. The point may be just beyond a period.
func (past Past) PositionOf(id uint64) (at spatial.Point, moved bool) {
	p := past.history.paths[id]
	if p == nil {
		return at, false
	}
	return past.positionOn(p)
}

func (past Past) positionOn(p *Path) (at spatial.Point, moved bool) {
	i := slices.IndexFunc(p.steps, func(s step) bool { return float64(s.tick) > past.tick })
	if i < 0 {
		return at, false
	}
	next := p.steps[i]
	before := step{tick: next.tick - 1, to: next.from}
	if i > 0 && next.tick-p.steps[i-1].tick <= maxGap {
		before = p.steps[i-1]
	}
	from := p.typ.Metres(before.to)
	to := past.history.geometry.Nearest(p.typ.Metres(next.to), from)
	share := (past.tick - float64(before.tick)) / float64(next.tick-before.tick)
	if share <= 0 || spatial.Distance(from, to) > past.longestGlide {
		return from, true
	}
	return spatial.Between(from, to, share), true
}

// Mover is an entity that has moved since a Past. Then is where it was, and Last where it was last known to be.
type Mover struct {
	ID         uint64
	Then, Last spatial.Point
}

// MoversIn returns the entities of a type that were in a region, and have moved since.
func (past Past) MoversIn(typ *schema.Type, region spatial.Region) (movers []Mover) {
	if past.history.byType == nil {
		return nil
	}
	ofType, geometry := &past.history.byType[typ.Index], &past.history.geometry
	var buffer [32]spatial.Match
	for _, match := range ofType.index.AppendTouchingOn(buffer[:0], geometry, region) {
		p := ofType.all[match.Number]
		at, moved := past.positionOn(p)
		if moved && region.HoldsImage(geometry, at) {
			movers = append(movers, Mover{p.ID, at, typ.Metres(p.steps[len(p.steps)-1].to)})
		}
	}
	return movers
}

// Encode returns an entity's path for a neighbour, or nil if the entity has not lately moved.
func (h *History) Encode(id uint64) *nodepb.Path {
	h.readLog()
	p := h.paths[id]
	if p == nil {
		return nil
	}
	encoded := &nodepb.Path{Id: id, Type: p.typ.StoredName()}
	var last step
	for _, s := range p.steps {
		encoded.Steps = append(encoded.Steps, s.tick-last.tick)
		for axis := range s.from {
			encoded.Steps = append(encoded.Steps, s.from[axis]-last.to[axis], s.to[axis]-s.from[axis])
		}
		last = s
	}
	return encoded
}

// Merge takes a path that a neighbour has encoded, unless only a newer version of the world has its type.
func (h *History) Merge(encoded *nodepb.Path) {
	typ, err := h.k.World.Schema.Type(encoded.GetType())
	if err != nil {
		return
	}
	var s step
	for numbers := encoded.GetSteps(); len(numbers) >= numbersPerStep; numbers = numbers[numbersPerStep:] {
		s.tick += numbers[0]
		for axis := range s.from {
			s.from[axis] = s.to[axis] + numbers[1+2*axis]
			s.to[axis] = s.from[axis] + numbers[2+2*axis]
		}
		h.Add(encoded.GetId(), typ, s.tick, s.from, s.to)
	}
}
