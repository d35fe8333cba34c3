package view

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// minPatchBytes is the shortest value of which a change is sent as a patch.
const minPatchBytes = 64

// laneID names a lane: one for each level, and one for servers, who get private fields too.
type laneID uint8

const (
	serverLane = laneID(schema.Levels)
	laneCount  = serverLane + 1
)

type laneSet uint8

func (l laneID) bit() laneSet { return 1 << l }

func (l laneID) level() schema.Level {
	if l == serverLane {
		return schema.Foreground
	}
	return schema.Level(l)
}

// lanesOf returns the lanes that carry a field. A private one is in no lane that a player rides,
// so shared bits can never hold it.
func lanesOf(field *schema.Field) laneSet {
	if field.Audience != schema.Everyone {
		return serverLane.bit()
	}
	return lanesDownTo(field.Level)
}

func lanesDownTo(level schema.Level) laneSet { return serverLane.bit() | (laneID(level+1).bit() - 1) }

// lanesOfEvent returns the lanes whose riders may get an event. The others must not feel it.
func lanesOfEvent(typ *schema.Type, event *nodepb.Event) laneSet {
	if written := event.GetWritten(); written != nil {
		if field := typ.FieldByTag(written.GetTag()); field != nil {
			return lanesOf(field)
		}
	} else if method, err := typ.Method(event.GetMethod()); err == nil && method.Target == schema.ToViewers {
		return lanesDownTo(method.Level)
	}
	return serverLane.bit()
}

// lane is one round's updates for one kind of viewer, encoded once, in the order of their slots.
type lane struct {
	bits wire.Writer
	// carried has, for each page, the slots with an update, and the index of the first.
	carried []lanePage
	spans   []span
	next    uint32
}

type lanePage struct {
	slots uint64
	first int32
	// number is that of the page's first slot.
	number uint32
}

// span is where an update lies, less the gap before it.
type span struct{ start, end int }

// dueLevels returns, for each level, whether a type's changes at that level go in this round.
// Pages take turns by their numbers, so that a slow level's share of each frame is even.
func (st *stage) dueLevels(ticks tickSpan, number uint32, typ *schema.Type, rules *world.Map) (due [schema.Levels]bool) {
	for level, rule := range rules.Levels {
		rate := rule.Rate
		if level > int(schema.Foreground) {
			rate /= float64(int(1) << st.shed)
		}
		if typ.MaxRate > 0 {
			rate = min(rate, typ.MaxRate)
		}
		due[level] = ticks.due(st.world, int64(number/pageSlots), rate)
	}
	return due
}

// age returns how many ticks before this one an entity's position was taken.
func (st *stage) age(tick int64, sub *subject) uint64 {
	return uint64(max(0, tick-st.world.TickAt(time.UnixMicro(sub.MovedAt+1))))
}

func (st *stage) encodeLanes(ticks tickSpan) {
	for i := range st.lanes {
		l := &st.lanes[i]
		l.bits.Reset()
		l.spans, l.next = l.spans[:0], 0
		l.carried = slices.Grow(l.carried[:0], len(st.pages))[:len(st.pages)]
		clear(l.carried)
	}
	for _, p := range st.pages {
		p.warm()
		var rules *world.Map
		var due [schema.Levels]bool
		for dirty := p.dirty; dirty != 0; dirty &= dirty - 1 {
			sub := p.subjects[bits.TrailingZeros64(dirty)]
			if rules != sub.Home.Map.Rules {
				rules = sub.Home.Map.Rules
				due = st.dueLevels(ticks, p.number, p.typ, rules)
			}
			if !st.encodeSubject(ticks.last, sub, &due) {
				p.dirty &^= bitOf(sub.Slot)
			}
		}
	}
}

var allDue = [schema.Levels]bool{true, true, true}

// encodeSubject reports whether something is left for a later round.
func (st *stage) encodeSubject(tick int64, sub *subject, due *[schema.Levels]bool) bool {
	waiting := sub.pendingMotion
	for _, lanes := range sub.pending {
		waiting |= lanes
	}
	left := false
	for l := range laneCount {
		if waiting&l.bit() == 0 {
			continue
		}
		// Every viewer of a restated entity is about to get its state, and the rest have no riders.
		dropped := sub.restated || sub.Removed || sub.riders[l] == 0
		if dropped || sub.urgent&l.bit() != 0 {
			st.encodeUpdate(tick, sub, l, &allDue, dropped)
		} else if st.encodeUpdate(tick, sub, l, due, false) {
			left = true
		}
	}
	if sub.urgent = 0; sub.restated {
		for l := range laneCount {
			// Its track must not tell where it was before it jumped, or while it was hidden.
			sub.resetTrack(l)
		}
	}
	return left
}

func (st *stage) encodeUpdate(tick int64, sub *subject, l laneID, due *[schema.Levels]bool, dropped bool) (left bool) {
	level, fields := l.level(), st.fields[:0]
	for i, lanes := range sub.pending {
		if lanes&l.bit() == 0 {
			continue
		}
		if field := sub.Type.Fields[i]; field.Fast && due[level] || !field.Fast && due[field.Level] {
			fields = append(fields, sub.carry(l, field))
			sub.touched[i] = st.round
		} else {
			left = true
		}
	}
	st.fields = fields
	moves := sub.pendingMotion&l.bit() != 0
	if moves && !due[level] {
		moves, left = false, true
	}
	if !moves && len(fields) == 0 {
		return left
	}
	if sub.touchedAny = st.round; l != serverLane {
		sub.touchedShared = st.round
	}
	if moves {
		sub.pendingMotion &^= l.bit()
	}
	if dropped {
		return left
	}
	var motion *wire.Motion
	lane, track := &st.lanes[l], sub.tracks[l]
	if moves {
		motion = &wire.Motion{At: sub.At, Values: sub.Values, Fields: sub.Type.Channels[level], Age: st.age(tick, sub)}
		if motion.Age > maxAge {
			motion.Age = track.Age
		}
	}
	before := lane.bits.Len()
	if lane.add(sub, track, motion, fields); st.meter != nil {
		st.measure(metered{typ: sub.Type}, fields, lane.bits.Len()-before, int(sub.riders[l]))
	}
	return left
}

// maxAge keeps an entity that only turns from paying for an ever older position.
const maxAge = 64

// carry takes a field off a lane's pending list, and returns its change.
func (sub *subject) carry(l laneID, field *schema.Field) wire.FieldValue {
	sub.pending[field.Index] &^= l.bit()
	return changeOf(field, sub.takeBaseline(l, field.Index), sub.Values[field.Index])
}

func (sub *subject) takeBaseline(l laneID, field int) string {
	i := slices.IndexFunc(sub.before, func(b baseline) bool { return b.lane == l && b.field == field })
	if i < 0 {
		return ""
	}
	data := sub.before[i].data
	sub.before = slices.Delete(sub.before, i, i+1)
	return data
}

func changeOf(field *schema.Field, before string, value schema.Value) wire.FieldValue {
	if len(before) >= minPatchBytes {
		if patch, shorter := wire.Diff(before, value.Data); shorter {
			return wire.FieldValue{Field: field, Value: schema.Value{Data: patch}, Patch: true}
		}
	}
	return wire.FieldValue{Field: field, Value: value}
}

func (l *lane) add(sub *subject, track *wire.Track, motion *wire.Motion, fields []wire.FieldValue) {
	carried := &l.carried[sub.Slot/pageSlots]
	if carried.slots == 0 {
		carried.first, carried.number = int32(len(l.spans)), sub.number-sub.number%pageSlots
	}
	carried.slots |= bitOf(sub.Slot)
	l.bits.Small(uint64(sub.Slot - l.next))
	l.next = sub.Slot + 1
	start := l.bits.Len()
	l.bits.Update(track, motion, fields)
	l.spans = append(l.spans, span{start, l.bits.Len()})
}

// copyTo writes the updates that a viewer rides as a section, and returns how many they are.
// Updates that follow each other in the lane go as one run of bits, gaps and all.
func (l *lane) copyTo(f *framer, id laneID, v *viewer) (count int) {
	if len(l.spans) == 0 {
		return 0
	}
	runs, next := f.runs[:0], uint32(0)
	for i, word := range v.words {
		carried := l.carried[word]
		if carried.slots == 0 {
			continue
		}
		h := &v.holdings[i]
		wanted := h.riding(id) & carried.slots &^ h.aliased
		for count += bits.OnesCount64(wanted); wanted != 0; {
			below := wanted&-wanted - 1
			skipped := carried.slots &^ wanted &^ below
			run := wanted & (skipped&-skipped - 1)
			first := int(carried.first) + bits.OnesCount64(carried.slots&below)
			runs = append(runs, wire.Run{Gap: carried.number + uint32(bits.TrailingZeros64(run)) - next, Start: l.spans[first].start, End: l.spans[first+bits.OnesCount64(run)-1].end})
			next = carried.number + uint32(bits.Len64(run))
			wanted &^= run
		}
	}
	l.writeRuns(f, runs, count)
	if len(v.aliases.bySlot) > 0 {
		count += l.copyAliased(f, id, v)
	}
	return count
}

// copyAliased writes, as a section of their own, the updates of entities that the client knows by an alias.
func (l *lane) copyAliased(f *framer, id laneID, v *viewer) (count int) {
	runs := f.runs[:0]
	for i := range v.holdings {
		h := &v.holdings[i]
		carried := l.carried[h.word]
		for wanted := h.riding(id) & carried.slots & h.aliased; wanted != 0; wanted &= wanted - 1 {
			below := wanted&-wanted - 1
			update := l.spans[int(carried.first)+bits.OnesCount64(carried.slots&below)]
			runs = append(runs, wire.Run{Gap: v.aliases.bySlot[lowest(h.word, wanted)], Start: update.start, End: update.end})
		}
	}
	// Each Gap is so far the alias itself.
	slices.SortFunc(runs, func(a, b wire.Run) int { return cmp.Compare(a.Gap, b.Gap) })
	for i := len(runs) - 1; i > 0; i-- {
		runs[i].Gap -= runs[i-1].Gap + 1
	}
	l.writeRuns(f, runs, len(runs))
	return len(runs)
}

func (l *lane) writeRuns(f *framer, runs []wire.Run, updates int) {
	f.runs = runs
	if updates > 0 {
		f.bits.BeginUpdates(updates)
		f.bits.CopyRuns(&l.bits, runs)
	}
}

func (sub *subject) resetTrack(l laneID) {
	if sub.riders[l] > 0 {
		sub.tracks[l].Reset(&wire.Motion{At: sub.At, Values: sub.Values, Fields: sub.Type.Channels[l.level()]})
	}
}

// board counts a viewer in to a lane, and returns the track from which it goes on.
func (sub *subject) board(l laneID) *wire.Track {
	if sub.riders[l]++; sub.riders[l] == 1 {
		sub.ridden |= l.bit()
		if sub.tracks[l] == nil {
			sub.tracks[l] = new(wire.Track)
		}
		sub.resetTrack(l)
	}
	// The newcomer has the newest values, to which a pending patch would not fit.
	sub.before = slices.DeleteFunc(sub.before, func(b baseline) bool { return b.lane == l })
	return sub.tracks[l]
}

func (sub *subject) alight(l laneID) {
	if sub.riders[l]--; sub.riders[l] == 0 {
		sub.ridden &^= l.bit()
	}
}
