package cluster

import (
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// doorName is the process that takes all that other members send.
const doorName = "door"

// peer is another member. The node's lock guards whatever in it can change and is not atomic.
type peer struct {
	name, gossip string
	member       *protocluster.Member
	met          time.Time
	// proxy takes mail for the peer's grains, and door is the peer's own end.
	proxy, door *actor.PID
	// clock is the latest reading of the peer's clock, and echo the latest of ours that it has had.
	clock, echo atomic.Int64
	link        link

	badge *nodepb.NodeMeta
	view  uint64
	// held has the grains that belong here and that the peer has not yet given up.
	held map[string]bool
	// mute means that the peer gossips but is not heard on NATS, and so is of no use to grains.
	mute bool
	// owed means that the peer should get a report at once.
	owed bool
}

// process is a Proto.Actor process with no mailbox: it runs on the sender's goroutine.
type process func(message any)

func (p process) SendUserMessage(_ *actor.PID, message any) { p(message) }
func (p process) SendSystemMessage(*actor.PID, any)         {}
func (p process) Stop(*actor.PID)                           {}

// meet adds a member, or updates it.
func (n *Node) meet(name, gossip string, badge *nodepb.NodeMeta) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.peers[name]
	if p == nil {
		id := n.system.ProcessRegistry.NextId()
		p = &peer{name: name, gossip: gossip, met: time.Now(), owed: true}
		p.member, p.door = newMember(name+id, badge.Rpc), actor.NewPID(badge.Rpc, doorName)
		p.proxy, _ = n.system.ProcessRegistry.Add(process(func(message any) { n.forward(p, message) }), id)
		n.peers[name] = p
		n.cfg.Log.Info("a shard joined", "other", name)
	}
	p.link.gossipLost = false
	p.learn(badge)
	n.review()
	n.nudge()
}

func (p *peer) learn(badge *nodepb.NodeMeta) {
	if badge.GetVersion() >= p.badge.GetVersion() {
		p.badge = badge
	}
}

// loseGossip notes that gossip has given a member up. It may only be cut off, so the steward decides.
func (n *Node) loseGossip(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.peers[name]; p != nil {
		p.link.gossipLost = true
		n.nudge()
	}
}

// part removes a member that has left or died.
func (n *Node) part(p *peer) {
	if p.badge.GetShardState() == nodepb.ShardState_SHARD_STATE_SERVING {
		n.cfg.Log.Warn("a shard stopped answering; taking over its grains", "other", p.name)
	} else {
		n.cfg.Log.Info("a shard left", "other", p.name)
	}
	delete(n.peers, p.name)
	n.system.ProcessRegistry.Remove(p.proxy)
	n.review()
}

func (n *Node) hasPeerAt(gossip string) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	for _, p := range n.peers {
		if p.gossip == gossip && !p.link.gossipLost {
			return true
		}
	}
	return false
}

// reaches reports whether messages have lately gone to the peer and back, by either way. Nothing but
// reports is sent to any other, which bounds what queues up for a peer that is frozen or cannot keep up.
func (n *Node) reaches(p *peer) bool { return n.cfg.Relay.Fresh(p.echo.Load()) }

func (n *Node) forward(p *peer, message any) {
	mail, ok := message.(*Mail)
	if !ok {
		return
	}
	if !n.reaches(p) {
		n.cfg.Dropped("unreachable")
		return
	}
	envelope, _ := mail.Envelope.MarshalVT()
	forward := &nodepb.Forward{Envelope: envelope, Hops: mail.hops, Trace: mail.Trace}
	n.dispatch(p, &nodepb.PeerMessage{Body: &nodepb.PeerMessage_Forward{Forward: forward}})
}

// receive handles what another member has sent.
func (n *Node) receive(d *nodepb.PeerMessage, by way) {
	if d.To != n.name {
		return // It is for a member that had this address before.
	}
	if report := d.GetPeerReport(); report != nil {
		n.takeReport(d.From, d.Echo, report, by)
		return
	}
	if !n.cfg.Relay.Fresh(d.Echo) {
		n.cfg.Dropped("late")
		return
	}
	switch body := d.Body.(type) {
	case *nodepb.PeerMessage_Forward:
		mail := &Mail{Envelope: &nodepb.Envelope{}, Trace: body.Forward.Trace, hops: body.Forward.Hops}
		if mail.Envelope.UnmarshalVT(body.Forward.Envelope) != nil {
			n.cfg.Dropped("broken")
			return
		}
		n.Send(mail)
	case *nodepb.PeerMessage_Migration:
		n.takeShipment(d.From, body.Migration)
	case *nodepb.PeerMessage_MigrationAck:
		n.takeLanding(body.MigrationAck)
	}
}

func (n *Node) takeReport(from string, echo int64, report *nodepb.PeerReport, by way) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.peers[from]
	if p == nil {
		return
	}
	firstDirect := by == direct && p.link.clock == 0
	if by == direct {
		p.link.clock = max(p.link.clock, report.Clock)
	}
	if firstDirect || !n.reaches(p) {
		p.owed = true
		n.nudge()
	}
	// A report may come both ways, and one way may be slower.
	if report.Clock <= p.clock.Load() {
		return
	}
	p.clock.Store(report.Clock)
	p.link.echo.Store(report.DirectEcho)
	p.echo.Store(echo)
	p.learn(report.NodeMeta)
	p.view, p.held = report.PlacementDigest, make(map[string]bool, len(report.Held))
	for _, key := range report.Held {
		p.held[key] = true
	}
	n.review()
}

// sendReports tells each peer that is owed it, or all, which of its grains are still here.
func (n *Node) sendReports(all bool) {
	var held map[string][]string
	for _, p := range n.peers {
		if !all && !p.owed {
			continue
		}
		if held == nil {
			held = map[string][]string{}
			for a := range n.strays {
				owner := n.table.Owner(a.Key)
				held[owner] = append(held[owner], a.Key)
			}
		}
		p.owed = false
		report := &nodepb.PeerReport{
			NodeMeta: n.badge, Clock: n.cfg.Relay.Clock(), DirectEcho: p.link.clock, PlacementDigest: n.table.Digest(), Held: held[p.name],
		}
		n.dispatch(p, &nodepb.PeerMessage{Body: &nodepb.PeerMessage_PeerReport{PeerReport: report}})
	}
}

func (n *Node) oweReports() {
	for _, p := range n.peers {
		p.owed = true
	}
	n.nudge()
}
