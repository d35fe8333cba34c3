package game_test

import (
	"crypto/sha256"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/host"
)

// BenchmarkBusyWorldOnTwoCores gives a real host more logic than two cores can run, and counts how
// much of it gets done on one and on two, in turns.
func BenchmarkBusyWorldOnTwoCores(b *testing.B) {
	const (
		groups, flock = 64, 8
		// thought makes 3 s of work for each second.
		thought = 3 * tick / (groups * flock)
	)
	if runtime.NumCPU() < 2 {
		b.Skip("there is one core")
	}
	var rounds, runs atomic.Int64
	rules := &game.Logic{}
	rules.System(game.System{Name: "think", Types: sheep, Run: func(_ game.Context, e game.Entity) {
		e.SetInt(wool, think(rounds.Load()))
		runs.Add(1)
	}})
	h := must(host.Start(b.Context(), host.Config{World: farmFiles, Logic: rules}, host.Options{}))
	defer h.Close()
	server := must(h.Dial(b.Context(), client.Options{User: "server", Role: client.Server}))
	for i := range groups * flock {
		must(server.Do(b.Context(), client.Spawn{Type: "Sheep", Map: "wilds", At: along(float64(i%groups)*20 + 10)}))
	}
	server.Close()

	const sample = 100_000
	began := time.Now()
	think(sample)
	rounds.Store(int64(thought * sample / time.Since(began)))

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var perSecond [2]float64
	for b.Loop() {
		for i := range perSecond {
			runtime.GOMAXPROCS(i + 1)
			before, began := runs.Load(), time.Now()
			<-time.After(2 * time.Second)
			perSecond[i] += float64(runs.Load()-before) / time.Since(began).Seconds()
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(perSecond[0]/float64(b.N), "runs/s-on-1")
	b.ReportMetric(perSecond[1]/float64(b.N), "runs/s-on-2")
	b.ReportMetric(perSecond[1]/perSecond[0], "times-faster")
}

func think(rounds int64) int64 {
	var sum [sha256.Size]byte
	for range rounds {
		sum = sha256.Sum256(sum[:])
	}
	return int64(sum[0])
}
