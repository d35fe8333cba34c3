package simcluster

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/store/journal"
)

// storeCheckInterval is how often a node checks whether the store is still the one that it knows.
const storeCheckInterval = time.Second

// storeKnowledge is what a node knows of the store.
type storeKnowledge struct {
	// storeSeen is nil until the node has been admitted to a store.
	storeSeen *nodepb.StorePosition
	// storeOK is the verdict of the last check. It holds until NATS restarts again.
	storeOK          bool
	checkedAtRestart int
}

// Store returns the store that NATS has now.
func (c *Cluster) Store() *Store { return c.store }

// SwapStore restarts NATS on another store. Requests that are under way to the old one fail.
func (c *Cluster) SwapStore(s *Store) {
	c.store = s
	c.natsRestarts++
	for _, g := range c.gateways {
		g.run(g.checkReachable)
	}
}

// mayUseStore reports whether the node may use the store. It checks first if it has not since NATS restarted.
func (n *node) mayUseStore() bool {
	if n.storeSeen == nil || n.checkedAtRestart != n.cluster.natsRestarts {
		n.storeOK = false
		n.checkStore()
	}
	return n.storeOK
}

func (n *node) checkStore() {
	c := n.cluster
	if n.isolated || c.Faults.StoreDown {
		return
	}
	var err error
	if n.storeSeen == nil {
		err = journal.Admit(c.beacons(), c.store.position())
	} else {
		err = journal.Compare(n.storeSeen, c.store.position())
	}
	n.storeOK, n.checkedAtRestart = c.storeError(err) == nil, c.natsRestarts
	if !n.storeOK {
		return
	}
	if c.store.position() == nil {
		c.beginWorld(c.store)
	}
	n.storeSeen = c.store.position()
}

// noteStored notes the sequence with which the store has acknowledged an append.
func (n *node) noteStored(seq uint64) { n.storeSeen.Reached[0] = max(n.storeSeen.Reached[0], seq) }

// beacons returns what the nodes that can be heard say of the store.
func (c *Cluster) beacons() []*nodepb.Beacon {
	var beacons []*nodepb.Beacon
	hear := func(n *node) {
		if !n.dead && !n.frozen && !n.isolated {
			beacons = append(beacons, &nodepb.Beacon{Node: n.name, Store: n.storeSeen})
		}
	}
	for _, s := range c.shards {
		hear(&s.node)
	}
	for _, g := range c.gateways {
		hear(&g.node)
	}
	return beacons
}
