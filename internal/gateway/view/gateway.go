// Package view is the core of a gateway: it holds the clients' sessions, passes their commands on,
// decides what each viewer sees at which level, and builds their frames.
// It owns no state that matters, and no goroutine, socket, lock or clock.
package view

import (
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world"
)

// Conn is one client's connection.
type Conn interface {
	// Send sends one message. It neither blocks nor keeps the slice.
	Send(message []byte)
	// Congested reports whether earlier messages still wait for the socket.
	Congested() bool
	// Close ends the connection once what was sent has gone.
	Close()
}

// Identity is what a token says.
type Identity struct {
	User string
	Role clientpb.Role
	// Maps is empty if the token has no such claim.
	Maps []string
	// Tokenless means that the client was taken at its word, as at a development gateway.
	Tokenless bool
	// Expires is zero for never.
	Expires time.Time
}

// Config describes a gateway.
type Config struct {
	World *world.World
	// Name is never used again after a restart.
	Name string
	Rand *rand.Rand
	// Verify checks the token with which a session is renewed. It must not block.
	Verify func(token string) (Identity, error)
	Log    *slog.Logger
	// Trace may start a span for a command, and return the function that ends it.
	Trace func(*nodepb.Command) (end func(*clientpb.Failure))
}

// Topic is something to subscribe to.
type Topic = mirror.Topic

// Effects is what the shell must do, in this order, before it next calls the gateway.
type Effects struct {
	Unsubscribe, Subscribe []Topic
	Send                   []*nodepb.Envelope
	// WakeAt is when to call Flush if nothing happens sooner.
	WakeAt time.Time
}

// Stats describes a gateway. Its counters start from zero with it.
type Stats struct {
	Clients, Groups, Entities int
	Frames, Bytes, Updates    uint64
	GapSnapshots, Overruns    uint64
	Refusals                  map[clientpb.Code]uint64
	// DeliveryDelay is the time from the last delta's tick to the frames that carried it.
	DeliveryDelay time.Duration
}

// Gateway takes one call at a time. Call Flush after each, or after a run of them.
type Gateway struct {
	Config
	now       time.Time
	timeline  timeline
	reachable bool
	// reachChangedAt is when reachable last changed, and watchedAt when the links were last looked at.
	// wokeAt is when the gateway last came out of a long pause.
	reachChangedAt, watchedAt, wokeAt time.Time
	router                            *route.Router
	mirror                            *mirror.Mirror
	stage                             stage
	// serverSchema and playerSchema are what a Welcome tells.
	serverSchema, playerSchema *clientpb.Schema

	// sessions also holds those that have ended since the last chores, so that ending one copies no list.
	sessions []*Session
	clients  int
	byUser   map[string][]*Session
	// replying holds the sessions that have replies waiting.
	replying []*Session
	kicks    []kickKey
	openers  openers
	calls    calls
	direct   direct
	roll     roll

	// move is where each move in turn is wrapped.
	move nodepb.Command

	frames framer
	// dueAt is when Flush next has work, which is at choresAt at the latest.
	choresAt, dueAt time.Time
	out             []*nodepb.Envelope
	stats           Stats
}

// choresEvery is how often the gateway looks at deadlines that need no precision.
const choresEvery = 250 * time.Millisecond

// New returns a gateway that cannot yet reach the cluster.
func New(config Config) *Gateway {
	g := &Gateway{Config: config, byUser: map[string][]*Session{}, calls: newCalls()}
	g.serverSchema, g.playerSchema = config.World.Schema.Proto(), config.World.Schema.PlayerProto()
	for _, m := range config.World.Maps {
		g.serverSchema.Maps = append(g.serverSchema.Maps, &clientpb.Map{Name: m.Name, ChunkSize: m.ChunkSize})
	}
	g.playerSchema.Maps = g.serverSchema.Maps
	g.stats.Refusals = map[clientpb.Code]uint64{}
	g.stage = newStage(config.World)
	g.mirror = mirror.New(config.World, &g.stage, config.Log)
	g.router = route.New(route.Config{
		Sender: config.Rand.Uint64(), Timeout: config.World.Limits.CommandTimeout, Hint: g.groupOf, Supersedes: g.outdates,
	})
	g.router.SetReachable(false)
	return g
}

func (g *Gateway) groupOf(id uint64) string {
	if e := g.mirror.Entity(id); e != nil {
		return e.Home.Name
	}
	return ""
}

func (g *Gateway) setTime(now time.Time) {
	g.now = now
	g.mirror.SetTime(now)
}

// SetReachable says whether NATS is connected and some shard is alive.
func (g *Gateway) SetReachable(now time.Time, reachable bool) {
	g.setTime(now)
	if reachable && !g.reachable {
		g.mirror.PollSoon()
		g.advertise(true)
	}
	if reachable != g.reachable {
		g.reachable, g.reachChangedAt = reachable, now
	}
	g.router.SetReachable(reachable)
}

// Shed halves the rates of the midground and the background, level times.
func (g *Gateway) Shed(level int) { g.stage.shed = level }

// Receive takes anything that comes over NATS.
func (g *Gateway) Receive(now time.Time, envelope *nodepb.Envelope) {
	g.setTime(now)
	switch body := envelope.GetBody().(type) {
	case *nodepb.Envelope_Delta:
		g.mirror.Receive(envelope.GetFrom(), body.Delta)
		if body.Delta.GetKind() == nodepb.DeltaKind_DELTA_KIND_TICK {
			g.frames.deltaTime = body.Delta.GetTime()
		}
	case *nodepb.Envelope_Call:
		g.directCall(envelope, body.Call)
	case *nodepb.Envelope_Answer:
		g.answered(body.Answer)
	case *nodepb.Envelope_ServedMethods:
		g.hearAdvert(envelope, body.ServedMethods)
	case *nodepb.Envelope_Eviction:
		g.evict(envelope.GetTo(), body.Eviction)
	default:
		g.router.Receive(now, envelope)
	}
}

// Flush does what is due, which includes sending frames, and returns what the shell must do.
func (g *Gateway) Flush(now time.Time) Effects {
	g.setTime(now)
	if !now.Before(g.choresAt) {
		g.choresAt = now.Add(choresEvery)
		g.watchSessions()
		g.watchCalls()
		g.pollRoll()
	}
	g.sendReplies()
	g.dueAt = deadline.Earliest(g.choresAt, g.sendFrames(), g.mirror.Advance())
	return g.Pass(now)
}

// Pass is the part of Flush that passes commands and replies on. It is for a caller with a small
// stack, which leaves the rest to whoever calls Flush at WakeAt.
func (g *Gateway) Pass(now time.Time) Effects {
	g.setTime(now)
	routed, routeAt := g.router.Flush(now)
	g.sendReplies()

	effects := Effects{WakeAt: deadline.Earliest(g.dueAt, routeAt)}
	effects.Unsubscribe, effects.Subscribe = netChanges(g.mirror.Subscriptions)
	if len(routed)+len(g.mirror.Send)+len(g.out) > 0 && g.reachable {
		effects.Send = slices.Concat(g.out, g.mirror.Send, routed)
	}
	for _, envelope := range effects.Send {
		envelope.From, envelope.FromGateway = g.Name, true
	}
	g.mirror.Subscriptions, g.mirror.Send, g.out = nil, nil, nil
	return effects
}

// netChanges drops the changes that undo each other. Those to one topic always alternate.
func netChanges(changes []mirror.Subscription) (unsubscribe, subscribe []Topic) {
	if len(changes) == 0 {
		return nil, nil
	}
	counts := map[Topic]int{}
	for _, change := range changes {
		counts[change.Topic]++
	}
	for _, change := range changes {
		if odd := counts[change.Topic]%2 == 1; odd && change.On {
			subscribe = append(subscribe, change.Topic)
		} else if odd {
			unsubscribe = append(unsubscribe, change.Topic)
		}
		delete(counts, change.Topic)
	}
	return unsubscribe, subscribe
}

// Stats returns the gateway's figures.
func (g *Gateway) Stats() Stats {
	stats := g.stats
	stats.Clients, stats.GapSnapshots, stats.Refusals = g.clients, g.mirror.GapSnapshots, maps.Clone(stats.Refusals)
	stats.Groups, stats.Entities = g.mirror.Size()
	return stats
}

// Control encodes a message that holds no frame.
func Control(message *clientpb.ServerMessage) []byte {
	return appendMessage([]byte{wire.ControlPrefix}, message)
}

func appendMessage(out []byte, message *clientpb.ServerMessage) []byte {
	size := message.SizeVT()
	out = slices.Grow(out, size)[:len(out)+size]
	// Marshalling cannot fail: the buffer fits, and no field is required.
	_, _ = message.MarshalToSizedBufferVT(out[len(out)-size:])
	return out
}
