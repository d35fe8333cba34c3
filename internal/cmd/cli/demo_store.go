package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/store/journal"
	"github.com/ambit-net/ambit/internal/world"
)

// serveWorld is serveNode, and allows for a store that the demo made before its meadow looped. A loop cannot be added to
// a stored map, and whoever runs the demo has not asked for one. So such a store is served with the flat meadow that it has.
func (p *Program) serveWorld(
	cmd *cobra.Command, w *world.World, flags *serverFlags,
	start func(node.Config) (*node.Node, error), whileServing func(context.Context, *node.Node) error,
) error {
	refusal := p.serveNode(cmd, w, flags, start, whileServing)
	if !errors.Is(refusal, journal.ErrRefused) || p.Demo == nil {
		return refusal
	}
	files, isDemo := p.Demo.Flatten(p.worldFiles(cmd.Flags().Args()))
	if !isDemo {
		return refusal
	}
	flat, err := world.Load(files)
	if err == nil {
		err = flat.SetLogic(p.Logic)
	}
	if err != nil {
		return refusal
	}
	err = p.serveNode(cmd, flat, flags, start, func(ctx context.Context, n *node.Node) error {
		p.Log.Warn("the demo's meadow is stored flat, and stays so; export the store and import it into a fresh one, and the meadow loops")
		return whileServing(ctx, n)
	})
	if errors.Is(err, journal.ErrRefused) {
		return refusal
	}
	return err
}

// worldFiles returns the files that LoadWorld has loaded.
func (p *Program) worldFiles(args []string) fs.FS {
	if len(args) > 0 {
		return os.DirFS(args[0])
	}
	return p.World
}
