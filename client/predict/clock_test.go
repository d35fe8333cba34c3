package predict

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
)

// Flood tells a manager of more moves than it keeps for a frame.
func (m *Manager) Flood(e client.Entity) {
	listener := m.listener()
	for range maxUpdates + 1 {
		listener.Move(e, client.Motion{})
	}
}

func TestTheClockFollowsAServerThatDriftsAndStepsWithoutJumping(t *testing.T) {
	const frame = 10 * time.Millisecond
	c, server := clock{rate: 30}, instantOf(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	c.advance(0, server, 0, 0)
	for i := range 6000 {
		server += frame + frame/1000
		switch i {
		case 1000:
			server += 200 * time.Millisecond
		case 3000:
			server -= 200 * time.Millisecond
		}
		before := c.server.now
		c.advance(c.local+frame, server, 0, 0)
		if passed := c.server.now - before; (passed - frame).Abs() > frame/slewShare {
			t.Fatalf("frame %d took %v", i, passed)
		}
		if i%1000 == 999 && c.server.now != server {
			t.Fatalf("at frame %d the clock is off by %v", i, c.server.now-server)
		}
	}
	if tick := c.tick(); c.startOf(tick) > server || c.startOf(tick+1) < server {
		t.Errorf("tick %d is not under way", tick)
	}
}
