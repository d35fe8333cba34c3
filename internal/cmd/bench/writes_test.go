package bench_test

import (
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/host"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/relay"
)

const (
	inFlight       = 1000
	writtenGroups  = 50
	writesPerRound = 10_000
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// timeWindow keeps inFlight operations under way until a round of them is done.
func timeWindow(b *testing.B, start func(i int, done func(error))) time.Duration {
	began, room := time.Now(), make(chan struct{}, inFlight)
	var all sync.WaitGroup
	for i := range writesPerRound {
		room <- struct{}{}
		all.Add(1)
		start(i, func(err error) {
			<-room
			if err != nil {
				b.Error(err)
			}
			all.Done()
		})
	}
	all.Wait()
	return time.Since(began)
}

func bareStream(b *testing.B) jetstream.JetStream {
	server, err := relay.StartServer(relay.ServerConfig{DataDir: b.TempDir(), Listen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler)})
	check(b, err)
	b.Cleanup(server.Close)
	conn, err := nats.Connect(server.URL())
	check(b, err)
	b.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(b, err)
	_, err = js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "bare", Subjects: []string{"bare"}, Storage: jetstream.FileStorage})
	check(b, err)
	return js
}

// Both sides sync every append, to the same disk. The client shares the process, and so its CPU.
func BenchmarkStoredSetsAgainstSyncedAppends(b *testing.B) {
	h, err := host.Start(b.Context(), host.Config{World: testworld.FS()}, host.Options{DataDir: b.TempDir(), Access: host.Access{Listen: "127.0.0.1:0", Dev: true}})
	check(b, err)
	defer h.Close()
	server, err := client.Dial(b.Context(), h.URL(), client.Options{User: "ops", Role: client.Server})
	check(b, err)
	defer server.Close()
	var ids []client.ID
	for i := range inFlight {
		reply, err := server.Do(b.Context(), client.Spawn{Type: "Barrel", Map: "caves", At: client.Point{float64(i%writtenGroups)*20 + 10}})
		check(b, err)
		ids = append(ids, reply.ID)
	}
	js, stock := bareStream(b), 0
	var sets, appends time.Duration
	for b.Loop() {
		sets += timeWindow(b, func(i int, done func(error)) {
			stock++
			server.Send(client.Set{ID: ids[i%len(ids)], Fields: client.Fields{"stock": stock}}, func(_ client.Reply, err error) { done(err) })
		})
		appends += timeWindow(b, func(_ int, done func(error)) {
			future, err := js.PublishAsync("bare", make([]byte, 64))
			check(b, err)
			go func() {
				select {
				case <-future.Ok():
					done(nil)
				case err := <-future.Err():
					done(err)
				}
			}()
		})
	}
	b.ReportMetric(float64(b.N*writesPerRound)/sets.Seconds(), "sets/s")
	b.ReportMetric(float64(b.N*writesPerRound)/appends.Seconds(), "appends/s")
	b.ReportMetric(float64(appends)/float64(sets), "ratio")
}
