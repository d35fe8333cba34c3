package view_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testclock"
)

// live lets time pass on the monotonic clock too, and counts the frames that the first viewer gets
// while the first cell's first entity keeps moving.
func (c *crowd) live(d time.Duration) (frames uint64) {
	const step = 5 * time.Millisecond
	viewer, cell := c.viewers[0], c.cells[0]
	before := viewer.ack.GetAck()
	for i := range int64(d / step) {
		c.now = c.now.Add(step)
		delta := cell.envelope.GetDelta()
		delta.Seq, delta.Time, delta.Moves = delta.GetSeq()+1, c.now.UnixMicro(), []int64{int64(cell.first), 500 + i%97, 500, 0, 0}
		c.gateway.Receive(c.now, cell.envelope)
		c.answer()
		c.gateway.Handle(c.now, viewer.session, &clientpb.ClientMessage{Ack: viewer.ack.GetAck()})
	}
	return viewer.ack.GetAck() - before
}

func livingCrowd(t *testing.T) *crowd {
	c := newCrowd(t, 1, 1, 1, 64)
	now := time.Now()
	c.now = now.Add(c.now.Sub(now))
	c.live(time.Second)
	return c
}

func TestFramesGoOnWhenTheWallClockIsSet(t *testing.T) {
	for _, by := range []time.Duration{-30 * time.Second, 30 * time.Second} {
		c := livingCrowd(t)
		c.now = testclock.Set(t, c.now, by)
		if frames := c.live(5 * time.Second); frames < 90 || frames > 101 || c.gateway.Stats().Clients != 1 {
			t.Errorf("set by %v: %d frames in 5 s at 20 Hz, to %d clients", by, frames, c.gateway.Stats().Clients)
		}
	}
}

func TestClientsConnectAgainWhenTheWallClockIsSetFarBack(t *testing.T) {
	c := livingCrowd(t)
	c.now = testclock.Set(t, c.now, -time.Hour)
	c.live(time.Second)
	if clients := c.gateway.Stats().Clients; clients != 0 {
		t.Errorf("%d clients are left with ticks that are an hour ahead", clients)
	}
}
