package sim

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ambit-net/ambit/internal/test/testrace"
)

var (
	histories = flag.Int("histories", 0, "how many histories each test runs, in place of its few")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
	onlyKind  = flag.String("kind", "", "the kind of every history, in place of a mix")
	disaster  = flag.String("disaster", "", "give every history this disaster: outage, blackout, swap or restore")
	steering  = flag.Bool("steering", false, "have the gateways steer in every history")
	balanced  = flag.Bool("balanced", false, "have the shards of every history balance a load")
	printLog  = flag.Bool("log", false, "print all that happens")
	mostFail  = flag.Int64("failures", 10, "how many histories may fail before a test stops")
)

// forSeeds runs a history for each seed, on all cores, and reports the first few that fail.
func forSeeds(t *testing.T, few int, run func(seed uint64, options Options) error) {
	options := Options{Kind: *onlyKind, Disaster: *disaster, Steering: *steering, Balanced: *balanced}
	workers := runtime.GOMAXPROCS(0)
	if *printLog {
		options.Log, workers = os.Stdout, 1
	}
	count := uint64(testrace.Rounds(few))
	if *histories > 0 {
		count = uint64(*histories)
	}
	var started atomic.Uint64
	var failures atomic.Int64
	work := func() {
		for n := started.Add(1); n <= count && failures.Load() < *mostFail; n = started.Add(1) {
			seed := *firstSeed + n - 1
			if n%10_000 == 0 {
				t.Logf("at seed %d", seed)
			}
			if err := run(seed, options); err != nil {
				failures.Add(1)
				t.Errorf("seed %d: %v\nrepeat it with: %s", seed, err, commandFor(t, seed))
			}
		}
	}
	var all sync.WaitGroup
	for range workers {
		all.Go(work)
	}
	all.Wait()
}

func commandFor(t *testing.T, seed uint64) string {
	command := fmt.Sprintf("go test ./internal/sim -run %s -seed %d -histories 1 -log", t.Name(), seed)
	if *onlyKind != "" {
		command += " -kind " + *onlyKind
	}
	if *disaster != "" {
		command += " -disaster " + *disaster
	}
	if *steering {
		command += " -steering"
	}
	if *balanced {
		command += " -balanced"
	}
	return command
}
