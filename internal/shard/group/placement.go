package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

// maxPlacing bounds the letters that a map has under way while it creates its placed entities.
const maxPlacing = 1 << 15

// placement is a map's record of its placed entities. Each name is created once, wherever its row
// later says that it stands.
type placement struct {
	made    map[uint64]bool
	digest  uint64
	unsaved *nodepb.PlacedEntities

	// wanted is set from when the map is first used until its rows are all in their groups.
	wanted  bool
	planned bool
	todo    []placedRow
	// opening holds the queries that wait for that.
	opening []*nodepb.Envelope
	dropping
}

type placedRow struct {
	*world.Placed
	group space.Key
}

func (p *placement) apply(stored *nodepb.PlacedEntities) {
	if stored == nil {
		return
	}
	if stored.GetReset_() {
		clear(p.made)
	}
	for _, name := range stored.GetNames() {
		p.made[name] = true
	}
	p.digest = stored.GetDigest()
}

func (p *placement) collect(scope grain.Scope) *nodepb.PlacedEntities {
	changes := p.unsaved
	p.unsaved = nil
	if scope != grain.Changes {
		changes = &nodepb.PlacedEntities{Names: slices.Sorted(maps.Keys(p.made))}
	}
	if changes != nil {
		changes.Digest = p.digest
	}
	return changes
}

func (p *placement) changes() *nodepb.PlacedEntities {
	if p.unsaved == nil {
		p.unsaved = &nodepb.PlacedEntities{}
	}
	return p.unsaved
}

// PlacedName returns the hash by which a map remembers that it has created a placed entity.
func PlacedName(name string) uint64 { return xxhash.Sum64String(name) }

func (g *Group) open(query *nodepb.Envelope) {
	p := g.placement
	if p.planned && !p.wanted && !g.beingDropped() {
		g.k.Answer(query, &nodepb.QueryResult{})
	} else if p.wanted = true; len(p.opening) < maxAsking {
		p.opening = append(p.opening, query)
	}
}

func (g *Group) advanceMap() {
	p := g.placement
	g.advanceDrop()
	if g.beingDropped() || !p.wanted {
		return
	}
	if !p.planned {
		p.planned, p.todo = true, g.unplacedRows()
	}
	if len(p.todo) > 0 && (!g.k.EnsureActive() || g.k.UrgentLetters() > maxPlacing/2) {
		return
	}
	for len(p.todo) > 0 && g.k.UrgentLetters() < maxPlacing {
		g.place(p.todo[0])
		p.todo = p.todo[1:]
	}
	if len(p.todo) > 0 || g.k.UrgentLetters() > 0 {
		return
	}
	if p.digest != g.rules.PlacedDigest {
		p.digest = g.rules.PlacedDigest
		p.changes()
		g.k.Touch()
	}
	for _, query := range p.opening {
		g.k.Answer(query, &nodepb.QueryResult{})
	}
	p.wanted, p.todo, p.opening = false, nil, nil
}

// unplacedRows sorts by group, so that each gets its entities in a few appends.
func (g *Group) unplacedRows() []placedRow {
	if g.placement.digest == g.rules.PlacedDigest {
		return nil
	}
	var rows []placedRow
	for i := range g.rules.Placed {
		if row := &g.rules.Placed[i]; !g.placement.made[PlacedName(row.Name)] {
			rows = append(rows, placedRow{row, g.rules.GroupOf(g.k.Key.Map, row.Type, row.At)})
		}
	}
	slices.SortFunc(rows, func(a, b placedRow) int {
		return cmp.Or(slices.Compare(a.group.Cell[:], b.group.Cell[:]), cmp.Compare(a.group.Tier, b.group.Tier))
	})
	return rows
}

func (g *Group) place(row placedRow) {
	it := g.newItem(g.k.NewID(), row.Type.Name)
	it.name, it.at, it.tracked = row.Name, row.At, row.Type.Transient
	copy(it.values, row.Values)
	g.placement.made[PlacedName(row.Name)] = true
	changes := g.placement.changes()
	changes.Names = append(changes.Names, PlacedName(row.Name))
	g.k.CommitBeforePublish()
	if row.group == g.k.Key {
		g.insert(it)
		g.born(it, 0)
		return
	}
	g.listName(it, g.k.Key.Map, listing{})
	transfer := &nodepb.Handover{Entities: []*nodepb.Entity{it.whole()}}
	g.k.SendLetter(&nodepb.Letter{To: row.group.String(), Body: &nodepb.Letter_Handover{Handover: transfer}})
}

func (g *Group) occupancyChanged(cell string, occupied bool) {
	if occupied && g.k.Sealed() {
		g.postSeal(cell, sealClosed)
	}
	g.followed(func(f *feed) {
		// A follower takes the vacated before the occupied, so only the newer word may stand.
		f.next.Occupied = slices.DeleteFunc(f.next.Occupied, func(name string) bool { return name == cell })
		if occupied {
			f.next.Occupied = append(f.next.Occupied, cell)
		} else {
			f.next.Vacated = append(f.next.Vacated, cell)
		}
	})
}
