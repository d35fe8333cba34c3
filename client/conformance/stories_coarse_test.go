package conformance

import (
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/schema"
)

var coarseStories = map[string]story{
	"coarse":      {"A coarse channel is corrected in whole units, and is exact once it has settled or a state has come.", moveCoarsely},
	"coarse_loop": {"A coarse channel wraps at a seam, when it advances and when it settles.", crossCoarsely},
}

// coarseMover sends the updates of entity 1, whose track has units of 25 cm and of 16 steps of yaw.
type coarseMover struct {
	*narrator
	state  state
	motion wire.Motion
}

// makeTypesCoarse takes effect with the next welcome.
func (n *narrator) makeTypesCoarse() {
	w, err := testworld.With(func(fstest.MapFS) {})
	if err != nil {
		n.t.Fatal(err)
	}
	n.types = w.Schema
	for _, t := range n.types.Types {
		t.Coarse = true
	}
}

func (n *narrator) addCoarse(s state, periods schema.Steps) *coarseMover {
	m := &coarseMover{narrator: n, state: s.level(schema.Background)}
	m.motion = wire.Motion{At: s.At, Periods: periods, Values: s.Type.Defaults(), Fields: s.Type.Channels[schema.Background]}
	for _, field := range m.motion.Fields {
		field.FarSteps = 16
	}
	m.state.Track = &wire.Track{}
	m.state.Track.Reset(&m.motion)
	m.state.Track.Coarsen(25, m.motion.Fields)
	n.frame("add 1", m.state)
	return m
}

func (m *coarseMover) update(x, y float64, yaw string, positionStill, yawStill bool, want string) {
	m.t.Helper()
	m.motion.At, _ = m.state.Type.Quantise([3]float64{x, y, 0})
	turned := m.state.value("yaw", yaw)
	m.motion.Values[turned.Field.Index] = turned.Value
	m.motion.Still = []bool{positionStill, positionStill, positionStill, yawStill}
	m.frame(want, func(w *wire.Writer) {
		w.BeginUpdates(1)
		w.Small(1)
		w.Update(m.state.Track, &m.motion, nil)
	})
}

func moveCoarsely(n *narrator) {
	n.makeTypesCoarse()
	n.reconnect("disconnected lost")
	n.welcome("resumed")
	m := n.addCoarse(n.fresh(1, "Sailor").at(10.03, -5, 0), schema.Steps{})
	m.update(10.1, -5.12, "5", false, false, "")
	m.update(10.8, -5.6, "340", false, false, "move 1 [10.78 -5.5 0]; change 1 yaw 337.5")
	m.update(11.5, -6.3, "320", false, false, "move 1 [11.41 -6.25 0]; change 1 yaw 326.25")
	m.update(12.2, -7, "320", false, true, "move 1 [12.17 -7 0]; change 1 yaw 320.625")
	m.update(12.31, -7.07, "320", false, true, "move 1 [12.31 -7.13 0]")
	m.update(12.31, -7.07, "10", true, false, "move 1 [12.31 -7.07 0]; change 1 yaw 5.625")
	m.update(12.31, -7.07, "30", true, false, "change 1 yaw 28.125")
	m.update(13, -7.07, "30", false, false, "move 1 [13.06 -7.07 0]")

	promoted := n.known(1, "Sailor").at(13, -7.07, 0).with("yaw", "30")
	m.motion.Fields = promoted.Type.Channels[schema.Foreground]
	promoted.Track = m.state.Track
	promoted.Track.Reset(&m.motion)
	n.frame("level 1 foreground; move 1 [13 -7.07 0]; change 1 yaw 29.53125", promoted)
	m.update(13.01, -7.07, "30", false, true, "move 1 [13.01 -7.07 0]")
}

func crossCoarsely(n *narrator) {
	n.makeTypesCoarse()
	geometry := n.loopCoast()
	sailor := n.fresh(1, "Sailor").at(999.3, 2, 0)
	m := n.addCoarse(sailor, geometry.PeriodSteps(sailor.Type))
	m.update(999.97, 2, "0", false, true, "move 1 [0.05 2 0]; image 1")
	m.update(999.97, 2, "0", true, true, "move 1 [999.97 2 0]; image 1")
	n.holds(1, "at", "[999.97 2 0]")
}
