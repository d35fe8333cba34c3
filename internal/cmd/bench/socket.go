package bench

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws"

	"github.com/ambit-net/ambit/internal/cmd/bots"
)

const (
	writeTimeout    = 10 * time.Second
	maxMessageBytes = 256 << 20
)

// Socket is the lightest WebSocket client, so that one core can be a thousand of them.
type Socket struct {
	conn    net.Conn
	in      *bufio.Reader
	message []byte
	meter   *bots.Meter
	closed  atomic.Bool
	// spare means that the bot does not depend on this socket yet.
	spare atomic.Bool

	mu  sync.Mutex
	out bytes.Buffer
}

// Dial connects. The context's deadline bounds every Next until Listen is called.
func Dial(ctx context.Context, url string, meter *bots.Meter, protocols ...string) (*Socket, error) {
	return dial(ctx, url, meter, ws.Dialer{Protocols: protocols})
}

func dial(ctx context.Context, url string, meter *bots.Meter, dialer ws.Dialer) (*Socket, error) {
	dialer.NetDial = meter.DialContext
	conn, early, _, err := dialer.Dial(ctx, url)
	if err != nil {
		return nil, err
	}
	// The handshake may have read the start of the first message.
	var from io.Reader = conn
	if early != nil {
		from = io.MultiReader(io.LimitReader(early, int64(early.Buffered())), conn)
	}
	if deadline, set := ctx.Deadline(); set {
		_ = conn.SetReadDeadline(deadline)
	}
	return &Socket{conn: conn, in: bufio.NewReaderSize(from, 16<<10), meter: meter}, nil
}

// Send writes a binary message. A failure shows in the reader.
func (s *Socket) Send(message []byte) { s.send(ws.OpBinary, message) }

func (s *Socket) send(op ws.OpCode, payload []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	header := ws.Header{Fin: true, OpCode: op, Masked: true, Mask: ws.NewMask(), Length: int64(len(payload))}
	s.out.Reset()
	_ = ws.WriteHeader(&s.out, header)
	s.out.Write(payload)
	frame := s.out.Bytes()
	ws.Cipher(frame[len(frame)-len(payload):], header.Mask, 0)
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if _, err := s.conn.Write(frame); err != nil {
		_ = s.conn.Close()
	}
}

// Next returns the next message, whose bytes the following call overwrites.
func (s *Socket) Next() ([]byte, error) {
	for s.message = s.message[:0]; ; {
		header, err := ws.ReadHeader(s.in)
		if err != nil {
			return nil, err
		}
		start := len(s.message)
		if header.OpCode == ws.OpClose || int64(start)+header.Length > maxMessageBytes {
			return nil, io.ErrUnexpectedEOF
		}
		s.message = slices.Grow(s.message, int(header.Length))[:start+int(header.Length)]
		if _, err := io.ReadFull(s.in, s.message[start:]); err != nil {
			return nil, err
		}
		if header.OpCode.IsControl() {
			if header.OpCode == ws.OpPing {
				s.send(ws.OpPong, s.message[start:])
			}
			s.message = s.message[:start]
		} else if header.Fin {
			s.meter.Messages.Add(1)
			return s.message, nil
		}
	}
}

// Listen reads on a goroutine of its own, until the socket closes.
func (s *Socket) Listen(each func(message []byte)) {
	_ = s.conn.SetReadDeadline(time.Time{})
	go func() {
		for message, err := s.Next(); err == nil; message, err = s.Next() {
			each(message)
		}
		if !s.closed.Load() && !s.spare.Load() {
			s.meter.Broken.Add(1)
		}
	}()
}

// Close ends the connection.
func (s *Socket) Close() {
	s.closed.Store(true)
	_ = s.conn.Close()
}
