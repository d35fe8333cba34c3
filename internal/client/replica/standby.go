package replica

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

// standby is the search for another gateway while this one is stalled. A gateway cannot tell whether
// it alone is cut off or the whole cluster is down. So the client keeps its connection, dials beside
// it, and moves only when a gateway takes it.
type standby struct {
	// conn is the dial that is under way, or nil.
	conn     *connection
	dialAt   time.Time
	failures int
	// tried means that a dial may have logged in, and so have replaced this connection.
	tried bool
}

// StandbyLinked reports whether the socket of the last standby dial is still wanted as such.
func (r *Replica) StandbyLinked() bool { return r.conn != nil && r.conn.standby.conn != nil }

// NextStandby returns a URL and a first message if the shell should open a second socket now.
func (r *Replica) NextStandby(now time.Time) (url string, hello []byte, due bool) {
	if r.conn == nil || !r.conn.stalled {
		return "", nil, false
	}
	s := &r.conn.standby
	if s.conn != nil || now.Before(s.dialAt) {
		return "", nil, false
	}
	s.conn, s.tried = r.dial(now), true
	s.conn.hello.Standby = true
	hello = encode(&clientpb.ClientMessage{Hello: s.conn.hello})
	s.conn.hello = nil
	return s.conn.url, hello, true
}

// StandbyAnswered takes the second socket's first message, and reports whether the client has moved
// there. If so, the shell closes the first socket, and passes this message and the rest to Receive.
func (r *Replica) StandbyAnswered(now time.Time, message []byte) (moved bool) {
	if !r.StandbyLinked() {
		return false
	}
	var m clientpb.ServerMessage
	if len(message) == 0 || message[0] != wire.ControlPrefix || m.UnmarshalVT(message[1:]) != nil || m.Goodbye != nil {
		r.StandbyLost(now)
		return false
	}
	next := r.conn.standby.conn
	r.disconnect(now, clientpb.Reason_REASON_LOST, "the gateway cannot reach the rest of its cluster, and another can")
	r.conn, r.link.stale = next, false
	return true
}

// StandbyLost takes the news that the second socket has died, or could not be opened.
func (r *Replica) StandbyLost(now time.Time) {
	if r.StandbyLinked() {
		s := &r.conn.standby
		s.conn, s.dialAt = nil, now.Add(r.retryDelay(s.failures, maxStandbyBackOff))
		s.failures++
	}
}

func (r *Replica) setStalled(stalled bool) {
	r.conn.stalled = stalled
	r.conn.standby = standby{tried: r.conn.standby.tried}
	if !stalled {
		r.link.timeouts = 0
	}
}

// reportStall reports the end of a stall only once the replica is current again.
func (r *Replica) reportStall() {
	if stalled := r.conn.stalled; stalled != r.reportedStalled && (stalled || r.resume == nil) {
		r.reportedStalled = stalled
		r.emit(Event{Kind: Stalled, Stalled: stalled})
	}
}

func (c *connection) standbyWakeAt() time.Time {
	switch {
	case c.standby.conn != nil:
		return c.standby.conn.deadline
	case c.stalled:
		return c.standby.dialAt
	default:
		return time.Time{}
	}
}
