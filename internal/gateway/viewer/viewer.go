// Package viewer decides what one client sees at which level, and builds its frames. It reads the entity table
// and writes to the client's link. It knows nothing of sessions, and answers no command.
//
// In each round a viewer finds what has come into sight or left it (views.go, sight.go), gives out levels (rank.go),
// takes its share of the events (events.go), and sends a frame (frame.go). For every entity in sight, the client is
// kept up to date in exactly one of three ways:
//
//   - The viewer subscribes to the entity in a lane, and copies the shared updates. This is the usual way, and the cheap one.
//   - The entity is pending: the client must be sent a state, after which the viewer subscribes (pending.go, states.go).
//   - The client owns the entity, and is sent what differs from the viewer's copy of its replica (owner.go).
package viewer

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/access"
	"github.com/ambit-net/ambit/internal/gateway/downlink"
	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/gateway/uplink"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Shared is what all of a gateway's viewers have in common: the round under way, and memory that one uses after another.
type Shared struct {
	// Ticks is those of the round under way, or of the last.
	Ticks table.Ticks
	// Frames and Updates count what has been sent. A state counts as an update.
	Frames, Updates uint64

	world *world.World
	table *table.Table
	up    *uplink.Uplink

	// statesLeft is what remains of the round's share of statesPerSecond.
	statesLeft int
	deliveries []Delivery
	// reviewIndex is an index of the table's ToReview, and eventIndex of deliveries.
	reviewIndex, eventIndex table.Index
	spareSets               pendingPool

	frame      wire.Writer
	message    []byte
	selection  table.Selection
	fields     []wire.FieldValue
	found      table.IntSet
	sorting    []*pendingState
	boxes      []space.Box
	candidates []candidate
	// eventSlots holds the subscribed entities for which the present viewer has events in this round.
	eventSlots []uint32
}

// NewShared returns the common part of the viewers of a table.
func NewShared(w *world.World, t *table.Table, up *uplink.Uplink) *Shared {
	return &Shared{world: w, table: t, up: up}
}

// Viewer is what one client sees, and what its replica is known to hold.
type Viewer struct {
	shared *Shared
	table  *table.Table
	id     *access.Identity
	link   *downlink.Link
	// audience is what the viewer is to an entity that it does not own.
	audience schema.Audience
	// resuming is set if the client had a session before this one.
	resuming, closed bool

	views []*View
	// jumpedIn is the last round in which a view jumped.
	jumpedIn int64
	// pages is sorted by index. pageIndexes repeats those densely, so that a search touches little memory.
	pages       []seenPage
	pageIndexes []uint32
	ranking     ranking
	pins        map[uint64]*pin
	pending     pendingSet
	aliases     aliases
	owned       ownerCopies
	// lastCommand is the number of the last command read from the client.
	lastCommand uint64

	// addressed lists the round's deliveries that are for this viewer alone.
	addressed []uint32
	// events holds encoded ServerMessages for the next frame.
	events []byte

	// lastMap, lastTick and lastFrameAt are as of the last frame.
	lastMap     string
	lastTick    int64
	lastFrameAt time.Time
	// missedSince is the first round whose lanes the client did not get, or zero.
	missedSince int64
	// credit is the bytes that the budget has left.
	credit int
}

// NewViewer returns a viewer with no view. The phase is a random tick, which spreads the viewers' rankings over time.
func (s *Shared) NewViewer(id *access.Identity, link *downlink.Link, resuming bool, phase int64) Viewer {
	v := Viewer{shared: s, table: s.table, id: id, link: link, resuming: resuming}
	v.ranking.phase = phase
	v.owned.hadOthers = resuming
	if id.IsServer() {
		v.audience = schema.Servers
	}
	return v
}

// Close lets go of every entity and group that the viewer holds.
func (v *Viewer) Close() {
	for _, view := range v.views {
		v.leaveMap(view)
	}
	for _, p := range v.pins {
		p.feed.release()
	}
	for _, c := range v.owned.list {
		c.feed.release()
	}
	for _, p := range v.pending.list {
		if !p.done && !v.Sees(p.slot) {
			p.entry.Holders--
		}
	}
	v.eachSeen(func(page *seenPage, e *table.Entry) {
		if bit := table.Bit(e.Slot); page.subscribed&bit != 0 {
			e.Unsubscribe(v.laneAt(page.level(bit)))
		}
		e.Holders--
	})
	*v = Viewer{shared: v.shared, table: v.table, id: v.id, closed: true}
}

// Prefetch loads the parts of the viewer that a move or a frame will need. The caller must keep the result alive.
func (v *Viewer) Prefetch() int64 {
	sum := int64(v.lastCommand) + int64(len(v.pending.list)+v.credit+v.ranking.candidates)
	if len(v.views) > 0 && len(v.pageIndexes) > 0 {
		view := v.views[0]
		sum += int64(view.follow) + int64(len(view.Leaving)) + view.sync.currentIn + int64(v.pageIndexes[0])
	}
	return sum
}

// seenPage is what a viewer sees of one page of the table. Each set has a bit for each slot.
type seenPage struct {
	index uint32
	// seen is what is in sight, and far the part of that which is beyond the buffer.
	seen, far uint64
	// mid and back give the levels. What is in neither is in the foreground.
	mid, back uint64
	// subscribed is what the client has exactly as its lane last left it, and aliased the part of that which
	// the client knows by an alias.
	subscribed, aliased uint64
}

// forget takes an entity that is not subscribed to out of sight.
func (p *seenPage) forget(bit uint64) {
	p.seen &^= bit
	p.far &^= bit
	p.mid &^= bit
	p.back &^= bit
}

func (p *seenPage) subscribedIn(l table.Lane) uint64 {
	switch schema.Level(l) {
	case schema.Midground:
		return p.subscribed & p.mid
	case schema.Background:
		return p.subscribed & p.back
	default:
		return p.subscribed &^ p.mid &^ p.back
	}
}

func (p *seenPage) level(bit uint64) schema.Level {
	switch {
	case p.back&bit != 0:
		return schema.Background
	case p.mid&bit != 0:
		return schema.Midground
	default:
		return schema.Foreground
	}
}

// pageOf returns nil if the viewer has nothing of the slot's page. The pointer holds until a page is added.
func (v *Viewer) pageOf(slot uint32) *seenPage {
	if i, found := slices.BinarySearch(v.pageIndexes, slot/table.PageSlots); found {
		return &v.pages[i]
	}
	return nil
}

// ensurePage is pageOf, but adds the page if need be.
func (v *Viewer) ensurePage(slot uint32) *seenPage {
	index := slot / table.PageSlots
	i, found := slices.BinarySearch(v.pageIndexes, index)
	if !found {
		v.pages = slices.Insert(v.pages, i, seenPage{index: index})
		v.pageIndexes = slices.Insert(v.pageIndexes, i, index)
	}
	return &v.pages[i]
}

func (v *Viewer) dropEmptyPages() {
	v.pages = slices.DeleteFunc(v.pages, func(p seenPage) bool { return p.seen == 0 })
	v.pageIndexes = v.pageIndexes[:0]
	for i := range v.pages {
		v.pageIndexes = append(v.pageIndexes, v.pages[i].index)
	}
}

// Sees reports whether the entity in a slot is in sight.
func (v *Viewer) Sees(slot uint32) bool {
	page := v.pageOf(slot)
	return page != nil && page.seen&table.Bit(slot) != 0
}

// Level returns the level of an entity that is in sight.
func (v *Viewer) Level(slot uint32) schema.Level { return v.pageOf(slot).level(table.Bit(slot)) }

// eachSeen calls back with every entity in sight. The callback may not add a page.
func (v *Viewer) eachSeen(each func(*seenPage, *table.Entry)) {
	for i := range v.pages {
		page := &v.pages[i]
		for seen := page.seen; seen != 0; seen &= seen - 1 {
			each(page, v.table.At(table.FirstSlot(page.index, seen)))
		}
	}
}

// EachSeen calls back with every entity in sight, and its level.
func (v *Viewer) EachSeen(each func(*table.Entry, schema.Level)) {
	v.eachSeen(func(page *seenPage, e *table.Entry) { each(e, page.level(table.Bit(e.Slot))) })
}

func (v *Viewer) laneAt(level schema.Level) table.Lane {
	if v.audience == schema.Servers {
		return table.ServerLane
	}
	return table.Lane(level)
}

func (v *Viewer) owns(e *table.Entry) bool { return e.Owner == v.id.User }

func (v *Viewer) audienceFor(e *table.Entry) schema.Audience {
	if v.audience == schema.Everyone && v.owns(e) && v.id.IsPlayer() {
		return schema.Owner
	}
	return v.audience
}
