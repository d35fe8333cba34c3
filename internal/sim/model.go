package sim

import (
	"fmt"
	"math"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// slack is the least ratio of two scores by which hysteresis may keep them in the wrong order.
const slack = 0.899

// model works out by brute force who should see what, once the world stands still. It shares no
// code with the gateway.
type model struct {
	world *world.World
	facts map[uint64]*fact
}

// standpoint is one view: a place, or an entity that is followed.
type standpoint struct {
	onMap  string
	point  [3]float64
	follow uint64
	cell   [3]float64
}

type sight uint8

const (
	unseen sight = iota
	beyondBuffer
	inBuffer
)

func (m *model) rules(name string) *world.Map {
	rules, _ := m.world.Map(name)
	return rules
}

func side(rules *world.Map) float64 { return rules.ChunkSize * float64(rules.GroupChunks) }

func cellAt(point [3]float64, rules *world.Map) (cell [3]float64) {
	for axis := range point {
		cell[axis] = math.Floor(point[axis] / side(rules))
	}
	return cell
}

// cellOf goes by the entity's group, which it may have strayed from by the border margin.
func (m *model) cellOf(f *fact) [3]float64 {
	if f.group.Kind != space.CellGrain || f.typ.HasExtent() || f.header.GetParent() != 0 {
		return cellAt(f.metres(), m.rules(f.group.Map))
	}
	return [3]float64{float64(f.group.Cell[0]), float64(f.group.Cell[1]), float64(f.group.Cell[2])}
}

// misplaced returns why an entity cannot stay in its group, or nil.
func (m *model) misplaced(f *fact) error {
	rules, parent := m.rules(f.group.Map), f.header.GetParent()
	switch {
	case f.travelling:
		return fmt.Errorf("%x is still on its way to %v", f.id, f.group)
	case f.header.GetPriorAttachment() != nil:
		return fmt.Errorf("%x is still on its way back to its parent", f.id)
	case parent != 0 && (m.facts[parent] == nil || m.facts[parent].group != f.group):
		return fmt.Errorf("%x is in %v, and its parent %x is not", f.id, f.group, parent)
	case parent != 0:
		return nil
	case (f.typ.Relevancy == schema.Spatial) != (f.group.Kind == space.CellGrain), f.group.Tier != rules.Tier(f.typ):
		return fmt.Errorf("%x, a %s, is in %v", f.id, f.typ.Name, f.group)
	}
	width, margin := side(rules)*float64(int(1)<<f.group.Tier), rules.BorderMargin+1e-6
	for axis, metres := range f.metres() {
		low := float64(f.group.Cell[axis]) * width
		if f.group.Kind == space.CellGrain && (metres < low-margin || metres > low+width+margin) {
			return fmt.Errorf("%x is at %v, outside its group %v", f.id, f.metres(), f.group)
		}
	}
	return nil
}

// standpoints returns the places from which a witness sees.
func (m *model) standpoints(w *witness) []standpoint {
	var out []standpoint
	for _, name := range sortedKeys(w.views) {
		s := w.views[name]
		if f := m.facts[s.follow]; f != nil {
			out = append(out, standpoint{f.group.Map, f.metres(), f.id, m.cellOf(f)})
		} else if s.follow == 0 {
			out = append(out, standpoint{s.onMap, s.point, 0, cellAt(s.point, m.rules(s.onMap))})
		}
	}
	return out
}

func (m *model) root(f *fact) *fact {
	for m.facts[f.header.GetParent()] != nil {
		f = m.facts[f.header.GetParent()]
	}
	return f
}

func (m *model) concealed(w *witness, f *fact) bool {
	if w.isServer() || f.header.GetOwner() == w.user {
		return f.header.GetParked()
	}
	for ; f != nil; f = m.facts[f.header.GetParent()] {
		private := f.header.GetHidden() || f.typ.Relevancy == schema.OwnerOnly
		if f.header.GetParked() || private && f.header.GetOwner() != w.user {
			return true
		}
	}
	return false
}

// cells returns the corners of the cells from which a loose entity is seen.
func (m *model) cells(f *fact) (low, high [3]float64) {
	if !f.typ.HasExtent() {
		return m.cellOf(f), m.cellOf(f)
	}
	half := f.typ.Extent
	if heading := f.typ.Heading; heading != nil {
		sin, cos := math.Sincos(heading.Float(f.values[heading.Index]) * math.Pi / 180)
		half[0], half[1] = math.Abs(cos*half[0])+math.Abs(sin*half[1]), math.Abs(sin*half[0])+math.Abs(cos*half[1])
	}
	for axis, metres := range f.metres() {
		low[axis], high[axis] = metres-half[axis], metres+half[axis]
	}
	return cellAt(low, m.rules(f.group.Map)), cellAt(high, m.rules(f.group.Map))
}

func (m *model) sightFrom(s standpoint, w *witness, f *fact) sight {
	if s.onMap != f.group.Map || m.concealed(w, f) {
		return unseen
	}
	rules, root := m.rules(s.onMap), m.root(f)
	low, high := m.cells(root)
	near := true
	for axis, cell := range s.cell {
		near = near && low[axis] <= cell+float64(rules.Buffer) && high[axis] >= cell-float64(rules.Buffer)
	}
	switch {
	case near, root.typ.Relevancy != schema.Spatial, s.follow == f.id && f.header.GetOwner() == w.user:
		return inBuffer
	case rules.WholeBackground:
		return beyondBuffer
	default:
		return unseen
	}
}

// seen returns all that a witness should hold.
func (m *model) seen(w *witness) map[uint64]sight {
	seen := map[uint64]sight{}
	for _, s := range m.standpoints(w) {
		for id, f := range m.facts {
			if sight := m.sightFrom(s, w, f); sight > seen[id] {
				seen[id] = sight
			}
		}
	}
	return seen
}

func ranked(f *fact) bool {
	return f.typ.Relevancy == schema.Spatial && f.typ.MinLevel != schema.Foreground
}

// levels returns the best and the worst level at which hysteresis allows a witness to hold an entity.
func (m *model) levels(w *witness, seen map[uint64]sight, f *fact) (best, worst schema.Level) {
	switch {
	case w.isServer() || f.header.GetOwner() == w.user || !ranked(f):
		return schema.Foreground, schema.Foreground
	case seen[f.id] == beyondBuffer:
		return f.typ.MinLevel, f.typ.MinLevel
	}
	from := m.standpoints(w)[0]
	score := func(f *fact) float64 {
		at := f.metres()
		return math.Hypot(math.Hypot(at[0]-from.point[0], at[1]-from.point[1]), at[2]-from.point[2]) / f.typ.Priority
	}
	// What is held at its minimum takes no place in the midground, so it may not count there.
	var surelyAhead, surelyCounted, maybeAhead int
	for id, sight := range seen {
		other := m.facts[id]
		if other == f || sight != inBuffer || !ranked(other) {
			continue
		}
		if slack*score(other) <= score(f) {
			maybeAhead++
		}
		if score(other) < slack*score(f) {
			if surelyAhead++; other.typ.MinLevel == schema.Background {
				surelyCounted++
			}
		}
	}
	counts := m.rules(from.onMap).Levels
	levelBehind := func(ahead, counted int) schema.Level {
		switch front := counts[schema.Foreground].Count; {
		case ahead < front:
			return schema.Foreground
		case counted < front+counts[schema.Midground].Count:
			return schema.Midground
		default:
			return f.typ.MinLevel
		}
	}
	return levelBehind(surelyAhead, surelyCounted), levelBehind(maybeAhead, maybeAhead)
}

// compare returns the first way in which a witness's replica differs from the model, or nil.
func (m *model) compare(w *witness) error {
	if !w.Replica.Synced() {
		return fmt.Errorf("%s is not synced", w.user)
	}
	seen := m.seen(w)
	for _, id := range sortedKeys(w.held) {
		if seen[id] == unseen {
			return fmt.Errorf("%s holds %x, a %s, and should not", w.user, id, w.held[id].Type.Name)
		}
	}
	for _, id := range sortedKeys(seen) {
		f, e := m.facts[id], w.Replica.Entity(id)
		if e == nil || w.held[id] != e {
			return fmt.Errorf("%s lacks %x, a %s in %v", w.user, id, f.typ.Name, f.group)
		}
		if err := m.compareEntity(w, seen, f, e); err != nil {
			return fmt.Errorf("%s holds %x, a %s in %v, with %w", w.user, id, f.typ.Name, f.group, err)
		}
	}
	return nil
}

func (m *model) compareEntity(w *witness, seen map[uint64]sight, f *fact, e *replica.Entity) error {
	parent := f.header.GetParent()
	if seen[parent] == unseen {
		parent = 0
	}
	switch best, worst := m.levels(w, seen, f); {
	case e.Type.Name != f.typ.Name || e.Name != f.header.GetName() || e.Map != f.group.Map || e.Owner != f.header.GetOwner() || e.Parent != parent:
		return fmt.Errorf("the name %q and the header %+v, not %v", e.Name, e.Header, f.header)
	case e.At != f.at:
		return fmt.Errorf("the position %v, not %v", e.At, f.at)
	case e.Level < best || e.Level > worst:
		return fmt.Errorf("the level %v, not from %v to %v", e.Level, best, worst)
	}
	for _, field := range f.typ.Fields {
		allowed, near := w.mayRead(field, f.header.GetOwner()), field.Level >= e.Level
		theirs, err := e.Type.Field(field.Name)
		if err != nil {
			return err
		}
		want, got := f.values[field.Index], e.Values[theirs.Index]
		if !allowed || !near {
			want = field.Default
		}
		if held := e.Held[theirs.Index]; allowed && near && !held || !allowed && held {
			return fmt.Errorf("%s held: %v, at the level %v", field.Name, held, e.Level)
		}
		if keepsLast := allowed && !near && !field.Resets; got != want && !keepsLast {
			return fmt.Errorf("%s = %+v, not %+v, at the level %v", field.Name, got, want, e.Level)
		}
	}
	return nil
}

// differences compares the groups and every witness with the model.
func (m *model) differences(witnesses []*witness) error {
	for _, id := range sortedKeys(m.facts) {
		if err := m.misplaced(m.facts[id]); err != nil {
			return err
		}
	}
	for _, w := range witnesses {
		if err := m.compare(w); err != nil {
			return err
		}
	}
	return nil
}
