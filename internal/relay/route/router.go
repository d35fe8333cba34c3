// Package route is the core that gets commands and queries to grains. It finds an entity's group,
// keeps each entity's commands in order, repeats what may have been lost, and ends every command
// and query within a bounded time. Gateways, groups and the directory each own a Router.
//
// It does not know what a command does, and owns no goroutine, socket, lock or clock.
package route

import (
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/process/freelist"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// resendAfter is how long to wait for an answer before sending again.
	resendAfter = 400 * time.Millisecond
	// sweepEvery is how often to look for what is overdue, while anything is under way.
	sweepEvery = 100 * time.Millisecond
	// trimEvery is how often spare memory is given back.
	trimEvery = 5 * time.Second
)

// Config describes a sender.
type Config struct {
	// Sender is random, and never used again after a restart.
	Sender uint64
	// Timeout bounds the life of a command or a query.
	Timeout time.Duration
	// Hint, if set, says in which group an entity is, or returns "".
	Hint func(id uint64) string
	// Supersedes, if set, reports whether a command overwrites all that the one before it to its entity writes.
	Supersedes func(newer, older *nodepb.Command) bool
}

// Router holds one sender's commands and queries. Callbacks run inside Receive and Flush, and may use the router.
type Router struct {
	Config
	now         time.Time
	unreachable bool
	sweepAt     time.Time

	commands window
	byEntity map[uint64]*queue
	// byPartition holds the queues of ops on teams.
	byPartition map[string]*queue
	// queues holds every queue, ready those with something to send, and delayed those that will have, from delayedUntil on.
	queues, ready, delayed []*queue
	delayedUntil           time.Time
	locations              cache[uint64, string]
	// epochs holds the newest activation of each group that has answered.
	epochs cache[string, uint64]

	lastQuery  uint64
	queries    map[uint64]*query
	queryOrder []*query

	// out is what the next Flush returns, and batches the newest of its batches for each group.
	out     []*nodepb.Envelope
	batches map[string]*nodepb.Commands

	spareCommands freelist.List[command]
	spareQueues   freelist.List[queue]
	spareMoves    [][]byte
	trimAt        time.Time
}

// New returns a router that takes the grains to be reachable.
func New(config Config) *Router {
	return &Router{
		Config: config, byEntity: map[uint64]*queue{}, byPartition: map[string]*queue{},
		queries: map[uint64]*query{}, batches: map[string]*nodepb.Commands{},
		// A result for an earlier router at the same address must not pass for this one's.
		lastQuery: config.Sender >> 1,
	}
}

// SetReachable says whether messages can leave. While they cannot, commands wait and then fail as
// not applied, which is more use to their senders than an unknown outcome.
func (r *Router) SetReachable(reachable bool) { r.unreachable = !reachable }

// Receive takes an envelope of outcomes or a query's result, and ignores any other.
func (r *Router) Receive(now time.Time, envelope *nodepb.Envelope) {
	r.now = now
	switch body := envelope.GetBody().(type) {
	case *nodepb.Envelope_Outcomes:
		if body.Outcomes.GetSender() == r.Sender {
			r.receiveOutcomes(envelope.GetFrom(), body.Outcomes)
		}
	case *nodepb.Envelope_QueryResult:
		r.endQuery(r.queries[body.QueryResult.GetNumber()], body.QueryResult)
	}
}

// Flush returns what to send and when to call again. The caller fills in each envelope's From.
// The batches' moves are valid until the next call.
func (r *Router) Flush(now time.Time) (send []*nodepb.Envelope, wakeAt time.Time) {
	r.now = now
	r.locations.age(now)
	r.epochs.age(now)
	if !now.Before(r.trimAt) {
		r.trimAt, r.spareMoves = now.Add(trimEvery), nil
		r.spareCommands.Trim()
		r.spareQueues.Trim()
	}
	if !r.sweepAt.IsZero() && !now.Before(r.sweepAt) {
		r.sweepAt = time.Time{}
		r.sweepQueries()
		r.sweepQueues()
	}
	if !r.delayedUntil.IsZero() && !now.Before(r.delayedUntil) {
		r.wakeDelayed()
	}
	for i := 0; i < len(r.ready); i++ { //nolint:intrange // Sending may make more queues ready.
		r.ready[i].inReady = false
		r.send(r.ready[i])
	}
	r.ready = r.ready[:0]
	for _, batch := range r.batches {
		if cap(batch.Moves) > 0 {
			r.spareMoves = append(r.spareMoves, batch.Moves[:0])
		}
	}
	clear(r.batches)
	send, r.out = r.out, nil
	if r.commands.count+len(r.queries) == 0 {
		return send, time.Time{}
	}
	if r.sweepAt.IsZero() {
		r.sweepAt = now.Add(sweepEvery)
	}
	return send, deadline.Earliest(r.sweepAt, r.delayedUntil)
}

func unavailable() *clientpb.Failure {
	return clientpb.Failf(clientpb.Code_CODE_UNAVAILABLE, "the cluster cannot be reached just now")
}

func unknown() *clientpb.Failure {
	return clientpb.Failf(clientpb.Code_CODE_UNKNOWN, "no answer came in time; the command may have been applied, so repeat it with its key")
}
