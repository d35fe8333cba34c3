package directory

import (
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/grain"
	"github.com/ambit-net/ambit/internal/nodepb"
)

// reservationLifetime is how long a place is held for a spawn that nobody reports on.
const reservationLifetime = 30 * time.Second

// entry is an entity in an index or, with no id, a place that is held for one.
type entry struct {
	id, reservation             uint64
	typeName                    unique.Handle[string]
	revision                    uint32
	expires                     expiry
	removed, transient, spawned bool
}

func (e *entry) live() bool { return e.id != 0 && !e.removed }

// indexes keeps entries in the order in which they came. So of two entities that came to have one
// name on a map, by a teleport, the first answers to it.
type indexes struct {
	byName  map[string][]entry
	mortal  int
	unsaved []*nodepb.Listing
}

// put reports whether the word was not out of date.
func (ix *indexes) put(now time.Time, in *nodepb.Listing) bool {
	entries := ix.byName[in.GetIndex()]
	if in.GetReservation() != 0 {
		entries = slices.DeleteFunc(entries, func(e entry) bool { return e.id == 0 && e.reservation == in.GetReservation() })
	}
	e := entry{
		id: in.GetId(), reservation: in.GetReservation(), typeName: unique.Make(in.GetType()), revision: uint32(in.GetRevision()),
		removed: in.GetRemoved(), transient: in.GetTransient(), spawned: in.GetSpawned(),
		expires: expiryOf(now, in.GetRemoved(), in.GetTransient()),
	}
	i := slices.IndexFunc(entries, func(old entry) bool { return old.id == e.id })
	news := true
	switch {
	case e.id == 0 && e.removed:
	case e.id == 0:
		e.expires = expiry(now.Add(reservationLifetime).Unix())
		entries = append(entries, e)
	case i < 0:
		entries = append(entries, e)
	case entries[i].revision > e.revision:
		news = false
	case entries[i].removed:
		entries = append(slices.Delete(entries, i, i+1), e)
	default:
		e.reservation = entries[i].reservation
		entries[i] = e
	}
	if e.expires != 0 {
		ix.mortal++
	}
	ix.set(in.GetIndex(), entries)
	return news
}

func (ix *indexes) set(index string, entries []entry) {
	if len(entries) == 0 {
		delete(ix.byName, index)
	} else {
		ix.byName[index] = entries
	}
}

func (ix *indexes) ids(index string) []uint64 {
	var ids []uint64
	for _, e := range ix.byName[index] {
		if e.live() {
			ids = append(ids, e.id)
		}
	}
	return ids
}

func (ix *indexes) sweep(now time.Time) {
	if ix.mortal == 0 {
		return
	}
	ix.mortal = 0
	for index, entries := range ix.byName {
		kept := slices.DeleteFunc(entries, func(e entry) bool {
			if e.expires != 0 && !e.expires.passed(now) {
				ix.mortal++
			}
			return e.expires.passed(now)
		})
		if len(kept) != len(entries) {
			ix.set(index, kept)
		}
	}
}

func (ix *indexes) collect(scope grain.Scope) []*nodepb.Listing {
	out := ix.unsaved
	ix.unsaved = nil
	if scope == grain.Changes {
		return out
	}
	out = make([]*nodepb.Listing, 0, len(ix.byName))
	for _, index := range slices.Sorted(maps.Keys(ix.byName)) {
		for _, e := range ix.byName[index] {
			if scope == grain.Everything || !e.transient {
				out = append(out, &nodepb.Listing{
					Index: index, Id: e.id, Revision: uint64(e.revision), Type: e.typeName.Value(),
					Removed: e.removed, Transient: e.transient, Reservation: e.reservation, Spawned: e.spawned,
				})
			}
		}
	}
	return out
}

func (d *Directory) list(listing *nodepb.Listing) {
	if !d.indexes.put(d.k.Now, listing) || listing.GetTransient() {
		return
	}
	d.indexes.unsaved = append(d.indexes.unsaved, listing)
	d.k.Touch()
}

// reserve holds a place for a spawn. A repeat finds the place that is held for it. If that has been
// filled it is refused here, and gets its first reply from the group.
func (d *Directory) reserve(want *nodepb.Reserve) *clientpb.Failure {
	d.k.Commit()
	taken := 0
	for _, e := range d.indexes.byName[want.GetIndex()] {
		switch {
		case e.reservation == want.GetReservation() && e.id == 0, e.removed, e.expires.passed(d.k.Now):
		case want.GetType() == "" || e.spawned && e.typeName.Value() == want.GetType():
			taken++
		}
	}
	switch {
	case taken < int(want.GetLimit()):
		d.list(&nodepb.Listing{Index: want.GetIndex(), Reservation: want.GetReservation(), Type: want.GetType(), Spawned: true})
		return nil
	case want.GetType() == "":
		return clientpb.Failf(clientpb.Code_CODE_EXISTS, "an entity on the map has that name")
	default:
		return clientpb.Failf(clientpb.Code_CODE_FORBIDDEN, "a player may have spawned %d of type %s at a time, by its player_spawns", want.GetLimit(), want.GetType())
	}
}
