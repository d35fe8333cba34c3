package membership

import (
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/relay"
)

// Silence cannot tell a dead process from a starved or paused one, so a verdict by silence must take seconds. But
// when a process exits, its kernel closes its sockets. So a member probes a peer that has missed a beacon: does NATS
// still have the peer's subscription, and does its gossip port take a connection? NATS and the peer's kernel answer
// those whether or not the peer gets to run. If both say no, twice running, the peer has exited, and loses its grains at
// once. One probe is not enough: a port also seems to say no if a packet is lost, or the member itself is starved.
// The peer stays a member until gossip gives it up, so that a wrong verdict is undone by its next beacon.

const (
	// probeAfter is how long a peer must have been silent, on NATS and by RPC.
	probeAfter = relay.BeaconInterval + 200*time.Millisecond
	// probePause is the time from the end of one probe to the next.
	probePause = 100 * time.Millisecond
)

// Probe asks the shell whether a peer's sockets are closed. The shell answers each with Probed.
type Probe struct {
	Peer string
	// Gossip is the address to try. It is empty if another shard has that address now.
	Gossip string
}

// exit is what a member knows of whether a peer's process has ended.
type exit struct {
	// heardAt is when the peer last gave any sign of life.
	heardAt time.Time
	// probedAt is when the probe under way began, or zero, and nextProbe the earliest time for another.
	probedAt, nextProbe time.Time
	// suspected means that the last probe found the peer's sockets closed, and exited that the one before did too.
	suspected, exited bool
}

func (e *exit) hear(at time.Time) {
	if at.After(e.heardAt) {
		e.heardAt, e.suspected, e.exited = at, false, false
	}
}

// dueProbes returns the probes to begin, and when the next may be due, or zero.
func (c *Core) dueProbes(now time.Time, heard Heard) (probes []Probe, wakeAt time.Time) {
	for _, p := range c.peers {
		e := &p.exit
		e.hear(heard.Beacons[p.name].At)
		// Across a link that is known to be cut, a port that does not answer proves nothing.
		if !c.online() || e.exited || !e.probedAt.IsZero() || p.link.rpc.reported || p.link.gossip.reported {
			continue
		}
		dueAt := e.heardAt.Add(probeAfter)
		if e.nextProbe.After(dueAt) {
			dueAt = e.nextProbe
		}
		if now.Before(dueAt) {
			wakeAt = deadline.Earliest(wakeAt, dueAt)
			continue
		}
		probe := Probe{Peer: p.name, Gossip: p.gossipAddr}
		for name, other := range heard.Beacons {
			if name != p.name && other.Gossip == p.gossipAddr && other.At.After(e.heardAt) {
				probe.Gossip = ""
			}
		}
		e.probedAt, probes = now, append(probes, probe)
	}
	return probes, wakeAt
}

// Probed ends a probe. Closed means that NATS has no subscription of the peer's, and that its port took no connection.
func (c *Core) Probed(now time.Time, name string, closed bool) {
	p := c.peer(name)
	if p == nil {
		return
	}
	e := &p.exit
	closed = closed && e.heardAt.Before(e.probedAt)
	e.suspected, e.exited = closed, closed && e.suspected
	e.probedAt, e.nextProbe = time.Time{}, now.Add(probePause)
	if e.exited && p.meta.GetShardState() == serving {
		c.cfg.Log.Warn("a shard has exited; taking over its grains", "other", p.name)
	}
}
