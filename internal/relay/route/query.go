package route

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

type query struct {
	to               string
	body             *nodepb.Query
	wanted           func() bool
	done             func(*nodepb.QueryResult)
	resendAt, giveUp time.Time
	sent             bool
}

// Ask sends a query until it is answered. If it is not in time, done gets a finding that is a failure.
func (r *Router) Ask(now time.Time, to space.Key, body *nodepb.Query, done func(*nodepb.QueryResult)) {
	r.AskWhile(now, to, body, func() bool { return true }, done)
}

// AskWhile is Ask for a query that is given up as soon as it is no longer wanted.
func (r *Router) AskWhile(now time.Time, to space.Key, body *nodepb.Query, wanted func() bool, done func(*nodepb.QueryResult)) {
	r.now = now
	r.asked++
	body.Number = r.asked
	q := &query{to: to.String(), body: body, wanted: wanted, done: done, giveUp: now.Add(r.Timeout)}
	r.queries[r.asked], r.queryOrder = q, append(r.queryOrder, q)
	r.sendQuery(q)
}

func (r *Router) sendQuery(q *query) {
	if r.unreachable {
		return
	}
	q.sent, q.resendAt = true, r.now.Add(patience)
	r.out = append(r.out, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: q.to, Body: &nodepb.Envelope_Query{Query: q.body}})
}

func (r *Router) found(q *query, finding *nodepb.QueryResult) {
	if q != nil {
		delete(r.queries, q.body.GetNumber())
		q.done(finding)
	}
}

func (r *Router) sweepQueries() {
	r.queryOrder = slices.DeleteFunc(r.queryOrder, func(q *query) bool { return r.queries[q.body.GetNumber()] == nil })
	for _, q := range r.queryOrder {
		switch {
		case r.now.Before(q.giveUp) && q.wanted():
			if !r.now.Before(q.resendAt) {
				r.sendQuery(q)
			}
		case q.sent && q.body.GetDrop():
			r.found(q, &nodepb.QueryResult{Failure: unknown()})
		default:
			r.found(q, &nodepb.QueryResult{Failure: unavailable(nil)})
		}
	}
}
