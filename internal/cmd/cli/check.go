package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/world"
)

func (p *program) check() *cobra.Command {
	var against string
	cmd := &cobra.Command{
		Use:     "check WORLD",
		Short:   "Check a world, or that it may replace another",
		Long:    "Report every mistake in a world, each with its file, its line and a remedy.",
		Example: p.examples("check ./world", "check ./world --against ./released-world"),
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			w, err := p.loadWorld(args)
			if err != nil {
				return err
			}
			verdict := ""
			if against != "" {
				old, err := world.LoadDir(against)
				if err != nil {
					return fmt.Errorf("the old world, %s, does not load:\n%w", against, err)
				}
				if err := w.Fits(old.Fingerprint()); err != nil {
					return fmt.Errorf("%s cannot replace %s:\n%w", args[0], against, err)
				}
				verdict = "; it may replace " + against
			}
			placed := 0
			for _, m := range w.Maps {
				placed += len(m.Placed)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "ok: %s has %s, %s and %s%s\n", w.Name,
				count(len(w.Schema.Types), "type", "types"), count(len(w.Maps), "map", "maps"), count(placed, "placed entity", "placed entities"), verdict)
			return nil
		},
	}
	cmd.Flags().StringVar(&against, "against", "", "`folder` of the world that is running now")
	return cmd
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
