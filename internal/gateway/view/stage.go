package view

import (
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// subject is an entity as viewers get it. It outlives the mirror's entity until the last viewer has
// been told that it is gone.
type subject struct {
	*mirror.Entity
	// number is how frames name the slot, unless it is in a concealed page.
	number    uint32
	concealed bool
	// holders counts the viewers that have it, or are owed something of it. riders counts, by lane,
	// those that take its updates from there.
	holders int32
	riders  [laneCount]int32
	ridden  laneSet
	// A track is made for its lane's first rider. Most subjects never need more than one.
	tracks [laneCount]*wire.Track

	// pending has the lanes that have yet to carry the position, and each field.
	pendingMotion laneSet
	pending       []laneSet
	// urgent lanes carry everything in the next round, whatever their rates.
	urgent laneSet
	// before holds long values as a lane last carried them.
	before []baseline

	// touched is the last round in which each field changed or was carried, and the rest likewise.
	// touchedShared leaves out private fields, so that no frame tells when those change.
	touched                                  []int64
	touchedAny, touchedShared, touchedHeader int64
	placed, restated, forgotten              bool
	// spot is where it was in the last round.
	spot spot
}

func (sub *subject) touchedFor(audience schema.Audience) int64 {
	if audience == schema.Everyone {
		return sub.touchedShared
	}
	return sub.touchedAny
}

type baseline struct {
	lane  laneID
	field int
	data  string
}

// happening is an event that the next round delivers.
type happening struct {
	event *nodepb.Event
	// subject is nil for a direct copy, which goes to the owner or a server wherever it looks.
	subject        *subject
	direct         bool
	mapName, owner string
}

// stage is all that viewers share: it numbers the mirror's entities and notes how they change.
type stage struct {
	world *world.World
	pages []*page
	// roomy lists, by kind, the pages that have a free slot.
	roomy         map[pageKind][]uint32
	numberedPages uint32
	byID          map[uint64]*subject

	// round is the number of the next round of frames, or of the one under way.
	round      int64
	placed     []*subject
	happenings []happening
	// placedNews and eventNews index placed and the round's deliveries.
	placedNews, eventNews news
	// marked is for any one loop to use.
	marked  indexSet
	leaving []*subject
	lanes   [laneCount]lane
	shed    int
	fields  []wire.FieldValue
	meter   *meter
}

func newStage(w *world.World) stage {
	return stage{world: w, roomy: map[pageKind][]uint32{}, byID: map[uint64]*subject{}, round: 1}
}

// Added implements mirror.Listener. An entity that some viewer still has keeps its slot.
func (st *stage) Added(e *mirror.Entity) {
	sub := st.byID[e.ID]
	if sub == nil {
		sub = &subject{Entity: e, pending: make([]laneSet, len(e.Values)), touched: make([]int64, len(e.Values))}
		st.byID[e.ID] = sub
		st.takeSlot(sub, st.concealedFromSome(sub))
	} else {
		e.Slot, sub.Entity = sub.Slot, e
		for i := range sub.touched {
			sub.touched[i] = st.round
		}
		st.VisibilityChanged(e, true)
	}
	*st.point(e.Slot) = e.Metres()
}

// Removed implements mirror.Listener.
func (st *stage) Removed(e *mirror.Entity) {
	if sub := st.at(e.Slot); !sub.forgotten {
		sub.forgotten, st.leaving = true, append(st.leaving, sub)
	}
}

// touch notes a change that an audience may know of.
func (st *stage) touch(slot uint32, audience schema.Audience) *subject {
	p := st.pages[slot/pageSlots]
	sub := p.subjects[slot%pageSlots]
	p.dirty |= bitOf(slot)
	if sub.touchedAny = st.round; audience == schema.Everyone {
		sub.touchedShared = st.round
	}
	return sub
}

// Moved implements mirror.Listener.
func (st *stage) Moved(e *mirror.Entity) {
	sub := st.touch(e.Slot, schema.Everyone)
	sub.pendingMotion |= sub.ridden
	*st.point(e.Slot) = e.Metres()
}

// FieldChanged implements mirror.Listener.
func (st *stage) FieldChanged(e *mirror.Entity, field *schema.Field, before schema.Value) {
	sub := st.touch(e.Slot, field.Audience)
	sub.touched[field.Index] = st.round
	lanes := sub.ridden & lanesOf(field)
	if field.Channel {
		sub.pendingMotion |= lanes
		return
	}
	if len(before.Data) >= minPatchBytes {
		for l := range laneCount {
			if lanes&^sub.pending[field.Index]&l.bit() != 0 {
				sub.before = append(sub.before, baseline{l, field.Index, before.Data})
			}
		}
	}
	sub.pending[field.Index] |= lanes
}

// VisibilityChanged implements mirror.Listener.
func (st *stage) VisibilityChanged(e *mirror.Entity, restated bool) {
	sub := st.at(e.Slot)
	// Whether a viewer may know the parent can change with the parent's header.
	if parent := st.parentOf(sub); restated || parent != nil && parent.restated {
		st.touch(e.Slot, schema.Everyone)
		sub.restated, sub.touchedHeader = true, st.round
	}
	if !sub.placed {
		sub.placed, st.placed = true, append(st.placed, sub)
	}
}

// EventOccurred implements mirror.Listener. An event hurries state along, since it must not arrive first.
func (st *stage) EventOccurred(e *mirror.Entity, event *nodepb.Event) {
	sub := st.touch(e.Slot, schema.Servers)
	sub.urgent |= lanesOfEvent(e.Type, event)
	st.happenings = append(st.happenings, happening{event: event, subject: sub, mapName: e.Home.Key.Map, owner: e.Owner})
}

// endRound forgets what the round has dealt with, and frees the slots that nobody holds.
func (st *stage) endRound() {
	for _, sub := range st.placed {
		sub.placed, sub.restated, sub.spot = false, false, spotOf(sub)
	}
	clear(st.placed)
	clear(st.happenings)
	st.placed, st.happenings = st.placed[:0], st.happenings[:0]
	held := st.leaving[:0]
	for _, sub := range st.leaving {
		switch {
		case !sub.Removed:
			sub.forgotten = false
		case sub.holders == 0:
			st.freeSlot(sub.Slot)
			delete(st.byID, sub.ID)
		default:
			held = append(held, sub)
		}
	}
	clear(st.leaving[len(held):])
	st.leaving = held
	st.round++
}
