package simcluster

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/store/journal"
)

// lookEvery is how often a node looks whether the store is still the one that it knows.
const lookEvery = time.Second

// trust is what a node knows of the store.
type trust struct {
	// known is nil until the node has been admitted to a store.
	known *nodepb.StorePosition
	// fit is the verdict of the last look, which holds for as long as the loom's storeLink is link.
	fit  bool
	link int
}

// Store returns the store that NATS has now.
func (l *Cluster) Store() *Store { return l.store }

// SwapStore restarts NATS on another store. Requests that are under way to the old one fail.
func (l *Cluster) SwapStore(s *Store) {
	l.store = s
	l.storeLink++
	for _, g := range l.gateways {
		g.life.run(g.life.checkReachable)
	}
}

// trustsStore reports whether the node may use the store. It looks first if it has not since NATS restarted.
func (n *node) trustsStore() bool {
	if n.known == nil || n.link != n.loom.storeLink {
		n.fit = false
		n.lookAtStore()
	}
	return n.fit
}

func (n *node) lookAtStore() {
	l := n.loom
	if n.isolated || l.Faults.StoreDown {
		return
	}
	var objection error
	if n.known == nil {
		objection = journal.Admit(l.beacons(), l.store.position())
	} else {
		objection = journal.Compare(n.known, l.store.position())
	}
	n.fit, n.link = l.objection(objection) == nil, l.storeLink
	if !n.fit {
		return
	}
	if l.store.position() == nil {
		l.beginWorld(l.store)
	}
	n.known = l.store.position()
}

// learn notes the sequence with which the store has acknowledged an append.
func (n *node) learn(seq uint64) { n.known.Reached[0] = max(n.known.Reached[0], seq) }

// beacons returns what the nodes that can be heard say of the store.
func (l *Cluster) beacons() []*nodepb.Beacon {
	var beacons []*nodepb.Beacon
	hear := func(n *node) {
		if !n.dead && !n.frozen && !n.isolated {
			beacons = append(beacons, &nodepb.Beacon{Node: n.name, Store: n.known})
		}
	}
	for _, s := range l.shards {
		hear(&s.node)
	}
	for _, g := range l.gateways {
		hear(&g.life.node)
	}
	return beacons
}
