package relay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ambit-net/ambit/internal/process/wait"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// beaconLife is how long a node counts as alive after a beacon.
	beaconLife = 3 * BeaconInterval
	// discoveryTime is how long the other nodes take to answer a new node's request for their beacons.
	discoveryTime = 300 * time.Millisecond
	// rosterMemory is how long a silent node is remembered, and rosterNodes how many nodes are.
	rosterMemory = 10 * time.Second
	rosterNodes  = 4096
)

// LastBeacon is the latest beacon of a node.
type LastBeacon struct {
	*nodepb.Beacon
	At time.Time
	// Foreign means that the node has another cluster secret.
	Foreign bool
}

// Alive reports whether the beacon is recent.
func (s LastBeacon) Alive(now time.Time) bool {
	return s.Beacon != nil && now.Sub(s.At) < beaconLife
}

// ForeignError explains why nothing is exchanged with a node.
func ForeignError(node string) error {
	return fmt.Errorf("%s serves this world with another AMBIT_CLUSTER_SECRET; give all shards and gateways the same one", node)
}

// roster holds the nodes that have been heard, this one included.
type roster struct {
	mu    sync.Mutex
	nodes map[string]LastBeacon
	// version rises with each beacon of a shard.
	version atomic.Uint64
	// changed is called when a node appears, leaves or changes its shard state.
	changed    func()
	beaconHook atomic.Pointer[func(*nodepb.Beacon)]
}

func (c *Conn) receiveBeacon(message *nats.Msg) {
	beacon := &nodepb.Beacon{}
	if beacon.UnmarshalVT(message.Data) != nil {
		c.drop("broken")
		return
	}
	now, r := time.Now(), &c.roster
	last := LastBeacon{Beacon: beacon, At: now, Foreign: beacon.Realm != c.realm}
	r.mu.Lock()
	before, known := r.nodes[beacon.Node]
	if !known {
		maps.DeleteFunc(r.nodes, func(_ string, s LastBeacon) bool { return now.Sub(s.At) > rosterMemory })
	}
	if beacon.Gone {
		delete(r.nodes, beacon.Node)
	} else if known || len(r.nodes) < rosterNodes {
		r.nodes[beacon.Node] = last
	}
	changed := r.changed
	r.mu.Unlock()
	if !beacon.Gateway {
		r.version.Add(1)
	}
	switch {
	case known || beacon.Gone:
	case beacon.Level != nodepb.ClusterLevel:
		c.log.Warn("ignoring a node of another release of Ambit", "other", beacon.Node)
	case last.Foreign:
		c.log.Warn("ignoring a node whose AMBIT_CLUSTER_SECRET differs from this one's", "other", beacon.Node)
	}
	news := beacon.Gone || !before.Alive(now) || before.ShardState != beacon.ShardState || len(before.Members) != len(beacon.Members)
	if news && changed != nil {
		changed()
	}
}

// lastBeacons returns the shards, or the gateways, of this cluster level by name.
func (c *Conn) lastBeacons(kind NodeKind) map[string]LastBeacon {
	c.roster.mu.Lock()
	defer c.roster.mu.Unlock()
	found := map[string]LastBeacon{}
	for name, s := range c.roster.nodes {
		if s.Gateway == (kind == Gateways) && s.Level == nodepb.ClusterLevel {
			found[name] = s
		}
	}
	return found
}

// DiscoverNodes waits until every node of the world has had time to be heard, whatever its secret, and names them.
func (c *Conn) DiscoverNodes(ctx context.Context) ([]string, error) {
	if !c.alone() && !wait.For(ctx, beaconLife-c.sinceConnected()) {
		return nil, ctx.Err()
	}
	c.roster.mu.Lock()
	defer c.roster.mu.Unlock()
	return slices.Sorted(maps.Keys(c.roster.nodes)), c.Ready()
}

// OtherNodes returns the latest beacon of every other living node of the world, whatever its secret or level, in order of name.
func (c *Conn) OtherNodes() []*nodepb.Beacon {
	c.roster.mu.Lock()
	defer c.roster.mu.Unlock()
	now := time.Now()
	var others []*nodepb.Beacon
	for _, name := range slices.Sorted(maps.Keys(c.roster.nodes)) {
		if s := c.roster.nodes[name]; name != c.Name() && s.Alive(now) {
			others = append(others, s.Beacon)
		}
	}
	return others
}

// DiscoveryDone reports whether the nodes that are connected have had time to be heard since this one connected.
func (c *Conn) DiscoveryDone() bool {
	return c.Ready() == nil && (c.alone() || c.sinceConnected() >= discoveryTime)
}

// alone reports whether NATS is in this process and has no socket.
func (c *Conn) alone() bool { return c.Embedded() && !c.cfg.Server.listens }

// SetBeaconHook sets what fills in each of this node's beacons with what it knows of the stored world. It may be nil.
func (c *Conn) SetBeaconHook(hook func(*nodepb.Beacon)) { c.roster.beaconHook.Store(&hook) }

func (c *Conn) onRosterChange(changed func()) {
	c.roster.mu.Lock()
	defer c.roster.mu.Unlock()
	c.roster.changed = changed
}

func (c *Conn) sinceConnected() time.Duration { return time.Duration(c.Clock() - c.connectedAt.Load()) }

// announce fills in a beacon and publishes it. The caller must not use the beacon again.
func (c *Conn) announce(beacon *nodepb.Beacon) {
	beacon.Node, beacon.Realm = c.Name(), c.realm
	beacon.Clock, beacon.Level = c.Clock(), nodepb.ClusterLevel
	c.cpu.Sample()
	beacon.Load = c.Load()
	if hook := c.roster.beaconHook.Load(); hook != nil && *hook != nil {
		(*hook)(beacon)
	}
	c.beacon.Store(beacon)
	c.repeatBeacon()
}

func (c *Conn) repeatBeacon() {
	if beacon := c.beacon.Load(); beacon != nil && c.Ready() == nil {
		data, _ := beacon.MarshalVT()
		c.out.publish(c.subjects.beacon, data)
	}
}
