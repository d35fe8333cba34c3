package game_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

const rangeTypes = `
syntax = "proto3";
package shooting;
import "ambit/v1/options.proto";

message Wolf {
  option (ambit.v1.entity) = {};
  int64 hits = 1;
}
message Hunter {
  option (ambit.v1.entity) = {};
  int64 seen = 1;
  int64 runs = 2;
}
message Bullet {
  option (ambit.v1.entity) = {transient: true, keeps_running: true, lifetime: "10s"};
  double heading = 1;
}
message Wagon {
  option (ambit.v1.entity).extent = {x: 10, y: 2, z: 2};
}
message Moon {
  option (ambit.v1.entity).relevancy = RELEVANCY_MAP;
  int64 seen = 1;
  int64 runs = 2;
}
message Pack {
  option (ambit.v1.entity).relevancy = RELEVANCY_OWNER;
}
message Text { string text = 1; }
service HunterCalls {
  option (ambit.v1.calls).entity = "Hunter";
  rpc Look(Text) returns (Text);
  rpc Order(Text) returns (Text);
}
service MoonCalls {
  option (ambit.v1.calls).entity = "Moon";
  rpc Look(Text) returns (Text);
}`

var (
	seenField = game.NewField("seen")
	runsField = game.NewField("runs")
)

// newRange starts a world for queries, whose map is cut into groups of a side, in metres.
func newRange(t *testing.T, side int, config ambittest.Config) *farm {
	f := &farm{t: t}
	settings := fmt.Sprintf("name: shooting\nlinger: 1s\nmaps:\n  range: {chunk_size: 1, group_chunks: %d}\n  yard: {}\n", side)
	config.World = fstest.MapFS{"world.yaml": {Data: []byte(settings)}, "shooting.proto": {Data: []byte(rangeTypes)}}
	config.Log, config.Shards = slog.New(slog.NewTextHandler(&f.log, nil)), 2
	f.World = must(ambittest.New(config))
	f.server = must(f.Connect("server", client.Server, ambittest.Link{}))
	t.Cleanup(func() {
		if log := f.takeLog(); strings.Contains(log, "level=ERROR") {
			t.Errorf("the log has an error:\n%s", log)
		}
	})
	return f
}

type text struct {
	Text string `json:"text"`
}

// onLook has hunters and moons answer Look.
func onLook(rules *game.Logic, run func(c game.Context, e game.Entity, call game.Call, asked string) string) {
	for _, typeName := range []string{"Hunter", "Moon"} {
		rules.Handle(typeName, "Look", func(c game.Context, e game.Entity, call game.Call) (any, error) {
			var asked text
			err := call.Args(&asked)
			return text{run(c, e, call, asked.Text)}, err
		})
	}
}

func look(id client.ID, asked string) client.Call {
	return client.Call{ID: id, Method: "Look", Args: text{asked}}
}

func (f *farm) ask(call client.Call) string {
	f.t.Helper()
	var answer text
	if err := json.Unmarshal(f.do(call).Result, &answer); err != nil {
		f.t.Fatal(err)
	}
	return answer.Text
}

func countWithin(c game.Context, typeName string, centre client.Point, radius float64) (count int64) {
	for range c.Within(typeName, centre, radius) {
		count++
	}
	return count
}

// counting has Look answer how many wolves are within a radius.
func counting(radius float64) *game.Logic {
	rules := &game.Logic{}
	onLook(rules, func(c game.Context, e game.Entity, _ game.Call, _ string) string {
		e.SetInt(runsField, e.Int(runsField)+1)
		return fmt.Sprint(countWithin(c, "Wolf", e.At(), radius))
	})
	return rules
}
