package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/relay"
)

func (p *Program) shard() *cobra.Command {
	var (
		server  serverFlags
		cluster node.Cluster
		peering node.Peering
	)
	use, example, check := p.worldArgument()
	cmd := &cobra.Command{
		Use:   "shard " + use + " --nats URL",
		Short: "Run one shard, which holds a share of the world",
		Long: `Run one shard. It needs AMBIT_CLUSTER_SECRET, the same on every shard and gateway.

It waits for NATS if that is not up yet. SIGTERM moves its groups to the other shards before it exits.`,
		Example: p.Examples("shard"+example+" --nats nats://127.0.0.1:4222", "shard"+example+" --nats nats://nats:4222 --gossip 10.0.0.5:7946"),
		Args:    check,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cluster.Check(); err != nil {
				return usageError{err}
			}
			return p.serve(cmd, args, &server, func(config node.Config) (*node.Node, error) {
				return node.StartShard(config, cluster, peering)
			})
		},
	}
	flags := cmd.Flags()
	server.add(flags, node.AnyPort)
	addClusterFlags(flags, &cluster)
	addressVar(flags, &peering.Gossip, "gossip", node.AnyPort, "address on which shards watch each other")
	addressVar(flags, &peering.RPC, "rpc", "", "address on which shards pass groups (default a free port on the host of --gossip)")
	flags.StringVar(&peering.Advertise, "advertise", "", "`host` by which other shards reach this one, if not that of --gossip")
	flags.StringSliceVar(&peering.Join, "join", nil, "gossip `addresses` of other shards; they also find each other through NATS")
	return cmd
}

func (p *Program) gateway() *cobra.Command {
	var (
		server  serverFlags
		cluster node.Cluster
		clients accessFlags
	)
	use, example, check := p.worldArgument()
	cmd := &cobra.Command{
		Use:   "gateway " + use + " --nats URL",
		Short: "Run one gateway, which holds clients",
		Long: `Run one gateway. It needs AMBIT_CLUSTER_SECRET, and AMBIT_TOKEN_SECRET or --jwks to check tokens.

It waits for NATS if that is not up yet. SIGTERM tells its clients to connect again before it exits.`,
		Example: p.Examples("gateway"+example+" --nats nats://127.0.0.1:4222",
			"gateway"+example+" --nats nats://nats:4222 --listen 0.0.0.0:443 --tls-cert cert.pem --tls-key key.pem"),
		Args: check,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cluster.Check(); err != nil {
				return usageError{err}
			}
			access, err := clients.resolve()
			if err != nil {
				return err
			}
			return p.serve(cmd, args, &server, func(config node.Config) (*node.Node, error) {
				node.KeepHeapSmall()
				return node.StartGateway(config, cluster, access)
			})
		},
	}
	server.add(cmd.Flags(), node.AnyPort)
	addClusterFlags(cmd.Flags(), &cluster)
	clients.add(cmd.Flags())
	return cmd
}

func (p *Program) nats() *cobra.Command {
	var config relay.ServerConfig
	cmd := &cobra.Command{
		Use:   "nats --data DIR",
		Short: "Run the NATS server that stores a cluster on one machine",
		Long: `Run the embedded NATS server alone, for shards and gateways to connect to. It syncs every write to DIR.

It asks for no password, so whoever reaches its address can read and change the world.`,
		Example: p.Examples("nats --data ./data", "nats --data ./data --listen 127.0.0.1:5222"),
		Args:    Arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if config.DataDir == "" {
				return Usagef("say where to keep the world: pass --data DIR")
			}
			if config.Listen == "" {
				return Usagef("--listen is empty; give a host and port, such as 127.0.0.1:4222")
			}
			config.Log = p.Log
			server, err := relay.StartServer(config)
			if err != nil {
				return err
			}
			defer server.Close()
			if !server.Loopback() {
				p.Log.Warn("anyone who can reach this address can read and change the world; beyond a trusted network, run nats-server with accounts", "address", server.URL())
			}
			fmt.Fprintln(cmd.OutOrStdout(), "ready nats="+server.URL())
			<-cmd.Context().Done()
			return nil
		},
	}
	cmd.Flags().StringVar(&config.DataDir, "data", "", "`folder` that keeps the world")
	addressVar(cmd.Flags(), &config.Listen, "listen", "127.0.0.1:4222", "address for shards and gateways")
	return cmd
}
