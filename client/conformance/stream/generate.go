package main

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	entities     = 10_000
	addsPerFrame = 1000
	warmUpFrames = 30
	tickRate     = 30
)

var startOfTime = time.Unix(1_000_000, 0)

// walker keeps its speed, and turns about once a second. Its heading is a field that travels with its position.
type walker struct {
	at             [3]float64
	degrees, speed float64
	track          wire.Track
	motion         wire.Motion
}

func (w *walker) step(t *schema.Type, random *rand.Rand) {
	if random.IntN(tickRate) == 0 {
		w.degrees += random.NormFloat64() * 45
	}
	sin, cos := math.Sincos(w.degrees * math.Pi / 180)
	w.at[0] += cos * w.speed / tickRate
	w.at[1] += sin * w.speed / tickRate
	w.motion.At, _ = t.Quantise(w.at)
	yaw := w.motion.Fields[0]
	w.motion.Values[yaw.Index], _ = yaw.FromNumber(w.degrees)
}

// generate returns a Welcome, the frames that add the entities, and frames in which all of them move.
func generate() (messages [][]byte) {
	types := testworld.Load().Schema
	sailor, _ := types.Type("Sailor")
	welcome, _ := (&clientpb.ServerMessage{Welcome: &clientpb.Welcome{
		User: "ann", Role: clientpb.Role_ROLE_PLAYER, Time: startOfTime.UnixMicro(), Login: 1, Schema: types.PlayerProto(),
		TickRate: tickRate, Tick: uint64(startOfTime.Unix() * tickRate), AckEvery: 8, MaxMessageBytes: 1 << 20, MaxInFlight: 64,
	}}).MarshalVT()
	messages = append(messages, append([]byte{wire.ControlPrefix}, welcome...))
	frame := func(write func(*wire.Writer)) {
		var out wire.Writer
		out.BeginFrame(1)
		write(&out)
		out.EndFrame()
		messages = append(messages, out.AppendTo(nil))
	}

	random, walkers, lastMap := rand.New(rand.NewPCG(1, 1)), make([]walker, entities), ""
	for first := 0; first < entities; first += addsPerFrame {
		frame(func(out *wire.Writer) {
			for slot := first; slot < first+addsPerFrame; slot++ {
				w := &walkers[slot]
				w.at, w.degrees, w.speed = [3]float64{random.Float64() * 500, random.Float64() * 500}, random.Float64()*360, 1+random.Float64()*5
				w.motion = wire.Motion{Values: sailor.Defaults(), Fields: sailor.Channels[schema.Foreground]}
				w.step(sailor, random)
				w.track.Reset(&w.motion)
				yaw := w.motion.Fields[0]
				out.State(&wire.State{
					Slot: uint32(slot), New: true, ID: random.Uint64() | 1, Type: sailor, HasHeader: true, Header: wire.Header{Map: "coast"},
					HasPosition: true, At: w.motion.At, Track: &w.track, Fields: []wire.FieldValue{{Field: yaw, Value: w.motion.Values[yaw.Index]}},
				}, &lastMap)
			}
		})
	}
	for range warmUpFrames + timedFrames {
		frame(func(out *wire.Writer) {
			out.BeginUpdates(entities)
			for i := range walkers {
				walkers[i].step(sailor, random)
				out.Small(0)
				out.Update(&walkers[i].track, &walkers[i].motion, nil)
			}
		})
	}
	return messages
}
