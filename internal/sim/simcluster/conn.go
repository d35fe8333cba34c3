package simcluster

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/downlink"
	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

var errClosed = errors.New("the gateway closed the connection")

// Link is the quality of a client's connection. The zero value is instant.
type Link struct {
	// Each way takes Delay and up to Jitter more. Messages keep their order.
	Delay, Jitter time.Duration
	// BytesPerSecond, if set, bounds what the client can read.
	BytesPerSecond int
	// Buffer, if set, is how many unread bytes make the gateway find the connection congested.
	Buffer int
	// Datagrams, if set when the client dials, has it run the datagram link. BytesPerSecond, Buffer and Stall then apply
	// to the socket alone.
	Datagrams *Path
}

// Peer is the client's end of a connection.
type Peer interface {
	// Receive takes a message, which it may keep.
	Receive(now time.Time, message []byte)
	// Lost says that the connection has ended, by no doing of the client's.
	Lost(now time.Time, cause error)
}

// Conn is a connection to a gateway, as a client holds it.
type Conn struct {
	// Link may be changed at any time.
	Link Link

	gateway *gatewayProcess
	peer    Peer
	session *view.Session
	// upAt and downAt are when the last message each way arrives.
	upAt, downAt int64
	unread       int
	// closed is set once the client has let go, and hungUp once the gateway has.
	closed, hungUp bool
	// clientEnd and gatewayEnd are nil unless the connection has a datagram link.
	clientEnd, gatewayEnd *linkEnd
}

// Dial connects to the gateway. The first message must be a hello.
func (g *Gateway) Dial(peer Peer, link Link) *Conn {
	c := &Conn{Link: link, gateway: g.gatewayProcess, peer: peer}
	g.conns = append(g.conns, c)
	if link.Datagrams != nil {
		c.askForDatagrams()
	}
	if g.dead {
		c.hangUp()
	}
	return c
}

// Send sends an encoded ClientMessage. It does not keep the slice.
func (c *Conn) Send(message []byte) {
	if c.clientEnd != nil {
		c.clientEnd.send(message)
	} else {
		c.sendUp(message)
	}
}

func (c *Conn) sendUp(message []byte) {
	message = bytes.Clone(message)
	c.up(func() {
		if c.gatewayEnd != nil {
			c.gatewayEnd.receiveSocket(message)
		} else {
			c.handle(message)
		}
	})
}

// handle gives the gateway a message that has arrived.
func (c *Conn) handle(message []byte) {
	g, decoded := c.gateway, &clientpb.ClientMessage{}
	err := decoded.UnmarshalVT(message)
	switch {
	case err != nil:
		c.refuse("a message is malformed: " + err.Error())
	case c.session != nil:
		g.view.Handle(g.Now(), c.session, decoded)
	default:
		c.logIn(decoded.GetHello())
	}
	g.timer.flushSoon()
}

// Close ends the connection once what was sent has gone.
func (c *Conn) Close() {
	c.clientEnd.finish()
	c.up(c.hangUp)
	c.closed = true
}

// Vanish ends the connection without a word, as a lost signal does.
func (c *Conn) Vanish() { c.closed = true }

// Steer has the gateway pass the connection's client on to another as soon as it can.
func (c *Conn) Steer() {
	if c.session != nil {
		c.session.Steering.Restless = true
	}
}

// Stall keeps the client from reading for a while.
func (c *Conn) Stall(d time.Duration) { c.downAt = max(c.downAt, c.gateway.cluster.now+int64(d)) }

func (c *Conn) arrival(last int64) int64 {
	cluster := c.gateway.cluster
	return max(last, cluster.now+int64(c.Link.Delay+cluster.upTo(c.Link.Jitter)))
}

func (c *Conn) up(do func()) {
	if c.closed {
		return
	}
	g := c.gateway
	c.upAt = c.arrival(c.upAt)
	g.cluster.at(c.upAt, &g.node, func() {
		if !c.hungUp {
			do()
			g.timer.flushSoon()
		}
	})
}

func (c *Conn) logIn(hello *clientpb.Hello) {
	g := c.gateway
	identity := view.Identity{User: hello.GetUser(), Role: hello.GetRole(), Tokenless: true}
	if token := hello.GetToken(); token != "" {
		var err error
		identity, err = g.cluster.verify(token)
		if err != nil {
			c.refuse(err.Error())
			return
		}
	}
	if c.clientEnd != nil {
		c.offerDatagrams()
	}
	c.session = g.view.Connect(g.Now(), socket{c}, hello, identity)
}

func (c *Conn) refuse(why string) {
	socket{c}.Send(downlink.Control(&clientpb.ServerMessage{Goodbye: &clientpb.Goodbye{Reason: clientpb.Reason_REASON_REFUSED, Message: why}}))
	socket{c}.Close()
}

// hangUp ends the connection at the gateway. The session hears of it afterwards, as from a socket.
func (c *Conn) hangUp() {
	if c.hungUp {
		return
	}
	g, cluster := c.gateway, c.gateway.cluster
	c.hungUp = true
	g.conns = slices.DeleteFunc(g.conns, func(other *Conn) bool { return other == c })
	cluster.after(0, &g.node, func() {
		if c.session != nil {
			g.view.Disconnect(g.Now(), c.session)
			g.timer.flushSoon()
		}
	})
	cluster.at(c.arrival(c.downAt), nil, func() {
		if !c.closed {
			c.closed = true
			c.peer.Lost(cluster.Now(), errClosed)
		}
	})
}

// socket is the gateway's end of a connection.
type socket struct{ conn *Conn }

func (s socket) Send(message []byte) {
	if e := s.conn.gatewayEnd; e != nil {
		e.send(message)
	} else {
		s.conn.sendDown(message)
	}
}

func (c *Conn) sendDown(message []byte) {
	cluster := c.gateway.cluster
	if c.hungUp || c.closed {
		return
	}
	message = bytes.Clone(message)
	c.unread += len(message)
	c.downAt = c.arrival(c.downAt)
	if rate := c.Link.BytesPerSecond; rate > 0 {
		c.downAt += int64(len(message)) * int64(time.Second) / int64(rate)
	}
	cluster.at(c.downAt, nil, func() {
		c.unread -= len(message)
		switch {
		case c.closed:
		case c.clientEnd != nil:
			c.clientEnd.receiveSocket(message)
		default:
			c.peer.Receive(cluster.Now(), message)
		}
	})
}

func (s socket) Congested() bool {
	c := s.conn
	return c.Link.Buffer > 0 && c.unread > c.Link.Buffer || c.gatewayEnd != nil && c.gatewayEnd.congested
}

func (s socket) Close() {
	s.conn.gatewayEnd.finish()
	s.conn.hangUp()
}
