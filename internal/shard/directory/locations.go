package directory

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
	"unique"

	"github.com/google/btree"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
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

// attributes is the part of a location that many entities have in common, and is interned.
type attributes struct {
	group, typeName, owner        string
	destroyed, transient, tracked bool
	// kept is set on a tombstone that must outlast a long receipt.
	kept bool
	// boundFor is the instance to which an owned entity is on its way.
	boundFor string
}

// listKey names a list: the entities on a map that have one type, or else one owner, or else all of them.
type listKey struct{ mapName, typeName, owner string }

// listKeys returns the lists that hold an entity with these attributes.
func (p attributes) listKeys() []listKey {
	if p.destroyed || p.group == "" {
		return nil
	}
	mapName := mapOf(p.group)
	keys := []listKey{{mapName: mapName}, {mapName: mapName, typeName: p.typeName}}
	if p.owner != "" {
		keys = append(keys, listKey{mapName: mapName, owner: p.owner})
	}
	if p.boundFor != "" {
		keys = append(keys, listKey{mapName: p.boundFor, owner: p.owner})
	}
	return keys
}

// listItem is an entity in a list.
type listItem struct {
	key unique.Handle[listKey]
	id  uint64
}

func (a listItem) less(b listItem) bool {
	if a.key == b.key {
		return a.id < b.id
	}
	x, y := a.key.Value(), b.key.Value()
	return cmp.Or(cmp.Compare(x.mapName, y.mapName), cmp.Compare(x.typeName, y.typeName), cmp.Compare(x.owner, y.owner)) < 0
}

type location struct {
	shared   unique.Handle[attributes]
	revision uint32
	expires  expiry
}

// locations says where each entity is. A destroyed entity leaves a tombstone for a while.
type locations struct {
	byID map[uint64]location
	// ordered lets a page of a list start where the last one ended, whatever else the world holds.
	ordered *btree.BTreeG[listItem]
	// expiring is at least the number of entries that will expire.
	expiring   int
	departures departures
}

// put takes a report, and returns false if the report is out of date.
func (ls *locations) put(now time.Time, in *nodepb.Location) bool {
	old, known := ls.byID[in.GetId()]
	if uint64(old.revision) > in.GetRevision() {
		return false
	}
	var from attributes
	if known {
		from = old.shared.Value()
	}
	to := attributes{
		in.GetGroup(), in.GetType(), in.GetOwner(), in.GetDestroyed(), in.GetTransient(), in.GetTracked(), in.GetKeptUntil() != 0, in.GetBoundFor(),
	}
	ls.relist(now, in.GetId(), from, to)
	l := location{shared: unique.Make(to), revision: uint32(in.GetRevision()), expires: expiryOf(now, in.GetDestroyed(), in.Leased())}
	if to.kept {
		// An import reports a destroyed entity once for each of its receipts, in any order.
		l.expires = max(l.expires, old.expires, expiry(min(in.GetKeptUntil(), math.MaxUint32)))
	}
	ls.byID[in.GetId()] = l
	if l.expires != 0 {
		ls.expiring++
	}
	return true
}

func (ls *locations) relist(now time.Time, id uint64, from, to attributes) {
	before, after := from.listKeys(), to.listKeys()
	if slices.Equal(before, after) {
		return
	}
	ls.departures.note(now, before, after)
	for _, s := range before {
		ls.ordered.Delete(listItem{unique.Make(s), id})
	}
	for _, s := range after {
		ls.ordered.ReplaceOrInsert(listItem{unique.Make(s), id})
	}
}

func (ls *locations) get(id uint64) *nodepb.Location {
	l, known := ls.byID[id]
	if !known {
		return nil
	}
	p := l.shared.Value()
	out := &nodepb.Location{
		Id: id, Revision: uint64(l.revision), Group: p.group, Type: p.typeName, Owner: p.owner,
		Destroyed: p.destroyed, Transient: p.transient, Tracked: p.tracked, BoundFor: p.boundFor,
	}
	if p.kept {
		out.KeptUntil = int64(l.expires)
	}
	return out
}

// list returns the lowest matching ids: one more than a page, to show whether there is another.
func (ls *locations) list(list *clientpb.List) []uint64 {
	narrowest := listKey{mapName: list.GetMap(), owner: list.GetOwner()}
	if narrowest.owner == "" {
		narrowest.typeName = list.GetType()
	}
	start := listItem{unique.Make(narrowest), list.GetAfter()}
	var ids []uint64
	ls.ordered.AscendGreaterOrEqual(start, func(s listItem) bool {
		if s.key != start.key {
			return false
		}
		if p := ls.byID[s.id].shared.Value(); s != start && list.Matches(p.typeName, p.owner) {
			ids = append(ids, s.id)
		}
		return len(ids) <= nodepb.PageSize
	})
	return ids
}

// sweep returns how many stored entries it has forgotten.
func (ls *locations) sweep(now time.Time) (forgotten int) {
	if ls.expiring == 0 {
		return 0
	}
	ls.expiring = 0
	for id, l := range ls.byID {
		if l.expires.passed(now) {
			ls.relist(now, id, l.shared.Value(), attributes{})
			delete(ls.byID, id)
			if p := l.shared.Value(); !p.transient || p.tracked {
				forgotten++
			}
		} else if l.expires != 0 {
			ls.expiring++
		}
	}
	return forgotten
}

func (ls *locations) snapshot() (all []*nodepb.Location) {
	for _, id := range slices.Sorted(maps.Keys(ls.byID)) {
		all = append(all, ls.get(id))
	}
	return all
}
