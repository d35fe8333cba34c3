// Package directory is the core of the grains that know where each entity is (locations.go), which entities have a
// name or an owner (indexes.go, reservations.go), and who is online (session.go, logins.go, phases.go).
// Each partition also hosts a coordinator of transactions, and a keeper of teams.
// It knows nothing of fields or viewers, and owns no goroutine, socket, lock or clock.
//
// Groups report to the directory by letter, so the directory lags behind them. For stored and tracked entities, no
// timeout decides anything here that a late letter could make wrong.
package directory

import (
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/team"
	"github.com/ambit-net/ambit/internal/shard/transaction"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// TransientLease is how long the directory believes in an untracked transient entity that it hears nothing of.
	TransientLease = time.Minute
	// RenewEvery is how often a group renews those leases.
	RenewEvery = TransientLease / 4
	// sweepEvery is how often expired entries are dropped.
	sweepEvery = 15 * time.Second
	// everyIndex is the index for which a query is held while the census lasts.
	everyIndex = ""
)

// Directory is the grain.StateMachine of one partition.
type Directory struct {
	k            *grain.Kernel
	locations    locations
	indexes      indexes
	reservations reservations
	held         heldQueries
	sessions     sessions
	watch        sessionWatch
	census       Census
	transactions *transaction.Coordinator
	teams        *team.Keeper
	// censusPending is how many partitions have yet to answer this one's census.
	censusPending      int
	router             *route.Router
	startedAt, sweepAt time.Time
	// forgotten counts the stored entries that have expired since the last snapshot.
	forgotten int
}

// New returns the grain of a partition.
func New(key space.Key, env grain.Env) grain.Grain { return newDirectory(key, env).k }

// Replay returns what a partition's journal comes to, as one snapshot.
func Replay(key space.Key, records []*nodepb.Record) *nodepb.Record {
	return newDirectory(key, grain.Env{}).k.Replay(records)
}

func newDirectory(key space.Key, env grain.Env) *Directory {
	d := &Directory{
		locations:    locations{byID: map[uint64]location{}, ordered: btree.NewG(treeDegree, listItem.less), departures: departures{}},
		indexes:      indexes{live: btree.NewG(treeDegree, (*entry).less), expiring: map[entryKey]*entry{}},
		reservations: reservations{},
		held:         heldQueries{byIndex: map[string][]heldQuery{}},
		sessions:     sessions{byUser: map[string]*session{}, ended: map[string]endedSession{}},
	}
	d.k = grain.NewKernel(key, env, d)
	d.transactions = transaction.New(d.k)
	d.teams = team.New(d.k, d.transactions.Receipts())
	return d
}

func (d *Directory) Apply(record *nodepb.Record) {
	for _, location := range record.GetLocations() {
		d.locations.put(d.k.Now, location)
	}
	for _, in := range record.GetIndexEntries() {
		d.applyEntry(in)
	}
	for _, session := range record.GetSessions() {
		d.sessions.apply(session)
	}
	d.transactions.Apply(record)
	d.teams.Apply(record)
}

// Collect has nothing of its own to add to a record of changes, since each change goes straight into Kernel.Unsaved.
func (d *Directory) Collect(record *nodepb.Record, scope grain.Scope) {
	d.teams.Collect(record, scope)
	d.transactions.Collect(record, scope)
	if scope == grain.Changes {
		return
	}
	d.forgotten = 0
	record.Locations, record.IndexEntries = d.locations.snapshot(), d.indexes.snapshot()
	if scope != grain.Everything {
		record.Locations = slices.DeleteFunc(record.Locations, (*nodepb.Location).Leased)
		record.IndexEntries = slices.DeleteFunc(record.IndexEntries, (*nodepb.IndexEntry).Leased)
	}
	for _, r := range d.reservations.all() {
		record.IndexEntries = append(record.IndexEntries, r.IndexEntry)
	}
	for _, s := range grain.InKeyOrder(d.sessions.byUser) {
		record.Sessions = append(record.Sessions, s.CloneVT())
	}
}

func (d *Directory) Start() {
	// What the journal has replayed did not happen now.
	d.startedAt, d.locations.departures = d.k.Now, departures{}
	d.router = route.New(route.Config{Sender: d.k.NewID(), Timeout: d.k.World.Limits.CommandTimeout})
	if slices.ContainsFunc(d.k.World.Schema.Types, func(t *schema.Type) bool { return t.Transient }) {
		for partition := range space.Partitions {
			d.takeCensus(space.PartitionKey(partition), d.k.Now.Add(RenewEvery))
		}
	}
	d.resumeSessions()
	d.transactions.Start(d.router)
	d.teams.Start()
}

// ReceiveLetter may get a repeated or overtaken letter, which revisions make harmless.
func (d *Directory) ReceiveLetter(letter *nodepb.Letter) bool {
	if location := letter.GetLocation(); location != nil {
		current := d.locations.put(d.k.Now, location)
		if current && !location.Leased() {
			d.k.Unsaved.Locations = append(d.k.Unsaved.Locations, location)
			// The kernel appends at once if the letter is urgent.
			d.k.TouchForLazyLetter()
		}
	}
	if in := letter.GetIndexEntry(); in != nil {
		d.storeEntry(in)
	}
	if reserved := letter.GetRevocation(); reserved != nil {
		d.transactions.Revoke(reserved)
	}
	if key := letter.GetHeard(); key != nil {
		d.transactions.Heard(key)
	}
	return true
}

func (d *Directory) LetterDelivered(letter *nodepb.Letter) { d.transactions.LetterDelivered(letter) }

func (d *Directory) Handle(envelope *nodepb.Envelope) {
	d.router.Receive(d.k.Now, envelope)
	d.transactions.HandleBatch(envelope, envelope.GetCommands())
	d.teams.HandleBatch(envelope, envelope.GetCommands())
	if envelope.GetQuery() == nil || d.k.Stalled() {
		return
	}
	if envelope.GetQuery().GetFenceCheck() {
		d.k.Commit()
	}
	result := d.answer(envelope)
	if result != nil {
		d.k.Answer(envelope, result)
	}
}

// answer returns nil for a query that it will answer later, or that must be repeated.
func (d *Directory) answer(envelope *nodepb.Envelope) *nodepb.QueryResult {
	switch kind := envelope.GetQuery().GetKind().(type) {
	case *nodepb.Query_Locate:
		location := d.locations.get(kind.Locate)
		if location == nil && d.holdForCensus(envelope) {
			return nil
		}
		if location == nil {
			// A replaced activation would not know of a new entity either, so "no" needs a fence check.
			d.k.Commit()
		}
		return &nodepb.QueryResult{Location: location}
	case *nodepb.Query_List:
		if d.holdForCensus(envelope) {
			return nil
		}
		return &nodepb.QueryResult{Ids: d.locations.list(kind.List)}
	case *nodepb.Query_Instances:
		if d.holdForCensus(envelope) {
			return nil
		}
		return &nodepb.QueryResult{Occupancy: d.occupancy(kind.Instances)}
	case *nodepb.Query_Online:
		return &nodepb.QueryResult{Occupancy: d.whoIsOnline(kind.Online.GetUsers())}
	case *nodepb.Query_ReadIndex:
		return d.indexes.read(kind.ReadIndex)
	case *nodepb.Query_TeamIndexes:
		return &nodepb.QueryResult{TeamIndexes: d.readChanged(kind.TeamIndexes)}
	case *nodepb.Query_Reserve:
		return d.reserve(envelope, kind.Reserve)
	case *nodepb.Query_Release:
		d.release(kind.Release)
		return &nodepb.QueryResult{}
	case *nodepb.Query_Login:
		return d.login(envelope, kind.Login)
	case *nodepb.Query_Logout:
		d.logout(kind.Logout)
		return &nodepb.QueryResult{}
	case *nodepb.Query_SessionRenewal:
		return &nodepb.QueryResult{Replaced: d.renewAll(kind.SessionRenewal)}
	case *nodepb.Query_Presence:
		return &nodepb.QueryResult{PresenceChanges: d.presenceSince(kind.Presence)}
	case *nodepb.Query_TeamsPoll:
		return &nodepb.QueryResult{TeamsNews: d.teams.Poll(envelope.GetFrom(), kind.TeamsPoll)}
	case *nodepb.Query_Verdict:
		return d.transactions.Verdict(kind.Verdict)
	case *nodepb.Query_Census:
		d.census.Ask(envelope)
	}
	return nil
}

func (d *Directory) Advance(bool) time.Time {
	if !d.k.Now.Before(d.sweepAt) {
		d.sweepAt = d.k.Now.Add(sweepEvery)
		d.sweep()
		d.revoke(d.reservations.all(), d.k.World.Limits.CommandTimeout)
		d.activateAlwaysOn()
		d.wakeIdleInstances()
	}
	d.retryHeld()
	d.advanceCensus()
	watchAt, giveUpAt := d.watchSessions(), d.transactions.Advance()
	teamsAt := d.teams.Advance()
	send, routeAt := d.router.Flush(d.k.Now)
	for _, envelope := range send {
		d.k.Send(envelope)
	}
	return deadline.Earliest(d.sweepAt, watchAt, giveUpAt, teamsAt, routeAt)
}

func (d *Directory) activateAlwaysOn() {
	for _, m := range d.k.World.Maps {
		if m.AlwaysOn && !m.Instanced && space.DirectoryOf(m.Name) == d.k.Key {
			d.k.Activate(space.MapKey(m.Name).String())
		}
	}
}

// Activity never changes. A partition has no parent, so it never stops for being idle.
func (d *Directory) Activity() nodepb.Activity { return nodepb.Activity_ACTIVITY_ACTIVE }

func (d *Directory) Stats() grain.Stats { return grain.Stats{} }
