package node

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"net"

	"github.com/ambit-net/ambit/gateway"
	"github.com/ambit-net/ambit/internal/gateway/token"
	"github.com/ambit-net/ambit/internal/host/admin"
	"github.com/ambit-net/ambit/internal/host/inspector"
	"github.com/ambit-net/ambit/internal/process/address"
	"github.com/ambit-net/ambit/relay"
	"github.com/ambit-net/ambit/shard"
)

// StartEmbedded starts a whole cluster. With one shard, no listener and no admin address it opens no socket.
// Like the other two it returns before the node serves: call WaitReady.
func StartEmbedded(config Config, embedded Embedded, access Access) (*Node, error) {
	return start(config, func(n *Node, c *crew) error {
		server, err := relay.StartServer(relay.ServerConfig{DataDir: embedded.DataDir, Log: n.config.Log})
		if err != nil {
			return err
		}
		n.onClose(server.Close)
		n.relay.Server, n.relay.Secret = server, rand.Text()
		shards := max(embedded.Shards, 1)
		for range shards {
			var peering Peering
			if len(c.shards) > 0 {
				peering.Join = []string{c.shards[0].GossipAddr()}
			}
			if err := n.addShard(c, peering, shards == 1 && !embedded.Reloadable); err != nil {
				return err
			}
		}
		for range max(embedded.Gateways, 1) {
			if err := n.listenAndAddGateway(c, access); err != nil {
				return err
			}
		}
		return nil
	})
}

// StartShard starts one shard of a cluster. NATS need not be up yet.
func StartShard(config Config, cluster Cluster, peering Peering) (*Node, error) {
	return start(config, func(n *Node, c *crew) error {
		if err := cluster.Check(); err != nil {
			return err
		}
		n.relay = cluster.Relay()
		return n.addShard(c, peering, false)
	})
}

// StartGateway starts one gateway of a cluster. NATS need not be up yet.
func StartGateway(config Config, cluster Cluster, access Access) (*Node, error) {
	return start(config, func(n *Node, c *crew) error {
		if err := cluster.Check(); err != nil {
			return err
		}
		n.relay = cluster.Relay()
		return n.listenAndAddGateway(c, access)
	})
}

// Check says what a node would lack.
func (c Cluster) Check() error {
	switch {
	case c.NATS == "":
		return errors.New("a node needs NATS; pass --nats, as in --nats nats://127.0.0.1:4222, or use the dev command, which has its own")
	case c.Secret == "":
		return errors.New("a node needs the cluster's secret; set AMBIT_CLUSTER_SECRET to the same random text on every shard and gateway")
	}
	return token.CheckSecret("AMBIT_CLUSTER_SECRET", c.Secret)
}

// Check says why no client could log in, or why anyone could.
func (a Access) Check() error {
	if !a.takesTokens() && (a.Listen == "" || a.Dev) {
		return nil
	}
	return a.tokens(nil).Check()
}

func (a Access) takesTokens() bool { return a.TokenSecret != "" || a.JWKS != "" }

func (a Access) tokens(log *slog.Logger) token.Config {
	return token.Config{Secret: a.TokenSecret, JWKS: a.JWKS, JWKSPlainHTTP: a.JWKSPlainHTTP, Issuer: a.Issuer, Audience: a.Audience, Log: log}
}

// Check says why the admin address would be unsafe, if it would.
func (c Config) Check() error { return token.CheckSecret("AMBIT_ADMIN_TOKEN", c.AdminToken) }

// Relay returns the settings for connecting to the cluster's NATS.
func (c Cluster) Relay() relay.Config {
	return relay.Config{URL: c.NATS, Secret: c.Secret, Credentials: c.NATSCredentials, TLSCA: c.NATSCA, TLSCert: c.NATSCert, TLSKey: c.NATSKey}
}

func (n *Node) addShard(c *crew, peering Peering, standalone bool) error {
	p, err := n.newPart(c, "shard")
	if err != nil {
		return err
	}
	c.shardParts = append(c.shardParts, p)
	s, err := shard.Start(shard.Config{
		World: c.world, Relay: p.conn, Standalone: standalone,
		Gossip: peering.Gossip, RPC: peering.RPC, Advertise: peering.Advertise, Join: peering.Join,
		Memory: n.memory.Pressure, Log: p.log, Meter: p.Meter, Tracer: p.Tracer,
	})
	if err != nil {
		return err
	}
	c.shards = append(c.shards, s)
	return nil
}

func (n *Node) listenAndAddGateway(c *crew, access Access) (err error) {
	if err := access.Check(); err != nil {
		return err
	}
	var listener net.Listener
	if n.access = access; access.Listen != "" {
		if listener, err = address.Listen(access.Listen, "--listen"); err != nil {
			return err
		}
	}
	return n.addGateway(c, listener)
}

func (n *Node) addGateway(c *crew, listener net.Listener) error {
	c.listeners = append(c.listeners, listener)
	p, err := n.newPart(c, "gateway")
	if err != nil {
		return err
	}
	c.gatewayParts = append(c.gatewayParts, p)
	access := n.access
	config := gateway.Config{
		World: withOwnMaps(c.world), Relay: p.conn, Listener: listener,
		TLS: access.TLS, Origins: access.Origins, Dev: access.Dev,
		Delay: access.Delay, Jitter: access.Jitter, Handler: access.Handler,
		Memory: n.gatewayPressure(len(c.shards) > 0), Log: p.log, Meter: p.Meter, Tracer: p.Tracer,
	}
	if access.takesTokens() {
		config.Tokens, err = token.NewVerifier(access.tokens(p.log))
		if err != nil {
			return err
		}
		p.onClose(config.Tokens.Close)
	}
	g, err := gateway.Start(config)
	if err != nil {
		return err
	}
	admin.AnswerExplain(p.conn, g.Explain)
	inspector.Answer(p.conn, g)
	c.gateways = append(c.gateways, g)
	return nil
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
