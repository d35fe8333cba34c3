package balance_test

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/cluster/balance"
	"github.com/ambit-net/ambit/internal/cluster/placement"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
)

// rig runs the placement and balance cores of some members, whose grains do nothing but make a load.
type rig struct {
	t       *testing.T
	now     time.Time
	random  *rand.Rand
	members map[string]*member
	// loads has the cores that each running grain uses. Each reading is off by up to noise, as a share.
	loads map[string]float64
	noise float64
	// moves counts each grain's migrations.
	moves map[string]int
}

type member struct {
	*placement.Core
	balance *balance.Core
	grains  map[string]bool
	state   nodepb.ShardState
	// A member that is cut off neither sends nor receives.
	cutOff, shortOfMemory bool
}

const idleCores = 0.01

func newRig(t *testing.T, seed uint64, shards int) *rig {
	r := &rig{
		t: t, now: time.Unix(1, 0), random: rand.New(rand.NewPCG(seed, 0)), members: map[string]*member{},
		loads: map[string]float64{}, moves: map[string]int{}, noise: 0.1,
	}
	for range shards {
		r.join()
	}
	return r
}

func (r *rig) names() []string { return slices.Sorted(maps.Keys(r.members)) }

func (r *rig) join() {
	name, log := fmt.Sprint("shard-", r.random.Uint32()), slog.New(slog.DiscardHandler)
	m := &member{Core: placement.New(name, log, func(string) uint64 { return 0 }), grains: map[string]bool{}, state: nodepb.ShardState_SHARD_STATE_SERVING}
	m.balance, r.members[name] = balance.New(name, log, m.Core), m
	r.tellMembers()
}

func (r *rig) drain(name string) {
	r.members[name].state = nodepb.ShardState_SHARD_STATE_DRAINING
	r.tellMembers()
	if !r.members[name].Empty() {
		r.t.Fatalf("%s has not drained", name)
	}
	r.kill(name)
}

func (r *rig) kill(name string) {
	delete(r.members, name)
	r.tellMembers()
}

func (r *rig) tellMembers() {
	for name, m := range r.members {
		members := placement.Members{State: m.state}
		for _, other := range r.names() {
			if other != name {
				members.Peers = append(members.Peers, placement.Peer{Name: other, State: r.members[other].state, Reachable: true})
			}
		}
		m.SetMembers(r.now, members)
	}
	r.settle()
}

// settle carries out effects until there are none.
func (r *rig) settle() {
	for busy := true; busy; {
		busy = false
		for _, name := range r.names() {
			m := r.members[name]
			m.Step(r.now)
			effects := m.TakeEffects()
			busy = busy || len(effects.Send)+len(effects.Migrate)+len(effects.Stop) > 0
			r.carryOut(m, effects)
		}
	}
}

func (r *rig) carryOut(m *member, effects placement.Effects) {
	for _, key := range effects.Stop {
		delete(m.grains, key)
	}
	for _, from := range effects.Start {
		m.grains[from.Grain] = true
	}
	for _, key := range effects.Migrate {
		r.moves[key]++
		m.Offer(&nodepb.Migration{Grain: key, GrainState: []byte("state")})
	}
	for _, message := range effects.Send {
		switch to := r.members[message.To]; {
		case to == nil || to.cutOff || m.cutOff:
		case message.GetLoadReport() != nil:
			to.balance.Receive(message.From, message.GetLoadReport())
		default:
			to.Receive(r.now, message)
		}
	}
}

// run also sends mail to every grain, and fails if that would start a second activation.
func (r *rig) run(d time.Duration) {
	r.t.Helper()
	for range d / balance.Interval {
		r.now = r.now.Add(balance.Interval)
		for _, name := range r.names() {
			m := r.members[name]
			for key := range r.loads {
				if action, _ := m.Route(r.now, key); action == placement.Activate && !m.grains[key] {
					if holder := r.holder(key); holder != "" {
						r.t.Fatalf("%s would load %s, which runs on %s", name, key, holder)
					}
					m.Activate(key)
				}
			}
			usage := balance.Usage{Cores: idleCores, Grains: map[string]float64{}, ShortOfMemory: m.shortOfMemory}
			for _, key := range slices.Sorted(maps.Keys(m.grains)) {
				usage.Grains[key] = r.loads[key] * (1 + r.noise*(2*r.random.Float64()-1))
				usage.Cores += usage.Grains[key]
			}
			m.balance.Round(r.now, usage)
			m.ReportToAll()
		}
		r.settle()
	}
}

func (r *rig) holder(key string) string {
	for name, m := range r.members {
		if m.grains[key] {
			return name
		}
	}
	return ""
}

// heat gives a load to each cell of a rectangle at the origin.
func (r *rig) heat(onMap string, wide, deep int, cores float64) {
	for i := range wide * deep {
		r.loads[fmt.Sprintf("%s:%d,%d,0", onMap, i%wide, i/wide)] = cores
	}
}

// imbalance is the busiest member's load over the mean.
func (r *rig) imbalance() float64 {
	var most, sum float64
	for _, m := range r.members {
		cores := idleCores
		for key := range m.grains {
			cores += r.loads[key]
		}
		most, sum = max(most, cores), sum+cores
	}
	return most * float64(len(r.members)) / sum
}

func (r *rig) wantEven() {
	r.t.Helper()
	if got := r.imbalance(); got > 1.3 {
		r.t.Fatalf("the busiest shard has %.2f times the mean load", got)
	}
}

func (r *rig) wantStill(d time.Duration) {
	r.t.Helper()
	clear(r.moves)
	if r.run(d); len(r.moves) > 0 {
		r.t.Fatalf("grains moved: %v", r.moves)
	}
}

func (r *rig) table() rendezvous.Table { return r.members[r.names()[0]].Table() }

func (r *rig) overrides() (most int) {
	for _, m := range r.members {
		overrides, _ := m.Overrides()
		most = max(most, len(overrides))
	}
	return most
}

func forSeeds(t *testing.T, shards int, story func(*rig)) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { story(newRig(t, seed, shards)) })
	}
}

func TestAHotSpotIsSpreadStaysSoAndIsGatheredOnceItCools(t *testing.T) {
	forSeeds(t, 4, func(r *rig) {
		r.heat("field", 12, 12, 0.0005)
		r.run(time.Minute)
		r.heat("field", 4, 2, 0.2)
		r.run(16 * time.Second)
		r.wantEven()
		r.wantStill(5 * time.Minute)

		r.heat("field", 4, 2, 0.0005)
		if r.run(time.Minute); r.overrides() > 0 {
			r.t.Errorf("%d overrides outlast the hot spot", r.overrides())
		}
	})
}

func TestALoadThatCannotBeEvenedDoesNotFlap(t *testing.T) {
	for _, groups := range []int{1, 3, 5, 7} {
		forSeeds(t, 4, func(r *rig) {
			r.heat("field", groups, 1, 0.3)
			r.run(time.Minute)
			r.wantStill(4 * time.Minute)
		})
	}
}

func TestNothingMovesForASmallLoadOrAShortOne(t *testing.T) {
	forSeeds(t, 4, func(r *rig) {
		r.heat("field", 4, 2, 0.005)
		r.wantStill(30 * time.Second)
		r.heat("field", 4, 2, 1)
		r.wantStill(2 * balance.Interval)
		r.heat("field", 4, 2, 0.005)
		r.wantStill(30 * time.Second)
	})
}

func TestTheDirectoryStaysWhereItIs(t *testing.T) {
	forSeeds(t, 4, func(r *rig) {
		for partition := range 16 {
			if key := fmt.Sprint(":", partition); r.table().Owner(key) == r.table().Owner(":0") {
				r.loads[key] = 0.3
			}
		}
		r.wantStill(time.Minute)
	})
}

func TestWholeBlocksMoveWhereTheyFit(t *testing.T) {
	forSeeds(t, 4, func(r *rig) {
		r.heat("field", 16, 16, 0.01)
		r.run(30 * time.Second)
		r.wantEven()
		for key := range r.moves {
			if _, apart := r.table().Override(rendezvous.Grain(key)); apart {
				r.t.Fatalf("%s has been parted from its block", key)
			}
		}
	})
}

func TestAShardThatIsShortOfMemoryIsGivenNothing(t *testing.T) {
	forSeeds(t, 3, func(r *rig) {
		r.heat("field", 4, 2, 0.2)
		r.run(balance.Interval)
		full := r.members[slices.DeleteFunc(r.names(), func(name string) bool { return name == r.holder("field:0,0,0") })[0]]
		full.shortOfMemory = true
		if r.run(time.Minute); len(full.grains) > 0 || len(r.moves) == 0 {
			r.t.Errorf("the full shard has %v after the moves %v", full.grains, r.moves)
		}
	})
}

func TestBalancingOutlivesTheBalancerAndARollingRestart(t *testing.T) {
	forSeeds(t, 5, func(r *rig) {
		r.heat("field", 4, 4, 0.1)
		r.run(20 * time.Second)
		dead, before := balance.Balancer(r.table()), r.table()
		r.kill(dead)
		for key := range r.loads {
			if shard, overridden := before.Override(rendezvous.Grain(key)); overridden && shard != dead && r.holder(key) != shard {
				r.t.Fatalf("%s has left %s", key, shard)
			}
		}
		r.run(20 * time.Second)
		r.wantEven()

		for _, name := range r.names() {
			r.join()
			r.drain(name)
			r.run(4 * time.Second)
		}
		r.run(80 * time.Second)
		r.wantEven()
		overrides, _ := r.members[r.names()[0]].Overrides()
		for _, shard := range overrides {
			if r.members[shard] == nil {
				r.t.Errorf("an override still names %s", shard)
			}
		}
	})
}

// The holder of the hot spot is cut off just as the overrides change, for far longer than a failed shard is waited for.
func TestAMemberThatMissesAChangeKeepsItsGrains(t *testing.T) {
	forSeeds(t, 4, func(r *rig) {
		r.heat("field", 4, 2, 0.2)
		r.run(balance.Interval)
		holder := r.holder("field:0,0,0")
		others := slices.DeleteFunc(r.names(), func(name string) bool { return name == holder })
		r.members[holder].cutOff = true
		// Each side writes a version of its own.
		r.members[others[0]].SetOverrides(r.now, map[rendezvous.Unit]string{rendezvous.Block("field:0,0,0"): others[1]})
		r.members[holder].SetOverrides(r.now, map[rendezvous.Unit]string{rendezvous.Grain("field:1,0,0"): others[2]})
		r.wantStill(time.Minute)

		r.members[holder].cutOff = false
		r.run(2 * time.Minute)
		r.wantEven()
		for name, m := range r.members {
			if m.Table().Digest() != r.table().Digest() || m.Busy() {
				r.t.Errorf("%s has not come to agree", name)
			}
		}
	})
}

func TestTheTableIsBounded(t *testing.T) {
	r := newRig(t, 1, 4)
	full := map[rendezvous.Unit]string{}
	for i := range balance.MaxOverrides - 2 {
		full[rendezvous.Unit(i)] = r.names()[0]
	}
	r.members[r.names()[0]].SetOverrides(r.now, full)
	r.heat("field", 4, 4, 0.1)
	if r.run(40 * time.Second); r.overrides() != balance.MaxOverrides {
		t.Fatalf("there are %d overrides", r.overrides())
	}
	// Those that place nothing make room.
	r.run(time.Minute)
	r.wantEven()
}

func TestAnySteadyLoadComesToRest(t *testing.T) {
	for seed := range uint64(40) {
		r := newRig(t, seed, 2+int(seed%3))
		r.noise = 0
		for range 3 {
			for range 12 {
				key := fmt.Sprintf("field:%d,%d,0", r.random.IntN(12), r.random.IntN(3))
				r.loads[key] = []float64{0.02, 0.02, 0.1, 0.5}[r.random.IntN(4)]
			}
			r.run(20 * time.Second)
		}
		r.run(5 * time.Minute)
		r.wantStill(3 * time.Minute)
	}
}
