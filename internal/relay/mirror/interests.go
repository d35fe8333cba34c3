package mirror

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A map's own grain knows of every occupied cell, and holds every player's entities of owner relevancy. A follower
// needs little of that, so it may follow the grain by a selective feed: it names its interests, and hears only of those.
//
// Each change of interests has a version. A question carries the changes that the grain has yet to acknowledge, or,
// when it asks for a snapshot, all interests. Each delta says which version the feed has met by then.

const (
	// needLasts is how long an interest is kept after the last call of Need.
	needLasts = 5 * time.Second
	// maxInterests is the most at which Need still adds an entity by itself.
	maxInterests = 1 << 14
)

// selection is what the mirror wants of one map's grain.
type selection struct {
	interests map[space.Interest]*interest
	// version is that of the last change. met is the newest that the mirror has seen the feed meet, and asked the
	// newest that a question has carried.
	version, met, asked uint64
	// changes has the version in which each interest last came or went, until that is met.
	changes map[space.Interest]uint64
}

type interest struct {
	// It lasts while it has holders, and in any case until a time.
	holders      int
	since, until time.Time
	version      uint64
}

// Hold adds one to, or takes one from, the holders of an interest. Letting go is left to the sweep.
func (on *Map) Hold(name space.Interest, change int) {
	if on.mirror.Selective {
		on.interest(name).holders += change
	}
}

// Need keeps an interest for a while. It reports whether the mirror has what the interest stands for, and when it was added.
func (on *Map) Need(name space.Interest) (met bool, since time.Time) {
	in := on.interest(name)
	in.until = on.mirror.now.Add(needLasts)
	return in.version <= on.selection.met, in.since
}

// NeedEntity is Need for one entity.
func (on *Map) NeedEntity(id uint64) (met bool, since time.Time) {
	if name := space.EntityWithID(id); len(on.selection.interests) < maxInterests || on.selection.interests[name] != nil {
		return on.Need(name)
	}
	return on.Need(space.AllEntities)
}

func (on *Map) interest(name space.Interest) *interest {
	s := &on.selection
	if s.interests[name] == nil {
		on.noteChange(name)
		s.interests[name] = &interest{since: on.mirror.now, version: s.version}
	}
	return s.interests[name]
}

func (on *Map) noteChange(name space.Interest) {
	s, m := &on.selection, on.mirror
	s.version++
	if g := on.selected(); g != nil {
		s.changes[name] = s.version
		if s.version == s.asked+1 {
			m.reselected = append(m.reselected, g)
		}
	}
}

// selected returns the map's own group if that is followed by a selective feed, or else nil.
func (on *Map) selected() *group {
	if g := on.groups[space.MapKey(on.Name)]; g != nil && g.selection != 0 {
		return g
	}
	return nil
}

// startSelection gives a feed that is just starting a number, if it is to be selective. The grain tells by that number
// whether a follower of the same name has started afresh.
func (m *Mirror) startSelection(g *group) {
	g.selection = 0
	if m.Selective && g.key.Kind == space.MapGrain && g.partial == 0 {
		g.selection = uint64(m.now.UnixNano()) + m.probe //nolint:gosec // Only the bits matter.
		g.on.selection.met = 0
		clear(g.on.selection.changes)
	}
}

// encodeSelection returns nil unless a group's feed is selective.
func (g *group) encodeSelection() *nodepb.Selection {
	if g.selection == 0 {
		return nil
	}
	s := &g.on.selection
	s.asked = s.version
	encoded := &nodepb.Selection{Number: g.selection, Version: s.version, Base: s.met}
	names := maps.Keys(s.changes)
	if g.needsSnapshot() {
		names = maps.Keys(s.interests)
	}
	for _, name := range slices.Sorted(names) {
		if s.interests[name] != nil {
			encoded.Wanted = append(encoded.Wanted, uint64(name))
		} else {
			encoded.Unwanted = append(encoded.Unwanted, uint64(name))
		}
	}
	return encoded
}

// takesSelected reports whether a delta belongs to the feed by which a group is followed.
func (m *Mirror) takesSelected(g *group, delta *nodepb.Delta) bool {
	if g.selection == 0 {
		return delta.GetSelection() == 0
	}
	position := delta.GetKind() == nodepb.DeltaKind_DELTA_KIND_POSITION
	if delta.GetSelection() == 0 {
		// A new activation shows its epoch to all gateways at once.
		return position && delta.GetEpoch() > g.newestEpoch
	}
	// A late question may have started the feed anew with interests that are out of date.
	return delta.GetSelection() == g.selection && (position || delta.GetSelectionVersion() >= g.on.selection.met)
}

// noteMet is for a delta that the mirror has been given.
func (g *group) noteMet(delta *nodepb.Delta) {
	s := &g.on.selection
	reached := g.state == live && delta.GetEpoch() == g.epoch && delta.GetSeq() == g.seq
	if g.selection != 0 && reached && delta.GetSelectionVersion() > s.met {
		s.met = delta.GetSelectionVersion()
		maps.DeleteFunc(s.changes, func(_ space.Interest, version uint64) bool { return version <= s.met })
	}
}

// unmet reports whether the grain has yet to acknowledge a change of interests.
func (g *group) unmet() bool { return g.selection != 0 && len(g.on.selection.changes) > 0 }

// askForChanges tells the grains of the changes that no question has carried yet.
func (m *Mirror) askForChanges() {
	for _, g := range m.reselected {
		if s := &g.on.selection; g.state != unfollowed && g.selection != 0 && s.asked < s.version {
			m.ask(g)
		}
	}
	m.reselected = nil
}

// awaitOnMap is for an entity that is on its way to a map's own grain. That grain may not tell of the entity unasked,
// and the mirror's copy would then be shown for as long as it takes to give an orphan up.
func (on *Map) awaitOnMap(e *Entity) {
	if g := on.selected(); g != nil && e.source != g {
		on.NeedEntity(e.ID)
	}
}

// applyDropped removes the entities of which a selective feed will tell no more.
func (m *Mirror) applyDropped(g *group, ids []uint64) {
	for _, id := range ids {
		if e := m.entities[id]; e != nil && e.source == g {
			m.remove(e)
		}
	}
}

func (on *Map) sweepInterests() {
	var lapsed []space.Interest
	for name, in := range on.selection.interests {
		if in.holders == 0 && on.mirror.now.After(in.until) {
			lapsed = append(lapsed, name)
		}
	}
	slices.Sort(lapsed)
	for _, name := range lapsed {
		delete(on.selection.interests, name)
		on.noteChange(name)
	}
}
