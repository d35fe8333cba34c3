// Package testclock gives tests the times that a machine reads after its wall clock has been set.
package testclock

import (
	"testing"
	"time"
	"unsafe"
)

// Set returns a time whose wall reading has moved by whole seconds, and whose monotonic reading has not.
// Package time has no way to part the two, so this reaches into its representation and checks the result.
func Set(t testing.TB, now time.Time, by time.Duration) time.Time {
	t.Helper()
	const nanosecondBits = 30
	set := now
	*(*int64)(unsafe.Pointer(&set)) += int64(by/time.Second) << nanosecondBits //nolint:gosec // Checked below.
	if set.Sub(now) != 0 || set.Round(0).Sub(now) != by {
		t.Fatalf("%v set by %v gave %v; it needs a monotonic reading", now, by, set)
	}
	return set
}
