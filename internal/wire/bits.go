// Package wire is the codec of the frames that gateways send to clients, as docs/protocol.md
// specifies it. It knows types and values, and nothing of groups or connections.
package wire

import (
	"encoding/binary"
	"math/bits"
)

// Writer packs bits, the least significant first. Its zero value is ready, and Reset keeps its memory.
type Writer struct {
	words []uint64
	last  uint64
	used  uint
}

// Len returns how many bits have been written.
func (w *Writer) Len() int { return len(w.words)*64 + int(w.used) }

// Reset empties the writer.
func (w *Writer) Reset() { w.words, w.last, w.used = w.words[:0], 0, 0 }

// Truncate takes back all but the first n bits.
func (w *Writer) Truncate(n int) {
	if n/64 < len(w.words) {
		w.last, w.words = w.words[n/64], w.words[:n/64]
	}
	w.used = uint(n % 64)
	w.last &= 1<<w.used - 1
}

// Bits writes a value that fits n bits, for n up to 64.
func (w *Writer) Bits(value uint64, n uint) {
	w.last |= value << (w.used & 63)
	if w.used += n; w.used >= 64 {
		w.words = append(w.words, w.last)
		w.used -= 64
		w.last = value >> (n - w.used)
	}
}

// Flag writes one bit and returns it.
func (w *Writer) Flag(set bool) bool {
	var bit uint64
	if set {
		bit = 1
	}
	w.Bits(bit, 1)
	return set
}

// Small writes a number that is usually near zero, as an Exp-Golomb code.
func (w *Writer) Small(value uint64) {
	n := uint(bits.Len64(value+1) - 1)
	if n < 32 {
		w.Bits(((value+1)^1<<n)<<(n+1)|1<<n, 2*n+1)
		return
	}
	w.Bits(1<<n, n+1)
	w.Bits((value+1)^1<<n, n)
}

// Scaled writes a number that usually fits order bits.
func (w *Writer) Scaled(value uint64, order uint) {
	w.Small(value >> order)
	w.Bits(value&(1<<order-1), order)
}

// Big writes any number: its length, then all its bits but the top one.
func (w *Writer) Big(value uint64) {
	n := uint(bits.Len64(value))
	w.Small(uint64(n))
	if n > 1 {
		w.Bits(value^1<<(n-1), n-1)
	}
}

// Signed writes any signed number.
func (w *Writer) Signed(value int64) { w.Big(zigzag(value)) }

// Data writes a length and that many bytes.
func (w *Writer) Data(data string) {
	w.Big(uint64(len(data)))
	for ; len(data) >= 8; data = data[8:] {
		w.Bits(binary.LittleEndian.Uint64([]byte(data[:8])), 64)
	}
	for i := range len(data) {
		w.Bits(uint64(data[i]), 8)
	}
}

// Seal ends the writing, so that Copy can read from the writer.
func (w *Writer) Seal() { w.words = append(w.words, w.last, 0) }

// Copy writes the bits of a sealed writer from start up to end.
func (w *Writer) Copy(from *Writer, start, end int) {
	shift := uint(start & 63)
	for word, left := start>>6, end-start; left > 0; word, left = word+1, left-64 {
		chunk := from.words[word]>>shift | from.words[word+1]<<1<<(63-shift)
		if left < 64 {
			w.Bits(chunk&(1<<uint(left)-1), uint(left))
			return
		}
		w.Bits(chunk, 64)
	}
}

// AppendTo appends what was written, padded with zeros to a whole byte.
func (w *Writer) AppendTo(out []byte) []byte {
	for _, word := range w.words {
		out = binary.LittleEndian.AppendUint64(out, word)
	}
	for shift := uint(0); shift < w.used; shift += 8 {
		out = append(out, byte(w.last>>shift))
	}
	return out
}

// reader is the inverse of Writer. Past the end, or after a bad code, it reads zeros and is broken.
type reader struct {
	data   []byte
	at     int
	broken bool
}

// peek returns at least the next 57 bits.
func (r *reader) peek() uint64 {
	rest := r.data[r.at>>3:]
	if len(rest) >= 8 {
		return binary.LittleEndian.Uint64(rest) >> (r.at & 7)
	}
	var padded [8]byte
	copy(padded[:], rest)
	return binary.LittleEndian.Uint64(padded[:]) >> (r.at & 7)
}

func (r *reader) fail() uint64 {
	r.broken, r.at = true, len(r.data)*8
	return 0
}

func (r *reader) bits(n uint) uint64 {
	if n > 56 {
		return r.bits(32) | r.bits(n-32)<<32
	}
	if r.at+int(n) > len(r.data)*8 {
		return r.fail()
	}
	value := r.peek() & (1<<n - 1)
	r.at += int(n)
	return value
}

func (r *reader) flag() bool {
	if r.at>>3 >= len(r.data) {
		r.broken = true
		return false
	}
	r.at++
	return r.data[(r.at-1)>>3]>>((r.at-1)&7)&1 == 1
}

func (r *reader) small() uint64 { return r.scaled(0) }

func (r *reader) scaled(order uint) uint64 {
	next := r.peek()
	n := uint(bits.TrailingZeros64(next))
	// Nearly every code fits what was peeked. The masks spare the shifts their checks.
	if length := 2*n + 1 + order; length <= 57 && r.at+int(length) <= len(r.data)*8 {
		r.at += int(length)
		n, order, next = n&63, order&63, next>>((n+1)&63)
		return ((1<<n|next&(1<<n-1))-1)<<order | next>>n&(1<<order-1)
	}
	if n > 52 {
		return r.fail()
	}
	r.at += int(n) + 1
	return ((1<<n|r.bits(n))-1)<<order | r.bits(order)
}

func (r *reader) big() uint64 {
	switch n := r.small(); {
	case n > 64:
		return r.fail()
	case n == 0:
		return 0
	default:
		return 1<<(n-1) | r.bits(uint(n-1))
	}
}

func (r *reader) signed() int64 { return unzigzag(r.big()) }

func (r *reader) text() string {
	n := r.big()
	if n > uint64(len(r.data)*8-r.at)/8 {
		r.fail()
		return ""
	}
	out := make([]byte, n)
	for i := range out {
		out[i] = byte(r.bits(8))
	}
	return string(out)
}

func zigzag(n int64) uint64 { return uint64(n<<1 ^ n>>63) }

func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }
