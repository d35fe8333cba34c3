package simcluster

import (
	"bytes"
	"errors"
	"math"
	"net/netip"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/datagram"
)

// Path is the way that a client's datagrams take. It outlasts the client's connections, and may be changed at any time.
// A datagram takes the Delay and Jitter of the client's Link, and keeps no order.
type Path struct {
	// Loss and Repeat are the chances that a datagram is dropped, or comes twice.
	Loss, Repeat float64
	// Lateness is the most by which a repeat is late.
	Lateness time.Duration
	// BlockedUp and BlockedDown drop all datagrams to the gateway, and to the client.
	BlockedUp, BlockedDown bool
	// Port is the client's. Datagrams to an earlier one are dropped.
	Port uint16
}

func (p *Path) address() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, 1}), p.Port)
}

// DatagramPeer is a Peer that wants to know its transport.
type DatagramPeer interface{ SetOnDatagrams(on bool) }

// linkEnd is one end of a connection's datagram link, and the simulated shell around it.
type linkEnd struct {
	*datagram.Link
	conn      *Conn
	atGateway bool
	timer     *timer
	// congested means that the last flush held back more than a datagram.
	congested bool
}

func (c *Conn) newLinkEnd(on *node, atGateway bool) (*linkEnd, datagram.Config) {
	e := &linkEnd{conn: c, atGateway: atGateway}
	e.timer = c.gateway.cluster.newTimer(on, e.flush)
	return e, datagram.Config{Carriers: e, MaxMessage: math.MaxInt32, MaxQueued: math.MaxInt32}
}

func (c *Conn) askForDatagrams() {
	e, config := c.newLinkEnd(&node{cluster: c.gateway.cluster}, false)
	e.Link = datagram.NewClient(config, clientpb.Datagrams_DATAGRAMS_UDP)
	c.clientEnd = e
}

func (c *Conn) offerDatagrams() {
	e, config := c.newLinkEnd(&c.gateway.node, true)
	keys := make([]byte, datagram.KeyBytes)
	for i := range keys {
		keys[i] = byte(c.gateway.cluster.rand.Uint32())
	}
	// NewGateway fails only for keys of the wrong length.
	e.Link, _ = datagram.NewGateway(e.now(), config, &clientpb.Offer{Keys: keys}, [16]byte(keys))
	c.gatewayEnd = e
}

// now is the true time. A real link goes by the monotonic clock, which no step of the wall clock moves.
func (e *linkEnd) now() time.Time { return e.conn.gateway.cluster.Now() }

func (e *linkEnd) ended() bool {
	return e.atGateway && e.conn.hungUp || !e.atGateway && e.conn.closed
}

func (e *linkEnd) send(message []byte) {
	e.check(e.Send(message))
	e.timer.flushSoon()
}

func (e *linkEnd) finish() {
	if e != nil && !e.ended() {
		e.Finish(e.now())
	}
}

func (e *linkEnd) flush() time.Time {
	if e.ended() {
		return time.Time{}
	}
	wakeAt := e.Flush(e.now())
	e.congested = e.Waiting() > datagram.MaxBytes
	if peer, ok := e.conn.peer.(DatagramPeer); ok && !e.atGateway {
		peer.SetOnDatagrams(e.OnDatagrams())
	}
	if wakeAt.IsZero() {
		return wakeAt
	}
	return e.timer.node.Now().Add(wakeAt.Sub(e.now()))
}

func (e *linkEnd) receiveSocket(message []byte) {
	if tap := e.conn.gateway.cluster.config.Taps.LinkPacket; tap != nil && datagram.IsPacket(message) {
		message = tap(message)
	}
	plain, err := e.ReceiveSocket(e.now(), message)
	e.check(err)
	if plain {
		e.deliver(message)
	}
	e.deliverSegments()
}

func (e *linkEnd) deliverSegments() {
	for !e.ended() {
		message, ok, err := e.Next()
		e.check(err)
		if !ok {
			break
		}
		e.deliver(bytes.Clone(message))
	}
	e.timer.flushSoon()
}

func (e *linkEnd) deliver(message []byte) {
	if e.atGateway {
		e.conn.handle(message)
	} else {
		e.conn.peer.Receive(e.now(), message)
	}
}

// check panics, since both ends are honest: a link that refuses the other has a bug.
func (e *linkEnd) check(err error) {
	if err != nil && !errors.Is(err, datagram.ErrRepeated) {
		panic(err)
	}
}

// SendSocket implements datagram.Carriers.
func (e *linkEnd) SendSocket(message []byte) {
	if e.atGateway {
		e.conn.sendDown(message)
	} else {
		e.conn.sendUp(message)
	}
}

// SendDatagram implements datagram.Carriers.
func (e *linkEnd) SendDatagram(to netip.AddrPort, data []byte) {
	c, cluster := e.conn, e.conn.gateway.cluster
	path, other := c.Link.Datagrams, c.gatewayEnd
	from, blocked := path.address(), path.BlockedUp
	if e.atGateway {
		other, blocked = c.clientEnd, path.BlockedDown || to != from
	}
	if blocked || cluster.chance(path.Loss) {
		return
	}
	carry := func(lateness time.Duration) {
		data := bytes.Clone(data)
		cluster.at(c.arrival(0)+int64(lateness), other.timer.node, func() { other.receiveDatagram(from, data) })
	}
	carry(0)
	if cluster.chance(path.Repeat) {
		carry(cluster.upTo(path.Lateness))
	}
}

func (e *linkEnd) receiveDatagram(from netip.AddrPort, data []byte) {
	if !e.ended() {
		e.check(e.ReceiveDatagram(e.now(), from, data))
		e.deliverSegments()
	}
}

// Budget implements downlink.Budgeted, as a real gateway does.
func (s socket) Budget() int {
	if e := s.conn.gatewayEnd; e != nil && e.OnDatagrams() {
		return max(1, e.Budget()/8*7)
	}
	return 0
}
