// Sizing runs the workload arena on the simulated cluster, with steering and balancing, at several sizes. It counts what
// each node sends, receives and stores, and carries the counts of each size to the next, and of the last to a large world.
// docs/performance.md explains the figures.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/pflag"
)

func main() {
	players := pflag.IntSlice("players", []int{500, 2000, 8000}, "the sizes to run")
	target := pflag.Int("to", 100_000, "the size to predict")
	perGateway := pflag.Int("per-gateway", 500, "players for each gateway")
	perShard := pflag.Int("per-shard", 1000, "players for each shard")
	warmUp := pflag.Duration("warm-up", 20*time.Second, "simulated time for steering to settle")
	duration := pflag.Duration("duration", 10*time.Second, "simulated time to count")
	pflag.Parse()
	if *perGateway < 1 || *perShard < 1 || *duration <= 0 || len(*players) == 0 {
		log.Fatal("--per-gateway, --per-shard and --duration must be above zero, and --players must name a size")
	}
	sizeOf := func(n int) size { return size{n, max(1, n / *perGateway), max(1, n / *perShard)} }

	var columns []column
	var last figures
	for i, n := range *players {
		counted, err := run(sizeOf(n), *warmUp, *duration)
		if err != nil {
			log.Fatalf("with %d players: %v", n, err)
		}
		if i > 0 {
			columns = append(columns, column{"predicted", last.carry(counted.size)})
		}
		columns, last = append(columns, column{"counted", counted}), counted
	}
	columns = append(columns, column{"predicted", last.carry(sizeOf(*target))})
	if err := printTable(os.Stdout, columns); err != nil {
		log.Fatal(err)
	}
}

func run(s size, warmUp, duration time.Duration) (figures, error) {
	a, err := newArena(s)
	if err != nil {
		return figures{}, err
	}
	a.Run(warmUp)
	f := a.measure(s, duration)
	return f, a.err
}

type column struct {
	title string
	figures
}

type row struct {
	name, text string
}

func (f figures) rows() []row {
	players := float64(f.players)
	flow := func(name string, t traffic) row {
		return row{name, fmt.Sprintf("%.0f, %.0f KB", t.messages, t.bytes/1000)}
	}
	number := func(name string, decimals int, n float64) row { return row{name, fmt.Sprintf("%.*f", decimals, n)} }
	rows := []row{
		{"players, gateways, shards", fmt.Sprintf("%d, %d, %d", f.players, f.gateways, f.shards)},
		number("frames to a player", 1, f.frames/players),
		number("bytes to a player", 0, f.clientBytes/players),
		number("hand-overs", 0, f.handOvers),
		number("players steered", 0, f.steered),
		number("busiest gateway: groups followed", 0, f.followedGroups),
		flow("busiest gateway: in", f.gatewayIn.plus(f.broadcasts)),
		flow("  of which broadcasts", f.broadcasts),
		flow("busiest gateway: out", f.gatewayOut),
		flow("busiest shard: in", f.shardIn),
		flow("busiest shard: out", f.shardOut),
		number("busiest shard: appends", 0, f.shardAppends),
		flow("between shards", f.rpc),
		flow("into NATS", f.published.plus(f.broadcasts)),
		flow("out of NATS", f.delivered.plus(f.broadcasts.times(float64(f.gateways)))),
		flow("the map's group", f.mapGrain),
		flow("busiest directory partition", f.partition),
		flow("synced writes", traffic{f.writes, f.storedBytes}),
		number("  for each player", 3, f.writes/players),
	}
	for why, name := range causeNames {
		rows = append(rows, number("  "+name, 1, f.appends[why]))
	}
	return append(rows, number("  trims", 1, f.trims))
}

func printTable(out io.Writer, columns []column) error {
	lines := make([]string, 1+len(figures{}.rows()))
	lines[0] = "each second"
	for i, r := range (figures{}).rows() {
		lines[1+i] = r.name
	}
	for _, c := range columns {
		lines[0] += "\t" + c.title
		for i, r := range c.rows() {
			lines[1+i] += "\t" + r.text
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, line := range lines {
		fmt.Fprintln(table, line)
	}
	return table.Flush()
}
