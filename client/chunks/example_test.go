package chunks_test

import (
	"fmt"
	"os"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/chunks"
)

func Example() {
	world := must(ambittest.New(ambittest.Config{World: os.DirFS("../../ambittest/testdata/meadow")}))
	c := must(world.Connect("keeper", client.Server, ambittest.Link{}))
	tracker := chunks.Track(c, chunks.Listener{
		Show: func(e client.Entity) { fmt.Println("show", e.Type()) },
		Hide: func(e client.Entity) { fmt.Println("hide", e.Type()) },
	})
	at := client.Point{-0.5, 3, 0}
	must(world.Do(c, client.Spawn{Type: "Hare", Map: "meadow", At: at}))
	must(world.Do(c, client.View{Map: "meadow"}))
	world.Run(time.Second)

	place := chunks.Locate(c, "meadow", at)
	fmt.Printf("%+v\n", place)
	tracker.Load(place.Chunk)
	tracker.Unload(place.Chunk)
	// Output:
	// {Chunk:{Map:meadow X:-1 Y:1 Z:0} Block:{X:-1 Y:3 Z:0}}
	// show Hare
	// hide Hare
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
