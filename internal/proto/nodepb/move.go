// Package nodepb holds what nodes say to each other and what they store.
package nodepb

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// PackMove appends a command whose body is a move, as Commands.moves describes it, less its turn.
func PackMove(out []byte, c *Command) []byte {
	body, set := c.GetBody(), c.GetBody().GetSet()
	out = binary.LittleEndian.AppendUint64(out, body.GetId())
	out = binary.AppendUvarint(out, body.GetNumber())
	out = binary.AppendUvarint(out, set.GetGrant())
	out = binary.AppendUvarint(out, uint64(c.GetRole()))
	out = appendText(out, c.GetUser())
	out = binary.AppendUvarint(out, uint64(len(c.GetMaps())))
	for _, name := range c.GetMaps() {
		out = appendText(out, name)
	}
	for _, metres := range set.GetAt().Metres() {
		out = binary.LittleEndian.AppendUint64(out, math.Float64bits(metres))
	}
	out = binary.AppendUvarint(out, uint64(len(set.GetFields())))
	for _, write := range set.GetFields() {
		out = binary.LittleEndian.AppendUint64(appendText(out, write.GetField()), math.Float64bits(write.GetNumber()))
	}
	return out
}

func appendText(out []byte, text string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

// AppendMove appends a packed move with its turn.
func AppendMove(moves []byte, seq, after uint64, packed []byte) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(moves, seq), after), packed...)
}

// MoveReader reads Commands.moves. It must not be copied once used.
type MoveReader struct {
	// rest is a string so that names can be cut from it.
	rest    string
	broken  bool
	command Command
	room    clientpb.MoveRoom
}

// Reset starts on a batch's moves, which must never change afterwards.
func (r *MoveReader) Reset(moves []byte) {
	r.rest, r.broken = unsafe.String(unsafe.SliceData(moves), len(moves)), false
}

// Next returns a command that holds until the next call, or nil at the end and at a malformed move.
func (r *MoveReader) Next() *Command {
	if r.rest == "" {
		return nil
	}
	c, body := &r.command, r.room.Begin()
	set := body.GetSet()
	c.Seq, c.After, c.Attempt, c.Body = r.number(), r.number(), 1, body
	body.Id, body.Number, set.Grant = r.word(), r.number(), r.number()
	c.Role, c.User, c.Maps = clientpb.Role(r.number()), r.text(), c.Maps[:0]
	for n := r.number(); n > 0 && !r.broken; n-- {
		c.Maps = append(c.Maps, r.text())
	}
	set.At.X, set.At.Y, set.At.Z = r.double(), r.double(), r.double()
	for n := r.number(); n > 0 && !r.broken; n-- {
		name := r.text()
		if write := r.room.Add(r.double()); write != nil {
			write.Field = name
		} else {
			r.fail()
		}
	}
	if r.broken {
		return nil
	}
	return c
}

func (r *MoveReader) fail() { r.rest, r.broken = "", true }

func (r *MoveReader) number() (value uint64) {
	for i := 0; i < len(r.rest) && i < binary.MaxVarintLen64; i++ {
		if value |= uint64(r.rest[i]&0x7f) << (7 * i); r.rest[i] < 0x80 {
			r.rest = r.rest[i+1:]
			return value
		}
	}
	r.fail()
	return 0
}

func (r *MoveReader) word() uint64 {
	if len(r.rest) < 8 {
		r.fail()
		return 0
	}
	word := binary.LittleEndian.Uint64([]byte(r.rest[:8]))
	r.rest = r.rest[8:]
	return word
}

func (r *MoveReader) double() float64 { return math.Float64frombits(r.word()) }

func (r *MoveReader) text() (text string) {
	size := r.number()
	if size > uint64(len(r.rest)) {
		r.fail()
		return ""
	}
	text, r.rest = r.rest[:size], r.rest[size:]
	return text
}
