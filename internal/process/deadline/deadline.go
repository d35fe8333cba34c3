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
