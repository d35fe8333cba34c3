// Package node puts shards, gateways, NATS and an admin address together into what one process runs.
// Package host and the commands are its two faces. It knows nothing of flags or printing.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/gateway"
	"github.com/ambit-net/ambit/internal/admin"
	"github.com/ambit-net/ambit/internal/telemetry"
	"github.com/ambit-net/ambit/relay"
	"github.com/ambit-net/ambit/shard"
)

// Node is the running parts of one process.
type Node struct {
	config    Config
	telemetry *telemetry.Telemetry
	// relay is the pattern of each part's connection.
	relay    relay.Config
	conns    []*relay.Conn
	shards   []*shard.Shard
	gateways []*gateway.Gateway
	admin    *admin.Server

	// closers run last first.
	closers  []func()
	draining atomic.Bool
	once     sync.Once
}

// start runs the steps that build a node, and undoes them if one fails.
func start(config Config, build func(*Node) error) (*Node, error) {
	if config.Log == nil {
		config.Log = slog.Default()
	}
	n := &Node{config: config, telemetry: telemetry.New(config.Log), relay: relay.Config{World: config.World.Name}}
	n.onClose(n.telemetry.Close)
	err := build(n)
	if err == nil {
		err = n.serveAdmin()
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func (n *Node) onClose(closer func()) { n.closers = append(n.closers, closer) }

// Shards returns the node's shards.
func (n *Node) Shards() []*shard.Shard { return n.shards }

// Gateways returns the node's gateways.
func (n *Node) Gateways() []*gateway.Gateway { return n.gateways }

// Relay returns one of the node's connections, for asking the whole cluster.
func (n *Node) Relay() *relay.Conn { return n.conns[0] }

// URL returns where clients connect, or nothing.
func (n *Node) URL() string {
	if len(n.gateways) == 0 {
		return ""
	}
	return n.gateways[0].URL()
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
	for _, s := range n.shards {
		if err := s.Ready(); err != nil {
			return err
		}
	}
	for _, g := range n.gateways {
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
	for _, s := range n.shards {
		if err := s.WaitReady(ctx); err != nil {
			return err
		}
	}
	for _, g := range n.gateways {
		if err := g.WaitChecked(ctx); err != nil {
			return err
		}
	}
	patience := time.Now().Add(time.Second)
	poll := time.NewTicker(2 * time.Millisecond)
	defer poll.Stop()
	for n.Ready() != nil || !n.shardsHaveMet() {
		if len(n.shards) == 0 && time.Now().After(patience) {
			n.config.Log.Warn("the gateway cannot welcome clients yet", "cause", n.Ready())
			break
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (n *Node) shardsHaveMet() bool {
	return !slices.ContainsFunc(n.shards, func(s *shard.Shard) bool { return s.Members() < len(n.shards) })
}

// Drain sends clients away, moves or stores every group, and closes the node.
func (n *Node) Drain(ctx context.Context) error {
	defer n.Close()
	if n.draining.Swap(true) {
		return nil
	}
	var parts sync.WaitGroup
	for _, g := range n.gateways {
		parts.Go(func() { g.Drain(ctx) })
	}
	parts.Wait()
	failures := make([]error, len(n.shards))
	for i, s := range n.shards {
		parts.Go(func() { failures[i] = s.Drain(ctx) })
	}
	parts.Wait()
	return errors.Join(failures...)
}

// Close stops the node at once, as a crash would.
func (n *Node) Close() {
	n.draining.Store(true)
	n.once.Do(func() {
		for _, closer := range slices.Backward(n.closers) {
			closer()
		}
	})
}
