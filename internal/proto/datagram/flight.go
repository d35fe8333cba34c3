package datagram

import (
	"slices"
	"time"
)

const (
	// The congestion window is in bytes.
	minWindow     = 2 * MaxBytes
	initialWindow = 10 * MaxBytes
	maxWindow     = segmentWindow * MaxBytes
	// maxQueueing is how far the round trip may rise above its least before that counts as congestion.
	maxQueueing = 150 * time.Millisecond
	// lossMemory is how long after a loss each segment is sent twice.
	lossMemory = 10 * time.Second
	// A stall gives round trips of many seconds. maxPatience keeps the next wait well short of what counts as silence.
	maxPatience = time.Second
	// maxUnreported bounds the record of datagrams, against an end that reports none.
	maxUnreported = 4 * segmentWindow
)

// flight follows this end's datagrams until they are reported, and from that measures the path and controls congestion.
// The window grows as TCP's does, and shrinks by three tenths at most once a round trip, on loss or on rising delay.
type flight struct {
	// last is the number of the last datagram sent. unreported ends with that datagram, and bytes is its total size.
	last       uint32
	unreported []sentDatagram
	bytes      int
	reportedAt time.Duration

	roundTrip, variation, leastRoundTrip time.Duration

	window    int
	slowStart bool
	// shrunkAfter is the last datagram that was sent before the window last shrank.
	shrunkAfter uint32

	lost       uint64
	lossyUntil time.Duration
}

type sentDatagram struct {
	at   time.Duration
	size int
	// inFlight counts its own bytes and those that were unreported before it.
	inFlight int
	// awaited means that the other end owes a report for it.
	awaited bool
}

// restart forgets what was learnt of a path's capacity.
func (f *flight) restart() {
	f.window, f.slowStart, f.shrunkAfter = initialWindow, true, f.last
	f.leastRoundTrip = 0
}

func (f *flight) sent(at time.Duration, size int, awaited bool) {
	if len(f.unreported) == maxUnreported {
		f.forget(maxUnreported / 2)
	}
	f.last++
	f.bytes += size
	f.unreported = append(f.unreported, sentDatagram{at, size, f.bytes, awaited})
}

func (f *flight) forget(count int) {
	for _, d := range f.unreported[:count] {
		f.bytes -= d.size
	}
	f.unreported = slices.Delete(f.unreported, 0, count)
}

// takeReport reports whether the report shows a datagram that was still followed.
func (f *flight) takeReport(at time.Duration, r report) bool {
	before := f.last - uint32(len(f.unreported))
	if r.newest <= before {
		return false
	}
	reported := f.unreported[:r.newest-before]
	f.measure(max(at-reported[len(reported)-1].at-r.delay, time.Millisecond))
	queueing := f.roundTrip > f.leastRoundTrip+maxQueueing
	for i, d := range reported {
		number := before + 1 + uint32(i)
		lost := r.lacks(number)
		if lost {
			f.lost++
			f.lossyUntil = at + lossMemory
		}
		switch {
		case number <= f.shrunkAfter:
		case !lost && !queueing:
			f.grow(d)
		case d.inFlight > minWindow:
			// A flow that is below the least window has nothing to give up, and its losses say little of the path.
			f.shrink()
		}
	}
	if queueing && f.window == minWindow {
		// This end is not the cause of the delay. The route has changed, or another flow fills the queue.
		f.leastRoundTrip = f.roundTrip
	}
	f.forget(len(reported))
	f.reportedAt = at
	return true
}

// measure smooths the round trip as RFC 6298 does.
func (f *flight) measure(sample time.Duration) {
	if f.leastRoundTrip == 0 {
		f.roundTrip, f.variation, f.leastRoundTrip = sample, sample/2, sample
		return
	}
	f.variation += ((f.roundTrip - sample).Abs() - f.variation) / 4
	f.roundTrip += (sample - f.roundTrip) / 8
	f.leastRoundTrip = min(f.leastRoundTrip, sample)
}

func (f *flight) grow(d sentDatagram) {
	switch {
	case d.inFlight <= f.window/2:
		// A window that is not used proves nothing.
	case f.slowStart:
		f.window = min(f.window+d.size, maxWindow)
	default:
		f.window = min(f.window+MaxBytes*d.size/f.window, maxWindow)
	}
}

func (f *flight) shrink() {
	f.window, f.slowStart, f.shrunkAfter = max(f.window*7/10, minWindow), false, f.last
}

// awaitedSince returns since when this end has waited for a report and had none.
func (f *flight) awaitedSince() (since time.Duration, waiting bool) {
	for _, d := range f.unreported {
		if d.awaited {
			return max(d.at, f.reportedAt), true
		}
	}
	return 0, false
}

// patience is how long a report may take if nothing is lost.
func (f *flight) patience() time.Duration {
	return min(f.roundTrip+max(4*f.variation, 10*time.Millisecond)+ackDelay, maxPatience)
}

func (f *flight) budget() int {
	return int(int64(f.window) * int64(time.Second) / int64(max(f.roundTrip, time.Millisecond)))
}
