package motion

import (
	"math"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

const tick = 50 * time.Millisecond

func begin() (*History, *schema.Type) {
	k := grain.NewKernel(space.Key{}, grain.Env{World: testworld.Load()}, nil)
	k.Now = time.Unix(2e9, 0)
	h := New(k)
	h.SetInTick(true)
	return h, k.World.Schema.Types[0]
}

func along(typ *schema.Type, x float64) schema.Steps {
	return schema.Steps{schema.ToSteps(x, typ.Precision)}
}

func TestAPastPositionLiesBetweenTheRecordedOnesHereAndInANeighbour(t *testing.T) {
	// The entity has long stood at x = 0. It goes 10 m in one tick, and jumps to 100 m in the next.
	h, typ := begin()
	h.Record(1, typ, along(typ, 0), along(typ, 4))
	h.Record(1, typ, along(typ, 4), along(typ, 10))
	h.k.Now = h.k.Now.Add(tick)
	h.Record(1, typ, along(typ, 10), along(typ, 100))
	neighbour := New(h.k)
	neighbour.Merge(h.Encode(1))
	for ago, want := range map[time.Duration]float64{tick / 2: 10, tick: 10, 3 * tick / 2: 5, 6 * tick: 0, time.Hour: 0} {
		for _, history := range []*History{h, neighbour} {
			past := history.At(h.k.Now.Add(-ago), 20)
			got, moved := past.PositionOf(1)
			if movers := past.MoversIn(typ, spatial.Sphere(spatial.Point{want}, 0.01)); !moved || math.Abs(got[0]-want) > 0.01 || len(movers) != 1 {
				t.Errorf("%v ago the entity was at x = %v, want %v; found there: %v", ago, got[0], want, movers)
			}
		}
	}
}

func TestOldMovesAreForgottenAndLoggingThenAllocatesNothing(t *testing.T) {
	h, typ := begin()
	var id uint64
	move := func() {
		id++
		h.k.Now = h.k.Now.Add(tick)
		h.Record(id, typ, along(typ, 0), along(typ, 1))
	}
	for range 1000 {
		move()
		h.At(h.k.Now, 20)
	}
	if len(h.log) > 25 || len(h.paths) > 50 {
		t.Errorf("%d ticks and %d paths are kept", len(h.log), len(h.paths))
	}
	if allocations := testing.AllocsPerRun(100, move); allocations > 0 {
		t.Errorf("%v allocations for each move", allocations)
	}
}
