package gateway

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/gobwas/ws"
)

var (
	errText     = errors.New("the message is text; send a ClientMessage as a binary message")
	errTooLarge = errors.New("the message is too large")
)

// incomplete is the opcode with which next says that no message has ended yet.
const incomplete = ws.OpContinuation

// webSocketReader assembles a client's WebSocket messages from bytes as they come. Unlike a library's
// reader it never asks for more, which is what keeps a message to one system call.
type webSocketReader struct {
	maxBytes int

	head     [ws.MaxHeaderSize]byte
	headSize int
	header   ws.Header
	// inPayload means that header is complete, and that got bytes of its payload have been read.
	inPayload  bool
	got        int
	fragmented bool
	// A control frame may come between the fragments of a message.
	message, control []byte
}

// next consumes data up to the end of one WebSocket frame. The payload is valid until data is reused.
func (r *webSocketReader) next(data []byte) (op ws.OpCode, payload, rest []byte, err error) {
	if !r.inPayload {
		data, err = r.readHeader(data)
		if err != nil || !r.inPayload {
			return incomplete, nil, nil, err
		}
	}
	n := min(len(data), int(r.header.Length)-r.got)
	payload, rest = data[:n], data[n:]
	ws.Cipher(payload, r.header.Mask, r.got)
	r.got += n
	r.inPayload = r.got < int(r.header.Length)

	op, assembled := ws.OpBinary, &r.message
	if r.header.OpCode.IsControl() {
		op, assembled = r.header.OpCode, &r.control
	}
	if r.inPayload || !r.header.Fin {
		*assembled = append(*assembled, payload...)
		return incomplete, nil, rest, nil
	}
	if *assembled != nil {
		payload = append(*assembled, payload...)
		*assembled = nil
	}
	return op, payload, rest, nil
}

// between reports whether no part of a message is waiting for the rest.
func (r *webSocketReader) between() bool { return r.headSize == 0 && !r.inPayload && !r.fragmented }

// unmaskWhole copies out a binary message if data starts with one in a single frame, and returns the
// frame's size or else zero. It changes nothing, so that next can take over.
func unmaskWhole(data, room []byte, maxBytes int) (payload []byte, size int) {
	header, size := parseHeader(data)
	if size == 0 || !header.Fin || !header.Masked || header.Rsv != 0 || header.OpCode != ws.OpBinary ||
		header.Length > int64(min(len(data)-size, len(room), maxBytes)) {
		return nil, 0
	}
	payload = room[:header.Length]
	size += copy(payload, data[size:])
	ws.Cipher(payload, header.Mask, 0)
	return payload, size
}

func (r *webSocketReader) readHeader(data []byte) (rest []byte, err error) {
	had := r.headSize
	r.headSize += copy(r.head[had:], data)
	header, size := parseHeader(r.head[:r.headSize])
	if size == 0 {
		return nil, nil
	}
	state := ws.StateServerSide
	if r.fragmented {
		state |= ws.StateFragmented
	}
	if err := ws.CheckHeader(header, state); err != nil {
		return nil, fmt.Errorf("the WebSocket frame is malformed: %w", err)
	}
	if header.OpCode == ws.OpText {
		return nil, errText
	}
	if header.OpCode.IsData() {
		if header.Length > int64(r.maxBytes-len(r.message)) {
			return nil, errTooLarge
		}
		r.fragmented = !header.Fin
	}
	r.header, r.inPayload = header, true
	r.headSize, r.got = 0, 0
	return data[size-had:], nil
}

// parseHeader returns a size of zero if the header is not all there.
func parseHeader(head []byte) (header ws.Header, size int) {
	if len(head) < 2 {
		return header, 0
	}
	header = ws.Header{
		Fin: head[0]&0x80 != 0, Rsv: head[0] >> 4 & 7, OpCode: ws.OpCode(head[0] & 0x0f),
		Masked: head[1]&0x80 != 0, Length: int64(head[1] & 0x7f),
	}
	size = 2
	switch {
	case header.Length == 126 && len(head) >= 4:
		header.Length, size = int64(binary.BigEndian.Uint16(head[2:])), 4
	case header.Length == 127 && len(head) >= 10:
		header.Length, size = int64(min(binary.BigEndian.Uint64(head[2:]), math.MaxInt64)), 10
	case header.Length >= 126:
		return header, 0
	}
	if !header.Masked {
		return header, size
	}
	if copy(header.Mask[:], head[size:]) < len(header.Mask) {
		return header, 0
	}
	return header, size + len(header.Mask)
}

// appendWebSocketFrame appends a whole, unmasked frame, as a server sends it.
func appendWebSocketFrame(to []byte, op ws.OpCode, payload []byte) []byte {
	to = append(to, 0x80|byte(op))
	switch n := len(payload); {
	case n < 126:
		to = append(to, byte(n))
	case n <= math.MaxUint16:
		to = binary.BigEndian.AppendUint16(append(to, 126), uint16(n))
	default:
		to = binary.BigEndian.AppendUint64(append(to, 127), uint64(n))
	}
	return append(to, payload...)
}
