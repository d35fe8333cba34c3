package simcluster

import (
	"slices"
	"strconv"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
)

// lateAfter is the age at which a shard drops mail, as the relay does.
const lateAfter = 2500 * time.Millisecond

// node is one life of a process.
type node struct {
	loom   *Cluster
	name   string
	number int
	// placement is where this node believes that grains belong.
	placement              rendezvous.Table
	dead, frozen, isolated bool
	trust
	// skew is how far the node's wall clock is ahead.
	skew time.Duration
	// missed is what the node will do when it thaws.
	missed []func()
	// lastArrival keeps the order of messages to each other node.
	lastArrival []int64
}

func (l *Cluster) newNode(kind string) node {
	l.nodes++
	return node{loom: l, name: kind + strconv.Itoa(l.nodes), number: l.nodes, placement: l.members}
}

// run does something now, later or never, as the node's health allows. A nil node is always well.
func (n *node) run(do func()) {
	switch {
	case n == nil || !n.dead && !n.frozen:
		do()
	case !n.dead:
		n.missed = append(n.missed, do)
	}
}

// every has the node do something at intervals, for as long as it lives.
func (n *node) every(interval time.Duration, do func()) {
	var again func()
	again = func() {
		do()
		n.loom.after(interval, n, again)
	}
	n.loom.after(interval, n, again)
}

func (n *node) thaw() {
	for _, do := range n.missed {
		n.loom.after(0, n, do)
	}
	n.frozen, n.missed = false, nil
}

// transmit carries an encoded envelope through the weather, to another node or to the same.
func (n *node) transmit(to *node, encoded []byte, receive func(*nodepb.Envelope)) {
	l := n.loom
	arrive := func() {
		if to.isolated && to != n {
			return
		}
		envelope := &nodepb.Envelope{}
		mustCode(envelope.UnmarshalVT(encoded))
		if tap := l.config.Taps.Deliver; tap != nil {
			tap(envelope)
		}
		receive(envelope)
	}
	w := &l.Faults
	if to.dead || n.isolated && to != n || l.chance(w.Loss) {
		return
	}
	at := l.now + int64(w.Delay+l.upTo(w.Jitter))
	if l.chance(w.Repeat) {
		l.at(at+int64(l.upTo(w.Lateness)), to, arrive)
	}
	if l.chance(w.Reorder) {
		l.at(at+int64(l.upTo(w.Lateness)), to, arrive)
		return
	}
	if short := to.number + 1 - len(n.lastArrival); short > 0 {
		n.lastArrival = append(n.lastArrival, make([]int64, short)...)
	}
	n.lastArrival[to.number] = max(at, n.lastArrival[to.number])
	l.at(n.lastArrival[to.number], to, arrive)
}

func (n *node) send(envelope *nodepb.Envelope) {
	l := n.loom
	switch envelope.GetRoute() {
	case nodepb.Route_ROUTE_GRAIN:
		n.post(l.shardNamed(n.placement.Owner(envelope.GetTo())), envelope, 0)
	case nodepb.Route_ROUTE_GATEWAY:
		n.publish(l.topics[view.Topic{Route: nodepb.Route_ROUTE_GATEWAY, Name: envelope.GetTo()}], envelope)
	case nodepb.Route_ROUTE_GATEWAYS:
		n.publish(l.topics[view.Topic{Route: nodepb.Route_ROUTE_GATEWAYS}], envelope)
	default:
		n.publish(l.topics[view.Topic{Route: envelope.GetRoute(), Name: envelope.GetTo()}], envelope)
	}
}

// post sends a grain's mail to a shard, which may be nil.
func (n *node) post(to *Shard, envelope *nodepb.Envelope, hops int) {
	if to == nil {
		return
	}
	lateAt := n.loom.now + int64(lateAfter)
	n.transmit(&to.node, encode(envelope), func(envelope *nodepb.Envelope) {
		if n.loom.now < lateAt {
			to.receive(envelope, hops)
		}
	})
}

func (n *node) publish(subscribers []*gatewayLife, envelope *nodepb.Envelope) {
	if len(subscribers) == 0 {
		return
	}
	encoded := encode(envelope)
	for _, g := range subscribers {
		n.transmit(&g.node, encoded, g.receive)
	}
}

func (l *Cluster) subscribe(g *gatewayLife, topic view.Topic) {
	if !slices.Contains(l.topics[topic], g) {
		l.topics[topic] = append(l.topics[topic], g)
	}
}

func (l *Cluster) unsubscribe(g *gatewayLife, topic view.Topic) {
	if rest := slices.DeleteFunc(l.topics[topic], func(other *gatewayLife) bool { return other == g }); len(rest) > 0 {
		l.topics[topic] = rest
	} else {
		delete(l.topics, topic)
	}
}

func encode(message interface{ MarshalVT() ([]byte, error) }) []byte {
	encoded, err := message.MarshalVT()
	mustCode(err)
	return encoded
}

// mustCode is for messages that never leave the loom, and so cannot be malformed.
func mustCode(err error) {
	if err != nil {
		panic(err)
	}
}
