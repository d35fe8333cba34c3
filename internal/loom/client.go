package loom

import (
	"errors"
	"strconv"
	"time"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/replica"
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

	loom   *Loom
	config ClientConfig
	life   node
	core   *core
	conn   *Conn
}

// Connect starts a client, which reconnects by itself.
func (l *Loom) Connect(config ClientConfig) *Client {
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
		index, _ := strconv.Atoi(url)
		c.conn = c.loom.gateways[index].Dial(c, c.config.Link)
	}
	for message := r.Outgoing(now); message != nil; message = r.Outgoing(now) {
		c.conn.Send(message)
	}
	c.tell()
	return r.WakeAt()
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
func (c *Client) Close() {
	if c.life.dead = true; c.conn != nil {
		c.conn.Close()
	}
}

// Vanish ends the client without a word.
func (c *Client) Vanish() {
	if c.life.dead = true; c.conn != nil {
		c.conn.Vanish()
	}
}
