package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/relay"
)

func (p *program) nats() *cobra.Command {
	var config relay.ServerConfig
	cmd := &cobra.Command{
		Use:   "nats --data DIR",
		Short: "Run the NATS server that stores a cluster on one machine",
		Long: `Run the embedded NATS server alone, for shards and gateways to connect to. It syncs every write to DIR.

It asks for no password, so whoever reaches its address can read and change the world.`,
		Example: p.examples("nats --data ./data", "nats --data ./data --listen 127.0.0.1:5222"),
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if config.DataDir == "" {
				return usagef("say where to keep the world: pass --data DIR")
			}
			if config.Listen == "" {
				return usagef("--listen is empty; give a host and port, such as 127.0.0.1:4222")
			}
			config.Log = p.log
			server, err := relay.StartServer(config)
			if err != nil {
				return err
			}
			defer server.Close()
			if !server.Loopback() {
				p.log.Warn("anyone who can reach this address can read and change the world; beyond a trusted network, run nats-server with accounts", "address", server.URL())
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
