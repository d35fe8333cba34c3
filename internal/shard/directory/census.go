package directory

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/space"
)

// The directory does not store where most transient entities are, so a crash makes it forget them. Until it has
// been told again, it must not say that an entity does not exist. So a partition that starts takes a census: a query
// that goes down from parents to their active children. That reaches every group with a transient entity, since such
// a group is always active. Each group reports its transient entities again before it answers.

// maxCensusQueries bounds those that wait at one grain.
const maxCensusQueries = 1024

// Census is one grain's part in a census. Queries that come together share one round.
type Census struct {
	// current is the queries that the round under way will answer, and next those that came too late for it.
	current, next []*nodepb.Envelope
	unanswered    int
	failure       *clientpb.Failure
}

func (c *Census) Ask(query *nodepb.Envelope) {
	repeats := func(other *nodepb.Envelope) bool {
		return other.GetFrom() == query.GetFrom() && other.GetQuery().GetNumber() == query.GetQuery().GetNumber()
	}
	if !slices.ContainsFunc(c.current, repeats) && !slices.ContainsFunc(c.next, repeats) && len(c.next) < maxCensusQueries {
		c.next = append(c.next, query)
	}
}

// Due reports whether a round should begin.
func (c *Census) Due() bool { return len(c.current) == 0 && len(c.next) > 0 }

// Begin starts a round, and asks the grain's active children.
func (c *Census) Begin(k *grain.Kernel, router *route.Router) {
	c.current, c.next = c.next, nil
	c.failure = nil
	for _, name := range k.Children.Active() {
		child, _ := space.ParseKey(name)
		c.unanswered++
		router.Ask(k.Now, child, censusQuery(), func(result *nodepb.QueryResult) {
			c.unanswered--
			if failure := result.GetFailure(); failure != nil {
				c.failure = failure
			}
		})
	}
}

// Counted reports whether a round is under way in which all the children have answered.
func (c *Census) Counted() bool { return len(c.current) > 0 && c.unanswered == 0 }

// End answers the round's queries.
func (c *Census) End(k *grain.Kernel) {
	for _, query := range c.current {
		k.Answer(query, &nodepb.QueryResult{Failure: c.failure})
	}
	c.current = nil
}

func censusQuery() *nodepb.Query { return &nodepb.Query{Kind: &nodepb.Query_Census{Census: true}} }

// takeCensus asks a partition until its children have all answered. It gives up once every group that works
// has renewed its leases anyway.
func (d *Directory) takeCensus(partition space.Key, until time.Time) {
	d.censusPending++
	d.router.Ask(d.k.Now, partition, censusQuery(), func(result *nodepb.QueryResult) {
		d.censusPending--
		if result.GetFailure() != nil && d.k.Now.Before(until) {
			d.takeCensus(partition, until)
		} else if d.censusPending == 0 {
			d.held.release(everyIndex)
		}
	})
}

func (d *Directory) advanceCensus() {
	for d.census.Counted() || d.census.Due() {
		if d.census.Counted() {
			d.census.End(d.k)
		} else {
			d.census.Begin(d.k, d.router)
		}
	}
}

// holdForCensus holds a query that needs every location, if the census is still under way, and reports whether it did.
func (d *Directory) holdForCensus(query *nodepb.Envelope) bool {
	if d.censusPending > 0 {
		d.held.add(d.k.Now, everyIndex, query)
	}
	return d.censusPending > 0
}
