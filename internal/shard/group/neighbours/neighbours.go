// Package neighbours lets a group's game logic look across its borders, and back in time. It mirrors the groups
// that the logic looks into, just as a gateway does for its viewers, and changes no entity.
// A group whose logic never looks across a border follows no other group.
package neighbours

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// followLasts is how long a neighbour is followed after game logic last looked into it.
	followLasts = 5 * time.Second
	// maxReach bounds how many groups away from its own centre a query looks.
	maxReach = 2
)

// Watcher is a group's view of the groups around it.
type Watcher struct {
	k     *grain.Kernel
	store *entity.Store
	tiers []tier
	// following is nil while no group is followed.
	following *following
	// history goes by id, so it outlasts a hand-over between this group and a neighbour.
	history map[uint64]*path
}

// tier is a size of cell in which the world's types can be.
type tier struct {
	tier uint8
	// reach is how far outside such a cell an entity of it can be: within the border margin, or attached to something large.
	reach float64
	// lastBox spares a run of queries over the same cells from going through them again.
	lastBox space.Box
	lastAt  time.Time
}

// following is the mirror, and the observer that lists its entities by type.
type following struct {
	mirror *mirror.Mirror
	onMap  *mirror.Map
	// wanted has when each group was last looked into, and wantedAt when any was.
	wanted            map[space.Key]time.Time
	wantedAt, sweepAt time.Time
	// byType is indexed as the schema's types are. An entity's Slot is its place in its list.
	byType [][]*mirror.Entity
}

func (f *following) Added(e *mirror.Entity) {
	list := f.byType[e.Type.Index]
	e.Slot = uint32(len(list))
	f.byType[e.Type.Index] = append(list, e)
}

func (f *following) Removed(e *mirror.Entity) {
	list := f.byType[e.Type.Index]
	last := list[len(list)-1]
	list[e.Slot], last.Slot = last, e.Slot
	f.byType[e.Type.Index] = slices.Delete(list, len(list)-1, len(list))
}

func (*following) Moved(*mirror.Entity)                                     {}
func (*following) FieldChanged(*mirror.Entity, *schema.Field, schema.Value) {}
func (*following) VisibilityChanged(*mirror.Entity, bool)                   {}
func (*following) EventOccurred(*mirror.Entity, *nodepb.Event)              {}

func New(k *grain.Kernel, store *entity.Store) *Watcher {
	return &Watcher{k: k, store: store, history: map[uint64]*path{}}
}

// GroupOf returns the group that has an entity as far as is known here, or "".
func (w *Watcher) GroupOf(id uint64) string {
	if w.store.Get(id) != nil {
		return w.k.Name
	}
	if e := w.mirrored(id); e != nil {
		return e.Home.Name
	}
	return ""
}

// Find returns a neighbour's entity, or nil.
func (w *Watcher) Find(id uint64) *mirror.Entity {
	if e := w.mirrored(id); e != nil && w.visible(e) {
		return e
	}
	return nil
}

// OfType yields the neighbours' entities of a type.
func (w *Watcher) OfType(typ *schema.Type) iter.Seq[*mirror.Entity] {
	return func(yield func(*mirror.Entity) bool) {
		if w.following == nil {
			return
		}
		for _, e := range w.following.byType[typ.Index] {
			if w.visible(e) && !yield(e) {
				return
			}
		}
	}
}

func (w *Watcher) mirrored(id uint64) *mirror.Entity {
	if w.following == nil {
		return nil
	}
	return w.following.mirror.Entity(id)
}

// visible reports whether a mirrored entity is on this map, in another group, and not parked.
func (w *Watcher) visible(e *mirror.Entity) bool {
	return e.Home.Key.Map == w.k.Key.Map && e.Home.Key != w.k.Key && w.store.Get(e.ID) == nil && !e.Parked
}

// Follow follows the groups in which entities of a type may be within a radius. Those are in every tier,
// since a passenger is in the group of its ship.
func (w *Watcher) Follow(typ *schema.Type, centre [3]float64, radius float64) {
	if typ.Relevancy != schema.Spatial {
		if w.k.Key.Kind != space.MapGrain {
			w.followMap()
		}
		return
	}
	if w.tiers == nil {
		w.findTiers()
	}
	for i := range w.tiers {
		t := &w.tiers[i]
		side := w.store.Map.Side(t.tier)
		reach := min(radius+t.reach, maxReach*side)
		box := space.Cover(centre, [3]float64{reach, reach, reach}, side)
		if box == t.lastBox && t.lastAt.Equal(w.k.Now) {
			continue
		}
		t.lastBox, t.lastAt = box, w.k.Now
		for cell := range box.Cells() {
			key := space.Key{Kind: space.CellGrain, Map: w.k.Key.Map, Tier: t.tier, Cell: cell}
			if key == w.k.Key {
				continue
			}
			f := w.followMap()
			if _, followed := f.wanted[key]; !followed {
				f.onMap.WantGroup(key, 1)
			}
			f.wanted[key] = w.k.Now
		}
	}
}

func (w *Watcher) findTiers() {
	settings := w.store.Map
	for _, typ := range w.k.World.Schema.Types {
		if typ.Relevancy != schema.Spatial {
			continue
		}
		i := slices.IndexFunc(w.tiers, func(t tier) bool { return t.tier == settings.Tier(typ) })
		if i < 0 {
			i = len(w.tiers)
			w.tiers = append(w.tiers, tier{tier: settings.Tier(typ)})
		}
		extent := max(math.Hypot(typ.Extent[0], typ.Extent[1]), typ.Extent[2])
		w.tiers[i].reach = max(w.tiers[i].reach, settings.BorderMargin+extent)
	}
}

// followMap starts or keeps the mirror, which learns from the map which cells are occupied.
func (w *Watcher) followMap() *following {
	f := w.following
	if f == nil {
		f = &following{wanted: map[space.Key]time.Time{}, byType: make([][]*mirror.Entity, len(w.k.World.Schema.Types))}
		f.mirror = mirror.New(w.k.World, f, w.k.Log)
		f.mirror.NearOnly = true
		f.mirror.SetTime(w.k.Now)
		f.onMap = f.mirror.Watch(w.k.Key.Map)
		w.following = f
	}
	f.mirror.SetTime(w.k.Now)
	f.wantedAt = w.k.Now
	return f
}

// Receive takes a delta of a followed group.
func (w *Watcher) Receive(from string, delta *nodepb.Delta) {
	if f := w.following; f != nil {
		f.mirror.SetTime(w.k.Now)
		f.mirror.Receive(from, delta)
	}
}

// Advance stops following what is no longer looked into, sends the mirror's questions, and returns when to call it next.
func (w *Watcher) Advance() time.Time {
	f, now := w.following, w.k.Now
	if f == nil || now.Sub(f.wantedAt) > followLasts {
		w.following = nil
		return time.Time{}
	}
	f.mirror.SetTime(now)
	if !now.Before(f.sweepAt) {
		f.sweepAt = now.Add(time.Second)
		for key, at := range f.wanted {
			if now.Sub(at) > followLasts {
				f.onMap.WantGroup(key, -1)
				delete(f.wanted, key)
			}
		}
	}
	wakeAt := f.mirror.Advance()
	for _, envelope := range f.mirror.Send {
		w.k.SendNow(envelope)
	}
	f.mirror.Send, f.mirror.Subscriptions = nil, nil
	return wakeAt
}
