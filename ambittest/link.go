package ambittest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

// minRetransmit is the least that a lost packet costs.
const minRetransmit = 50 * time.Millisecond

var errCut = errors.New("the test has cut the link")

// Link is the quality of a client's connection. The zero Link is instant.
type Link struct {
	// Each way takes half of RoundTrip and up to Jitter more. Messages keep their order.
	RoundTrip, Jitter time.Duration
	// Loss is the chance, from 0 to below 1, that a message must be sent again. As with TCP it then
	// comes a round trip late, or 50 ms if that is more, and holds up those behind it.
	Loss float64
	// Datagrams has the client move to UDP, as it does at a gateway that serves UDP. Loss is then the chance that
	// a datagram is dropped, and Jitter also reorders datagrams.
	Datagrams bool
}

// route is one client's way to the gateway, over all its connections.
type route struct {
	Link
	world *World
	// conns holds the connections that the client has not closed.
	conns []*conn
	// cutUntil is when dialling works again.
	cutUntil time.Time
	// path is nil without datagrams. blocks counts the calls of BlockDatagrams that are in force.
	path   *simcluster.Path
	blocks int
}

// Connect logs a user in, and lets time pass until the client has been welcomed. The client is
// manual and is polled in each frame. Its own Connect, Do and WaitSynced would wait on the real
// clock, so use [World.Do] and [World.Until].
func (w *World) Connect(user string, role client.Role, link Link) (*client.Client, error) {
	if !isChance(link.Loss) || link.RoundTrip < 0 || link.Jitter < 0 {
		return nil, fmt.Errorf("the link is %+v; times cannot be negative, and Loss is at least 0 and less than 1", link)
	}
	l := &route{Link: link, world: w}
	if link.Datagrams {
		l.path, l.Loss = &simcluster.Path{Loss: link.Loss}, 0
	}
	c, err := client.New("ambittest", client.Options{User: user, Role: role, Manual: true, Dialer: l.dial, Seed: w.rand.Uint64() | 1})
	if err != nil {
		return nil, err
	}
	w.clients, w.routes[c] = append(w.clients, c), l
	if !w.Until(func() bool { return c.Session().TickRate != 0 || c.Err() != nil }) {
		c.Close()
		return nil, fmt.Errorf("%s was not welcomed within %v", user, patience)
	}
	if err := c.Err(); err != nil {
		return nil, err
	}
	return c, nil
}

// Cut breaks a client's connection, with what is on its way to it, and keeps it from making another
// for a while. The gateway is not told. The client then reconnects by itself.
func (w *World) Cut(c *client.Client, outage time.Duration) {
	l := w.routes[c]
	if l == nil {
		panic("ambittest: Cut needs a client from this world's Connect")
	}
	l.cutUntil = w.Now().Add(outage)
	for _, conn := range l.conns {
		conn.wire.Vanish()
		conn.to.Lost(errCut)
	}
}

// Steer has a player or a spectator passed to another gateway, as when it walks into that gateway's part of the world.
// That takes some ticks, and ends with the client's Gateway callback. It needs Config.Gateways to be two or more.
func (w *World) Steer(c *client.Client) {
	l := w.routes[c]
	if l == nil || len(w.gateways) < 2 {
		panic("ambittest: Steer needs a client from this world's Connect, and Config.Gateways of two or more")
	}
	for _, conn := range l.conns {
		conn.wire.Steer()
	}
}

// BlockDatagrams drops all of a client's datagrams for a while, as a firewall might. The client carries on by its WebSocket.
func (w *World) BlockDatagrams(c *client.Client, outage time.Duration) {
	l := w.routes[c]
	if l == nil || l.path == nil {
		panic("ambittest: BlockDatagrams needs a client from this world's Connect, with Link.Datagrams set")
	}
	l.addBlocks(1)
	w.cluster.After(max(outage, 0), func() { l.addBlocks(-1) })
}

func (l *route) addBlocks(count int) {
	l.blocks += count
	l.path.BlockedUp, l.path.BlockedDown = l.blocks > 0, l.blocks > 0
}

// dial takes the gateways in turn, as a balancer would, unless the URL is the index of one.
func (l *route) dial(url string, to client.Receiver) client.Conn {
	w, c := l.world, &conn{route: l, to: to}
	gateway := w.gateways[w.dials%len(w.gateways)]
	if index, err := strconv.Atoi(url); err == nil {
		gateway = w.cluster.Gateways()[index]
	} else {
		w.dials++
	}
	c.wire = gateway.Dial(c, simcluster.Link{Delay: l.RoundTrip / 2, Jitter: l.Jitter, Datagrams: l.path})
	l.conns = append(l.conns, c)
	if w.Now().Before(l.cutUntil) {
		c.wire.Vanish()
		to.Lost(errCut)
	}
	return c
}

// conn joins a client to the simulated cluster, and adds the delays of lost packets.
type conn struct {
	route *route
	wire  *simcluster.Conn
	to    client.Receiver
	// upAt and downAt are when the last message each way is passed on.
	upAt, downAt time.Time
}

// pass delivers a message after those before it, and late if its packet is lost.
func (c *conn) pass(last *time.Time, deliver func()) {
	w, at := c.route.world, c.route.world.Now()
	if w.rand.Float64() < c.route.Loss {
		at = at.Add(max(c.route.RoundTrip, minRetransmit))
	}
	if at.After(*last) {
		*last = at
	}
	w.cluster.After(last.Sub(w.Now()), deliver)
}

func (c *conn) Send(message []byte) {
	message = bytes.Clone(message)
	c.pass(&c.upAt, func() { c.wire.Send(message) })
}

func (c *conn) Close() {
	c.route.conns = slices.DeleteFunc(c.route.conns, func(other *conn) bool { return other == c })
	c.pass(&c.upAt, c.wire.Close)
}

func (c *conn) Receive(_ time.Time, message []byte) {
	c.pass(&c.downAt, func() { c.to.Receive(message) })
}

func (c *conn) Lost(_ time.Time, cause error) { c.pass(&c.downAt, func() { c.to.Lost(cause) }) }

// SetOnDatagrams implements simcluster.DatagramPeer, as the client's own Receiver does.
func (c *conn) SetOnDatagrams(on bool) { c.to.(simcluster.DatagramPeer).SetOnDatagrams(on) }
