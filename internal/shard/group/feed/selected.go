package feed

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A parent may conceal its children, so a follower must never hold a child without its parent. An interest in any
// entity of a tree therefore stands for the whole tree. And a follower hears of every change to an entity that it has
// been told of, until a delta drops the entity. So a change that takes an entity out of a follower's interests, such as
// a new owner, still reaches that follower.

// treeOf returns the tree that an entity is in, parents first. For an entity that has left since the last tick, it
// returns the entity and its ancestors.
func (p *Publisher) treeOf(e *entity.Entity) []*entity.Entity {
	var left []*entity.Entity
	for depth := 0; e != nil && depth <= p.k.World.Limits.AttachDepth; depth++ {
		parent := p.store.Parent(e)
		if parent == nil && e.Extra().Parent != 0 {
			parent = p.fast.lastChanged(e.Extra().Parent)
		}
		if e.Gone() {
			left = slices.Insert(left, 0, e)
		} else if parent == nil {
			return append(slices.DeleteFunc(e.Tree(), (*entity.Entity).Withheld), left...)
		}
		e = parent
	}
	return left
}

// changedTrees returns the trees whose interests may have changed since the last tick.
func (p *Publisher) changedTrees() (trees [][]*entity.Entity) {
	seen := map[*entity.Entity]bool{}
	for _, e := range p.fast.changes.Entities {
		cameBack := e.Gone() && p.store.Get(e.ID) != nil
		if !p.fast.changes.HasNewHeader(e) || seen[e] || cameBack {
			continue
		}
		tree := p.treeOf(e)
		for _, member := range tree {
			seen[member] = true
		}
		trees = append(trees, tree)
	}
	return trees
}

func interestsIn(tree []*entity.Entity) []space.Interest {
	interests, carried := []space.Interest{space.AllEntities}, false
	public := len(tree) > 0 && tree[0].Type().Relevancy != schema.OwnerOnly
	for _, e := range tree {
		interests = append(interests, space.EntityWithID(e.ID), space.EntitiesOfType(e.Type().StoredName()))
		if e.Owner != "" {
			interests = append(interests, space.EntitiesOwnedBy(e.Owner))
		}
		carried = carried || e.Type().Relevancy == schema.Spatial
		// A gateway looks for every entity of its users' teams. Of a foreign type, only the follower knows the relevancy.
		public = public || e.Extra().Teams != "" || e.Table.Foreign
	}
	if public {
		interests = append(interests, space.PublicEntities)
	}
	if public && carried {
		interests = append(interests, space.CarriedEntities)
	}
	slices.Sort(interests)
	return slices.Compact(interests)
}

func (s *selective) indexTree(tree []*entity.Entity) {
	interests := interestsIn(tree)
	for _, e := range tree {
		s.indexEntity(e.ID, interests)
	}
}

// indexEntity takes no interests for an entity that is to be forgotten.
func (s *selective) indexEntity(id uint64, interests []space.Interest) {
	if slices.Equal(s.interestsOf[id], interests) {
		return
	}
	for _, interest := range s.interestsOf[id] {
		s.entities.set(interest, id, false)
	}
	delete(s.interestsOf, id)
	for _, interest := range interests {
		s.entities.set(interest, id, true)
		s.interestsOf[id] = interests
	}
}

func interestsInCell(cell string) [2]space.Interest {
	key, _ := space.ParseKey(cell)
	return [...]space.Interest{space.AllCells, space.DistrictOf(key.Cell, key.Tier)}
}

func (s *selective) indexCell(cell string, occupied bool) {
	for _, interest := range interestsInCell(cell) {
		s.cells.set(interest, cell, occupied)
	}
}

func (f *selectiveFeed) wantsAny(interests []space.Interest) bool {
	return slices.ContainsFunc(interests, func(interest space.Interest) bool { return f.interests[interest] })
}

// deltaOf returns a feed's next delta, to add to.
func (s *selective) deltaOf(f *selectiveFeed) *nodepb.Delta {
	if f.next == nil {
		f.next, s.due[f] = &nodepb.Delta{}, true
	}
	return f.next
}

// publishSelective sends each selective feed its share of the fast feed's next delta.
func (p *Publisher) publishSelective(s *selective) {
	s.sweep(p.k.Now)
	trees := p.changedTrees()
	for _, tree := range trees {
		s.indexTree(tree)
	}
	p.selectChanges(s)
	for _, tree := range trees {
		p.selectTree(s, tree)
	}
	for f := range s.due {
		p.meetInterests(s, f)
	}
	p.selectNews(s)

	due := slices.SortedFunc(maps.Keys(s.due), func(a, b *selectiveFeed) int { return cmp.Compare(a.to.GetTo(), b.to.GetTo()) })
	s.due = map[*selectiveFeed]bool{}
	for _, f := range due {
		if f.next != nil {
			p.drop(s, f)
			f.seq++
			p.partialSeqs++
			p.sendSelected(f, nodepb.DeltaKind_DELTA_KIND_TICK, f.next)
		}
		for _, probe := range f.waiting {
			p.sendSelected(f, nodepb.DeltaKind_DELTA_KIND_POSITION, &nodepb.Delta{Probe: probe})
		}
		f.next, f.waiting = nil, nil
	}
	for _, gone := range p.fast.next.Gone {
		p.forget(s, gone.GetId())
	}
}

// selectChanges encodes each change once, for all the feeds that tell of its entity already.
func (p *Publisher) selectChanges(s *selective) {
	for _, e := range p.fast.changes.Entities {
		if len(s.telling[e.ID]) == 0 {
			continue
		}
		var change nodepb.Delta
		p.fast.appendChange(&change, e)
		for f := range s.telling[e.ID] {
			delta := s.deltaOf(f)
			delta.Entities, delta.Moves = append(delta.Entities, change.Entities...), append(delta.Moves, change.Moves...)
		}
	}
}

// selectTree tells of a tree that has changed to the feeds that want it, and to those that hold a part of it.
func (p *Publisher) selectTree(s *selective, tree []*entity.Entity) {
	if len(tree) == 0 {
		return
	}
	feeds := map[*selectiveFeed]bool{}
	for _, interest := range s.interestsOf[tree[0].ID] {
		maps.Copy(feeds, s.wanting[interest])
	}
	for _, e := range tree {
		maps.Copy(feeds, s.telling[e.ID])
	}
	for f := range feeds {
		for _, e := range tree {
			p.introduce(s, f, e)
			s.deltaOf(f).Dropped = append(s.deltaOf(f).Dropped, e.ID)
		}
	}
}

// introduce adds an entity whole to a feed that has not told of it.
func (p *Publisher) introduce(s *selective, f *selectiveFeed, e *entity.Entity) {
	if f.told[e.ID] {
		return
	}
	s.tell(f, e.ID, true)
	whole := e.Whole()
	// The follower must take the events in this very delta as new.
	if i := slices.IndexFunc(p.fast.next.Events, func(event *nodepb.Event) bool { return event.GetId() == e.ID }); i >= 0 {
		whole.Header.LastEvent = min(whole.Header.LastEvent, p.fast.next.Events[i].GetNumber()-1)
	}
	s.deltaOf(f).Entities = append(s.deltaOf(f).Entities, whole)
}

// meetInterests adds what a feed's new interests stand for, and takes away what its old ones did.
func (p *Publisher) meetInterests(s *selective, f *selectiveFeed) {
	f.met = f.version
	for _, interest := range slices.Sorted(maps.Keys(f.changed)) {
		wanted := f.interests[interest]
		for _, id := range slices.Sorted(maps.Keys(s.entities[interest])) {
			if e := p.store.Get(id); e != nil && wanted {
				p.introduce(s, f, e)
			} else if f.told[id] {
				s.deltaOf(f).Dropped = append(s.deltaOf(f).Dropped, id)
			}
		}
		for _, cell := range slices.Sorted(maps.Keys(s.cells[interest])) {
			if interests := interestsInCell(cell); f.wantsAny(interests[:]) {
				s.deltaOf(f).Occupied = append(s.deltaOf(f).Occupied, cell)
			} else {
				s.deltaOf(f).Vacated = append(s.deltaOf(f).Vacated, cell)
			}
		}
		// A follower asks for an entity that it has seen leave for here, which may have left again.
		if t := p.store.Tombstones.Get(uint64(interest)); wanted && t != nil && t.Reported {
			s.deltaOf(f).Gone = append(s.deltaOf(f).Gone, t.Gone)
		}
	}
	clear(f.changed)
}

// selectNews adds the tick's events and departures, and the cells that have become occupied or vacant.
func (p *Publisher) selectNews(s *selective) {
	next := &p.fast.next
	for _, event := range next.Events {
		for f := range s.telling[event.GetId()] {
			s.deltaOf(f).Events = append(s.deltaOf(f).Events, event)
		}
	}
	for _, gone := range next.Gone {
		for f := range s.telling[gone.GetId()] {
			s.deltaOf(f).Gone = append(s.deltaOf(f).Gone, gone)
		}
	}
	for _, cell := range next.Vacated {
		for _, interest := range interestsInCell(cell) {
			for f := range s.wanting[interest] {
				s.deltaOf(f).Vacated = append(s.deltaOf(f).Vacated, cell)
			}
		}
	}
	for _, cell := range next.Occupied {
		for _, interest := range interestsInCell(cell) {
			for f := range s.wanting[interest] {
				s.deltaOf(f).Occupied = append(s.deltaOf(f).Occupied, cell)
			}
		}
	}
}

// drop keeps, of the entities that a delta might drop, those that none of the feed's interests stands for.
// One that is leaving stays until its departure is published, since its children may be leaving with it.
func (p *Publisher) drop(s *selective, f *selectiveFeed) {
	f.next.Dropped = slices.DeleteFunc(f.next.Dropped, func(id uint64) bool { return p.store.Get(id) == nil || f.wantsAny(s.interestsOf[id]) })
	for _, id := range f.next.Dropped {
		s.tell(f, id, false)
	}
}

// forget is for an entity whose departure has been published. It may have come back since, and even have left again.
func (p *Publisher) forget(s *selective, id uint64) {
	if t := p.store.Tombstones.Get(id); p.store.Get(id) != nil || t != nil && !t.Reported {
		return
	}
	s.indexEntity(id, nil)
	for f := range s.telling[id] {
		s.tell(f, id, false)
	}
}
