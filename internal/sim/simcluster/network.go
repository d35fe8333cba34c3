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

// node is a process, from its start to its end.
type node struct {
	cluster *Cluster
	name    string
	number  int
	// table is where this node believes that grains belong.
	table                  rendezvous.Table
	dead, frozen, isolated bool
	storeKnowledge
	// skew is how far the node's wall clock is ahead.
	skew time.Duration
	// missed is what the node will do when it thaws.
	missed []func()
	// lastArrival keeps the order of messages to each other node.
	lastArrival []int64
}

func (c *Cluster) newNode(kind string) node {
	c.nodes++
	return node{cluster: c, name: kind + strconv.Itoa(c.nodes), number: c.nodes, table: c.table}
}

// run does something now, later or never, as the node's health allows. A nil node is always healthy.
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
		n.cluster.after(interval, n, again)
	}
	n.cluster.after(interval, n, again)
}

// Freeze stops a shard or a gateway in its tracks, until Heal.
func (n *node) Freeze() { n.frozen = true }

func (n *node) thaw() {
	for _, do := range n.missed {
		n.cluster.after(0, n, do)
	}
	n.frozen, n.missed = false, nil
}

// transmit carries a message to another node, or to the same, subject to the faults. deliver runs for each copy that arrives.
func (n *node) transmit(to *node, deliver func()) {
	c, faults := n.cluster, &n.cluster.Faults
	arrive := func() {
		if !to.isolated || to == n {
			deliver()
		}
	}
	if to.dead || n.isolated && to != n || c.chance(faults.Loss) {
		return
	}
	at := c.now + int64(faults.Delay+c.upTo(faults.Jitter))
	if c.chance(faults.Repeat) {
		c.at(at+int64(c.upTo(faults.Lateness)), to, arrive)
	}
	if c.chance(faults.Reorder) {
		c.at(at+int64(c.upTo(faults.Lateness)), to, arrive)
		return
	}
	if short := to.number + 1 - len(n.lastArrival); short > 0 {
		n.lastArrival = append(n.lastArrival, make([]int64, short)...)
	}
	n.lastArrival[to.number] = max(at, n.lastArrival[to.number])
	c.at(n.lastArrival[to.number], to, arrive)
}

func (n *node) send(envelope *nodepb.Envelope) {
	c := n.cluster
	switch envelope.GetRoute() {
	case nodepb.Route_ROUTE_GRAIN:
		n.sendToShard(c.shardNamed(n.table.Owner(envelope.GetTo())), envelope, 0)
	case nodepb.Route_ROUTE_GATEWAYS:
		n.publish(c.topics[view.Topic{Route: nodepb.Route_ROUTE_GATEWAYS}], envelope)
	default:
		n.publish(c.topics[view.Topic{Route: envelope.GetRoute(), Name: envelope.GetTo()}], envelope)
	}
}

// sendToShard sends a grain's mail to a shard, which may be nil.
func (n *node) sendToShard(to *Shard, envelope *nodepb.Envelope, hops int) {
	if to == nil {
		return
	}
	lateAt := n.cluster.now + int64(lateAfter)
	encoded := encode(envelope)
	if tap := n.cluster.config.Taps.Sent; tap != nil {
		tap(n.name, []string{to.name}, envelope, len(encoded))
	}
	n.transmit(&to.node, func() {
		envelope := n.cluster.decode(encoded)
		if n.cluster.now < lateAt {
			to.receive(envelope, hops)
		}
	})
}

func (n *node) publish(subscribers []*gatewayProcess, envelope *nodepb.Envelope) {
	if len(subscribers) == 0 {
		return
	}
	encoded := encode(envelope)
	if tap := n.cluster.config.Taps.Sent; tap != nil {
		names := make([]string, len(subscribers))
		for i, g := range subscribers {
			names[i] = g.name
		}
		tap(n.name, names, envelope, len(encoded))
	}
	for _, g := range subscribers {
		n.transmit(&g.node, func() { g.receive(encoded) })
	}
}

func (g *gatewayProcess) subscribe(topic view.Topic) {
	if topics := g.cluster.topics; !slices.Contains(topics[topic], g) {
		topics[topic] = append(topics[topic], g)
	}
}

func (g *gatewayProcess) unsubscribe(topic view.Topic) {
	topics := g.cluster.topics
	topics[topic] = slices.DeleteFunc(topics[topic], func(other *gatewayProcess) bool { return other == g })
	if len(topics[topic]) == 0 {
		delete(topics, topic)
	}
}

// decode gives each receiver an envelope of its own, and shows it to the tap.
func (c *Cluster) decode(encoded []byte) *nodepb.Envelope {
	envelope := &nodepb.Envelope{}
	must(envelope.UnmarshalVT(encoded))
	if tap := c.config.Taps.Deliver; tap != nil {
		tap(envelope)
	}
	return envelope
}

func encode(message interface{ MarshalVT() ([]byte, error) }) []byte {
	encoded, err := message.MarshalVT()
	must(err)
	return encoded
}

// must is for data that never leave the simulated cluster, and so cannot be malformed.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
