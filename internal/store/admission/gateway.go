package admission

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/ambit-net/ambit/internal/process/wait"
	"github.com/ambit-net/ambit/internal/store/journal"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/relay"
)

// GatewayCheck keeps a gateway from serving a world that does not fit the stored one, and from showing what
// it has mirrored of a store that has since been replaced or gone back. It is all that a gateway knows of the store.
type GatewayCheck struct {
	done chan struct{}

	mu    sync.Mutex
	store *journal.Store
	err   error
}

// NewGatewayCheck returns a check that fails until Run has opened the store.
func NewGatewayCheck() *GatewayCheck {
	return &GatewayCheck{done: make(chan struct{}), err: errors.New("the gateway has not read the stored world yet")}
}

// Run tries to open the store until that succeeds, is refused for good, or ctx ends.
func (c *GatewayCheck) Run(ctx context.Context, conn *relay.Conn, w *world.World, log *slog.Logger) {
	const attemptTimeout = time.Minute
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		store, err := open(attempt, conn, w, journal.Config{Log: log})
		cancel()
		c.mu.Lock()
		c.store, c.err = store, err
		c.mu.Unlock()
		if err == nil || errors.Is(err, journal.ErrRefused) {
			close(c.done)
			return
		}
		if !wait.For(ctx, pause) {
			return
		}
	}
}

// Done closes when the store is open, or never will be.
func (c *GatewayCheck) Done() <-chan struct{} { return c.done }

// Err is nil while the gateway may serve the store.
func (c *GatewayCheck) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.store != nil {
		return c.store.Unfit()
	}
	return c.err
}

// Close must follow the return of Run.
func (c *GatewayCheck) Close() {
	if c.store != nil {
		c.store.Close()
	}
}
