package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/cmd/recording"
	"github.com/ambit-net/ambit/internal/cmd/replay"
	"github.com/ambit-net/ambit/internal/gateway/token"
	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/world"
)

// replayShards is enough that most hand-overs go from one shard to another.
const replayShards = 3

func (p *program) replay() *cobra.Command {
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
		Example: p.examples("replay match.csv --speed 8", "replay match.csv --url ws://127.0.0.1:7700/ws --map meadow --type Player --json"),
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := checkReplay(options); err != nil {
				return err
			}
			if options.Recording, err = readTrace(args[0]); err != nil {
				return err
			}
			progress := newProgress("replaying")
			options.Progress = progress.set
			report, err := p.runReplay(cmd.Context(), options)
			progress.clear()
			if err != nil {
				return err
			}
			if err := printReport(cmd.OutOrStdout(), report, asJSON); err != nil {
				return err
			}
			return report.Err()
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.URL, "url", "", "a gateway's `URL`")
	flags.StringVar(&options.Map, "map", "", "the `map` to play on, with --url")
	flags.StringVar(&options.Type, "type", "", "a `type` that players may spawn and move, with --url")
	flags.Float64Var(&options.Speed, "speed", 1, "how many times faster than recorded")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func checkReplay(options replay.Options) error {
	if !(options.Speed > 0) || math.IsInf(options.Speed, 0) {
		return usagef("--speed is %v; use a number above 0", options.Speed)
	}
	return checkTarget(options.URL, options.Map, options.Type)
}

// checkTarget checks the flags that say where bots play.
func checkTarget(url, mapName, typeName string) error {
	switch {
	case url == "" && mapName == "" && typeName == "":
		return nil
	case url == "" || mapName == "" || typeName == "":
		return usagef("--url, --map and --type go together; pass all three, or none for a cluster of its own")
	default:
		return checkGatewayURL(url)
	}
}

func readTrace(path string) (*recording.Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	t, err := recording.Read(path, file)
	if err != nil {
		return nil, fileError{err}
	}
	return t, nil
}

func (p *program) runReplay(ctx context.Context, options replay.Options) (replay.Report, error) {
	if options.URL != "" {
		options.Token = signer(options.Map)
		return replay.Run(ctx, options)
	}
	w, err := world.Load(replay.World(options.Recording))
	if err != nil {
		return replay.Report{}, err
	}
	n, err := node.StartEmbedded(node.Config{World: w, Log: p.log}, node.Embedded{Shards: replayShards}, node.Access{Listen: anyPort, Dev: true})
	if err != nil {
		return replay.Report{}, err
	}
	defer n.Close()
	if err := p.waitReady(ctx, n); err != nil {
		return replay.Report{}, err
	}
	options.URL = n.URL()
	return replay.Run(ctx, options)
}

// signer returns a function that signs tokens with AMBIT_TOKEN_SECRET, or nil if that is not set.
func signer(onMap string) func(user, role string) (string, error) {
	secret := tokenSecret()
	if secret == "" {
		return nil
	}
	return func(user, role string) (string, error) {
		claims := token.Claims{User: user, Maps: []string{onMap}, Expires: time.Now().Add(24 * time.Hour), Issuer: os.Getenv("AMBIT_ISSUER")}
		if audience := os.Getenv("AMBIT_AUDIENCE"); audience != "" {
			claims.Audience = []string{audience}
		}
		var err error
		if claims.Role, err = token.ParseRole(role); err != nil {
			return "", err
		}
		return token.Sign(secret, claims)
	}
}

func printReport(out io.Writer, r replay.Report, asJSON bool) error {
	if asJSON {
		return printJSON(out, r)
	}
	return printTable(out, [][]any{
		{"entities", r.Entities},
		{"samples", r.Samples},
		{"hand-overs", r.HandOvers},
		{"updates", r.Updates},
		{"bytes per update", fmt.Sprintf("%.2f", r.BytesPerUpdate)},
		{"largest error", fmt.Sprintf("%.4f m", r.MaxError)},
		{"missing", r.Missing},
		{"duplicated", r.Duplicated},
		{"wrong", r.Wrong},
		{"latency", r.Latency},
	})
}
