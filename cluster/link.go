package cluster

import (
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

const (
	// directLife is how old the newest report that is known to have reached a peer by RPC may be, before
	// messages go through NATS. On a sound link it is at most two intervals old: one there, and one back.
	directLife = 5 * relay.BeaconInterval / 2
	// cutAfter is how long a peer must be reached only through NATS before the link is reported as cut.
	cutAfter = 3 * time.Second
	// deadAfter is how long a peer that gossip has given up must also have been silent on NATS.
	deadAfter = relay.Stale
)

// way is how a dispatch travels.
type way uint8

const (
	direct way = iota
	throughNATS
)

// link is what a member knows of its own connections to a peer.
//
// A firewall or a broken switch may part two members while both reach NATS. Were either to take the other
// for dead, it would load that one's grains from their journals, and lose what is transient. So a peer
// stays a member while its beacons are heard, and all that is meant for it goes through NATS.
type link struct {
	// clock is the latest reading of the peer's clock that came by RPC, and echo the latest of ours that it has so had.
	clock int64
	echo  atomic.Int64
	// gossipLost means that memberlist takes the peer for dead.
	gossipLost bool

	rpc, gossip outage
}

// outage tells a fault that lasts from one that passes.
type outage struct {
	since    time.Time
	reported bool
}

func (n *Node) wayTo(p *peer) way {
	echo := p.link.echo.Load()
	if echo == 0 || time.Duration(n.cfg.Relay.Clock()-echo) > directLife {
		return throughNATS
	}
	return direct
}

// dispatch sends a message to a peer. Reports also try a link that is cut, to find out when it is mended.
func (n *Node) dispatch(p *peer, d *nodepb.PeerMessage) {
	d.From, d.To, d.Echo = n.name, p.name, p.clock.Load()
	by := n.wayTo(p)
	if by == throughNATS {
		encoded, _ := d.MarshalVT()
		n.cfg.Beacons.SendToPeer(p.name, encoded)
	}
	if by == direct || d.GetPeerReport() != nil {
		n.system.Root.Send(p.door, d)
	}
}

func (n *Node) receiveDirect(message any) {
	if d, ok := message.(*nodepb.PeerMessage); ok {
		n.receive(d, direct)
	}
}

func (n *Node) receiveRelayed(encoded []byte) {
	d := &nodepb.PeerMessage{}
	if d.UnmarshalVT(encoded) != nil {
		n.cfg.Dropped("broken")
		return
	}
	n.receive(d, throughNATS)
}

// checkLinks parts from the peers that have died, and reports the links to living ones that are cut.
func (s *steward) checkLinks(now time.Time, heard hearing) {
	// Silence says nothing of a peer while this member would not have heard it.
	listening := !s.inTouchSince.IsZero() && now.Sub(s.inTouchSince) > 2*relay.BeaconInterval
	for name, p := range s.peers {
		serving := p.badge.GetShardState() == nodepb.ShardState_SHARD_STATE_SERVING
		silent := now.Sub(heard.all[name].At) > deadAfter
		if p.link.gossipLost && silent && (listening || !serving) {
			s.part(p)
			continue
		}
		// Of a peer that does not answer at all, nothing can be said about one link.
		if !s.reaches(p) {
			p.link.rpc.since, p.link.gossip.since = time.Time{}, time.Time{}
			continue
		}
		s.track(now, &p.link.rpc, s.wayTo(p) == throughNATS, "other", name, "link", "rpc", "address", p.badge.GetRpc())
		s.track(now, &p.link.gossip, p.link.gossipLost, "other", name, "link", "gossip", "address", p.gossip)
	}
}

func (s *steward) track(now time.Time, o *outage, down bool, names ...any) {
	switch {
	case !down:
		if o.reported {
			s.cfg.Log.Info("a link to another shard works again", names...)
		}
		*o = outage{}
	case o.since.IsZero():
		o.since = now
	case !o.reported && now.Sub(o.since) > cutAfter:
		o.reported = true
		s.cfg.Log.Warn("a link to another shard is cut; going on through NATS", names...)
	}
}

// CutLinks counts the peers that this member has lately been unable to reach by RPC, and by gossip.
func (n *Node) CutLinks() (rpc, gossip int) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	for _, p := range n.peers {
		if p.link.rpc.reported {
			rpc++
		}
		if p.link.gossip.reported {
			gossip++
		}
	}
	return rpc, gossip
}
