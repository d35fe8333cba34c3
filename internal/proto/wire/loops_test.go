package wire_test

import (
	"testing"

	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

func TestAStepOverASeamIsCodedInTheSameBitsAsAnyOther(t *testing.T) {
	const period = 40_000
	code := func(start int64) string {
		var w wire.Writer
		var track wire.Track
		motion := wire.Motion{At: schema.Steps{start, period - 1 - start, 0}, Periods: schema.Steps{period, period, 0}}
		track.Reset(&motion)
		for range 20 {
			motion.At[0], motion.At[1] = (motion.At[0]+7)%period, (motion.At[1]+period-7)%period
			w.Update(&track, &motion, nil)
		}
		if track.Channels[0].Base != motion.At[0] || track.Channels[1].Base != motion.At[1] {
			t.Errorf("the track is at %v, and the entity at %v", track.Channels, motion.At)
		}
		return string(w.AppendTo(nil))
	}
	if inland, across := code(period/2), code(period-50); inland != across {
		t.Errorf("the steps are %x inland and %x across the seam", inland, across)
	}
}
