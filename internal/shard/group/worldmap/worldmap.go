// Package worldmap is the life of a map as a whole: opening it, which creates its placed entities, and dropping
// an instance. It knows nothing of what entities do in between.
package worldmap

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/command"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/shard/group/feed"
	"github.com/ambit-net/ambit/internal/shard/group/outbound"
	"github.com/ambit-net/ambit/internal/shard/group/registry"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// maxPlacing bounds the letters that a map has under way while it creates its placed entities.
	maxPlacing = 1 << 15
	// maxQueries bounds the queries that wait for the map to open, and those that wait for a drop.
	maxQueries = 4096
)

// Parts is the other parts of the group that a Map uses.
type Parts struct {
	Store    *entity.Store
	Dedup    *dedup.Table
	Feed     *feed.Publisher
	Registry *registry.Registry
	Commands *command.Processor
	Sender   *outbound.Sender
	Seal     *Seal
}

// Map is what a map's grain does beyond what a cell's does.
type Map struct {
	k *grain.Kernel
	Parts

	// made holds the names of the placed entities that have been created. Each name is created once, even if its
	// row later changes. digest is that of the last file whose rows were all created.
	made   map[uint64]bool
	digest uint64

	// opening is set from when the map is first used until its placed entities are all in their groups.
	opening bool
	// planned is set once todo has been filled.
	planned bool
	todo    []placedRow

	openQueries []*nodepb.Envelope
	drops       []*dropRequest
	// checkingEmpty is set while the directory is surveyed for drops with if_empty.
	checkingEmpty bool
	emptiness     emptiness
	// Changed is set if a survey has ended since the last Advance.
	Changed bool
}

type placedRow struct {
	*world.Placed
	group space.Key
}

func New(k *grain.Kernel, parts Parts) *Map {
	m := &Map{k: k, Parts: parts, made: map[uint64]bool{}}
	k.Children.OnChange = m.cellChanged
	return m
}

// NameHash returns the hash by which a map remembers that it has created a placed entity.
func NameHash(name string) uint64 { return xxhash.Sum64String(name) }

func (m *Map) Apply(record *nodepb.Record) {
	m.emptiness.apply(record)
	stored := record.GetPlacedEntities()
	if stored == nil {
		return
	}
	if stored.GetReset_() {
		clear(m.made)
	}
	for _, name := range stored.GetNames() {
		m.made[name] = true
	}
	m.digest = stored.GetDigest()
}

func (m *Map) Collect(record *nodepb.Record, scope grain.Scope) {
	m.emptiness.collect(m.k.Now, record, scope)
	if scope != grain.Changes {
		record.PlacedEntities = &nodepb.PlacedEntities{Names: slices.Sorted(maps.Keys(m.made))}
	}
	if record.PlacedEntities != nil {
		record.PlacedEntities.Digest = m.digest
	}
}

// Start opens any map but an instance, which waits to be asked.
func (m *Map) Start() {
	m.opening = !m.Store.Map.Instanced
	if m.HasPlaced() {
		m.k.AssumeOpened()
	}
	m.resumeCount()
}

// HasPlaced reports whether the map is an instance that remembers placed entities. It then exists even with no entity left.
func (m *Map) HasPlaced() bool { return m.Store.Map.Instanced && len(m.made) > 0 }

// Open takes a query that is answered once all placed entities are in their groups.
func (m *Map) Open(query *nodepb.Envelope) {
	if query.GetQuery().GetForViewer() {
		m.NoteViewer()
	}
	if m.planned && !m.opening && !m.beingDropped() && m.k.Opened() == m.Store.Map.Instanced {
		m.k.Answer(query, &nodepb.QueryResult{})
		return
	}
	m.opening = true
	if len(m.openQueries) < maxQueries {
		m.openQueries = append(m.openQueries, query)
	}
}

// Advance takes a drop or the opening as far as it can go now, and returns when to call it next, or zero.
func (m *Map) Advance() time.Time {
	m.Changed = false
	m.advanceDrop()
	m.advanceOpening()
	return m.advanceCount()
}

func (m *Map) advanceOpening() {
	if m.beingDropped() || !m.opening {
		return
	}
	if !m.planned {
		m.planned, m.todo = true, m.unmadeRows()
	}
	if len(m.todo) > 0 && (!m.k.EnsureActive() || m.k.Pending().Urgent > maxPlacing/2) {
		return
	}
	for len(m.todo) > 0 && m.k.Pending().Urgent < maxPlacing {
		m.place(m.todo[0])
		m.todo = m.todo[1:]
	}
	if m.Store.Map.Instanced && !m.k.Opened() {
		m.k.SetOpened(true)
		m.noteMade()
	}
	if len(m.todo) > 0 || m.k.Pending().Urgent > 0 {
		return
	}
	if m.digest != m.Store.Map.PlacedDigest {
		m.digest = m.Store.Map.PlacedDigest
		m.k.Unsaved.PlacedEntities = cmp.Or(m.k.Unsaved.PlacedEntities, &nodepb.PlacedEntities{})
		m.k.Touch()
	}
	for _, query := range m.openQueries {
		m.k.Answer(query, &nodepb.QueryResult{})
	}
	m.opening = false
	m.todo, m.openQueries = nil, nil
}

// unmadeRows sorts by group, so that each group gets its entities in a few appends.
func (m *Map) unmadeRows() (rows []placedRow) {
	settings := m.Store.Map
	if m.digest == settings.PlacedDigest {
		return nil
	}
	for i := range settings.Placed {
		if row := &settings.Placed[i]; !m.made[NameHash(row.Name)] {
			rows = append(rows, placedRow{row, settings.GroupOf(m.k.Key.Map, row.Type, row.At)})
		}
	}
	slices.SortFunc(rows, func(a, b placedRow) int {
		return cmp.Or(slices.Compare(a.group.Cell[:], b.group.Cell[:]), cmp.Compare(a.group.Tier, b.group.Tier))
	})
	return rows
}

// place creates an entity. One record holds both its name in made and the entity, or the hand-over that carries it.
func (m *Map) place(row placedRow) {
	e := m.Store.New(m.k.NewID(), row.Type.Name)
	e.Name, e.At = row.Name, row.At
	e.Tracked = row.Type.Transient
	copy(e.Values, row.Values)
	m.made[NameHash(row.Name)] = true
	unsaved := cmp.Or(m.k.Unsaved.PlacedEntities, &nodepb.PlacedEntities{})
	unsaved.Names = append(unsaved.Names, NameHash(row.Name))
	m.k.Unsaved.PlacedEntities = unsaved
	m.k.CommitBeforePublish()
	if row.group == m.k.Key {
		m.Commands.Create(e, 0)
		return
	}
	m.Registry.AddName(e, m.k.Key.Map)
	first := &nodepb.Handover{Entities: []*nodepb.Entity{e.Whole()}}
	m.k.SendLetter(&nodepb.Letter{To: row.group.String(), Body: &nodepb.Letter_Handover{Handover: first}})
}

func (m *Map) cellChanged(cell string, occupied bool) {
	if occupied && m.k.Sealed() {
		m.sendSeal(cell, nodepb.Seal_SEAL_CLOSED)
	}
	m.Feed.ReportCell(cell, occupied)
}
