package clientpb

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// maxMoves is how many a MoveDecoder takes in one message.
const maxMoves = 8

// A field's tag is its number times eight, plus one of these.
const (
	varint  = byte(protowire.VarintType)
	fixed64 = byte(protowire.Fixed64Type)
	sized   = byte(protowire.BytesType)
)

// MoveDecoder decodes messages of moves and acknowledgements into memory that it reuses.
type MoveDecoder struct {
	message ClientMessage
	rooms   [maxMoves]MoveRoom
}

// Decode returns a message that holds until the next call. It returns nil for one that holds anything
// else, or is malformed, and leaves that to UnmarshalVT.
func (d *MoveDecoder) Decode(data []byte) *ClientMessage {
	m := &d.message
	m.Ack, m.Commands = 0, m.Commands[:0]
	for in := (fields{rest: data}); len(in.rest) > 0; {
		switch in.next() {
		case 2<<3 | varint:
			m.Ack = in.number
		case 3<<3 | sized:
			if len(m.Commands) == maxMoves {
				return nil
			}
			room := &d.rooms[len(m.Commands)]
			if m.Commands = append(m.Commands, room.Begin()); !room.decode(in.data) {
				return nil
			}
		default:
			return nil
		}
	}
	return m
}

func (r *MoveRoom) decode(data []byte) bool {
	quiet, placed := false, false
	for in := (fields{rest: data}); len(in.rest) > 0; {
		switch in.next() {
		case 1<<3 | varint:
			r.command.Number = in.number
		case 2<<3 | varint:
			quiet = in.number == 1
		case 4<<3 | fixed64:
			r.command.Id = in.number
		case 5<<3 | sized:
			if placed = r.decodeSet(in.data); !placed {
				return false
			}
		default:
			return false
		}
	}
	return quiet && placed && r.command.IsMove()
}

func (r *MoveRoom) decodeSet(data []byte) (placed bool) {
	for in := (fields{rest: data}); len(in.rest) > 0; {
		switch in.next() {
		case 1<<3 | sized:
			if placed = r.decodePoint(in.data); !placed {
				return false
			}
		case 2<<3 | sized:
			if !r.decodeWrite(in.data) {
				return false
			}
		case 3<<3 | varint:
			r.set.Grant = in.number
		default:
			return false
		}
	}
	return placed
}

func (r *MoveRoom) decodePoint(data []byte) bool {
	for in := (fields{rest: data}); len(in.rest) > 0; {
		switch in.next() {
		case 1<<3 | fixed64:
			r.at.X = math.Float64frombits(in.number)
		case 2<<3 | fixed64:
			r.at.Y = math.Float64frombits(in.number)
		case 3<<3 | fixed64:
			r.at.Z = math.Float64frombits(in.number)
		default:
			return false
		}
	}
	return true
}

func (r *MoveRoom) decodeWrite(data []byte) bool {
	in := fields{rest: data}
	if in.next() != 1<<3|sized {
		return false
	}
	name := in.data
	if in.next() != 2<<3|fixed64 || len(in.rest) > 0 {
		return false
	}
	write := r.Add(math.Float64frombits(in.number))
	// Most often the name is there from the last move, and need not be allocated.
	if write != nil && write.Field != string(name) {
		write.Field = string(name)
	}
	return write != nil
}

// fields walks an encoded message. The last field's value is in number or data.
type fields struct {
	rest, data []byte
	number     uint64
}

// next returns the first byte of a field's tag, or zero if there is no well-formed field.
func (f *fields) next() (tag byte) {
	if len(f.rest) == 0 {
		return 0
	}
	size := -1
	switch tag = f.rest[0]; tag & 7 {
	case varint:
		f.number, size = protowire.ConsumeVarint(f.rest[1:])
	case fixed64:
		f.number, size = protowire.ConsumeFixed64(f.rest[1:])
	case sized:
		f.data, size = protowire.ConsumeBytes(f.rest[1:])
	}
	if size < 0 {
		return 0
	}
	f.rest = f.rest[1+size:]
	return tag
}
