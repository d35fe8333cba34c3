package cli

import (
	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/host/node"
)

func (p *program) shard() *cobra.Command {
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
		Example: p.examples("shard"+example+" --nats nats://127.0.0.1:4222", "shard"+example+" --nats nats://nats:4222 --gossip 10.0.0.5:7946"),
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
	server.add(flags, anyPort)
	addClusterFlags(flags, &cluster)
	addressVar(flags, &peering.Gossip, "gossip", anyPort, "address on which shards watch each other")
	addressVar(flags, &peering.RPC, "rpc", "", "address on which shards pass groups (default a free port on the host of --gossip)")
	flags.StringVar(&peering.Advertise, "advertise", "", "`host` by which other shards reach this one, if not that of --gossip")
	flags.StringSliceVar(&peering.Join, "join", nil, "gossip `addresses` of other shards; they also find each other through NATS")
	return cmd
}
