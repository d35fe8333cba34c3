// Package directory is the core of the grains that know where each entity is, which entities have a
// name or an owner, and who is online. Groups tell it by letter, off the way of an update.
// It owns no goroutine, socket, lock or clock.
package directory

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// TransientLease is how long the directory believes in an untracked transient entity that it hears nothing of.
	TransientLease = time.Minute
	// RenewEvery is how often a group reminds it of those.
	RenewEvery = TransientLease / 4
	// sweepEvery is how often expired entries are dropped.
	sweepEvery = 15 * time.Second
	// everyIndex is what a query waits for while the census lasts.
	everyIndex = ""
)

// Directory is the body of one partition's grain.
type Directory struct {
	k            *grain.Kernel
	locations    locations
	indexes      indexes
	reservations reservations
	held         heldQueries
	presence     presence
	census       Census
	// uncounted is how many partitions have yet to answer this one's census.
	uncounted int
	router    *route.Router
	sweepAt   time.Time
}

// New returns the grain of a partition.
func New(key space.Key, env grain.Env) grain.Grain { return newDirectory(key, env).k }

// Replay returns what a partition's journal comes to, as one snapshot.
func Replay(key space.Key, records []*nodepb.Record) *nodepb.Record {
	return newDirectory(key, grain.Env{}).k.Replay(records)
}

func newDirectory(key space.Key, env grain.Env) *Directory {
	d := &Directory{
		locations:    newLocations(),
		indexes:      newIndexes(),
		reservations: reservations{},
		held:         heldQueries{byIndex: map[string][]heldQuery{}},
		presence:     presence{sessions: map[string]*session{}, departed: departures{}},
	}
	d.k = grain.NewKernel(key, env, d)
	return d
}

// Apply implements grain.StateMachine.
func (d *Directory) Apply(record *nodepb.Record) {
	for _, location := range record.GetLocations() {
		d.locations.put(d.k.Now, location)
	}
	for _, listing := range record.GetIndexEntries() {
		d.applyListing(listing)
	}
	for _, session := range record.GetSessions() {
		d.presence.restore(session)
	}
}

// Collect implements grain.StateMachine.
func (d *Directory) Collect(record *nodepb.Record, scope grain.Scope) {
	record.Locations = d.locations.collect(scope)
	record.IndexEntries = d.indexes.collect(scope)
	if scope != grain.Changes {
		for _, r := range d.reservations.all() {
			record.IndexEntries = append(record.IndexEntries, r.IndexEntry)
		}
	}
	record.Sessions = d.presence.collect(scope)
}

// Start implements grain.StateMachine.
func (d *Directory) Start() {
	d.router = route.New(route.Config{Sender: d.k.NewID(), Timeout: d.k.World.Limits.CommandTimeout})
	if slices.ContainsFunc(d.k.World.Schema.Types, func(t *schema.Type) bool { return t.Transient }) {
		for partition := range space.Partitions {
			d.takeCensus(space.PartitionKey(partition), d.k.Now.Add(RenewEvery))
		}
	}
	d.resumeSessions()
}

// ReceiveLetter implements grain.StateMachine. Revisions make a repeated or overtaken letter harmless.
func (d *Directory) ReceiveLetter(letter *nodepb.Letter) bool {
	if location := letter.GetLocation(); location != nil && d.locations.put(d.k.Now, location) && !location.Leased() {
		d.locations.unsaved = append(d.locations.unsaved, location)
		d.k.Touch()
	}
	if listing := letter.GetIndexEntry(); listing != nil {
		d.list(listing)
	}
	return true
}

// LetterDelivered implements grain.StateMachine.
func (d *Directory) LetterDelivered(*nodepb.Letter) {}

// Handle implements grain.StateMachine.
func (d *Directory) Handle(envelope *nodepb.Envelope) {
	if d.router.Receive(d.k.Now, envelope) || envelope.GetQuery() == nil || d.k.Stalled() {
		return
	}
	if envelope.GetQuery().GetFenceCheck() {
		d.k.Commit()
	}
	if finding := d.find(envelope); finding != nil {
		d.k.Answer(envelope, finding)
	}
}

// find returns nil for a query that it will answer later, or that must be repeated.
func (d *Directory) find(envelope *nodepb.Envelope) *nodepb.QueryResult {
	switch kind := envelope.GetQuery().GetKind().(type) {
	case *nodepb.Query_Locate:
		location := d.locations.get(kind.Locate)
		if location == nil && d.awaitsCensus(envelope) {
			return nil
		}
		if location == nil {
			// An activation that has been replaced would not have heard of it either.
			d.k.Commit()
		}
		return &nodepb.QueryResult{Location: location}
	case *nodepb.Query_List:
		if d.awaitsCensus(envelope) {
			return nil
		}
		return &nodepb.QueryResult{Ids: d.locations.list(kind.List)}
	case *nodepb.Query_ReadIndex:
		return &nodepb.QueryResult{Ids: d.indexes.ids(kind.ReadIndex)}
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
		return &nodepb.QueryResult{Replaced: d.attend(kind.SessionRenewal)}
	case *nodepb.Query_Presence:
		return &nodepb.QueryResult{PresenceChanges: d.roll(kind.Presence)}
	case *nodepb.Query_Census:
		d.census.Ask(envelope)
		return nil
	default:
		return nil
	}
}

// Advance implements grain.StateMachine.
func (d *Directory) Advance(bool) time.Time {
	if !d.k.Now.Before(d.sweepAt) {
		d.sweepAt = d.k.Now.Add(sweepEvery)
		d.locations.sweep(d.k.Now)
		d.indexes.sweep(d.k.Now)
		d.presence.log.sweep(d.k.Now)
		d.presence.departed.sweep(d.k.Now)
		d.held.sweep(d.k.Now)
		d.revoke(d.reservations.all(), d.k.World.Limits.CommandTimeout)
		d.rouseAlwaysOn()
	}
	d.retryHeld()
	d.advanceCensus()
	watchAt := d.watchSessions()
	send, routeAt := d.router.Flush(d.k.Now)
	for _, envelope := range send {
		d.k.Send(envelope)
	}
	return deadline.Earliest(d.sweepAt, watchAt, routeAt)
}

func (d *Directory) rouseAlwaysOn() {
	for _, m := range d.k.World.Maps {
		if m.AlwaysOn && !m.Instanced && space.DirectoryOf(m.Name) == d.k.Key {
			d.k.Activate(space.MapKey(m.Name).String())
		}
	}
}

// Activity implements grain.StateMachine. Someone has to wake the others.
func (d *Directory) Activity() nodepb.Activity { return nodepb.Activity_ACTIVITY_ACTIVE }

// Stats implements grain.StateMachine.
func (d *Directory) Stats() grain.Stats { return grain.Stats{} }
