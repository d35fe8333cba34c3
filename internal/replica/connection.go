package replica

import (
	"errors"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/wire"
)

const (
	silenceLimit = 15 * time.Second
	ackBytes     = 64 << 10
	ackInterval  = time.Second
)

// connection is all that is forgotten with a socket.
type connection struct {
	url string
	// hello is set until it has been sent.
	hello *clientpb.Hello
	heard time.Time
	// decoder is nil until the Welcome.
	decoder  *wire.Decoder
	tick     uint64
	slots    wire.Slots[Entity]
	arrivals uint64

	frames, acked uint64
	unackedBytes  int
	ackedAt       time.Time
	ackOverdue    bool

	sent          uint64
	inFlight      map[uint64]*request
	inFlightBytes int

	commands []*clientpb.Command
	out      []byte
}

// split takes a message apart into its frame, which may be nil, and its encoded ServerMessage.
func (c *connection) split(now time.Time, message []byte) (*wire.Frame, []byte, error) {
	if len(message) > 0 && message[0] == wire.ControlPrefix {
		return nil, message[1:], nil
	}
	if c.decoder == nil {
		return nil, nil, errors.New("it did not begin with a Welcome; check that the URL is an Ambit gateway's")
	}
	frame, err := c.decoder.Decode(message)
	if err != nil {
		return nil, nil, err
	}
	c.frames++
	c.unackedBytes += len(message)
	c.ackOverdue = c.unackedBytes >= ackBytes || now.Sub(c.ackedAt) > ackInterval
	return frame, frame.Message, nil
}

// Outgoing returns the next message for the gateway, or nil. It is good until the next call.
func (r *Replica) Outgoing(now time.Time) []byte {
	c := r.conn
	if c == nil || c.decoder == nil && c.hello == nil {
		return nil
	}
	m := clientpb.ClientMessage{Hello: c.hello}
	if c.hello == nil {
		c.commands = r.nextCommands(now, c.commands[:0])
		defer clear(c.commands)
		ackDue := c.ackOverdue || c.frames-c.acked >= uint64(max(r.welcome.AckEvery, 1))
		if len(c.commands) == 0 && !ackDue {
			return nil
		}
		m.Commands = c.commands
		if c.frames > c.acked {
			m.Ack, c.acked, c.unackedBytes, c.ackedAt, c.ackOverdue = c.frames, c.frames, 0, now, false
		}
	}
	c.hello = nil
	size := m.SizeVT()
	c.out = slices.Grow(c.out[:0], size)[:size]
	// The generated encoder fails only for lack of room.
	_, _ = m.MarshalToSizedBufferVT(c.out)
	return c.out
}
