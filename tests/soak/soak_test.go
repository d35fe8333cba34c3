// Package soak checks that a cluster under steady churn stops growing. Two shards, two gateways and
// the clients run in the test's process, and NATS in its own, with storage on.
//
// It takes a few seconds, which shows only that what has ended lets go of its goroutines and
// subscriptions. AMBIT_LONG=1 makes it 20 minutes, and adds the heap and the disk.
package soak

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

const (
	// Keys, tombstones and the journals of dropped instances last up to 13 minutes, so the stretches that are compared come after that.
	length  = 20 * time.Minute
	stretch = 4 * time.Minute

	visitEvery      = 500 * time.Millisecond
	visitsPerSample = 20
)

func TestWhatHasEndedHoldsNoGoroutineOrSubscription(t *testing.T) {
	w := testworld.Load()
	w.Limits.IdleTimeout = 300 * time.Millisecond
	c := startCluster(t, w)
	traffic := newChurn(t, c.urls)
	traffic.visit()
	// Whatever starts on first use has started, and the workers that were hired for it go in a few seconds.
	before := c.sample()
	for falling := true; falling; {
		<-time.After(1500 * time.Millisecond)
		next := c.sample()
		falling, before = next[goroutines] < before[goroutines], next
	}
	for range 3 * visitsPerInstance {
		traffic.visit()
	}
	var after sample
	defer func() { t.Logf("before: %v; after: %v", before, after) }()
	pace := time.NewTicker(100 * time.Millisecond)
	defer pace.Stop()
	testcluster.Eventually(t, "goroutines and subscriptions are back where they were", func() bool {
		<-pace.C
		after = c.sample()
		return after[goroutines] <= before[goroutines] && after[subscriptions] <= before[subscriptions]
	})
}

func TestSteadyChurnLevelsOff(t *testing.T) {
	if os.Getenv("AMBIT_LONG") == "" {
		t.Skip("set AMBIT_LONG=1, or run make soak")
	}
	c := startCluster(t, testworld.Load())
	traffic := newChurn(t, c.urls)
	pace := time.NewTicker(visitEvery)
	defer pace.Stop()
	var stretches [length / stretch][]sample
	started := time.Now()
	for ; time.Since(started) < length; <-pace.C {
		current := &stretches[min(int(time.Since(started)/stretch), len(stretches)-1)]
		if traffic.visit(); traffic.visits%visitsPerSample == 0 {
			s := c.sample()
			*current = append(*current, s)
			t.Logf("%v, %d visits: %v", time.Since(started).Round(time.Second), traffic.visits, s)
		}
	}
	for i, samples := range stretches {
		t.Logf("median of stretch %d: %v", i+1, median(samples))
	}

	before, after := median(stretches[len(stretches)-2]), median(stretches[len(stretches)-1])
	// The files rise and fall by a block for each stream, so they are held against a far earlier stretch.
	// Were nothing freed, they would triple.
	before[files] = median(stretches[1])[files]
	limits := sample{goroutines: 1.05, heap: 1.02, subscriptions: 1.05, journals: 1.05, journalBytes: 1.15, files: 1.4}
	for g, limit := range limits {
		if limit *= before[g]; after[g] > limit {
			t.Errorf("%s grew from %.0f to %.0f, past %.0f", gaugeNames[g], before[g], after[g], limit)
		}
	}
}

func median(samples []sample) (middle sample) {
	for g := range middle {
		var values []float64
		for _, s := range samples {
			values = append(values, s[g])
		}
		slices.Sort(values)
		middle[g] = values[len(values)/2]
	}
	return middle
}
