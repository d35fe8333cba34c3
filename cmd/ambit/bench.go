package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/cmd/bench"
	"github.com/ambit-net/ambit/internal/cmd/cli"
)

const (
	maxBenchClients  = 100_000
	maxBenchThings   = 1_000_000
	maxBenchGateways = 64
	benchServerName  = "bench-server"
)

func benchCommand(p *cli.Program) *cobra.Command {
	var (
		options         bench.Options
		clients, things int
		asJSON          bool
	)
	cmd := &cobra.Command{
		Use:   "bench WORKLOAD",
		Short: "Load a cluster with bots, and measure it",
		Long: `Load a cluster with bots. One bot in twenty runs the SDK, and a wrong replica fails the run.
Bots move to UDP unless you pass --transport websocket.

  arena     500 players at 20 Hz, about 100 in each view, among 5,000 still things
  plains    the same on 20 by 20 groups, about 11 in each view, for several gateways
  crowd     500 walkers who all see each other, at 10 Hz
  stadium   10,000 movers who all see each other by levels; 1,000 of them are connected
  managers  100 spectators of 256 busy things, beside 720 quiet ones held in several ways

With no --url it starts servers of its own, with storage on. With one, it runs the workload's players alone,
and signs their tokens with AMBIT_TOKEN_SECRET if that is set.`,
		Example:   p.Examples("bench arena", "bench plains --gateways 4", "bench arena --tls --transport websocket", "bench crowd --clients 200 --url ws://127.0.0.1:7700/ws --map meadow --type Player --json"),
		Args:      cli.Arguments(1, 1),
		ValidArgs: bench.Names,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.Workload, err = bench.Named(args[0], clients)
			if err != nil {
				return cli.Usagef("%v", err)
			}
			if cmd.Flags().Changed("things") {
				options.Workload.Things = things
			}
			if err := resolveBench(&options); err != nil {
				return err
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			progress := newProgress("measuring")
			options.Server = []string{self, benchServerName}
			options.Progress = progress.set
			report, err := bench.Run(cmd.Context(), options)
			_ = progress.Clear()
			if err != nil {
				return err
			}
			if asJSON {
				return cli.PrintJSON(cmd.OutOrStdout(), report)
			}
			return printBench(cmd.OutOrStdout(), report)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&clients, "clients", 0, "how many clients, if not the workload's usual number")
	flags.IntVar(&things, "things", 0, "how many still things, if not the workload's usual number")
	flags.DurationVar(&options.Duration, "duration", 10*time.Second, "how long to measure")
	addTargetFlags(flags, &options.Target)
	flags.IntVar(&options.Shards, "shards", 0, "run NATS, the gateway and this many shards as separate processes")
	flags.IntVar(&options.Gateways, "gateways", 1, "run NATS, the shards and this many gateways as separate processes")
	flags.BoolVar(&options.Unsteered, "unsteered", false, "leave each bot at the gateway that it dials, for comparison")
	flags.BoolVar(&options.TLS, "tls", false, "serve the WebSockets over TLS, with a certificate made for the run")
	flags.StringVar(&options.CPUs, "server-cpus", "", "pin the servers to this `list` of CPUs, by taskset")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func resolveBench(options *bench.Options) error {
	switch w := options.Workload; {
	case w.Clients < 2 || w.Clients > maxBenchClients:
		return cli.Usagef("--clients is %d; use 2 to %d", w.Clients, maxBenchClients)
	case w.Things < 0 || w.Things > maxBenchThings:
		return cli.Usagef("--things is %d; use 0 to %d", w.Things, maxBenchThings)
	case options.Duration <= 0:
		return cli.Usagef("--duration is %v; use one such as 10s", options.Duration)
	case options.Shards < 0 || options.Shards > cli.MaxLocalShards:
		return cli.Usagef("--shards is %d; use 1 to %d", options.Shards, cli.MaxLocalShards)
	case options.Gateways < 1 || options.Gateways > maxBenchGateways:
		return cli.Usagef("--gateways is %d; use 1 to %d", options.Gateways, maxBenchGateways)
	case options.URL != "" && options.Gateways > 1:
		return cli.Usagef("--gateways is for the servers that bench starts, so it takes no --url")
	case options.Unsteered && options.Gateways == 1:
		return cli.Usagef("--unsteered needs --gateways of 2 or more")
	case options.Shards > 1 && w.Extras > 0:
		return cli.Usagef("%s runs on one shard only", w.Name)
	case options.URL != "" && options.TLS:
		return cli.Usagef("--tls is for the servers that bench starts; with --url, give a wss:// URL")
	case options.URL != "" && w.Quiet != "":
		return cli.Usagef("%s needs a world of its own, so it takes no --url", w.Name)
	default:
		return resolveTarget(&options.Target)
	}
}

func benchServerCommand(p *cli.Program) *cobra.Command {
	return &cobra.Command{
		Use:     benchServerName,
		Short:   "Be the server of a benchmark",
		Example: p.Examples("bench arena"),
		Hidden:  true,
		Args:    cli.Arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return bench.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), p.Log)
		},
	}
}

func printBench(out io.Writer, r bench.Report) error {
	rows := [][]any{
		{"workload", r.Workload},
		{"clients", r.Clients},
		{"on datagrams", r.DatagramClients},
		{"updates", r.Updates},
		{"bytes per update", fmt.Sprintf("%.2f", r.BytesPerUpdate)},
		{"received per client", fmt.Sprintf("%.1f KB/s", r.ClientBytesPerSecond/1000)},
		{"tick rate held", r.TickRateHeld},
		{"bots kept up", fmt.Sprintf("%v (%.2f cores, %.1f%% of writes late)", r.BotsKeptUp, r.BotCPUCores, 100*r.LateWrites)},
		{"latency", r.Latency},
	}
	if r.CPUCores > 0 {
		rows = append(rows,
			[]any{"CPU per update", fmt.Sprintf("%.0f ns", r.CPUPerUpdate)},
			[]any{"CPU", fmt.Sprintf("%.3f cores", r.CPUCores)},
			[]any{"memory per client", fmt.Sprintf("%d KiB", r.RSSPerClient>>10)})
	}
	if r.SyncedWrites > 0 {
		rows = append(rows, []any{"synced writes per client", fmt.Sprintf("%.3f a second", r.SyncedWrites)})
	}
	for _, share := range r.Processes {
		rows = append(rows, []any{"share of " + share.Role, fmt.Sprintf("%.3f cores, %d KiB per client", share.CPUCores, share.RSSPerClient>>10)})
	}
	if g := r.Gateways; g != nil {
		rows = append(rows,
			[]any{"clients of each gateway", fmt.Sprint(g.Clients)},
			[]any{"groups that each follows", fmt.Sprintf("%v of %d; at most %.0f%%", g.FollowedGroups, g.ActiveGroups, 100*g.LargestShare)},
			[]any{"clients steered", g.Moves})
	}
	if g := r.Gateways; g != nil && len(g.Gaps) > 0 {
		gaps := fmt.Sprintf("%.0f ms at the median of %d, and %.0f ms at most", g.Gaps[len(g.Gaps)/2], len(g.Gaps), g.Gaps[len(g.Gaps)-1])
		rows = append(rows, []any{"gap in frames when steered", gaps})
	}
	for _, v := range r.Variants {
		rows = append(rows, []any{"quiet things: " + string(v.Quiet), fmt.Sprintf("%.4f cores; their latency %v", v.CPUCores, v.QuietLatency)})
	}
	return cli.PrintTable(out, rows)
}
