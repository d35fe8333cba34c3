package wire_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/schema"
)

func randomValue(rng *rand.Rand, field *schema.Field) schema.Value {
	switch n := rng.Uint64() >> rng.IntN(64); {
	case field.HasData():
		return schema.Value{Data: string(make([]byte, rng.IntN(20))) + "é"}
	case field.Form == clientpb.Form_FORM_BOOL:
		return schema.Value{N: int64(n & 1)}
	case field.Form == clientpb.Form_FORM_FLOAT:
		return schema.Value{N: int64(uint32(n))}
	default:
		return schema.Value{N: int64(n) * int64(1-2*rng.IntN(2))}
	}
}

func randomState(rng *rand.Rand, types *schema.Schema, slot uint32) wire.State {
	s := wire.State{
		Slot: slot, New: true, ID: rng.Uint64(), Name: []string{"", "gate"}[rng.IntN(2)], Type: types.Types[rng.IntN(len(types.Types))],
		Level: schema.Level(rng.IntN(3)), Audience: schema.Audience(rng.IntN(3)), Fields: []wire.FieldValue{},
	}
	if s.Audience == schema.Owner {
		s.Seen = rng.Uint64N(1000)
	}
	if s.HasHeader = rng.IntN(2) == 0; s.HasHeader {
		s.Header = wire.Header{
			Owner: "ann", Parent: rng.Uint64N(2) * rng.Uint64(), Map: []string{"coast", "wreck/7"}[rng.IntN(2)],
			Teleports: rng.Uint64N(9), Grant: rng.Uint64(),
		}
	}
	if s.HasPosition = rng.IntN(2) == 0; s.HasPosition {
		s.Age, s.At = rng.Uint64N(99), schema.Steps{-schema.MaxSteps, rng.Int64N(schema.MaxSteps), 0}
	}
	for _, field := range s.Type.Fields {
		if rng.IntN(2) == 0 {
			s.Fields = append(s.Fields, wire.FieldValue{Field: field, Value: randomValue(rng, field), Patch: field.HasData() && rng.IntN(2) == 0})
		}
	}
	return s
}

func TestStatesAndRemovalsReadBackAndEveryShorterFrameIsRefused(t *testing.T) {
	rng, types := rand.New(rand.NewPCG(5, 5)), testworld.Load().Schema
	for range 100 {
		var w wire.Writer
		var lastMap string
		var states []wire.State
		w.BeginFrame(7)
		for _, slot := range []uint32{0, 255, 256, 70_000} {
			states = append(states, randomState(rng, types, slot))
			w.State(&states[len(states)-1], &lastMap)
		}
		removal := wire.Removal{Slot: 256, Destroyed: rng.IntN(2) == 0}
		w.Removal(removal)
		w.EndFrame()
		packed := w.AppendTo(nil)

		frame, err := wire.NewDecoder(types, 100).Decode(append(packed, "tail"...))
		if err != nil {
			t.Fatal(err)
		}
		for i := range frame.States {
			frame.States[i].Fields = append([]wire.FieldValue{}, frame.States[i].Fields...)
		}
		if frame.Tick != 107 || string(frame.Message) != "tail" || !slices.Equal(frame.Removals, []wire.Removal{removal}) || !reflect.DeepEqual(frame.States, states) {
			t.Fatalf("got %+v, want the states %+v", frame, states)
		}
		for cut := range packed {
			if _, err := wire.NewDecoder(types, 100).Decode(packed[:cut]); err == nil {
				t.Fatalf("the first %d bytes of %d were accepted", cut, len(packed))
			}
		}
	}
}

// mover is one sailor on a track, with a decoder that holds it.
type mover struct {
	motion  wire.Motion
	track   wire.Track
	yaw     *schema.Field
	decoder *wire.Decoder
}

func newMover(t *testing.T) *mover {
	types := testworld.Load().Schema
	sailor, _ := types.Type("Sailor")
	m := &mover{decoder: wire.NewDecoder(types, 0), motion: wire.Motion{Values: sailor.Defaults(), Fields: sailor.Channels[schema.Foreground]}}
	m.yaw, _ = sailor.Field("yaw")
	m.track.Reset(&m.motion)
	var w wire.Writer
	w.BeginFrame(0)
	w.State(&wire.State{Slot: 3, New: true, ID: 1, Type: sailor, HasPosition: true, Track: &m.track}, new(string))
	w.EndFrame()
	if _, err := m.decoder.Decode(w.AppendTo(nil)); err != nil {
		t.Fatal(err)
	}
	return m
}

// send checks that an update arrives exactly, and returns its bits.
func (m *mover) send(t *testing.T) int {
	t.Helper()
	var w wire.Writer
	w.BeginFrame(1)
	w.BeginUpdates(1)
	w.Small(3)
	start := w.Len()
	w.Update(&m.track, &m.motion, nil)
	bits := w.Len() - start
	w.EndFrame()
	frame, err := m.decoder.Decode(w.AppendTo(nil))
	if err != nil {
		t.Fatal(err)
	}
	got, yaw := frame.States[0], wire.FieldValue{Field: m.yaw, Value: m.motion.Values[m.yaw.Index]}
	if got.At != m.motion.At || got.Age != m.motion.Age || !slices.Contains(got.Fields, yaw) {
		t.Fatalf("got %+v, want %v at age %d with the yaw %d", got, m.motion.At, m.motion.Age, yaw.Value.N)
	}
	return bits
}

func TestATrackCarriesAnyMotionExactlyWithinWhatADoubleHolds(t *testing.T) {
	rng, m := rand.New(rand.NewPCG(6, 6)), newMover(t)
	for range 20_000 {
		for axis, steps := range m.motion.At {
			m.motion.At[axis] = []int64{steps, steps, steps / 2, -steps, schema.MaxSteps, rng.Int64N(99), min(steps+3, schema.MaxSteps)}[rng.IntN(7)]
		}
		m.motion.Values[m.yaw.Index].N = (m.motion.Values[m.yaw.Index].N + []int64{0, 1, 128, 255, rng.Int64N(256)}[rng.IntN(5)]) % m.yaw.WrapSteps
		m.motion.Age = rng.Uint64N(8) / 7
		m.send(t)
		for _, c := range m.track.Channels {
			if c.Energy > 1<<52 || math.Abs(float64(c.Step)) > 1<<50 {
				t.Fatalf("the channel %+v is too large for JavaScript", c)
			}
		}
	}
}

func TestASteadyTurnCostsNoMoreWhereItWraps(t *testing.T) {
	m := newMover(t)
	for i := range int64(300) {
		m.motion.At[0] += 5
		m.motion.Values[m.yaw.Index].N = i * 3 % m.yaw.WrapSteps
		if bits := m.send(t); i > 30 && bits > 3 {
			t.Fatalf("update %d took %d bits", i, bits)
		}
	}
}
