package predict

import "time"

const (
	// A timeline that is off runs up to a twentieth faster or slower, which the eye does not catch.
	slewShare = 20
	// snapBeyond is the error that would take too long to slew away.
	snapBeyond = 500 * time.Millisecond
	// maxCatchUp is how much of a long frame is made up for with steps.
	maxCatchUp = 250 * time.Millisecond
)

// instant is a time by the gateway's clock, counted from the Unix epoch.
type instant = time.Duration

func instantOf(t time.Time) instant { return instant(t.UnixNano()) }

// span is the stretch of a timeline that the present frame covers.
type span struct{ last, now instant }

// advance moves on by a frame's length, give or take a little towards the target.
func (s *span) advance(length time.Duration, target instant) {
	s.last, s.now = s.now, s.now+length
	if off := target - s.now; off.Abs() > snapBeyond {
		s.last, s.now = target-length, target
	} else {
		s.now += min(max(off, -length/slewShare), length/slewShare)
	}
}

// clock keeps two timelines that neither jump nor run backwards for small errors.
type clock struct {
	rate int64
	// local is this machine's time since the first frame, and length that of the present frame.
	local, length time.Duration
	// server follows the gateway's clock, and paces the inputs.
	server span
	// view is the past in which other entities are shown.
	view span

	// A state that arrives at local time t was taken at about t + lead, give or take jitter. Measuring
	// that directly makes the view independent of how well the gateway's clock is known.
	lead     instant
	jitter   time.Duration
	measured bool
}

// advance starts a frame. Until something moves, the delay of a ping's reply stands in for that of states.
func (c *clock) advance(local time.Duration, server instant, pingDelay, cushion time.Duration) {
	c.length = max(0, local-c.local)
	c.local += c.length
	c.server.advance(c.length, server)
	if !c.measured {
		c.lead = server - c.local - pingDelay - c.tickLength()
	}
	c.view.advance(c.length, c.arriving()-2*c.jitter-max(cushion, c.tickLength()))
}

// measure takes the time of the newest state that arrived during the last frame.
func (c *clock) measure(taken instant) {
	off := taken - c.arriving()
	if !c.measured {
		// Nothing has moved yet, so nobody sees the view jump.
		c.lead += off
		c.view = span{c.view.last + off, c.view.now + off}
		c.measured = true
		return
	}
	// One stale state must not drag the view far.
	off = max(off, -snapBeyond)
	c.lead += off / 16
	c.jitter += (min(off.Abs(), snapBeyond) - c.jitter) / 16
}

// arriving estimates when a state that arrives now was taken.
func (c *clock) arriving() instant { return c.local + c.lead }

func (c *clock) tickLength() time.Duration { return time.Second / time.Duration(c.rate) }

// tickSeconds is the dt of a fixed step.
func (c *clock) tickSeconds() float64 { return 1 / float64(c.rate) }

func (c *clock) ticksIn(d time.Duration) int64 {
	return int64(d/time.Second)*c.rate + int64(d%time.Second)*c.rate/int64(time.Second)
}

// tick returns the tick that is under way at the gateway.
func (c *clock) tick() int64 { return c.ticksIn(c.server.now) }

func (c *clock) startOf(tick int64) instant {
	return instant(tick/c.rate)*time.Second + instant(tick%c.rate)*time.Second/instant(c.rate)
}
