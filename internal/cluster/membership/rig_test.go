package membership

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/cluster/placement"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

const (
	stepLength = 50 * time.Millisecond
	// gossipVerdict is how long gossip takes to give up a member that does not answer.
	gossipVerdict = 3 * time.Second
)

// rig runs members on a manual clock, and plays their shells, gossip, RPC and NATS. Messages arrive at once.
type rig struct {
	*testing.T
	now     time.Time
	members []*member
}

// member is one shard. Its grains hold nothing but a state, which is "journal" for one that was loaded.
type member struct {
	*Core
	name    string
	grains  map[string]string
	beacons map[string]relay.LastBeacon
	// gossiped says when each member that gossip knows last answered.
	gossiped    map[string]time.Time
	fenceChecks int
	drained     bool

	// The faults. A member that is firewalled has neither gossip nor RPC with the others.
	// One that is stopped keeps its sockets, unless it has exited.
	stopped, exited, firewalled, withoutNATS bool
	// address is where it gossips.
	address string
}

// newRig starts members and waits until they are one cluster.
func newRig(t *testing.T, names ...string) (*rig, []*member) {
	r := &rig{T: t, now: time.Unix(1, 0)}
	for _, name := range names {
		r.start(name)
	}
	r.untilServing(r.members...)
	return r, r.members
}

func (r *rig) start(name string) *member {
	log := slog.New(slog.NewTextHandler(r.Output(), nil)).With("node", name)
	m := &member{name: name, address: name, grains: map[string]string{}, beacons: map[string]relay.LastBeacon{}, gossiped: map[string]time.Time{}}
	m.Core = New(r.now, Config{Name: name, Log: log, Placement: placement.New(name, log, func(string) uint64 { return 0 })})
	m.Serve(r.now)
	r.members = append(r.members, m)
	return m
}

func (r *rig) named(name string) *member {
	return r.members[slices.IndexFunc(r.members, func(m *member) bool { return m.name == name })]
}

func connected(a, b *member) bool { return !a.stopped && !b.stopped && !a.firewalled && !b.firewalled }
func shareNATS(a, b *member) bool {
	return !a.stopped && !b.stopped && !a.withoutNATS && !b.withoutNATS
}

func (r *rig) step() {
	r.now = r.now.Add(stepLength)
	for _, m := range r.members {
		if m.stopped {
			continue
		}
		online := r.now.Sub(m.beacons[m.name].At) < relay.Stale
		effects := m.Step(r.now, Heard{Beacons: m.beacons, Online: online, Complete: r.now.Sub(m.started) > relay.BeaconInterval})
		r.carryOut(m)
		r.announce(m, effects.Beacon)
		r.gossip(m, effects.Join)
		for _, probe := range effects.Probes {
			m.Probed(r.now, probe.Peer, r.probe(m, probe))
		}
		if effects.CheckFences {
			m.fenceChecks++
		}
		m.drained = m.drained || effects.Drained
	}
}

func (r *rig) probe(from *member, probe Probe) (exited bool) {
	to := r.named(probe.Peer)
	listens := slices.ContainsFunc(r.members, func(m *member) bool {
		return m.address == probe.Gossip && !m.exited && !m.firewalled && !from.firewalled
	})
	return !from.withoutNATS && (to.exited || to.withoutNATS) && !listens
}

func (r *rig) announce(from *member, beacon *nodepb.Beacon) {
	if beacon == nil {
		return
	}
	beacon.Node, beacon.Gossip = from.name, from.address
	for _, to := range r.members {
		if shareNATS(from, to) {
			to.beacons[from.name] = relay.LastBeacon{Beacon: beacon, At: r.now}
		}
	}
}

func (r *rig) gossip(m *member, join []string) {
	for _, other := range r.members {
		last, known := m.gossiped[other.name]
		switch {
		case connected(m, other) && (known || slices.Contains(join, other.address)):
			m.gossiped[other.name], other.gossiped[m.name] = r.now, r.now
			m.GossipAlive(r.now, other.name, other.address, other.Meta())
			other.GossipAlive(r.now, m.name, m.address, m.Meta())
		case known && r.now.Sub(last) > gossipVerdict:
			delete(m.gossiped, other.name)
			m.GossipLost(other.name)
		}
	}
}

func (r *rig) carryOut(m *member) {
	effects := m.cfg.Placement.TakeEffects()
	for _, key := range effects.Stop {
		delete(m.grains, key)
	}
	for _, from := range effects.Start {
		m.grains[from.Grain] = "journal"
		if from.GrainState != nil {
			m.grains[from.Grain] = string(from.GrainState)
		}
	}
	for _, key := range effects.Migrate {
		m.cfg.Placement.Offer(&nodepb.Migration{Grain: key, GrainState: []byte(m.grains[key])})
	}
	for _, message := range effects.Send {
		to, path := r.named(message.To), m.Stamp(r.now, message)
		if path&RPC != 0 && connected(m, to) {
			r.deliver(to, message, RPC)
		}
		if path&NATS != 0 && shareNATS(m, to) {
			r.deliver(to, message, NATS)
		}
	}
}

func (r *rig) deliver(to *member, message *nodepb.PeerMessage, by Path) {
	if message.GetPeerReport() != nil {
		to.ReceiveReport(r.now, message, by)
	} else if to.Fresh(r.now, message.Echo) {
		to.cfg.Placement.Receive(r.now, message)
	}
	r.carryOut(to)
}

func (r *rig) run(d time.Duration) {
	for range d / stepLength {
		r.step()
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for deadline := r.now.Add(20 * time.Second); !holds(); r.step() {
		if r.now.After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) expect(promise string, holds bool) {
	r.Helper()
	if !holds {
		r.Fatal("broken: " + promise)
	}
}

func (m *member) shards() int { return m.cfg.Placement.Table().Len() }

// untilServing waits until the members agree that just they serve, and every grain of theirs is with its owner.
func (r *rig) untilServing(members ...*member) {
	r.Helper()
	r.until("the members agree on who serves", func() bool {
		return !slices.ContainsFunc(members, func(m *member) bool {
			return m.Ready() != nil || m.shards() != len(members) || m.cfg.Placement.Busy()
		})
	})
}

const grainCount = 30

// touchAll sends every grain a message by way of a member, and counts the grains by the state that each had.
// Each then has the state "memory", which no journal holds.
func (r *rig) touchAll(via *member) map[string]int {
	states := map[string]int{}
	for i := range grainCount {
		states[r.touch(via, fmt.Sprint("grain", i))]++
	}
	return states
}

func (r *rig) touch(m *member, key string) string {
	if m.stopped {
		return "unreachable"
	}
	if m.grains[key] == "" {
		switch action, peer := m.cfg.Placement.Route(r.now, key); action {
		case placement.Forward:
			return r.touch(r.named(peer), key)
		case placement.Activate:
			m.cfg.Placement.Activate(key)
			r.carryOut(m)
		default:
			return "not delivered"
		}
	}
	state := m.grains[key]
	m.grains[key] = "memory"
	return state
}

// expectStates touches every grain, and wants so many to have come from their journals and the rest from memory.
func (r *rig) expectStates(via *member, loaded int) {
	r.Helper()
	want := map[string]int{"journal": loaded, "memory": grainCount - loaded}
	maps.DeleteFunc(want, func(_ string, count int) bool { return count == 0 })
	if got := r.touchAll(via); !maps.Equal(got, want) {
		r.Fatalf("the grains' states are %v, want %v", got, want)
	}
}
