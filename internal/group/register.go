package group

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/directory"
	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/space"
)

// recentlyLeft is how long after a hand-over a list still names the entity, so that it cannot slip
// between the answers of two groups.
const recentlyLeft = 5 * time.Second

type listing struct {
	removed, lazy bool
	reservation   uint64
}

// register tells the directory all that it keeps about an entity.
func (g *Group) register(it *item, reservation uint64, lazy bool) {
	g.locate(it, lazy)
	g.listOwner(it, listing{reservation: reservation, lazy: lazy})
	g.listName(it, g.k.Key.Map, listing{reservation: reservation, lazy: lazy})
}

func (g *Group) unregister(it *item) {
	it.revision++
	g.locate(it, false)
	g.listOwner(it, listing{removed: true})
	g.listName(it, g.k.Key.Map, listing{removed: true})
}

func (g *Group) locate(it *item, lazy bool) {
	letter := locationLetter(it.id, it.header(), g.k.Name, lazy)
	letter.GetLocation().Destroyed = it.gone
	g.k.Post(letter)
}

func (g *Group) postLocation(id uint64, header *nodepb.Header, group string, lazy bool) {
	g.k.Post(locationLetter(id, header, group, lazy))
}

func locationLetter(id uint64, header *nodepb.Header, group string, lazy bool) *nodepb.Letter {
	return &nodepb.Letter{To: space.DirectoryOfID(id).String(), Lazy: lazy, Body: &nodepb.Letter_Location{Location: &nodepb.Location{
		Id: id, Revision: header.GetRevision(), Group: group,
		Type: header.GetType(), Owner: header.GetOwner(), Transient: header.GetTransient(),
	}}}
}

func (g *Group) listOwner(it *item, l listing) {
	if it.owner != "" {
		g.postListing(it, space.OwnerIndex(it.owner), l)
	}
}

func (g *Group) listName(it *item, mapName string, l listing) {
	if it.name != "" {
		g.postListing(it, space.NameIndex(mapName, it.name), l)
	}
}

func (g *Group) postListing(it *item, index string, l listing) {
	g.k.Post(&nodepb.Letter{To: space.DirectoryOf(index).String(), Lazy: l.lazy, Body: &nodepb.Letter_Listing{Listing: &nodepb.Listing{
		Index: index, Id: it.id, Revision: uint64(it.revision), Type: it.typ().Name, Transient: it.typ().Transient,
		Spawned: it.spawned, Removed: l.removed, Reservation: l.reservation,
	}}})
}

// relistTransients renews the directory's entries for transient entities. Neither side stores them,
// so either may lose them in a crash, and the directory forgets what it is not reminded of.
func (g *Group) relistTransients() time.Time {
	const every = directory.TransientLease / 4
	switch {
	case !g.holdsTransients():
		g.relistAt = time.Time{}
	case g.relistAt.IsZero():
		g.relistAt = g.k.Now.Add(every)
	case !g.k.Now.Before(g.relistAt):
		g.relistAt = g.k.Now.Add(every)
		for it := range g.items() {
			if pending, _ := g.k.Awaits(it.id); it.typ().Transient && !pending {
				g.register(it, 0, true)
			}
		}
	}
	return g.relistAt
}

// list returns the first ids of the entities that may match. The asker reads each and checks.
func (g *Group) list(list *clientpb.List) *nodepb.Finding {
	var ids []uint64
	for it := range g.items() {
		if it.id > list.GetAfter() && list.Matches(it.typ().Name, it.owner) && list.Encloses(it.metres()) {
			ids = append(ids, it.id)
		}
	}
	for _, t := range g.handOvers.traceOrder {
		if t.GetId() > list.GetAfter() && t.GetMovedTo() != "" && (!t.reported || g.k.Now.Sub(t.at) < recentlyLeft) {
			ids = append(ids, t.GetId())
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	finding := &nodepb.Finding{Ids: ids[:min(len(ids), directory.PageSize+1)]}
	low, high := list.Corners()
	for _, name := range g.k.Wards.Occupied() {
		// One cell further, for what strays over a border or is attached to something across it.
		if cell, err := space.ParseKey(name); err == nil {
			side := g.rules.Side(cell.Tier)
			if (space.Box{Min: space.CellOf(low, side), Max: space.CellOf(high, side)}).Grow(1).Contains(cell.Cell) {
				finding.Cells = append(finding.Cells, name)
			}
		}
	}
	return finding
}
