// Package gateway holds clients' WebSockets, checks their tokens and drives the core that works out
// what each viewer gets. It reaches shards through relay alone.
//
// It is a part for package host, which is what games use. Its API carries no compatibility promise.
package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambit-net/ambit/internal/gateway/inspect"
	"github.com/ambit-net/ambit/internal/gateway/token"
	"github.com/ambit-net/ambit/internal/process/address"
	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/relay"
)

// Config describes a gateway.
type Config struct {
	World *world.World
	// Relay gives the gateway its name. Close it after the gateway.
	Relay *relay.Conn
	// Listener, which the gateway takes over, is nil if all clients are local.
	Listener net.Listener
	TLS      *tls.Config
	// Origins lists the pages that may connect. Without Dev, an empty list allows all.
	Origins []string
	// Tokens is nil if none are taken.
	Tokens *token.Verifier
	// Dev lets anyone in as any user and role, as local clients always are.
	Dev bool
	// Delay is added to each round trip, and so is a random part of Jitter.
	Delay, Jitter time.Duration
	// Handler, if set, gets every path but /ws.
	Handler http.Handler
	// Memory, if set, says when to take no more clients, and when to send some away.
	Memory memory.Source

	Log    *slog.Logger
	Meter  metric.MeterProvider
	Tracer trace.TracerProvider
}

// Gateway is a running gateway.
type Gateway struct {
	config  Config
	core    *core
	guard   guard
	lobby   *lobby
	http    *http.Server
	local   *localListener
	store   *storeCheck
	metrics *metrics

	// ctx ends when the gateway closes.
	ctx      context.Context
	cancel   context.CancelFunc
	routines sync.WaitGroup
	draining atomic.Bool
	// deaf means that a listener was closed under the gateway.
	deaf atomic.Bool
	once sync.Once
	// admitted counts the peers that have logged in.
	admitted  atomic.Int64
	gatherers gatherers

	mu sync.Mutex
	// peers is nil once the gateway has closed.
	peers map[*peer]struct{}
}

// Start serves at once, even while NATS is down. Clients are welcomed when a shard can be reached.
func Start(config Config) (*Gateway, error) {
	if config.Log == nil {
		config.Log = slog.Default()
	}
	g := &Gateway{config: config, lobby: newLobby(config.World.Limits.ConnectionsLoggingIn), local: newLocalListener(), peers: map[*peer]struct{}{}}
	var err error
	if g.guard, err = newGuard(config); err != nil {
		return nil, err
	}
	if g.metrics, err = newMetrics(config.Meter); err != nil {
		return nil, err
	}
	g.store = &storeCheck{done: make(chan struct{})}
	if g.core, err = newCore(config, g.store, g.metrics, g.verifyRenewal); err != nil {
		return nil, err
	}
	g.http = g.newHTTPServer()
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.routines.Go(func() {
		g.store.open(g.ctx, config)
		g.core.refresh()
	})
	g.routines.Go(func() { g.core.run(g.ctx) })
	g.routines.Go(g.sweep)
	g.routines.Go(func() { g.serve(g.local) })
	g.routines.Go(g.keepLeases)
	if listener := config.Listener; listener != nil {
		if config.Dev && !g.guard.loopback {
			config.Log.Warn("ANYONE WHO CAN REACH THIS ADDRESS CAN LOG IN AS ANY USER, WITH ANY ROLE; beyond a trusted network, run a gateway with tokens",
				"address", listener.Addr().String())
		}
		listener = address.Persistent(listener, config.Log, func() { g.metrics.refused(causeAccept) })
		if config.TLS != nil {
			listener = tls.NewListener(listener, config.TLS)
		}
		g.routines.Go(func() { g.serve(listener) })
	}
	return g, nil
}

// URL returns where a client on this machine connects, or nothing if there is no listener.
func (g *Gateway) URL() string {
	switch {
	case g.config.Listener == nil:
		return ""
	case g.config.TLS != nil:
		return "wss://" + address.Dialable(g.config.Listener) + socketPath
	default:
		return "ws://" + address.Dialable(g.config.Listener) + socketPath
	}
}

// WaitChecked waits until the gateway has reached NATS and compared its world with the stored one.
// An error other than ctx's is lasting.
func (g *Gateway) WaitChecked(ctx context.Context) error {
	select {
	case <-g.store.done:
		return g.store.state()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Ready says why the gateway would not welcome a client now, if it would not. Being full or
// overloaded does not count, since a balancer would then heap the load on the others all at once.
func (g *Gateway) Ready() error {
	if g.draining.Load() {
		return errors.New("the gateway is shutting down")
	}
	if g.deaf.Load() {
		return errors.New("the gateway's listener has been closed; restart it")
	}
	if err := g.config.Relay.Ready(); err != nil {
		return err
	}
	if err := g.store.state(); err != nil {
		return err
	}
	if err := g.core.ready(); err != nil {
		return err
	}
	if g.config.Tokens != nil && !g.config.Dev {
		return g.config.Tokens.Ready()
	}
	return nil
}

// Explain says why a user sees an entity at its level, or not at all. It reports false if the user is not here.
func (g *Gateway) Explain(user, entity string) (inspect.Explanation, bool) {
	return g.core.explain(user, entity)
}

// Drain tells clients to go elsewhere, a few at a time so that the other gateways are not stormed,
// and then closes the gateway.
func (g *Gateway) Drain(ctx context.Context) {
	const (
		batch   = 10
		step    = 5 * time.Millisecond
		longest = 2 * time.Second
	)
	defer g.Close()
	g.draining.Store(true)
	_ = g.http.Close()
	peers := g.allPeers()
	perStep := max(batch, len(peers)/int(longest/step)+1)
	for i, p := range peers {
		if i > 0 && i%perStep == 0 {
			pause(ctx, step)
		}
		p.dismiss(clientpb.Reason_REASON_SHUTDOWN, shuttingDown)
	}
	for _, p := range peers {
		select {
		case <-p.gone:
		case <-ctx.Done():
		}
	}
}

// Close cuts every connection without a word.
func (g *Gateway) Close() {
	g.once.Do(func() {
		g.draining.Store(true)
		g.cancel()
		_ = g.http.Close()
		g.mu.Lock()
		peers := g.peers
		g.peers = nil
		g.mu.Unlock()
		for p := range peers {
			p.socket.cut()
		}
		for p := range peers {
			<-p.gone
		}
		g.routines.Wait()
		g.store.close()
		g.core.close()
	})
}

func (g *Gateway) allPeers() []*peer {
	g.mu.Lock()
	defer g.mu.Unlock()
	peers := make([]*peer, 0, len(g.peers))
	for p := range g.peers {
		peers = append(peers, p)
	}
	return peers
}

// sweep does for every connection the upkeep that is not worth a timer each.
func (g *Gateway) sweep() {
	for pause(g.ctx, time.Second) {
		for _, p := range g.allPeers() {
			p.socket.tidy()
		}
		g.shedClients()
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
