package group

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A group can hold far more than one message should, so its snapshot comes in pages, each a range of
// ids, which the follower asks for one by one. A page shows its entities as they are when it is sent.
const (
	// firstPageBytes is small because a follower may ask any number of groups for a first page at once.
	firstPageBytes = 32 << 10
	// pageBytes is exceeded only by a page of one entity.
	pageBytes = 256 << 10
)

// pager makes snapshots.
type pager struct {
	// pages counts those that the activation has sent.
	pages uint64
	// ids is in order, and is kept from a first page until a last one. An entity that has arrived since
	// need not be among them: its follower gets it whole in the feed.
	ids []uint64
}

// fillPage fills in the entities from an id on, and what lately happened to them. Even a new follower
// needs that, for entities that it knows from the group next door.
func (g *Group) fillPage(page *nodepb.Delta, from uint64, repair bool) {
	p := &g.pager
	p.pages++
	page.PageNumber, page.FromId = p.pages, from
	age, room := newFollowerLag, pageBytes
	if repair {
		age = eventsKept
	}
	if from == 0 {
		page.Occupied, room = g.k.Children.Occupied(), firstPageBytes
	}
	if from == 0 || p.ids == nil {
		p.ids = slices.AppendSeq(slices.Collect(maps.Keys(g.byID)), maps.Keys(g.handOvers.traces))
		slices.Sort(p.ids)
		p.ids = slices.Compact(p.ids)
	}

	leaving := map[uint64]*nodepb.Entity{}
	for _, entity := range g.leaving() {
		leaving[entity.GetId()] = entity
	}
	first, _ := slices.BinarySearch(p.ids, from)
	for i, id := range p.ids[first:] {
		entry := g.pageEntry(id, leaving[id], age)
		room -= entry.size()
		if room < 0 && (i > 0 || from == 0) {
			page.NextId = id
			break
		}
		entry.addTo(page)
	}
	if page.GetNextId() == 0 {
		p.ids = nil
	}
	page.Events = slices.DeleteFunc(g.recent.since(g.k.Now, age), func(event *nodepb.Event) bool {
		return event.GetId() < from || page.GetNextId() != 0 && event.GetId() >= page.GetNextId()
	})
}

// pageEntry is what a page says of one id. Any part may be nil.
type pageEntry struct {
	entity, departed *nodepb.Entity
	gone             *nodepb.Gone
}

func (g *Group) pageEntry(id uint64, leaving *nodepb.Entity, age time.Duration) pageEntry {
	if it := g.byID[id]; it != nil {
		return pageEntry{entity: it.whole()}
	}
	entry := pageEntry{entity: leaving}
	if t := g.handOvers.traces[id]; t != nil && t.reported && g.k.Now.Sub(t.at) <= age {
		entry.gone, entry.departed = t.Gone, t.last
	}
	return entry
}

func (e pageEntry) size() int { return e.entity.SizeVT() + e.departed.SizeVT() + e.gone.SizeVT() }

func (e pageEntry) addTo(page *nodepb.Delta) {
	if e.entity != nil {
		page.Entities = append(page.Entities, e.entity)
	}
	if e.gone != nil {
		page.Gone = append(page.Gone, e.gone)
	}
	if e.departed != nil {
		page.Departed = append(page.Departed, e.departed)
	}
}
