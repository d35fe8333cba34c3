package membership

import (
	"slices"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

const (
	// deadAfter is how long a peer that gossip has given up must also have been silent on NATS.
	deadAfter = relay.Stale
	// offlineAfter is how long a peer may gossip without being heard on NATS before it loses its grains.
	offlineAfter = 5 * time.Second
)

// peer is another member.
type peer struct {
	name, gossipAddr string
	joinedAt         time.Time
	meta             *nodepb.NodeMeta
	// gossipLost means that gossip takes the peer for dead, and offline that it is not heard on NATS.
	gossipLost, offline bool
	link                link
	exit                exit
}

// peer returns nil for a name that is no other member's.
func (c *Core) peer(name string) *peer {
	for _, p := range c.peers {
		if p.name == name {
			return p
		}
	}
	return nil
}

// learn keeps the newer metadata, since gossip and reports both carry it.
func (p *peer) learn(meta *nodepb.NodeMeta) {
	if meta.GetVersion() >= p.meta.GetVersion() {
		p.meta = meta
	}
}

// GossipAlive says that gossip has found a member, or has news of one.
func (c *Core) GossipAlive(now time.Time, name, gossipAddr string, meta *nodepb.NodeMeta) {
	p := c.peer(name)
	if p == nil {
		p = &peer{name: name, gossipAddr: gossipAddr, joinedAt: now, exit: exit{heardAt: now}}
		c.peers = append(c.peers, p)
		slices.SortFunc(c.peers, func(a, b *peer) int { return strings.Compare(a.name, b.name) })
		c.cfg.Log.Info("a shard joined", "other", name)
	}
	p.gossipLost = false
	p.learn(meta)
	c.updatePlacement(now)
}

// GossipLost says that gossip has given a member up. The member may only be cut off, so removeDead decides.
func (c *Core) GossipLost(name string) {
	if p := c.peer(name); p != nil {
		p.gossipLost = true
	}
}

// GossipsWith reports whether gossip knows a living member at an address.
func (c *Core) GossipsWith(gossipAddr string) bool {
	return slices.ContainsFunc(c.peers, func(p *peer) bool { return p.gossipAddr == gossipAddr && !p.gossipLost })
}

// removeDead drops the peers that have left or died, and returns their names.
//
// A firewall or a broken switch may part two members while both reach NATS. Were either to take the other for dead,
// it would load that one's grains from their journals, and lose what is transient. So gossip's verdict is not enough:
// a peer stays a member while its beacons are heard.
func (c *Core) removeDead(now time.Time, heard Heard) (dead []string) {
	// Silence says nothing of a peer while this member would not have heard it.
	listening := c.online() && now.Sub(c.onlineSince) > 2*relay.BeaconInterval
	for _, p := range c.peers {
		silent := now.Sub(heard.Beacons[p.name].At) > deadAfter
		switch {
		case !p.gossipLost || !silent:
		case p.meta.GetShardState() != serving || p.exit.exited:
			c.cfg.Log.Info("a shard left", "other", p.name)
			dead = append(dead, p.name)
		case listening:
			c.cfg.Log.Warn("a shard stopped answering; taking over its grains", "other", p.name)
			dead = append(dead, p.name)
		}
	}
	c.peers = slices.DeleteFunc(c.peers, func(p *peer) bool { return slices.Contains(dead, p.name) })
	return dead
}

// markOffline finds the peers that have lost NATS. Such a peer can reach neither the store nor a gateway.
func (c *Core) markOffline(now time.Time, heard Heard) {
	if !c.online() {
		return
	}
	for _, p := range c.peers {
		silent := now.Sub(heard.Beacons[p.name].At) > offlineAfter
		// A peer gets time to be heard after it joins, and after any absence of this member's own.
		hadTime := now.Sub(p.joinedAt) > offlineAfter && now.Sub(c.onlineSince) > offlineAfter
		offline := silent && (p.offline || hadTime)
		if offline && !p.offline && !p.exit.exited && p.meta.GetShardState() == serving {
			c.cfg.Log.Warn("a shard gossips but is not heard on NATS; taking over its grains", "other", p.name)
		}
		p.offline = offline
	}
}

// unjoined returns the gossip addresses of the shards whose beacons show them to be apart from this one.
func (c *Core) unjoined(others []relay.LastBeacon) (addresses []string) {
	for _, other := range others {
		p := c.peer(other.Node)
		apart := p == nil || p.gossipLost || !c.listedBy(other)
		if apart && !other.Foreign && other.Gossip != "" {
			addresses = append(addresses, other.Gossip)
		}
	}
	return addresses
}
