package predict

import "time"

// unseen is a distance, in metres, that is only rounding.
const unseen = 1e-6

// pose is where an instance is drawn: where its services put it, plus what is left of its
// corrections, plus how far its parent has carried it.
type pose struct {
	mask mask
	// revised means that news may have changed where the last frame should have shown the instance,
	// and jumped that the change must not be smoothed.
	revised, jumped bool

	raw, miss, carried, shown vector
	missFor                   time.Duration
}

// absorb takes where the last frame would have put the instance, had it known what this one does,
// and keeps the difference to be smoothed away.
func (p *pose) absorb(hindsight vector, smoothing time.Duration) {
	if off := p.raw.plus(p.carried).minus(hindsight); !off.within(unseen) {
		p.miss, p.missFor = p.miss.plus(off), smoothing
	}
}

func (s *store[I, S]) finalise(in *instance[I, S]) {
	length := s.manager.clock.length
	if in.jumped || in.missFor < length+time.Millisecond {
		in.miss, in.missFor = vector{}, 0
	} else {
		in.miss = in.miss.times(1 - float64(length)/float64(in.missFor))
		in.missFor -= length
	}
	in.shown, in.carried, in.revised, in.jumped = in.raw.plus(in.miss), vector{}, false, false
}

// carry keeps a predicted passenger on the deck as it is drawn, which is in the past.
func (s *store[I, S]) carry(in *instance[I, S]) {
	in.carried = in.local.carriedBy(s.manager)
	in.shown = in.shown.plus(in.carried)
}
