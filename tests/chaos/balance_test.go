//go:build unix

package chaos

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/host/admin"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/relay"
)

const (
	// asHerd makes the test binary the server of the herd, whose folder it names.
	asHerd  = "CHAOS_AS_HERD"
	herdDir = "testdata/herd"

	herdGroupSide = 40
	// The plain is plainGroups groups on a side, with a grazer in each. The hot spot is four groups by two, all of one
	// block, so hashing alone puts the whole of it on one shard.
	plainGroups              = 8
	hotSpotWide, hotSpotDeep = 4, 2
)

// herdRules has each grazer look at those around it, turn away from them, and walk on. It keeps to its own group's
// square, so that the hot spot stays where it is.
func herdRules() *game.Logic {
	logic, heading := &game.Logic{}, game.NewField("heading")
	logic.System(game.System{Name: "graze", Types: []string{"Grazer"}, Run: func(c game.Context, e game.Entity) {
		at := e.At()
		y, x := math.Sincos(e.Float(heading))
		for other := range c.Within("Grazer", at, 6) {
			away := c.Offset(other.At(), at)
			x, y = x+away[0]/100, y+away[1]/100
		}
		turned := math.Atan2(y, x)
		y, x = math.Sincos(turned)
		to := client.Point{at[0] + x*c.Dt(), at[1] + y*c.Dt(), at[2]}
		if math.Floor(to[0]/herdGroupSide) != math.Floor(at[0]/herdGroupSide) || math.Floor(to[1]/herdGroupSide) != math.Floor(at[1]/herdGroupSide) {
			to, turned = at, turned+math.Pi
		}
		e.MoveTo(to)
		e.SetFloat(heading, turned)
	}})
	return logic
}

// herd is a cluster of processes that serves the plain.
type herd struct {
	*testcluster.Processes
	t       testing.TB
	shards  []*process
	gateway *process
	ops     *client.Client
	random  *rand.Rand
	grazers int
}

func startHerd(t testing.TB, shards int) *herd {
	h := &herd{Processes: testcluster.StartProcesses(t, herdDir), t: t, random: rand.New(rand.NewPCG(1, 1))}
	for range shards {
		h.shards = append(h.shards, h.startShard())
	}
	h.gateway = h.Gateway()
	h.ops = testcluster.Dial(t, h.gateway.Ready()["url"], client.Options{Token: testcluster.Token(t, "ops", client.Server)})
	return h
}

func (h *herd) startShard() *process {
	dir, err := filepath.Abs(herdDir)
	if err != nil {
		h.t.Fatal(err)
	}
	shard := testcluster.Run(h.t, append(testcluster.Secrets(), asHerd+"="+dir, "AMBIT_NATS="+h.NATS[0].URL), os.Args[0], "shard")
	shard.Ready()
	return shard
}

// graze spawns some grazers in each group of a rectangle on the x axis.
func (h *herd) graze(fromX, wide, deep, each int) {
	var spawning sync.WaitGroup
	for group := range wide * deep {
		for range each {
			x, y := float64(fromX+group%wide)+0.02+0.96*h.random.Float64(), float64(group/wide)+0.02+0.96*h.random.Float64()
			spawning.Add(1)
			h.ops.Send(client.Spawn{Type: "Grazer", Map: "plain", At: client.Point{x * herdGroupSide, y * herdGroupSide, 10}}, func(_ client.Reply, err error) {
				defer spawning.Done()
				if err != nil {
					h.t.Errorf("a spawn failed: %v", err)
				}
			})
		}
		spawning.Wait()
	}
	h.grazers += wide * deep * each
}

// await returns the first status that lists every shard and every grazer, and that meets a condition.
func (h *herd) await(what string, holds func([]relay.ShardStatus) bool) []relay.ShardStatus {
	h.t.Helper()
	var status relay.Status
	defer func() {
		if h.t.Failed() {
			h.t.Logf("the last status was %+v; wanted %d grazers", status, h.grazers)
		}
	}()
	pace := time.NewTicker(200 * time.Millisecond)
	defer pace.Stop()
	testcluster.Eventually(h.t, what, func() bool {
		<-pace.C
		status, _ = admin.Client{Address: h.gateway.Ready()["admin"]}.Status(h.t.Context())
		entities := 0
		for _, shard := range status.Shards {
			entities += shard.Entities
		}
		return len(status.Shards) == len(h.shards) && entities == h.grazers && holds(status.Shards)
	})
	return status.Shards
}

// imbalance returns the busiest shard's load over the mean, and the sum of the loads.
func (h *herd) imbalance() (ratio, cores float64) {
	var most float64
	for _, shard := range h.await("every grazer is there", func([]relay.ShardStatus) bool { return true }) {
		most, cores = max(most, shard.Load), cores+shard.Load
	}
	return most * float64(len(h.shards)) / cores, cores
}

// awaitSpread goes by where the grazers are, which a busy machine does not blur as it does the loads.
func (h *herd) awaitSpread() {
	h.t.Helper()
	h.await("no shard has most of the hot spot", func(shards []relay.ShardStatus) bool {
		return !slices.ContainsFunc(shards, func(s relay.ShardStatus) bool { return s.Entities > h.grazers*3/5 })
	})
}

func shardMetric(shard *process, name string) int { return int(metric(shard, "ambit_shard_"+name)) }

func (h *herd) sum(name string) (sum int) {
	for _, shard := range h.shards {
		sum += shardMetric(shard, name)
	}
	return sum
}

// BenchmarkHotSpot measures how evenly four shards are loaded, 30 s after a crowd has appeared in eight groups.
func BenchmarkHotSpot(b *testing.B) {
	h := startHerd(b, 4)
	h.graze(0, plainGroups, plainGroups, 1)
	h.graze(0, hotSpotWide, hotSpotDeep, 300)
	formed := time.Now()
	// The balancer waits for a load to last, so this is what hashing alone gives.
	outlast(3 * time.Second)
	before, _ := h.imbalance()
	outlast(30*time.Second - time.Since(formed))
	after, cores := h.imbalance()
	moved := h.sum("moves_total")
	outlast(15 * time.Second)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(before, "busiest/mean-at-3s")
	b.ReportMetric(after, "busiest/mean-at-30s")
	b.ReportMetric(cores, "cores")
	b.ReportMetric(float64(h.sum("balance_overrides"))/4, "overrides")
	b.ReportMetric(float64(h.sum("moves_total")-moved), "moves-in-the-next-15s")
	if fenced := h.sum("fenced_total"); fenced > 0 {
		b.Errorf("%d activations were fenced", fenced)
	}
}

func TestAHotSpotIsSpreadWithItsTransientEntitiesWhoeverBalances(t *testing.T) {
	onlyLong(t)
	h := startHerd(t, 3)
	h.graze(0, hotSpotWide, hotSpotDeep, 120)
	began := time.Now()
	h.awaitSpread()
	measured(t, "a hot spot is spread", time.Since(began), 30*time.Second)

	// The balancer's crash takes its own grazers. The next balancer spreads a second hot spot, with twice as many.
	balancer := slices.IndexFunc(h.shards, func(shard *process) bool { return shardMetric(shard, "balance_leader") == 1 })
	eventually(t, "no group is on its way", func() bool { return h.sum("entities") == h.grazers })
	h.grazers -= shardMetric(h.shards[balancer], "entities")
	h.shards[balancer].Kill()
	h.shards[balancer] = h.startShard()
	h.graze(plainGroups, hotSpotWide, hotSpotDeep, 240)
	h.awaitSpread()

	// A rolling restart replaces every shard that the overrides name.
	for i, old := range h.shards {
		h.shards[i] = h.startShard()
		if fenced := shardMetric(old, "fenced_total"); fenced > 0 {
			t.Errorf("%d activations were fenced", fenced)
		}
		terminate(t, old)
	}
	h.awaitSpread()
}
