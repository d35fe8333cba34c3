package cli

import (
	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/host/node"
)

func (p *program) gateway() *cobra.Command {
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
		Example: p.examples("gateway"+example+" --nats nats://127.0.0.1:4222",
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
	server.add(cmd.Flags(), anyPort)
	addClusterFlags(cmd.Flags(), &cluster)
	clients.add(cmd.Flags())
	return cmd
}
