package cli

import (
	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/host/admin"
)

func (p *program) status() *cobra.Command {
	var (
		client admin.Client
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show what each node of a cluster holds",
		Example: p.examples("status", "status --admin 10.0.0.5:7701 --json"),
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := client.Status(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), status)
			}
			rows := [][]any{{"SHARD", "GROUPS", "ENTITIES"}}
			for _, shard := range status.Shards {
				rows = append(rows, []any{shard.Name, shard.Groups, shard.Entities})
			}
			rows = append(rows, nil, []any{"GATEWAY", "CLIENTS"})
			for _, gateway := range status.Gateways {
				rows = append(rows, []any{gateway.Name, gateway.Clients})
			}
			return printTable(cmd.OutOrStdout(), rows)
		},
	}
	addAdminClientFlags(cmd.Flags(), &client)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
