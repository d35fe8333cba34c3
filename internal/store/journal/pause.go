package journal

import (
	"context"
	"sync"
	"time"

	"github.com/ambit-net/ambit/internal/process/wait"
)

// An export asks the shards to hold their appends while it notes where the streams end, and to trim nothing
// while it reads. It checks for itself that they did, so a request that is lost or ignored costs only time.
const (
	askHold    = "hold"
	askRelease = "release"
	askKeep    = "keep"

	// holdLimit ends a hold whose release does not come.
	holdLimit = 500 * time.Millisecond
	// keepLimit is how long one request keeps journals from being trimmed, and keepInterval how often it is renewed.
	keepLimit    = 3 * time.Second
	keepInterval = 200 * time.Millisecond
)

// pause is what exports have asked of a node.
type pause struct {
	mu sync.Mutex
	// released closes when the current hold ends. It is nil if there is none.
	released  chan struct{}
	holdUntil time.Time
	keepUntil time.Time
}

func (s *Store) exportSubject() string { return s.prefix + "export" }

func (s *Store) listenForExports() (stop func()) {
	// An export may be under way, whose next request has yet to come.
	s.pause.keepUntil = time.Now().Add(2 * keepInterval)
	return s.conn.Subscribe(s.exportSubject(), func(request []byte) { s.pause.hear(string(request)) })
}

func (p *pause) hear(request string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.keepUntil = time.Now().Add(keepLimit)
	switch {
	case request == askHold:
		p.holdUntil = time.Now().Add(holdLimit)
		if p.released == nil {
			p.released = make(chan struct{})
		}
	case request == askRelease && p.released != nil:
		close(p.released)
		p.released = nil
	}
}

func (p *pause) waitToAppend(ctx context.Context) {
	p.mu.Lock()
	released, until := p.released, p.holdUntil
	p.mu.Unlock()
	if released == nil {
		return
	}
	select {
	case <-released:
	case <-time.After(time.Until(until)):
	case <-ctx.Done():
	}
}

func (p *pause) waitToTrim(ctx context.Context) {
	for {
		p.mu.Lock()
		left := time.Until(p.keepUntil)
		p.mu.Unlock()
		if left <= 0 || !wait.For(ctx, left) {
			return
		}
	}
}
