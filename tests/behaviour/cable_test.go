package behaviour_test

import (
	"errors"
	"sync"
)

var errCableOut = errors.New("the cable is out")

type socket interface {
	// sever fails the client's side and leaves the gateway's open, until hangUp.
	sever()
	hangUp()
}

// cable carries a client's connections. It keeps what they bring, and can be cut.
type cable struct {
	mu      sync.Mutex
	gateway int
	// balancer, if set, holds the gateways of the next dials, and repeats.
	balancer []int
	out      bool
	sockets  []socket
	severed  []socket
	read     []byte
}

func (c *cable) record(data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.read = append(c.read, data...)
}

func (c *cable) received() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.read
}

// sever cuts the cable without the gateway knowing.
func (c *cable) sever() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.sockets {
		s.sever()
	}
	c.out, c.severed, c.sockets = true, append(c.severed, c.sockets...), nil
}

// hangUp lets the gateway know of the connections that were severed.
func (c *cable) hangUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.severed {
		s.hangUp()
	}
	c.severed = nil
}

func (c *cable) pull() {
	c.sever()
	c.hangUp()
}

// mend leads the cable to the next gateway.
func (c *cable) mend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out, c.gateway = false, (c.gateway+1)%gateways
}
