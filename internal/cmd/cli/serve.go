package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/world"
)

// serverFlags are those of dev, shard and gateway alike.
type serverFlags struct {
	config       node.Config
	drainTimeout time.Duration
}

func (f *serverFlags) add(flags *pflag.FlagSet, admin string) {
	addressVar(flags, &f.config.Admin, "admin", admin, "address for probes, metrics, status, explain and the inspector")
	flags.StringVar(&f.config.AdminToken, "admin-token", "", "`token` that guards the admin address; outside dev, the inspector, explain and profiles need one")
	flags.DurationVar(&f.drainTimeout, "drain-timeout", 25*time.Second, "how long to drain after SIGTERM before giving up")
}

// worldArgument is the form of the WORLD of shard and gateway, which a game's binary has built in.
func (p *Program) worldArgument() (use, example string, args cobra.PositionalArgs) {
	if p.isGame() {
		return "[WORLD]", "", Arguments(0, 1)
	}
	return "WORLD", " ./world", Arguments(1, 1)
}

// LoadWorld loads the folder that is the first argument, or else the built-in world, and gives it the logic.
func (p *Program) LoadWorld(args []string) (w *world.World, err error) {
	switch {
	case len(args) > 0:
		w, err = world.LoadDir(args[0])
	case p.World != nil:
		w, err = world.Load(p.World)
	default:
		return nil, Usagef("this program has no world built in; name a world's folder")
	}
	if err != nil {
		return nil, FileError(err)
	}
	return w, w.SetLogic(p.Logic)
}

// serve runs a node until a signal comes, and then drains it.
func (p *Program) serve(cmd *cobra.Command, args []string, flags *serverFlags, start func(node.Config) (*node.Node, error)) error {
	w, err := p.LoadWorld(args)
	if err != nil {
		return err
	}
	return p.serveWorld(cmd, w, flags, start, func(ctx context.Context, n *node.Node) error {
		fmt.Fprintln(cmd.OutOrStdout(), readyLine(n))
		<-ctx.Done()
		return nil
	})
}

// serveWorld starts a node, and calls whileServing once the node serves. If that ends by a signal, the node is drained.
func (p *Program) serveWorld(
	cmd *cobra.Command, w *world.World, flags *serverFlags,
	start func(node.Config) (*node.Node, error), whileServing func(context.Context, *node.Node) error,
) error {
	config := flags.config
	if err := config.Check(); err != nil {
		return usageError{err}
	}
	config.World, config.Log = w, p.Log
	n, err := start(config)
	if err != nil {
		return err
	}
	defer n.Close()

	ctx := cmd.Context()
	err = p.WaitReady(ctx, n)
	if err == nil {
		err = whileServing(ctx, n)
	}
	if ctx.Err() == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), flags.drainTimeout)
	defer cancel()
	return n.Drain(ctx)
}

// WaitReady waits until the node serves, and logs what the node lacks whenever that changes.
func (p *Program) WaitReady(ctx context.Context, n *node.Node) error {
	done := make(chan error, 1)
	go func() { done <- n.WaitReady(ctx) }()
	for said := ""; ; {
		select {
		case err := <-done:
			return err
		case <-time.After(1500 * time.Millisecond):
			if why := n.Ready(); why != nil && why.Error() != said {
				said = why.Error()
				p.Log.Warn("not serving yet", "cause", said)
			}
		}
	}
}

func readyLine(n *node.Node) string {
	line := "ready url=" + n.URL()
	if n.URL() == "" {
		line = "ready gossip=" + n.Shards()[0].GossipAddr()
	}
	return line + " admin=" + n.AdminURL()
}
