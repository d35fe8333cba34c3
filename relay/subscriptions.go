package relay

import (
	"errors"
	"sync"

	"github.com/nats-io/nats.go"
)

// pendingBytes bounds, with Config.InboxMessages, what waits for a subscription's handler.
const pendingBytes = 64 << 20

// subscription outlives any one NATS client.
type subscription struct {
	subject string
	// Messages go to one of these.
	handle  nats.MsgHandler
	channel chan *nats.Msg

	// active is nil while no client has the subscription.
	active *nats.Subscription
	// counted is how many of the messages that active has dropped are in the metric.
	counted int
}

// subscriptions holds all of a node's. Its lock also guards each one, and the replacing of the client.
type subscriptions struct {
	mu  sync.Mutex
	all map[*subscription]bool
}

// subscribe handles a subject's messages on a goroutine of their own, behind a bounded queue.
func (c *Conn) subscribe(subject string, handle nats.MsgHandler) *subscription {
	return c.add(&subscription{subject: subject, handle: handle})
}

// Subscribe passes to handle each message on a subject outside the relay's own, until stop is called.
func (c *Conn) Subscribe(subject string, handle func(data []byte)) (stop func()) {
	s := c.subscribe(subject, func(message *nats.Msg) { handle(message.Data) })
	return func() { c.unsubscribe(s) }
}

// subscribeChannel drops the messages for which the channel has no room.
func (c *Conn) subscribeChannel(subject string, channel chan *nats.Msg) *subscription {
	return c.add(&subscription{subject: subject, channel: channel})
}

func (c *Conn) add(s *subscription) *subscription {
	c.subscriptions.mu.Lock()
	defer c.subscriptions.mu.Unlock()
	c.subscriptions.all[s] = true
	if present := c.client.Load(); present != nil {
		c.subscribeOn(present, s)
	}
	return s
}

func (c *Conn) unsubscribe(s *subscription) {
	c.subscriptions.mu.Lock()
	defer c.subscriptions.mu.Unlock()
	delete(c.subscriptions.all, s)
	if s.active != nil {
		c.countOverflow(s)
		_ = s.active.Unsubscribe() // It fails only on a closed client.
	}
}

// switchTo makes a client the present one.
func (c *Conn) switchTo(next *client) {
	c.subscriptions.mu.Lock()
	defer c.subscriptions.mu.Unlock()
	for s := range c.subscriptions.all {
		c.subscribeOn(next, s)
	}
	c.client.Store(next)
}

func (c *Conn) subscribeOn(on *client, s *subscription) {
	var err error
	s.counted = 0
	if s.channel != nil {
		s.active, err = on.ChanSubscribe(s.subject, s.channel)
	} else {
		s.active, err = on.Subscribe(s.subject, s.handle)
		if err == nil {
			err = s.active.SetPendingLimits(c.cfg.InboxMessages, pendingBytes)
		}
	}
	// A closed client is about to be replaced.
	if err != nil && !errors.Is(err, nats.ErrConnectionClosed) {
		c.log.Warn("cannot subscribe", "subject", s.subject, "error", err)
	}
}

func (c *Conn) countOverflows() {
	c.subscriptions.mu.Lock()
	defer c.subscriptions.mu.Unlock()
	for s := range c.subscriptions.all {
		c.countOverflow(s)
	}
}

func (c *Conn) countOverflow(s *subscription) {
	dropped, err := s.active.Dropped()
	if err == nil && dropped > s.counted {
		c.dropMany("inbox_full", dropped-s.counted)
		s.counted = dropped
	}
}
