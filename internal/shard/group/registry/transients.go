package registry

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/directory"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
)

// A transient entity is not stored, and a crash of its group takes it. The directory learns of that in
// one of two ways.
//
// An entity on which a name or a player depends, such as an avatar, is tracked. The directory stores it
// like any other, and the group stores that it has the entity. The group's next activation reports the loss.
//
// The rest, such as bullets, cost the store nothing. The directory holds them on a lease that the group renews,
// and a partition that has restarted asks for them again in a census.

// NoteTracked is for an entity that comes, goes or changes owner.
func (r *Registry) NoteTracked(e *entity.Entity) {
	if e.Tracked {
		r.unsaved = append(r.unsaved, e.ID)
		r.k.Touch()
	}
}

// Apply replays a record.
func (r *Registry) Apply(record *nodepb.Record) {
	for _, tracked := range record.GetTracked() {
		if r.restored == nil {
			r.restored = map[uint64]*nodepb.Entity{}
		}
		r.restored[tracked.GetId()] = tracked
	}
}

// Collect fills in a record. An id with no header says that the entity is no longer here.
func (r *Registry) Collect(record *nodepb.Record, scope grain.Scope) {
	ids := r.unsaved
	r.unsaved = nil
	if scope != grain.Changes {
		ids = nil
		for e := range r.store.All() {
			if e.Tracked {
				ids = append(ids, e.ID)
			}
		}
	}
	for _, id := range ids {
		tracked := &nodepb.Entity{Id: id}
		if e := r.store.Get(id); e != nil && e.Tracked {
			tracked.Header = e.Header()
		}
		record.Tracked = append(record.Tracked, tracked)
	}
}

// Start reports the tracked entities that the last activation took with it.
func (r *Registry) Start() {
	for _, id := range slices.Sorted(maps.Keys(r.restored)) {
		if tracked := r.restored[id]; tracked.GetHeader() != nil && r.store.Get(id) == nil {
			r.ReportLost(tracked)
		}
	}
	r.restored = nil
}

// ReportLost tells the directory and the feeds that a crash has taken a tracked entity.
func (r *Registry) ReportLost(lost *nodepb.Entity) {
	e := r.store.Lost(lost)
	r.Unregister(e)
	r.feed.ReportGone(r.store.AddTombstone(e.ID, uint64(e.Generation), ""))
}

func leased(e *entity.Entity) bool { return e.Type().Transient && !e.Tracked }

// RenewLeases renews the leases if they are due, and returns when they next will be, or zero.
func (r *Registry) RenewLeases() time.Time {
	switch {
	case !r.store.HoldsTransients():
		r.renewAt = time.Time{}
	case r.renewAt.IsZero():
		r.renewAt = r.k.Now.Add(directory.RenewEvery)
	case !r.k.Now.Before(r.renewAt):
		r.renewAt = r.k.Now.Add(directory.RenewEvery)
		for e := range r.store.All() {
			if pending, _ := r.k.HasLettersAbout(e.ID); leased(e) && !pending {
				r.postAll(e, entryOptions{lazy: true})
			}
		}
	}
	return r.renewAt
}

// AskCensus takes a census query, which AdvanceCensus answers.
func (r *Registry) AskCensus(query *nodepb.Envelope) { r.census.Ask(query) }

// AdvanceCensus answers a census once the child grains have answered, and the directory has taken this group's letters.
func (r *Registry) AdvanceCensus() {
	for {
		if r.census.Due() {
			r.census.Begin(r.k, r.sender.Router())
			r.repostLeased()
			r.censusLetter = r.k.LastSerial()
		}
		if !r.census.Counted() || r.censusLettersPending() {
			return
		}
		r.census.End(r.k)
	}
}

// repostLeased also covers the entities that are between two groups, since neither group might name them otherwise.
func (r *Registry) repostLeased() {
	for _, letter := range slices.Collect(r.k.PendingLetters()) {
		if letter.GetLocation().Leased() && letter.GetLazy() {
			r.k.SendLetter(&nodepb.Letter{To: letter.GetTo(), Body: letter.GetBody()})
		}
		for _, sent := range letter.GetHandover().GetEntities() {
			// The older revision lets the report of the finished hand-over replace this one.
			here := locationLetter(sent.GetId(), sent.GetHeader(), r.k.Name, false)
			if location := here.GetLocation(); location.Leased() && location.GetRevision() > 0 {
				location.Revision--
				r.k.SendLetter(here)
			}
		}
	}
	for e := range r.store.All() {
		if leased(e) {
			r.postAll(e, entryOptions{})
		}
	}
}

func (r *Registry) censusLettersPending() bool {
	for letter := range r.k.PendingLetters() {
		aboutLease := letter.GetLocation().Leased() || letter.GetIndexEntry().Leased()
		if aboutLease && !letter.GetLazy() && !grain.After(letter.GetSerial(), r.censusLetter) {
			return true
		}
	}
	return false
}
