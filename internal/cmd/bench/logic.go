package bench

import (
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/game"
)

// quietEvery is how often each quiet thing changes.
const quietEvery = 2 * time.Minute

// stampOf is a time in tenths of a millisecond, as far as it fits a field.
func stampOf(t time.Time) int64 { return t.UnixMicro() / 100 % (1 << 30) }

func sinceStamp(stamp int64) time.Duration {
	return time.Duration((stampOf(time.Now())-stamp+1<<30)%(1<<30)) * 100 * time.Microsecond
}

// logic moves the extras and changes the things of managers, until stopped is set.
// It is for a server that is one process: it keeps state outside the entities, as no game should.
func (w Workload) logic(stopped *atomic.Bool) *game.Logic {
	logic := new(game.Logic)
	walkers := make([]*Walker, w.Extras)
	for i := range walkers {
		walkers[i] = NewWalker(w, w.Clients+i)
	}
	number, yaw := game.NewField("number"), game.NewField("yaw")
	logic.System(game.System{Name: "walk", Types: []string{"Extra"}, Run: func(c game.Context, e game.Entity) {
		walker := walkers[e.Int(number)]
		if !stopped.Load() && walker.Step(c.Dt()) {
			e.MoveTo(walker.At)
			e.SetFloat(yaw, walker.Yaw)
		}
	}})

	change := func(c game.Context, e game.Entity, count, stamp *game.Field) {
		if !stopped.Load() {
			e.SetInt(count, e.Int(count)+1)
			e.SetInt(stamp, stampOf(c.Now()))
		}
	}
	busyCount, busyStamp := game.NewField("count"), game.NewField("stamp")
	logic.System(game.System{Name: "busy", Types: []string{"Busy"}, Run: func(c game.Context, e game.Entity) {
		change(c, e, busyCount, busyStamp)
	}})
	count, stamp := game.NewField("count"), game.NewField("stamp")
	logic.OnSpawn("Quiet", func(_ game.Context, e game.Entity) {
		e.After(time.Duration(uint64(e.ID())%uint64(quietEvery)), "change", "")
	})
	logic.Timer("change", func(c game.Context, e game.Entity, _ string) {
		change(c, e, count, stamp)
		e.After(quietEvery, "change", "")
	})
	if w.Quiet == Compared {
		logic.System(game.System{Name: "compare", Types: []string{"Quiet"}, Run: comparer(count, stamp)})
	}
	return logic
}

// comparer finds changes as a server with no dirty list must: by looking at everything in every tick.
func comparer(count, stamp *game.Field) func(game.Context, game.Entity) {
	type state struct {
		at           [3]float64
		count, stamp int64
	}
	last := map[uint64]state{}
	return func(_ game.Context, e game.Entity) {
		if now := (state{e.At(), e.Int(count), e.Int(stamp)}); last[uint64(e.ID())] != now {
			last[uint64(e.ID())] = now
		}
	}
}
