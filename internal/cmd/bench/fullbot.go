package bench

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// fullEvery makes one bot in so many a full bot.
const fullEvery = 20

// fullBot runs the SDK. Such bots count updates and delays for all, and their replicas are checked.
type fullBot struct {
	*client.Client
	run     *run
	id      client.ID
	history *history
	// backgroundMoves counts those in the measured time.
	backgroundMoves atomic.Int64
	clock           frameClock
}

func (r *run) joinFull(ctx context.Context, number int, at [3]float64) (Bot, error) {
	user, role := r.userOf(number)
	target := r.Target
	target.URL = r.urlFor(number)
	c, err := target.Dial(ctx, user, role, &r.fullMeter)
	if err != nil {
		return nil, err
	}
	b := &fullBot{Client: c, run: r, history: newHistory(at)}
	c.Listen(client.Listener{
		Move: b.moved, Change: b.changed,
		Gateway: func(string) {
			b.clock.note(time.Now())
			r.noteMove(b.clock.gap())
		},
		Refused:      func(err error) { r.refusal.Store(err.Error()) },
		Disconnected: func(client.Disconnection) { r.fullMeter.Broken.Add(1) },
	})
	if err := b.enter(ctx, at); err != nil {
		c.Close()
		return nil, err
	}
	r.full[number/fullEvery] = b
	return b, nil
}

func (b *fullBot) enter(ctx context.Context, at client.Point) error {
	view := client.View{Map: b.run.Map, At: at}
	if !b.run.spectators() {
		reply, err := b.Do(ctx, client.Spawn{Type: b.run.Type, Map: b.run.Map, At: at})
		if err != nil {
			return err
		}
		b.id, view = reply.ID, client.View{Follow: reply.ID}
		b.run.register(b.id, b.history)
	}
	if _, err := b.Do(ctx, view); err != nil {
		return err
	}
	return b.WaitSynced(ctx)
}

// moved times the foreground alone, since the other levels are slow on purpose.
func (b *fullBot) moved(e client.Entity, _ client.Motion) {
	r := b.run
	if r.Gateways > 1 {
		b.clock.note(time.Now())
	}
	if !r.measuring.Load() {
		return
	}
	r.updates.Add(1)
	if e.Level() == client.Background {
		b.backgroundMoves.Add(1)
	}
	if history := r.historyOf[e.ID()]; history != nil && e.Level() == client.Foreground {
		r.latency.Add(time.Since(history.dueAt(history.imageOf(e, b.Client), e.Precision())))
	}
}

// shedLoad reports whether the gateway slowed the background down, as one does that is overloaded. Such a gateway
// may still send every frame.
func (r *run) shedLoad(seconds float64) bool {
	// Walkers move nine tenths of the time, so the usual figure is 1.8 Hz, and shedding at least halves that.
	const leastRate = 1.5
	var moves, entities int64
	for _, b := range r.full {
		moves += b.backgroundMoves.Load()
		for _, e := range b.Entities() {
			if e.Level() == client.Background {
				entities++
			}
		}
	}
	return r.ownWorld && float64(moves) < leastRate*seconds*float64(entities)
}

// changed counts the updates of the workload managers, whose things write the time into a field.
func (b *fullBot) changed(e client.Entity, field string, value client.Value) {
	r := b.run
	if field != "stamp" || !r.spectators() || !r.measuring.Load() {
		return
	}
	r.updates.Add(1)
	if delay := sinceStamp(value.Int()); e.Type() == "Quiet" {
		r.quietLatency.Add(delay)
	} else {
		r.latency.Add(delay)
	}
}

// Write implements Bot.
func (b *fullBot) Write(walker *Walker, due time.Time) {
	b.history.note(walker.At, due)
	// A move that fails here leaves the world unlike the history, which the check finds.
	_ = bots.Move(b.Client, b.id, walker.At, walker.Yaw, b.run.hasYaw)
}

// nearShare is half a step of a position's precision, and a little for the rounding of floats.
const nearShare = 0.501

// historyLength is how many writes back a received position can be matched with its time.
const historyLength = 128

type position struct {
	at  client.Point
	due time.Time
}

// history is a bot's latest positions, and when each was first due. It lets a viewer tell how late a position is.
type history struct {
	mu    sync.Mutex
	ring  [historyLength]position
	count int
}

func newHistory(at client.Point) *history {
	return &history{ring: [historyLength]position{{at, time.Now()}}, count: 1}
}

func (h *history) note(at client.Point, due time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ring[(h.count-1)%historyLength].at != at {
		h.ring[h.count%historyLength] = position{at, due}
		h.count++
	}
}

func (h *history) last() client.Point {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ring[(h.count-1)%historyLength].at
}

// imageOf returns a position that a client has of the bot, as the bot wrote it. An operator's map may loop.
func (h *history) imageOf(e client.Entity, c *client.Client) client.Point {
	geometry := schema.Looping(c.Coordinates().Loop(e.Map()))
	return geometry.Nearest(e.MapAt(), h.last())
}

// dueAt returns when the latest visit to a position began, or the oldest time in the ring if the visit is older.
func (h *history) dueAt(at client.Point, precision float64) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	oldest := max(0, h.count-historyLength)
	i := h.count - 1
	for i > oldest && !bots.Near(h.ring[i%historyLength].at, at, precision*nearShare) {
		i--
	}
	for i > oldest && bots.Near(h.ring[(i-1)%historyLength].at, at, precision*nearShare) {
		i--
	}
	return h.ring[i%historyLength].due
}
