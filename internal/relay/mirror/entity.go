package mirror

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Header is what viewers are told, or kept from, apart from position and fields.
type Header struct {
	Owner          string
	Parent         uint64
	Teleports      uint64
	Hidden, Parked bool
}

// Entity is the newest that any group has said of an entity.
type Entity struct {
	// Slot is the listener's to use.
	Slot uint32
	At   schema.Steps
	// MovedAt is the group's time, in Unix microseconds, for At.
	MovedAt int64
	Values  []schema.Value
	Type    *schema.Type

	ID   uint64
	Name string
	Header
	Grant uint64

	// Home is the group that has the entity, or that it is on its way to.
	Home *Home
	// Span is the cells from which it is seen, unless it is attached or held by the map.
	Span space.Box
	// Removed is set once the mirror has let go of it, and Destroyed if that is why.
	Removed, Destroyed bool

	// source is the group whose deltas change it. An orphan has none.
	source                             *group
	homeIndex, sourceIndex, childIndex int
	// leftIn is the last probe that its group answered before it left, or zero if the mirror did not see it leave.
	leftIn     uint64
	generation uint64
	// lastEvent counts within the epoch of the source in which the entity last came whole.
	lastEvent, epoch uint64
	orphan           *orphan
}

// Metres returns the position.
func (e *Entity) Metres() [3]float64 { return e.Type.Metres(e.At) }

// Confirmed reports whether the mirror has all that the entity's group had done when it got a probe.
func (e *Entity) Confirmed(probe uint64) bool {
	return e.source != nil && e.source.key == e.Home.Key && e.source.confirmed >= probe
}

// inDoubt reports whether the entity may have been between groups since before a probe. All that the mirror
// has is then the word of a group that it has left, and it may since have changed or been destroyed.
func (e *Entity) inDoubt(probe uint64) bool {
	return e.leftIn < probe && (e.source == nil || e.source.key != e.Home.Key)
}

// Orphaned reports whether no group that the mirror follows has the entity.
func (e *Entity) Orphaned() bool { return e.source == nil }

// Slow reports whether the entity comes by a slow feed.
func (e *Entity) Slow() bool { return e.source != nil && e.source.slow }

// LastEvent returns the number of the newest event that the entity's state accounts for.
func (e *Entity) LastEvent() uint64 { return e.lastEvent }

func (m *Mirror) applyEntity(g *group, in *nodepb.Entity, at int64) {
	e, header := m.entities[in.GetId()], in.GetHeader()
	switch {
	case header != nil && header.GetGeneration() < m.oldestWelcome(e, in.GetId()):
		return
	case e == nil && in.GetWhole():
		m.add(g, in, at)
		return
	case e == nil, e.source != g && !in.GetWhole():
		return
	case in.GetWhole():
		if e.Slow() || g.wasSlow {
			// A slow feed leaves most events out, and by now they are stale.
			e.lastEvent = max(e.lastEvent, header.GetLastEvent())
		}
		if e.source == g && e.epoch != g.newest || header.GetGeneration() > e.generation {
			// After a crash, events are numbered by another clock, which may be behind.
			e.lastEvent = min(e.lastEvent, header.GetLastEvent())
		}
		e.epoch = g.newest
		m.adopt(g, e)
	}
	m.move(e, schema.Steps{in.GetX(), in.GetY(), in.GetZ()}, at)
	for _, field := range in.GetFields() {
		if f := e.Type.FieldByTag(field.GetTag()); f != nil {
			value, err := wire.Resolve(e.Values[f.Index], field.GetNumber(), field.GetData(), field.GetPatch())
			if err != nil {
				m.log.Error("a delta does not fit the mirror", "group", g.name, "error", err)
				m.lose(g)
			}
			m.write(e, f, value)
		}
	}
	if header != nil {
		if header.GetTeleports() != e.Teleports {
			// A jump to the same place on another map is a move too.
			e.MovedAt = at
		}
		m.applyHeader(g, e, header)
	}
	m.respan(e)
}

// oldestWelcome returns the lowest generation of an entity that is still news.
func (m *Mirror) oldestWelcome(e *Entity, id uint64) uint64 {
	floor := m.tombs.floor(id)
	if e != nil {
		return max(floor, e.generation)
	}
	return floor
}

// add leaves out a type that only a newer version of the world has.
func (m *Mirror) add(g *group, in *nodepb.Entity, at int64) {
	header := in.GetHeader()
	typ, err := m.world.Schema.Type(header.GetType())
	if err != nil {
		return
	}
	e := &Entity{
		ID: in.GetId(), Type: typ, Name: header.GetName(), At: schema.Steps{in.GetX(), in.GetY(), in.GetZ()}, MovedAt: at,
		Values: ValuesOf(typ, in), Header: headerOf(header), lastEvent: header.GetLastEvent(), epoch: g.newest,
	}
	m.entities[e.ID] = e
	m.link(e, e.Parent)
	m.adopt(g, e)
	m.listener.Added(e)
	m.applyHeader(g, e, header)
}

// ValuesOf returns the values of a whole entity's fields.
func ValuesOf(typ *schema.Type, in *nodepb.Entity) []schema.Value {
	values := typ.Defaults()
	for _, field := range in.GetFields() {
		if f := typ.FieldByTag(field.GetTag()); f != nil {
			values[f.Index] = schema.Value{N: field.GetNumber(), Data: string(field.GetData())}
		}
	}
	return values
}

func (m *Mirror) move(e *Entity, to schema.Steps, at int64) {
	if e.At != to {
		e.At, e.MovedAt = to, at
		m.listener.Moved(e)
	}
}

func (m *Mirror) write(e *Entity, field *schema.Field, value schema.Value) {
	if before := e.Values[field.Index]; before != value {
		e.Values[field.Index] = value
		m.listener.FieldChanged(e, field, before)
	}
}

// applyMoves reads the packed form of Delta.moves, and reports whether it was well formed.
func (m *Mirror) applyMoves(g *group, moves []int64, at int64) bool {
	const fixed = 5
	// Entities are all looked up first, since look-ups in a tight loop wait for memory together.
	movers := m.movers[:0]
	for len(moves) >= fixed && uint64(moves[4]) <= uint64(len(moves)-fixed)/2 {
		size := fixed + 2*moves[4]
		movers, moves = append(movers, mover{m.entities[uint64(moves[0])], moves[:size]}), moves[size:]
	}
	m.movers = slices.DeleteFunc(movers, func(v mover) bool { return v.Entity == nil || v.source != g || g.awaits(v.ID) })
	for _, v := range m.movers {
		m.move(v.Entity, schema.Steps(v.change[1:4]), at)
	}
	for _, v := range m.movers {
		for i := fixed; i < len(v.change); i += 2 {
			if field := v.Type.FieldByTag(uint64(v.change[i])); field != nil {
				m.write(v.Entity, field, schema.Value{N: v.change[i+1]})
			}
		}
		m.respan(v.Entity)
	}
	clear(m.movers)
	return len(moves) == 0
}

type mover struct {
	*Entity
	change []int64
}

func headerOf(in *nodepb.Header) Header {
	return Header{Owner: in.GetOwner(), Parent: in.GetParent(), Teleports: in.GetTeleports(), Hidden: in.GetHidden(), Parked: in.GetParked()}
}

func (m *Mirror) applyHeader(g *group, e *Entity, in *nodepb.Header) {
	header, key := headerOf(in), g.key
	if bound, err := space.ParseKey(in.GetBoundFor()); err == nil {
		key = bound
	}
	restated := header != e.Header || e.Home != nil && e.Home.Key.Map != key.Map
	if e.Parent != header.Parent {
		m.unlink(e)
		m.link(e, header.Parent)
	}
	if e.Home != nil && e.Home.Key == g.key && key != g.key {
		e.leftIn = g.confirmed
	} else if key == g.key {
		e.leftIn = 0
	}
	granted := e.Grant != in.GetGrant()
	e.Header, e.Grant, e.generation = header, in.GetGrant(), in.GetGeneration()
	if rehomed := m.rehome(e, key); rehomed || restated || granted {
		m.placed(e, restated, 0)
	}
}

func (m *Mirror) link(e *Entity, parent uint64) {
	if parent != 0 {
		e.childIndex = len(m.children[parent])
		m.children[parent] = append(m.children[parent], e)
	}
}

func (m *Mirror) unlink(e *Entity) {
	if e.Parent == 0 {
		return
	}
	siblings := swapOut(m.children[e.Parent], e.childIndex, func(moved *Entity) { moved.childIndex = e.childIndex })
	if len(siblings) > 0 {
		m.children[e.Parent] = siblings
	} else {
		delete(m.children, e.Parent)
	}
}

// placed tells of an entity and of what is attached to it, which is seen from where it is.
// Two groups' words may for a moment make a cycle, so the depth is bounded.
func (m *Mirror) placed(e *Entity, restated bool, depth int) {
	m.listener.VisibilityChanged(e, restated)
	if depth < m.world.Limits.AttachDepth {
		for _, child := range m.children[e.ID] {
			m.placed(child, false, depth+1)
		}
	}
}

func (e *Entity) span() space.Box {
	key, side := e.Home.Key, e.Home.Map.Rules.Side(0)
	if key.Kind == space.CellGrain && key.Tier == 0 && !e.Type.HasExtent() {
		return key.Cell.Around(0)
	}
	half := e.Type.Extent
	if heading := e.Type.Heading; heading != nil {
		half = space.RotatedExtent(half, heading.Float(e.Values[heading.Index]))
	}
	return space.Cover(e.Metres(), half, side)
}

// respan is for an entity whose group does not say where it is seen from.
func (m *Mirror) respan(e *Entity) {
	if e.Home.Key.Tier == 0 {
		return
	}
	if span := e.span(); span != e.Span {
		e.Span = span
		m.placed(e, false, 0)
	}
}

func (m *Mirror) applyEvent(event *nodepb.Event) {
	if e := m.entities[event.GetId()]; e != nil && event.GetNumber() > e.lastEvent {
		e.lastEvent = event.GetNumber()
		m.listener.EventOccurred(e, event)
	}
}

func (m *Mirror) applyGone(gone *nodepb.Gone) {
	e := m.entities[gone.GetId()]
	if gone.GetMovedTo() == "" {
		m.tombs.raise(m.now, gone.GetId(), forEver)
		if e != nil {
			e.Destroyed = true
			m.remove(e)
		}
		return
	}
	if e != nil && e.generation > gone.GetGeneration() {
		return
	}
	m.tombs.raise(m.now, gone.GetId(), gone.GetGeneration()+1)
	if key, err := space.ParseKey(gone.GetMovedTo()); e != nil && err == nil {
		changesMap := key.Map != e.Home.Key.Map
		if m.rehome(e, key) {
			m.placed(e, changesMap, 0)
		}
		m.abandon(e, 0)
	}
}

func (m *Mirror) remove(e *Entity) {
	m.adopt(nil, e)
	e.Home.leave(e)
	m.unlink(e)
	delete(m.entities, e.ID)
	e.Removed = true
	m.listener.Removed(e)
	m.placed(e, false, 0)
}

// adopt makes a group, or none, the source of an entity.
func (m *Mirror) adopt(g *group, e *Entity) {
	e.orphan = nil
	if e.source == g {
		return
	}
	if old := e.source; old != nil {
		old.members = swapOut(old.members, e.sourceIndex, func(moved *Entity) { moved.sourceIndex = e.sourceIndex })
	}
	if e.source = g; g != nil {
		e.sourceIndex, g.members = len(g.members), append(g.members, e)
	}
}

// swapOut takes an element out of a list in no order, and tells the one that takes its place.
func swapOut(list []*Entity, i int, moved func(*Entity)) []*Entity {
	last := len(list) - 1
	list[i] = list[last]
	moved(list[i])
	list[last] = nil
	return list[:last]
}
