package simcluster

import (
	"errors"
	"strconv"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// ClientConfig describes a client.
type ClientConfig struct {
	User  string
	Role  clientpb.Role
	Token string
	// Gateway is the index of the gateway that it dials first. It tries the others in turn.
	Gateway int
	Link    Link
	// OnEvent hears each event as it happens, and may submit commands.
	OnEvent func(replica.Event)
}

// Client is the SDK's core, with a shell that dials the loom's gateways.
type Client struct {
	// Replica is for reading. Commands go through Submit.
	Replica *replica.Replica
	// Received counts the bytes that the client has read.
	Received int

	loom   *Cluster
	config ClientConfig
	life   node
	core   *core
	// standby is a second connection, with which the client tries other gateways while its own is stalled.
	conn, standby *Conn
}

// Connect starts a client, which reconnects by itself.
func (l *Cluster) Connect(config ClientConfig) *Client {
	urls := make([]string, len(l.gateways))
	for i := range urls {
		urls[i] = strconv.Itoa((config.Gateway + i) % len(urls))
	}
	c := &Client{loom: l, config: config, life: node{loom: l}}
	c.Replica = replica.New(replica.Config{URLs: urls, User: config.User, Role: config.Role, Token: config.Token, Rand: l.newRand()})
	c.core = l.newCore(&c.life, c.flush)
	c.core.stir()
	return c
}

// Submit is the replica's.
func (c *Client) Submit(command *clientpb.Command, tag any) *clientpb.Failure {
	c.core.stir()
	return c.Replica.Submit(command, tag)
}

// Receive implements Peer.
func (c *Client) Receive(now time.Time, message []byte) {
	c.Received += len(message)
	c.Replica.Receive(now, message)
	c.tell()
	c.core.stir()
}

// Lost implements Peer.
func (c *Client) Lost(now time.Time, cause error) {
	c.Replica.Lost(now, cause)
	c.core.stir()
}

func (c *Client) tell() {
	for _, event := range c.Replica.Events() {
		if c.config.OnEvent != nil {
			c.config.OnEvent(event)
		}
	}
}

func (c *Client) flush() time.Time {
	now, r := c.loom.Now(), c.Replica
	r.Advance(now)
	if c.conn != nil && !r.Linked() {
		c.conn.Close()
		c.conn = nil
	}
	if url, due := r.NextDial(now); due {
		c.conn = c.dial(url, c)
	}
	c.tendStandby(now)
	for message := r.Outgoing(now); message != nil; message = r.Outgoing(now) {
		c.conn.Send(message)
	}
	c.tell()
	return r.WakeAt()
}

func (c *Client) dial(url string, peer Peer) *Conn {
	index, _ := strconv.Atoi(url)
	return c.loom.gateways[index].Dial(peer, c.config.Link)
}

func (c *Client) tendStandby(now time.Time) {
	if c.standby != nil && !c.Replica.StandbyLinked() {
		c.standby.Close()
		c.standby = nil
	}
	if url, hello, due := c.Replica.NextStandby(now); due {
		c.standby = c.dial(url, standbyPeer{c})
		c.standby.Send(hello)
	}
}

// standbyPeer is the client's end of its standby connection, until a gateway welcomes it there.
type standbyPeer struct{ client *Client }

func (p standbyPeer) Receive(now time.Time, message []byte) {
	c := p.client
	c.core.stir()
	if c.Replica.StandbyAnswered(now, message) {
		c.conn.Close()
		c.conn, c.standby = c.standby, nil
		c.conn.peer = c
		c.Receive(now, message)
	}
}

func (p standbyPeer) Lost(now time.Time, _ error) {
	p.client.Replica.StandbyLost(now)
	p.client.core.stir()
}

// Stall keeps the client from reading its present connection for a while.
func (c *Client) Stall(d time.Duration) {
	if c.conn != nil {
		c.conn.Stall(d)
	}
}

// Interrupt breaks the connection without the gateway knowing. The client dials again.
func (c *Client) Interrupt() {
	if c.conn != nil {
		c.conn.Vanish()
		c.Lost(c.loom.Now(), errors.New("the signal was lost"))
	}
}

// Close ends the client, and tells its gateway.
func (c *Client) Close() { c.end((*Conn).Close) }

// Vanish ends the client without a word.
func (c *Client) Vanish() { c.end((*Conn).Vanish) }

func (c *Client) end(letGo func(*Conn)) {
	c.life.dead = true
	for _, conn := range []*Conn{c.conn, c.standby} {
		if conn != nil {
			letGo(conn)
		}
	}
}
