package host_test

import (
	"context"
	"fmt"
	"testing/fstest"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/host"
)

// A standalone game: the world runs in the player's own process, and no socket is opened.
func ExampleStart() {
	world := fstest.MapFS{
		"world.yaml": {Data: []byte("name: solo\nmaps: {island: {}}")},
		"solo.proto": {Data: []byte(`
			syntax = "proto3";
			import "ambit/v1/options.proto";
			message Hero { option (ambit.v1.entity).player_spawns = 1; }`)},
	}
	ctx := context.Background()
	game, err := host.Start(ctx, host.Config{World: world}, host.Options{})
	if err != nil {
		panic(err)
	}
	defer game.Close()

	player, err := game.Dial(ctx, client.Options{User: "ada"})
	if err != nil {
		panic(err)
	}
	defer player.Close()
	_, err = player.Do(ctx, client.Spawn{Type: "Hero", Map: "island"})
	fmt.Println(player.Session().User, "has a hero:", err == nil)
	// Output: ada has a hero: true
}
