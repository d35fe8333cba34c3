package chunks_test

import (
	"fmt"
	"os"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/chunks"
)

// newLoopingScene has a meadow of 512 chunks along x, and a spectator whose origin is not the map's.
func newLoopingScene(t *testing.T) *scene {
	files := fstest.MapFS{
		"world.yaml":   {Data: []byte("name: meadow\nmaps:\n  meadow: {chunk_size: 2, group_chunks: 4, buffer: 2, loop: {x: 1024}}\n")},
		"meadow.proto": {Data: must(os.ReadFile("../../ambittest/testdata/meadow/meadow.proto"))},
	}
	s := &scene{t: t, World: must(ambittest.New(ambittest.Config{World: files}))}
	s.server, s.viewer = must(s.Connect("server", client.Server, ambittest.Link{})), must(s.Connect("ann", client.Spectator, ambittest.Link{}))
	s.Tracker = chunks.Track(s.viewer, chunks.Listener{
		Show: func(e client.Entity) { s.told = append(s.told, "show "+e.Type()) },
		Hide: func(e client.Entity) { s.told = append(s.told, "hide "+e.Type()) },
		Cross: func(_ client.Entity, from, to chunks.Chunk) {
			s.told = append(s.told, fmt.Sprint(from.X, " to ", to.X))
		},
	})
	must(s.Do(s.viewer, client.View{Map: "meadow"}))
	must(0, s.viewer.SetOrigin(client.Point{101, 0, 0}))
	return s
}

func TestAnEntityStaysShownAsItCrossesASeamBetweenLoadedChunks(t *testing.T) {
	s := newLoopingScene(t)
	s.Load(chunks.Chunk{Map: "meadow", X: -1}, chunks.Chunk{Map: "meadow"})
	hare := s.spawn("Hare", client.Point{1, 1, 1})
	s.do(client.Set{ID: hare.ID(), At: &client.Point{-0.5, 1, 1}})
	s.want("show Hare", "0 to 511")
	want := chunks.Locator{Chunk: chunks.Chunk{Map: "meadow", X: 511}, Block: chunks.Block{X: 1023, Y: 1, Z: 1}}
	if got, _ := s.Locator(hare); got != want || chunks.Locate(s.viewer, "meadow", hare.At()) != want {
		t.Errorf("it is in %v, and its position in %v", got, chunks.Locate(s.viewer, "meadow", hare.At()))
	}
	s.Unload(want.Chunk)
	s.want("hide Hare")
}

func TestABoxIsShownByAChunkBeyondASeam(t *testing.T) {
	s := newLoopingScene(t)
	s.spawn("Cart", client.Point{1, 1, 1})
	// A cloud overlaps too many chunks to be indexed by them.
	s.spawn("Cloud", client.Point{1, 1, 1})
	s.Load(chunks.Chunk{Map: "meadow", X: 461})
	s.want()
	s.Load(chunks.Chunk{Map: "meadow", X: 462}, chunks.Chunk{Map: "meadow", X: 509})
	s.want("show Cloud")
	s.Load(chunks.Chunk{Map: "meadow", X: 510})
	s.want("show Cart")
}
