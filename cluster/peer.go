package cluster

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"

	"github.com/ambit-net/ambit/internal/cluster/membership"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// inboxName is the process that takes all that other members send by RPC. They address it by this name.
const inboxName = "door"

// peer is how Proto.Actor knows another member.
type peer struct {
	name   string
	member *protocluster.Member
	// proxy takes mail here for the peer's grains, and inbox is the peer's own end.
	proxy, inbox *actor.PID
}

// process is a Proto.Actor process with no mailbox: it runs on the sender's goroutine.
type process func(message any)

// processOf returns a process that takes messages of one type, and ignores others.
func processOf[T any](receive func(T)) process {
	return func(message any) {
		if typed, ok := message.(T); ok {
			receive(typed)
		}
	}
}

func (p process) SendUserMessage(_ *actor.PID, message any) { p(message) }
func (p process) SendSystemMessage(*actor.PID, any)         {}
func (p process) Stop(*actor.PID)                           {}

func (n *Node) addPeer(name, rpc string) {
	id := n.system.ProcessRegistry.NextId()
	p := &peer{name: name, member: newMember(name+id, rpc), inbox: actor.NewPID(rpc, inboxName)}
	p.proxy, _ = n.system.ProcessRegistry.Add(processOf(func(mail *Mail) { n.forward(p, mail) }), id)
	n.lookup.peers[name] = p
}

func (n *Node) removePeer(name string) {
	n.system.ProcessRegistry.Remove(n.lookup.peers[name].proxy)
	delete(n.lookup.peers, name)
}

func (n *Node) forward(to *peer, mail *Mail) {
	forward := &nodepb.Forward{Hops: mail.hops, Trace: mail.Trace}
	message := &nodepb.PeerMessage{To: to.name, Body: &nodepb.PeerMessage_Forward{Forward: forward}}
	n.mu.RLock()
	path := n.membership.Stamp(time.Now(), message)
	n.mu.RUnlock()
	if path == 0 {
		n.cfg.Dropped("unreachable")
		return
	}
	forward.Envelope, _ = mail.Envelope.MarshalVT()
	n.transmit(to, message, path)
}

func (n *Node) transmit(to *peer, message *nodepb.PeerMessage, path membership.Path) {
	if path&membership.NATS != 0 {
		encoded, _ := message.MarshalVT()
		n.cfg.Beacons.SendToPeer(to.name, encoded)
	}
	if path&membership.RPC != 0 {
		n.system.Root.Send(to.inbox, message)
	}
}

func (n *Node) receiveByRPC(message *nodepb.PeerMessage) { n.receive(message, membership.RPC) }

func (n *Node) receiveByNATS(encoded []byte) {
	message := &nodepb.PeerMessage{}
	if message.UnmarshalVT(encoded) != nil {
		n.cfg.Dropped("broken")
		return
	}
	n.receive(message, membership.NATS)
}

func (n *Node) receive(message *nodepb.PeerMessage, by membership.Path) {
	switch {
	case message.To != n.cfg.Relay.Name():
		// It is for a member that had this address before.
	case message.GetPeerReport() != nil:
		n.update(func(now time.Time) { n.membership.ReceiveReport(now, message, by) })
	case !n.membership.Fresh(time.Now(), message.Echo):
		n.cfg.Dropped("late")
	case message.GetForward() != nil:
		n.receiveForward(message.GetForward())
	case message.GetLoadReport() != nil:
		n.update(func(time.Time) { n.balance.Receive(message.From, message.GetLoadReport()) })
	default:
		n.update(func(now time.Time) { n.placement.Receive(now, message) })
	}
}

func (n *Node) receiveForward(forward *nodepb.Forward) {
	mail := &Mail{Envelope: &nodepb.Envelope{}, Trace: forward.Trace, hops: forward.Hops}
	if mail.Envelope.UnmarshalVT(forward.Envelope) != nil {
		n.cfg.Dropped("broken")
		return
	}
	n.Send(mail)
}
