package neighbours

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/space"
)

func TestAPastPositionLiesBetweenTheRecordedOnes(t *testing.T) {
	k := grain.NewKernel(space.Key{}, grain.Env{World: testworld.Load()}, nil)
	w, start := New(k, nil), time.Unix(2e9, 0)
	// The entity stands at x = 0 for half a second, and then goes 10 m in one tick of 50 ms.
	for tick := range 12 {
		k.Now = start.Add(time.Duration(tick) * 50 * time.Millisecond)
		w.record(1, k.Now.UnixMicro(), sample{k.Now.UnixMicro(), [3]float64{float64(tick / 11 * 10)}})
	}
	for ago, want := range map[time.Duration]float64{0: 10, 25 * time.Millisecond: 5, 300 * time.Millisecond: 0, time.Hour: 0} {
		if got := w.PositionAt(1, k.Now.Add(-ago), [3]float64{10}); got[0] != want {
			t.Errorf("%v ago the entity was at x = %v, want %v", ago, got[0], want)
		}
	}
}
