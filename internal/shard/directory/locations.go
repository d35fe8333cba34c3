package directory

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/google/btree"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
)

// tombstoneLifetime outlasts a command's key, whose receipt lies in the group where the entity ended.
const tombstoneLifetime = nodepb.TombstoneLife + time.Minute

// expiry is a time in Unix seconds, or zero for never. There is one for every entity, so it is small.
type expiry uint32

func expiryOf(now time.Time, gone, leased bool) expiry {
	switch {
	case leased:
		return expiry(now.Add(TransientLease).Unix())
	case gone:
		return expiry(now.Add(tombstoneLifetime).Unix())
	default:
		return 0
	}
}

func (e expiry) passed(now time.Time) bool { return e != 0 && int64(e) < now.Unix() }

// place is what many entities have in common.
type place struct {
	group, typeName, owner        string
	destroyed, transient, tracked bool
}

// shelf names the entities on a map that have one type, or else one owner, or else all of them.
type shelf struct{ mapName, typeName, owner string }

// shelves returns those on which an entity in this place is.
func (p place) shelves() []shelf {
	if p.destroyed || p.group == "" {
		return nil
	}
	mapName, _, _ := strings.Cut(p.group, ":")
	shelves := []shelf{{mapName: mapName}, {mapName: mapName, typeName: p.typeName}}
	if p.owner != "" {
		shelves = append(shelves, shelf{mapName: mapName, owner: p.owner})
	}
	return shelves
}

// shelved is an entity on a shelf.
type shelved struct {
	shelf unique.Handle[shelf]
	id    uint64
}

func (a shelved) less(b shelved) bool {
	if a.shelf == b.shelf {
		return a.id < b.id
	}
	x, y := a.shelf.Value(), b.shelf.Value()
	return cmp.Or(cmp.Compare(x.mapName, y.mapName), cmp.Compare(x.typeName, y.typeName), cmp.Compare(x.owner, y.owner)) < 0
}

type location struct {
	place    unique.Handle[place]
	revision uint32
	expires  expiry
}

type locations struct {
	byID map[uint64]location
	// ordered lets a page of a list start where the last one ended, whatever else the world holds.
	ordered *btree.BTreeG[shelved]
	// mortal counts the entries that may expire.
	mortal  int
	unsaved []*nodepb.Location
}

func newLocations() locations {
	return locations{byID: map[uint64]location{}, ordered: btree.NewG(treeDegree, shelved.less)}
}

// put reports whether the word was not out of date.
func (ls *locations) put(now time.Time, in *nodepb.Location) bool {
	old, known := ls.byID[in.GetId()]
	if uint64(old.revision) > in.GetRevision() {
		return false
	}
	var from place
	if known {
		from = old.place.Value()
	}
	to := place{in.GetGroup(), in.GetType(), in.GetOwner(), in.GetDestroyed(), in.GetTransient(), in.GetTracked()}
	ls.reshelve(in.GetId(), from, to)
	l := location{place: unique.Make(to), revision: uint32(in.GetRevision()), expires: expiryOf(now, in.GetDestroyed(), in.Leased())}
	ls.byID[in.GetId()] = l
	if l.expires != 0 {
		ls.mortal++
	}
	return true
}

func (ls *locations) reshelve(id uint64, from, to place) {
	before, after := from.shelves(), to.shelves()
	if slices.Equal(before, after) {
		return
	}
	for _, s := range before {
		ls.ordered.Delete(shelved{unique.Make(s), id})
	}
	for _, s := range after {
		ls.ordered.ReplaceOrInsert(shelved{unique.Make(s), id})
	}
}

func (ls *locations) get(id uint64) *nodepb.Location {
	l, known := ls.byID[id]
	if !known {
		return nil
	}
	p := l.place.Value()
	return &nodepb.Location{
		Id: id, Revision: uint64(l.revision), Group: p.group, Type: p.typeName, Owner: p.owner,
		Destroyed: p.destroyed, Transient: p.transient, Tracked: p.tracked,
	}
}

// list returns the lowest matching ids: one more than a page, to show whether there is another.
func (ls *locations) list(list *clientpb.List) []uint64 {
	narrowest := shelf{mapName: list.GetMap(), owner: list.GetOwner()}
	if narrowest.owner == "" {
		narrowest.typeName = list.GetType()
	}
	start := shelved{unique.Make(narrowest), list.GetAfter()}
	var ids []uint64
	ls.ordered.AscendGreaterOrEqual(start, func(s shelved) bool {
		if s.shelf != start.shelf {
			return false
		}
		if p := ls.byID[s.id].place.Value(); s != start && list.Matches(p.typeName, p.owner) {
			ids = append(ids, s.id)
		}
		return len(ids) <= nodepb.PageSize
	})
	return ids
}

func (ls *locations) sweep(now time.Time) {
	if ls.mortal == 0 {
		return
	}
	ls.mortal = 0
	for id, l := range ls.byID {
		if l.expires.passed(now) {
			ls.reshelve(id, l.place.Value(), place{})
			delete(ls.byID, id)
		} else if l.expires != 0 {
			ls.mortal++
		}
	}
}

func (ls *locations) collect(scope grain.Scope) []*nodepb.Location {
	out := ls.unsaved
	ls.unsaved = nil
	if scope == grain.Changes {
		return out
	}
	out = make([]*nodepb.Location, 0, len(ls.byID))
	for _, id := range slices.Sorted(maps.Keys(ls.byID)) {
		if l := ls.get(id); scope == grain.Everything || !l.Leased() {
			out = append(out, l)
		}
	}
	return out
}
