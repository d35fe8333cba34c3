package cli

import (
	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/node"
)

const maxDevShards = 64

func (p *program) dev() *cobra.Command {
	var (
		server   serverFlags
		clients  = accessFlags{access: node.Access{Dev: true}}
		embedded node.Embedded
	)
	cmd := &cobra.Command{
		Use:   "dev [WORLD]",
		Short: "Run a whole cluster in one process",
		Long: `Run NATS, shards and a gateway in one process. With no WORLD folder it serves the built-in world.

Anyone who reaches it may log in as any user and role. Tokens work too if AMBIT_TOKEN_SECRET is set.`,
		Example: p.examples("dev", "dev ./world --data ./data --shards 3", "dev ./world --delay 150ms --jitter 30ms"),
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			access, err := clients.resolve()
			switch {
			case err != nil:
				return err
			case embedded.Shards < 1 || embedded.Shards > maxDevShards:
				return usagef("--shards is %d; use 1 to %d", embedded.Shards, maxDevShards)
			case access.Delay < 0 || access.Jitter < 0:
				return usagef("--delay and --jitter cannot be negative")
			}
			return p.serve(cmd, args, &server, func(config node.Config) (*node.Node, error) {
				return node.StartEmbedded(config, embedded, access)
			})
		},
	}
	flags := cmd.Flags()
	server.add(flags, defaultAdmin)
	clients.add(flags)
	flags.StringVar(&embedded.DataDir, "data", "", "`folder` that keeps the world; without it nothing is kept")
	flags.IntVar(&embedded.Shards, "shards", 1, "how many shards to run")
	flags.DurationVar(&clients.access.Delay, "delay", 0, "add this to every client's round trip")
	flags.DurationVar(&clients.access.Jitter, "jitter", 0, "add up to this much more, at random")
	return cmd
}
