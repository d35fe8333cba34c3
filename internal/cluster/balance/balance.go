// Package balance is the core that evens out the shards' load. Real shards and simulated ones both run it.
// It owns no goroutine, socket, lock or clock, and counts time in rounds. It knows nothing of what grains do.
//
// Hashing gives each shard about as many blocks as any other, but a crowd gathers in just one or two of them. So in each
// round every member reports its load, grain by grain, to one member, the balancer. The balancer writes overrides, and
// package placement spreads those and migrates the grains.
//
// The balancer is whichever member hashing picks, and keeps nothing that its successor cannot measure again.
// It acts only on reports that all members have made under its own table, so it rests while they disagree.
package balance

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/cluster/placement"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
)

const (
	// Interval is the length of a round on a real shard.
	Interval = 2 * time.Second
	// MaxOverrides bounds the table.
	MaxOverrides = 1024

	// windowRounds is for how long a load must last before the balancer acts on it.
	windowRounds = 3
	// stayRounds is for how long an override stands at least.
	stayRounds = 30
	// maxReported bounds the grains in a report. A shard with more has so many that hashing spreads the rest well.
	maxReported = 256
	// maxOverhead bounds how much of a process's load is put down to a grain, as a multiple of the time that the grain ran.
	maxOverhead = 4
)

// Usage is what a member has used in one round.
type Usage struct {
	// Cores is the load of its process.
	Cores float64
	// Grains has the share of the round for which each grain ran.
	Grains map[string]float64
	// ShortOfMemory keeps further grains away.
	ShortOfMemory bool
}

// Core is one member's part in balancing. After each call, the shell carries out placement's effects.
type Core struct {
	name      string
	log       *slog.Logger
	placement *placement.Core

	round int
	// digest is that of the table as of the last round. steady means that all grains then were where they belong.
	digest uint64
	steady bool
	// windows has, while this member is the balancer, each member's latest reports under that table.
	windows map[string]*window
	// seen has each override, and the round in which it was first seen. Every member keeps it, since any may be the next balancer.
	seen map[rendezvous.Unit]sighting
	// Changes counts the overrides that this member has made, changed or dropped.
	Changes int
}

type window struct {
	reports []*nodepb.LoadReport
	heardIn int
}

type sighting struct {
	shard string
	round int
}

// New returns the core of the named member.
func New(name string, log *slog.Logger, placement *placement.Core) *Core {
	return &Core{name: name, log: log, placement: placement, windows: map[string]*window{}, seen: map[rendezvous.Unit]sighting{}}
}

// Balancer names the member that writes the overrides.
func Balancer(table rendezvous.Table) string { return table.Home(0) }

// Round takes what the member has used since the last round.
func (c *Core) Round(now time.Time, usage Usage) {
	c.round++
	c.noteOverrides()
	table, wasSteady := c.placement.Table(), c.steady
	if table.Digest() != c.digest {
		c.digest, wasSteady = table.Digest(), false
		clear(c.windows)
	}
	c.steady = !c.placement.Busy()
	// A round in which grains came or went says nothing of the load that they make where they are now.
	if !wasSteady || !c.steady || !table.Has(c.name) {
		return
	}
	report := usage.report(c.digest)
	if balancer := Balancer(table); balancer != c.name {
		c.placement.Send(balancer, &nodepb.PeerMessage{Body: &nodepb.PeerMessage_LoadReport{LoadReport: report}})
		return
	}
	c.Receive(c.name, report)
	c.balance(now, table)
}

// report shares the process's load among the grains, by how long each ran. That time alone would leave out what a grain
// costs in messages and garbage, and would count the time for which it waited for a processor.
func (u Usage) report(digest uint64) *nodepb.LoadReport {
	keys := slices.SortedFunc(maps.Keys(u.Grains), func(a, b string) int {
		return cmp.Or(cmp.Compare(u.Grains[b], u.Grains[a]), cmp.Compare(a, b))
	})
	var ran float64
	for _, key := range keys {
		ran += u.Grains[key]
	}
	report := &nodepb.LoadReport{PlacementDigest: digest, Cores: u.Cores, ShortOfMemory: u.ShortOfMemory}
	for _, key := range keys[:min(len(keys), maxReported)] {
		if u.Grains[key] > 0 && movable(key) {
			report.Grains = append(report.Grains, &nodepb.GrainLoad{Grain: key, Cores: u.Grains[key] * min(u.Cores/ran, maxOverhead)})
		}
	}
	return report
}

// movable leaves out the directory's partitions, whose keys name no map. One that migrates takes a census of the whole
// cluster, and counts each absent player's linger from the start. So the groups beside a busy one move instead.
func movable(key string) bool { return !strings.HasPrefix(key, ":") }

// Receive takes a member's report.
func (c *Core) Receive(from string, report *nodepb.LoadReport) {
	if report.PlacementDigest != c.digest || !c.placement.Table().Has(from) {
		return
	}
	w := c.windows[from]
	if w == nil || !c.recent(w) {
		w = &window{}
		c.windows[from] = w
	}
	w.reports = append(w.reports[max(0, len(w.reports)+1-windowRounds):], report)
	w.heardIn = c.round
}

// recent allows for rounds that are out of step, and for one lost report.
func (c *Core) recent(w *window) bool { return c.round-w.heardIn <= 2 }

func (c *Core) noteOverrides() {
	overrides, _ := c.placement.Overrides()
	maps.DeleteFunc(c.seen, func(unit rendezvous.Unit, s sighting) bool { return overrides[unit] != s.shard })
	for unit, shard := range overrides {
		if _, known := c.seen[unit]; !known {
			c.seen[unit] = sighting{shard, c.round}
		}
	}
}

func (c *Core) balance(now time.Time, table rendezvous.Table) {
	for _, name := range table.Shards() {
		if w := c.windows[name]; w == nil || len(w.reports) < windowRounds || !c.recent(w) {
			return
		}
	}
	overrides, _ := c.placement.Overrides()
	p := newPlan(table, overrides, c.windows, func(unit rendezvous.Unit) bool {
		s, known := c.seen[unit]
		return known && table.Has(s.shard) && c.round-s.round < stayRounds
	})
	busiest := p.busiest().cores
	p.dropLapsed()
	p.spread()
	p.gather()
	if p.changes == 0 {
		return
	}
	c.Changes += p.changes
	c.log.Info("balancing the shards", "changes", p.changes, "overrides", len(p.overrides),
		"mean_cores", rounded(p.mean), "busiest_cores", rounded(busiest), "expected_cores", rounded(p.busiest().cores))
	c.placement.SetOverrides(now, p.overrides)
}

func rounded(cores float64) float64 { return float64(int(cores*1000)) / 1000 }
