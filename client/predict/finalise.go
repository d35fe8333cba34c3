package predict

import (
	"time"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// negligible is a distance, in metres, that is only rounding.
const negligible = 1e-6

// pose is where an instance is drawn: where its services put it, plus what is left of its
// corrections, plus how far its parent has carried it.
type pose struct {
	mask     mask
	drawable *Drawable
	onMap    string
	geometry schema.Geometry
	// revised means that an update may have changed where the last frame should have shown the instance,
	// and jumped that the change must not be smoothed.
	revised, jumped bool

	raw, offset, carried, shown vector
	offsetFor                   time.Duration
}

// absorb keeps a correction from showing as a jump. It takes where the last frame would have put the instance, had it
// known what this frame does, and adds the difference to the offset that finalise fades out.
func (p *pose) absorb(hindsight vector, smoothing time.Duration) {
	if off := vector(p.geometry.Offset(hindsight, p.raw.plus(p.carried))); !off.within(negligible) {
		p.offset, p.offsetFor = p.offset.plus(off), smoothing
	}
}

func (s *store[I, S]) finalise(in *instance[I, S]) {
	if in.jumped {
		in.offsetFor = 0
	}
	in.offset, in.offsetFor = fade(in.offset, in.offsetFor, s.manager.clock.length)
	in.shown, in.carried = in.raw.plus(in.offset), vector{}
	in.revised, in.jumped = false, false
}

// fade returns what a frame leaves of a correction, and of the time over which that is spread.
func fade(correction vector, left, frame time.Duration) (vector, time.Duration) {
	if left < frame+time.Millisecond {
		return vector{}, 0
	}
	return correction.times(1 - float64(frame)/float64(left)), left - frame
}

// carry keeps a predicted child on its parent, although the child is drawn in the future and the parent in the past.
func (s *store[I, S]) carry(in *instance[I, S]) {
	in.carried = in.local.carriedBy(s.manager)
	in.shown = in.shown.plus(in.carried)
}
