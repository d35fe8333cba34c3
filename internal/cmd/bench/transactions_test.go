package bench_test

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/host/admin"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	townGroupSide   = 40
	groupsPerShard  = 16
	tradersPerGroup = 16
	tradersPerShard = groupsPerShard * tradersPerGroup
	startingGold    = 1_000_000_000

	latencySamples  = 200
	commandsPerPair = 16
	buyers          = 64
	ordersPerBuyer  = 5
)

// town is a cluster of processes: a NATS that syncs every write, two shards and a gateway.
type town struct {
	b      *testing.B
	server *client.Client
	// traders holds each shard's traders, group by group.
	traders [2][]client.ID
}

func startTown(b *testing.B) *town {
	cluster := testcluster.StartProcesses(b, "testdata/economy")
	cluster.Shard()
	cluster.Shard()
	gateway := cluster.Gateway().Ready()
	entitiesByShard := func() map[string]int {
		status, _ := admin.Client{Address: gateway["admin"]}.Status(b.Context())
		counts := map[string]int{}
		for _, shard := range status.Shards {
			counts[shard.Name] = shard.Entities
		}
		return counts
	}
	testcluster.Eventually(b, "both shards serve", func() bool { return len(entitiesByShard()) == 2 })
	shards := slices.Sorted(maps.Keys(entitiesByShard()))

	w := &town{b: b, server: testcluster.Dial(b, gateway["url"], client.Options{Token: testcluster.Token(b, "ops", client.Server)})}
	table, spawned := rendezvous.New(shards), map[string]int{}
	for i, shard := range shards {
		for x := int32(0); len(w.traders[i]) < tradersPerShard; x++ {
			group := space.Key{Kind: space.CellGrain, Map: "town", Cell: space.Cell{x, 0, 0}}
			if table.Owner(group.String()) == shard {
				w.traders[i] = append(w.traders[i], w.spawnGroup(x)...)
			}
		}
		spawned[shard] = tradersPerShard
		// Checking after each shard's turn shows that all of these traders are on this one.
		testcluster.Eventually(b, "the traders are on "+shard, func() bool {
			counts := entitiesByShard()
			return counts[shards[0]] == spawned[shards[0]] && counts[shards[1]] == spawned[shards[1]]
		})
	}
	return w
}

func (w *town) spawnGroup(x int32) []client.ID {
	ids := make([]client.ID, tradersPerGroup)
	spawn := client.Spawn{Type: "Trader", Map: "town", At: client.Point{(float64(x) + 0.5) * townGroupSide, 1, 1}, Fields: client.Fields{"gold": startingGold}}
	together(tradersPerGroup, func(i int) { ids[i] = w.do(spawn).ID })
	return ids
}

// together runs some workers at once, and says how long the slowest took.
func together(workers int, work func(worker int)) time.Duration {
	began := time.Now()
	var all sync.WaitGroup
	for worker := range workers {
		all.Go(func() { work(worker) })
	}
	all.Wait()
	return time.Since(began)
}

func (w *town) do(command client.Command) client.Reply {
	reply, err := w.server.Do(w.b.Context(), command)
	if err != nil {
		w.b.Errorf("%T: %v", command, err)
	}
	return reply
}

func (w *town) read(id client.ID, field string) int64 {
	return testcluster.Do(w.b, w.server, client.Get{ID: id}).Entities[0].Field(field).Int()
}

func adding(field string, amount int) client.Edit {
	return client.Edit{Field: field, Add: amount, Min: 0}
}

func payment(from, to client.ID) client.Command {
	return client.Transact{Commands: []client.Command{
		client.Set{ID: from, Edits: []client.Edit{adding("gold", -1)}},
		client.Set{ID: to, Edits: []client.Edit{adding("gold", 1)}},
	}}
}

// workload gives a command for each of tradersPerShard pairs of traders. No two pairs share a trader.
type workload struct {
	name    string
	command func(pair int) client.Command
}

// workloads begins with the stored set that the others are compared with.
func (w *town) workloads() []workload {
	all := slices.Concat(w.traders[:]...)
	return []workload{
		{"set", func(pair int) client.Command {
			return client.Set{ID: all[2*pair], Edits: []client.Edit{adding("gold", -1)}}
		}},
		{"one-group", func(pair int) client.Command { return payment(all[2*pair], all[2*pair+1]) }},
		{"two-shards", func(pair int) client.Command { return payment(w.traders[0][pair], w.traders[1][pair]) }},
	}
}

// The workloads take turns, so that a change in the machine's load falls on all of them.
func BenchmarkTransactionsAgainstStoredSets(b *testing.B) {
	w := startTown(b)
	b.Run("latency", func(b *testing.B) {
		w.b = b
		workloads := w.workloads()
		took := make([][]time.Duration, len(workloads))
		for b.Loop() {
			for sample := range latencySamples {
				// The order turns, since the first after a transaction across shards may wait for what that left to store.
				for turn := range workloads {
					i := (sample + turn) % len(workloads)
					command, began := workloads[i].command(sample*37%tradersPerShard), time.Now()
					w.do(command)
					took[i] = append(took[i], time.Since(began))
				}
			}
		}
		for i, load := range workloads {
			b.ReportMetric(median(took[i]).Seconds()*1000, load.name+"-ms")
			if i > 0 {
				b.ReportMetric(median(took[i]).Seconds()/median(took[0]).Seconds(), load.name+"-ratio")
			}
		}
	})
	b.Run("throughput", func(b *testing.B) {
		w.b = b
		workloads := w.workloads()
		took := make([]time.Duration, len(workloads))
		for b.Loop() {
			for i, load := range workloads {
				took[i] += together(tradersPerShard, func(pair int) {
					for range commandsPerPair {
						w.do(load.command(pair))
					}
				})
			}
		}
		for i, load := range workloads {
			b.ReportMetric(float64(b.N*tradersPerShard*commandsPerPair)/took[i].Seconds(), load.name+"/s")
			if i > 0 {
				b.ReportMetric(took[i].Seconds()/took[0].Seconds(), load.name+"-ratio")
			}
		}
	})
	b.Run("shop", func(b *testing.B) {
		w.b = b
		w.rushOnAShop()
	})
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// rushOnAShop has buyers from both shards order more than one shop has. No buyer repeats an order, so one that gets
// no outcome within command_timeout fails the benchmark.
func (w *town) rushOnAShop() {
	const stock = buyers*ordersPerBuyer - buyers/2
	b, shop, all := w.b, w.traders[0][0], slices.Concat(w.traders[:]...)
	buyer := func(i int) client.ID { return all[(i+1)*len(all)/buyers-1] }
	goldBefore := w.read(shop, "gold")
	var (
		bought  [buyers]atomic.Int64
		slowest [buyers]time.Duration
		took    time.Duration
	)
	// With -count, the buyers have been here before.
	for i := range buyers {
		w.do(client.Set{ID: buyer(i), Fields: map[string]any{"goods": 0}})
	}
	for b.Loop() {
		w.do(client.Set{ID: shop, Edits: []client.Edit{adding("goods", stock)}})
		took += together(buyers, func(i int) {
			order := client.Transact{Commands: []client.Command{
				client.Set{ID: buyer(i), Edits: []client.Edit{adding("gold", -1), adding("goods", 1)}},
				client.Set{ID: shop, Edits: []client.Edit{adding("gold", 1), adding("goods", -1)}},
			}}
			for range ordersPerBuyer {
				began := time.Now()
				_, err := w.server.Do(b.Context(), order)
				slowest[i] = max(slowest[i], time.Since(began))
				switch {
				case err == nil:
					bought[i].Add(1)
				case !errors.Is(err, client.ErrConflict):
					b.Errorf("buyer %d got no outcome: %v", i, err)
				}
			}
		})
	}
	var sold int64
	for i := range buyers {
		sold += bought[i].Load()
		if has := w.read(buyer(i), "goods"); has != bought[i].Load() {
			b.Errorf("buyer %d has %d goods after %d purchases", i, has, bought[i].Load())
		}
	}
	if left, earned := w.read(shop, "goods"), w.read(shop, "gold")-goldBefore; sold != int64(b.N*stock) || left != 0 || earned != sold {
		b.Errorf("the shop sold %d of %d, has %d left, and earned %d", sold, b.N*stock, left, earned)
	}
	b.ReportMetric(float64(sold)/took.Seconds(), "purchases/s")
	b.ReportMetric(slices.Max(slowest[:]).Seconds()*1000, "slowest-ms")
}
