package group

import (
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// readingLasts is how long a neighbour is followed after game logic last looked into it.
	readingLasts = 5 * time.Second
	// maxReach bounds how many groups away from its own centre a query looks.
	maxReach = 2
)

// mirrored is a neighbour's entity as a logic.Entity.
type mirrored struct{ e *mirror.Entity }

func (m mirrored) ID() uint64                             { return m.e.ID }
func (m mirrored) Type() *schema.Type                     { return m.e.Type }
func (m mirrored) Name() string                           { return m.e.Name }
func (m mirrored) Owner() string                          { return m.e.Owner }
func (m mirrored) Parent() uint64                         { return m.e.Parent }
func (m mirrored) Metres() [3]float64                     { return m.e.Metres() }
func (m mirrored) Value(field *schema.Field) schema.Value { return m.e.Values[field.Index] }
func (m mirrored) Hidden() bool                           { return m.e.Hidden }
func (m mirrored) Local() bool                            { return false }

// neighbours mirrors the groups that game logic looks into, just as a gateway does for its viewers.
// A group whose logic never looks across a border follows none.
type neighbours struct {
	mirror *mirror.Mirror
	on     *mirror.Map
	// wanted has when each group was last looked into.
	wanted map[space.Key]time.Time
	// byType is indexed as the schema's types are. An entity's Slot is its place in its list.
	byType  [][]*mirror.Entity
	readAt  time.Time
	sweepAt time.Time
	tiers   []tier
}

func (n *neighbours) Added(e *mirror.Entity) {
	list := &n.byType[e.Type.Index]
	e.Slot, *list = uint32(len(*list)), append(*list, e)
}

func (n *neighbours) Removed(e *mirror.Entity) {
	list := n.byType[e.Type.Index]
	last := list[len(list)-1]
	list[e.Slot], last.Slot = last, e.Slot
	list[len(list)-1] = nil
	n.byType[e.Type.Index] = list[:len(list)-1]
}

func (*neighbours) Moved(*mirror.Entity)                                     {}
func (*neighbours) FieldChanged(*mirror.Entity, *schema.Field, schema.Value) {}
func (*neighbours) VisibilityChanged(*mirror.Entity, bool)                   {}
func (*neighbours) EventOccurred(*mirror.Entity, *nodepb.Event)              {}

func (n *neighbours) entity(id uint64) *mirror.Entity {
	if n.mirror == nil {
		return nil
	}
	return n.mirror.Entity(id)
}

// beside reports whether a mirrored entity is on this map and in another group.
func (g *Group) beside(e *mirror.Entity) bool {
	return e != nil && e.Home.Key.Map == g.k.Key.Map && e.Home.Key != g.k.Key && g.byID[e.ID] == nil && !e.Parked
}

func (g *Group) findNeighbour(id uint64) logic.Entity {
	if e := g.play.neighbours.entity(id); g.beside(e) {
		return mirrored{e}
	}
	return nil
}

// tier is a size of group in which the world's types can be.
type tier struct {
	tier uint8
	// reach is how far outside such a group an entity can be: astray, or attached to something large.
	reach float64
	// lastBox spares a run of queries over the same cells from going through them again.
	lastBox space.Box
	lastAt  time.Time
}

func (g *Group) tiers() []tier {
	n := &g.play.neighbours
	if n.tiers != nil {
		return n.tiers
	}
	for _, typ := range g.k.World.Schema.Types {
		if typ.Relevancy != schema.Spatial {
			continue
		}
		i := slices.IndexFunc(n.tiers, func(t tier) bool { return t.tier == g.rules.Tier(typ) })
		if i < 0 {
			i, n.tiers = len(n.tiers), append(n.tiers, tier{tier: g.rules.Tier(typ)})
		}
		n.tiers[i].reach = max(n.tiers[i].reach, g.rules.BorderMargin+max(math.Hypot(typ.Extent[0], typ.Extent[1]), typ.Extent[2]))
	}
	return n.tiers
}

// read follows the groups in which entities of a type may be within a radius. That is in every tier,
// since a passenger is in the group of its ship.
func (g *Group) read(typ *schema.Type, centre [3]float64, radius float64) {
	if typ.Relevancy != schema.Spatial {
		if g.k.Key.Kind != space.MapGrain {
			g.followMap()
		}
		return
	}
	n, tiers := &g.play.neighbours, g.tiers()
	for i := range tiers {
		t := &tiers[i]
		side := g.rules.Side(t.tier)
		reach := min(radius+t.reach, maxReach*side)
		box := space.Cover(centre, [3]float64{reach, reach, reach}, side)
		if box == t.lastBox && t.lastAt.Equal(g.k.Now) {
			continue
		}
		t.lastBox, t.lastAt = box, g.k.Now
		for cell := range box.Cells() {
			key := space.Key{Kind: space.CellGrain, Map: g.k.Key.Map, Tier: t.tier, Cell: cell}
			if key == g.k.Key {
				continue
			}
			g.followMap()
			if _, followed := n.wanted[key]; !followed {
				n.on.WantGroup(key, 1)
			}
			n.wanted[key] = g.k.Now
		}
	}
}

// followMap starts or keeps the mirror, which learns from the map which cells are occupied.
func (g *Group) followMap() {
	n := &g.play.neighbours
	if n.mirror == nil {
		n.wanted, n.byType = map[space.Key]time.Time{}, make([][]*mirror.Entity, len(g.k.World.Schema.Types))
		n.mirror = mirror.New(g.k.World, n, g.k.Log)
		n.mirror.NearOnly = true
		n.mirror.SetTime(g.k.Now)
		n.on = n.mirror.Watch(g.k.Key.Map)
	}
	n.mirror.SetTime(g.k.Now)
	n.readAt = g.k.Now
}

// Within implements logic.Scope.
func (s *scope) Within(typ *schema.Type, centre [3]float64, radius float64, then time.Time) iter.Seq2[logic.Entity, [3]float64] {
	return func(yield func(logic.Entity, [3]float64) bool) {
		g := (*Group)(s)
		if schema.CheckPosition(centre) != nil || !(radius >= 0) {
			return
		}
		if s.Map() != g.k.Key.Map {
			panic(errLooksAbroad)
		}
		g.read(typ, centre, radius)
		placeOf := func(id uint64, at [3]float64) (_ [3]float64, near bool) {
			if !then.IsZero() {
				at = g.play.trails.at(id, max(then.UnixMicro(), g.k.Now.Add(-logic.LagWindow).UnixMicro()), at)
			}
			x, y, z := at[0]-centre[0], at[1]-centre[1], at[2]-centre[2]
			return at, x*x+y*y+z*z <= radius*radius
		}
		// The caller's loop may spawn and destroy, which reorders the array. So find all before yielding any.
		var room [32]*item
		found := room[:0]
		for _, it := range slices.Backward(g.arrayOf(typ.Name).items) {
			if _, near := placeOf(it.id, it.metres()); near {
				found = append(found, it)
			}
		}
		for _, it := range found {
			at, near := placeOf(it.id, it.metres())
			if near && !it.gone && !it.parked && !g.abroad(it) && !yield((*local)(it), at) {
				return
			}
		}
		for e := range g.neighboursOf(typ) {
			at, near := placeOf(e.ID, e.Metres())
			if near && !yield(mirrored{e}, at) {
				return
			}
		}
	}
}

func (g *Group) neighboursOf(typ *schema.Type) iter.Seq[*mirror.Entity] {
	return func(yield func(*mirror.Entity) bool) {
		if n := &g.play.neighbours; n.mirror != nil {
			for _, e := range n.byType[typ.Index] {
				if g.beside(e) && !yield(e) {
					return
				}
			}
		}
	}
}

func (g *Group) hearNeighbour(from string, delta *nodepb.Delta) {
	if m := g.play.neighbours.mirror; m != nil {
		m.SetTime(g.k.Now)
		m.Receive(from, delta)
	}
}

func (g *Group) advanceNeighbours() time.Time {
	n := &g.play.neighbours
	if n.mirror == nil {
		return time.Time{}
	}
	if g.k.Now.Sub(n.readAt) > readingLasts {
		*n = neighbours{}
		return time.Time{}
	}
	n.mirror.SetTime(g.k.Now)
	if !g.k.Now.Before(n.sweepAt) {
		n.sweepAt = g.k.Now.Add(time.Second)
		maps.DeleteFunc(n.wanted, func(key space.Key, at time.Time) bool {
			stale := g.k.Now.Sub(at) > readingLasts
			if stale {
				n.on.WantGroup(key, -1)
			}
			return stale
		})
	}
	wakeAt := n.mirror.Advance()
	for _, envelope := range n.mirror.Send {
		g.k.SendNow(envelope)
	}
	n.mirror.Send, n.mirror.Subscriptions = nil, nil
	return wakeAt
}
