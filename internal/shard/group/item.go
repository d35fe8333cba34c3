package group

import (
	"iter"
	"runtime"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// array is the fast array of one entity type: dense, in no order.
type array struct {
	typ   *schema.Type
	items []*item
	rules *logic.TypeRules
	// awake is the entities that systems run for. It is empty if the type has none.
	awake []*item
	// foreign is set for a type that only a newer version of the world has. Its entities are kept
	// and published as they came.
	foreign bool
}

// item is an entity.
type item struct {
	id    uint64
	array *array
	at    schema.Steps

	values []schema.Value
	// changed has, for each field, the bit of every tracker that has yet to send it.
	changed []trackerBit

	name, owner string
	marks       []mark
	more        *extra

	bookkeeping
	generation, revision, teleports, grant uint32

	spawned, hidden, asleep, parked bool
	// tracked is set for a transient entity whose existence is stored.
	tracked bool
}

// bookkeeping is an entity's place in the group's lists, which is no part of its state.
type bookkeeping struct {
	// index is its place in its array, and awakeIndex one more than that among the awake, or zero.
	index, awakeIndex int32
	// A tracker's bit in listed means that the item is on its list, in fresh that it has never sent
	// the item, and in headerChanged that it must send the header.
	listed, fresh, headerChanged trackerBit
	// gone items have been destroyed or handed over. They linger on trackers' lists alone.
	gone bool
}

// extra is what most entities never need.
type extra struct {
	parent   uint64
	children []*item
	// offset is from the parent, in metres along the parent's own axes, and turn in degrees.
	offset [3]float64
	turn   float64
	// berth and fences are replaced and never changed, so headers may share them.
	berth  *nodepb.PriorAttachment
	fences []*nodepb.Fence

	// lastEvent is the number of the newest event, and arrivalEvent what it was on arrival.
	lastEvent, arrivalEvent uint64
	travelledBy             int64
	boundFor                string
	plans                   *nodepb.LogicState
	// destination is the map to which a rule has sent the entity, until the entity leaves.
	destination      string
	awaitsSpawnHooks bool
	// foreign holds the fields that only a newer version of the world has.
	foreign []*nodepb.Field
}

// noExtra is never written.
var noExtra extra

func (it *item) typ() *schema.Type { return it.array.typ }

// peek returns the extras for reading.
func (it *item) peek() *extra {
	if it.more == nil {
		return &noExtra
	}
	return it.more
}

// extra returns the extras for writing.
func (it *item) extra() *extra {
	if it.more == nil {
		it.more = &extra{}
	}
	return it.more
}

func (it *item) metres() [3]float64 { return it.typ().Metres(it.at) }

func (it *item) heading() float64 {
	if field := it.typ().Heading; field != nil {
		return field.Float(it.values[field.Index])
	}
	return 0
}

// tree appends the item and everything attached to it, parents first.
func (it *item) tree(out []*item) []*item {
	out = append(out, it)
	for _, child := range it.peek().children {
		out = child.tree(out)
	}
	return out
}

func (g *Group) arrayOf(typeName string) *array {
	if i := slices.IndexFunc(g.arrays, func(a *array) bool { return a.typ.Name == typeName }); i >= 0 {
		return g.arrays[i]
	}
	typ, err := g.k.World.Schema.Type(typeName)
	if err != nil {
		g.arrays = append(g.arrays, &array{typ: &schema.Type{Name: typeName, Precision: 1}, rules: &logic.TypeRules{}, foreign: true})
	} else {
		g.arrays = append(g.arrays, &array{typ: typ, rules: g.k.World.Logic.Of(typ)})
	}
	return g.arrays[len(g.arrays)-1]
}

// newItem returns an entity with default values that is not yet in the group.
func (g *Group) newItem(id uint64, typeName string) *item {
	a := g.arrayOf(typeName)
	return &item{id: id, array: a, values: a.typ.Defaults(), changed: make([]trackerBit, len(a.typ.Fields)), grant: 1}
}

func (g *Group) insert(it *item) {
	g.index(it)
	delete(g.handOvers.traces, it.id)
	it.fresh = g.tracked
	g.touch(it)
	if g.undo.depth > 0 {
		g.onUndo(func() {
			g.unindex(it)
			g.untrack(it)
		})
	}
}

func (g *Group) remove(it *item) {
	g.unindex(it)
	g.onUndo(func() {
		g.index(it)
		g.enlist(it)
		g.queueTimers(it)
	})
	if g.tracked != 0 && !it.typ().Transient {
		g.unsaved.changes++
		g.k.Defer(func() { g.unsaved.removed = append(g.unsaved.removed, it.id) })
		g.k.Touch()
	}
}

func (g *Group) index(it *item) {
	it.index = int32(len(it.array.items))
	it.array.items = append(it.array.items, it)
	g.byID[it.id] = it
	if g.ordered != nil {
		g.ordered.ReplaceOrInsert(it.id)
	}
	it.gone = false
}

func (g *Group) unindex(it *item) {
	items := it.array.items
	last := items[len(items)-1]
	items[it.index], last.index = last, it.index
	items[len(items)-1] = nil
	it.array.items = items[:len(items)-1]
	delete(g.byID, it.id)
	if g.ordered != nil {
		g.ordered.Delete(it.id)
	}
	it.gone = true
	g.enlist(it)
}

func (g *Group) items() iter.Seq[*item] {
	return func(yield func(*item) bool) {
		for _, a := range g.arrays {
			for _, it := range a.items {
				if !yield(it) {
					return
				}
			}
		}
	}
}

func (g *Group) holdsTransients() bool {
	return slices.ContainsFunc(g.arrays, func(a *array) bool { return a.typ.Transient && len(a.items) > 0 })
}

// warm brings items into the processor's cache. Loads in a tight loop wait for memory together, where
// those of one rule after another would each wait alone.
func warm(items []*item) {
	var sum int64
	for _, it := range items {
		if sum += int64(it.id) + int64(it.awakeIndex); len(it.values) > 0 {
			sum += it.values[0].N + int64(it.changed[0])
		}
	}
	runtime.KeepAlive(sum)
}
