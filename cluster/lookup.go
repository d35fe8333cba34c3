package cluster

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"

	"github.com/ambit-net/ambit/internal/cluster/placement"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

const (
	// maxHops ends the travels of mail between members that each think that the other has its grain.
	maxHops = 8
	// maxWaitingMail bounds the mail that waits for the peers' reports.
	maxWaitingMail = 16384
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
	mail.hops++
	if mail.hops > maxHops {
		n.cfg.Dropped("hops")
		return
	}
	pid := n.lookup.Get(protocluster.NewClusterIdentity(mail.Envelope.To, grainKind))
	if pid == nil {
		n.cfg.Dropped("no_shard")
		return
	}
	n.system.Root.Send(pid, mail)
}

func (n *Node) sendAll(mail []*Mail) {
	for _, m := range mail {
		n.Send(m)
	}
}

// lookup is the cluster's IdentityLookup: it turns what placement decides into PIDs.
//
// Proto.Actor's own, disthash, cannot do the job. When the members change, it stops a displaced grain while the new owner
// starts an empty one, so state that is in no journal is lost. It also blocks the sender for up to five seconds while it
// asks the owner, and hashes members by address, where gateways must find the same owner from names in beacons.
type lookup struct {
	node   *Node
	active map[string]*Activation
	peers  map[string]*peer
	// waiting is the mail that was sent to waitingRoom, while it is not known whether a peer still holds its grain.
	waiting     []*Mail
	waitingRoom *actor.PID
}

func newLookup(n *Node) *lookup {
	l := &lookup{node: n, active: map[string]*Activation{}, peers: map[string]*peer{}}
	l.waitingRoom, _ = n.system.ProcessRegistry.Add(processOf(l.wait), "waiting")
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
	n, key := l.node, identity.Identity
	n.mu.RLock()
	pid, activate := l.find(key)
	n.mu.RUnlock()
	if !activate {
		return pid
	}
	// Another goroutine may have come first.
	n.update(func(now time.Time) {
		pid, activate = l.find(key)
		if activate {
			n.placement.Activate(key)
			n.carryOut(now)
			pid = l.active[key].pid
		}
	})
	return pid
}

func (l *lookup) find(key string) (pid *actor.PID, activate bool) {
	if a := l.active[key]; a != nil {
		return a.pid, false
	}
	switch action, peer := l.node.placement.Route(time.Now(), key); action {
	case placement.Forward:
		return l.peers[peer].proxy, false
	case placement.Wait:
		return l.waitingRoom, false
	default:
		return nil, action == placement.Activate
	}
}

func (l *lookup) wait(mail *Mail) {
	n := l.node
	n.update(func(now time.Time) {
		if len(l.waiting) < maxWaitingMail {
			l.waiting = append(l.waiting, mail)
		} else {
			n.cfg.Dropped("mailbox_full")
		}
		// The last report may have come since the look-up.
		if !n.placement.AwaitsReports(now) {
			n.stepSoon()
		}
	})
}

// The rest of IdentityLookup has no work. Activations retire themselves, and the node sets the lookup up
// and takes it down, since a standalone node has no Proto.Actor cluster to do so.

func (l *lookup) RemovePid(*protocluster.ClusterIdentity, *actor.PID) {}
func (l *lookup) Setup(*protocluster.Cluster, []string, bool)         {}
func (l *lookup) Shutdown()                                           {}
