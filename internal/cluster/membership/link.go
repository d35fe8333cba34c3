package membership

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

const (
	// rpcTimeout is how old the newest report that is known to have reached a peer by RPC may be, before
	// messages go through NATS. On a sound link it is at most two intervals old: one there, and one back.
	rpcTimeout = 5 * relay.BeaconInterval / 2
	// cutAfter is how long a link must be down before it is reported as cut.
	cutAfter = 3 * time.Second
)

// Path is a set of ways by which a message travels between two members.
type Path uint8

// The ways. RPC is Proto.Actor's remoting, and NATS stands in while that is cut.
const (
	RPC Path = 1 << iota
	NATS
)

// link is what a member knows of its connections to a peer.
//
// Members' clocks cannot be compared, so each judges a link by its own. Every report carries a reading of its sender's
// clock, and every message echoes the latest reading that its sender has had from the receiver. A recent echo proves
// that messages have lately gone there and back.
type link struct {
	// clock is the peer's latest reading, and echo the latest of this member's that the peer has had.
	clock, echo int64
	// rpcClock and rpcEcho are the same, counting only reports that came by RPC.
	rpcClock, rpcEcho int64

	rpc, gossip outage
}

// outage tells a fault that lasts from one that passes.
type outage struct {
	since    time.Time
	reported bool
}

// clock reads the nanoseconds since the member started. It is never zero, which stands for no reading.
func (c *Core) clock(now time.Time) int64 { return int64(now.Sub(c.started)) + 1 }

// Fresh reports whether a message's echo is recent enough to act on the message. Any goroutine may call it.
func (c *Core) Fresh(now time.Time, echo int64) bool {
	return echo > 0 && time.Duration(c.clock(now)-echo) < relay.Stale
}

func (c *Core) reaches(now time.Time, p *peer) bool { return c.Fresh(now, p.link.echo) }

func (c *Core) rpcWorks(now time.Time, p *peer) bool {
	return p.link.rpcEcho != 0 && time.Duration(c.clock(now)-p.link.rpcEcho) <= rpcTimeout
}

// Stamp completes a message for the peer that it names, and returns how to send it. It changes nothing in the core.
//
// A peer that does not answer gets nothing but reports, which bounds what queues up for one that is frozen or cannot
// keep up. For any other message to it the path is empty.
func (c *Core) Stamp(now time.Time, message *nodepb.PeerMessage) Path {
	p, report := c.peer(message.To), message.GetPeerReport()
	// An ack is small, and answers a message that was fresh.
	if p == nil || report == nil && message.GetMigrationAck() == nil && !c.reaches(now, p) {
		return 0
	}
	message.From, message.Echo = c.cfg.Name, p.link.clock
	path := NATS
	if c.rpcWorks(now, p) {
		path = RPC
	}
	if report != nil {
		report.NodeMeta = c.meta
		report.Clock, report.DirectEcho = c.clock(now), p.link.rpcClock
		// Reports also try a link that is cut, to find out when it is mended.
		path |= RPC
	}
	return path
}

// ReceiveReport takes a message that holds a report, however old its echo.
func (c *Core) ReceiveReport(now time.Time, message *nodepb.PeerMessage, by Path) {
	p, report := c.peer(message.From), message.GetPeerReport()
	if p == nil {
		return
	}
	// Answering at once brings a new link up in one round trip.
	if by == RPC && p.link.rpcClock == 0 || !c.reaches(now, p) {
		c.cfg.Placement.ReportTo(p.name)
	}
	if by == RPC {
		p.link.rpcClock = max(p.link.rpcClock, report.Clock)
	}
	// A report may come both ways, and one way may be slower.
	if report.Clock <= p.link.clock {
		return
	}
	p.link.clock = report.Clock
	p.exit.hear(now)
	p.link.echo, p.link.rpcEcho = message.Echo, report.DirectEcho
	p.learn(report.NodeMeta)
	c.cfg.Placement.Receive(now, message)
	c.updatePlacement(now)
}

// checkLinks logs the links to living peers that have been cut or mended.
func (c *Core) checkLinks(now time.Time) {
	for _, p := range c.peers {
		// Of a peer that does not answer at all, nothing can be said about one link.
		if !c.reaches(now, p) {
			p.link.rpc.since, p.link.gossip.since = time.Time{}, time.Time{}
			continue
		}
		c.track(now, &p.link.rpc, c.rpcWorks(now, p), "other", p.name, "link", "rpc", "address", p.meta.GetRpc())
		c.track(now, &p.link.gossip, !p.gossipLost, "other", p.name, "link", "gossip", "address", p.gossipAddr)
	}
}

func (c *Core) track(now time.Time, o *outage, works bool, attributes ...any) {
	switch {
	case works:
		if o.reported {
			c.cfg.Log.Info("a link to another shard works again", attributes...)
		}
		*o = outage{}
	case o.since.IsZero():
		o.since = now
	case !o.reported && now.Sub(o.since) > cutAfter:
		o.reported = true
		c.cfg.Log.Warn("a link to another shard is cut; going on through NATS", attributes...)
	}
}

// CutLinks counts the peers that this member has lately been unable to reach by RPC, and by gossip.
func (c *Core) CutLinks() (rpc, gossip int) {
	for _, p := range c.peers {
		if p.link.rpc.reported {
			rpc++
		}
		if p.link.gossip.reported {
			gossip++
		}
	}
	return rpc, gossip
}
