package client

import (
	"bytes"
	"context"
	"runtime"
	"strconv"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/process/wait"
)

const tokenTimeout = 10 * time.Second

type fetchedToken struct {
	token string
	err   error
}

// Poll applies what has arrived, runs the callbacks, and dials or gives up if that is due by now.
// A manual client calls it once a frame, and at least every few seconds to stay connected. For any
// other client, and inside a callback, it does nothing.
func (c *Client) Poll(now time.Time) {
	if c.options.Manual && !c.inCallback() {
		c.poll(now, 0)
	}
}

// Inspect runs f as if it were a callback: no frame is applied and no other callback runs
// meanwhile. It lets another goroutine read several entities as of one moment.
func (c *Client) Inspect(f func()) {
	if !c.inCallback() {
		c.polling.Lock()
		defer c.polling.Unlock()
		c.dispatcher.Store(goroutineID())
		defer c.dispatcher.Store(0)
	}
	f()
}

// drive polls until the context ends or one of the channels is closed.
func (c *Client) drive(ctx context.Context, until, orUntil <-chan struct{}) {
	self := goroutineID()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		if wakeAt := c.poll(time.Now(), self); wakeAt.IsZero() {
			timer.Stop()
		} else {
			timer.Reset(time.Until(wakeAt))
		}
		select {
		case <-c.wake:
		case <-timer.C:
		case <-until:
			return
		case <-orUntil:
			return
		case <-ctx.Done():
			return
		}
	}
}

// await returns nil once the channel is closed.
func (c *Client) await(ctx context.Context, until <-chan struct{}) error {
	if c.inCallback() {
		return ErrInCallback
	}
	if c.options.Manual {
		c.drive(ctx, until, c.done)
	}
	select {
	case <-until:
	case <-c.done:
	case <-ctx.Done():
	}
	select {
	case <-until:
		return nil
	case <-c.done:
		return c.Err()
	default:
		return ctx.Err()
	}
}

// wakeUp asks for a poll as soon as possible.
func (c *Client) wakeUp() { wait.Offer(c.wake, struct{}{}) }

// poll returns when it should next be called, or zero. Self is the calling goroutine, if that is known.
func (c *Client) poll(now time.Time, self uint64) time.Time {
	c.polling.Lock()
	defer c.polling.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.polledAt = now
	c.pollStandby(now)
	c.pollSecond()
	if box := c.active.inbox; box != nil {
		messages, cause := box.take()
		// A range statement would move its variables to the heap, in every frame of a game.
		messages.all(func(message []byte) bool {
			if c.active.inbox != box {
				return false
			}
			c.core.Receive(now, message)
			if c.core.ChangedOver() {
				c.changeOver(now, &self)
			}
			c.dispatch(c.core.Events(), &self)
			return true
		})
		if cause != nil && c.active.inbox == box {
			c.core.Lost(now, cause)
		}
	}
	// Callbacks may issue commands, and those may fail at once. What they leave waits for the next poll.
	deferred := c.deferred
	c.deferred = nil
	c.dispatch(deferred, &self)
	c.core.Advance(now)
	c.manageConnections(now)
	c.dispatch(c.core.Events(), &self)
	c.reportTransport(&self)
	c.flush(now)
	if c.synced != nil && c.core.Synced() {
		close(c.synced)
		c.synced = nil
	}
	return c.core.WakeAt()
}

// pollStandby moves the client to its standby connection if a gateway has accepted that. It needs mu, and releases it meanwhile.
func (c *Client) pollStandby(now time.Time) {
	if c.standby.conn == nil {
		return
	}
	first, arrived, cause := c.standby.inbox.peek()
	switch {
	case arrived && c.core.StandbyAnswered(now, first):
		stalled := c.active
		c.active, c.standby = c.standby, connection{}
		c.hangUp(stalled)
	case cause != nil:
		c.core.StandbyLost(now)
	}
}

// pollSecond gives the core what has come from the gateway that is to take the client over. It needs mu.
func (c *Client) pollSecond() {
	if c.second.conn == nil {
		return
	}
	messages, cause := c.second.inbox.take()
	for message := range messages.all {
		c.core.ReceiveSecond(message)
	}
	if cause != nil {
		c.core.SecondLost(cause)
	}
}

// changeOver makes the second connection the active one. It needs mu, and releases it meanwhile.
func (c *Client) changeOver(now time.Time, self *uint64) {
	old := c.active
	c.active, c.second = c.second, connection{}
	c.retire(old)
	for more := true; more; more = c.core.Replay(now) {
		c.dispatch(c.core.Events(), self)
	}
}

// retire is hangUp for a connection that has been steered from, or to. Closing may take a round trip, for which the
// game's frames must not wait. A Dialer of the user's may have no goroutines at all, and is closed at once.
func (c *Client) retire(dead connection) {
	if dead.conn != nil && c.onNetwork && c.ctx.Err() == nil {
		c.workers.Go(dead.conn.Close)
	} else {
		c.hangUp(dead)
	}
}

// manageConnections closes connections, fetches tokens and dials, as the core asks. It needs mu, and releases it meanwhile.
func (c *Client) manageConnections(now time.Time) {
	if dead := c.active; !c.core.Linked() {
		c.active = connection{}
		c.hangUp(dead)
	}
	if dead := c.standby; !c.core.StandbyLinked() {
		c.standby = connection{}
		c.hangUp(dead)
	}
	if dead := c.second; !c.core.SecondLinked() {
		c.second = connection{}
		c.retire(dead)
	}
	if c.ctx.Err() != nil {
		return
	}
	if url, hello, due := c.core.NextSecond(); due {
		c.second = c.dial(url)
		c.second.conn.Send(hello)
	}
	if url, hello, due := c.core.NextStandby(now); due {
		c.standby = c.dial(url)
		c.standby.conn.Send(hello)
	}
	if fetched := c.fetched; fetched != nil {
		c.fetched = nil
		c.core.TokenFetched(now, fetched.token, fetched.err)
	}
	if c.core.NeedsToken(now) {
		c.workers.Go(c.fetchToken)
	}
	if url, due := c.core.NextDial(now); due {
		c.active = c.dial(url)
	}
	c.flush(now)
}

func (c *Client) dial(url string) connection {
	box := &inbox{wakeUp: c.wakeUp}
	return connection{c.options.Dialer(url, box), box}
}

// hangUp closes a connection, if there is one. It needs mu, and releases it meanwhile.
func (c *Client) hangUp(dead connection) {
	if dead.conn != nil {
		c.mu.Unlock()
		defer c.mu.Lock()
		dead.conn.Close()
	}
}

func (c *Client) fetchToken() {
	ctx, cancel := context.WithTimeout(c.ctx, tokenTimeout)
	defer cancel()
	token, err := c.options.FetchToken(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetched = &fetchedToken{token, err}
	c.wakeUp()
}

// flush needs mu. It reports whether it sent anything.
func (c *Client) flush(now time.Time) (sent bool) {
	for c.active.conn != nil {
		message := c.core.Outgoing(now)
		if message == nil {
			break
		}
		c.active.conn.Send(message)
		sent = true
	}
	for c.second.conn != nil {
		message := c.core.OutgoingSecond()
		if message == nil {
			break
		}
		c.second.conn.Send(message)
	}
	return sent
}

// dispatch runs callbacks. It needs mu, and releases it meanwhile.
func (c *Client) dispatch(events []replica.Event, self *uint64) {
	if len(events) == 0 {
		return
	}
	if *self == 0 {
		*self = readGoroutineID(&c.stack)
	}
	c.dispatcher.Store(*self)
	c.mu.Unlock()
	defer c.mu.Lock()
	defer c.dispatcher.Store(0)
	for i := range events {
		c.notify(&events[i])
	}
}

// inCallback reports whether the caller is a callback of this client, which must not wait for it.
func (c *Client) inCallback() bool {
	dispatcher := c.dispatcher.Load()
	return dispatcher != 0 && dispatcher == goroutineID()
}

// goroutineID reads the first line of a stack trace, "goroutine 7 [running]". Go has no other way
// to tell a callback, which would deadlock if it waited, from a goroutine that should wait.
func goroutineID() uint64 { return readGoroutineID(new(stackHead)) }

type stackHead [40]byte

func readGoroutineID(stack *stackHead) uint64 {
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(stack[:runtime.Stack(stack[:], false)], []byte("goroutine ")), []byte(" "))
	id, _ := strconv.ParseUint(string(digits), 10, 64)
	return id
}
