// Package registry tells the directory, by letter, which entities a group holds: where each is, its name, its
// owner and its teams. It reads entities, and never decides what happens to them.
package registry

import (
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/directory"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/shard/group/feed"
	"github.com/ambit-net/ambit/internal/shard/group/outbound"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Registry is one group's side of the directory.
type Registry struct {
	k      *grain.Kernel
	store  *entity.Store
	dedup  *dedup.Table
	feed   *feed.Publisher
	sender *outbound.Sender

	// restored holds the tracked entities that the journal names, until the activation starts.
	restored map[uint64]*nodepb.Entity
	// renewal times the leases of the other transient entities.
	renewal grain.Periodic
	// Census takes the census queries, which AdvanceCensus answers.
	Census directory.Census
	// censusLetter is the last letter that the census under way has posted.
	censusLetter *nodepb.Serial
}

func New(k *grain.Kernel, store *entity.Store, receipts *dedup.Table, feeds *feed.Publisher, sender *outbound.Sender) *Registry {
	return &Registry{k: k, store: store, dedup: receipts, feed: feeds, sender: sender, restored: map[uint64]*nodepb.Entity{}}
}

// entryOptions is what an index entry says beside the entity's own state.
type entryOptions struct {
	// A lazy letter waits for the next checkpoint, and nobody waits for the letter.
	removed, lazy bool
	reservation   uint64
}

// Register reports a new entity. That also ends the reservation of its spawn, if there was one.
func (r *Registry) Register(e *entity.Entity, reservation uint64) {
	if e.Tracked && reservation != 0 {
		// A crash takes a transient spawn's receipt, and by the time of a repeat another spawn may have had the place.
		r.dedup.Remember(reservationKey(reservation))
	}
	r.postAll(e, entryOptions{reservation: reservation})
}

// Unregister reports an entity that has been destroyed.
func (r *Registry) Unregister(e *entity.Entity) {
	e.Revision++
	r.postAll(e, entryOptions{removed: true})
}

// RemoveOwner is called before a change of owner, and AddOwner after it.
func (r *Registry) RemoveOwner(e *entity.Entity) { r.postOwner(e, entryOptions{removed: true}) }

func (r *Registry) AddOwner(e *entity.Entity) {
	r.postOwner(e, entryOptions{})
	if e.Tracked {
		// The entity may have been on a lease, which is no longer renewed.
		r.postTeams(e, entryOptions{})
	}
	r.postLocation(e, false)
}

// RemoveName and AddName are for an entity that leaves this map or is sent to one. Each map has its own names.
func (r *Registry) RemoveName(e *entity.Entity) {
	r.postName(e, r.k.Key.Map, entryOptions{removed: true})
}

func (r *Registry) AddName(e *entity.Entity, mapName string) { r.postName(e, mapName, entryOptions{}) }

// Moved reports that another group has stored an entity of a hand-over.
func (r *Registry) Moved(sent *nodepb.Entity, group string, lazy bool) {
	r.k.SendLetter(locationLetter(sent.GetId(), sent.GetHeader(), group, lazy))
}

// BoundFor reports that an owned entity is about to be handed over to an instance. Call it before raising the entity's
// revision, so that the report of the finished hand-over replaces this one.
func (r *Registry) BoundFor(e *entity.Entity, instance string) {
	// The report of the entity's arrival here may still be under way from its last group, and must not replace this one.
	e.Revision++
	letter := locationLetter(e.ID, e.Header(), r.k.Name, false)
	letter.GetLocation().BoundFor = instance
	r.k.SendLetter(letter)
}

func (r *Registry) postAll(e *entity.Entity, options entryOptions) {
	r.postLocation(e, options.lazy)
	r.postOwner(e, options)
	r.postName(e, r.k.Key.Map, options)
	r.postTeams(e, options)
}

func (r *Registry) postLocation(e *entity.Entity, lazy bool) {
	letter := locationLetter(e.ID, e.Header(), r.k.Name, lazy)
	if e.Gone() {
		letter.GetLocation().Destroyed, letter.GetLocation().KeptUntil = true, r.dedup.KeptUntil(e.ID)
	}
	r.k.SendLetter(letter)
	r.NoteTracked(e)
}

func locationLetter(id uint64, header *nodepb.Header, group string, lazy bool) *nodepb.Letter {
	return &nodepb.Letter{To: space.DirectoryOfID(id).String(), Lazy: lazy, Body: &nodepb.Letter_Location{Location: &nodepb.Location{
		Id: id, Revision: header.GetRevision(), Group: group,
		Type: header.GetType(), Owner: header.GetOwner(), Transient: header.GetTransient(), Tracked: header.GetTracked(),
	}}}
}

func (r *Registry) postOwner(e *entity.Entity, options entryOptions) {
	if e.Owner != "" {
		r.postEntry(e, space.OwnerIndex(e.Owner), options)
	}
}

func (r *Registry) postName(e *entity.Entity, mapName string, options entryOptions) {
	if e.Name != "" {
		r.postEntry(e, space.NameIndex(mapName, e.Name), options)
	}
}

func (r *Registry) postEntry(e *entity.Entity, index string, options entryOptions) {
	r.k.SendLetter(entryLetter(options.lazy, &nodepb.IndexEntry{
		Index: index, Id: e.ID, Revision: uint64(e.Revision), Type: e.Type().StoredName(), Transient: e.Type().Transient,
		Tracked: e.Tracked, Group: r.k.Name, Spawned: e.Spawned, Removed: options.removed, Reservation: options.reservation,
	}))
}

func entryLetter(lazy bool, entry *nodepb.IndexEntry) *nodepb.Letter {
	return &nodepb.Letter{To: space.DirectoryOf(entry.GetIndex()).String(), Lazy: lazy, Body: &nodepb.Letter_IndexEntry{IndexEntry: entry}}
}

// AnswerRegistered confirms that the directory knows all that the group does of an entity. While letters about
// the entity are under way there is no answer, and the asker repeats its query.
func (r *Registry) AnswerRegistered(query *nodepb.Envelope, id uint64) {
	if r.k.PendingAbout(id).All == 0 {
		r.k.Commit()
		r.k.Answer(query, &nodepb.QueryResult{})
	} else {
		r.k.HurryLetters()
	}
}

func reservationKey(reservation uint64) string { return "reservation " + schema.FormatID(reservation) }

// Revoke ends a reservation at the directory's request, so that no late spawn can use it. If the spawn has been
// made already, the directory hears of that first, since letters keep their order.
func (r *Registry) Revoke(reserved *nodepb.IndexEntry) {
	r.dedup.Remember(reservationKey(reserved.GetReservation()))
	r.k.SendLetter(entryLetter(false, &nodepb.IndexEntry{Index: reserved.GetIndex(), Reservation: reserved.GetReservation(), Removed: true}))
}

// Revoked reports whether a spawn's reservation has ended.
func (r *Registry) Revoked(reservation uint64) bool {
	return reservation != 0 && r.dedup.Remembers(reservationKey(reservation))
}
