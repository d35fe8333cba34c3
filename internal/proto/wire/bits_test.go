package wire

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

// anyWidth returns a number whose length is random, up to the given bits.
func anyWidth(rng *rand.Rand, bits int) uint64 { return rng.Uint64() >> (64 - rng.IntN(bits+1)) }

func TestEveryCodeReadsBackAtEveryAlignment(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		var w Writer
		var checks []func(*reader) bool
		for range 40 {
			n, small, order := anyWidth(rng, 64), anyWidth(rng, 52), uint(rng.IntN(40))
			width := uint(rng.IntN(65))
			text := strings.Repeat("é\x00\xff", rng.IntN(7))
			signed := []int64{int64(n), -int64(n), math.MinInt64, math.MaxInt64}[rng.IntN(4)]
			w.Bits(n>>(64-width), width)
			w.Small(small)
			w.Scaled(small, order)
			w.Big(n)
			w.Signed(signed)
			w.Data(text)
			checks = append(checks, func(r *reader) bool {
				return r.bits(width) == n>>(64-width) && r.small() == small && r.scaled(order) == small &&
					r.big() == n && r.signed() == signed && r.text() == text
			})
		}
		r := reader{data: w.AppendTo(nil)}
		for i, check := range checks {
			if !check(&r) || r.broken {
				t.Fatalf("group %d read back wrongly", i)
			}
		}
		if r.at != w.Len() {
			t.Fatalf("read %d bits of %d", r.at, w.Len())
		}
	}
}

func TestCodesHaveTheBitsThatTheProtocolStates(t *testing.T) {
	var w Writer
	w.Small(0)   // 1
	w.Small(4)   // 001 10
	w.Big(5)     // 001 00, then 10
	w.Signed(-1) // 01 0
	if got, want := w.AppendTo(nil), []byte{0b00011001, 0b01001001}; !bytes.Equal(got, want) {
		t.Fatalf("got %08b, want %08b", got, want)
	}
}

func writeFlags(w *Writer, flags []bool) *Writer {
	for _, flag := range flags {
		w.Flag(flag)
	}
	return w
}

func randomFlags(rng *rand.Rand, most int) []bool {
	flags := make([]bool, rng.IntN(most+1))
	for i := range flags {
		flags[i] = rng.IntN(2) == 0
	}
	return flags
}

func TestCopyAndTruncateEqualWritingBitByBit(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		before, lane, after := randomFlags(rng, 200), randomFlags(rng, 300), randomFlags(rng, 70)
		start := rng.IntN(len(lane) + 1)
		end := start + rng.IntN(len(lane)-start+1)
		kept := rng.IntN(len(before) + 1)

		source := writeFlags(&Writer{}, lane)
		got := writeFlags(&Writer{}, before)
		got.Truncate(kept)
		gap := rng.Uint32N(MaxSlot) >> rng.IntN(26)
		got.CopyRuns(source, []Run{{Gap: gap, Start: start, End: end}})
		writeFlags(got, after)

		want := writeFlags(&Writer{}, before[:kept])
		want.Small(uint64(gap))
		writeFlags(writeFlags(want, lane[start:end]), after)
		if got.Len() != want.Len() || !bytes.Equal(got.AppendTo(nil), want.AppendTo(nil)) {
			t.Fatalf("keeping %d bits of %d and copying %d to %d of %d differs", kept, len(before), start, end, len(lane))
		}
	}
}
