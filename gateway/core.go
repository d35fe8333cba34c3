package gateway

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/inspect"
	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

const (
	upkeepEvery = 250 * time.Millisecond
	// inboxRun bounds the messages from NATS that are applied in one turn.
	inboxRun = 64
)

// core lets one goroutine at a time into the view and the link to NATS. Whoever has something for
// the view takes a turn, from enter to leave, so no message is handed between goroutines.
type core struct {
	store   *storeCheck
	metrics *metrics
	writers *writers
	// reachable and overloaded are for those who must not wait for a turn.
	reachable  atomic.Bool
	overloaded atomic.Bool
	// ranAt is when run last did its upkeep.
	ranAt atomic.Pointer[time.Time]
	// sending guards the link's idea of the shards, so that leases can be renewed outside a turn.
	sending sync.Mutex

	mu    sync.Mutex
	view  *view.Gateway
	link  *relay.GatewayLink
	load  loadGauge
	timer *time.Timer
	// wakeAt is when the timer fires, or zero if it is not running.
	wakeAt time.Time
	// unsent holds the sockets that the view has sent to in this turn.
	unsent *batch
	closed bool
}

func newCore(config Config, store *storeCheck, m *metrics, verify func(string) (view.Identity, error)) (*core, error) {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:])
	c := &core{store: store, metrics: m, timer: time.NewTimer(0), load: loadGauge{tickRate: config.World.TickRate, log: config.Log}}
	c.ranAt.Store(new(time.Now()))
	c.view = view.New(view.Config{
		World:  config.World,
		Name:   config.Relay.Name(),
		Rand:   rand.New(rand.NewChaCha8(seed)),
		Verify: verify,
		Log:    config.Log,
		Trace:  traceCommands(config.Tracer),
	})
	c.link = relay.NewGatewayLink(config.Relay, c.countClients)
	if err := m.observe(c.figures); err != nil {
		c.link.Close()
		return nil, err
	}
	c.writers = newWriters()
	return c, nil
}

func (c *core) enter() time.Time {
	c.mu.Lock()
	return time.Now()
}

// leave passes on what the turn has brought. Frames are left to run, so that no reader's stack grows.
func (c *core) leave(now time.Time) { c.leaveAfter(now, (*view.Gateway).Pass) }

// leaveAfter ends the turn, and only then writes to sockets.
func (c *core) leaveAfter(now time.Time, flush func(*view.Gateway, time.Time) view.Effects) {
	if !c.closed {
		c.carryOut(now, flush(c.view, now))
	}
	unsent := c.unsent
	c.unsent = nil
	c.mu.Unlock()
	if unsent != nil {
		c.writers.write(unsent)
	}
}

func (c *core) carryOut(now time.Time, effects view.Effects) {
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

// send needs no turn.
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

// writeLater is called during a turn.
func (c *core) writeLater(s *socket) {
	if c.unsent == nil {
		c.unsent = newBatch()
	}
	c.unsent.sockets = append(c.unsent.sockets, s)
}

// run gives turns to NATS and to the clock.
func (c *core) run(ctx context.Context) {
	upkeep := time.NewTicker(upkeepEvery)
	defer upkeep.Stop()
	inbox := c.link.Inbox()
	var now time.Time
	receive := func(envelope *nodepb.Envelope) { c.view.Receive(now, envelope) }
	applyInbox := func() {
		for range min(len(inbox), inboxRun) {
			c.link.Decode(<-inbox, receive)
		}
	}
	for {
		select {
		case message := <-inbox:
			now = c.enter()
			c.link.Decode(message, receive)
			applyInbox()
			c.checkReachable(now)
		case <-c.timer.C:
			now = c.enter()
			c.wakeAt = time.Time{}
			// Deltas that have already arrived belong in this round of frames.
			applyInbox()
		case <-upkeep.C:
			now = c.enter()
			c.checkReachable(now)
			c.watchLoad(now)
			c.ranAt.Store(new(now))
		case <-ctx.Done():
			return
		}
		c.leaveAfter(now, (*view.Gateway).Flush)
	}
}

func (c *core) refresh() {
	now := c.enter()
	c.checkReachable(now)
	c.leave(now)
}

func (c *core) checkReachable(now time.Time) {
	if reachable := c.linkReachable() && c.store.state() == nil; reachable != c.reachable.Load() {
		c.reachable.Store(reachable)
		c.view.SetReachable(now, reachable)
	}
}

func (c *core) watchLoad(now time.Time) {
	stats := c.view.Stats()
	c.metrics.sampleDelay(stats)
	if c.load.observe(now, stats.Overruns) {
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

func (c *core) explain(user, entity string) (inspect.Explanation, bool) {
	now := c.enter()
	defer c.leave(now)
	return c.view.Inspector(now).Explain(user, entity)
}

func (c *core) countClients() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.view.Stats().Clients
}

func (c *core) figures(read func(stats view.Stats, loadLevel int)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	read(c.view.Stats(), c.load.level)
}

func (c *core) close() {
	c.mu.Lock()
	c.closed = true
	c.timer.Stop()
	c.mu.Unlock()
	c.link.Close()
	c.writers.stop()
}
