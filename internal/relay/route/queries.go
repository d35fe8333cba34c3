package route

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

type query struct {
	to                 string
	body               *nodepb.Query
	wanted             func() bool
	done               func(*nodepb.QueryResult)
	resendAt, giveUpAt time.Time
	sent               bool
}

// Ask sends a query until it is answered. If no answer comes in time, done gets a result that is a failure.
func (r *Router) Ask(now time.Time, to space.Key, body *nodepb.Query, done func(*nodepb.QueryResult)) {
	r.AskWhile(now, to, body, func() bool { return true }, done)
}

// AskWhile is Ask for a query that is given up as soon as it is no longer wanted.
func (r *Router) AskWhile(now time.Time, to space.Key, body *nodepb.Query, wanted func() bool, done func(*nodepb.QueryResult)) {
	r.now = now
	r.lastQuery++
	body.Number = r.lastQuery
	q := &query{to: to.String(), body: body, wanted: wanted, done: done, giveUpAt: now.Add(r.Timeout)}
	r.queries[r.lastQuery] = q
	r.queryOrder = append(r.queryOrder, q)
	r.sendQuery(q)
}

func (r *Router) sendQuery(q *query) {
	if r.unreachable {
		return
	}
	q.sent, q.resendAt = true, r.now.Add(resendAfter)
	r.out = append(r.out, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: q.to, Body: &nodepb.Envelope_Query{Query: q.body}})
}

func (r *Router) endQuery(q *query, result *nodepb.QueryResult) {
	if q != nil {
		delete(r.queries, q.body.GetNumber())
		q.done(result)
	}
}

func (r *Router) sweepQueries() {
	r.queryOrder = slices.DeleteFunc(r.queryOrder, func(q *query) bool { return r.queries[q.body.GetNumber()] == nil })
	for _, q := range r.queryOrder {
		switch {
		case r.now.Before(q.giveUpAt) && q.wanted():
			if !r.now.Before(q.resendAt) {
				r.sendQuery(q)
			}
		case q.sent && q.body.GetDrop():
			// A drop is the one query whose effect a client is waiting to hear of.
			r.endQuery(q, &nodepb.QueryResult{Failure: unknown()})
		default:
			r.endQuery(q, &nodepb.QueryResult{Failure: unavailable()})
		}
	}
}
