package clientpb

import (
	"encoding/binary"
	"math"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

// A move is a quiet set of a position and a few numbers. Moves outnumber all other commands, and
// the generated decoder would allocate some eight objects for each. So this file decodes them into
// memory that is used again. A move has no encoding of its own: it is a Command in protobuf all the
// way from the client to the group, and the gateway and the shard both read it with MoveBuffer.

const (
	maxMoveFields      = 8
	maxMoveNameBytes   = 128
	maxMovesPerMessage = 8
)

// IsMove reports whether a command is a move and nothing more, so that MoveBuffer can decode it.
func (c *Command) IsMove() bool {
	set := c.GetSet()
	if set.GetAt() == nil || !c.Quiet || c.Key != "" || c.Id == 0 {
		return false
	}
	if set.Offset != nil || len(set.Edits)+len(set.Conditions) > 0 || len(set.Fields) > maxMoveFields {
		return false
	}
	for _, write := range set.Fields {
		_, isNumber := write.GetValue().(*Write_Number)
		if !isNumber || len(write.Field) > maxMoveNameBytes || len(write.unknownFields) > 0 {
			return false
		}
	}
	return len(c.unknownFields)+len(set.unknownFields)+len(set.At.unknownFields) == 0
}

// MoveDecoder decodes a client's messages that hold only moves and an acknowledgement.
type MoveDecoder struct {
	message ClientMessage
	moves   [maxMovesPerMessage]MoveBuffer
}

// Decode returns a message that is valid until the next call. It returns nil for a message that holds
// anything else or is malformed, which the caller then gives to UnmarshalVT.
func (d *MoveDecoder) Decode(data []byte) *ClientMessage {
	m := &d.message
	m.Ack, m.Commands = 0, m.Commands[:0]
	in := Scanner{Input: data}
	for in.More() {
		switch in.Next() {
		case 2<<3 | Varint:
			m.Ack = in.Number
		case 3<<3 | Sized:
			if len(m.Commands) == maxMovesPerMessage {
				return nil
			}
			move := d.moves[len(m.Commands)].Decode(in.Data())
			if move == nil {
				return nil
			}
			m.Commands = append(m.Commands, move)
		default:
			return nil
		}
	}
	return m
}

// MoveBuffer is the memory for one move at a time. It must not be copied once used.
type MoveBuffer struct {
	// Borrow lets the names of fields point into the decoded bytes, which must then never change.
	Borrow bool

	command Command
	op      Command_Set
	set     Set
	at      Point
	fields  [maxMoveFields]*Write
	writes  [maxMoveFields]struct {
		Write
		number Write_Number
	}
}

// Decode returns a command that is valid until the next call, or nil unless data is a well-formed move.
func (b *MoveBuffer) Decode(data []byte) *Command {
	c := &b.command
	c.Number, c.Id = 0, 0
	c.Quiet, c.Op = false, nil
	b.set.At, b.set.Grant = nil, 0
	b.set.MadeAt = 0
	b.set.Fields = b.fields[:0]
	b.at.X, b.at.Y, b.at.Z = 0, 0, 0
	in := Scanner{Input: data}
	for in.More() {
		switch in.Next() {
		case 1<<3 | Varint:
			c.Number = in.Number
		case 2<<3 | Varint:
			c.Quiet = in.Number == 1
		case 4<<3 | Fixed64:
			c.Id = in.Number
		case 5<<3 | Sized:
			b.op.Set, c.Op = &b.set, &b.op
			if !b.decodeSet(in.Data()) {
				return nil
			}
		default:
			return nil
		}
	}
	if !c.IsMove() {
		return nil
	}
	return c
}

func (b *MoveBuffer) decodeSet(data []byte) bool {
	ok := true
	in := Scanner{Input: data}
	for ok && in.More() {
		switch in.Next() {
		case 1<<3 | Sized:
			b.set.At = &b.at
			ok = b.decodePoint(in.Data())
		case 2<<3 | Sized:
			ok = b.decodeWrite(in.Data())
		case 3<<3 | Varint:
			b.set.Grant = in.Number
		case 15<<3 | Varint:
			b.set.MadeAt = uint32(in.Number)
		default:
			ok = false
		}
	}
	return ok
}

// doubleBytes is the size of a field that holds a double, with its tag. Such fields are read without
// a Scanner, which is much quicker.
const doubleBytes = 1 + 8

func double(field []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(field[1:])) }

func (b *MoveBuffer) decodePoint(data []byte) bool {
	for ; len(data) >= doubleBytes; data = data[doubleBytes:] {
		switch data[0] {
		case 1<<3 | Fixed64:
			b.at.X = double(data)
		case 2<<3 | Fixed64:
			b.at.Y = double(data)
		case 3<<3 | Fixed64:
			b.at.Z = double(data)
		default:
			return false
		}
	}
	return len(data) == 0
}

// decodeWrite takes a name, which protobuf leaves out if it is empty, and then a number.
func (b *MoveBuffer) decodeWrite(data []byte) bool {
	var name []byte
	if len(data) > doubleBytes {
		in := Scanner{Input: data}
		tag := in.Next()
		if tag != 1<<3|Sized {
			return false
		}
		name, data = in.Data(), data[in.at:]
	}
	if len(data) != doubleBytes || data[0] != 2<<3|Fixed64 || len(b.set.Fields) == maxMoveFields {
		return false
	}
	w := &b.writes[len(b.set.Fields)]
	w.number.Number = double(data)
	w.Value = &w.number
	if b.Borrow {
		w.Field = unsafe.String(unsafe.SliceData(name), len(name))
	} else if w.Field != string(name) {
		// Most often the name is there from the last move, and need not be allocated.
		w.Field = string(name)
	}
	b.set.Fields = append(b.set.Fields, &w.Write)
	return true
}

// A field's tag is its number shifted left by three, plus one of these wire types.
const (
	Varint  = byte(protowire.VarintType)
	Fixed64 = byte(protowire.Fixed64Type)
	Sized   = byte(protowire.BytesType)
)

// Scanner walks the fields, numbered below 16, of an encoded protobuf message.
type Scanner struct {
	Input []byte
	// Number is the value of the last field, or its length if it is Sized.
	Number uint64
	at     int
}

// More reports whether a field is left.
func (s *Scanner) More() bool { return s.at < len(s.Input) }

// Data returns the value of the last field, which must be Sized.
func (s *Scanner) Data() []byte { return s.Input[s.at-int(s.Number) : s.at] }

// Next reads a field and returns the first byte of its tag, or zero if the field is cut short.
// The caller must stop at any tag that it does not expect.
func (s *Scanner) Next() byte {
	if len(s.Input)-s.at < 2 {
		return 0
	}
	tag, value := s.Input[s.at], s.Input[s.at+1:]
	number, size := uint64(value[0]), 1
	if tag&7 == Fixed64 {
		number, size = protowire.ConsumeFixed64(value)
	} else if number >= 0x80 {
		number, size = protowire.ConsumeVarint(value)
	}
	if size < 0 || tag&7 == Sized && number > uint64(len(value)-size) {
		return 0
	}
	if tag&7 == Sized {
		size += int(number)
	}
	s.Number, s.at = number, s.at+1+size
	return tag
}
