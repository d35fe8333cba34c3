package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/cmd/cli"
	"github.com/ambit-net/ambit/internal/cmd/recording"
	"github.com/ambit-net/ambit/internal/cmd/replay"
	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/world"
)

// replayShards is enough that most hand-overs go from one shard to another.
const replayShards = 3

func replayCommand(p *cli.Program) *cobra.Command {
	var (
		options replay.Options
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "replay TRACE.csv",
		Short: "Play a recording through real clients, and check what they saw",
		Long: `Connect one client for each recorded entity, and judge what they receive against the recording.
The trace has the columns t, id, x and y, and perhaps z and yaw.

With no --url it starts a cluster of its own. With one, it signs tokens with AMBIT_TOKEN_SECRET if that is set.`,
		Example: p.Examples("replay match.csv --speed 8", "replay match.csv --url ws://127.0.0.1:7700/ws --map meadow --type Player --json"),
		Args:    cli.Arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if !(options.Speed > 0) || math.IsInf(options.Speed, 0) {
				return cli.Usagef("--speed is %v; use a number above 0", options.Speed)
			}
			if err := resolveTarget(&options.Target); err != nil {
				return err
			}
			options.Recording, err = readRecording(args[0])
			if err != nil {
				return err
			}
			progress := newProgress("replaying")
			options.Progress = progress.set
			report, err := runReplay(cmd.Context(), p, options)
			_ = progress.Clear()
			if err != nil {
				return err
			}
			if err := printReplay(cmd.OutOrStdout(), report, asJSON); err != nil {
				return err
			}
			return report.Err()
		},
	}
	flags := cmd.Flags()
	addTargetFlags(flags, &options.Target)
	flags.Float64Var(&options.Speed, "speed", 1, "how many times faster than recorded")
	flags.BoolVar(&options.AcrossCorner, "loop", false, "lay the recording across the corner of a looping map")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func readRecording(path string) (*recording.Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	read, err := recording.Read(path, file)
	if err != nil {
		return nil, cli.FileError(err)
	}
	return read, nil
}

// runReplay starts a cluster in this process unless the options name one.
func runReplay(ctx context.Context, p *cli.Program, options replay.Options) (replay.Report, error) {
	if options.URL != "" {
		return replay.Run(ctx, options)
	}
	files := replay.World(options.Recording)
	if options.AcrossCorner {
		files = replay.LoopingWorld(options.Recording)
	}
	w, err := world.Load(files)
	if err != nil {
		return replay.Report{}, err
	}
	n, err := node.StartEmbedded(node.Config{World: w, Log: p.Log}, node.Embedded{Shards: replayShards}, node.Access{Listen: node.AnyPort, Dev: true})
	if err != nil {
		return replay.Report{}, err
	}
	defer n.Close()
	if err := p.WaitReady(ctx, n); err != nil {
		return replay.Report{}, err
	}
	options.URL = n.URL()
	return replay.Run(ctx, options)
}

func printReplay(out io.Writer, r replay.Report, asJSON bool) error {
	if asJSON {
		return cli.PrintJSON(out, r)
	}
	return cli.PrintTable(out, [][]any{
		{"entities", r.Entities},
		{"samples", r.Samples},
		{"hand-overs", r.HandOvers},
		{"updates", r.Updates},
		{"seam crossings", r.SeamCrossings},
		{"bytes per update", fmt.Sprintf("%.2f", r.BytesPerUpdate)},
		{"largest error", fmt.Sprintf("%.4f m", r.MaxError)},
		{"missing", r.Missing},
		{"duplicated", r.Duplicated},
		{"wrong", r.Wrong},
		{"teleports", r.Teleports},
		{"latency", r.Latency},
	})
}
