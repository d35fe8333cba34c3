package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/host/admin"
)

func (p *program) explain() *cobra.Command {
	var (
		client admin.Client
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:     "explain USER ENTITY",
		Short:   "Say why a user sees an entity at its level, or not at all",
		Long:    "Say why a connected user sees an entity at its level, or not at all. ENTITY is an id or a name.",
		Example: p.examples("explain ada north_gate", "explain ada 00000000000004d2 --json"),
		Args:    arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			explanation, err := client.Explain(cmd.Context(), args[0], args[1])
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			switch {
			case asJSON:
				return printJSON(out, explanation)
			case explanation.Seen:
				fmt.Fprintf(out, "%s sees %s in the %s: %s\n", args[0], args[1], explanation.Level, explanation.Reason)
			default:
				fmt.Fprintf(out, "%s does not see %s: %s\n", args[0], args[1], explanation.Reason)
			}
			return nil
		},
	}
	addAdminClientFlags(cmd.Flags(), &client)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
