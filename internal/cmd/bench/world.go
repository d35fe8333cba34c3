package bench

import (
	"fmt"
	"io/fs"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/cmd/bots"
)

// The map and the players' type in every workload's world.
const (
	mapName    = "field"
	playerType = "Player"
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
	files := bots.World("bench", fmt.Sprintf(settings, w.Rate, rules), playerType, fmt.Sprintf(otherTypes, quiet))
	files["placed.csv"] = &fstest.MapFile{Data: placed}
	return files
}

// ThingAt returns where one of the things that never change stands.
func (w Workload) ThingAt(i int) [3]float64 { return NewWalker(w, -1-i).At }
