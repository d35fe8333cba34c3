package feed

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A map's own grain may have every group of the map for a follower, and hold entities for every player. If it told
// each follower of everything, its work would grow with the square of the world. A selective feed is one follower's
// share of the fast feed: it goes at the same ticks, has numbers of its own, and tells only of the follower's interests.
// This file answers the followers' questions, and selected.go works out what each is told.

const (
	// maxSelective bounds a map's selective feeds.
	maxSelective = 1 << 17
	// maxEntering bounds what a change of interests adds to one delta. Any more go in the pages of a new snapshot.
	maxEntering = 256
)

// selectiveFeed lasts from a snapshot until the next, or until its lease ends.
type selectiveFeed struct {
	// to is the follower's address.
	to *nodepb.Envelope
	// number is the follower's name for its run of interests. version is the newest that it has given,
	// and met the newest that the deltas so far have met.
	number, version, met uint64
	interests            map[space.Interest]bool
	// changed has the interests that have come or gone since the last delta.
	changed map[space.Interest]bool
	// told has the entities that the follower holds, and so must hear of.
	told        map[uint64]bool
	seq         uint64
	leasedUntil time.Time
	// next is the delta that is being made, and waiting has the probes to answer after it.
	next    *nodepb.Delta
	waiting []uint64
}

// selective is all of a map's selective feeds, with the indexes that make their cost follow what each is told.
type selective struct {
	feeds map[string]*selectiveFeed
	// wanting and telling have the feeds that have an interest, and those that tell of an entity.
	wanting index[space.Interest, *selectiveFeed]
	telling index[uint64, *selectiveFeed]
	// entities and cells have what each interest stands for. interestsOf is the inverse of entities.
	entities    index[space.Interest, uint64]
	interestsOf map[uint64][]space.Interest
	cells       index[space.Interest, string]
	// due has the feeds that have something for the next tick.
	due     map[*selectiveFeed]bool
	sweepAt time.Time
}

// index has a set of values for each key.
type index[K, V comparable] map[K]map[V]bool

func (ix index[K, V]) set(key K, value V, present bool) {
	switch {
	case present && ix[key] == nil:
		ix[key] = map[V]bool{value: true}
	case present:
		ix[key][value] = true
	default:
		delete(ix[key], value)
		if len(ix[key]) == 0 {
			delete(ix, key)
		}
	}
}

// startSelective builds the indexes, which are then kept for as long as the fast feed has followers.
func (p *Publisher) startSelective() *selective {
	s := &selective{
		feeds: map[string]*selectiveFeed{}, wanting: index[space.Interest, *selectiveFeed]{}, telling: index[uint64, *selectiveFeed]{},
		entities: index[space.Interest, uint64]{}, interestsOf: map[uint64][]space.Interest{}, cells: index[space.Interest, string]{},
		due: map[*selectiveFeed]bool{},
	}
	for e := range p.store.All() {
		if e.Extra().Parent == 0 {
			s.indexTree(p.treeOf(e))
		}
	}
	for _, cell := range p.k.Children.Occupied() {
		s.indexCell(cell, true)
	}
	return s
}

// answerSelective is answer for a selective feed.
func (p *Publisher) answerSelective(question *nodepb.Envelope) {
	if !p.k.CanPublish() {
		return
	}
	if p.fast.selective == nil {
		p.fast.selective = p.startSelective()
	}
	s, follow := p.fast.selective, question.GetFollow()
	s.sweep(p.k.Now)
	given, f := follow.GetSelection(), s.feeds[question.GetFrom()]
	known := f != nil && f.number == given.GetNumber()
	switch {
	case follow.GetNeedsSnapshot() && known && given.GetVersion() < f.version:
		// A later question has overtaken this one.
	case follow.GetNeedsSnapshot():
		if f = p.restartSelective(question); f != nil {
			p.sendSelectedPage(f, follow)
		}
	case !known || follow.GetEpoch() != p.k.Epoch || given.GetBase() > f.version:
		p.showGap(question)
	case !s.update(f, given):
		s.end(question.GetFrom())
		p.showGap(question)
	default:
		f.leasedUntil = p.fast.leasedUntil
		p.answerKnown(f, follow)
	}
}

func (p *Publisher) answerKnown(f *selectiveFeed, follow *nodepb.Follow) {
	switch {
	case follow.GetFromId() != 0:
		p.sendSelectedPage(f, follow)
	case !p.fast.pending():
		p.sendSelected(f, nodepb.DeltaKind_DELTA_KIND_POSITION, &nodepb.Delta{Probe: follow.GetProbe()})
	case len(f.waiting) < maxWaiting:
		f.waiting, p.fast.selective.due[f] = append(f.waiting, follow.GetProbe()), true
	}
}

// showGap has a follower ask for a snapshot, which it does with all its interests.
func (p *Publisher) showGap(question *nodepb.Envelope) {
	p.partialSeqs += 2
	gap := &nodepb.Delta{Selection: question.GetFollow().GetSelection().GetNumber()}
	p.sendAt(p.partialSeqs, grain.ReplyTo(question), &p.fast, nodepb.DeltaKind_DELTA_KIND_POSITION, gap)
}

// restartSelective replaces a follower's feed. A follower that misses the snapshot sees a gap in the numbers.
// It returns nil if there is no room.
func (p *Publisher) restartSelective(question *nodepb.Envelope) *selectiveFeed {
	s, given := p.fast.selective, question.GetFollow().GetSelection()
	s.end(question.GetFrom())
	if len(s.feeds) >= maxSelective {
		return nil
	}
	p.partialSeqs += 2
	f := &selectiveFeed{
		to: grain.ReplyTo(question), number: given.GetNumber(), version: given.GetVersion(), met: given.GetVersion(),
		interests: map[space.Interest]bool{}, changed: map[space.Interest]bool{}, told: map[uint64]bool{},
		seq: p.partialSeqs, leasedUntil: p.fast.leasedUntil,
	}
	s.feeds[question.GetFrom()] = f
	// The snapshot is ahead of the feed, so the index must be too.
	for _, tree := range p.changedTrees() {
		s.indexTree(tree)
	}
	for _, name := range given.GetWanted() {
		s.want(f, space.Interest(name), true)
		for id := range s.entities[space.Interest(name)] {
			if p.store.Get(id) != nil {
				s.tell(f, id, true)
			}
		}
	}
	for id := range p.leaving() {
		s.tell(f, id, true)
	}
	return f
}

// update takes a change of interests, and reports false if that brings too much for one delta.
func (s *selective) update(f *selectiveFeed, given *nodepb.Selection) bool {
	if given.GetVersion() <= f.version {
		return true
	}
	f.version, s.due[f] = given.GetVersion(), true
	for wanted, names := range map[bool][]uint64{true: given.GetWanted(), false: given.GetUnwanted()} {
		for _, name := range names {
			if interest := space.Interest(name); f.interests[interest] != wanted {
				s.want(f, interest, wanted)
				f.changed[interest] = true
			}
		}
	}
	entering := 0
	for interest := range f.changed {
		if f.interests[interest] {
			entering += len(s.entities[interest])
		}
	}
	return entering <= maxEntering
}

func (s *selective) want(f *selectiveFeed, interest space.Interest, wanted bool) {
	s.wanting.set(interest, f, wanted)
	if wanted {
		f.interests[interest] = true
	} else {
		delete(f.interests, interest)
	}
}

func (s *selective) tell(f *selectiveFeed, id uint64, told bool) {
	s.telling.set(id, f, told)
	if told {
		f.told[id] = true
	} else {
		delete(f.told, id)
	}
}

func (s *selective) end(follower string) {
	f := s.feeds[follower]
	if f == nil {
		return
	}
	for interest := range f.interests {
		s.wanting.set(interest, f, false)
	}
	for id := range f.told {
		s.telling.set(id, f, false)
	}
	delete(s.due, f)
	delete(s.feeds, follower)
}

// sweep ends the feeds whose leases are over. It looks only once in a while, since every question comes here.
func (s *selective) sweep(now time.Time) {
	if now.Before(s.sweepAt) && s.sweepAt.Sub(now) <= leaseLasts {
		return
	}
	s.sweepAt = now.Add(time.Second)
	for follower, f := range s.feeds {
		if now.After(f.leasedUntil) {
			s.end(follower)
		}
	}
}

// sendSelectedPage is fillPage for a selective feed. Its departures are those of all entities, since the feed that this
// one has replaced may have told of any.
func (p *Publisher) sendSelectedPage(f *selectiveFeed, follow *nodepb.Follow) {
	s, page := p.fast.selective, &nodepb.Delta{WithPaths: follow.GetWithPaths()}
	if follow.GetNeedsSnapshot() {
		page.Probe = follow.GetProbe()
		for interest := range f.interests {
			page.Occupied = slices.AppendSeq(page.Occupied, maps.Keys(s.cells[interest]))
		}
		slices.Sort(page.Occupied)
	} else {
		page.FromId = follow.GetFromId()
	}
	ids := slices.Collect(maps.Keys(f.told))
	for _, t := range slices.Clone(p.store.Tombstones.All) {
		if t.Reported && p.store.Tombstones.Get(t.GetId()) == t && p.store.Get(t.GetId()) == nil {
			ids = append(ids, t.GetId())
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	age := NewFollowerLag
	if follow.GetEpoch() != 0 {
		age = eventsKept
	}
	p.fast.changes.ForgetPatchBases()
	p.fillRange(page, ids, p.leaving(), age)
	page.Events = slices.DeleteFunc(page.Events, func(event *nodepb.Event) bool {
		_, included := slices.BinarySearch(ids, event.GetId())
		return !included
	})
	p.sendSelected(f, nodepb.DeltaKind_DELTA_KIND_SNAPSHOT, page)
}

func (p *Publisher) sendSelected(f *selectiveFeed, kind nodepb.DeltaKind, delta *nodepb.Delta) {
	delta.Selection, delta.SelectionVersion = f.number, f.met
	p.sendAt(f.seq, &nodepb.Envelope{Route: f.to.GetRoute(), To: f.to.GetTo()}, &p.fast, kind, delta)
}
