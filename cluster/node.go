// Package cluster makes shards one Proto.Actor cluster. Memberlist says who lives, rendezvous hashing
// says where each grain belongs, and grains move with their state when that changes.
// Two members that cannot reach each other go on through NATS.
// It knows nothing of what grains do. Where members disagree, the grains' journals decide.
//
// It is a part for package host, and carries no promise of compatibility.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
	"github.com/ambit-net/ambit/relay"
)

// Config describes a member. Only the addresses and Standalone are optional.
type Config struct {
	// Relay gives the member its name and its keys, and Beacons carries its beacons, and whatever a cut link cannot.
	Relay   *relay.Conn
	Beacons *relay.ShardLink
	// Gossip and RPC are bound. Both default to a free port, Gossip on loopback and RPC on Gossip's host.
	Gossip, RPC string
	// Advertise is the host by which others reach this member, if it is not the one that is bound.
	Advertise string
	// Join lists the gossip addresses of other members. Names are resolved again and again.
	Join []string
	// Standalone makes it the only member, with no socket.
	Standalone bool
	// A grain's mailbox that holds this much drops further mail.
	MailboxMessages, MailboxBytes int

	// Activate returns the actor of a grain, which gets a *Turn whenever there is something to do.
	Activate func(*Activation) actor.Actor
	// Changed is called when grains may have changed owners.
	Changed func()
	// Dropped is told of each envelope that is dropped, and Moved of each grain that has reached another member.
	Dropped func(cause string)
	Moved   func()
	Log     *slog.Logger
}

// Node is one member. Any goroutine may use it.
type Node struct {
	cfg    Config
	name   string
	system *actor.ActorSystem
	lookup *lookup
	// transport and gossip are nil for a standalone member.
	transport transport
	gossip    *gossip

	wake    chan struct{}
	stop    context.CancelFunc
	stopped <-chan struct{}
	crew    *crew
	working sync.WaitGroup
	closing sync.Once
	drained chan struct{}

	mu sync.RWMutex
	// badge is replaced, never changed.
	badge *nodepb.NodeMeta
	// allowed is when Serve was called.
	allowed time.Time
	// obstacle says why the member does not serve.
	obstacle error
	closed   bool
	peers    map[string]*peer
	table    rendezvous.Table
	// unsettled is when the members were first seen to disagree on the table, or zero if they agree.
	unsettled time.Time
	waiting   []*Mail
	active    map[string]*Activation
	// strays belong elsewhere. Those that are moving have been asked to yield.
	strays, moving map[*Activation]bool
}

// Start binds the member's addresses and looks for others. It takes no grains until Serve.
func Start(cfg Config) (*Node, error) {
	n := &Node{
		cfg:      cfg,
		name:     cfg.Relay.Name(),
		wake:     make(chan struct{}, 1),
		drained:  make(chan struct{}),
		badge:    &nodepb.NodeMeta{Version: 1},
		obstacle: errors.New("starting"),
		peers:    map[string]*peer{},
		active:   map[string]*Activation{},
		strays:   map[*Activation]bool{},
		moving:   map[*Activation]bool{},
	}
	n.system = actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return libraryLog(cfg.Log) }))
	n.lookup = newLookup(n)
	if !cfg.Standalone {
		if err := n.bind(); err != nil {
			return nil, err
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	n.stop, n.stopped = stop, ctx.Done()
	n.crew = &crew{jobs: make(chan func()), stopped: n.stopped}
	n.working.Go(n.crew.shrink)
	cfg.Beacons.OnChange(n.nudge)
	cfg.Beacons.ListenToPeers(n.receiveRelayed)
	n.working.Go(func() { (&steward{Node: n}).run(ctx) })
	if n.gossip != nil {
		n.working.Go(func() { n.gossip.joinNamed(ctx) })
	}
	return n, nil
}

func (n *Node) bind() error {
	gossip, rpc, err := n.cfg.endpoints()
	if err != nil {
		return err
	}
	if n.transport, err = startTransport(n, rpc); err != nil {
		return fmt.Errorf("cannot listen for other shards' grains; choose another --rpc: %w", err)
	}
	n.badge.Rpc = n.system.Address()
	if n.gossip, err = startGossip(n, gossip); err != nil {
		n.transport.stop()
		return fmt.Errorf("cannot listen for gossip; choose another --gossip: %w", err)
	}
	return nil
}

// nudge has the steward look at things soon.
func (n *Node) nudge() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// Serve lets the member take grains, once it has joined every shard that it hears of.
func (n *Node) Serve() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.allowed = time.Now()
	n.nudge()
}

// Ready returns nil while the member takes grains, and otherwise why it does not.
func (n *Node) Ready() error {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.obstacle
}

// GossipAddr is where others join this member. It is empty for a standalone one.
func (n *Node) GossipAddr() string {
	if n.gossip == nil {
		return ""
	}
	return n.gossip.address
}

// Members counts the members that take grains.
func (n *Node) Members() int {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.table.Len()
}

// Owns reports whether a grain belongs on this member.
func (n *Node) Owns(key string) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.table.Owner(key) == n.name
}

// Drain moves every grain to the other members, or stores it if there are none, and then leaves and closes.
func (n *Node) Drain(ctx context.Context) error {
	defer n.shut(true)
	n.mu.Lock()
	n.setDuty(nodepb.ShardState_SHARD_STATE_DRAINING, errors.New("draining"))
	n.mu.Unlock()
	select {
	case <-n.drained:
	case <-n.stopped:
	case <-ctx.Done():
		return fmt.Errorf("not every grain was stored or moved; others will load them from their journals: %w", ctx.Err())
	}
	return nil
}

// Close stops the member without a word to the others, as a crash would. It also ends a Drain.
func (n *Node) Close() { n.shut(false) }

func (n *Node) shut(goodbye bool) {
	n.closing.Do(func() {
		n.stop()
		n.working.Wait()
		n.mu.Lock()
		n.closed, n.obstacle, n.waiting = true, errors.New("stopped"), nil
		for _, a := range n.active {
			n.remove(a)
		}
		n.mu.Unlock()
		if goodbye {
			n.cfg.Beacons.Announce(&nodepb.Beacon{Gone: true})
		}
		if n.gossip == nil {
			return
		}
		if goodbye {
			n.gossip.leave()
		}
		n.gossip.stop()
		n.transport.stop()
	})
}

// demoted passes a library's logs on at debug level. What matters in them, this package says itself.
type demoted struct{ slog.Handler }

func libraryLog(log *slog.Logger) *slog.Logger { return slog.New(demoted{log.Handler()}) }

func (d demoted) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && d.Handler.Enabled(ctx, slog.LevelDebug)
}

func (d demoted) Handle(ctx context.Context, record slog.Record) error {
	record.Level = slog.LevelDebug
	return d.Handler.Handle(ctx, record)
}
