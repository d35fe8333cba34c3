package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/cmd/gen"
)

func (p *program) init() *cobra.Command {
	var checkout string
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Start a game",
		Long: `Write a small game into a new or empty folder: a world, its typed code, a predicted player, a server and a test.

The game's go.mod requires this binary's version if that was published, and otherwise points at a clone of Ambit.`,
		Example: p.examples("init mygame", "init mygame --sdk ~/src/ambit"),
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			sdk, err := gen.FindSDK(checkout)
			if err != nil {
				return err
			}
			if err := gen.Starter(args[0], sdk); err != nil {
				return err
			}
			origin, first := "Its go.mod replaces Ambit with the clone in "+sdk.Dir, ""
			if sdk.Dir == "" {
				origin, first = "It requires Ambit "+sdk.Version, "  go mod tidy\n"
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote a game in %s. %s.\nIn that folder, run:\n%s  go test ./...\n  go run . dev\n", args[0], origin, first)
			return nil
		},
	}
	cmd.Flags().StringVar(&checkout, "sdk", "", "`folder` of a clone of Ambit; by default the one that this binary was built from")
	return cmd
}
