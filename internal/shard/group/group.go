// Package group is the core of the grains that own entities: the cells, and the map, which is a
// group with no bounds. It knows nothing of viewers, and owns no goroutine, socket, lock or clock.
package group

import (
	"time"

	"github.com/google/btree"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Group is the body of a cell's or a map's grain.
type Group struct {
	k     *grain.Kernel
	rules *world.Map

	arrays []*array
	byID   map[uint64]*item
	// ordered holds the same ids, once the group has been listed.
	ordered *btree.BTreeG[uint64]
	stats   grain.Stats

	// tracked has the bit of each tracker that is in use.
	tracked trackerBit
	feeds   [2]feed
	proofs  []proof
	pager   pager
	unsaved unsaved
	recent  recentEvents
	// tickAt is zero while the group has nothing to publish.
	tickAt, slowTickAt time.Time
	// restedAt is the Unix microsecond at which the group last went to rest, by the clock of its shard then.
	restedAt    int64
	clockReadAt time.Time

	handOvers handOvers
	receipts  receipts
	horizon   horizon
	// awaiting holds outcomes until the directory, or a hand-over's target, has stored them too.
	awaiting         []awaitingOutcome
	lettersDelivered bool
	// relistAt is when to remind the directory of transient entities.
	relistAt  time.Time
	roster    roster
	census    census
	room      room
	absentees []*absentee

	play play
	undo undoLog

	// placement is nil for a cell.
	placement *placement
}

// New returns the grain of a cell or a map.
func New(key space.Key, env grain.Env) (grain.Grain, error) {
	g, err := newGroup(key, env)
	if err != nil {
		return nil, err
	}
	return g.k, nil
}

func newGroup(key space.Key, env grain.Env) (*Group, error) {
	rules, err := env.World.Map(key.Map)
	if err != nil {
		return nil, err
	}
	g := &Group{rules: rules, byID: map[uint64]*item{}}
	g.k = grain.NewKernel(key, env, g)
	g.feeds[fast].bit, g.feeds[slow].bit, g.unsaved.bit = fastBit, slowBit, journalBit
	g.feeds[slow].slow = true
	g.receipts.horizon = &g.horizon
	if key.Kind == space.MapGrain {
		g.placement = &placement{made: map[uint64]bool{}}
		g.k.Children.OnChange = g.occupancyChanged
	}
	return g, nil
}

// Start implements grain.StateMachine.
func (g *Group) Start() {
	g.tracked = journalBit
	g.resumeHandOvers()
	g.resumePromises()
	g.buryLost()
	g.announce()
	if g.placement != nil {
		g.placement.wanted = !g.rules.Instanced
		g.resumeDrop()
	}
	g.runImportedSpawnHooks()
}

// Handle implements grain.StateMachine.
func (g *Group) Handle(envelope *nodepb.Envelope) {
	g.followClock()
	switch body := envelope.GetBody().(type) {
	case *nodepb.Envelope_Commands:
		g.handleCommands(envelope, body.Commands)
	case *nodepb.Envelope_Follow:
		g.follow(envelope, body.Follow)
	case *nodepb.Envelope_Query:
		g.query(envelope, body.Query)
	case *nodepb.Envelope_Delta:
		g.hearNeighbour(envelope.GetFrom(), body.Delta)
	case *nodepb.Envelope_ServedMethods:
		g.hearAdvert(envelope.GetFrom(), body.ServedMethods)
	case *nodepb.Envelope_Answer:
		g.hearAnswer(body.Answer)
	case *nodepb.Envelope_Outcomes, *nodepb.Envelope_QueryResult:
		g.router().Receive(g.k.Now, envelope)
	}
}

func (g *Group) query(envelope *nodepb.Envelope, query *nodepb.Query) {
	switch {
	case query.GetList() != nil:
		g.k.Answer(envelope, g.list(query.GetList()))
	case query.GetRegistered() != 0:
		g.answerRegistered(envelope, query.GetRegistered())
	case query.GetRoom() != nil:
		g.holdRoom(envelope, query.GetRoom())
	case query.GetCensus():
		g.census.Ask(envelope)
	case g.placement == nil:
	case query.GetOpen():
		g.open(envelope)
	case query.GetDrop():
		g.drop(envelope)
	}
}

// Advance implements grain.StateMachine.
func (g *Group) Advance(last bool) time.Time {
	g.followClock()
	g.releaseOutcomes()
	g.answerProved()
	if g.placement != nil {
		g.advanceMap()
	}
	g.advanceCensus()
	wakeAt := deadline.Earliest(g.advanceAbsentees(), g.advancePlay(), g.settleStrays(), g.renewLeases())
	return deadline.Earliest(wakeAt, g.tick(last))
}

// Activity implements grain.StateMachine. Transient entities exist nowhere else, so they keep their group in memory.
func (g *Group) Activity() nodepb.Activity {
	empty := len(g.byID) == 0 && (g.placement == nil || len(g.k.Children.Occupied()) == 0)
	switch {
	case g.k.Sealed(), len(g.absentees) > 0, g.recent.wanted(g.k.Now):
		return nodepb.Activity_ACTIVITY_ACTIVE
	case g.holdsTransients(), len(g.handOvers.strays) > 0, len(g.play.promises.held) > 0, len(g.play.served.waiting) > 0,
		g.rules.AlwaysOn && (!empty || g.placement != nil && !g.rules.Instanced):
		return nodepb.Activity_ACTIVITY_ACTIVE
	case empty:
		return nodepb.Activity_ACTIVITY_VACANT
	default:
		return nodepb.Activity_ACTIVITY_IDLE
	}
}

// Stats implements grain.StateMachine.
func (g *Group) Stats() grain.Stats {
	stats := g.stats
	stats.Entities = len(g.byID)
	return stats
}
