package ambittest

import (
	"math"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
)

const skierProto = `syntax = "proto3";
import "ambit/v1/options.proto";
message Skier {
  option (ambit.v1.entity).player_spawns = 1;
  Slide motion = 1 [(ambit.v1.field).input = "Lean"];
}
message Lean { double turn = 1; }
message Slide { repeated double at = 1; repeated double velocity = 2; double yaw = 3; }`

type lean struct{ Turn float64 }

// slide has seven doubles, and each changes in every step.
type slide struct {
	At, Velocity [3]float64
	Yaw          float64
}

var skiing = predict.Model[lean, slide]{
	Type: "Skier", Field: "motion",
	Step: func(s slide, in lean, c predict.Context) slide {
		s.Yaw += in.Turn * c.Dt
		s.Velocity = [3]float64{6 * math.Cos(s.Yaw), 6 * math.Sin(s.Yaw), math.Sin(2 * s.Yaw)}
		for axis := range s.At {
			s.At[axis] += s.Velocity[axis] * c.Dt
		}
		return s
	},
	Position: func(s slide) [3]float64 { return s.At },
	Place:    func(s slide, at [3]float64) slide { s.At = at; return s },
	Equal:    func(a, b slide) bool { return a == b },
	Blend:    func(_, b slide, _ float64) slide { return b },
}

// byteCounter counts what reaches a client.
type byteCounter struct {
	client.Receiver
	bytes int
}

func (c *byteCounter) Receive(message []byte) {
	c.bytes += len(message)
	c.Receiver.Receive(message)
}

func TestAPredictedPlayerIsSentFewBytes(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	rules := &game.Logic{}
	game.Predict(rules, skiing)
	w, err := New(Config{Logic: rules, World: fstest.MapFS{
		"world.yaml":  {Data: []byte("name: slope\ntick_rate: 30\nmaps: {slope: {}}\n")},
		"skier.proto": {Data: []byte(skierProto)},
	}})
	check(err)
	ann, err := w.Connect("ann", client.Player, Link{RoundTrip: 150 * time.Millisecond, Jitter: 30 * time.Millisecond})
	check(err)
	manager := predict.NewManager(ann, predict.Options{})
	skiers, err := predict.Register(manager, skiing, func(client.Entity) lean { return lean{0.7} })
	check(err)
	w.OnFrame(func(now time.Time) { check(manager.Frame(now)) })
	spawned, err := w.Do(ann, client.Spawn{Type: "Skier", Map: "slope", At: client.Point{20, 12, 20}})
	check(err)
	_, err = w.Do(ann, client.View{Follow: spawned.ID})
	check(err)
	w.Run(3 * time.Second)

	counter, corrections := &byteCounter{Receiver: w.routes[ann].conns[0].to}, skiers.Corrections()
	w.routes[ann].conns[0].to = counter
	const seconds = 20
	w.Run(seconds * time.Second)
	t.Logf("the owner is sent %d B/s in all", counter.bytes/seconds)
	// The least is what five states a second take.
	if rate := counter.bytes / seconds; rate > 800 || rate < 5*7*8 || skiers.Corrections() != corrections {
		t.Errorf("%d B/s, with %d corrections", rate, skiers.Corrections()-corrections)
	}
}
