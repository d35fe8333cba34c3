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
	// The world declares: Body motion = 1 [(ambit.v1.field).input = "Stick"]. In a game, ambit gen writes these types.
	type Stick struct{ X float64 }
	type Body struct{ At [3]float64 }
	model := predict.Model[Stick, Body]{
		Type: "Runner", Field: "motion",
		Step:     func(b Body, in Stick, c predict.Context) Body { b.At[0] += 5 * in.X * c.Dt; return b },
		Position: func(b Body) [3]float64 { return b.At },
		Place:    func(_ Body, at [3]float64) Body { return Body{at} },
		Equal:    func(a, b Body) bool { return a == b },
		Blend:    func(a, b Body, t float64) Body { b.At[0] = a.At[0] + (b.At[0]-a.At[0])*t; return b },
	}

	// The authority and the client run the same model.
	var rules game.Logic
	game.Predict(&rules, model)
	world := must(ambittest.New(ambittest.Config{World: os.DirFS("../../ambittest/testdata/meadow"), Logic: &rules}))
	c := must(world.Connect("ann", client.Player, ambittest.Link{RoundTrip: 200 * time.Millisecond}))

	var keys Stick
	manager := predict.NewManager(c, predict.Options{})
	must(predict.Register(manager, model, func(client.Entity) Stick { return keys }))
	world.OnFrame(func(now time.Time) {
		if err := manager.Frame(now); err != nil {
			panic(err)
		}
	})

	id := must(world.Do(c, client.Spawn{Type: "Runner", Map: "meadow"})).ID
	must(world.Do(c, client.View{Follow: id}))
	world.Run(time.Second)
	me, _ := c.Entity(id)

	keys.X = 1
	world.Run(ambittest.FrameLength)
	fmt.Println("a frame later: drawn moving", manager.At(me)[0] > 0, "confirmed", me.At()[0] > 0)
	keys.X = 0
	world.Run(time.Second)
	fmt.Println("a second later: drawn at", manager.At(me)[0], "confirmed at", me.At()[0])
	// Output:
	// a frame later: drawn moving true confirmed false
	// a second later: drawn at 0.25 confirmed at 0.25
}
