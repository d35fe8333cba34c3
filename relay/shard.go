package relay

import (
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// ShardLink is a shard's end of the relay. Any goroutine may use it.
type ShardLink struct {
	conn          *Conn
	subscriptions []*subscription
	storeLost     atomic.Bool
}

// NewShardLink returns a link that hears nothing until Listen.
func NewShardLink(c *Conn) *ShardLink { return &ShardLink{conn: c} }

// Listen passes to receive what gateways send to this shard, in order, and answers operators' questions.
func (l *ShardLink) Listen(receive func(*nodepb.Envelope), status func() ShardStatus) {
	c := l.conn
	var parts assembler
	inbox := c.subscribe(c.subjects.of(address{nodepb.Route_ROUTE_GRAIN, c.Name()}), func(message *nats.Msg) {
		packet := c.decode(&parts, message.Data)
		if packet != nil && !c.Fresh(packet.Echo) {
			c.drop("late")
			return
		}
		for _, envelope := range packet.GetEnvelopes() {
			receive(envelope)
		}
	})
	questions := c.serveQuestions(Shards, func() any { return status() })
	l.subscriptions = append(l.subscriptions, inbox, questions)
}

// Send encodes an envelope for gateways before it returns. It never blocks, and drops what cannot go now.
func (l *ShardLink) Send(envelope *nodepb.Envelope) {
	l.conn.out.send(address{envelope.Route, envelope.To}, 0, envelope)
}

// ListenToPeers passes to receive what other shards send with SendToPeer.
func (l *ShardLink) ListenToPeers(receive func(data []byte)) {
	c := l.conn
	var parts assembler
	l.subscriptions = append(l.subscriptions, c.subscribe(c.subjects.peer(c.Name()), func(message *nats.Msg) {
		if packet := c.decode(&parts, message.Data); packet != nil {
			receive(packet.Data)
		}
	}))
}

// SendToPeer sends data of any size to another shard. It never blocks, and drops what cannot go now.
func (l *ShardLink) SendToPeer(shard string, data []byte) {
	l.conn.out.sendData(l.conn.subjects.peer(shard), "", data)
}

// Announce publishes a beacon, which the caller must not use again. Gateways forget a shard that misses three in a row.
func (l *ShardLink) Announce(beacon *nodepb.Beacon) {
	beacon.StoreLost = l.storeLost.Load()
	l.conn.announce(beacon)
}

// SetStoreLost has later beacons say whether the shard's store has vanished.
func (l *ShardLink) SetStoreLost(lost bool) { l.storeLost.Store(lost) }

// Shards returns the latest beacon of each shard, this one included.
func (l *ShardLink) Shards() map[string]LastBeacon { return l.conn.lastBeacons(Shards) }

// DiscoveryDone reports whether every living shard has had time to be heard since NATS was connected.
func (l *ShardLink) DiscoveryDone() bool {
	return l.conn.Ready() == nil && l.conn.sinceConnected() >= discoveryTime
}

// OnChange sets what is called when a node appears, leaves or changes its shard state. It must not block.
func (l *ShardLink) OnChange(changed func()) { l.conn.onRosterChange(changed) }

// Close stops listening.
func (l *ShardLink) Close() {
	l.conn.onRosterChange(nil)
	l.conn.out.then(func() {
		for _, subscription := range l.subscriptions {
			l.conn.unsubscribe(subscription)
		}
	})
	l.conn.out.flush()
}
