package chunks_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/chunks"
)

// scene is a spectator on the meadow, whose chunks are 2 m, and what its tracker has told it.
type scene struct {
	*ambittest.World
	*chunks.Tracker
	t              *testing.T
	server, viewer *client.Client
	told           []string
}

func newScene(t *testing.T, role client.Role) *scene {
	s := &scene{t: t, World: must(ambittest.New(ambittest.Config{World: os.DirFS("../../ambittest/testdata/meadow")}))}
	s.server, s.viewer = must(s.Connect("server", client.Server, ambittest.Link{})), must(s.Connect("ann", role, ambittest.Link{}))
	s.Tracker = chunks.Track(s.viewer, chunks.Listener{
		Show: func(e client.Entity) { s.told = append(s.told, "show "+e.Type()) },
		Hide: func(e client.Entity) { s.told = append(s.told, "hide "+e.Type()) },
		Cross: func(_ client.Entity, from, to chunks.Chunk) {
			s.told = append(s.told, fmt.Sprint(from, to))
		},
	})
	if role == client.Spectator {
		must(s.Do(s.viewer, client.View{Map: "meadow"}))
	}
	return s
}

func (s *scene) do(command client.Command) client.Reply {
	reply := must(s.Do(s.server, command))
	s.Run(300 * time.Millisecond)
	return reply
}

func (s *scene) spawn(typeName string, at client.Point) client.Entity {
	s.t.Helper()
	e, ok := s.viewer.Entity(s.do(client.Spawn{Type: typeName, Map: "meadow", At: at}).ID)
	if !ok {
		s.t.Fatalf("the %s is not in view", typeName)
	}
	return e
}

func (s *scene) want(told ...string) {
	s.t.Helper()
	if !slices.Equal(s.told, told) {
		s.t.Fatalf("told %q, want %q", s.told, told)
	}
	s.told = nil
}

func meadow(x, y int) chunks.Chunk { return chunks.Chunk{Map: "meadow", X: x, Y: y} }

func TestLocatorsRoundDownAndUseEachMapsChunkSize(t *testing.T) {
	s := newScene(t, client.Spectator)
	for _, c := range []struct {
		onMap        string
		x            float64
		chunk, block int
	}{
		{"meadow", 0, 0, 0}, {"meadow", 1.99, 0, 1}, {"meadow", 2, 1, 2}, {"meadow", -0.01, -1, -1},
		{"meadow", -2, -1, -2}, {"meadow", -2.01, -2, -3}, {"moor", -4.5, -2, -5}, {"burrow/7", -16.5, -2, -17},
	} {
		want := chunks.Locator{Chunk: chunks.Chunk{Map: c.onMap, X: c.chunk, Z: c.chunk}, Block: chunks.Block{X: c.block, Z: c.block}}
		if got := chunks.Locate(s.viewer, c.onMap, client.Point{c.x, 0, c.x}); got != want {
			t.Errorf("%v on %s is in %v, want %v", c.x, c.onMap, got, want)
		}
	}
}

func TestAnEntityIsShownOnlyWhileItsChunkIsLoadedWhereverItGoes(t *testing.T) {
	s := newScene(t, client.Spectator)
	hare := s.spawn("Hare", client.Point{1, 1, 1})
	s.spawn("Snail", client.Point{5, 5, 1})
	s.Load(meadow(-1, 0), chunks.Chunk{Map: "moor"})
	s.want()
	s.Load(meadow(0, 0), meadow(0, 0))
	s.want("show Hare")
	s.do(client.Set{ID: hare.ID(), At: &client.Point{-1, 1, 1}})
	s.Unload(meadow(0, 0))
	s.want("{meadow 0 0 0} {meadow -1 0 0}")
	s.do(client.Set{ID: hare.ID(), At: &client.Point{-3, 1, 1}})
	s.want("{meadow -1 0 0} {meadow -2 0 0}", "hide Hare")
	s.Load(meadow(-2, 0))
	s.do(client.Destroy{ID: hare.ID()})
	s.Unload(meadow(-2, 0))
	s.want("show Hare", "hide Hare")
	if _, ok := s.Locator(hare); ok {
		t.Error("a destroyed entity has a locator")
	}
}

func TestAClosedTrackerTellsNothingAndItsClientGoesOn(t *testing.T) {
	s := newScene(t, client.Spectator)
	s.Load(meadow(0, 0))
	s.Close()
	s.spawn("Hare", client.Point{1, 1, 1})
	s.want()
}

func TestListenersFollowAnOwnersOwnMovesAndAChangeOfMap(t *testing.T) {
	s := newScene(t, client.Player)
	s.Load(meadow(0, 0))
	id := must(s.Do(s.viewer, client.Spawn{Type: "Kite", Map: "meadow", At: client.Point{1.9, 1, 1}})).ID
	must(s.Do(s.viewer, client.View{Follow: id}))
	s.Run(time.Second)
	if err := s.viewer.Move(id, client.Point{2.1, 1, 1}); err != nil {
		t.Fatal(err)
	}
	s.Run(ambittest.FrameLength)
	s.want("show Kite", "{meadow 0 0 0} {meadow 1 0 0}", "hide Kite")
	s.Load(chunks.Chunk{Map: "burrow/1"})
	s.do(client.Teleport{ID: id, Map: "burrow/1", At: client.Point{15, 1, 1}})
	s.want("{meadow 1 0 0} {burrow/1 0 0 0}", "show Kite")
}

func TestABoxIsShownWhileAnyChunkThatItOverlapsIsLoaded(t *testing.T) {
	s := newScene(t, client.Spectator)
	cart := s.spawn("Cart", client.Point{1, 1, 1})
	s.Load(meadow(3, 0), meadow(0, 1))
	s.want()
	s.Load(meadow(2, 0), meadow(-2, 0))
	s.Unload(meadow(2, 0))
	s.want("show Cart")
	s.Unload(meadow(-2, 0))
	s.want("hide Cart")
	s.do(client.Set{ID: cart.ID(), Fields: client.Fields{"bearing": 90}})
	s.want("show Cart")
}

func TestConcealingIsLocalAndLeavesTheHiddenFlagAlone(t *testing.T) {
	s := newScene(t, client.Spectator)
	hare := s.spawn("Hare", client.Point{1, 1, 1})
	s.Conceal(hare, true)
	s.Load(meadow(0, 0))
	s.want()
	if s.do(client.Get{ID: hare.ID()}).Entities[0].Hidden {
		t.Error("concealing set the game's flag")
	}
	s.Conceal(hare, false)
	s.do(client.Hide{ID: hare.ID()})
	s.Conceal(hare, false)
	s.want("show Hare", "hide Hare")
	if !s.do(client.Get{ID: hare.ID()}).Entities[0].Hidden {
		t.Error("revealing cleared the game's flag")
	}
}

func TestWhatIsShownAlwaysMatchesTheLoadedChunks(t *testing.T) {
	s, random, loaded := newScene(t, client.Spectator), rand.New(rand.NewPCG(1, 1)), map[chunks.Chunk]bool{}
	var entities []client.Entity
	for _, typeName := range []string{"Hare", "Hare", "Cart", "Cloud"} {
		entities = append(entities, s.spawn(typeName, client.Point{0.3, 0.3, 1}))
	}
	late := chunks.Track(s.viewer, chunks.Listener{})
	for range 400 {
		switch chunk := meadow(random.IntN(8)-4, random.IntN(2)); {
		case random.IntN(3) == 0:
			at := client.Point{float64(random.IntN(16)) - 7.7, float64(random.IntN(4)) + 0.3, 1}
			s.do(client.Set{ID: entities[random.IntN(len(entities))].ID(), At: &at})
		case random.IntN(8) == 0:
			loaded[chunk] = true
			late.Load(chunk)
		default:
			delete(loaded, chunk)
			late.Unload(chunk)
		}
		for _, e := range entities {
			at, half, want := e.At(), e.Extent(), false
			for c := range loaded {
				want = want || math.Abs(at[0]-float64(2*c.X+1)) < half[0]+1 && math.Abs(at[1]-float64(2*c.Y+1)) < half[1]+1
			}
			if place, _ := late.Locator(e); late.Shown(e) != want || place != chunks.Locate(s.viewer, "meadow", at) {
				t.Fatalf("a %s at %v is in %v, shown %v, with %v loaded", e.Type(), at, place, late.Shown(e), loaded)
			}
		}
	}
}
