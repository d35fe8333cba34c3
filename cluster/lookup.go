package cluster

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
	"github.com/ambit-net/ambit/relay"
)

const (
	// maxHops ends the travels of mail between members that each think that the other has its grain.
	maxHops = 8
	// waitingMail bounds the mail that waits for the members to agree, and settleLimit the wait.
	waitingMail = 16384
	settleLimit = 3 * time.Second
)

// Mail is an envelope on its way to a grain.
type Mail struct {
	Envelope *nodepb.Envelope
	// Trace is a W3C traceparent, or empty.
	Trace string

	hops    uint32
	arrived time.Time
}

// Send takes over the mail and gets it to its grain, which is activated if need be. It never blocks.
func (n *Node) Send(mail *Mail) {
	if mail.arrived.IsZero() {
		mail.arrived = time.Now()
	} else if time.Since(mail.arrived) > relay.Stale {
		n.cfg.Dropped("late")
		return
	}
	if mail.hops++; mail.hops > maxHops {
		n.cfg.Dropped("hops")
		return
	}
	if pid := n.lookup.Get(protocluster.NewClusterIdentity(mail.Envelope.To, grainKind)); pid != nil {
		n.system.Root.Send(pid, mail)
	} else {
		n.cfg.Dropped("no_shard")
	}
}

func (n *Node) sendAll(mail []*Mail) {
	for _, m := range mail {
		n.Send(m)
	}
}

// lookup is Proto.Actor's IdentityLookup. It asks nobody: what it needs, the peers report unasked.
type lookup struct {
	*Node
	// lobby keeps mail while it is not known whether a peer still holds the grain.
	lobby *actor.PID
}

func newLookup(n *Node) *lookup {
	l := &lookup{Node: n}
	l.lobby, _ = n.system.ProcessRegistry.Add(process(l.wait), "lobby")
	// A grain may stop between the look-up and the sending.
	n.system.EventStream.Subscribe(func(event any) {
		if dead, ok := event.(*actor.DeadLetterEvent); ok {
			if mail, ok := dead.Message.(*Mail); ok {
				n.Send(mail)
			}
		}
	})
	return l
}

// Get returns the next stop of a grain's mail, or nil if no member takes grains.
func (l *lookup) Get(identity *protocluster.ClusterIdentity) *actor.PID {
	key := identity.Identity
	l.mu.RLock()
	pid, ours := l.find(key)
	l.mu.RUnlock()
	if !ours {
		return pid
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if pid, ours = l.find(key); ours {
		return l.activate(key, nil).pid
	}
	return pid
}

// find reports ours for a grain that is active nowhere and belongs here.
func (l *lookup) find(key string) (pid *actor.PID, ours bool) {
	if a := l.active[key]; a != nil {
		return a.pid, false
	}
	owner := l.table.Owner(key)
	if l.closed || owner == "" {
		return nil, false
	}
	if owner != l.name {
		return l.peers[owner].proxy, false
	}
	// Loading it from its journal now would lose what the holder has not stored.
	for _, p := range l.peers {
		if p.held[key] && !p.mute {
			return p.proxy, false
		}
	}
	if !l.settled() {
		return l.lobby, false
	}
	return nil, true
}

func (l *lookup) wait(message any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if mail, ok := message.(*Mail); ok && len(l.waiting) < waitingMail {
		l.waiting = append(l.waiting, mail)
	} else {
		l.cfg.Dropped("mailbox_full")
	}
	if l.settled() {
		l.nudge()
	}
}

// RemovePid retires the activation, if it is the grain's current one.
func (l *lookup) RemovePid(identity *protocluster.ClusterIdentity, pid *actor.PID) {
	l.mu.Lock()
	var left []*Mail
	if a := l.active[identity.Identity]; a != nil && a.pid.Equal(pid) {
		if l.strays[a] {
			l.oweReports()
		}
		left = l.remove(a)
	}
	l.mu.Unlock()
	l.sendAll(left)
}

// The node sets the look-up up and takes it down, since a standalone one has no Proto.Actor cluster to do so.

func (l *lookup) Setup(*protocluster.Cluster, []string, bool) {}
func (l *lookup) Shutdown()                                   {}

// review works out, after any news of a member, where grains belong and whether all agree on it.
func (n *Node) review() {
	var serving []string
	if n.badge.ShardState == nodepb.ShardState_SHARD_STATE_SERVING {
		serving = append(serving, n.name)
	}
	for name, p := range n.peers {
		if p.badge.GetShardState() == nodepb.ShardState_SHARD_STATE_SERVING && !p.mute {
			serving = append(serving, name)
		}
	}
	if table := rendezvous.New(serving); table.Digest() != n.table.Digest() {
		n.table, n.unsettled = table, time.Now()
		clear(n.strays)
		for key, a := range n.active {
			if table.Owner(key) != n.name {
				n.strays[a] = true
			}
		}
		n.oweReports()
	}
	for _, p := range n.peers {
		mayHoldGrains := p.badge.GetShardState() != nodepb.ShardState_SHARD_STATE_UNSPECIFIED && !p.mute
		if mayHoldGrains && (p.view != n.table.Digest() || !n.reaches(p)) {
			if n.unsettled.IsZero() {
				n.unsettled = time.Now()
			}
			return
		}
	}
	if !n.unsettled.IsZero() {
		n.unsettled = time.Time{}
		n.nudge()
	}
}

// settled reports whether every peer has said, for the current table, which of our grains it holds.
// A peer that does not say is waited for only so long.
func (n *Node) settled() bool {
	return n.unsettled.IsZero() || time.Since(n.unsettled) > settleLimit
}
