package view_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/process/parallel"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// witness decodes what one viewer of a crowd is sent, and compares each position with where the entity was at the time.
type witness struct {
	tb      testing.TB
	crowd   *crowd
	decoder *wire.Decoder
	// bySlot has each entity's id, and the tick of its last position.
	bySlot map[uint32]*sighted
	// worstError is in metres, and longestGap the most ticks between two positions of one entity.
	worstError float64
	longestGap uint64
	bytes      int
}

type sighted struct{ id, tick uint64 }

func (w *witness) receive(message []byte) {
	w.bytes += len(message)
	if message[0] == wire.ControlPrefix {
		var control clientpb.ServerMessage
		if control.UnmarshalVT(message[1:]) == nil && control.GetWelcome() != nil {
			w.decoder = wire.NewDecoder(w.crowd.world.Schema, control.GetWelcome().GetTick())
		}
		return
	}
	frame, err := w.decoder.Decode(message)
	if err != nil {
		w.tb.Fatal(err)
	}
	for _, s := range frame.States {
		if s.New {
			w.bySlot[s.Slot] = &sighted{s.ID, frame.Tick}
		}
		if e := w.bySlot[s.Slot]; s.HasPosition {
			w.longestGap, e.tick = max(w.longestGap, frame.Tick-e.tick), frame.Tick
			cell := w.crowd.cells[(e.id-1)/uint64(w.crowd.cells[0].count)]
			x, y, _ := placeAt(w.crowd.world.TickStart(int64(frame.Tick-s.Age)), cell, e.id)
			off := s.Type.Metres(schema.Steps{s.At[0] - x, s.At[1] - y, s.At[2]})
			w.worstError = max(w.worstError, math.Sqrt(off[0]*off[0]+off[1]*off[1]+off[2]*off[2]))
		}
	}
}

// newFarCrowd returns a crowd with some levels in its world.yaml, in which a sailor's heading has a far_precision of a 16th of a turn.
func newFarCrowd(tb testing.TB, levels string, side, viewers int) (*crowd, *witness) {
	loaded, err := testworld.With(func(files fstest.MapFS) {
		const fine = "precision: 1.40625"
		settings, types := files["world.yaml"], files["harbour.proto"]
		settings.Data = fmt.Appendf(settings.Data, "levels: %s\n", levels)
		types.Data = []byte(strings.Replace(string(types.Data), fine, fine+" far_precision: 22.5", 1))
	})
	if err != nil {
		tb.Fatal(err)
	}
	c := newEmptyCrowd(tb, loaded, parallel.InTurn{}, side, 100, 64)
	w := &witness{tb: tb, crowd: c, bySlot: map[uint32]*sighted{}}
	// The witness stands in the middle, where a viewer has the most in its buffer.
	c.join(&crowdViewer{tap: w.receive}, &clientpb.Point{X: float64(side) * 10, Y: float64(side) * 10})
	c.fill(viewers - 1)
	w.worstError, w.longestGap, w.bytes = 0, 0, 0
	return c, w
}

// check fails unless the witness has had every entity within an error, and at least once a second.
func (w *witness) check(metres float64) {
	w.tb.Helper()
	c := w.crowd
	for _, e := range w.bySlot {
		w.longestGap = max(w.longestGap, uint64(c.world.TickAt(c.now))-e.tick)
	}
	if all := len(c.cells) * c.cells[0].count; len(w.bySlot) != all || w.worstError > metres || w.longestGap > uint64(c.world.TickRate) {
		w.tb.Fatalf("the viewer has %d of %d entities, up to %.3f m off, and went %d ticks without one's position", len(w.bySlot), all, w.worstError, w.longestGap)
	}
}

func BenchmarkTrafficOf10000Movers(b *testing.B) {
	for _, row := range [][2]string{
		{"exact", "{}"},
		{"2Hz", "{background: {precision: 0.25}}"},
		{"1Hz", "{background: {precision: 0.25, rate: 1}}"},
		{"1Hz+midground", "{midground: {precision: 0.05}, background: {precision: 0.25, rate: 1}}"},
	} {
		b.Run(row[0], func(b *testing.B) {
			c, w := newFarCrowd(b, row[1], 10, 1)
			start := c.now
			for b.Loop() {
				for range c.world.TickRate {
					c.round()
				}
			}
			w.check(0.25)
			b.ReportMetric(float64(w.bytes)/c.now.Sub(start).Seconds()/1000, "KB/s")
			b.ReportMetric(w.worstError, "worst-metres")
			b.ReportMetric(float64(w.longestGap)/float64(c.world.TickRate), "longest-gap-s")
		})
	}
}

func TestACoarseBackgroundKeepsItsBoundsInFewerBytes(t *testing.T) {
	bytes := func(levels string, metres float64) int {
		c, w := newFarCrowd(t, levels, 5, 3)
		for range 3 * c.world.TickRate {
			c.round()
		}
		w.check(metres)
		return w.bytes
	}
	exact, coarse := bytes("{}", 0), bytes("{midground: {precision: 0.25}, background: {precision: 0.25}}", 0.18)
	if coarse > exact*4/5 {
		t.Errorf("the viewer was sent %d bytes, and %d with no precision", coarse, exact)
	}
}

func TestANewPrecisionAppliesToWhatViewersHoldAlready(t *testing.T) {
	c, w := newFarCrowd(t, "{background: {precision: 2}}", 4, 1)
	play := func() {
		w.worstError = 0
		for range 2 * c.world.TickRate {
			c.round()
		}
	}
	play()
	if w.worstError < 0.5 {
		t.Fatalf("with a precision of 2 m the worst error is %v m", w.worstError)
	}
	regatta, _ := c.world.Map("regatta")
	regatta.Levels[schema.Background].Precision = 0
	c.gateway.Retune(c.now, c.world.Maps)
	play()
	w.check(0)
}
