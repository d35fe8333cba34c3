package predict_test

import (
	"fmt"
	"os"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
)

func Example() {
	type Input struct{ Forward float64 }
	type State struct{ X float64 }
	model := predict.Model[Input, State]{
		Type: "Runner", Field: "motion",
		Step:     func(s State, in Input, dt float64) State { return State{s.X + 5*in.Forward*dt} },
		Position: func(s State) [3]float64 { return [3]float64{s.X, 0, 0} },
		Place:    func(_ State, at [3]float64) State { return State{at[0]} },
		Equal:    func(a, b State) bool { return a == b },
		Blend:    func(a, b State, t float64) State { return State{a.X + (b.X-a.X)*t} },
	}

	// The authority and the client run the same model.
	var rules game.Logic
	game.Predict(&rules, model)
	world := must(ambittest.New(ambittest.Config{World: os.DirFS("../../ambittest/testdata/meadow"), Logic: &rules}))
	c := must(world.Connect("ann", client.Player, ambittest.Link{RoundTrip: 200 * time.Millisecond}))

	var keys Input
	manager := predict.NewManager(c, predict.Options{})
	must(predict.Register(manager, model, func(client.Entity) Input { return keys }))
	world.OnFrame(func(now time.Time) {
		if err := manager.Frame(now); err != nil {
			panic(err)
		}
	})

	id := must(world.Do(c, client.Spawn{Type: "Runner", Map: "meadow"})).ID
	must(world.Do(c, client.View{Follow: id}))
	world.Run(time.Second)
	me, _ := c.Entity(id)

	keys.Forward = 1
	world.Run(ambittest.FrameLength)
	fmt.Println("a frame later: drawn moving", manager.At(me)[0] > 0, "confirmed", me.At()[0] > 0)
	keys.Forward = 0
	world.Run(time.Second)
	fmt.Println("a second later: drawn at", manager.At(me)[0], "confirmed at", me.At()[0])
	// Output:
	// a frame later: drawn moving true confirmed false
	// a second later: drawn at 0.25 confirmed at 0.25
}
