package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ambit-net/ambit/internal/journal"
)

// storeCheck keeps a gateway from serving a world that does not fit the stored one.
type storeCheck struct {
	// done closes when the check has passed, or failed for good.
	done chan struct{}

	mu     sync.Mutex
	passed bool
	err    error
}

func (s *storeCheck) run(ctx context.Context, config Config) {
	const attemptTimeout = 10 * time.Second
	for wait := 5 * time.Millisecond; ; wait = min(2*wait, 500*time.Millisecond) {
		err := config.Relay.Ready()
		if err == nil {
			attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
			var store *journal.Store
			store, err = journal.Open(attempt, config.Relay, journal.Config{World: config.World.Name, Joins: config.World.Joins, Log: config.Log})
			if err == nil {
				store.Close()
			}
			cancel()
		}
		s.mu.Lock()
		s.passed, s.err = err == nil, err
		s.mu.Unlock()
		if err == nil || errors.Is(err, journal.ErrRefused) {
			close(s.done)
			return
		}
		if !pause(ctx, wait) {
			return
		}
	}
}

var errUnchecked = errors.New("the gateway has not read the stored world yet")

// state is nil once the check has passed.
func (s *storeCheck) state() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.passed && s.err == nil {
		return errUnchecked
	}
	return s.err
}
