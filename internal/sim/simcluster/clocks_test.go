package simcluster_test

import (
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/logic"
)

const crabProto = `syntax = "proto3";
package harbour;
import "ambit/v1/options.proto";
message Crab {
  option (ambit.v1.entity) = {};
  Scuttle motion = 1 [(ambit.v1.field).input = "Urge"];
}
message Urge { bool go = 1; }
message Scuttle { repeated double at = 1; }`

// beach has a crab whose system, timer and inputs each count their runs.
type beach struct {
	*rig
	crab                    uint64
	systems, timers, inputs int
	sent                    uint64
}

func newBeach(t *testing.T) *beach {
	b, rules := &beach{}, &game.Logic{}
	rules.System(game.System{Name: "count", Types: []string{"Crab"}, Run: func(game.Context, game.Entity) { b.systems++ }})
	rules.OnSpawn("Crab", func(_ game.Context, e game.Entity) { e.After(0, "count", "") })
	rules.Timer("count", func(_ game.Context, e game.Entity, _ string) {
		b.timers++
		e.After(200*time.Millisecond, "count", "")
	})
	type urge struct{ Go bool }
	type scuttle struct{ At [3]float64 }
	game.Predict(rules, predict.Model[urge, scuttle]{
		Type: "Crab", Field: "motion",
		Step: func(s scuttle, in urge, _ predict.Context) scuttle {
			if in.Go {
				b.inputs++
			}
			return s
		},
		Position: func(s scuttle) [3]float64 { return s.At },
		Place:    func(_ scuttle, at [3]float64) scuttle { return scuttle{at} },
	})
	w, err := testworld.With(func(files fstest.MapFS) { files["crab.proto"] = &fstest.MapFile{Data: []byte(crabProto)} })
	if err != nil {
		t.Fatal(err)
	}
	if err := w.SetLogic((*logic.Declarations)(rules)); err != nil {
		t.Fatal(err)
	}
	b.rig = rigWith(t, simcluster.Config{Env: grain.Env{World: w}})
	b.crab = b.do(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Crab", Map: "farm", Owner: "keeper"}}}).GetId()
	return b
}

// wantALivelySecond sends an input in each of 20 ticks.
func (b *beach) wantALivelySecond() {
	b.t.Helper()
	b.systems, b.timers, b.inputs = 0, 0, 0
	for range 20 {
		b.sent++
		input := &clientpb.Input{Field: "motion", Number: b.sent, Data: []byte{1 << 3, 1}}
		b.server.Submit(&clientpb.Command{Id: b.crab, Quiet: true, Op: &clientpb.Command_Input{Input: input}}, nil)
		b.Run(50 * time.Millisecond)
	}
	if b.systems < 18 || b.inputs < 17 || b.timers < 3 || b.timers > 5 {
		b.t.Errorf("in one second the system ran %d times, the timer %d and the model %d", b.systems, b.timers, b.inputs)
	}
}

func TestLogicGoesOnAfterAHandOverFromAShardThatIsAhead(t *testing.T) {
	b := newBeach(t)
	b.Shards()[0].StepClock(30 * time.Second)
	for i := range 12 {
		b.do(&clientpb.Command{Id: b.crab, Op: &clientpb.Command_Teleport{Teleport: &clientpb.Teleport{At: &clientpb.Point{X: float64(20 + 40*i)}}}})
		b.wantALivelySecond()
	}
}

func TestLogicGoesOnWhenItsShardsClockIsStepped(t *testing.T) {
	b := newBeach(t)
	for _, step := range []time.Duration{0, -30 * time.Second, time.Hour, -2 * time.Hour} {
		for _, s := range b.Shards() {
			s.StepClock(step)
		}
		b.wantALivelySecond()
	}
}

func TestAViewerMissesNoEventAfterAFailOverToAClockThatIsBehind(t *testing.T) {
	r, heard := rigWith(t, simcluster.Config{}), 0
	viewer := r.Connect(simcluster.ClientConfig{User: "val", Role: clientpb.Role_ROLE_SPECTATOR, OnEvent: func(e replica.Event) {
		if e.Kind == replica.Change && e.Field.Name == "signal" {
			heard++
		}
	}})
	viewer.Submit(&clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: "caves", At: &clientpb.Point{}}}}, nil)
	id := r.do(spawnOf("Sailor", 5)).GetId()
	signal := func() {
		r.Run(3 * time.Second)
		write := &clientpb.Write{Field: "signal", Value: &clientpb.Write_Number{Number: 1}}
		r.do(&clientpb.Command{Id: id, Op: &clientpb.Command_Set{Set: &clientpb.Set{Fields: []*clientpb.Write{write}}}})
		r.Run(time.Second)
	}
	signal()
	r.replaceShards()
	for _, s := range r.Shards() {
		s.StepClock(-30 * time.Second)
	}
	signal()
	if heard != 2 {
		t.Errorf("the viewer heard %d of 2 signals", heard)
	}
}
