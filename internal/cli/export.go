package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/archive"
	"github.com/ambit-net/ambit/internal/journal"
	"github.com/ambit-net/ambit/internal/world"
)

func (p *program) export() *cobra.Command {
	var from storeFlags
	cmd := &cobra.Command{
		Use:   "export [WORLD] (--nats URL | --data DIR)",
		Short: "Write a stored world to standard output, as JSON lines",
		Long: `Write a stored world to standard output, as JSON lines. WORLD is needed only if the store holds several.

With the shards stopped the export is exact. While they run it has every entity once, each as it was at
some moment of the export.`,
		Example: p.examples("export --data ./data > world.jsonl", "export ./world --nats nats://127.0.0.1:4222 | gzip > world.jsonl.gz"),
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := from.choose(); err != nil {
				return err
			}
			var w *world.World
			if len(args) > 0 || p.game {
				if w, err = p.loadWorld(args); err != nil {
					return err
				}
			}
			// Opening a folder would make a store in it.
			if _, err := os.Stat(filepath.Join(from.data, "jetstream")); from.data != "" && err != nil {
				return fmt.Errorf("%s holds no stored world; name the folder that dev was given as --data", from.data)
			}
			s, err := from.open(p.log)
			if err != nil {
				return err
			}
			defer s.close()
			name, err := s.worldName(cmd.Context(), w)
			if err != nil {
				return err
			}
			conn, err := s.connect(cmd.Context(), name)
			if err != nil {
				return err
			}
			entities, err := archive.ExportFrom(cmd.Context(), conn, name, w, cmd.OutOrStdout())
			if err == nil {
				p.log.Info("exported", "world", name, "entities", entities)
			}
			return err
		},
	}
	from.add(cmd.Flags())
	return cmd
}

// worldName is that of the given world, or else of the only one that is stored.
func (s *store) worldName(ctx context.Context, w *world.World) (string, error) {
	if w != nil {
		return w.Name, nil
	}
	conn, err := s.connect(ctx, "any")
	if err != nil {
		return "", err
	}
	names, err := journal.Worlds(ctx, conn)
	switch {
	case err != nil:
		return "", err
	case len(names) == 0:
		return "", errors.New("the store holds no world; check that --nats or --data is what the shards were given")
	case len(names) > 1:
		return "", usagef("the store holds the worlds %s; name the folder of one as WORLD", strings.Join(names, ", "))
	default:
		return names[0], nil
	}
}
