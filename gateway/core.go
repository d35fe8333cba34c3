package gateway

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/process/parallel"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/store/admission"
	"github.com/ambit-net/ambit/relay"
)

const (
	housekeepingEvery = 250 * time.Millisecond
	// messagesPerLock bounds the messages from NATS that are applied with the core locked once.
	messagesPerLock = 64
)

// core guards the view and the link to NATS with one lock. A goroutine that has something for the view
// locks the core and calls the view itself, so no message is handed between goroutines. Unlocking carries
// out what the view then wants done.
type core struct {
	store   *admission.GatewayCheck
	metrics *metrics
	// reachable and overloaded are for those who must not wait for the lock.
	reachable  atomic.Bool
	overloaded atomic.Bool
	// ranAt is when run last did its housekeeping.
	ranAt atomic.Pointer[time.Time]
	// sending guards the link's idea of the shards, so that leases can be renewed without mu.
	sending sync.Mutex

	mu    sync.Mutex
	view  *view.Gateway
	link  *relay.GatewayLink
	load  loadGauge
	timer *time.Timer
	// wakeAt is when the timer fires, or zero if it is not running.
	wakeAt time.Time
	// unsent holds the sockets and links that the view has sent to since the core was locked.
	unsent *batch
	// listing guards unsent among the workers of a round, which all run while one goroutine holds mu.
	listing sync.Mutex
	closed  bool
}

func newCore(config Config, store *admission.GatewayCheck, m *metrics, verify func(string) (view.Identity, error)) (*core, error) {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:])
	c := &core{store: store, metrics: m, timer: time.NewTimer(0), load: loadGauge{tickRate: config.World.TickRate, log: config.Log}}
	c.ranAt.Store(new(time.Now()))
	c.view = view.New(view.Config{
		World:    config.World,
		Name:     config.Relay.Name(),
		URL:      config.PublicURL,
		Rand:     rand.New(rand.NewChaCha8(seed)),
		Verify:   verify,
		Parallel: parallel.Processors{},
		Log:      config.Log,
		Trace:    traceCommands(config.Tracer),
	})
	c.link = relay.NewGatewayLink(config.Relay, func() (clients, groups int) {
		figures := c.figures()
		return figures.Clients, figures.Groups
	})
	if err := m.observe(c.figures); err != nil {
		c.link.Close()
		return nil, err
	}
	return c, nil
}

// lock returns the time to give the view.
func (c *core) lock() time.Time {
	c.mu.Lock()
	return time.Now()
}

// unlock sends on commands and replies. Building frames is left to run, so that no reader's stack grows.
func (c *core) unlock(now time.Time) { c.unlockAfter(now, (*view.Gateway).Pass) }

// unlockAfter performs the effects that flush returns. It writes to sockets only once the lock is free.
func (c *core) unlockAfter(now time.Time, flush func(*view.Gateway, time.Time) view.Effects) {
	if !c.closed {
		c.perform(now, flush(c.view, now))
	}
	unsent := c.unsent
	c.unsent = nil
	c.mu.Unlock()
	if unsent != nil {
		unsent.write()
	}
}

func (c *core) perform(now time.Time, effects view.Effects) {
	for _, topic := range effects.Unsubscribe {
		c.link.Unsubscribe(topic.Route, topic.Name)
	}
	for _, topic := range effects.Subscribe {
		c.link.Subscribe(topic.Route, topic.Name)
	}
	if len(effects.Send) > 0 {
		c.send(effects.Send)
	}
	// Waking early costs one cheap Flush, so the timer is never moved later.
	if at := effects.WakeAt; !at.IsZero() && (c.wakeAt.IsZero() || at.Before(c.wakeAt)) {
		c.wakeAt = at
		c.timer.Reset(at.Sub(now))
	}
}

// send may be called without the core locked.
func (c *core) send(envelopes []*nodepb.Envelope) {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.link.Send(envelopes)
}

func (c *core) linkReachable() bool {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.link.Reachable()
}

// writeLater has a socket flushed when the core, which must be locked, is unlocked.
func (c *core) writeLater(s *socket) {
	c.listing.Lock()
	defer c.listing.Unlock()
	b := c.batch()
	b.sockets = append(b.sockets, s)
}

// flushLater is writeLater for a datagram link.
func (c *core) flushLater(l *link) {
	c.listing.Lock()
	defer c.listing.Unlock()
	b := c.batch()
	b.links = append(b.links, l)
}

func (c *core) batch() *batch {
	if c.unsent == nil {
		c.unsent = batches.Get().(*batch)
	}
	return c.unsent
}

// run gives the view what comes from NATS, and wakes it when it is due. All rounds start here.
func (c *core) run(ctx context.Context) {
	housekeeping := time.NewTicker(housekeepingEvery)
	defer housekeeping.Stop()
	inbox := c.link.Inbox()
	var now time.Time
	receive := func(envelope *nodepb.Envelope) { c.view.Receive(now, envelope) }
	applyInbox := func() {
		for range min(len(inbox), messagesPerLock) {
			c.link.Decode(<-inbox, receive)
		}
	}
	for {
		select {
		case message := <-inbox:
			now = c.lock()
			c.link.Decode(message, receive)
			applyInbox()
			c.checkReachable(now)
		case <-c.timer.C:
			now = c.lock()
			c.wakeAt = time.Time{}
			// Deltas that have already arrived belong in this round of frames.
			applyInbox()
		case <-housekeeping.C:
			now = c.lock()
			c.checkReachable(now)
			c.watchLoad(now)
			c.ranAt.Store(new(now))
		case <-ctx.Done():
			return
		}
		c.unlockAfter(now, (*view.Gateway).Flush)
	}
}

func (c *core) checkReachable(now time.Time) {
	if reachable := c.linkReachable() && c.store.Err() == nil; reachable != c.reachable.Load() {
		c.reachable.Store(reachable)
		c.view.SetReachable(now, reachable)
	}
}

func (c *core) watchLoad(now time.Time) {
	stats := c.view.Stats()
	c.metrics.sampleDelay(stats)
	changed := c.load.observe(now, stats.Overruns)
	if changed {
		c.view.Shed(min(c.load.level, mostShed))
	}
	c.overloaded.Store(c.load.level > mostShed && stats.Clients >= fewClients)
}

func (c *core) ready() error {
	if err := c.link.Ready(); err != nil || c.reachable.Load() {
		return err
	}
	return errors.New("the gateway has not heard from a shard yet; start one with ambit shard")
}

func (c *core) figures() figures {
	c.mu.Lock()
	defer c.mu.Unlock()
	return figures{c.view.Stats(), c.load.level}
}

func (c *core) close() {
	c.mu.Lock()
	c.closed = true
	c.timer.Stop()
	c.mu.Unlock()
	c.link.Close()
}
