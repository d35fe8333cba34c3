// Package route is the core that gets commands and queries to grains: it finds an entity's group,
// keeps each entity's commands in order, repeats what may be lost, and gives every one an end
// within a bounded time. It owns no goroutine, socket, lock or clock.
package route

import (
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/process/freelist"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// patience is how long to wait for an answer before sending again.
	patience = 400 * time.Millisecond
	// bulkyBytes is the size from which a command is costly to repeat.
	bulkyBytes = 4 << 10
	// sweepEvery is how often to look for what is overdue, while anything is under way.
	sweepEvery = 100 * time.Millisecond
	// maxPause bounds the wait between attempts that a group turns away.
	maxPause = 200 * time.Millisecond
	// maxRemembered and rememberFor bound each of the two generations of known locations.
	maxRemembered = 1 << 16
	rememberFor   = 2 * time.Minute
)

// Config describes a sender.
type Config struct {
	// Sender is random, and never used again after a restart.
	Sender uint64
	// Timeout bounds the life of a command or a query.
	Timeout time.Duration
	// Hint may say in which group an entity is, or return "".
	Hint func(id uint64) string
	// Supersedes may say that an older command need not be sent, since the next to its entity overwrites it.
	Supersedes func(newer, older *nodepb.Command) bool
}

// Router is one sender's commands and queries. Callbacks run inside Receive and Flush, and may use it.
type Router struct {
	Config
	now         time.Time
	unreachable bool

	commands window
	lines    map[uint64]*line
	// active holds every line, ready those with something to send, and timed those that will have from timedAt on.
	active, ready, timed []*line
	timedAt              time.Time
	spareCommands        freelist.List[command]
	spareLines           freelist.List[line]
	// known and knownBefore remember locations; the older is dropped when the newer is full or old.
	known, knownBefore map[uint64]string
	knownSince         time.Time

	asked      uint64
	queries    map[uint64]*query
	queryOrder []*query

	sweepAt     time.Time
	batches     map[string]*nodepb.Commands
	moveBuffers moveBuffers
	out         []*nodepb.Envelope
}

// New returns a router that takes the grains to be reachable.
func New(config Config) *Router {
	return &Router{
		Config: config, lines: map[uint64]*line{}, known: map[uint64]string{},
		queries: map[uint64]*query{}, batches: map[string]*nodepb.Commands{},
		// A finding for an earlier router at the same address must not pass for this one's.
		asked: config.Sender >> 1,
	}
}

// SetReachable says whether messages can leave. While they cannot, commands wait and then fail as
// not applied, which is more use to their senders than not knowing.
func (r *Router) SetReachable(reachable bool) { r.unreachable = !reachable }

// Receive takes an envelope of outcomes or a finding, and reports whether it was one.
func (r *Router) Receive(now time.Time, envelope *nodepb.Envelope) bool {
	r.now = now
	switch body := envelope.GetBody().(type) {
	case *nodepb.Envelope_Outcomes:
		if body.Outcomes.GetSender() != r.Sender {
			break
		}
		for _, seq := range body.Outcomes.GetDone() {
			r.ran(r.commands.get(seq), nil)
		}
		for _, outcome := range body.Outcomes.GetOutcomes() {
			r.outcome(envelope.GetFrom(), outcome)
		}
	case *nodepb.Envelope_QueryResult:
		r.found(r.queries[body.QueryResult.GetNumber()], body.QueryResult)
	default:
		return false
	}
	return true
}

// Flush returns what to send, which lacks its From, and when to call again. The slice, and its packed moves, hold until then.
func (r *Router) Flush(now time.Time) (send []*nodepb.Envelope, wakeAt time.Time) {
	r.now = now
	if !r.sweepAt.IsZero() && !now.Before(r.sweepAt) {
		r.sweepAt = time.Time{}
		r.sweepQueries()
		r.sweepLines()
	}
	if !r.timedAt.IsZero() && !now.Before(r.timedAt) {
		r.wakeTimed()
	}
	// Sending may find lines that are ready in turn.
	for i := 0; i < len(r.ready); i++ { //nolint:intrange // The list grows meanwhile.
		r.ready[i].ready = false
		r.send(r.ready[i])
	}
	r.ready = r.ready[:0]
	r.moveBuffers.keep(r.batches)
	clear(r.batches)
	send, r.out = r.out, nil
	if r.commands.count+len(r.queries) == 0 {
		return send, time.Time{}
	}
	if r.sweepAt.IsZero() {
		r.sweepAt = now.Add(sweepEvery)
	}
	return send, deadline.Earliest(r.sweepAt, r.timedAt)
}

func unavailable(why *clientpb.Failure) *clientpb.Failure {
	if why != nil {
		return why
	}
	return clientpb.Failf(clientpb.Code_CODE_UNAVAILABLE, "the cluster cannot be reached just now")
}

func unknown() *clientpb.Failure {
	return clientpb.Failf(clientpb.Code_CODE_UNKNOWN, "no answer came in time; the command may have been applied, so repeat it with its key")
}
