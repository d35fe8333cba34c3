package gateway_test

import (
	cryptorand "crypto/rand"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

func inUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

// BenchmarkIdleClient reports the heap and stack that a logged-in client with no view takes.
// That includes its record in the directory, and its own end of the socket.
func BenchmarkIdleClient(b *testing.B) {
	const clients = 1000
	for b.Loop() {
		cluster := testcluster.Start(b, testcluster.Config{})
		before := inUse()
		for i := range clients {
			logIn(b, cluster.URL(), &clientpb.Hello{User: fmt.Sprint("user", i)}).in = nil
		}
		b.ReportMetric((inUse()-before)/clients/1024, "KiB/client")
		cluster.Close()
	}
}

func BenchmarkStartingACluster(b *testing.B) {
	for _, shards := range []int{1, 3} {
		b.Run(fmt.Sprint(shards, "shards"), func(b *testing.B) {
			for b.Loop() {
				testcluster.Start(b, testcluster.Config{Shards: shards}).Close()
			}
		})
	}
}

// BenchmarkDelayAmongBadClients reports the p99 delay from a write to its callback beside 200 clients that
// never read, 200 that never log in and one that floods, as a multiple of the same without them.
// It also reports memory once those clients are behind, and its ratio after as much again is written.
// They are cut off after 20 s, so the figures hold only if all 203 clients are still there.
func BenchmarkDelayAmongBadClients(b *testing.B) {
	world := testworld.Load()
	world.Limits.AuthenticateTimeout = time.Minute
	for b.Loop() {
		cluster := testcluster.Start(b, testcluster.Config{World: world})
		ops, viewer := cluster.Dial("ops", "server"), cluster.Dial("viewer", "spectator")
		id := testcluster.Do(b, ops, client.Spawn{Type: "Barrel", Map: "caves"}).ID
		changed := make(chan struct{}, 1)
		testcluster.Do(b, viewer, client.View{Map: "caves"})
		testcluster.Eventually(b, "the barrel is seen", func() bool { _, seen := viewer.Entity(id); return seen })
		viewer.Listen(client.Listener{Change: func(client.Entity, string, client.Value) { changed <- struct{}{} }})
		p99 := func() float64 {
			delays := make([]time.Duration, 100)
			for i := range delays {
				// Writes fall anywhere in the tick.
				<-time.After(rand.N(time.Second / time.Duration(world.TickRate)))
				start := time.Now()
				ops.Send(client.Set{ID: id, Edits: []client.Edit{{Field: "stock", Add: 1}}}, nil)
				<-changed
				delays[i] = time.Since(start)
			}
			slices.Sort(delays)
			return delays[98].Seconds()
		}
		usual := p99()
		// fill writes large values for more frames than a viewer may leave unacknowledged.
		fill := func() (memory float64) {
			contents := make([]byte, 40<<10)
			for range 48 {
				_, _ = cryptorand.Read(contents)
				ops.Send(client.Set{ID: id, Fields: client.Fields{"contents": contents}}, nil)
				<-changed
			}
			return inUse()
		}

		view := func() *clientpb.Command {
			return &clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: "caves", At: &clientpb.Point{}}}}
		}
		for i := range 200 {
			call(b, cluster.URL())
			deaf := logIn(b, cluster.URL(), &clientpb.Hello{User: fmt.Sprint("deaf", i), Role: clientpb.Role_ROLE_SPECTATOR})
			deaf.write(deaf.commands(view()))
		}
		flooder := logIn(b, cluster.URL(), &clientpb.Hello{User: "flooder", Role: clientpb.Role_ROLE_SPECTATOR})
		go func() { _, _ = io.Copy(io.Discard, flooder.in) }()
		go func() {
			for err := error(nil); err == nil; {
				_, err = flooder.conn.Write(flooder.commands(view()))
			}
		}()
		full := fill()
		b.ReportMetric(p99()/usual, "x-usual-p99")
		b.ReportMetric(full/(1<<20), "MiB")
		b.ReportMetric(fill()/full, "x-memory")
		b.ReportMetric(metric(b, cluster, "ambit_gateway_clients", ""), "clients")
		cluster.Close()
	}
}
