package node

import (
	"crypto/rand"
	"net"

	"github.com/ambit-net/ambit/internal/host/admin"
	"github.com/ambit-net/ambit/internal/host/inspector"
	"github.com/ambit-net/ambit/internal/process/address"
	"github.com/ambit-net/ambit/relay"
)

// StartEmbedded starts a whole cluster. With one shard, no listener and no admin address it opens no socket.
// Like StartShard and StartGateway, it returns before the node serves: call WaitReady.
func StartEmbedded(config Config, embedded Embedded, access Access) (*Node, error) {
	return start(config, func(n *Node, gen *generation) error {
		server, err := relay.StartServer(relay.ServerConfig{DataDir: embedded.DataDir, Log: n.config.Log})
		if err != nil {
			return err
		}
		n.cleanups.add(server.Close)
		n.relay.Server, n.relay.Secret = server, rand.Text()
		shards := max(embedded.Shards, 1)
		for range shards {
			var peering Peering
			if len(gen.shards) > 0 {
				peering.Join = []string{gen.shards[0].GossipAddr()}
			}
			if err := n.addShard(gen, peering, shards == 1 && !embedded.Reloadable); err != nil {
				return err
			}
		}
		for range max(embedded.Gateways, 1) {
			if err := n.listenAndAddGateway(gen, access); err != nil {
				return err
			}
		}
		return nil
	})
}

// StartShard starts one shard of a cluster. NATS need not be up yet.
func StartShard(config Config, cluster Cluster, peering Peering) (*Node, error) {
	return start(config, func(n *Node, gen *generation) error {
		if err := cluster.Check(); err != nil {
			return err
		}
		n.relay = cluster.Relay()
		return n.addShard(gen, peering, false)
	})
}

// StartGateway starts one gateway of a cluster. NATS need not be up yet.
func StartGateway(config Config, cluster Cluster, access Access) (*Node, error) {
	return start(config, func(n *Node, gen *generation) error {
		if err := cluster.Check(); err != nil {
			return err
		}
		n.relay = cluster.Relay()
		return n.listenAndAddGateway(gen, access)
	})
}

func (n *Node) listenAndAddGateway(gen *generation, access Access) (err error) {
	if err := access.Check(); err != nil {
		return err
	}
	var listener net.Listener
	n.access = access
	if access.Listen != "" {
		listener, err = address.Listen(access.Listen, "--listen")
		if err != nil {
			return err
		}
	}
	return n.addGateway(gen, listener)
}

func (n *Node) serveAdmin() (err error) {
	if n.config.Admin == "" {
		return nil
	}
	n.admin, err = admin.Start(admin.Config{
		Listen: n.config.Admin, Token: n.config.AdminToken, Dev: n.access.Dev, Inspector: inspector.New(n.Relay(), n.World),
		Ready: n.Ready, Metrics: n.telemetry.Metrics(), Relay: n.Relay(), Log: n.config.Log,
	})
	return err
}
