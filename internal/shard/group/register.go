package group

import (
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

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
	g.k.SendLetter(letter)
	g.noteTracked(it)
}

func (g *Group) postLocation(id uint64, header *nodepb.Header, group string, lazy bool) {
	g.k.SendLetter(locationLetter(id, header, group, lazy))
}

func locationLetter(id uint64, header *nodepb.Header, group string, lazy bool) *nodepb.Letter {
	return &nodepb.Letter{To: space.DirectoryOfID(id).String(), Lazy: lazy, Body: &nodepb.Letter_Location{Location: &nodepb.Location{
		Id: id, Revision: header.GetRevision(), Group: group,
		Type: header.GetType(), Owner: header.GetOwner(), Transient: header.GetTransient(), Tracked: header.GetTracked(),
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
	g.k.SendLetter(&nodepb.Letter{To: space.DirectoryOf(index).String(), Lazy: l.lazy, Body: &nodepb.Letter_IndexEntry{IndexEntry: &nodepb.IndexEntry{
		Index: index, Id: it.id, Revision: uint64(it.revision), Type: it.typ().Name, Transient: it.typ().Transient,
		Tracked: it.tracked, Group: g.k.Name, Spawned: it.spawned, Removed: l.removed, Reservation: l.reservation,
	}}})
}

func toDirectory(letter *nodepb.Letter) bool {
	return letter.GetLocation() != nil || letter.GetIndexEntry() != nil
}

// answerRegistered leaves the asker to repeat its query while letters about the entity are under way.
func (g *Group) answerRegistered(query *nodepb.Envelope, id uint64) {
	if pending, _ := g.k.HasLettersAbout(id); !pending {
		g.k.Commit()
		g.k.Answer(query, &nodepb.QueryResult{})
	}
}

func reservationKey(reservation uint64) string { return "reservation " + schema.FormatID(reservation) }

func (g *Group) revoked(reservation uint64) bool {
	return reservation != 0 && g.receipts.find(g.k.Now, reservationKey(reservation)) != nil
}

// revoke ends a reservation. If its spawn has been made, the directory hears of that first, since
// letters keep their order.
func (g *Group) revoke(reservation *nodepb.IndexEntry) {
	g.keepFor(reservationKey(reservation.GetReservation()))
	ended := &nodepb.IndexEntry{Index: reservation.GetIndex(), Reservation: reservation.GetReservation(), Removed: true}
	g.k.SendLetter(&nodepb.Letter{To: space.DirectoryOf(ended.GetIndex()).String(), Body: &nodepb.Letter_IndexEntry{IndexEntry: ended}})
}
