package uplink

import "time"

// slewShare makes a timeline that is ahead run a twentieth slower, which SDKs follow smoothly.
const slewShare = 20

// Timeline is the time by which a gateway counts ticks, and which it tells clients. Nodes agree on
// ticks through their wall clocks, but a wall clock may be set back and a connection's ticks may not.
// The timeline then carries on ahead of the wall clock, a little slower, until the two meet.
// Deadlines need none of this: they use the monotonic reading of the times that the shell passes in.
type Timeline struct {
	// Lead is how far the timeline is ahead of the wall clock.
	Lead   time.Duration
	readAt time.Time
}

// Read advances the timeline to a reading of the clock, and returns the timeline's time.
func (t *Timeline) Read(now time.Time) time.Time {
	wall := now.Round(0)
	if !t.readAt.IsZero() {
		passed := now.Sub(t.readAt)
		setBack := passed - wall.Sub(t.readAt.Round(0))
		t.Lead = max(0, t.Lead+setBack-passed/slewShare)
	}
	t.readAt = now
	return wall.Add(t.Lead)
}
