package downlink

import "time"

const (
	// minWindow is half a second of a link of 32 KB/s.
	minWindow = 16 << 10
	// queueTarget is how long a message may wait behind others on its way to a client.
	queueTarget = 250 * time.Millisecond
	// maxRoundTrip is the most that is put down to distance. Beyond that it counts as queueing.
	maxRoundTrip = 500 * time.Millisecond
)

// flow keeps a gateway from sending faster than a client's link carries. Sockets and routers would
// take minutes' worth of a slow link's bytes, and every reply would wait behind them. So the bytes
// that are unacknowledged are held to a window, which is sized by how fast acknowledgements come.
type flow struct {
	// acked counts the frames that the client has acknowledged. unacked holds the others, oldest first.
	acked        uint64
	unacked      []sentFrame
	unackedBytes int
	window       int
	resizedAt    time.Time
	// roundTrip is the shortest that has been seen.
	roundTrip time.Duration
}

type sentFrame struct {
	at    time.Time
	bytes int
	// inFlight counts its own bytes and those that were unacknowledged before it.
	inFlight int
}

// Window returns how many bytes may be unacknowledged.
func (f *flow) Window() int { return f.window }

// Room returns how many more bytes may be sent. One large entity can make the room negative.
func (f *flow) Room() int { return f.window - f.unackedBytes }

// Unacked returns how many frames the client has yet to acknowledge.
func (f *flow) Unacked() int { return len(f.unacked) }

func (f *flow) sent(now time.Time, bytes int) {
	f.unackedBytes += bytes
	f.unacked = append(f.unacked, sentFrame{now, bytes, f.unackedBytes})
}

// acknowledged notes that the oldest frames have arrived, and resizes the window.
func (f *flow) acknowledged(now time.Time, frames int) {
	f.acked += uint64(frames)
	newest := f.unacked[frames-1]
	for _, frame := range f.unacked[:frames] {
		f.unackedBytes -= frame.bytes
	}
	f.unacked = append(f.unacked[:0], f.unacked[frames:]...)

	took := max(now.Sub(newest.at), time.Millisecond)
	f.roundTrip = min(f.roundTrip, took)
	allowed := f.roundTrip + queueTarget
	// The window at most doubles, since a link may pass a first burst faster than it goes on.
	fitting := int(float64(newest.inFlight) * min(2, allowed.Seconds()/took.Seconds()))
	switch {
	case took > allowed || fitting >= f.window:
		f.resize(now, fitting)
	case now.Sub(f.resizedAt) >= time.Second:
		// A window that is not used proves nothing about the link as it is now.
		f.resize(now, max(fitting, f.window*3/4))
	}
}

func (f *flow) resize(now time.Time, bytes int) { f.window, f.resizedAt = max(bytes, minWindow), now }
