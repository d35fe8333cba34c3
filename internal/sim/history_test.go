package sim

import (
	"errors"
	"hash/fnv"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

func TestNoFaultBreaksAPromise(t *testing.T) {
	forSeeds(t, 200, Run)
}

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	digest := func(seed uint64) uint64 {
		sum := fnv.New64a()
		taps := simcluster.Taps{
			Deliver: func(envelope *nodepb.Envelope) {
				encoded, _ := envelope.MarshalVT()
				sum.Write(encoded)
			},
			Append: func(_ string, write *nodepb.Append, _ uint64) { sum.Write(write.Record) },
		}
		_ = Run(seed, Options{Plant: taps})
		return sum.Sum64()
	}
	forSeeds(t, 30, func(seed uint64, _ Options) error {
		if first, second := digest(seed), digest(seed); first != second {
			return errors.New("two runs sent or stored different bytes")
		}
		return nil
	})
}

func TestAnErrorThatACoreLogsFailsTheHistoryUnlessItWasDeliberate(t *testing.T) {
	v := &verdict{elapsed: func() time.Duration { return 0 }}
	log := v.logger().With("grain", "plain:map")
	log.Warn("a warning")
	log.Error("a rule failed", "error", errDeliberate)
	if v.failed() {
		t.Fatal(v.err)
	}
	log.Error("a record cannot be read")
	if !errors.Is(v.err, malformed) {
		t.Fatalf("the verdict is %v", v.err)
	}
}
