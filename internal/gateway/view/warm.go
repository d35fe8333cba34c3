package view

import (
	"math/bits"
	"runtime"
)

// A tick touches more memory than the processor's near caches hold, and waiting for it is much of the
// cost. Loads in a tight loop wait together, so these functions load what a longer loop is about to need.

// WarmRun is how many sessions to warm at a time.
const WarmRun = 32

// Warm readies sessions for a move each, or a frame. It changes nothing.
func Warm(sessions []*Session) {
	var sum int64
	for _, s := range sessions {
		sum += int64(len(s.User)) + int64(s.seen) + int64(len(s.debts)) + int64(s.credit) + int64(s.candidates)
		if len(s.views) > 0 && len(s.words) > 0 {
			sum += int64(s.views[0].follow) + int64(len(s.views[0].lingering)) + s.views[0].sync.currentIn + int64(s.words[0])
		}
	}
	for _, s := range sessions {
		if len(s.owned) > 0 {
			p := s.owned[0]
			sum += int64(p.claims[0].number) + p.comparedIn + p.subject.touchedAny + p.subject.At[0] + int64(p.subject.Grant)
			if len(p.values) > 0 {
				sum += p.values[0].N + p.subject.Values[0].N
			}
		}
	}
	runtime.KeepAlive(sum)
}

// warm readies a page's changed subjects for encoding.
func (p *page) warm() {
	var sum int64
	for dirty := p.dirty; dirty != 0; dirty &= dirty - 1 {
		sub := p.subjects[bits.TrailingZeros64(dirty)]
		sum += sub.At[0] + int64(sub.Home.Key.Tier) + sub.touchedAny
		if len(sub.Values) > 0 {
			sum += sub.Values[0].N + int64(sub.pending[0])
		}
		for _, track := range sub.tracks {
			if track != nil {
				sum += track.Channels[0].Base + track.Channels[len(track.Channels)-1].Base
			}
		}
	}
	runtime.KeepAlive(sum)
}
