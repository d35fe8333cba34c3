package simcluster

import (
	"time"
	"unsafe"
)

// A time.Time from a real clock holds two readings. The wall clock's can be wrong, and can be stepped. The
// monotonic one cannot, and Go measures intervals by it. To step a node's clock as an operator would, the simulated cluster
// must set the two apart. Package time has no way to do that, so this file writes the second reading itself.

// timeLayout is that of time.Time. TestAStepMovesTheWallClockAlone fails if Go changes it.
type timeLayout struct {
	_         uint64
	monotonic int64
	_         *time.Location
}

// realTime is any time that has both readings. Add keeps them.
var realTime = time.Now()

// Now returns the time on the node's own clock.
func (n *node) Now() time.Time {
	now := realTime.Add(time.Duration(n.cluster.now-realTime.UnixNano()) + n.skew)
	(*timeLayout)(unsafe.Pointer(&now)).monotonic = n.cluster.now
	return now
}

// StepClock sets the node's wall clock forward, or with a negative step back. Timers that are set keep their length.
func (n *node) StepClock(step time.Duration) { n.skew += step }
