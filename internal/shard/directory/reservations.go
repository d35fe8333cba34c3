package directory

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
)

// A spawn with a name, or by a player, first reserves its place in an index. The directory cannot tell
// a spawn that was abandoned from one whose group has stored it and has yet to say so. So a reservation
// never lapses: only its group ends it, by fulfilling it or by confirming that it has been revoked.

// headStart is how long a spawn may take before another that wants its place has it revoked.
const headStart = time.Second

type reservation struct {
	*nodepb.IndexEntry
	madeAt  time.Time
	revoked bool
}

// reservations holds the open ones, by index.
type reservations map[string][]*reservation

// add reports whether the reservation is new. One that cluster level 1 stored names no group, and is
// dropped: its gateway is gone.
func (rs reservations) add(now time.Time, in *nodepb.IndexEntry) bool {
	if in.GetGroup() == "" || rs.find(in.GetIndex(), in.GetReservation()) != nil {
		return false
	}
	rs[in.GetIndex()] = append(rs[in.GetIndex()], &reservation{IndexEntry: in, madeAt: now})
	return true
}

func (rs reservations) find(index string, number uint64) *reservation {
	for _, r := range rs[index] {
		if r.GetReservation() == number {
			return r
		}
	}
	return nil
}

// end reports whether the entry's reservation was open.
func (rs reservations) end(in *nodepb.IndexEntry) bool {
	index := in.GetIndex()
	ended := rs.find(index, in.GetReservation())
	if ended == nil {
		return false
	}
	rs[index] = slices.DeleteFunc(rs[index], func(r *reservation) bool { return r == ended })
	if len(rs[index]) == 0 {
		delete(rs, index)
	}
	return true
}

func (rs reservations) all() []*reservation { return slices.Concat(grain.InKeyOrder(rs)...) }

// reserve returns nil while the answer depends on a spawn that is under way, or on an entity that may be gone.
func (d *Directory) reserve(query *nodepb.Envelope, want *nodepb.Reserve) *nodepb.QueryResult {
	index, limit := want.GetIndex(), int(want.GetLimit())
	if s := d.sessions.byUser[want.GetUser()]; want.GetUser() != "" && (s == nil || s.Phase == leaving) {
		// An entity that the player spawned now would escape on_disconnect. A player who is still connected will join again.
		return nil
	}
	d.k.Commit()
	if d.reservations.find(index, want.GetReservation()) != nil {
		return &nodepb.QueryResult{}
	}
	taken := slices.DeleteFunc(d.indexes.entries(index), func(e *entry) bool {
		return want.GetType() != "" && (!e.spawned || e.typeName.Value() != want.GetType())
	})
	rivals := slices.DeleteFunc(slices.Clone(d.reservations[index]), func(r *reservation) bool { return r.GetType() != want.GetType() })
	if len(taken)+len(rivals) < limit {
		d.storeEntry(&nodepb.IndexEntry{Index: index, Reservation: want.GetReservation(), Type: want.GetType(), Group: want.GetGroup()})
		return &nodepb.QueryResult{}
	}
	if len(taken) >= limit && d.confirmAll(taken) {
		return &nodepb.QueryResult{Failure: d.noPlace(want)}
	}
	d.revoke(rivals, headStart)
	d.held.add(d.k.Now, index, query)
	return nil
}

func (d *Directory) noPlace(want *nodepb.Reserve) *clientpb.Failure {
	if want.GetType() == "" {
		return clientpb.Failf(clientpb.Code_CODE_EXISTS, "an entity on the map has that name")
	}
	return clientpb.Failf(clientpb.Code_CODE_FORBIDDEN, "a player may have spawned %d of type %s at a time, by its player_spawns", want.GetLimit(),
		d.k.World.Schema.PresentName(want.GetType()))
}

// release is for a reservation that its gateway no longer wants. A copy of the spawn may still be under way,
// so even this reservation must be revoked through its group.
func (d *Directory) release(unwanted *nodepb.Reserve) {
	if r := d.reservations.find(unwanted.GetIndex(), unwanted.GetReservation()); r != nil {
		d.revoke([]*reservation{r}, 0)
	}
}

// revoke asks the groups to end those of the reservations that have reached an age.
func (d *Directory) revoke(open []*reservation, age time.Duration) {
	for _, r := range open {
		if !r.revoked && d.k.Now.Sub(r.madeAt).Abs() >= age {
			r.revoked = true
			d.k.SendLetter(&nodepb.Letter{To: r.GetGroup(), Body: &nodepb.Letter_Revocation{Revocation: r.IndexEntry}})
		}
	}
}
