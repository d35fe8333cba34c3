// Package cluster makes shards one Proto.Actor cluster. It is the shell around three cores, which take every decision:
// internal/cluster/membership says who is in the cluster, internal/cluster/placement where each grain runs, and
// internal/cluster/balance which grains move to even out the load.
// The shell connects them to memberlist, NATS and the grains' actors. It knows nothing of what grains do.
//
// It is a part for package host, and carries no promise of compatibility.
package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/ambit-net/ambit/internal/cluster/balance"
	"github.com/ambit-net/ambit/internal/cluster/membership"
	"github.com/ambit-net/ambit/internal/cluster/placement"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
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

	// Activate returns the actor of a grain, which gets a *Work whenever there is something to do.
	Activate func(*Activation) actor.Actor
	// Changed is called when grains may have changed owners.
	Changed func()
	// Dropped is told of each envelope that is dropped, and Migrated of each grain that has reached another member.
	Dropped  func(cause string)
	Migrated func()
	Log      *slog.Logger
}

// Node is one member. Any goroutine may use it.
type Node struct {
	cfg     Config
	system  *actor.ActorSystem
	workers *workerPool
	// transport and gossip are nil for a standalone member.
	transport transport
	gossip    *gossip

	wake, drained chan struct{}
	stop          context.CancelFunc
	stopped       <-chan struct{}
	goroutines    sync.WaitGroup
	closing       sync.Once

	// mu guards the cores, and the lookup's tables, which mirror them. Whatever changes them goes through update.
	mu         sync.RWMutex
	membership *membership.Core
	placement  *placement.Core
	balance    *balance.Core
	lookup     *lookup
}

// Start binds the member's addresses and looks for others. It takes no grains until Serve.
func Start(cfg Config) (*Node, error) {
	ctx, stop := context.WithCancel(context.Background())
	n := &Node{
		cfg:     cfg,
		system:  newActorSystem(cfg.Log),
		workers: &workerPool{jobs: make(chan func()), stopped: ctx.Done()},
		wake:    make(chan struct{}, 1),
		drained: make(chan struct{}),
		stop:    stop,
		stopped: ctx.Done(),
	}
	name := cfg.Relay.Name()
	n.lookup = newLookup(n)
	n.placement = placement.New(name, cfg.Log, func(key string) uint64 { return n.lookup.active[key].LastSeq.Load() })
	n.balance = balance.New(name, cfg.Log, n.placement)
	n.membership = membership.New(time.Now(), membership.Config{Name: name, Standalone: cfg.Standalone, Placement: n.placement, Log: cfg.Log})
	if !cfg.Standalone {
		if err := n.bind(); err != nil {
			stop()
			return nil, err
		}
		n.goroutines.Go(func() { n.gossip.joinNamed(ctx) })
	}
	cfg.Beacons.OnChange(n.stepSoon)
	cfg.Beacons.ListenToPeers(n.receiveByNATS)
	cfg.Beacons.ShowPresence()
	n.goroutines.Go(func() { n.workers.shrink(ctx) })
	n.goroutines.Go(n.controlLoop)
	return n, nil
}

func (n *Node) bind() error {
	gossip, rpc, err := n.cfg.endpoints()
	if err != nil {
		return err
	}
	n.transport, err = startTransport(n, rpc)
	if err != nil {
		return fmt.Errorf("cannot listen for other shards' grains; choose another --rpc: %w", err)
	}
	n.update(func(time.Time) { n.membership.SetRPC(n.system.Address()) })
	n.gossip, err = startGossip(n, gossip)
	if err != nil {
		n.transport.stop()
		return fmt.Errorf("cannot listen for gossip; choose another --gossip: %w", err)
	}
	return nil
}

// Serve lets the member take grains, once it has joined every shard that it hears of.
func (n *Node) Serve() {
	n.update(n.membership.Serve)
	n.stepSoon()
}

// Ready returns nil while the member takes grains, and otherwise why it does not.
func (n *Node) Ready() error {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.membership.Ready()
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
	return n.placement.Table().Len()
}

// Owns reports whether a grain belongs on this member.
func (n *Node) Owns(key string) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.placement.Table().Owner(key) == n.cfg.Relay.Name()
}

// CutLinks counts the peers that this member has lately been unable to reach by RPC, and by gossip.
func (n *Node) CutLinks() (rpc, gossip int) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.membership.CutLinks()
}

// Drain migrates every grain to the other members, or stores it if there are none, and then leaves and closes.
func (n *Node) Drain(ctx context.Context) error {
	defer n.shutDown(true)
	n.update(n.membership.Drain)
	select {
	case <-n.drained:
	case <-n.stopped:
	case <-ctx.Done():
		return fmt.Errorf("not every grain was stored or moved; others will load them from their journals: %w", ctx.Err())
	}
	return nil
}

// Close stops the member without a word to the others, as a crash would. It also ends a Drain.
func (n *Node) Close() { n.shutDown(false) }

func (n *Node) shutDown(announce bool) {
	n.closing.Do(func() {
		n.stop()
		n.goroutines.Wait()
		n.update(func(now time.Time) {
			n.membership.Close()
			n.carryOut(now) // The mail that is left is dropped.
			n.lookup.waiting = nil
		})
		if announce {
			n.cfg.Beacons.Announce(&nodepb.Beacon{Gone: true})
		}
		if n.gossip != nil {
			n.gossip.stop(announce)
			n.transport.stop()
		}
	})
}

// demoted passes a library's logs on at debug level. What matters in them, the cores say themselves.
type demoted struct{ slog.Handler }

func libraryLog(log *slog.Logger) *slog.Logger { return slog.New(demoted{log.Handler()}) }

func (d demoted) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && d.Handler.Enabled(ctx, slog.LevelDebug)
}

func (d demoted) Handle(ctx context.Context, record slog.Record) error {
	record.Level = slog.LevelDebug
	return d.Handler.Handle(ctx, record)
}
