package feed

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
)

// A group can hold far more than one message should, so its snapshot comes in pages, each a range of
// ids, which the follower asks for one by one. A page shows its entities as they are when it is sent.
const (
	// firstPageBytes is small because a follower may ask any number of groups for a first page at once.
	firstPageBytes = 32 << 10
	// pageBytes is exceeded only by a page of one entity.
	pageBytes = 256 << 10
	// NewFollowerLag is how long a gateway may take to learn that it must follow a group.
	NewFollowerLag = 2 * time.Second
)

type pager struct {
	// pages counts those that the activation has sent.
	pages uint64
	// ids is in order, and is kept from a first page until a last one. An entity that has arrived since
	// need not be among them: the follower gets it whole in the feed.
	ids []uint64
}

// fillPage fills in the entities from page.FromId on, with their recent events and departures. A follower that
// repairs a gap gets all of those that are kept. Even a new follower gets the newest, for the entities that
// it knows from the group next door.
func (p *Publisher) fillPage(page *nodepb.Delta, repair bool) {
	from, age := page.GetFromId(), NewFollowerLag
	if repair {
		age = eventsKept
	}
	if from == 0 {
		page.Occupied = p.k.Children.Occupied()
	}
	if from == 0 || p.pager.ids == nil {
		p.pager.ids = p.store.KnownIDs()
	}
	p.fillRange(page, p.pager.ids, p.leaving(), age)
	if page.GetNextId() == 0 {
		p.pager.ids = nil
	}
}

// fillRange fills a page with as many of some sorted ids as fit, and with the events and departures up to an age.
func (p *Publisher) fillRange(page *nodepb.Delta, ids []uint64, leaving map[uint64]*nodepb.Entity, age time.Duration) {
	p.pager.pages++
	page.PageNumber = p.pager.pages
	from, bytesLeft := page.GetFromId(), pageBytes
	if from == 0 {
		bytesLeft = firstPageBytes
	}
	first, _ := slices.BinarySearch(ids, from)
	for i, id := range ids[first:] {
		state := leaving[id]
		var departed *nodepb.Entity
		var gone *nodepb.Gone
		if e := p.store.Get(id); e != nil && e.Withheld() {
			continue
		} else if e != nil {
			state = e.Whole()
		} else if t := p.store.Tombstones.Get(id); t != nil && t.Reported && p.k.Now.Sub(t.At) <= age {
			gone, departed = t.Gone, t.Last
		} else if state != nil && p.mayHaveEnded(t) {
			state, departed = nil, state
		}
		var path *nodepb.Path
		if page.GetWithPaths() {
			path = p.store.History.Encode(id)
		}
		bytesLeft -= state.SizeVT() + departed.SizeVT() + gone.SizeVT() + path.SizeVT()
		if bytesLeft < 0 && (i > 0 || from == 0) {
			page.NextId = id
			break
		}
		page.Entities = appendIfSet(page.Entities, state)
		page.Paths = appendIfSet(page.Paths, path)
		page.Gone = appendIfSet(page.Gone, gone)
		page.Departed = appendIfSet(page.Departed, departed)
	}
	page.Events = slices.DeleteFunc(p.recent.since(p.k.Now, age), func(event *nodepb.Event) bool {
		return event.GetId() < from || page.GetNextId() != 0 && event.GetId() >= page.GetNextId()
	})
}

// mayHaveEnded reports whether an entity in an unacknowledged letter may have been destroyed too long ago for its
// target to tell a new follower so. The target may have taken the letter at once, and lost only its acknowledgement.
// Such an entity is news only to a follower that still holds it. Any other hears of it from the target.
func (p *Publisher) mayHaveEnded(t *entity.Tombstone) bool {
	return p.k.Now.Sub(t.LeftAt) > NewFollowerLag/2
}

func appendIfSet[T any](list []*T, element *T) []*T {
	if element == nil {
		return list
	}
	return append(list, element)
}

// leaving returns, by id, the entities of unacknowledged hand-overs, as the feeds last told of them.
func (p *Publisher) leaving() map[uint64]*nodepb.Entity {
	leaving := map[uint64]*nodepb.Entity{}
	for letter := range p.k.PendingLetters() {
		for _, sent := range letter.GetHandover().GetEntities() {
			if t := p.store.Tombstones.OfHandover(sent); t != nil {
				frozen := sent.CloneVT()
				frozen.Marks, frozen.LogicState, frozen.Remainders = nil, nil, nil
				frozen.Header.Generation, frozen.Header.BoundFor = t.GetGeneration(), letter.GetTo()
				leaving[sent.GetId()] = frozen
			}
		}
	}
	return leaving
}
