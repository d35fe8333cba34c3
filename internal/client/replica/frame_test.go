package replica_test

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// crowd returns a client that holds many sailors, and a frame that moves and turns each of them
// however often it is received.
func crowd(t testing.TB, size int) (*harness, []byte) {
	h := connected(t)
	track := &wire.Track{}
	track.Reset(&wire.Motion{Values: h.sailor.Defaults(), Fields: h.sailor.Channels[schema.Foreground]})
	track.Channels[0].Step, track.Channels[1].Step, track.Channels[3].Step = 3, -2, 1
	var w wire.Writer
	w.BeginFrame(1)
	w.BeginUpdates(size)
	for i := range size {
		h.frame(wire.State{Slot: uint32(i), New: true, ID: uint64(i + 1), Type: h.sailor, HasPosition: true, Track: track})
		w.Small(0)
		w.Bits(0b1111, 4) // plain, and no miss on three channels
	}
	w.EndFrame()
	h.Events()
	return h, w.AppendTo(nil)
}

func TestUpdatesAllocateNothing(t *testing.T) {
	h, frame := crowd(t, 500)
	receive := func() {
		if h.Receive(h.now, frame); len(h.Events()) != 1000 {
			t.Fatal("not every sailor moved and turned")
		}
	}
	receive()
	receive()
	if allocations := testing.AllocsPerRun(20, receive); allocations > 0 {
		t.Fatalf("%v allocations a frame", allocations)
	}
}

func BenchmarkUpdate(b *testing.B) {
	const size = 500
	h, frame := crowd(b, size)
	for b.Loop() {
		h.Receive(h.now, frame)
		h.Events()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/update")
}

// FuzzReceive checks that whatever a gateway sends, adds and removes alternate and match the replica.
func FuzzReceive(f *testing.F) {
	paths, _ := filepath.Glob("../../../client/conformance/cases/*.json")
	for _, path := range paths {
		var vector struct{ Steps []struct{ Receive string } }
		if text, err := os.ReadFile(path); err != nil || json.Unmarshal(text, &vector) != nil {
			f.Fatalf("cannot read %s: %v", path, err)
		}
		// The first two steps start the client and welcome it.
		for i := 3; i < min(len(vector.Steps), 16); i++ {
			first, _ := hex.DecodeString(vector.Steps[2].Receive)
			second, _ := hex.DecodeString(vector.Steps[i].Receive)
			f.Add(first, second, i%2 == 0)
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte, reconnect bool) {
		h, held := connected(t), map[*replica.Entity]bool{}
		h.submit(view("coast"), nil)
		h.commands()
		h.reply(1, 0)
		h.Receive(h.now, first)
		h.Submit(move(1), nil)
		if reconnect && !h.Ended() {
			h.cut()
			h.connect()
			h.commands()
			h.reply(1, 0)
			h.Receive(h.now, first)
		}
		h.Receive(h.now, second)
		h.sync(1)
		for _, e := range h.Events() {
			if e.Entity != nil && e.Kind != replica.Refused && held[e.Entity] == (e.Kind == replica.Add) {
				t.Fatalf("event %d for an entity that is held: %v", e.Kind, held[e.Entity])
			}
			switch e.Kind {
			case replica.Add:
				held[e.Entity] = true
			case replica.Remove:
				delete(held, e.Entity)
			}
		}
		for e := range h.Entities() {
			if !held[e] {
				t.Fatalf("entity %x was never added", e.ID)
			}
			delete(held, e)
			for i, field := range e.Type.Fields {
				if text := field.AppendJSON(nil, e.Values[i]); !json.Valid(text) {
					t.Fatalf("%s prints as %s", field.Name, text)
				}
			}
		}
		if len(held) > 0 {
			t.Fatal("an entity left without a remove")
		}
	})
}
