package directory

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/grain"
	"github.com/ambit-net/ambit/internal/nodepb"
)

// tombstoneLifetime outlasts a command's key, whose receipt lies in the group where the entity ended.
const tombstoneLifetime = grain.Remembered + time.Minute

// expiry is a time in Unix seconds, or zero for never. There is one for every entity, so it is small.
type expiry uint32

func expiryOf(now time.Time, gone, transient bool) expiry {
	switch {
	case transient:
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
	group, typeName, owner string
	destroyed, transient   bool
}

type location struct {
	place    unique.Handle[place]
	revision uint32
	expires  expiry
}

type locations struct {
	byID map[uint64]location
	// mortal counts the entries that may expire.
	mortal  int
	unsaved []*nodepb.Location
}

// put reports whether the word was not out of date.
func (ls *locations) put(now time.Time, in *nodepb.Location) bool {
	if old, known := ls.byID[in.GetId()]; known && uint64(old.revision) > in.GetRevision() {
		return false
	}
	l := location{
		place:    unique.Make(place{in.GetGroup(), in.GetType(), in.GetOwner(), in.GetDestroyed(), in.GetTransient()}),
		revision: uint32(in.GetRevision()), expires: expiryOf(now, in.GetDestroyed(), in.GetTransient()),
	}
	if ls.byID[in.GetId()] = l; l.expires != 0 {
		ls.mortal++
	}
	return true
}

func (ls *locations) get(id uint64) *nodepb.Location {
	l, known := ls.byID[id]
	if !known {
		return nil
	}
	p := l.place.Value()
	return &nodepb.Location{
		Id: id, Revision: uint64(l.revision), Group: p.group, Type: p.typeName, Owner: p.owner, Destroyed: p.destroyed, Transient: p.transient,
	}
}

// list returns the lowest matching ids: one more than a page, to show whether there is another.
func (ls *locations) list(list *clientpb.List) []uint64 {
	var ids []uint64
	prefix, ceiling := list.GetMap()+":", ^uint64(0)
	trim := func() {
		slices.Sort(ids)
		ids = ids[:min(len(ids), PageSize+1)]
	}
	for id, l := range ls.byID {
		if id <= list.GetAfter() || id > ceiling {
			continue
		}
		if p := l.place.Value(); !p.destroyed && strings.HasPrefix(p.group, prefix) && list.Matches(p.typeName, p.owner) {
			if ids = append(ids, id); len(ids) > 4*PageSize {
				trim()
				ceiling = ids[PageSize]
			}
		}
	}
	trim()
	return ids
}

func (ls *locations) sweep(now time.Time) {
	if ls.mortal == 0 {
		return
	}
	ls.mortal = 0
	for id, l := range ls.byID {
		if l.expires.passed(now) {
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
		if l := ls.get(id); scope == grain.Everything || !l.GetTransient() {
			out = append(out, l)
		}
	}
	return out
}
