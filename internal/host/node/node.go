// Package node puts shards, gateways, NATS and an admin address together into what one process runs.
// Package host and the commands both start nodes through it. It knows nothing of flags or printing.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/gateway"
	"github.com/ambit-net/ambit/internal/host/admin"
	"github.com/ambit-net/ambit/internal/host/telemetry"
	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/relay"
	"github.com/ambit-net/ambit/shard"
)

// Node is the running parts of one process.
type Node struct {
	config    Config
	telemetry *telemetry.Telemetry
	memory    memory.Gauge
	// relay is what every connection to NATS is configured from.
	relay relay.Config
	// firstConn serves the admin address. So it stays open when a reload replaces its shard or gateway.
	firstConn *relay.Conn
	admin     *admin.Server
	// access is kept for the gateways of a reload.
	access  Access
	current atomic.Pointer[lineup]

	// cleanups run once the shards and gateways have closed.
	cleanups cleanups
	draining atomic.Bool
	once     sync.Once
}

// start runs the steps that build a node, and undoes them if one fails.
func start(config Config, build func(*Node, *lineup) error) (*Node, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	if config.Log == nil {
		config.Log = slog.Default()
	}
	n := &Node{config: config, telemetry: telemetry.New(config.Log)}
	n.cleanups.add(n.telemetry.Close)
	n.watchMemory()
	first := &lineup{world: config.World}
	n.current.Store(first)
	err := build(n, first)
	if err == nil {
		err = n.serveAdmin()
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func (n *Node) Shards() []*shard.Shard { return n.current.Load().shards }

func (n *Node) Gateways() []*gateway.Gateway { return n.current.Load().gateways }

// Relay returns one of the node's connections, for asking the whole cluster.
func (n *Node) Relay() *relay.Conn { return n.firstConn }

// World returns the world that the node now serves.
func (n *Node) World() *world.World { return n.current.Load().world }

// LocalClient reaches the node's first gateway in memory, at gateway.LocalURL, before and after a reload.
func (n *Node) LocalClient() *http.Client { return &http.Client{Transport: localTransport{n}} }

type localTransport struct{ node *Node }

func (t localTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.node.Gateways()[0].LocalClient().Transport.RoundTrip(request)
}

// URL returns where clients connect, or nothing.
func (n *Node) URL() string {
	if len(n.Gateways()) == 0 {
		return ""
	}
	return n.Gateways()[0].URL()
}

// AdminURL returns the admin address, or nothing.
func (n *Node) AdminURL() string {
	if n.admin == nil {
		return ""
	}
	return n.admin.URL()
}

// Ready says why some part does not serve, if one does not.
func (n *Node) Ready() error {
	if n.draining.Load() {
		return errors.New("the node is shutting down")
	}
	for _, s := range n.Shards() {
		if err := s.Ready(); err != nil {
			return err
		}
	}
	for _, g := range n.Gateways() {
		if err := g.Ready(); err != nil {
			return err
		}
	}
	return nil
}

// WaitReady waits until the node serves. A gateway on its own does not wait long for a shard, since
// whoever starts it may be about to start one.
func (n *Node) WaitReady(ctx context.Context) error {
	err := n.waitReady(ctx)
	if why := n.Ready(); err != nil && ctx.Err() != nil && why != nil {
		return fmt.Errorf("%w: %w", ctx.Err(), why)
	}
	return err
}

func (n *Node) waitReady(ctx context.Context) error {
	for _, s := range n.Shards() {
		if err := s.WaitReady(ctx); err != nil {
			return err
		}
	}
	for _, g := range n.Gateways() {
		if err := g.WaitChecked(ctx); err != nil {
			return err
		}
	}
	if len(n.Shards()) > 0 {
		return WaitUntil(ctx, func() bool { return n.Ready() == nil && haveMet(n.Shards()) })
	}
	giveUp := time.Now().Add(time.Second)
	err := WaitUntil(ctx, func() bool { return n.Ready() == nil || time.Now().After(giveUp) })
	if why := n.Ready(); err == nil && why != nil {
		n.config.Log.Warn("the gateway cannot welcome clients yet", "cause", why)
	}
	return err
}

// WaitUntil polls a condition until it holds or the context ends.
func WaitUntil(ctx context.Context, holds func() bool) error {
	for !holds() {
		select {
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// haveMet reports whether each shard knows of all the others.
func haveMet(shards []*shard.Shard) bool {
	return !slices.ContainsFunc(shards, func(s *shard.Shard) bool { return s.Members() < len(shards) })
}

// Drain sends clients away, moves or stores every group, and closes the node.
func (n *Node) Drain(ctx context.Context) error {
	defer n.Close()
	if n.draining.Swap(true) {
		return nil
	}
	drainGateways(ctx, n.Gateways())
	return drainShards(ctx, n.Shards())
}

func drainGateways(ctx context.Context, gateways []*gateway.Gateway) {
	var all sync.WaitGroup
	for _, g := range gateways {
		all.Go(func() { g.Drain(ctx) })
	}
	all.Wait()
}

func drainShards(ctx context.Context, shards []*shard.Shard) error {
	var all sync.WaitGroup
	failures := make([]error, len(shards))
	for i, s := range shards {
		all.Go(func() { failures[i] = s.Drain(ctx) })
	}
	all.Wait()
	return errors.Join(failures...)
}

// Close stops the node at once, as a crash would.
func (n *Node) Close() {
	n.draining.Store(true)
	n.once.Do(func() {
		if n.admin != nil {
			n.admin.Close()
		}
		last := n.current.Load()
		last.gatewayCleanups.run()
		last.shardCleanups.run()
		n.cleanups.run()
	})
}
