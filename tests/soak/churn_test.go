package soak

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

const (
	visitsPerInstance = 4
	// JetStream frees room a block of 8 MiB at a time. These writes fill a block of every stream in about
	// two minutes, so that the files reach the size at which they stay.
	cargoWrites, cargoBytes = 32, 32 << 10
)

// churn is a game server that stays, and players who each come once. No user, name, key or instance is used twice.
type churn struct {
	t      *testing.T
	urls   []string
	server *client.Client
	visits int
}

func newChurn(t *testing.T, urls []string) *churn {
	server := testcluster.Dial(t, urls[0], client.Options{Token: testcluster.Token(t, "game", "server")})
	server.Listen(client.Listener{Call: func(call client.Called) {
		if call.Ticket != 0 {
			server.Send(client.Answer{Ticket: call.Ticket, Result: map[string]int{"cost": 3}}, nil)
		}
	}})
	testcluster.Do(t, server, client.Serve{Methods: []string{"Trade"}})
	testcluster.Do(t, server, client.Presence{})
	testcluster.Do(t, server, client.View{Map: "market"})
	return &churn{t: t, urls: urls, server: server}
}

// visit leaves nothing in the world once the player's avatar has gone with its owner. It avoids
// testcluster's Dial and Do, whose clean-ups would keep every client until the test ends.
func (c *churn) visit() {
	ctx, cancel := context.WithTimeout(c.t.Context(), testcluster.Patience)
	defer cancel()
	user := fmt.Sprint("visitor-", c.visits)
	player, err := client.Dial(ctx, c.urls[c.visits%len(c.urls)], client.Options{Token: testcluster.Token(c.t, user, "player")})
	if err != nil {
		c.t.Fatal(err)
	}
	defer player.Close()
	do := func(by *client.Client, command client.Command) client.ID {
		reply, err := by.Do(ctx, command)
		if err != nil {
			c.t.Fatalf("%s: %+v: %v", user, command, err)
		}
		return reply.ID
	}

	avatar := do(player, client.WithKey("join", client.Spawn{Type: "Sailor", Map: "market", At: client.Point{1, 1}}))
	do(player, client.View{Follow: avatar})
	for _, x := range []float64{5, 9} {
		do(player, client.Set{ID: avatar, At: &client.Point{x, 1}})
	}
	do(player, client.WithKey("motto", client.Set{ID: avatar, Fields: client.Fields{"motto": user}}))
	do(player, client.Call{ID: avatar, Method: "Trade", Args: map[string]any{"goods": "rope"}})
	do(player, client.Call{ID: avatar, Method: "Sing", Args: map[string]any{"text": user}})

	barrel := do(c.server, client.Spawn{Type: "Barrel", Map: "market", Name: user, Owner: user})
	do(c.server, client.Teleport{ID: barrel, Map: "coast", At: client.Point{10, 10}})
	do(c.server, client.WithKey(user, client.Destroy{ID: barrel}))

	if c.visits%visitsPerInstance == 0 {
		instance := fmt.Sprint("wreck/", c.visits)
		do(c.server, client.Teleport{ID: avatar, Map: instance, At: client.Point{5, 5}})
		hold := do(c.server, client.Spawn{Type: "Barrel", Map: instance, At: client.Point{30, 5}})
		for range cargoWrites {
			cargo := make([]byte, cargoBytes)
			_, _ = rand.Read(cargo)
			do(c.server, client.Set{ID: hold, Fields: client.Fields{"contents": cargo}})
		}
		if err := player.WaitSynced(ctx); err != nil {
			c.t.Fatal(err)
		}
		do(c.server, client.Teleport{ID: avatar, Map: "market"})
		do(c.server, client.Drop{Map: instance})
	}
	c.visits++
}
