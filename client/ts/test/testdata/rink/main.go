// Rink is the game against which the TypeScript SDK's prediction is tested and its speed is measured.
package main

import (
	"embed"
	"math"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/host"
)

//go:embed world.yaml rink.proto
var files embed.FS

type stride struct {
	Push float32 `json:"push"`
}

type glide struct {
	At    [3]float64 `json:"at"`
	Speed float32    `json:"speed"`
}

// skating has a twin in skating.ts.
var skating = predict.Model[stride, glide]{
	Type:  "Skater",
	Field: "motion",
	Step: func(s glide, in stride, c predict.Context) glide {
		s.Speed = float32((float64(s.Speed) + float64(in.Push)) / 2)
		if s.Speed < 0.01 || c.Field("frozen").Bool() {
			s.Speed = 0
		}
		s.At[0] += float64(s.Speed) * c.Dt
		return s
	},
	Position: func(s glide) [3]float64 { return s.At },
	Place:    func(s glide, at [3]float64) glide { return glide{at, s.Speed} },
	Equal:    func(a, b glide) bool { return a == b },
	Blend:    func(_, b glide, _ float64) glide { return b },
}

var yaw = game.NewField("yaw")

func walk(c game.Context, e game.Entity) {
	const metresPerSecond, yawStep = 1.5, 1.40625
	heading := e.Float(yaw) + yawStep*float64(1+e.ID()%3)
	sin, cos := math.Sincos(heading * math.Pi / 180)
	at, metres := e.At(), metresPerSecond*c.Dt()
	e.MoveTo(client.Point{at[0] + cos*metres, at[1] + sin*metres, at[2]})
	e.SetFloat(yaw, heading)
}

func main() {
	logic := &game.Logic{}
	steering := game.Predict(logic, skating)
	game.OnInput(logic, skating, func(c game.Context, e game.Entity, _ game.Call, in stride) {
		// A push of just this strength throws up a walker.
		if in.Push == 3 {
			_, _ = c.Spawn(client.Spawn{Type: "Walker", At: e.At()})
		}
	})
	logic.Handle("Skater", "Shove", func(_ game.Context, e game.Entity, _ game.Call) (any, error) {
		state := steering.State(e)
		state.At[1] += 3
		steering.Push(e, state)
		return struct{}{}, nil
	})
	logic.Handle("Skater", "Pose", func(_ game.Context, e game.Entity, call game.Call) (any, error) {
		return map[string]any{"state": steering.State(e), "origin_x": call.Origin[0]}, nil
	})
	logic.System(game.System{Name: "walk", Types: []string{"Walker"}, Run: walk})
	host.Main(host.Config{World: files, Logic: logic})
}
