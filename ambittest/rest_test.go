package ambittest

import (
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

func newSlope(t *testing.T, model predict.Model[lean, slide]) *World {
	t.Helper()
	rules := &game.Logic{}
	game.Predict(rules, model)
	w, err := New(Config{Logic: rules, World: fstest.MapFS{
		"world.yaml":  {Data: []byte("name: slope\ntick_rate: 30\nmaps: {slope: {}}\n")},
		"skier.proto": {Data: []byte(skierProto)},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// work counts the ticks and the appends of the slope's first cell.
func (w *World) work() [2]uint64 {
	const cell = "slope:0,0,0"
	_, appends := w.cluster.Journal(cell)
	return [2]uint64{w.shards[0].Grains()[cell].Ticks, appends}
}

func TestARestingPlayerCostsNoStepNoTickAndNoAppend(t *testing.T) {
	// The input holds the direction of view, so the idle one is not zero.
	steps, gazing := 0, skiing
	gazing.Step = func(s slide, in lean, _ predict.Context) slide { s.Yaw = in.Turn; return s }
	gazing.Idle = func(s slide) lean { return lean{s.Yaw} }
	counted := gazing
	counted.Step = func(s slide, in lean, c predict.Context) slide { steps++; return gazing.Step(s, in, c) }
	w := newSlope(t, counted)
	ann, err := w.Connect("ann", client.Player, Link{RoundTrip: 150 * time.Millisecond, Jitter: 30 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	manager, gaze := predict.NewManager(ann, predict.Options{}), 0.0
	if _, err := predict.Register(manager, gazing, func(client.Entity) lean { return lean{gaze} }); err != nil {
		t.Fatal(err)
	}
	w.OnFrame(func(now time.Time) { _ = manager.Frame(now) })
	spawned, _ := w.Do(ann, client.Spawn{Type: "Skier", Map: "slope", At: client.Point{20, 20, 20}})
	ann.Send(client.View{Follow: spawned.ID}, nil)
	for _, gaze = range []float64{1, 2} {
		busy := w.work()
		w.Run(10 * time.Second)
		before, stepsBefore := w.work(), steps
		w.Run(30 * time.Second)
		me, _ := ann.Entity(spawned.ID)
		var state struct{ Yaw float64 }
		if err := me.Field("motion").Decode(&state); err != nil || state.Yaw != gaze || before[0] == busy[0] || before[1] == busy[1] {
			t.Fatalf("turning to %v came to %v, with the ticks and appends going from %v to %v: %v", gaze, state.Yaw, busy, before, err)
		}
		if w.work() != before || steps != stepsBefore {
			t.Errorf("at rest, the ticks and appends went from %v to %v, in %d steps", before, w.work(), steps-stepsBefore)
		}
	}
}

func TestAModelThatNeverRestsWaitsWhereNobodyWatches(t *testing.T) {
	steps, spinning := 0, skiing
	spinning.Step = func(s slide, _ lean, _ predict.Context) slide { steps++; s.Yaw++; return s }
	w := newSlope(t, spinning)
	ops, err := w.Connect("ops", client.Server, Link{})
	if err != nil {
		t.Fatal(err)
	}
	ops.Send(client.Spawn{Type: "Skier", Map: "slope", At: client.Point{20, 20, 20}}, nil)
	if w.Run(30 * time.Second); steps != 5*30 {
		t.Errorf("with nobody watching it took %d steps", steps)
	}
	ops.Send(client.View{Map: "slope"}, nil)
	if w.Run(10 * time.Second); steps < 14*30 {
		t.Errorf("ten seconds in view bring it to %d steps", steps)
	}
}

// transcript keeps all that a client is sent.
type transcript struct{ strings.Builder }

func (s *transcript) Receive(_ time.Time, message []byte) { s.Write(message) }
func (s *transcript) Lost(time.Time, error)               {}

func TestAClientThatPredatesBinaryModelsIsRefusedByName(t *testing.T) {
	w, heard := newSlope(t, skiing), &transcript{}
	hello, err := (&clientpb.ClientMessage{Hello: &clientpb.Hello{Protocol: wire.Protocol, User: "old"}}).MarshalVT()
	if err != nil {
		t.Fatal(err)
	}
	w.cluster.Gateways()[0].Dial(heard, simcluster.Link{}).Send(hello)
	if w.Run(time.Second); !strings.Contains(heard.String(), "field option input") || strings.Contains(heard.String(), "Skier") {
		t.Errorf("it was sent %q", heard.String())
	}
}
