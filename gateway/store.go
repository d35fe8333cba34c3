package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ambit-net/ambit/internal/store/admission"
	"github.com/ambit-net/ambit/internal/store/journal"
)

// storeCheck keeps a gateway from serving a world that does not fit the stored one, and from showing what
// it has mirrored of a store that has since been replaced or gone back.
type storeCheck struct {
	// done closes when the store is open, or never will be.
	done chan struct{}

	mu    sync.Mutex
	store *journal.Store
	err   error
}

// open tries until done closes or ctx ends.
func (s *storeCheck) open(ctx context.Context, config Config) {
	const attemptTimeout = time.Minute
	for wait := 5 * time.Millisecond; ; wait = min(2*wait, 500*time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		store, err := admission.Gateway(attempt, config.Relay, config.World, config.Log)
		cancel()
		s.mu.Lock()
		s.store, s.err = store, err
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

// state is nil while the gateway may serve the store.
func (s *storeCheck) state() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.store != nil:
		return s.store.Unfit()
	case s.err != nil:
		return s.err
	default:
		return errUnchecked
	}
}

// close must follow the return of open.
func (s *storeCheck) close() {
	if s.store != nil {
		s.store.Close()
	}
}
