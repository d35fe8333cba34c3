// Package deadline combines the times at which the parts of a core want to be woken. The zero time means never.
package deadline

import "time"

// Earliest returns the earliest of the times that are not zero.
func Earliest(times ...time.Time) time.Time {
	var earliest time.Time
	for _, t := range times {
		if earliest.IsZero() || !t.IsZero() && t.Before(earliest) {
			earliest = t
		}
	}
	return earliest
}

// Soonest is Earliest for times of which only some have a monotonic reading, as the start of a tick has not.
// Two such times compare by the wall clock, which may have been stepped since one of them was taken.
func Soonest(now time.Time, times ...time.Time) time.Time {
	var soonest time.Time
	for _, t := range times {
		if soonest.IsZero() || !t.IsZero() && t.Sub(now) < soonest.Sub(now) {
			soonest = t
		}
	}
	return soonest
}

// NextAligned returns the next whole multiple of an interval on the wall clock, unless that is all but here.
//
// To wake a process costs more than most chores do. Chores that go by this share one wake-up, with each other and with a tick.
func NextAligned(now time.Time, interval time.Duration) time.Time {
	wait := interval - time.Duration(now.UnixNano())%interval
	if wait < interval/10 {
		wait += interval
	}
	return now.Add(wait)
}
