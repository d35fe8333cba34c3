package nodepb

import (
	"slices"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// EncodeMove encodes, over buffer, a command that has a move for its body and only its user, role and maps besides.
func EncodeMove(buffer []byte, move *Command) []byte {
	size := move.SizeVT()
	buffer = slices.Grow(buffer[:0], size)[:size]
	_, _ = move.MarshalToSizedBufferVT(buffer) // It cannot fail: there are no required fields.
	return buffer
}

// AppendMove adds an encoded move to Commands.moves, with the fields seq and after in front.
func AppendMove(moves []byte, seq, after uint64, encoded []byte) []byte {
	size := 2 + protowire.SizeVarint(seq) + protowire.SizeVarint(after) + len(encoded)
	moves = protowire.AppendVarint(moves, uint64(size))
	moves = protowire.AppendVarint(append(moves, 1<<3|clientpb.Varint), seq)
	moves = protowire.AppendVarint(append(moves, 2<<3|clientpb.Varint), after)
	return append(moves, encoded...)
}

// MoveReader reads Commands.moves without allocating. It must not be copied once used.
type MoveReader struct {
	rest    []byte
	command Command
	body    clientpb.MoveBuffer
}

// Reset starts on a batch's moves. They must never change afterwards, since the commands' strings point into them.
func (r *MoveReader) Reset(moves []byte) {
	r.rest = moves
	r.body.Borrow = true
}

// Next returns a command that is valid until the next call, or nil at the end and at a malformed move.
func (r *MoveReader) Next() *Command {
	encoded, size := protowire.ConsumeBytes(r.rest)
	if size < 0 {
		return nil
	}
	r.rest = r.rest[size:]
	c := &r.command
	*c = Command{Attempt: 1, Maps: c.Maps[:0]}
	in := clientpb.Scanner{Input: encoded}
	for in.More() {
		switch in.Next() {
		case 1<<3 | clientpb.Varint:
			c.Seq = in.Number
		case 2<<3 | clientpb.Varint:
			c.After = in.Number
		case 3<<3 | clientpb.Sized:
			c.Body = r.body.Decode(in.Data())
		case 4<<3 | clientpb.Sized:
			c.User = borrow(in.Data())
		case 5<<3 | clientpb.Varint:
			c.Role = clientpb.Role(in.Number)
		case 6<<3 | clientpb.Sized:
			c.Maps = append(c.Maps, borrow(in.Data()))
		default:
			return nil
		}
	}
	if c.Body == nil {
		return nil
	}
	return c
}

func borrow(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
