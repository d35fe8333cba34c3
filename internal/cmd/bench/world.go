package bench

import (
	"fmt"
	"io/fs"
	"sync/atomic"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/cmd/bots"
)

// The map, the players' type and the type of the things that never change, in every workload's world.
const (
	MapName    = "field"
	PlayerType = "Player"
	ThingType  = "Thing"
)

const settings = `tick_rate: %d
limits:
  connections_per_gateway: 1000000
maps:
  field:
    chunk_size: 4
    group_chunks: 10
%s`

const otherTypes = `
message Extra {
  option (ambit.v1.entity) = {};

  float yaw = 1 [(ambit.v1.field) = {level: LEVEL_BACKGROUND, fast_in_midground: true, precision: 1.40625, wrap: 360}];
  int32 number = 2 [(ambit.v1.field).server_only = true];
}

message Thing {
  option (ambit.v1.entity).min_level = LEVEL_FOREGROUND;
}

message Busy {
  option (ambit.v1.entity).relevancy = RELEVANCY_MAP;

  int32 count = 1;
  int32 stamp = 2;
}

message Quiet {
  option (ambit.v1.entity) = {%s};

  int32 count = 1;
  int32 stamp = 2;
}
`

// World returns the files of the workload's world.
func (w Workload) World() fs.FS {
	// With no removal delay, a view is the same nine groups as the peers'.
	rules := "    removal_delay: 0s\n    levels: {foreground: {count: 100000}}\n"
	quiet, placed := "min_level: LEVEL_FOREGROUND", []byte("name,type,x,y,z\n")
	if w.Extras > 0 {
		rules = "    background: map\n"
	}
	if w.Quiet != "" {
		rules += "    placed: placed.csv\n"
		for i := range busyThings + quietThings {
			if at := w.ThingAt(i); i < busyThings {
				placed = fmt.Appendf(placed, "b%d,Busy,%.2f,%.2f,2\n", i, at[0], at[1])
			} else if w.Quiet != Absent {
				placed = fmt.Appendf(placed, "q%d,Quiet,%.2f,%.2f,2\n", i, at[0], at[1])
			}
		}
	}
	if w.Quiet == MapHeld || w.Quiet == Compared {
		quiet = "relevancy: RELEVANCY_MAP"
	}
	files := bots.World("bench", fmt.Sprintf(settings, w.Rate, rules), PlayerType, fmt.Sprintf(otherTypes, quiet))
	files["placed.csv"] = &fstest.MapFile{Data: placed}
	return files
}

// ThingAt returns where one of the things that never change stands.
func (w Workload) ThingAt(i int) [3]float64 { return NewWalker(w, -1-i).At }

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
