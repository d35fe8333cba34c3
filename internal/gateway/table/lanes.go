package table

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Encoding a change for each viewer would cost too much. So each round encodes a change once for each kind of
// viewer, into a lane, and a frame is mostly runs of bits copied from the lanes. An update is coded against the
// updates before it, so a subscriber must get them all. A viewer that misses one unsubscribes from that
// entity, and subscribes again when it sends its client a whole state.

// Lane names a lane: there is one for each level, and one for servers, who get private fields too.
type Lane uint8

const (
	ServerLane = Lane(schema.Levels)
	laneCount  = ServerLane + 1
	// minPatchBytes is the shortest value of which a change is sent as a patch.
	minPatchBytes = 64
)

type laneSet uint8

func (l Lane) bit() laneSet { return 1 << l }

// Level returns the level at which a lane's subscribers have their entities.
func (l Lane) Level() schema.Level {
	if l == ServerLane {
		return schema.Foreground
	}
	return schema.Level(l)
}

// lanesOf returns the lanes that carry a field. A private field is in no lane that a player subscribes to,
// so shared bits can never hold it.
func lanesOf(field *schema.Field) laneSet {
	if field.Audience != schema.Everyone {
		return ServerLane.bit()
	}
	return lanesDownTo(field.Level)
}

func lanesDownTo(level schema.Level) laneSet { return ServerLane.bit() | (Lane(level+1).bit() - 1) }

// lanesOfEvent returns the lanes whose subscribers may get an event. The timing of the others must not betray it.
func lanesOfEvent(typ *schema.Type, event *nodepb.Event) laneSet {
	if written := event.GetWritten(); written != nil {
		if field := typ.FieldByTag(written.GetTag()); field != nil {
			return lanesOf(field)
		}
	} else if method, err := typ.Method(event.GetMethod()); err == nil && method.Target == schema.ToViewers {
		return lanesDownTo(method.Level)
	}
	return ServerLane.bit()
}

// lane is one round's updates for one kind of viewer. Those of a page lie together, in the order of their slots.
type lane struct {
	bits  wire.Writer
	pages []lanePage
	spans []span
}

// lanePage says which of a page's slots have an update.
type lanePage struct {
	slots uint64
	// firstSpan is the index of the first update, and number that of the page's first slot.
	firstSpan int32
	number    uint32
}

// span is where in the bits an update lies, less the gap before it.
type span struct{ start, end int }

// baseline is a value as a lane last carried it. The next is sent as a patch against a long value, and is
// held back if it is close to one with a far_precision.
type baseline struct {
	lane  Lane
	field int
	value schema.Value
	// writtenIn is when the field was last written.
	writtenIn int64
}

// Subscribe counts a viewer in to an entity's updates in a lane.
func (e *Entry) Subscribe(l Lane) {
	e.subscribers[l]++
	if e.subscribers[l] == 1 {
		e.subscribed |= l.bit()
		if e.tracks[l] == nil {
			e.tracks[l] = new(wire.Track)
		}
		e.resetTrack(l)
	}
	// The newcomer has the newest values, which a patch against older ones would not fit.
	e.baselines = slices.DeleteFunc(e.baselines, func(b baseline) bool { return b.lane == l })
}

// TrackToJoin returns the track against which a lane's next update is coded if a viewer subscribes in this round. It
// changes nothing in the entry. A lane that has no subscriber starts afresh, and that track is made in spare.
func (e *Entry) TrackToJoin(l Lane, spare *wire.Track) *wire.Track {
	if e.subscribers[l] > 0 {
		return e.tracks[l]
	}
	e.startTrack(spare, l)
	return spare
}

// Unsubscribe undoes Subscribe.
func (e *Entry) Unsubscribe(l Lane) {
	e.subscribers[l]--
	if e.subscribers[l] == 0 {
		e.subscribed &^= l.bit()
	}
}

func (e *Entry) resetTrack(l Lane) {
	if e.subscribers[l] > 0 {
		e.startTrack(e.tracks[l], l)
	}
}

// Empty reports whether a lane has no update in this round.
func (t *Table) Empty(l Lane) bool { return len(t.lanes[l].spans) == 0 }

// Updated returns the slots of a page that have an update in a lane.
func (t *Table) Updated(l Lane, page uint32) uint64 { return t.lanes[l].pages[page].slots }

// Selection gathers the updates in one lane that one viewer subscribes to, for one section of a frame.
// A section names its entities either all by their shared numbers or all by aliases.
type Selection struct {
	lane    *lane
	runs    []wire.Run
	updates int
	// nextNumber follows that of the last update.
	nextNumber uint32
	aliased    bool
}

// Reset starts an empty selection from a lane.
func (s *Selection) Reset(t *Table, l Lane) { *s = Selection{lane: &t.lanes[l], runs: s.runs[:0]} }

// Add selects updated slots of a page. Pages must come in order. Updates that follow each other in the
// lane go as one run of bits, with the gaps between them.
func (s *Selection) Add(page uint32, slots uint64) {
	p, spans := s.lane.pages[page], s.lane.spans
	runs, next := s.runs, s.nextNumber
	s.updates += bits.OnesCount64(slots)
	for slots != 0 {
		// The run goes from the lowest selected slot up to the next update that is not selected.
		below := slots&-slots - 1
		skipped := p.slots &^ slots &^ below
		run := slots & (skipped&-skipped - 1)
		first := int(p.firstSpan) + bits.OnesCount64(p.slots&below)
		last := first + bits.OnesCount64(run) - 1
		gap := p.number + uint32(bits.TrailingZeros64(run)) - next
		runs = append(runs, wire.Run{Gap: gap, Start: spans[first].start, End: spans[last].end})
		next = p.number + uint32(bits.Len64(run))
		slots &^= run
	}
	s.runs, s.nextNumber = runs, next
}

// AddAliased selects an updated slot that the client knows by an alias. Slots may come in any order.
func (s *Selection) AddAliased(slot, alias uint32) {
	p := s.lane.pages[slot/PageSlots]
	update := s.lane.spans[int(p.firstSpan)+bits.OnesCount64(p.slots&(Bit(slot)-1))]
	// Gap holds the alias itself until CopyTo.
	s.runs = append(s.runs, wire.Run{Gap: alias, Start: update.start, End: update.end})
	s.updates++
	s.aliased = true
}

// CopyTo writes the selection to a frame, and returns how many updates it has.
func (s *Selection) CopyTo(frame *wire.Writer) int {
	if s.aliased {
		slices.SortFunc(s.runs, func(a, b wire.Run) int { return cmp.Compare(a.Gap, b.Gap) })
		for i := len(s.runs) - 1; i > 0; i-- {
			s.runs[i].Gap -= s.runs[i-1].Gap + 1
		}
	}
	if s.updates > 0 {
		frame.BeginUpdates(s.updates)
		frame.CopyRuns(&s.lane.bits, s.runs)
	}
	return s.updates
}
