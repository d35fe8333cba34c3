package main

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/ambit-net/ambit/internal/cmd/bench"
)

// printMedians prints each figure's median, with its least and its greatest.
func printMedians(names []string, results map[string][]bench.Report) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tCPU ns/update\tCPU cores\tbytes/update\tKB/s/client\tKiB/client\tp50 ms\tp99 ms\ttick held")
	for _, name := range names {
		spread := func(format string, figure func(bench.Report) float64) string {
			var values []float64
			for _, report := range results[name] {
				values = append(values, figure(report))
			}
			slices.Sort(values)
			return fmt.Sprintf(format+" ("+format+"-"+format+")", values[len(values)/2], values[0], values[len(values)-1])
		}
		held := slices.DeleteFunc(slices.Clone(results[name]), func(r bench.Report) bool { return !r.TickRateHeld })
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%d of %d\n", name,
			spread("%.0f", func(r bench.Report) float64 { return r.CPUPerUpdate }),
			spread("%.3f", func(r bench.Report) float64 { return r.CPUCores }),
			spread("%.2f", func(r bench.Report) float64 { return r.BytesPerUpdate }),
			spread("%.1f", func(r bench.Report) float64 { return r.ClientBytesPerSecond / 1000 }),
			spread("%.0f", func(r bench.Report) float64 { return float64(r.RSSPerClient) / 1024 }),
			spread("%.0f", func(r bench.Report) float64 { return r.Latency.P50 }),
			spread("%.0f", func(r bench.Report) float64 { return r.Latency.P99 }),
			len(held), len(results[name]))
	}
	return table.Flush()
}
