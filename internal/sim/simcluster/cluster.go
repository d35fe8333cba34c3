// Package simcluster runs the product's own cores as a whole cluster, on one goroutine and a manual
// clock: shards, a journal, a network, gateways and clients. The same seed and the same calls give
// the same history. It stands in for the shells, can be made to fail as they can, and judges nothing.
package simcluster

import (
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world"
)

// Config describes a cluster. Only Env.World is required.
type Config struct {
	// Env is what every grain gets. New supplies NewID, and a silent Log if there is none.
	Env  grain.Env
	Seed uint64
	// Shards and Gateways are one if zero.
	Shards, Gateways int
	// Steering gives each gateway a URL, which is its index, so that they steer clients among themselves.
	Steering bool
	// Verify checks tokens. Without it gateways take only logins by user and role.
	Verify func(token string) (view.Identity, error)
	Taps   Taps
}

// Taps let a caller watch, or tamper with, what passes between the cores. Each may be nil.
type Taps struct {
	// Sent sees each envelope that leaves a node for at least one node, with the names of both and its encoded size.
	Sent func(from string, to []string, envelope *nodepb.Envelope, bytes int)
	// Deliver sees each envelope, decoded, as it reaches a node.
	Deliver func(*nodepb.Envelope)
	// Append sees each write before a journal that ends at last judges it.
	Append func(key string, write *nodepb.Append, last uint64)
	// Stored sees each write that a journal has taken.
	Stored func(key string, write nodepb.Append, seq uint64)
	// StoreError sees each error with which package journal stops a node or an export, and returns the one to go by.
	StoreError func(error) error
	// LinkPacket sees each packet of a datagram link that comes by the socket, and returns the one to go by.
	LinkPacket func(message []byte) []byte
}

// Faults is how the network between nodes and the store behave. The zero value is instant and perfect.
type Faults struct {
	// A message takes Delay and up to Jitter more. That alone keeps the order between two nodes.
	Delay, Jitter time.Duration
	// Loss, Repeat and Reorder are the chances that a message is dropped, comes twice, or is
	// overtaken. A repeated or overtaken message is late by up to Lateness.
	Loss, Repeat, Reorder float64
	Lateness              time.Duration

	// The way to the store, and the way back, each take StoreDelay and up to StoreJitter more.
	StoreDelay, StoreJitter time.Duration
	// LostAck is the chance that a writer learns the fate of an append only by trying again.
	LostAck float64
	// StoreDown makes the store refuse reads and writes, and StoreFull writes alone.
	StoreDown, StoreFull bool
	// StoreBlind is the chance that the store fails to read its files, and answers as if a journal were empty.
	StoreBlind float64
}

// Cluster is a simulated cluster. Nothing happens in it but within Run and RunUntil.
type Cluster struct {
	// Faults may be changed at any time.
	Faults Faults

	config Config
	rand   *rand.Rand
	clock
	topics map[view.Topic][]*gatewayProcess

	store *Store
	// natsRestarts counts the restarts of NATS, and worlds the stored worlds that have been begun.
	natsRestarts, worlds int

	nodes    int
	shards   []*Shard
	gateways []*Gateway
	// table is the shards that the cluster as a whole places grains on.
	table rendezvous.Table
	ids   uint64
}

// New returns a cluster that has just been started, with an empty store.
func New(config Config) *Cluster {
	start := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	if config.Env.Log == nil {
		config.Env.Log = slog.New(slog.DiscardHandler)
	}
	c := &Cluster{
		config: config, rand: rand.New(rand.NewPCG(config.Seed, 0)), clock: clock{now: start.UnixNano()},
		topics: map[view.Topic][]*gatewayProcess{},
	}
	c.config.Env.NewID, c.store = c.newID, c.NewStore()
	for range max(1, config.Shards) {
		c.AddShard()
	}
	for range max(1, config.Gateways) {
		c.AddGateway()
	}
	return c
}

// World returns the version of the world that new nodes get.
func (c *Cluster) World() *world.World { return c.config.Env.World }

// SetWorld gives the nodes that start from now on another version of the world.
func (c *Cluster) SetWorld(w *world.World) { c.config.Env.World = w }

// newID scrambles a count, as the real store does, so that ids spread over the directory.
func (c *Cluster) newID() uint64 {
	c.ids++
	return rendezvous.Mix(c.config.Seed<<32 + c.ids)
}

func (c *Cluster) chance(p float64) bool { return p > 0 && c.rand.Float64() < p }

func (c *Cluster) upTo(d time.Duration) time.Duration {
	if d <= 0 {
		return 0
	}
	return time.Duration(c.rand.Int64N(int64(d)))
}

func (c *Cluster) newRand() *rand.Rand {
	return rand.New(rand.NewPCG(c.rand.Uint64(), c.rand.Uint64()))
}
