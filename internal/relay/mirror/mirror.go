// Package mirror is a copy of the groups that a gateway's viewers, or a group's rules, need to see. It
// follows each group by a snapshot and numbered deltas, mends gaps, and makes one entity of what two
// groups say during a hand-over. Start with feedState, and then Mirror.Receive.
//
// It knows nothing of viewers, and owns no goroutine, socket, lock or clock.
package mirror

import (
	"log/slog"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	// sweepEvery is how often the mirror looks for what is overdue.
	sweepEvery = 200 * time.Millisecond
	// pollEvery is how often each group is asked where its feed stands.
	pollEvery = time.Second
)

// Listener hears of each change just after it is made.
type Listener interface {
	Added(*Entity)
	Removed(*Entity)
	Moved(*Entity)
	FieldChanged(e *Entity, field *schema.Field, before schema.Value)
	// VisibilityChanged says that who sees the entity may have changed. headerChanged means that its Header or map has too.
	VisibilityChanged(e *Entity, headerChanged bool)
	EventOccurred(*Entity, *nodepb.Event)
}

// Topic is something to subscribe to.
type Topic struct {
	Route nodepb.Route
	Name  string
}

// Mirror holds the followed groups of all maps.
type Mirror struct {
	world    *world.World
	listener Listener
	log      *slog.Logger
	now      time.Time

	entities   map[uint64]*Entity
	children   map[uint64][]*Entity
	orphans    []*Entity
	tombstones tombstones
	movers     []mover

	maps     map[string]*Map
	groups   map[string]*group
	followed []*group
	// loading is the queue of the groups that wait for a further page of their snapshots.
	loading []*group
	anywhere
	// reselected has the selective feeds whose interests have changed since Advance.
	reselected []*group

	// probe is the newest that has been taken. See probes.go.
	probe           uint64
	sweepAt, pollAt time.Time

	// Subscriptions holds changes in order, and Send requests, until the caller empties them.
	Subscriptions []Subscription
	Send          []*nodepb.Envelope
	// NearOnly keeps the mirror from following the whole of a map with background: map.
	NearOnly bool
	// Selective has it follow maps' own grains by selective feeds. See interests.go.
	Selective bool
	// FindsStrays says that the caller looks for the entities that Strays returns.
	FindsStrays bool
	// GapSnapshots counts the snapshots that mended a gap.
	GapSnapshots uint64
}

// Subscription subscribes to a topic, or unsubscribes.
type Subscription struct {
	Topic
	On bool
}

// New returns an empty mirror.
func New(w *world.World, listener Listener, log *slog.Logger) *Mirror {
	return &Mirror{
		world: w, listener: listener, log: log, probe: 1, anywhere: newAnywhere(),
		entities: map[uint64]*Entity{}, children: map[uint64][]*Entity{},
		maps: map[string]*Map{}, groups: map[string]*group{}, tombstones: tombstones{floors: map[uint64]uint64{}},
	}
}

// SetTime must be called before anything else that happens at a new time.
func (m *Mirror) SetTime(now time.Time) { m.now = now }

// Entity returns the entity with an id, or nil.
func (m *Mirror) Entity(id uint64) *Entity { return m.entities[id] }

// Size returns how many groups are followed, and how many entities held.
func (m *Mirror) Size() (groups, entities int) { return len(m.followed), len(m.entities) }

// PollSoon brings the next requests forward, for when deltas may have been lost.
func (m *Mirror) PollSoon() { m.pollAt, m.sweepAt = m.now, m.now }

// Advance does what is due, and returns when to call it again, or zero.
func (m *Mirror) Advance() time.Time {
	defer m.askForChanges()
	m.meetNeeds()
	if len(m.maps) == 0 {
		return time.Time{}
	}
	if m.now.Before(m.sweepAt) {
		return m.sweepAt
	}
	m.sweepAt = m.now.Add(sweepEvery)
	poll := !m.now.Before(m.pollAt)
	if poll {
		m.probe++
		m.pollAt = m.now.Add(pollEvery)
	}
	m.sweepNeeds()
	m.sweepGroups(poll)
	m.meetNeeds()
	m.sweepPages()
	m.sweepOrphans()
	m.sweepMaps(poll)
	m.tombstones.sweep(m.now)
	return m.sweepAt
}
