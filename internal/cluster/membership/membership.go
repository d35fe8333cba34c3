// Package membership is the core that decides, for one shard, who the other members are, how to reach each, and whether
// this one may serve. It tells package placement, whose messages it carries. It owns no goroutine, socket, lock or clock,
// and knows no grain.
//
// It weighs three sources, none of which is enough alone. Gossip says who has joined and who has stopped answering.
// Beacons on NATS say who lives, and whom each counts as a member. Reports between two members say whether the link
// between them works. When a peer is silent in all three, a probe of its sockets can show that it has exited.
package membership

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/cluster/placement"
	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

// Config describes a member.
type Config struct {
	Name string
	// Standalone makes it the only member.
	Standalone bool
	// Placement is this member's. The shell takes its effects after each call of the Core too.
	Placement *placement.Core
	Log       *slog.Logger
}

// Heard is what a member has heard on NATS.
type Heard struct {
	// Beacons has the latest of each shard, by name.
	Beacons map[string]relay.LastBeacon
	// Online means that the member's own beacons come back in good time.
	Online bool
	// Complete means that every living shard has had time to be heard.
	Complete bool
}

// Effects is what the shell must do after a step.
type Effects struct {
	// Beacon, if set, is to be published, with the member's gossip address added.
	Beacon *nodepb.Beacon
	// Join has gossip addresses to try, and Left the names of peers that are members no more.
	Join, Left []string
	// Probes are to be made in the background.
	Probes []Probe
	// MetaChanged means that gossip must spread Meta, and TableChanged that grains may have changed owners.
	MetaChanged, TableChanged bool
	// CheckFences means that others may have taken this member for dead, so each grain here needs a fence check.
	CheckFences bool
	// Drained is set once, when a draining member has no grain left.
	Drained bool
	// WakeAt is when to call Step if nothing happens sooner.
	WakeAt time.Time
}

// Core is one member's view of the cluster. Its shell calls Step soon after any news.
type Core struct {
	cfg     Config
	started time.Time
	// peers is in order of name.
	peers []*peer

	// meta is replaced, never changed.
	meta *nodepb.NodeMeta
	// allowedAt is when Serve was called, and notReady why the member does not serve.
	allowedAt time.Time
	notReady  error
	// onlineSince is zero while the member's own beacons do not come back.
	onlineSince time.Time
	// omitted means that some serving shard does not count this one as a member.
	omitted bool

	nextBeacon time.Time
	// told is what the effects have said so far.
	told struct {
		version, digest uint64
		members         []uint64
		drained         bool
	}
}

// New returns a member that knows no other, and takes no grains until Serve.
func New(now time.Time, cfg Config) *Core {
	return &Core{cfg: cfg, started: now, meta: &nodepb.NodeMeta{Version: 1}, notReady: errors.New("starting")}
}

// SetRPC gives the address of the member's actor system, before gossip starts.
func (c *Core) SetRPC(address string) {
	c.meta = &nodepb.NodeMeta{Version: c.meta.Version, Rpc: address}
}

// Meta is what gossip says of this member.
func (c *Core) Meta() *nodepb.NodeMeta { return c.meta }

// Step decides everything that depends on beacons or on time.
func (c *Core) Step(now time.Time, heard Heard) Effects {
	others := c.livingOthers(now, heard)
	var effects Effects
	effects.CheckFences = c.checkSelf(now, heard.Online, others)
	c.markOffline(now, heard)
	effects.Probes, effects.WakeAt = c.dueProbes(now, heard)
	effects.Left = c.removeDead(now, heard)
	c.checkLinks(now)
	c.decideState(now, heard.Complete, others)
	effects.Join = c.unjoined(others)

	periodic := !now.Before(c.nextBeacon)
	if periodic {
		c.nextBeacon = deadline.NextAligned(now, relay.BeaconInterval)
		c.cfg.Placement.ReportToAll()
	}
	c.updatePlacement(now)
	c.cfg.Placement.Step(now)
	c.tellChanges(&effects, periodic)

	effects.WakeAt = deadline.Earliest(effects.WakeAt, c.nextBeacon)
	soon := now.Add(placement.BusyInterval)
	if (c.cfg.Placement.Busy() || c.notReady != nil) && soon.Before(effects.WakeAt) {
		effects.WakeAt = soon
	}
	return effects
}

func (c *Core) livingOthers(now time.Time, heard Heard) (others []relay.LastBeacon) {
	for _, name := range slices.Sorted(maps.Keys(heard.Beacons)) {
		if beacon := heard.Beacons[name]; name != c.cfg.Name && beacon.Alive(now) {
			others = append(others, beacon)
		}
	}
	return others
}

func (c *Core) updatePlacement(now time.Time) {
	members := placement.Members{State: c.meta.ShardState, Offline: !c.online() && !c.cfg.Standalone}
	for _, p := range c.peers {
		members.Peers = append(members.Peers, placement.Peer{
			Name: p.name, State: p.meta.GetShardState(), Offline: p.offline || p.exit.exited, Reachable: c.reaches(now, p),
		})
	}
	c.cfg.Placement.SetMembers(now, members)
}

// tellChanges adds to the effects what has changed since the last step.
func (c *Core) tellChanges(effects *Effects, periodic bool) {
	members := []uint64{xxhash.Sum64String(c.cfg.Name)}
	for _, p := range c.peers {
		// Gateways then stop sending to the peer. If it lives after all, it checks its fences.
		if !p.exit.exited {
			members = append(members, xxhash.Sum64String(p.name))
		}
	}
	slices.Sort(members)
	digest := c.cfg.Placement.Table().Digest()
	drained := c.meta.ShardState == draining && c.cfg.Placement.Empty()

	effects.MetaChanged = c.meta.Version != c.told.version
	effects.TableChanged = digest != c.told.digest
	effects.Drained = drained && !c.told.drained
	if periodic || effects.MetaChanged || effects.TableChanged || !slices.Equal(members, c.told.members) {
		effects.Beacon = &nodepb.Beacon{ShardState: c.meta.ShardState, Members: members, Overridden: c.cfg.Placement.OverriddenHere()}
		_, effects.Beacon.OverridesVersion = c.cfg.Placement.Overrides()
	}
	c.told.version, c.told.digest = c.meta.Version, digest
	c.told.members = members
	c.told.drained = c.told.drained || drained
}
