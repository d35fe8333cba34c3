// Package group is the core of the grains that own entities: the cells, and the map, which is a
// group with no bounds. It knows nothing of viewers, and owns no goroutine, socket, lock or clock.
//
// This package only wires the parts together, and passes each message to its part. The parts are the packages
// below it. Each imports only parts that come before it in this list:
//
//	dedup       marks, receipts and the horizon, by which a command applies once
//	motion      how entities have moved in the last second
//	entity      the entities, their dirty lists, tombstones, the undo log and watches
//	feed        deltas, snapshots and events for followers
//	neighbours  mirrors of other groups, and the queries of game logic
//	outbound    commands to other groups, and calls to serving clients
//	registry    letters to the directory
//	handover    entities that leave and arrive
//	command     commands and their ops, and the group's part in transactions
//	promise     requests of game logic that must take effect exactly once, and their continuations
//	rules       game logic, which handover and command call through interfaces
//	worldmap    placed entities, drops, and the count towards drop_when_empty
package group

import (
	"log/slog"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/command"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/shard/group/feed"
	"github.com/ambit-net/ambit/internal/shard/group/handover"
	"github.com/ambit-net/ambit/internal/shard/group/neighbours"
	"github.com/ambit-net/ambit/internal/shard/group/outbound"
	"github.com/ambit-net/ambit/internal/shard/group/promise"
	"github.com/ambit-net/ambit/internal/shard/group/registry"
	"github.com/ambit-net/ambit/internal/shard/group/rules"
	"github.com/ambit-net/ambit/internal/shard/group/worldmap"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Group is the grain.StateMachine of a cell or a map.
type Group struct {
	k          *grain.Kernel
	dedup      *dedup.Table
	store      *entity.Store
	feed       *feed.Publisher
	neighbours *neighbours.Watcher
	sender     *outbound.Sender
	servers    *outbound.Servers
	registry   *registry.Registry
	handovers  *handover.Manager
	commands   *command.Processor
	promises   *promise.Queue
	rules      *rules.Runtime
	seal       *worldmap.Seal
	// worldMap is nil for a cell.
	worldMap *worldmap.Map

	clockReadAt time.Time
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
	settings, err := env.World.Map(key.Map)
	if err != nil {
		return nil, err
	}
	g := &Group{}
	k := grain.NewKernel(key, env, g)
	g.k = k
	g.dedup = dedup.New(k)
	g.store = entity.NewStore(k, settings, g.dedup)
	g.feed = feed.New(k, g.store)
	g.neighbours = neighbours.New(k, g.store)
	g.sender = outbound.NewSender(k, g.store, g.neighbours.GroupOf)
	g.sender.SeenTransient = g.neighbours.SeenTransient
	g.servers = outbound.NewServers(k)
	g.registry = registry.New(k, g.store, g.dedup, g.feed, g.sender)
	g.handovers = handover.New(k, handover.Parts{Store: g.store, Dedup: g.dedup, Feed: g.feed, Registry: g.registry, Sender: g.sender})
	g.commands = command.New(k, command.Parts{
		Store: g.store, Dedup: g.dedup, Feed: g.feed, Registry: g.registry, Handovers: g.handovers, Servers: g.servers, Sender: g.sender,
	})
	g.promises = promise.New(k, promise.Parts{Store: g.store, Commands: g.commands, Handovers: g.handovers, Sender: g.sender, Servers: g.servers})
	g.rules = rules.New(k, rules.Parts{
		Store: g.store, Feed: g.feed, Neighbours: g.neighbours, Sender: g.sender, Handovers: g.handovers, Commands: g.commands, Promises: g.promises,
	})
	g.handovers.Logic, g.commands.Logic = g.rules, g.rules
	g.promises.Logic = g.rules
	g.seal = worldmap.NewSeal(k, g.store, g.handovers)
	if key.Kind == space.MapGrain {
		g.worldMap = worldmap.New(k, worldmap.Parts{
			Store: g.store, Dedup: g.dedup, Feed: g.feed, Registry: g.registry, Commands: g.commands, Sender: g.sender, Seal: g.seal,
		})
	}
	return g, nil
}

// Replay returns what a group's journal comes to, as one snapshot, and needs only the world's types.
// Like a running group it goes on past a change that does not fit. The first such is its error.
func Replay(key space.Key, types *schema.Schema, records []*nodepb.Record) (*nodepb.Record, error) {
	mapName, _, instanced := strings.Cut(key.Map, "/")
	w := &world.World{Schema: types, Maps: []*world.Map{{Name: mapName, Instanced: instanced}}}
	g, err := newGroup(key, grain.Env{World: w, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	snapshot := g.k.Replay(records)
	return snapshot, g.store.Misfit
}

// PromiseReceiptKey returns the key of the receipt that a promise's command leaves, if it has a key.
func PromiseReceiptKey(body *clientpb.Command) string { return dedup.UserKey("", body.GetKey()) }

// PlacedName returns the hash by which a map's journal says that a placed entity has been created.
func PlacedName(name string) uint64 { return worldmap.NameHash(name) }

func (g *Group) Apply(record *nodepb.Record) {
	g.store.Apply(record)
	g.dedup.Apply(record)
	g.registry.Apply(record)
	g.commands.Apply(record)
	g.promises.Apply(record)
	g.feed.Apply(record)
	if g.worldMap != nil {
		g.worldMap.Apply(record)
	}
}

func (g *Group) Collect(record *nodepb.Record, scope grain.Scope) {
	g.store.Collect(record, scope)
	// After the store, which may raise the horizon by leaving out expired marks.
	g.dedup.Collect(record, scope)
	g.registry.Collect(record, scope)
	g.commands.Collect(record, scope)
	g.promises.Collect(record, scope)
	g.feed.Collect(record, scope)
	if g.worldMap != nil {
		g.worldMap.Collect(record, scope)
	}
}

func (g *Group) Start() {
	g.store.Start()
	g.handovers.Start()
	g.promises.Start()
	g.registry.Start()
	g.feed.Start()
	if g.worldMap != nil {
		g.worldMap.Start()
	}
	g.rules.Start()
}

func (g *Group) Handle(envelope *nodepb.Envelope) {
	g.catchUp()
	switch body := envelope.GetBody().(type) {
	case *nodepb.Envelope_Commands:
		g.commands.HandleBatch(envelope, body.Commands)
	case *nodepb.Envelope_Follow:
		g.feed.Follow(envelope)
		if g.worldMap != nil && envelope.GetFromGateway() && body.Follow.GetPartial() == 0 {
			g.worldMap.NoteViewer()
		}
	case *nodepb.Envelope_Query:
		g.query(envelope, body.Query)
	case *nodepb.Envelope_Delta:
		g.neighbours.Receive(envelope.GetFrom(), body.Delta)
	case *nodepb.Envelope_ServedMethods:
		g.servers.Learn(envelope.GetFrom(), body.ServedMethods.GetMethods())
		g.promises.ServersChanged()
	case *nodepb.Envelope_Answer:
		g.promises.TakeAnswer(body.Answer)
	case *nodepb.Envelope_ServiceAnswer:
		g.promises.TakeServiceAnswer(body.ServiceAnswer)
	case *nodepb.Envelope_Outcomes, *nodepb.Envelope_QueryResult:
		g.sender.Router().Receive(g.k.Now, envelope)
	}
}

func (g *Group) query(envelope *nodepb.Envelope, query *nodepb.Query) {
	switch {
	case query.GetList() != nil:
		g.k.Answer(envelope, list(g.k, g.store, query.GetList()))
	case query.GetRegistered() != 0:
		g.registry.AnswerRegistered(envelope, query.GetRegistered())
	case query.GetRoom() != nil:
		g.handovers.HoldCapacity(envelope, query.GetRoom())
	case query.GetWatch() != nil:
		g.k.Answer(envelope, g.store.Watches.Answer(query.GetWatch(), g.rules.Resting()))
	case query.GetDraft() != nil:
		g.commands.Draft(envelope, query.GetDraft())
	case query.GetCensus():
		g.registry.Census.Ask(envelope)
	case query.GetOpen() && g.worldMap != nil:
		g.worldMap.Open(envelope)
	case query.GetDrop() && g.worldMap != nil:
		g.worldMap.Drop(envelope)
	}
}

func (g *Group) ReceiveLetter(letter *nodepb.Letter) bool {
	g.catchUp()
	switch body := letter.GetBody().(type) {
	case *nodepb.Letter_Handover:
		return g.handovers.Take(letter)
	case *nodepb.Letter_Birth:
		return g.commands.TakeBirth(body.Birth)
	case *nodepb.Letter_Seal:
		return g.seal.Take(letter)
	case *nodepb.Letter_Clear:
		// No node sends this letter any more, but an older store may still hold one.
		g.seal.Clear()
	case *nodepb.Letter_Revocation:
		g.registry.Revoke(body.Revocation)
	case *nodepb.Letter_Announced:
		g.commands.EndAnnouncement(body.Announced)
	case *nodepb.Letter_Promise:
		g.promises.Take(body.Promise)
	default:
		g.k.RefuseLetter(letter)
		return false
	}
	return true
}

func (g *Group) LetterDelivered(letter *nodepb.Letter) {
	g.commands.LetterDelivered()
	if letter.GetHandover() != nil {
		g.handovers.Delivered(letter)
	}
}

// Advance has the feed come last, so that a delta holds all that its tick has changed.
func (g *Group) Advance(last bool) time.Time {
	g.catchUp()
	g.commands.ReleaseOutcomes()
	g.feed.AnswerFenceChecks()
	g.seal.Advance()
	var surveyAt time.Time
	if g.worldMap != nil {
		surveyAt = g.worldMap.Advance()
	}
	g.registry.AdvanceCensus()
	wakeAt := deadline.Soonest(g.k.Now,
		surveyAt,
		g.handovers.ReturnVisitors(),
		g.rules.Advance(),
		g.neighbours.Advance(),
		g.promises.Advance(),
		g.commands.AdvanceTransactions(),
		g.servers.Advance(),
		g.sender.Flush(),
		g.handovers.RunChecks(),
		g.commands.NextLifetimeEnd(),
		g.registry.RenewLeases(),
		g.feed.Tick(last),
	)
	g.commands.ResumeCalls()
	if g.promises.Changed || g.worldMap != nil && g.worldMap.Changed {
		// The router has answered a promise or a survey during its flush.
		return g.k.Now
	}
	return wakeAt
}

// catchUp does what the passing of time requires before the group does anything else.
func (g *Group) catchUp() {
	g.checkClock()
	g.store.Watches.Expire()
	g.commands.EndLifetimes()
}

// checkClock has the parts restate their times if the wall clock has been stepped, which the monotonic clock shows.
func (g *Group) checkClock() {
	before := g.clockReadAt
	g.clockReadAt = g.k.Now
	step := time.Duration(g.k.Now.UnixNano()-before.UnixNano()) - g.k.Now.Sub(before)
	if before.IsZero() || step.Abs() < entity.NoticeableSkew {
		return
	}
	g.feed.ClockStepped()
	g.rules.ClockStepped()
	g.neighbours.ClockStepped()
	g.store.ClockStepped(step)
	g.handovers.ClockStepped(step)
}

// Activity keeps a group with transient entities in memory, since those exist nowhere else.
func (g *Group) Activity() nodepb.Activity {
	isMap, settings := g.worldMap != nil, g.store.Map
	empty := g.store.Len() == 0 && (!isMap || len(g.k.Children.Occupied()) == 0)
	switch {
	case g.k.Sealed(), g.store.HoldsTransients(), g.handovers.Busy(), g.feed.KeepsEvents(), g.promises.Len() > 0, g.servers.Waiting() > 0:
		return nodepb.Activity_ACTIVITY_ACTIVE
	case g.commands.InTransactions(), g.store.NeedsTime(), settings.AlwaysOn && (!empty || isMap && !settings.Instanced):
		return nodepb.Activity_ACTIVITY_ACTIVE
	case isMap && g.worldMap.AwaitsEmptiness():
		return nodepb.Activity_ACTIVITY_ACTIVE
	case empty && (!isMap || !g.worldMap.HasPlaced()):
		return nodepb.Activity_ACTIVITY_VACANT
	default:
		return nodepb.Activity_ACTIVITY_IDLE
	}
}

func (g *Group) Stats() grain.Stats {
	return grain.Stats{
		Entities: g.store.Len(), Ticks: g.feed.Ticks, HandOvers: g.handovers.Sent,
		SkippedTicks: g.rules.SkippedTicks, Panics: g.rules.Panics,
	}
}
