package cluster

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/ambit-net/ambit/internal/cluster/membership"
	"github.com/ambit-net/ambit/internal/process/wait"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// joinInterval is how often the names in Join are resolved, and joinPause the pause between tries at one address.
	joinInterval = 2 * time.Second
	joinPause    = 250 * time.Millisecond
	leaveLimit   = 500 * time.Millisecond
)

// gossip is the member's memberlist, and the delegate that it calls.
type gossip struct {
	node    *Node
	list    *memberlist.Memberlist
	address string
	// joining holds the addresses that are being tried.
	joining sync.Map
}

func startGossip(n *Node, at endpoint) (*gossip, error) {
	g := &gossip{node: n}
	cfg := memberlist.DefaultLANConfig()
	cfg.Name = n.cfg.Relay.Name()
	cfg.BindAddr, cfg.BindPort = at.bind.Addr().String(), int(at.bind.Port())
	cfg.AdvertiseAddr, cfg.AdvertisePort = at.advertised.String(), cfg.BindPort
	cfg.SecretKey = n.cfg.Relay.Key("gossip")
	cfg.Delegate, cfg.Events = g, g
	cfg.Logger = slog.NewLogLogger(libraryLog(n.cfg.Log).Handler(), slog.LevelWarn)
	// A silent member fails a probe within about a second, and has over two more to object.
	// Its grains are fenced, so a wrong verdict costs only a reload.
	cfg.ProbeInterval, cfg.ProbeTimeout = 400*time.Millisecond, 200*time.Millisecond
	cfg.SuspicionMult, cfg.SuspicionMaxTimeoutMult = 6, 1
	cfg.AwarenessMaxMultiplier = 3
	// Each round wakes the process, and there is little to spread: probes carry the same news, and so do reports.
	cfg.GossipInterval = cfg.ProbeInterval
	cfg.PushPullInterval, cfg.TCPTimeout = 10*time.Second, 2*time.Second
	list, err := memberlist.Create(cfg)
	if err != nil {
		return nil, err
	}
	g.list, g.address = list, list.LocalNode().Address()
	return g, nil
}

func (g *gossip) carryOut(effects membership.Effects) {
	if effects.MetaChanged {
		_ = g.list.UpdateNode(time.Nanosecond) // This does not wait for the gossip to go round.
	}
	for _, address := range effects.Join {
		g.join(address)
	}
}

// join tries an address in the background, so that a frozen member holds up no other.
func (g *gossip) join(address string) {
	if _, busy := g.joining.LoadOrStore(address, true); busy {
		return
	}
	go func() {
		if _, err := g.list.Join([]string{address}); err != nil {
			g.node.cfg.Log.Debug("cannot join a shard", "gossip", address, "error", err)
		}
		time.AfterFunc(joinPause, func() { g.joining.Delete(address) })
	}()
}

// joinNamed keeps joining whatever stands behind the names in Join and is not yet a member.
func (g *gossip) joinNamed(ctx context.Context) {
	_, ownPort, _ := net.SplitHostPort(g.address)
	for len(g.node.cfg.Join) > 0 {
		for _, name := range g.node.cfg.Join {
			host, port, err := net.SplitHostPort(name)
			if err != nil {
				host, port = name, ownPort
			}
			ips, err := resolve(ctx, host)
			if err != nil {
				g.node.cfg.Log.Debug("cannot resolve a name to join", "error", err)
			}
			for _, ip := range ips {
				if address := net.JoinHostPort(ip.String(), port); address != g.address && !g.knows(address) {
					g.join(address)
				}
			}
		}
		if !wait.For(ctx, joinInterval) {
			return
		}
	}
}

func (g *gossip) knows(address string) bool {
	g.node.mu.RLock()
	defer g.node.mu.RUnlock()
	return g.node.membership.GossipsWith(address)
}

func (g *gossip) stop(announce bool) {
	if announce {
		if err := g.list.Leave(leaveLimit); err != nil {
			g.node.cfg.Log.Debug("left without being heard", "error", err)
		}
	}
	_ = g.list.Shutdown()
}

// NodeMeta implements memberlist.Delegate.
func (g *gossip) NodeMeta(int) []byte {
	g.node.mu.RLock()
	defer g.node.mu.RUnlock()
	meta, _ := g.node.membership.Meta().MarshalVT()
	return meta
}

// Gossip carries nothing but node metadata, so the rest of memberlist.Delegate has no work.

func (g *gossip) NotifyMsg([]byte)                {}
func (g *gossip) GetBroadcasts(int, int) [][]byte { return nil }
func (g *gossip) LocalState(bool) []byte          { return nil }
func (g *gossip) MergeRemoteState([]byte, bool)   {}

// NotifyJoin implements memberlist.EventDelegate.
func (g *gossip) NotifyJoin(member *memberlist.Node) { g.NotifyUpdate(member) }

// NotifyUpdate implements memberlist.EventDelegate.
func (g *gossip) NotifyUpdate(member *memberlist.Node) {
	n, meta := g.node, &nodepb.NodeMeta{}
	if member.Name == n.cfg.Relay.Name() || meta.UnmarshalVT(member.Meta) != nil {
		return
	}
	n.update(func(now time.Time) {
		if n.lookup.peers[member.Name] == nil {
			n.addPeer(member.Name, meta.Rpc)
		}
		n.membership.GossipAlive(now, member.Name, member.Address(), meta)
	})
	n.stepSoon()
}

// NotifyLeave implements memberlist.EventDelegate.
func (g *gossip) NotifyLeave(member *memberlist.Node) {
	g.node.update(func(time.Time) { g.node.membership.GossipLost(member.Name) })
	g.node.stepSoon()
}
