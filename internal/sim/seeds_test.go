package sim

import (
	"flag"
	"os"
	"testing"

	"github.com/ambit-net/ambit/internal/testrace"
)

var (
	histories = flag.Int("histories", 0, "how many histories each test runs, in place of its few")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
	diary     = flag.Bool("diary", false, "print all that happens")
)

// forSeeds runs a history for each seed, and reports the first few that fail.
func forSeeds(t *testing.T, few int, run func(seed uint64, options Options) error) {
	const mostFailures = 10
	var options Options
	if *diary {
		options.Diary = os.Stdout
	}
	if few = testrace.Rounds(few); *histories > 0 {
		few = *histories
	}
	failures := 0
	for seed := *firstSeed; seed < *firstSeed+uint64(few) && failures < mostFailures; seed++ {
		if (seed-*firstSeed)%1000 == 999 {
			t.Logf("at seed %d", seed)
		}
		if err := run(seed, options); err != nil {
			failures++
			t.Errorf("seed %d: %v\nrepeat it with: go test ./internal/sim -run %s -seed %d -histories 1 -diary", seed, err, t.Name(), seed)
		}
	}
}
