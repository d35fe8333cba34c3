package placement

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
)

// Every member has a copy of the overrides, so they outlive any one member. A report names the version that its sender
// goes by, and brings the overrides themselves to a peer that is behind. The higher version wins.
//
// When a member fails, its grains must run again soon, so the others wait only so long for reports and migrations.
// A change of overrides is no failure, and must cost no grain its state however long a peer takes to hear of it.
// So neither wait has a limit here. The wait ends when the peer answers, or when it is a member no more.

// overrides is this member's copy.
type overrides struct {
	version uint64
	// shards is replaced, never changed.
	shards map[rendezvous.Unit]string
	// inDoubt has the units that a peer may hold unknown to this member, until all peers have reported for this version.
	inDoubt map[rendezvous.Unit]bool
}

// Overrides returns the shard of each unit that has an override, and their version. The caller must not change the map.
func (c *Core) Overrides() (shards map[rendezvous.Unit]string, version uint64) {
	return c.overrides.shards, c.overrides.version
}

// OverriddenHere returns, in order, the units that an override puts on this member.
func (c *Core) OverriddenHere() (units []uint64) {
	for unit, shard := range c.overrides.shards {
		if shard == c.name {
			units = append(units, uint64(unit))
		}
	}
	slices.Sort(units)
	return units
}

// SetOverrides makes a new version, which then spreads to the peers. It takes over the map.
func (c *Core) SetOverrides(now time.Time, shards map[rendezvous.Unit]string) {
	// The sides of a split cluster may each make the next version. A hash of the writer's name keeps the two apart.
	const writerBits = 32
	count, writer := c.overrides.version>>writerBits, uint64(rendezvous.Grain(c.name))>>writerBits
	c.adopt(now, shards, (count+1)<<writerBits|writer)
}

func (c *Core) receiveOverrides(now time.Time, report *nodepb.PeerReport) {
	if report.Overrides == nil || report.OverridesVersion <= c.overrides.version {
		return
	}
	shards := map[rendezvous.Unit]string{}
	for _, override := range report.Overrides.Overrides {
		shards[rendezvous.Unit(override.Unit)] = override.Shard
	}
	c.adopt(now, shards, report.OverridesVersion)
}

func (c *Core) adopt(now time.Time, shards map[rendezvous.Unit]string, version uint64) {
	o := &c.overrides
	for _, units := range [...]map[rendezvous.Unit]string{o.shards, shards} {
		for unit := range units {
			if o.shards[unit] != shards[unit] {
				o.inDoubt[unit] = true
			}
		}
	}
	for _, p := range c.peers {
		c.doubtHeld(p)
	}
	o.shards, o.version = shards, version
	c.balancing = c.balancing || len(c.misplaced) == 0
	c.setTable(now, c.table.With(shards, version))
}

// doubtHeld is for a peer that goes by other overrides, under which it may pass the grains that it holds to a third.
func (c *Core) doubtHeld(p *peer) {
	for key := range p.held {
		c.overrides.inDoubt[rendezvous.Grain(key)] = true
	}
}

func (o *overrides) doubts(key string) bool {
	return len(o.inDoubt) > 0 && (o.inDoubt[rendezvous.Grain(key)] || o.inDoubt[rendezvous.Block(key)])
}

func (o *overrides) encode() *nodepb.Overrides {
	encoded := &nodepb.Overrides{}
	for _, unit := range slices.Sorted(maps.Keys(o.shards)) {
		encoded.Overrides = append(encoded.Overrides, &nodepb.Override{Unit: uint64(unit), Shard: o.shards[unit]})
	}
	return encoded
}

// endDoubts does so once every peer has said, under these overrides, which grains it holds.
func (c *Core) endDoubts() {
	if !slices.ContainsFunc(c.peers, func(p *peer) bool { return p.mayHoldGrains() && p.version != c.overrides.version }) {
		clear(c.overrides.inDoubt)
	}
}

// waitsFor reports whether a migration to a member goes on for as long as it takes. It does not if the member
// disagrees about who the members are, since the member might then never take the grain.
func (c *Core) waitsFor(owner string) bool {
	p := c.peer(owner)
	return c.balancing && (p == nil || p.version != c.overrides.version || p.digest == c.table.Digest())
}

// mayTake reports whether a grain may be paused for a member. One that only balances the load runs on where it is
// until the member is ready for it.
func (c *Core) mayTake(owner string) bool {
	p := c.peer(owner)
	return !c.balancing || p != nil && p.Reachable && p.digest == c.table.Digest()
}
