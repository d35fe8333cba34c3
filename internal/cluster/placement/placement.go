// Package placement is the core that decides, for one shard, where each grain's mail goes, when a grain may be
// activated here, and when it migrates. Real shards and simulated ones both run it. It owns no goroutine, socket,
// lock or clock. It is told who the members are, and knows nothing of what grains do.
//
// A grain's owner is the serving member that hashing picks, or that an override names. When either changes, the old owner
// still holds the grain, with state that is in no journal. A new owner that loaded the journal at once would lose that state.
// So each member reports to each other which table of owners it goes by, and which of that one's grains it still holds.
// A member activates nothing until all have reported for its own table, and sends a held grain's mail to the holder.
//
// None of this is needed for safety: if two members do run one grain, its journal fences the older activation.
package placement

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
)

const (
	// BusyInterval is how often to call Step while the core is Busy.
	BusyInterval = 50 * time.Millisecond
	// reportTimeout is how long a member waits for its peers' reports before it goes on without them.
	reportTimeout = 3 * time.Second
)

// Members is who is in the cluster, as this member sees it.
type Members struct {
	// State is this member's own. Offline means that it has lost NATS, which suspends its migrations.
	State   nodepb.ShardState
	Offline bool
	Peers   []Peer
}

// Peer is another member.
type Peer struct {
	Name  string
	State nodepb.ShardState
	// Offline means that the peer gossips but is not heard on NATS, and so is of no use to grains.
	Offline bool
	// Reachable means that messages have lately gone to the peer and back.
	Reachable bool
}

// peer adds what the peer last reported.
type peer struct {
	Peer
	// digest is that of its table, and version that of its overrides.
	digest, version uint64
	// held has the grains that belong here and that the peer has not yet given up.
	held map[string]bool
	// reportDue means that the peer gets a report in the next step.
	reportDue bool
}

// Effects is what the shell must do, in the order of the fields.
type Effects struct {
	// Stop names activations to end. The mail that they have not taken is routed again.
	Stop []string
	// Start has the grains to activate. One with no GrainState is loaded from its journal.
	Start []*nodepb.Migration
	// Migrate names activations that must store everything and stop. Each answers with Offer or Retire.
	Migrate []string
	// Send has messages for peers, with To and Body set. Any may be lost.
	Send []*nodepb.PeerMessage
	// Migrated counts the grains that have reached their new owners.
	Migrated int
	// StepSoon asks for a call of Step.
	StepSoon bool
}

// Core is one member's placement. After each call that may change it, the shell carries out TakeEffects.
type Core struct {
	name    string
	log     *slog.Logger
	lastSeq func(key string) uint64
	effects Effects

	state           nodepb.ShardState
	offline, closed bool
	peers           []*peer
	table           rendezvous.Table
	overrides       overrides
	// balancing means that the misplaced grains are so by a change of overrides, and not of members.
	balancing bool
	// awaitingSince is when a peer's report for the table was first missed, or zero if all are in.
	awaitingSince time.Time

	// misplaced has the active grains that belong elsewhere, and queue those of them that are yet to begin migrating.
	active, misplaced map[string]bool
	queue             []string
	migrations        []*migration
}

// New returns the core of the named member. lastSeq tells where an activation here knows its journal to end.
func New(name string, log *slog.Logger, lastSeq func(key string) uint64) *Core {
	return &Core{
		name: name, log: log, lastSeq: lastSeq, active: map[string]bool{}, misplaced: map[string]bool{},
		overrides: overrides{inDoubt: map[rendezvous.Unit]bool{}},
	}
}

// TakeEffects returns what has become due since it was last called.
func (c *Core) TakeEffects() Effects {
	effects := c.effects
	c.effects = Effects{}
	return effects
}

// Table says which member owns each grain.
func (c *Core) Table() rendezvous.Table { return c.table }

// Empty reports whether no grain is active here.
func (c *Core) Empty() bool { return len(c.active) == 0 }

// Busy reports whether grains have yet to migrate, or reports to come.
func (c *Core) Busy() bool {
	return len(c.misplaced) > 0 || len(c.migrations) > 0 || !c.awaitingSince.IsZero()
}

// SetMembers works out, after any news of a member, where grains belong.
func (c *Core) SetMembers(now time.Time, members Members) {
	var serving []string
	if members.State == nodepb.ShardState_SHARD_STATE_SERVING {
		serving = append(serving, c.name)
	}
	peers := make([]*peer, len(members.Peers))
	for i, given := range members.Peers {
		peers[i] = c.peer(given.Name)
		if peers[i] == nil {
			peers[i] = &peer{reportDue: true}
		}
		peers[i].Peer = given
		if given.State == nodepb.ShardState_SHARD_STATE_SERVING && !given.Offline {
			serving = append(serving, given.Name)
		}
	}
	c.peers, c.offline = peers, members.Offline
	if members.State != c.state {
		c.state = members.State
		c.ReportToAll()
	}
	if table := rendezvous.New(serving).With(c.Overrides()); table.Digest() != c.table.Digest() {
		c.balancing = false
		c.setTable(now, table)
	}
	c.checkReports(now)
}

func (c *Core) setTable(now time.Time, table rendezvous.Table) {
	c.table, c.awaitingSince = table, now
	clear(c.misplaced)
	for key := range c.active {
		if table.Owner(key) != c.name {
			c.misplaced[key] = true
		}
	}
	c.queue = slices.Sorted(maps.Keys(c.misplaced))
	c.ReportToAll()
}

// peer returns nil for a name that is no other member's.
func (c *Core) peer(name string) *peer {
	for _, p := range c.peers {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// Action is what to do with a grain's mail.
type Action uint8

// The actions.
const (
	Drop     Action = iota // No member takes grains, or a peer that does not answer may hold this one.
	Forward                // Send it to a peer.
	Wait                   // Keep it while AwaitsReports holds, and then route it again.
	Activate               // Call Activate, and give it to the new activation.
)

// Route says what to do with mail for a grain that is not active here. It changes nothing.
func (c *Core) Route(now time.Time, key string) (action Action, peer string) {
	owner := c.table.Owner(key)
	if c.closed || owner == "" {
		return Drop, ""
	}
	if owner != c.name {
		return Forward, owner
	}
	for _, p := range c.peers {
		if p.held[key] && !p.Offline {
			return Forward, p.Name
		}
	}
	if c.AwaitsReports(now) {
		return Wait, ""
	}
	if c.overrides.doubts(key) {
		return Drop, ""
	}
	return Activate, ""
}

// Activate starts a grain from its journal, when Route has said so.
func (c *Core) Activate(key string) { c.start(&nodepb.Migration{Grain: key}) }

// Retire ends an activation that is idle, or has failed.
func (c *Core) Retire(key string) {
	if c.misplaced[key] {
		c.ReportToAll()
	}
	c.stop(key)
}

// Close ends every activation, and lets no other start.
func (c *Core) Close() {
	c.closed = true
	for _, key := range slices.Sorted(maps.Keys(c.active)) {
		c.stop(key)
	}
}

func (c *Core) start(from *nodepb.Migration) {
	c.active[from.Grain] = true
	c.effects.Start = append(c.effects.Start, from)
}

func (c *Core) stop(key string) {
	delete(c.active, key)
	delete(c.misplaced, key)
	if m := c.migration(key); m != nil {
		c.migrations = slices.DeleteFunc(c.migrations, func(other *migration) bool { return other == m })
		c.effects.StepSoon = true
	}
	c.effects.Stop = append(c.effects.Stop, key)
}

// Receive takes a report, a migration or a migration ack. A report has its effect at the next SetMembers or Step.
func (c *Core) Receive(now time.Time, message *nodepb.PeerMessage) {
	from := c.peer(message.From)
	switch {
	case message.GetMigrationAck() != nil:
		c.receiveAck(message.GetMigrationAck())
	case from == nil || c.closed:
	case message.GetMigration() != nil:
		c.receiveMigration(from, message.GetMigration())
	case message.GetPeerReport() != nil:
		c.receiveReport(now, from, message.GetPeerReport())
	}
}

// Step advances the migrations, and sends the reports that are due.
func (c *Core) Step(now time.Time) {
	c.checkReports(now)
	if !c.offline {
		c.advanceMigrations(now)
		c.beginMigrations(now)
	}
	c.sendReports()
	c.effects.StepSoon = false
}
