package mirror

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// orphanGrace lets a viewer that follows an entity learn where it went, and want that group.
	orphanGrace = 300 * time.Millisecond
	// vanishGrace is added for an entity that a snapshot lacks with no word of why. After a crash,
	// the group that it came from may be about to hand it over again.
	vanishGrace = 1500 * time.Millisecond
	// orphanLifetime ends the wait if some group never answers.
	orphanLifetime = 15 * time.Second
)

// orphan is the state of an entity that one group has let go of and no other has yet told of.
// Viewers keep it until it is sure not to turn up, so that they see no remove and add.
type orphan struct {
	since, earliest time.Time
	// probe is the first whose answers come from after that.
	probe uint64
	// doubted means that the groups have answered, and must now prove that they have not been replaced.
	doubted bool
	// vanished means that no group has said where it went, and sought that someone is finding out.
	vanished, sought bool
}

func (m *Mirror) abandon(e *Entity, grace time.Duration) {
	if e.orphan != nil {
		return
	}
	m.adopt(nil, e)
	e.orphan = &orphan{since: m.now, earliest: m.now.Add(orphanGrace + m.world.TickStart(2).Sub(m.world.TickStart(0)) + grace), probe: m.probe + 1}
	e.orphan.vanished = grace > 0
	m.orphans = append(m.orphans, e)
}

// StartSearch reports whether the entity has vanished without a word, and nobody is looking for it yet.
// The mirror then keeps it until the caller has asked where it is, and calls EndSearch.
func (e *Entity) StartSearch() bool {
	if o := e.orphan; o == nil || !o.vanished || o.sought {
		return false
	}
	e.orphan.sought = true
	return true
}

// EndSearch takes the answer of the group that has the entity, or nil.
func (m *Mirror) EndSearch(e *Entity, found *nodepb.Outcome) {
	if e.orphan == nil || !e.orphan.sought {
		return
	}
	e.orphan.vanished, e.orphan.sought = false, false
	if generation := found.GetEntity().GetHeader().GetGeneration(); generation > e.generation {
		// The wait starts again, for the group that it is in.
		e.orphan = nil
		m.abandon(e, 0)
		m.applyGone(&nodepb.Gone{Id: e.ID, Generation: generation - 1, MovedTo: found.GetGroup()})
	}
}

func (m *Mirror) sweepOrphans() {
	confirmed, probe := map[*Map]uint64{}, m.probe
	m.orphans = slices.DeleteFunc(m.orphans, func(e *Entity) bool {
		if e.orphan == nil || m.now.Before(e.orphan.earliest) {
			return e.orphan == nil
		}
		on := e.Home.Map
		if _, known := confirmed[on]; !known {
			confirmed[on] = on.confirmed()
		}
		switch o := e.orphan; {
		case !on.wants(e.Home.Key) || m.now.Sub(o.since) >= orphanLifetime, o.doubted && !o.sought && confirmed[on] >= o.probe:
			m.remove(e)
			return true
		case !o.doubted && confirmed[on] >= o.probe:
			o.doubted, o.probe = true, on.doubt(probe)
		}
		return false
	})
}

// doubt has each group prove its answer, unless it was asked to after the given probe. An activation
// that has been replaced still answers, and knows nothing of what its successor has taken in.
func (on *Map) doubt(since uint64) (probe uint64) {
	m := on.mirror
	if on.doubtedAt <= since {
		m.probe++
		on.doubtedAt, on.doubtedUntil = m.probe, m.now.Add(orphanLifetime)
		for _, g := range m.followed {
			if g.on == on && !g.broken {
				m.ask(g)
			}
		}
	}
	return on.doubtedAt
}

const (
	// forEver is the floor of an entity that was destroyed.
	forEver = ^uint64(0)
	// tombLifetime outlasts any delta or snapshot that is still under way.
	tombLifetime = 30 * time.Second
)

type tomb struct {
	id, floor uint64
	at        time.Time
}

// tombs keeps a late word from a group that an entity has left from bringing it back.
type tombs struct {
	floors map[uint64]*tomb
	order  []*tomb
}

func (t *tombs) floor(id uint64) uint64 {
	if tomb := t.floors[id]; tomb != nil {
		return tomb.floor
	}
	return 0
}

func (t *tombs) raise(now time.Time, id, floor uint64) {
	if floor > t.floor(id) {
		t.floors[id] = &tomb{id, floor, now}
		t.order = append(t.order, t.floors[id])
	}
}

func (t *tombs) sweep(now time.Time) {
	for len(t.order) > 0 && now.Sub(t.order[0].at) > tombLifetime {
		if oldest := t.order[0]; t.floors[oldest.id] == oldest {
			delete(t.floors, oldest.id)
		}
		t.order[0], t.order = nil, t.order[1:]
	}
}
