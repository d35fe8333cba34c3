package replica

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

const (
	// silenceLimit is five heartbeats. It leaves a player time to reach another gateway within the default linger.
	silenceLimit = 5 * time.Second
	// maxMessageBytes bounds a message that comes in pieces.
	maxMessageBytes = 128 << 20
	ackBytes        = 64 << 10
	ackInterval     = time.Second
)

// connection is the state that lasts as long as one socket.
type connection struct {
	url string
	// hello is nil once it has been sent.
	hello *clientpb.Hello
	// deadline is when the connection counts as lost, unless something arrives.
	deadline time.Time
	answered bool
	// pieces holds what has arrived of a long message, and receiving is set if the gateway should hear of that.
	pieces    []byte
	receiving bool
	stalled   bool
	standby   standby
	// second is set while the client is being steered from this connection, and replay while it comes to this one.
	second, replay *second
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
	// inFlightWeight counts a transaction as each of its commands, as the gateway does.
	inFlightWeight int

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

// join takes a piece, and returns the whole message if this was its last.
func (c *connection) join(now time.Time, piece *clientpb.Piece) (whole []byte, err error) {
	if len(c.pieces)+len(piece.Data) > maxMessageBytes {
		return nil, fmt.Errorf("a message of over %d MiB", maxMessageBytes>>20)
	}
	c.pieces = append(c.pieces, piece.Data...)
	if piece.Last {
		whole, c.pieces = c.pieces, nil
	} else if c.decoder != nil && now.Sub(c.ackedAt) > ackInterval {
		c.receiving, c.ackedAt = true, now
	}
	return whole, nil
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
		m.Commands, m.Receiving = c.commands, c.receiving
		if c.second != nil {
			c.second.copyFrom(&m)
		}
		ackDue := c.ackOverdue || c.frames-c.acked >= uint64(max(r.welcome.AckEvery, 1))
		if len(c.commands) == 0 && !ackDue && !c.receiving && m.Copying == nil {
			return nil
		}
		c.receiving = false
		if c.frames > c.acked {
			m.Ack = c.frames
			c.acked, c.ackedAt = c.frames, now
			c.unackedBytes, c.ackOverdue = 0, false
		}
	}
	c.hello = nil
	size := m.SizeVT()
	c.out = slices.Grow(c.out[:0], size)[:size]
	// The generated encoder fails only for lack of room.
	_, _ = m.MarshalToSizedBufferVT(c.out)
	return c.out
}
