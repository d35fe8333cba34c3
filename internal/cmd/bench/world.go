package bench

import (
	"fmt"
	"io/fs"
	"testing/fstest"
)

// The map and the players' type in every workload's world.
const (
	mapName    = "field"
	playerType = "Player"
)

const settings = `name: bench
tick_rate: %d
limits:
  connections_per_gateway: 1000000
maps:
  field:
    chunk_size: 4
    group_chunks: 10
%s`

const types = `syntax = "proto3";

package bench;

import "ambit/v1/options.proto";

message Player {
  option (ambit.v1.entity) = {position_authority: AUTHORITY_CLIENT, player_spawns: 1, on_disconnect: ON_DISCONNECT_DESTROY};

  float yaw = 1 [(ambit.v1.field) = {authority: AUTHORITY_CLIENT, level: LEVEL_BACKGROUND, fast_in_midground: true, precision: 1.40625, wrap: 360}];
}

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
			if at := NewWalker(w, -1-i).At; i < busyThings {
				placed = fmt.Appendf(placed, "b%d,Busy,%.2f,%.2f,2\n", i, at[0], at[1])
			} else if w.Quiet != Absent {
				placed = fmt.Appendf(placed, "q%d,Quiet,%.2f,%.2f,2\n", i, at[0], at[1])
			}
		}
	}
	if w.Quiet == MapHeld || w.Quiet == Compared {
		quiet = "relevancy: RELEVANCY_MAP"
	}
	return fstest.MapFS{
		"world.yaml":  {Data: fmt.Appendf(nil, settings, w.Rate, rules)},
		"bench.proto": {Data: fmt.Appendf(nil, types, quiet)},
		"placed.csv":  {Data: placed},
	}
}

// ThingAt returns where one of the things that never change stands.
func (w Workload) ThingAt(i int) [3]float64 { return NewWalker(w, -1-i).At }
