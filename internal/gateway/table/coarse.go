package table

import (
	"math"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// At a level with a precision, a lane carries what is changing only roughly. Nothing tells a gateway that a change
// was the last, so an entry stays dirty for as long as any lane has it roughly. A value that has been still for a
// while is then sent exactly. Each value is judged by itself, so a turret that turns does not keep its tank coarse.

const (
	// A value is still once it has not changed for stillIntervals of its level, and for minStillSeconds. With
	// less, an entity that moves more rarely than it is sent would pay for the exact value after each move.
	stillIntervals  = 1.5
	minStillSeconds = 0.3
)

// isCoarse reports whether the entity's map gives a lane's level a precision.
func (e *Entry) isCoarse(l Lane) bool { return e.Home.Map.Rules.Levels[l.Level()].Precision > 0 }

// Coarseness returns how far from its true position a viewer at a level may have the entity while it moves, in metres.
func (e *Entry) Coarseness(level schema.Level) float64 {
	steps := e.Home.Map.Rules.Levels[level].Unit(e.Type) / 2
	return math.Sqrt(float64(len(e.At))) * float64(steps) * e.Type.Precision
}

// StillAfter returns the seconds without a change after which a value that goes at a level is sent exactly.
func (t *Table) StillAfter(e *Entry, level schema.Level) float64 {
	if e.Slow() {
		// The gateway itself hears of the entity only at the background's rate.
		level = schema.Background
	}
	return max(minStillSeconds, stillIntervals/t.Rate(e, level))
}

// isStill counts from the last change of header at the earliest. An update shows which values are still, and must not
// tell when they changed while the entity was hidden.
func (t *Table) isStill(e *Entry, level schema.Level, changedIn int64) bool {
	seconds := float64(t.Round-max(changedIn, e.HeaderChangedIn)) / float64(t.world.TickRate)
	return seconds >= minStillSeconds && seconds >= t.StillAfter(e, level)
}

// stillChannels returns a wire.Motion's Still, which holds until the next call.
func (t *encoder) stillChannels(e *Entry, level schema.Level) []bool {
	position := t.isStill(e, level, e.movedIn)
	t.still = append(t.still[:0], position, position, position)
	for _, field := range e.Type.Channels[level] {
		t.still = append(t.still, field.FarSteps > 1 && t.isStill(e, level, e.fieldChangedIn[field.Index]))
	}
	return t.still
}

// settleDue reports whether a lane has a channel roughly whose value has become still.
func (t *encoder) settleDue(e *Entry, l Lane) bool {
	level := l.Level()
	_, still := e.tracks[l].Inexact(&wire.Motion{At: e.At, Values: e.Values, Fields: e.Type.Channels[level], Still: t.stillChannels(e, level)})
	return still
}

// holdsBack is for a field with a far_precision that is no channel. Such a field is sent whole, so bits are saved by
// leaving small changes out. It reports whether the lane's subscribers can do with the value that they have.
func (t *Table) holdsBack(e *Entry, l Lane, field *schema.Field) bool {
	if field.FarSteps <= 1 || !e.isCoarse(l) {
		return false
	}
	i := slices.IndexFunc(e.baselines, func(b baseline) bool { return b.lane == l && b.field == field.Index })
	if i < 0 {
		return false
	}
	sent, now := &e.baselines[i], e.Values[field.Index]
	change := wire.Change(sent.value.N, now.N, field.WrapSteps)
	near := max(change, -change) <= field.FarSteps/2 && !field.IsUnset(sent.value) && !field.IsUnset(now)
	return near && !t.isStill(e, max(l.Level(), field.Level), sent.writtenIn)
}

// Retune follows a change to the rules of the maps. A track's units are fixed, so where they no longer hold,
// viewers are sent a state with a new track.
func (t *Table) Retune() {
	for _, p := range t.Pages {
		for _, e := range p.Entries {
			if e != nil && !e.Removed && (e.hasOldUnits(Lane(schema.Midground)) || e.hasOldUnits(Lane(schema.Background))) {
				t.VisibilityChanged(e.Entity, true)
			}
		}
	}
}

func (e *Entry) hasOldUnits(l Lane) bool {
	if e.subscribers[l] == 0 {
		return false
	}
	var fresh wire.Track
	e.startTrack(&fresh, l)
	return !slices.EqualFunc(fresh.Channels, e.tracks[l].Channels, func(a, b wire.Channel) bool { return a.Unit == b.Unit })
}

// startTrack makes a track for a lane that starts from the entity as it stands.
func (e *Entry) startTrack(track *wire.Track, l Lane) {
	fields := e.Type.Channels[l.Level()]
	track.Reset(&wire.Motion{At: e.At, Values: e.Values, Fields: fields})
	if e.isCoarse(l) {
		track.Coarsen(e.Home.Map.Rules.Levels[l.Level()].Unit(e.Type), fields)
	}
}
