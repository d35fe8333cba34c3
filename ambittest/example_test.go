package ambittest_test

import (
	"fmt"
	"os"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

// hopping has hares go east at 2 m/s until they are 20 m out.
func hopping() *game.Logic {
	var rules game.Logic
	rules.System(game.System{Name: "hop", Types: []string{"Hare"}, Run: func(c game.Context, e game.Entity) {
		if at := e.At(); at[0] < 20 {
			e.MoveTo(client.Point{at[0] + 2*c.Dt(), at[1], at[2]})
		}
	}})
	return &rules
}

func Example() {
	world := must(ambittest.New(ambittest.Config{World: os.DirFS("testdata/meadow"), Logic: hopping()}))
	keeper := must(world.Connect("keeper", client.Server, ambittest.Link{RoundTrip: 100 * time.Millisecond}))
	id := must(world.Do(keeper, client.Spawn{Type: "Hare", Map: "meadow"})).ID
	must(world.Do(keeper, client.View{Follow: id}))

	world.Run(5 * time.Second)
	world.CrashShard(0)
	hare, _ := keeper.Entity(id)
	fmt.Println("arrived:", world.Until(func() bool { return hare.At()[0] == 20 }))
	// Output: arrived: true
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
