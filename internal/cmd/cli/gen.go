package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/cmd/gen"
)

func (p *program) gen() *cobra.Command {
	var goDir, tsDir string
	cmd := &cobra.Command{
		Use:     "gen WORLD",
		Short:   "Write typed code for a world",
		Long:    "Write " + gen.GoFile + " for game logic and Go clients, " + gen.TypeScriptFile + " for TypeScript clients, or both.",
		Example: p.examples("gen ./world --go ./world", "gen . --go world --ts web/src"),
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if goDir == "" && tsDir == "" {
				return usagef("there is nothing to write; pass --go, --ts or both, each with a folder")
			}
			w, err := p.loadWorld(args)
			if err != nil {
				return err
			}
			write := func(dir, name string, generate func() ([]byte, error)) error {
				if dir == "" {
					return nil
				}
				code, err := generate()
				if err != nil {
					return err
				}
				if err := os.MkdirAll(dir, 0o755); err != nil {
					return err
				}
				if err := os.WriteFile(filepath.Join(dir, name), code, 0o644); err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), "wrote", filepath.Join(dir, name))
				return nil
			}
			if err := write(goDir, gen.GoFile, func() ([]byte, error) { return gen.Go(w, gen.GoPackage(goDir)) }); err != nil {
				return err
			}
			return write(tsDir, gen.TypeScriptFile, func() ([]byte, error) { return gen.TypeScript(w) })
		},
	}
	cmd.Flags().StringVar(&goDir, "go", "", "`folder` of the Go package")
	cmd.Flags().StringVar(&tsDir, "ts", "", "`folder` for the TypeScript")
	return cmd
}
