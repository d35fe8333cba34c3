package view

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

const (
	// slewShare makes a timeline that is ahead run a twentieth slower, which SDKs follow smoothly.
	slewShare = 20
	// maxLead is the longest step back that is worth slewing away.
	maxLead = time.Minute
)

// timeline is the time by which a gateway counts ticks, and which it tells clients. Nodes agree on
// ticks through their wall clocks, but a wall clock may be set back and a connection's ticks may not.
// The timeline then carries on ahead of the wall clock, a little slower, until the two meet.
// Deadlines need none of this: they use the monotonic reading of the times that the shell passes in.
type timeline struct {
	readAt time.Time
	lead   time.Duration
}

func (t *timeline) read(now time.Time) time.Time {
	wall := now.Round(0)
	if !t.readAt.IsZero() {
		passed := now.Sub(t.readAt)
		setBack := passed - wall.Sub(t.readAt.Round(0))
		t.lead = max(0, t.lead+setBack-passed/slewShare)
	}
	t.readAt = now
	return wall.Add(t.lead)
}

func (g *Gateway) worldTime() time.Time { return g.timeline.read(g.now) }

// restartTimeline takes the wall clock as it is. Clients get the new ticks with new connections.
func (g *Gateway) restartTimeline() {
	g.Log.Warn("the clock was set back, so clients connect again", "by", g.timeline.lead.Round(time.Second))
	for _, s := range g.sessions {
		g.dismiss(s, clientpb.Reason_REASON_LOST, "the gateway's clock was set back; connect again")
	}
	g.timeline.lead, g.frames.tick, g.frames.at = 0, 0, time.Time{}
}
