package client_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
)

var voyageFiles = fstest.MapFS{
	"world.yaml": {Data: []byte("name: voyage\nmaps:\n  ocean: {}\n  ring: {chunk_size: 4, group_chunks: 4, loop: {x: 128, y: 128}}\n")},
	"voyage.proto": {Data: []byte(`syntax = "proto3";
package voyage;
import "ambit/v1/options.proto";
message Boat { option (ambit.v1.entity) = {position_authority: AUTHORITY_CLIENT, player_spawns: 1, position_precision: 0.001}; }
message Buoy { option (ambit.v1.entity) = {position_precision: 0.001}; }
message Beacon { option (ambit.v1.entity) = {relevancy: RELEVANCY_MAP}; }
`)},
}

// voyage is a world with a server, whose origin stays put, and a player.
type voyage struct {
	*ambittest.World
	t           *testing.T
	server, ann *client.Client
}

func newVoyage(t *testing.T) *voyage {
	w, err := ambittest.New(ambittest.Config{World: voyageFiles})
	if err != nil {
		t.Fatal(err)
	}
	v := &voyage{World: w, t: t}
	v.server, v.ann = v.join("server", client.Server), v.join("ann", client.Player)
	return v
}

func (v *voyage) join(user string, role client.Role) *client.Client {
	c, err := v.Connect(user, role, ambittest.Link{RoundTrip: 40 * time.Millisecond})
	v.check(err)
	return c
}

func (v *voyage) check(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
}

func (v *voyage) do(c *client.Client, command client.Command) client.Reply {
	v.t.Helper()
	reply, err := v.Do(c, command)
	v.check(err)
	return reply
}

func (v *voyage) await(c *client.Client, id client.ID) (e client.Entity) {
	v.t.Helper()
	if !v.Until(func() (held bool) { e, held = c.Entity(id); return held }) {
		v.t.Fatalf("%s never came into view", id)
	}
	return e
}

func (v *voyage) embark(onMap string, at client.Point) client.Entity {
	id := v.do(v.ann, client.Spawn{Type: "Boat", Map: onMap, At: at}).ID
	v.do(v.ann, client.View{Follow: id})
	return v.await(v.ann, id)
}

func (v *voyage) stored(id client.ID) client.Point {
	v.t.Helper()
	return v.do(v.server, client.Get{ID: id}).Entities[0].MapAt()
}

func (v *voyage) wantNear(what string, got, want client.Point, tolerance float64) {
	v.t.Helper()
	for axis := range got {
		if math.Abs(got[axis]-want[axis]) > tolerance {
			v.t.Fatalf("%s is at %.4f, want %.4f", what, got, want)
		}
	}
}

// single is a position as an engine with 32-bit floats holds it.
type single [3]float32

func singleOf(p client.Point) single { return single{float32(p[0]), float32(p[1]), float32(p[2])} }

func (s single) point() client.Point {
	return client.Point{float64(s[0]), float64(s[1]), float64(s[2])}
}

func TestAnEngineWithFloat32IsExactToAMillimetreTenThousandKilometresOut(t *testing.T) {
	v := newVoyage(t)
	// The engine keeps each position as it was told of it, and shifts those that it has when the origin moves.
	scene, shifts := map[client.ID]single{}, 0
	place := func(e client.Entity) { scene[e.ID()] = singleOf(e.At()) }
	v.ann.Listen(client.Listener{
		Add: place, Move: func(e client.Entity, _ client.Motion) { place(e) },
		Origin: func(shift client.Point) {
			shifts++
			for id, at := range scene {
				by := singleOf(shift)
				scene[id] = single{at[0] - by[0], at[1] - by[1], at[2] - by[2]}
			}
		},
	})
	v.check(v.ann.KeepOriginWithin(8))
	start, moored := client.Point{9_999_970.125, -9_999_990.25, 0}, client.Point{9_999_980.001, -9_999_999.999, 0.003}
	buoy := v.do(v.server, client.Spawn{Type: "Buoy", Map: "ocean", At: moored}).ID
	boat := v.embark("ocean", start)
	v.await(v.ann, buoy)
	bob := v.join("bob", client.Spectator)
	v.do(bob, client.View{Map: "ocean", At: start})
	seen := v.await(bob, boat.ID())

	// Strides of 3 mm would vanish in a float32 of the map's coordinates, whose steps are a metre there.
	want := start
	for i := range 60 {
		stride := []float32{0.003, 0.871}[i%2]
		at := scene[boat.ID()]
		at[0] += stride
		scene[boat.ID()] = at
		want[0] += float64(stride)
		v.check(v.ann.Move(boat.ID(), at.point()))
		v.Run(300 * time.Millisecond)
		v.wantNear("the boat that another sees", seen.At(), want, 0.0001)
		v.wantNear("the buoy in the engine", v.ann.Coordinates().ToMap("ocean", scene[buoy].point()), moored, 0.0001)
	}
	if shifts != 4 {
		t.Errorf("the origin moved %d times, want once on arrival and once for each 8 m of 26", shifts)
	}
	v.Run(2 * time.Second)
	v.CrashShard(0)
	v.Run(3 * time.Second)
	if got := fmt.Sprintf("%.9f", v.stored(boat.ID())); got != fmt.Sprintf("%.9f", client.Point{9_999_996.345, -9_999_990.25, 0}) || v.stored(buoy) != moored {
		t.Errorf("the store has the boat at %s and the buoy at %v", got, v.stored(buoy))
	}
}

func TestEveryCommandCountsItsPositionsFromTheOrigin(t *testing.T) {
	v := newVoyage(t)
	ops := v.join("ops", client.Server)
	v.check(ops.SetOrigin(client.Point{5e6, 0, 0}))
	want := func(what string, id client.ID, x float64) {
		t.Helper()
		v.wantNear(what, v.stored(id), client.Point{5e6 + x, 0, 0}, 0)
		v.wantNear("the record of "+what, v.do(ops, client.Get{ID: id}).Entities[0].At(), client.Point{x, 0, 0}, 0)
	}
	buoy := v.do(ops, client.Spawn{Type: "Buoy", Map: "ocean", At: client.Point{1, 0, 0}}).ID
	want("a spawn", buoy, 1)
	v.do(ops, client.Set{ID: buoy, At: &client.Point{2, 0, 0}})
	want("a set", buoy, 2)
	v.do(ops, client.Teleport{ID: buoy, At: client.Point{3, 0, 0}})
	want("a teleport", buoy, 3)
	made := v.do(ops, client.Transact{Commands: []client.Command{client.Spawn{Type: "Buoy", Map: "ocean", At: client.Point{9, 0, 0}}}})
	want("a transaction's spawn", made.Replies[0].ID, 9)
	if found := v.do(ops, client.List{Map: "ocean", Box: &[2]client.Point{{2, -1, -1}, {4, 1, 1}}}).Entities; len(found) != 1 || found[0].ID() != buoy {
		t.Errorf("a box holds %v", found)
	}
	if err := ops.Move(buoy, client.Point{6e6, 0, 0}); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a move that the origin puts out of reach: %v", err)
	}

	// A view that is repeated after a reconnect is of the same place, wherever the origin has gone.
	v.do(ops, client.View{Map: "ocean"})
	seen, resumed := v.await(ops, buoy), false
	ops.Listen(client.Listener{Resumed: func() { resumed = true }})
	v.check(ops.SetOrigin(client.Point{}))
	v.Cut(ops, time.Second)
	v.Until(func() bool { return resumed })
	if held, _ := ops.Entity(buoy); held != seen || seen.At() != (client.Point{5e6 + 3, 0, 0}) {
		t.Errorf("after a reconnect the buoy is %v", held)
	}
}

func TestAnOriginThatCouldMisplaceAWriteIsRefused(t *testing.T) {
	manual := newVoyage(t).ann
	threaded, err := client.New("ws://127.0.0.1:1/ws", client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer threaded.Close()
	refusals := []error{threaded.KeepOriginWithin(100), manual.KeepOriginWithin(-1), manual.KeepOriginWithin(math.NaN()), manual.SetOrigin(client.Point{0, math.Inf(1), 0})}
	if slices.Contains(refusals, nil) || manual.Coordinates().Origin() != (client.Point{}) {
		t.Errorf("got %v", refusals)
	}
}

func TestAGameThatKeepsItsSceneByCallbacksSeesNoSeamOnTwoLaps(t *testing.T) {
	v := newVoyage(t)
	scene, images := map[client.Entity]client.Point{}, 0
	place := func(e client.Entity) { scene[e] = e.At() }
	v.ann.Listen(client.Listener{
		Add: place, Wrote: place, Image: func(e client.Entity) { place(e); images++ },
		Move:    func(e client.Entity, _ client.Motion) { t.Errorf("%s was moved", e.Type()) },
		Remove:  func(e client.Entity, _ bool) { delete(scene, e) },
		Refused: func(err error) { t.Error(err) },
	})
	v.do(v.server, client.Spawn{Type: "Beacon", Map: "ring", At: client.Point{1, 127, 0}})
	buoy := v.do(v.server, client.Spawn{Type: "Buoy", Map: "ring", At: client.Point{127, 1, 0}}).ID
	at := client.Point{3, 3, 0}
	boat, met := v.embark("ring", at), map[client.Point]bool{}
	for range 256 {
		at = client.Point{at[0] - 1, at[1] - 1, 0}
		v.check(v.ann.Move(boat.ID(), at))
		v.Run(50 * time.Millisecond)
		v.wantNear("the boat", boat.At(), at, 0)
		for e, drawn := range scene {
			v.wantNear(e.Type()+" in the scene", drawn, e.At(), 0)
			v.wantNear(e.Type(), drawn, at, 64+2)
			if e.ID() == buoy {
				met[drawn] = true
			}
		}
	}
	if len(met) != 3 || !met[client.Point{-257, -255, 0}] || images < 2 {
		t.Errorf("the buoy was met at %v, and Image fired %d times", met, images)
	}
	v.Run(time.Second)
	v.wantNear("the stored boat", v.stored(boat.ID()), client.Point{3, 3, 0}, 0)
}
