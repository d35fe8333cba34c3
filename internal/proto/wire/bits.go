// Package wire is the codec of the frames that gateways send to clients, as docs/protocol.md
// specifies it. It knows types and values, and nothing of groups or connections.
package wire

import (
	"encoding/binary"
	"math/bits"
)

// Writer packs bits, the least significant first. Its zero value is ready, and Reset keeps its memory.
// It stores eight bytes at every write and then steps over those that are full, which takes no branch.
type Writer struct {
	// The first full bytes of data are complete. The byte after them is in last, of which used bits are written.
	data []byte
	full int
	last uint64
	used uint
}

// storeBits is how many bits fit one store, however many of its first byte are used.
const storeBits = 56

// Len returns how many bits have been written.
func (w *Writer) Len() int { return w.full*8 + int(w.used) }

// Reset empties the writer.
func (w *Writer) Reset() { *w = Writer{data: w.data} }

// Truncate takes back all but the first n bits.
func (w *Writer) Truncate(n int) {
	w.reserve(0)
	w.full, w.used = n/8, uint(n%8)
	w.last = uint64(w.data[w.full]) & (1<<w.used - 1)
	w.data[w.full] = byte(w.last)
}

// reserve makes room for n more bits, and for a store or a load that starts at the last of them.
func (w *Writer) reserve(n int) {
	if needed := w.full + n/8 + 16; needed > len(w.data) {
		w.data = append(w.data, make([]byte, needed)...)
	}
}

// Bits writes a value that fits n bits, for n up to 64.
func (w *Writer) Bits(value uint64, n uint) {
	if n > storeBits {
		w.Bits(value&(1<<32-1), 32)
		value, n = value>>32, n-32
	}
	w.reserve(storeBits)
	w.full, w.last, w.used = store(w.data, w.full, w.last|value<<(w.used&7), w.used+n)
}

func store(data []byte, full int, last uint64, used uint) (int, uint64, uint) {
	binary.LittleEndian.PutUint64(data[full:], last)
	return full + int(used/8), last >> (used & storeBits), used % 8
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
		w.Bits(smallCode(value))
		return
	}
	w.Bits(1<<n, n+1)
	w.Bits((value+1)^1<<n, n)
}

// smallCode is for a value of fewer than 32 bits.
func smallCode(value uint64) (code uint64, length uint) {
	n := uint(bits.Len64(value+1)-1) & 31
	return ((value+1)^1<<n)<<(n+1) | 1<<n, 2*n + 1
}

// Scaled writes a number that usually fits order bits.
func (w *Writer) Scaled(value uint64, order uint) {
	if value < 1<<16 && order <= 16 {
		code, length := smallCode(value >> order)
		w.Bits(code|value&(1<<order-1)<<length, length+order)
		return
	}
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

// Run is a stretch of another writer's bits, and the gap, up to MaxSlot, that goes before it.
type Run struct {
	Gap        uint32
	Start, End int
}

// CopyRuns writes runs that do not overlap, each after its gap. Most of a frame is made here.
func (w *Writer) CopyRuns(from *Writer, runs []Run) {
	w.reserve(from.Len() + len(runs)*storeBits)
	// The writer's state stays in registers for the whole loop.
	data, full := w.data, w.full
	last, used := w.last, w.used
	for _, run := range runs {
		code, length := smallCode(uint64(run.Gap))
		full, last, used = store(data, full, last|code<<(used&7), used+length)
		for at := run.Start; at < run.End; at += storeBits {
			length = uint(min(run.End-at, storeBits)) & 63
			code = binary.LittleEndian.Uint64(from.data[at>>3:]) >> (at & 7) & (1<<length - 1)
			full, last, used = store(data, full, last|code<<(used&7), used+length)
		}
	}
	w.full = full
	w.last, w.used = last, used
}

// AppendTo appends what was written, padded with zeros to a whole byte.
func (w *Writer) AppendTo(out []byte) []byte { return append(out, w.data[:(w.Len()+7)/8]...) }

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
		next >>= (n + 1) & 63
		n, order = n&63, order&63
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
