package bench

import (
	"context"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/ambit-net/ambit/client"
)

const (
	// fullEvery is the share of bots that run the SDK.
	fullEvery = 20
	yawField  = "yaw"
	// trailLength is how many writes back a position can be told from its time.
	trailLength = 128
)

type footprint struct {
	at  client.Point
	due time.Time
}

// trail is a bot's latest positions, and when each was first due.
type trail struct {
	mu     sync.Mutex
	prints [trailLength]footprint
	count  int
}

func near(a, b client.Point, precision float64) bool {
	return math.Abs(a[0]-b[0]) <= precision*0.501 && math.Abs(a[1]-b[1]) <= precision*0.501 && math.Abs(a[2]-b[2]) <= precision*0.501
}

func (t *trail) note(at client.Point, due time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count == 0 || t.prints[(t.count-1)%trailLength].at != at {
		t.prints[t.count%trailLength] = footprint{at, due}
		t.count++
	}
}

func (t *trail) last() client.Point {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.prints[(t.count-1)%trailLength].at
}

// dueAt returns when the latest visit to a position began, or the oldest time it has if that is longer ago.
func (t *trail) dueAt(at client.Point, precision float64) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	oldest := max(0, t.count-trailLength)
	i := t.count - 1
	for i > oldest && !near(t.prints[i%trailLength].at, at, precision) {
		i--
	}
	for i > oldest && near(t.prints[(i-1)%trailLength].at, at, precision) {
		i--
	}
	return t.prints[i%trailLength].due
}

// fullBot runs the SDK. Such bots count updates and delays for all, and their replicas are checked.
type fullBot struct {
	*client.Client
	run   *run
	id    client.ID
	trail *trail
}

func (r *run) dial(ctx context.Context, user string, role client.Role, via *http.Client) (*client.Client, error) {
	token, err := r.token(user, role)
	if err != nil {
		return nil, err
	}
	return client.Dial(ctx, r.URL, client.Options{User: user, Role: role, Token: token, HTTPClient: via})
}

func (r *run) joinFull(ctx context.Context, number int, at [3]float64) (Bot, error) {
	user, role := r.userOf(number)
	c, err := r.dial(ctx, user, role, &http.Client{Transport: &http.Transport{DialContext: r.sample.DialContext}})
	if err != nil {
		return nil, err
	}
	b := &fullBot{Client: c, run: r, trail: r.trails[number]}
	c.Listen(client.Listener{
		Move: b.moved, Change: b.changed,
		Refused:      func(err error) { r.refusal.Store(err.Error()) },
		Disconnected: func(client.Disconnection) { r.sample.Broken.Add(1) },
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
		b.run.enrol(uint64(b.id), b.trail)
	}
	if _, err := b.Do(ctx, view); err != nil {
		return err
	}
	return b.WaitSynced(ctx)
}

// moved times the foreground alone, since the other levels are slow on purpose.
func (b *fullBot) moved(e client.Entity, _ client.Motion) {
	r := b.run
	if !r.measuring.Load() {
		return
	}
	r.updates.Add(1)
	if trail := r.trailOf[uint64(e.ID())]; trail != nil && e.Level() == client.Foreground {
		r.delays.Add(time.Since(trail.dueAt(e.At(), e.Precision())))
	}
}

func (b *fullBot) changed(e client.Entity, field string, value client.Value) {
	r := b.run
	if field != "stamp" || !r.spectators() || !r.measuring.Load() {
		return
	}
	r.updates.Add(1)
	if delay := sinceStamp(value.Int()); e.Type() == "Quiet" {
		r.quietDelays.Add(delay)
	} else {
		r.delays.Add(delay)
	}
}

// Write implements Bot.
func (b *fullBot) Write(walker *Walker, due time.Time) {
	b.trail.note(walker.At, due)
	// A move that fails here leaves the world unlike the trail, which the check finds.
	if b.run.hasYaw {
		_ = b.Move(b.id, walker.At, client.Number{Field: yawField, Value: walker.Yaw})
	} else {
		_ = b.Move(b.id, walker.At)
	}
}
