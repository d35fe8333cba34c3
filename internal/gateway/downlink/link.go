// Package downlink is a gateway's end of one client's connection. It sends messages, paces frames to what the
// connection carries, and tells a slow client from a dead one. It knows nothing of what the messages mean.
package downlink

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

const (
	// silenceLimit is how long a client may send nothing, or read nothing. A live client acknowledges frames.
	silenceLimit = 20 * time.Second
	// HeartbeatEvery is how long a client goes without any message. SDKs leave a gateway that is silent for 5 s.
	HeartbeatEvery = time.Second
	// pieceBytes is what a link of 2 KB/s carries within those 5 s.
	pieceBytes = 8 << 10
)

// Conn is one client's connection. During a round, different connections are called from different goroutines.
type Conn interface {
	// Send sends one message. It neither blocks nor keeps the slice.
	Send(message []byte)
	// Congested reports whether earlier messages still wait for the socket.
	Congested() bool
	// Close ends the connection once what was sent has gone.
	Close()
}

// Budgeted is a Conn that measures its own path.
type Budgeted interface {
	// Budget returns the bytes of messages that the path carries in a second, or zero if it knows no bound.
	Budget() int
}

// Shared is what all of a gateway's links have in common. Its zero value is ready.
type Shared struct {
	// Bytes counts all that has been sent.
	Bytes   uint64
	control []byte
}

// Link is one connection, with what has been sent over it and heard from it.
type Link struct {
	flow
	shared *Shared
	conn   Conn
	// budgeted is conn, or nil.
	budgeted Budgeted
	// revision is that of the client's protocol.
	revision        uint32
	heardAt, sentAt time.Time
	// behindSince is zero while the client keeps up with its frames.
	behindSince time.Time
	// Unsplit is set while the client counts frames without reading them, which it could not do with pieces.
	Unsplit bool
}

// NewLink returns the link of a client that has just said hello.
func (s *Shared) NewLink(now time.Time, conn Conn, revision uint32) Link {
	l := Link{flow: flow{window: minWindow, roundTrip: maxRoundTrip}, shared: s, conn: conn, revision: revision, heardAt: now, sentAt: now}
	l.budgeted, _ = conn.(Budgeted)
	return l
}

// Budget lowers a limit, in bytes a second, to what the connection's path carries.
func (l *Link) Budget(limit int) int {
	if l.budgeted == nil {
		return limit
	}
	return min(limit, cmp.Or(l.budgeted.Budget(), limit))
}

// RoundTrip returns the shortest time in which the client has acknowledged a frame, or zero before the first.
func (l *Link) RoundTrip() time.Duration {
	if l.acked == 0 {
		return 0
	}
	return l.roundTrip
}

// Control encodes a message that holds no frame.
func Control(message *clientpb.ServerMessage) []byte {
	return AppendMessage([]byte{wire.ControlPrefix}, message)
}

// AppendMessage appends a message's protobuf encoding.
func AppendMessage(out []byte, message *clientpb.ServerMessage) []byte {
	size := message.SizeVT()
	out = slices.Grow(out, size)[:len(out)+size]
	// Marshalling cannot fail: the buffer fits, and no field is required.
	_, _ = message.MarshalToSizedBufferVT(out[len(out)-size:])
	return out
}

// SendControl sends a message outside any frame.
func (l *Link) SendControl(now time.Time, message *clientpb.ServerMessage) {
	s := l.shared
	s.control = AppendMessage(append(s.control[:0], wire.ControlPrefix), message)
	s.Bytes += uint64(l.send(now, s.control))
}

// SendFrame sends a frame, which takes up room until the client acknowledges it. Different links may send frames at
// the same time, so it is for the caller to add the bytes to Shared.Bytes.
func (l *Link) SendFrame(now time.Time, frame []byte) (bytes int) {
	l.sent(now, len(frame))
	return l.send(now, frame)
}

// send cuts a long message into pieces. A browser shows its page whole messages only, so a message that
// took long to arrive would look like silence.
func (l *Link) send(now time.Time, message []byte) (bytes int) {
	l.sentAt = now
	if len(message) <= pieceBytes || !l.KnowsLinks() || l.Unsplit {
		l.conn.Send(message)
		return len(message)
	}
	var encoded []byte
	for len(message) > 0 {
		size := min(len(message), pieceBytes)
		piece := &clientpb.Piece{Data: message[:size], Last: size == len(message)}
		encoded = AppendMessage(append(encoded[:0], wire.ControlPrefix), &clientpb.ServerMessage{Piece: piece})
		l.conn.Send(encoded)
		bytes, message = bytes+len(encoded), message[size:]
	}
	return bytes
}

// KnowsLinks reports whether the client understands pieces, heartbeats and word of a stalled gateway.
func (l *Link) KnowsLinks() bool { return l.revision >= wire.RevisionLinks }

// Heartbeat sends an empty message, if the client has had no other for a while.
func (l *Link) Heartbeat(now time.Time) {
	if now.Sub(l.sentAt) >= HeartbeatEvery && !l.conn.Congested() {
		l.shared.Bytes += uint64(l.send(now, []byte{wire.ControlPrefix}))
	}
}

// Hear takes what a client's message says about the link.
func (l *Link) Hear(now time.Time, message *clientpb.ClientMessage) error {
	ack := message.GetAck()
	if ack > l.acked+uint64(l.Unacked()) {
		return errors.New("the client acknowledged a frame that was never sent")
	}
	l.heardAt = now
	if ack > l.acked {
		l.acknowledged(now, int(ack-l.acked))
	}
	if message.GetReceiving() {
		l.Progress(now)
	}
	return nil
}

// Progress counts the client as alive and reading, although it has acknowledged nothing.
func (l *Link) Progress(now time.Time) { l.heardAt, l.behindSince = now, time.Time{} }

// CheckBehind reports whether the client is too far behind for another frame, and notes since when.
func (l *Link) CheckBehind(now time.Time, maxUnacked int) bool {
	behind := l.Unacked() >= maxUnacked || l.conn.Congested()
	if !behind {
		l.behindSince = time.Time{}
	} else if l.behindSince.IsZero() {
		l.behindSince = now
	}
	return behind
}

// Silent reports whether the client has sent nothing for too long.
func (l *Link) Silent(now time.Time) bool { return now.Sub(l.heardAt) > silenceLimit }

// Stuck reports whether the client has been behind for too long.
func (l *Link) Stuck(now time.Time) bool {
	return !l.behindSince.IsZero() && now.Sub(l.behindSince) > silenceLimit
}

func (l *Link) Close() { l.conn.Close() }
