package table

import (
	"cmp"
	"math/bits"
	"runtime"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world"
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

// lane is one round's updates for one kind of viewer, in the order of their slots.
type lane struct {
	bits  wire.Writer
	pages []lanePage
	spans []span
	// nextSlot follows that of the last update.
	nextSlot uint32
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

// Encode fills the lanes with the changes that are due in a round.
func (t *Table) Encode(ticks Ticks) {
	t.gatherTeamUpdates(ticks)
	for i := range t.lanes {
		l := &t.lanes[i]
		l.bits.Reset()
		l.spans, l.nextSlot = l.spans[:0], 0
		l.pages = slices.Grow(l.pages[:0], len(t.Pages))[:len(t.Pages)]
		clear(l.pages)
	}
	for _, p := range t.Pages {
		p.prefetch()
		var rules *world.Map
		var due Due
		for dirty := p.dirty; dirty != 0; dirty &= dirty - 1 {
			e := p.Entries[bits.TrailingZeros64(dirty)]
			if rules != e.Home.Map.Rules {
				rules = e.Home.Map.Rules
				due = t.Due(ticks, e)
			}
			unsent := t.encodeEntry(ticks.Last, e, &due)
			if !unsent {
				p.dirty &^= Bit(e.Slot)
			}
		}
	}
}

// prefetch loads what encoding a page is about to need. A round touches more memory than the processor's near
// caches hold, and waiting for it is much of the cost. Loads in a tight loop wait together.
func (p *Page) prefetch() {
	var sum int64
	for dirty := p.dirty; dirty != 0; dirty &= dirty - 1 {
		e := p.Entries[bits.TrailingZeros64(dirty)]
		sum += e.At[0] + int64(e.Home.Key.Tier) + e.changedIn
		if len(e.Values) > 0 {
			sum += e.Values[0].N + int64(e.unsent[0])
		}
		for _, track := range e.tracks {
			if track != nil {
				sum += track.Channels[0].Base + track.Channels[len(track.Channels)-1].Base
			}
		}
	}
	runtime.KeepAlive(sum)
}

// encodeEntry reports whether a change is left for a later round.
func (t *Table) encodeEntry(tick int64, e *Entry, due *Due) (unsent bool) {
	waiting := e.unsentMotion | e.inexact
	for _, lanes := range e.unsent {
		waiting |= lanes
	}
	for l := range laneCount {
		if waiting&l.bit() == 0 {
			continue
		}
		// After a change of header every viewer is sent a whole state, so an update would be wasted.
		discard := e.HeaderChanged || e.Removed || e.subscribers[l] == 0
		dueHere := due
		if discard || e.urgent&l.bit() != 0 {
			dueHere = &AllDue
		}
		left := t.encodeUpdate(tick, e, l, dueHere, discard)
		unsent = unsent || left
	}
	e.urgent = 0
	if e.HeaderChanged {
		for l := range laneCount {
			// A track must not tell where the entity was before it jumped, or while it was hidden.
			e.resetTrack(l)
		}
	}
	return unsent
}

// encodeUpdate adds to a lane those of an entry's changes that are due, and reports whether others are left.
func (t *Table) encodeUpdate(tick int64, e *Entry, l Lane, due *Due, discard bool) (left bool) {
	level, fields := l.Level(), t.fields[:0]
	for i, lanes := range e.unsent {
		if lanes&l.bit() == 0 {
			continue
		}
		field := e.Type.Fields[i]
		isDue := field.Fast && due[level] || !field.Fast && due[field.Level]
		if isDue && (discard || e.urgent&l.bit() != 0 || !t.holdsBack(e, l, field)) {
			fields = append(fields, Change(field, e.takeBaseline(l, i), e.Values[i]))
			e.unsent[i] &^= l.bit()
			e.fieldChangedIn[i] = t.Round
		} else {
			left = true
		}
	}
	t.fields = fields
	moves, inexact := e.unsentMotion&l.bit() != 0, e.inexact&l.bit() != 0
	if moves || inexact {
		moves = due[level] && (moves || discard || t.settleDue(e, l))
		left = left || !moves
	}
	if !moves && len(fields) == 0 {
		return left
	}
	e.changedIn = t.Round
	if l != ServerLane {
		e.sharedChangedIn = t.Round
	}
	if moves {
		e.unsentMotion &^= l.bit()
		e.inexact &^= l.bit()
	}
	if discard {
		return left
	}
	var motion *wire.Motion
	lane, track := &t.lanes[l], e.tracks[l]
	if moves {
		motion = &wire.Motion{At: e.At, Values: e.Values, Fields: e.Type.Channels[level], Age: t.age(tick, e)}
		motion.Periods = e.Home.Map.Rules.Geometry.PeriodSteps(e.Type)
		if motion.Age > maxAge {
			motion.Age = track.Age
		}
		if e.isCoarse(l) {
			motion.Still = t.stillChannels(e, level)
		}
	}
	before := lane.bits.Len()
	lane.add(e, track, motion, fields)
	if moves && motion.Still != nil {
		if differs, _ := track.Inexact(motion); differs {
			e.inexact |= l.bit()
			left = true
		}
	}
	if t.Meter != nil {
		t.Meter.Count(Use{Type: e.Type}, fields, lane.bits.Len()-before, int(e.subscribers[l]))
	}
	return left
}

func (e *Entry) takeBaseline(l Lane, field int) string {
	i := slices.IndexFunc(e.baselines, func(b baseline) bool { return b.lane == l && b.field == field })
	if i < 0 {
		return ""
	}
	data := e.baselines[i].value.Data
	e.baselines = slices.Delete(e.baselines, i, i+1)
	return data
}

// Change returns a field's new value, or a patch against the value that the client has, if that is shorter.
func Change(field *schema.Field, before string, value schema.Value) wire.FieldValue {
	if len(before) >= minPatchBytes {
		if patch, shorter := wire.Diff(before, value.Data); shorter {
			return wire.FieldValue{Field: field, Value: schema.Value{Data: patch}, Patch: true}
		}
	}
	return wire.FieldValue{Field: field, Value: value}
}

func (l *lane) add(e *Entry, track *wire.Track, motion *wire.Motion, fields []wire.FieldValue) {
	page := &l.pages[e.Slot/PageSlots]
	if page.slots == 0 {
		page.firstSpan, page.number = int32(len(l.spans)), e.Number-e.Number%PageSlots
	}
	page.slots |= Bit(e.Slot)
	l.bits.Small(uint64(e.Slot - l.nextSlot))
	l.nextSlot = e.Slot + 1
	start := l.bits.Len()
	l.bits.Update(track, motion, fields)
	l.spans = append(l.spans, span{start, l.bits.Len()})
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
