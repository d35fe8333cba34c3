package voxel

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/voxel/world"
)

const outcome = `ada sees ada[motion stock trophies] bob[trophies] ferry[under_way bound_for] ground-0 ground-1 ground-2 sky-0 sky-1 sky-2
ada conceals bob: shown to her false, to him true, hidden false
digging afar: invalid: that block is out of reach
ada has dug two blocks, and bob sees the holes
bob sees her brick, and she has back the one that had no room
sailing from the shore: forbidden: only a passenger may set the course
both are aboard
the ferry has carried both over a border
the brute is heard, and stands on loaded ground
it has crossed a border: true
ada's blow landed: true
the brute is gone, and ada has a trophy
ada is in a dungeon of her own, and bob has lost sight of her
ada sees ada[motion stock trophies] exit[leads_to arrival] warden[]
bob is kicked: no kite flies that fast
the hen lays with nobody watching
after a restart ada is in her dungeon: true, with stock 1 and trophies 1
bob sees MATERIAL_AIR and MATERIAL_BRICK
the hen lays with nobody watching`

func TestEveryHostModeGivesTheSameOutcome(t *testing.T) {
	t.Run("standalone", func(t *testing.T) {
		before := sockets()
		play(newTable(t, mode{}))
		for _, socket := range sockets() {
			if !slices.Contains(before, socket) {
				t.Errorf("it opened %s", socket)
			}
		}
	})
	for name, m := range map[string]mode{"listen": {listens: true, local: []string{"ada"}}, "dedicated": {listens: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(newTable(t, m))
		})
	}
}

func play(tb *table) {
	ada, bob := tb.join(client.Options{User: "ada"}), tb.join(client.Options{User: "bob"})
	meet(tb, ada, bob)
	digAndBuild(tb, ada, bob)
	takeTheFerry(tb, ada, bob)
	slayTheBrute(tb, ada)
	enterTheDungeon(tb, ada, bob)
	flyTooFast(tb, bob)
	awaitAnEgg(tb)
	tb.restart()
	comeBack(tb, ada.Me.Map())
	awaitAnEgg(tb)
	if got := strings.Join(tb.notes, "\n"); got != outcome {
		tb.t.Errorf("the outcome is:\n%s\n\nand should be:\n%s", got, outcome)
	}
}

func sees(g *Game, id client.ID) bool {
	_, seen := g.Client.Entity(id)
	return seen
}

func blockAt(g *Game, x, y, z int32) world.Material {
	material, _ := g.Block(x, y, z)
	return material
}

func spotAt(g *Game, x, y, z int32) world.Spot {
	_, spot := g.Block(x, y, z)
	return spot
}

// meet shows that whoever hosts, ada gets nothing that is far, on another map, or another's secret.
func meet(tb *table, ada, bob *Game) {
	tb.until("ada sees bob", func() bool { return sees(ada, bob.Me.ID()) })
	tb.note("ada sees %s", sights(ada))
	him, _ := ada.Client.Entity(bob.Me.ID())
	ada.Ground.Conceal(him, true)
	hidden := must(tb.do(tb.referee, client.Get{ID: him.ID()})).Entities[0].Hidden
	tb.note("ada conceals bob: shown to her %v, to him %v, hidden %v", ada.Ground.Shown(him), bob.Ground.Shown(bob.Me.Entity), hidden)
}

func digAndBuild(tb *table, ada, bob *Game) {
	_, err := tb.do(ada.Client, world.CallPlayerDig(ada.Me.ID(), spotAt(ada, -3, 4, -1)))
	tb.note("digging afar: %v", err)
	for _, x := range []int32{11, 11, 12} {
		must(tb.do(ada.Client, world.CallPlayerDig(ada.Me.ID(), spotAt(ada, x, 3, -1))))
	}
	tb.await("ada has dug two blocks, and bob sees the holes", func() bool {
		return ada.Me.Stock() == 2 && blockAt(bob, 11, 3, -1) == world.MaterialAir && blockAt(bob, 12, 3, -1) == world.MaterialAir
	})
	for range 2 {
		must(tb.do(ada.Client, world.CallPlayerBuild(ada.Me.ID(), spotAt(ada, 13, 3, 0))))
	}
	tb.await("bob sees her brick, and she has back the one that had no room", func() bool {
		return ada.Me.Stock() == 1 && blockAt(bob, 13, 3, 0) == world.MaterialBrick
	})
}

func takeTheFerry(tb *table, ada, bob *Game) {
	ferry, _ := ada.Client.Named(world.MapOverworld, "ferry")
	voyage := world.CallShipSail(ferry.ID(), world.Place{X: 36, Y: 10})
	_, err := tb.do(ada.Client, voyage)
	tb.note("sailing from the shore: %v", err)
	near := func(x, y float64) bool {
		return distance(ada.Me.At(), client.Point{x, y}) < 1 && distance(bob.Me.At(), client.Point{x, y}) < 1
	}
	tb.await("both are aboard", func() bool {
		steer(ada, 12, 10)
		steer(bob, 12, 10)
		return near(12, 10) && ada.Me.Parent() == ferry.ID() && bob.Me.Parent() == ferry.ID()
	})
	ada.Stick, bob.Stick = world.Stick{}, world.Stick{}
	must(tb.do(ada.Client, voyage))
	tb.await("the ferry has carried both over a border", func() bool {
		return !world.ShipView{Entity: ferry}.UnderWay() && ferry.At()[0] == 36 && ada.Me.At()[0] > 33 && bob.Me.At()[0] > 33
	})
}

func slayTheBrute(tb *table, ada *Game) {
	var brute client.Entity
	tb.await("the brute is heard, and stands on loaded ground", func() (seen bool) {
		brute, seen = ada.Client.Named(world.MapOverworld, "brute")
		return seen && ada.Growls == 1 && ada.Ground.Shown(brute) && distance(ada.Motion.At(brute), ada.Me.At()) < 2
	})
	tb.note("it has crossed a border: %v", tb.record(world.MapOverworld, "brute").HandOvers > 0)
	tb.note("ada's blow landed: %v", must(world.ResultOfPlayerSwing(tb.do(ada.Client, ada.Swing()))).Landed)
	tb.await("the brute is gone, and ada has a trophy", func() bool { return !sees(ada, brute.ID()) && ada.Me.Trophies() == 1 })
}

func enterTheDungeon(tb *table, ada, bob *Game) {
	tb.until("ada is through the gate", func() bool {
		steer(ada, 36, 4)
		return ada.Me.Map() != world.MapOverworld
	})
	ada.Stick = world.Stick{}
	tb.await("ada is in a dungeon of her own, and bob has lost sight of her", func() bool {
		return ada.Me.Map() == "dungeon/"+ada.Me.ID().String() && !sees(bob, ada.Me.ID()) && len(ada.Client.Entities()) == 3
	})
	tb.note("ada sees %s", sights(ada))
}

func flyTooFast(tb *table, bob *Game) {
	var why client.Disconnection
	bob.Client.Listen(client.Listener{Disconnected: func(d client.Disconnection) { why = d }})
	at := client.Point{40, 8, 8}
	kite := must(tb.do(bob.Client, client.Spawn{Type: world.TypeKite, Map: world.MapOverworld, At: at})).ID
	tb.until("bob is thrown out", func() bool {
		at[2]++
		_ = bob.Client.Move(kite, at) // It fails once he is out.
		return why.Reason != ""
	})
	tb.note("bob is %s: %s", why.Reason, why.Message)
}

func awaitAnEgg(tb *table) {
	eggs := func() int64 { return world.HenView{Entity: tb.record(world.MapHenhouse, "speckled").Entity}.Eggs() }
	before := eggs()
	tb.await("the hen lays with nobody watching", func() bool { return eggs() > before })
}

func comeBack(tb *table, dungeon string) {
	ada := tb.join(client.Options{User: "ada"})
	tb.note("after a restart ada is in her dungeon: %v, with stock %d and trophies %d", ada.Me.Map() == dungeon, ada.Me.Stock(), ada.Me.Trophies())
	bob := tb.join(client.Options{User: "bob"})
	must(tb.do(tb.referee, client.Teleport{ID: bob.Me.ID(), At: spawnPoint}))
	tb.until("bob sees the dig", func() bool { return spotAt(bob, 11, 3, -1).Chunk.ID != 0 && spotAt(bob, 13, 3, 0).Chunk.ID != 0 })
	tb.note("bob sees %v and %v", blockAt(bob, 11, 3, -1), blockAt(bob, 13, 3, 0))
}

type countedConn struct {
	net.Conn
	read *atomic.Int64
}

func (c countedConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	c.read.Add(int64(n))
	return n, err
}

func TestAnEditSendsBytesAndNotItsChunk(t *testing.T) {
	var read atomic.Int64
	transport := &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return countedConn{conn, &read}, err
	}}
	tb := newTable(t, mode{listens: true})
	ada := tb.join(client.Options{User: "ada"})
	bob := must(Join(tb.bounded(), tb.dial(client.Options{User: "bob", HTTPClient: &http.Client{Transport: transport}})))

	joining := read.Swap(0)
	must(tb.do(ada.Client, world.CallPlayerDig(ada.Me.ID(), spotAt(ada, 11, 3, -1))))
	tb.until("bob sees the hole", func() bool {
		bob.Client.Poll(time.Now()) // With no game loop he sends no input, so nothing else comes back.
		return blockAt(bob, 11, 3, -1) == world.MaterialAir
	})
	if edit := read.Load(); edit > 100 || joining < chunkSide*chunkSide*chunkSide {
		t.Errorf("the edit took %d bytes, and joining %d", edit, joining)
	}
}
