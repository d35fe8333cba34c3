// Package host runs a world inside a game's own program.
//
// [Start] runs a whole cluster in the process, which is what these three modes are:
//
//   - standalone: no [Access.Listen], so no socket is opened, and the player joins by [Host.Dial];
//   - listen: the same with [Access.Listen], so that others can join;
//   - dedicated: [Access.Listen] and no local player.
//
// [StartShard] and [StartGateway] run one node of a cluster of many processes, and [Main] gives a
// program the commands that do all this from flags.
package host

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/gateway"
	"github.com/ambit-net/ambit/internal/cmd/cli"
	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// Host is a running cluster, shard or gateway.
type Host struct {
	node *node.Node
}

// Start runs NATS, shards and a gateway in this process, and returns when they serve.
// The context bounds only the start.
func Start(ctx context.Context, config Config, options Options) (*Host, error) {
	access, err := config.withPage(options.Access)
	if err != nil {
		return nil, err
	}
	return start(ctx, config, func(c node.Config) (*node.Node, error) {
		return node.StartEmbedded(c, node.Embedded{DataDir: options.DataDir, Shards: options.Shards}, access)
	})
}

// StartShard runs one shard, and returns when it serves. It waits for NATS for as long as the context allows.
func StartShard(ctx context.Context, config Config, cluster Cluster, peering Peering) (*Host, error) {
	return start(ctx, config, func(c node.Config) (*node.Node, error) {
		return node.StartShard(c, node.Cluster(cluster), node.Peering(peering))
	})
}

// StartGateway runs one gateway. It waits for NATS for as long as the context allows, but not for a shard.
func StartGateway(ctx context.Context, config Config, cluster Cluster, access Access) (*Host, error) {
	served, err := config.withPage(access)
	if err != nil {
		return nil, err
	}
	return start(ctx, config, func(c node.Config) (*node.Node, error) {
		return node.StartGateway(c, node.Cluster(cluster), served)
	})
}

func start(ctx context.Context, config Config, begin func(node.Config) (*node.Node, error)) (*Host, error) {
	if config.World == nil {
		return nil, errors.New("there is no world to host; set Config.World, as to os.DirFS(folder)")
	}
	w, err := world.Load(config.World)
	if err != nil {
		return nil, err
	}
	if err := w.SetLogic((*logic.Declarations)(config.Logic)); err != nil {
		return nil, err
	}
	n, err := begin(node.Config{World: w, Admin: config.Admin, AdminToken: config.AdminToken, Log: config.Log})
	if err != nil {
		return nil, err
	}
	if err := n.WaitReady(ctx); err != nil {
		n.Close()
		return nil, err
	}
	return &Host{n}, nil
}

// Main is the whole main function of a game's server. It runs the dev, shard or gateway command, or
// one that talks to them, as the process's arguments say, and then exits.
// Flags take the place of the config's Admin, AdminToken and Log.
func Main(config Config) {
	name := filepath.Base(os.Args[0])
	program := &cli.Program{Name: name, Summary: "The servers of " + name, World: config.World, Logic: (*logic.Declarations)(config.Logic)}
	program.Page = config.pageHandler()
	os.Exit(program.Run())
}

// URL returns where remote clients connect, or nothing if they cannot.
func (h *Host) URL() string { return h.node.URL() }

// DatagramAddresses returns where UDP and WebTransport are served, or nothing for one that is not.
func (h *Host) DatagramAddresses() (udp, webTransport string) { return h.node.DatagramAddresses() }

// AdminURL returns the admin address, or nothing if there is none.
func (h *Host) AdminURL() string { return h.node.AdminURL() }

// Ready says why the host does not serve, or returns nil.
func (h *Host) Ready() error { return h.node.Ready() }

// NewClient returns a client that reaches this host in memory and has not connected yet.
// It needs no token, only a User, and sees just what a remote client would.
func (h *Host) NewClient(options client.Options) (*client.Client, error) {
	gateways := h.node.Gateways()
	if len(gateways) == 0 {
		return nil, errors.New("a shard takes no clients; connect to a gateway")
	}
	options.HTTPClient = gateways[0].LocalClient()
	options.Dialer, options.Fallbacks = nil, nil
	return client.New(gateway.LocalURL, options)
}

// Dial is NewClient and then Connect.
func (h *Host) Dial(ctx context.Context, options client.Options) (*client.Client, error) {
	c, err := h.NewClient(options)
	if err != nil {
		return nil, err
	}
	if err := c.Connect(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// Shutdown tells clients to go, moves or stores every group, and stops the host.
func (h *Host) Shutdown(ctx context.Context) error { return h.node.Drain(ctx) }

// Close stops the host at once. Acknowledged writes are safe, but the last second of movement may
// be lost. It does nothing after Shutdown.
func (h *Host) Close() { h.node.Close() }
