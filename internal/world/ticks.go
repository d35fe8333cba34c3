package world

import (
	"math"
	"time"
)

// TickAt returns the tick that is under way. Ticks count from the Unix epoch on every node, so an
// entity keeps its timeline when it changes group.
func (w *World) TickAt(now time.Time) int64 {
	rate := int64(w.TickRate)
	return now.Unix()*rate + int64(now.Nanosecond())*rate/int64(time.Second)
}

// TickStart returns the first instant of a tick.
func (w *World) TickStart(tick int64) time.Time {
	rate := int64(w.TickRate)
	return time.Unix(tick/rate, (tick%rate*int64(time.Second)+rate-1)/rate)
}

// Due reports whether something that goes at the given rate, in Hz, goes in this tick.
func (w *World) Due(tick int64, rate float64) bool {
	share := rate / float64(w.TickRate)
	return share >= 1 || math.Floor(float64(tick)*share) != math.Floor(float64(tick-1)*share)
}

// NextDue returns the first tick from the given one on in which something at the rate goes.
func (w *World) NextDue(tick int64, rate float64) int64 {
	for !w.Due(tick, rate) {
		tick++
	}
	return tick
}
