package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/host"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

// harbour starts a development host for a world with sailors and barrels, as ambit dev does.
func harbour() (url string, stop func()) {
	h, err := host.Start(context.Background(), host.Config{World: testworld.FS(), Log: slog.New(slog.DiscardHandler)},
		host.Options{Access: host.Access{Listen: "127.0.0.1:0", Dev: true}})
	check(err)
	return h.URL(), h.Close
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// A player spawns a sailor, follows it, and sees what is around.
func Example() {
	url, stop := harbour()
	defer stop()
	ctx := context.Background()

	c := must(client.Dial(ctx, url, client.Options{User: "ann"}))
	defer c.Close()
	me := must(c.Do(ctx, client.Spawn{Type: "Sailor", Map: "coast", At: client.Point{505, 505, 5}})).ID
	must(c.Do(ctx, client.View{Follow: me}))
	check(c.WaitSynced(ctx))

	if rum, ok := c.Named("coast", "rum"); ok {
		fmt.Println(rum.Field("mark"), rum.Field("stock").Int(), rum.At())
	}
	check(c.Move(me, client.Point{506.123, 505, 5}, client.Number{Field: "yaw", Value: 90}))
	sailor, _ := c.Entity(me)
	fmt.Println(sailor.At(), sailor.Field("yaw").Float())
	// Output:
	// Dark rum 12 [505.5 505.25 5]
	// [506.12 505 5] 90
}

// A game loop chooses when frames are applied and callbacks run.
func ExampleClient_Poll() {
	url, stop := harbour()
	defer stop()

	c := must(client.New(url, client.Options{User: "eye", Role: client.Spectator, Manual: true}))
	defer c.Close()
	barrels, synced := 0, false
	c.Listen(client.Listener{
		Add: func(e client.Entity) {
			if e.Type() == "Barrel" {
				barrels++
			}
		},
		Synced: func() { synced = true },
	})
	c.Send(client.View{Map: "coast", At: client.Point{505, 505, 5}}, nil)

	frames := time.NewTicker(time.Second / 60)
	defer frames.Stop()
	for !synced && c.Err() == nil {
		c.Poll(<-frames.C)
	}
	fmt.Println(barrels, "barrels")
	// Output: 2 barrels
}

// A key makes a command safe to repeat, and If makes it conditional.
func ExampleWithKey() {
	url, stop := harbour()
	defer stop()
	ctx := context.Background()

	c := must(client.Dial(ctx, url, client.Options{User: "shop", Role: client.Server}))
	defer c.Close()
	barrel := must(c.Do(ctx, client.Spawn{Type: "Barrel", Map: "coast", Fields: client.Fields{"stock": 10}})).ID

	sale := client.WithKey("sale 17", client.Set{ID: barrel, Edits: []client.Edit{{Field: "stock", Add: -3}}})
	must(c.Do(ctx, sale))
	must(c.Do(ctx, sale))
	fmt.Println(must(c.Do(ctx, client.Get{ID: barrel})).Entities[0].Field("stock"))

	_, err := c.Do(ctx, client.Set{ID: barrel, If: client.Fields{"stock": 10}, Fields: client.Fields{"stock": 0}})
	fmt.Println(errors.Is(err, client.ErrConflict))
	// Output:
	// 7
	// true
}

// A server answers the calls that players make.
func ExampleServe() {
	url, stop := harbour()
	defer stop()
	ctx := context.Background()

	shop := must(client.Dial(ctx, url, client.Options{User: "shop", Role: client.Server}))
	defer shop.Close()
	shop.Listen(client.Listener{Call: func(call client.Called) {
		shop.Send(client.Answer{Ticket: call.Ticket, Result: map[string]any{"cost": 12}}, nil)
	}})
	must(shop.Do(ctx, client.Serve{Methods: []string{"Trade"}}))

	ann := must(client.Dial(ctx, url, client.Options{User: "ann"}))
	defer ann.Close()
	me := must(ann.Do(ctx, client.Spawn{Type: "Sailor", Map: "coast"})).ID
	deal := must(ann.Do(ctx, client.Call{ID: me, Method: "Trade", Args: map[string]any{"goods": "rum", "amount": 2}}))
	fmt.Println(string(deal.Result))
	// Output: {"cost":"12"}
}
