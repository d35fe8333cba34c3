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
// An entity on which a name, a player or a transaction depends, such as an avatar, is tracked. The directory stores it
// like any other, and the group stores that it has the entity. The group's next activation reports the loss.
//
// The rest, such as bullets, cost the store nothing. The directory holds them on a lease that the group renews,
// and a partition that has restarted asks for them again in a census.

// Track makes sure from now on that no crash loses the way to an entity. No rule may be running.
func (r *Registry) Track(e *entity.Entity) {
	if !leased(e) {
		return
	}
	e.Tracked = true
	e.Revision++
	r.store.TouchHeader(e)
	r.postAll(e, entryOptions{})
}

// NoteTracked is for an entity that comes, goes or changes owner.
func (r *Registry) NoteTracked(e *entity.Entity) {
	if e.Tracked {
		r.k.Defer(func() { r.k.Unsaved.Tracked = append(r.k.Unsaved.Tracked, &nodepb.Entity{Id: e.ID}) })
		r.k.Touch()
	}
}

func (r *Registry) Apply(record *nodepb.Record) {
	for _, tracked := range record.GetTracked() {
		r.restored[tracked.GetId()] = tracked
	}
}

// Collect gives a record's tracked entities their headers. An id with no header says that the entity is no longer here.
func (r *Registry) Collect(record *nodepb.Record, scope grain.Scope) {
	if scope != grain.Changes {
		for e := range r.store.All() {
			if e.Tracked {
				record.Tracked = append(record.Tracked, &nodepb.Entity{Id: e.ID})
			}
		}
	}
	for _, tracked := range record.GetTracked() {
		if e := r.store.Get(tracked.GetId()); e != nil && e.Tracked {
			tracked.Header = e.Header()
		}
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
	// Any transient entity has come by a migration, and its lease may be nearly due. A new period could let it lapse.
	r.renewal.At = r.k.Now
}

// ReportLost tells the directory and the feeds that a crash has taken a tracked entity.
func (r *Registry) ReportLost(lost *nodepb.Entity) {
	e := r.store.Lost(lost)
	r.Unregister(e)
	r.feed.ReportGone(r.store.Tombstones.Add(e.ID, uint64(e.Generation), ""))
}

func leased(e *entity.Entity) bool { return e.Type().Transient && !e.Tracked }

// RenewLeases renews the leases if they are due, and returns when they next will be, or zero.
func (r *Registry) RenewLeases() time.Time {
	if r.renewal.Due(r.k.Now, directory.RenewEvery, r.store.HoldsTransients()) {
		for e := range r.store.All() {
			if leased(e) && r.k.PendingAbout(e.ID).All == 0 {
				r.postAll(e, entryOptions{lazy: true})
			}
		}
	}
	return r.renewal.At
}

// AdvanceCensus answers a census once the child grains have answered, and the directory has taken this group's letters.
func (r *Registry) AdvanceCensus() {
	for {
		if r.Census.Due() {
			r.Census.Begin(r.k, r.sender.Router())
			r.repostLeased()
			r.censusLetter = r.k.LastSerial()
		}
		if !r.Census.Counted() || r.censusLettersPending() {
			return
		}
		r.Census.End(r.k)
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
