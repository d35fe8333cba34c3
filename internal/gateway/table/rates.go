package table

import (
	"time"

	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// maxAge keeps an entity that only rotates from spending bits on the age of an ever older position.
const maxAge = 64

// Ticks is the ticks that a round stands for: several, if the gateway or a client is behind.
type Ticks struct{ First, Last int64 }

// TicksAfter returns the ticks that follow one, up to another. It goes back a second at most.
func TicksAfter(w *world.World, before, last int64) Ticks {
	return Ticks{First: max(min(before+1, last), last+1-int64(w.TickRate)), Last: last}
}

// Due reports whether something that goes at a rate was due in any of the ticks. Asking only of the
// last would starve what always falls on a tick that is missed.
func (t Ticks) Due(w *world.World, phase int64, rate float64) bool {
	for tick := t.Last; tick >= t.First; tick-- {
		if w.Due(tick+phase, rate) {
			return true
		}
	}
	return false
}

// Due says, for each level, whether changes at that level go in a round.
type Due [schema.Levels]bool

// AllDue ignores rates.
var AllDue = Due{true, true, true}

// Due returns the levels that are due for an entry, and so for all of its page that are on the same map.
// Each page has its own phase, so that a slow level's share of each frame is even.
func (t *Table) Due(ticks Ticks, e *Entry) (due Due) {
	for level := range schema.Levels {
		due[level] = ticks.Due(t.world, int64(e.Number/PageSlots), t.Rate(e, level))
	}
	return due
}

// Rate returns how often an entry's changes are sent at a level, in Hz.
func (t *Table) Rate(e *Entry, level schema.Level) float64 {
	rate := e.Home.Map.Rules.Levels[level].Rate
	if level > schema.Foreground {
		rate /= float64(int(1) << t.Shed)
	}
	if e.Type.MaxRate > 0 {
		rate = min(rate, e.Type.MaxRate)
	}
	return rate
}

func (t *Table) age(tick int64, e *Entry) uint64 {
	return uint64(max(0, tick-t.world.TickAt(time.UnixMicro(e.MovedAt+1))))
}

// Age returns, for a state, how many ticks before a frame's an entity's position was taken.
func (t *Table) Age(tick int64, e *Entry) uint64 { return min(maxAge, t.age(tick, e)) }
