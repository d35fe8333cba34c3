package entity

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/google/btree"

	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/shard/group/motion"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

// Table holds the entities of one type: dense, and in no order.
type Table struct {
	Type  *schema.Type
	Rules *logic.TypeRules
	All   []*Entity
	// Awake is the entities that systems run for. It is empty unless the type has systems or validators, or keeps_running.
	Awake []*Entity
	// Foreign is set for a type that only a newer version of the world has. Its entities are kept
	// and published as they came.
	Foreign bool
	// LooksAsFar is the reach of the longest query that the type's systems have made, in metres.
	LooksAsFar float64
	// positions is nil until Positions is called.
	positions *spatial.Index
	// looping is the table's store if any map of the world loops, and otherwise nil.
	looping *Store
}

// Store holds a group's entities, and a tombstone for each that has lately left.
type Store struct {
	k     *grain.Kernel
	dedup *dedup.Table
	// Map is the settings of the group's map.
	Map *world.Map

	Tables []*Table
	byID   map[uint64]*Entity
	// ordered holds the same ids, once After has been called.
	ordered *btree.BTreeG[uint64]

	changes
	locks      []*HeldLock
	Tombstones Tombstones
	Undo       UndoLog
	Timers     Timers
	Watches    Watches
	// Cause is the command or rule that is running.
	Cause    Cause
	failures map[failureKind]failureCount
	History  *motion.History
	// OnRemove, if set, is told of each entity that is destroyed or handed over.
	OnRemove  func(*Entity)
	spawns    spawnLog
	lifetimes lifetimes
	// restedAt is the Unix microsecond at which the group last went idle or migrated, by the clock of its shard then.
	// stoppedCleanly means that it has stored nothing since.
	restedAt       int64
	stoppedCleanly bool
	// Misfit is the first stored change that could not be applied.
	Misfit error
}

// NewStore returns an empty store, which notes no changes until Start.
func NewStore(k *grain.Kernel, settings *world.Map, marks *dedup.Table) *Store {
	s := &Store{
		k: k, dedup: marks, Map: settings, byID: map[uint64]*Entity{},
		changes:    changes{FastFeed: DirtyList{reader: fastFeed}, SlowFeed: DirtyList{reader: slowFeed}, journal: DirtyList{reader: journal}},
		Tombstones: Tombstones{k: k, byID: map[uint64]*Tombstone{}}, Timers: Timers{k: k}, History: motion.New(k),
	}
	s.Undo = UndoLog{k: k, store: s}
	s.Watches.store = s
	return s
}

// Get returns nil for an entity that is not here.
func (s *Store) Get(id uint64) *Entity { return s.byID[id] }

func (s *Store) Len() int { return len(s.byID) }

// All yields the entities table by table.
func (s *Store) All() iter.Seq[*Entity] {
	return func(yield func(*Entity) bool) {
		for _, table := range s.Tables {
			for _, e := range table.All {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// After yields the entities with a greater id, in order. Most groups are never listed, so the order is
// kept only from the first call on.
func (s *Store) After(after uint64) iter.Seq[*Entity] {
	if s.ordered == nil {
		const degree = 32
		s.ordered = btree.NewOrderedG[uint64](degree)
		for e := range s.All() {
			s.ordered.ReplaceOrInsert(e.ID)
		}
	}
	return func(yield func(*Entity) bool) {
		s.ordered.AscendGreaterOrEqual(after, func(id uint64) bool { return id == after || yield(s.byID[id]) })
	}
}

// KnownIDs returns the ids of all entities and tombstones, sorted.
func (s *Store) KnownIDs() []uint64 {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(s.byID)), maps.Keys(s.Tombstones.byID))
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (s *Store) HoldsTransients() bool {
	return slices.ContainsFunc(s.Tables, func(t *Table) bool { return t.Type.Transient && len(t.All) > 0 })
}

// MapOf returns the map that an entity is on. That is the group's own, unless a rule has just sent the entity away.
func (s *Store) MapOf(e *Entity) string { return cmp.Or(e.Extra().Destination, s.k.Key.Map) }

// OnOtherMap reports whether a rule has sent an entity to another map, and the entity has yet to leave.
func (s *Store) OnOtherMap(e *Entity) bool {
	return e.Extra().Destination != "" && e.extra.Destination != s.k.Key.Map
}

// TableOf finds or adds the table of a type.
func (s *Store) TableOf(typeName string) *Table {
	if i := slices.IndexFunc(s.Tables, func(t *Table) bool { return t.Type.Name == typeName }); i >= 0 {
		return s.Tables[i]
	}
	if present := s.k.World.Schema.PresentName(typeName); present != typeName {
		return s.TableOf(present)
	}
	table := &Table{Type: &schema.Type{Name: typeName, Precision: 1}, Rules: &logic.TypeRules{}, Foreign: true}
	if typ, err := s.k.World.Schema.Type(typeName); err == nil {
		table = &Table{Type: typ, Rules: s.k.World.Logic.Of(typ)}
	}
	if len(s.k.World.Schema.Loops) > 0 {
		table.looping = s
	}
	s.Tables = append(s.Tables, table)
	return table
}

// New returns an entity with default values, which is not in the store until Insert.
func (s *Store) New(id uint64, typeName string) *Entity {
	table := s.TableOf(typeName)
	return &Entity{ID: id, Table: table, Values: table.Type.Defaults(), changed: make([]readers, len(table.Type.Fields)), Grant: 1}
}

// Insert adds an entity, which every reader will take whole.
func (s *Store) Insert(e *Entity) {
	s.index(e)
	delete(s.Tombstones.byID, e.ID)
	e.fresh = s.reading
	s.touch(e)
	if s.k.RuleDepth() > 0 {
		s.Undo.Add(func() {
			s.unindex(e)
			s.Unlist(e)
		})
	}
}

// Remove takes an entity out. The entity stays on the feeds' dirty lists, so that its last changes are published.
func (s *Store) Remove(e *Entity) {
	if e.watched {
		s.Watches.noteRemoved(e)
	}
	s.unindex(e)
	if s.OnRemove != nil {
		s.OnRemove(e)
	}
	s.Undo.Add(func() {
		s.index(e)
		e.UpdateAwake()
		s.Timers.add(e)
		s.queueLifetime(e)
	})
	if s.reading != 0 && !e.Type().Transient {
		s.k.Defer(func() { s.k.Unsaved.Removed = append(s.k.Unsaved.Removed, e.ID) })
		s.NoteStoredChange()
	}
}

func (s *Store) index(e *Entity) {
	e.index, e.gone = int32(len(e.Table.All)), false
	e.Table.All = append(e.Table.All, e)
	if index := e.Table.positions; index != nil {
		index.Append(e.Metres(), 0)
	}
	s.byID[e.ID] = e
	if s.ordered != nil {
		s.ordered.ReplaceOrInsert(e.ID)
	}
}

func (s *Store) unindex(e *Entity) {
	if index := e.Table.positions; index != nil {
		index.Remove(int(e.index))
	}
	all := e.Table.All
	last := all[len(all)-1]
	all[e.index], last.index = last, e.index
	e.Table.All = slices.Delete(all, len(all)-1, len(all))
	delete(s.byID, e.ID)
	if s.ordered != nil {
		s.ordered.Delete(e.ID)
	}
	e.gone = true
	e.UpdateAwake()
}

// UpdateAwake puts an entity on its table's Awake list, or takes it off. Call it after changing Asleep or Parked.
func (e *Entity) UpdateAwake() {
	t := e.Table
	wanted := (t.Rules.Ticks() || t.Type.KeepsRunning) && !e.gone && !e.Asleep && !e.Parked && !e.Extra().AwaitsSpawnHooks && !e.Extra().Outlived
	switch {
	case wanted && !e.Awake():
		t.Awake = append(t.Awake, e)
		e.awakeIndex = int32(len(t.Awake))
	case !wanted && e.Awake():
		last := t.Awake[len(t.Awake)-1]
		t.Awake[e.awakeIndex-1], last.awakeIndex = last, e.awakeIndex
		t.Awake = slices.Delete(t.Awake, len(t.Awake)-1, len(t.Awake))
		e.awakeIndex = 0
	}
}
