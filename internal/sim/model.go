package sim

import (
	"fmt"
	"math"
	"slices"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// slack allows for hysteresis: two entities may be ranked in either order unless one's score is below this share of the other's.
const slack = 0.899

// model works out by brute force who should see what, once the world stands still. It shares no
// code with the gateway.
type model struct {
	world    *world.World
	entities map[uint64]*entity
}

// viewpoint is one view: a place, or an entity that is followed.
type viewpoint struct {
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
func (m *model) cellOf(ent *entity) [3]float64 {
	if ent.group.Kind != space.CellGrain || ent.typ.HasExtent() || ent.header.GetParent() != 0 {
		return cellAt(ent.metres(), m.rules(ent.group.Map))
	}
	return [3]float64{float64(ent.group.Cell[0]), float64(ent.group.Cell[1]), float64(ent.group.Cell[2])}
}

// misplaced returns why an entity cannot stay in its group, or nil.
func (m *model) misplaced(ent *entity) error {
	rules, parent := m.rules(ent.group.Map), ent.header.GetParent()
	switch {
	case ent.travelling:
		return fmt.Errorf("%x is still on its way to %v", ent.id, ent.group)
	case ent.header.GetPriorAttachment() != nil:
		return fmt.Errorf("%x is still on its way back to its parent", ent.id)
	case parent != 0 && (m.entities[parent] == nil || m.entities[parent].group != ent.group):
		return fmt.Errorf("%x is in %v, and its parent %x is not", ent.id, ent.group, parent)
	case parent != 0:
		return unwrapped(rules, ent)
	case (ent.typ.Relevancy == schema.Spatial) != (ent.group.Kind == space.CellGrain), ent.group.Tier != rules.Tier(ent.typ):
		return fmt.Errorf("%x, a %s, is in %v", ent.id, ent.typ.Name, ent.group)
	}
	width, margin := side(rules)*float64(int(1)<<ent.group.Tier), rules.BorderMargin+1e-6
	for axis, metres := range ent.metres() {
		low := float64(ent.group.Cell[axis]) * width
		if ent.group.Kind == space.CellGrain && !meets(rules, axis, metres, metres, low-margin, low+width+margin) {
			return fmt.Errorf("%x is at %v, outside its group %v", ent.id, ent.metres(), ent.group)
		}
	}
	return unwrapped(rules, ent)
}

// viewpoints returns the places from which a witness sees.
func (m *model) viewpoints(w *witness) []viewpoint {
	var out []viewpoint
	for _, name := range sortedKeys(w.views) {
		s := w.views[name]
		if ent := m.entities[s.follow]; ent != nil {
			out = append(out, viewpoint{ent.group.Map, ent.metres(), ent.id, m.cellOf(ent)})
		} else if s.follow == 0 {
			out = append(out, viewpoint{s.onMap, s.point, 0, cellAt(s.point, m.rules(s.onMap))})
		}
	}
	return out
}

func (m *model) root(ent *entity) *entity {
	for m.entities[ent.header.GetParent()] != nil {
		ent = m.entities[ent.header.GetParent()]
	}
	return ent
}

// teamsOf returns those of an entity's teams that a witness may know of.
func teamsOf(w *witness, ent *entity) []string {
	return slices.DeleteFunc(slices.Clone(ent.header.GetTeams()), func(team string) bool { return !w.isServer() && !slices.Contains(w.teams, team) })
}

// sharesKind reports whether a witness is in one of an entity's teams whose kind has some option.
func (m *model) sharesKind(w *witness, ent *entity, has func(world.TeamKind) bool) bool {
	return slices.ContainsFunc(ent.header.GetTeams(), func(team string) bool { return slices.Contains(w.teams, team) && has(m.world.KindOfTeam(team)) })
}

func (m *model) sightFromAnywhere(w *witness, ent *entity) sight {
	switch {
	case m.concealed(w, ent):
		return unseen
	case ent.typ.Relevancy == schema.WholeWorld:
		return inBuffer
	case m.sharesKind(w, ent, func(kind world.TeamKind) bool { return kind.Anywhere }):
		return beyondBuffer
	default:
		return unseen
	}
}

func (m *model) concealed(w *witness, ent *entity) bool {
	if w.isServer() || ent.header.GetOwner() == w.user {
		return ent.header.GetParked()
	}
	for ; ent != nil; ent = m.entities[ent.header.GetParent()] {
		private := ent.header.GetHidden() || ent.typ.Relevancy == schema.OwnerOnly
		shown := ent.typ.Relevancy != schema.OwnerOnly && m.sharesKind(w, ent, func(kind world.TeamKind) bool { return kind.SeesHidden })
		if ent.header.GetParked() || private && !shown && ent.header.GetOwner() != w.user {
			return true
		}
	}
	return false
}

// cells returns the corners of the cells from which a loose entity is seen.
func (m *model) cells(ent *entity) (low, high [3]float64) {
	if !ent.typ.HasExtent() {
		return m.cellOf(ent), m.cellOf(ent)
	}
	half := ent.typ.Extent
	if heading := ent.typ.Heading; heading != nil {
		sin, cos := math.Sincos(heading.Float(ent.values[heading.Index]) * math.Pi / 180)
		half[0], half[1] = math.Abs(cos*half[0])+math.Abs(sin*half[1]), math.Abs(sin*half[0])+math.Abs(cos*half[1])
	}
	for axis, metres := range ent.metres() {
		low[axis], high[axis] = metres-half[axis], metres+half[axis]
	}
	return cellAt(low, m.rules(ent.group.Map)), cellAt(high, m.rules(ent.group.Map))
}

func (m *model) sightFrom(s viewpoint, w *witness, ent *entity) sight {
	if s.onMap != ent.group.Map || m.concealed(w, ent) {
		return unseen
	}
	rules, root := m.rules(s.onMap), m.root(ent)
	low, high := m.cells(root)
	near := true
	for axis, cell := range s.cell {
		width, buffer := side(rules), float64(rules.Buffer)
		near = near && meets(rules, axis, low[axis]*width, high[axis]*width, (cell-buffer)*width, (cell+buffer)*width)
	}
	switch {
	case near, root.typ.Relevancy != schema.Spatial, s.follow == ent.id && ent.header.GetOwner() == w.user:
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
	for id, ent := range m.entities {
		if sight := m.sightFromAnywhere(w, ent); sight != unseen {
			seen[id] = sight
		}
	}
	for _, s := range m.viewpoints(w) {
		for id, ent := range m.entities {
			if sight := m.sightFrom(s, w, ent); sight > seen[id] {
				seen[id] = sight
			}
		}
	}
	return seen
}

func ranked(ent *entity) bool {
	return ent.typ.Relevancy == schema.Spatial && ent.typ.MinLevel != schema.Foreground
}

// takesNoPlace is true of an entity that is concealed from anyone, in a world with teams.
func (m *model) takesNoPlace(ent *entity) bool {
	for ; ent != nil && ent.typ.HasTeams; ent = m.entities[ent.header.GetParent()] {
		if ent.header.GetHidden() || ent.header.GetParked() || ent.typ.Relevancy == schema.OwnerOnly {
			return true
		}
	}
	return false
}

// levels returns the best and the worst level at which hysteresis allows a witness to hold an entity.
func (m *model) levels(w *witness, seen map[uint64]sight, ent *entity) (best, worst schema.Level) {
	switch {
	case w.isServer() || ent.header.GetOwner() == w.user || !ranked(ent):
		return schema.Foreground, schema.Foreground
	case seen[ent.id] == beyondBuffer:
		return ent.typ.MinLevel, ent.typ.MinLevel
	}
	from := m.viewpoints(w)[0]
	score := func(ent *entity) float64 {
		return distance(m.rules(from.onMap), from.point, ent.metres()) / ent.typ.Priority
	}
	// What is held at its minimum takes no place in the midground, so it may not count there.
	var surelyAhead, surelyCounted, maybeAhead int
	for id, sight := range seen {
		other := m.entities[id]
		if other == ent || sight != inBuffer || !ranked(other) || m.takesNoPlace(other) {
			continue
		}
		if slack*score(other) <= score(ent) {
			maybeAhead++
		}
		if score(other) < slack*score(ent) {
			surelyAhead++
			if other.typ.MinLevel == schema.Background {
				surelyCounted++
			}
		}
	}
	if m.takesNoPlace(ent) {
		// It also fits into a level that the others just fill.
		surelyAhead, surelyCounted = surelyAhead-1, surelyCounted-1
	}
	counts := m.rules(from.onMap).Levels
	levelBehind := func(ahead, counted int) schema.Level {
		switch front := counts[schema.Foreground].Count; {
		case ahead < front:
			return schema.Foreground
		case counted < front+counts[schema.Midground].Count:
			return schema.Midground
		default:
			return ent.typ.MinLevel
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
		ent, e := m.entities[id], w.Replica.Entity(id)
		if e == nil || w.held[id] != e {
			return fmt.Errorf("%s lacks %x, a %s in %v", w.user, id, ent.typ.Name, ent.group)
		}
		if err := m.compareEntity(w, seen, ent, e); err != nil {
			return fmt.Errorf("%s holds %x, a %s in %v, with %w", w.user, id, ent.typ.Name, ent.group, err)
		}
	}
	return nil
}

func (m *model) compareEntity(w *witness, seen map[uint64]sight, ent *entity, e *replica.Entity) error {
	parent := ent.header.GetParent()
	if seen[parent] == unseen {
		parent = 0
	}
	teams := schema.TeamsOf(teamsOf(w, ent))
	switch best, worst := m.levels(w, seen, ent); {
	case e.Teams != teams:
		return fmt.Errorf("the teams %q, not %q", e.Teams, teams)
	case e.Type.Name != ent.typ.Name || e.Name != ent.header.GetName() || e.Map != ent.group.Map || e.Owner != ent.header.GetOwner() || e.Parent != parent:
		return fmt.Errorf("the name %q and the header %+v, not %v", e.Name, e.Header, ent.header)
	case e.At != ent.at:
		return fmt.Errorf("the position %v, not %v", e.At, ent.at)
	case e.Level < best || e.Level > worst:
		return fmt.Errorf("the level %v, not from %v to %v", e.Level, best, worst)
	}
	for _, field := range ent.typ.Fields {
		allowed, near := w.mayRead(field, ent.header.GetOwner(), teams), field.Level >= e.Level
		theirs, err := e.Type.Field(field.Name)
		if err != nil {
			return err
		}
		want, got := ent.values[field.Index], e.Values[theirs.Index]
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
	for _, id := range sortedKeys(m.entities) {
		if err := m.misplaced(m.entities[id]); err != nil {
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
