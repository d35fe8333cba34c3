package gateway

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gobwas/ws"
)

type wsMessage struct {
	op      ws.OpCode
	payload string
}

func masked(op ws.OpCode, fin bool, payload []byte) []byte {
	return ws.MustCompileFrame(ws.MaskFrameWith(ws.NewFrame(op, fin, payload), [4]byte{1, 2, 3, 4}))
}

// readInPieces feeds a stream to a reader, in pieces of the sizes that size gives.
func readInPieces(r *webSocketReader, stream []byte, size func() int) (messages []wsMessage, err error) {
	for len(stream) > 0 {
		n := min(size(), len(stream))
		data := bytes.Clone(stream[:n])
		for stream = stream[n:]; len(data) > 0; {
			var message wsMessage
			var payload []byte
			if message.op, payload, data, err = r.next(data); err != nil {
				return messages, err
			}
			if message.payload = string(payload); message.op != incomplete {
				messages = append(messages, message)
			}
		}
	}
	return messages, nil
}

func TestMessagesSurviveAnyFragmentingAndAnyReads(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	sizes := []int{0, 1, 7, 125, 126, 127, 65535, 65536}
	for round := range 100 {
		var stream []byte
		var want []wsMessage
		for range 4 {
			var whole []byte
			for op, fin := ws.OpBinary, false; !fin; op = ws.OpContinuation {
				part := bytes.Repeat([]byte{byte(random.Int())}, sizes[random.IntN(len(sizes))])
				if random.IntN(3) == 0 {
					stream, want = append(stream, masked(ws.OpPing, true, []byte("ping"))...), append(want, wsMessage{ws.OpPing, "ping"})
				}
				fin = random.IntN(2) == 0
				stream, whole = append(stream, masked(op, fin, part)...), append(whole, part...)
			}
			want = append(want, wsMessage{ws.OpBinary, string(whole)})
		}
		got, err := readInPieces(&webSocketReader{maxBytes: 1 << 22}, stream, func() int { return 1 << random.IntN(12) })
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("round %d: %d messages of %d, %v", round, len(got), len(want), err)
		}
	}
}

func TestFragmentsCannotAddUpToMoreThanTheLimit(t *testing.T) {
	first := masked(ws.OpBinary, false, make([]byte, 60))
	for last, want := range map[int]error{40: nil, 41: errTooLarge} {
		stream := slices.Concat(first, masked(ws.OpContinuation, true, make([]byte, last)))
		if _, err := readInPieces(&webSocketReader{maxBytes: 100}, stream, func() int { return 9 }); !errors.Is(err, want) {
			t.Errorf("60 and %d bytes: got %v, want %v", last, err, want)
		}
	}
}

func TestFramesThatWeWriteAreThoseOfTheLibrary(t *testing.T) {
	for _, size := range []int{0, 125, 126, 65535, 65536} {
		payload := make([]byte, size)
		if !bytes.Equal(appendWebSocketFrame(nil, ws.OpBinary, payload), ws.MustCompileFrame(ws.NewBinaryFrame(payload))) {
			t.Errorf("a frame of %d bytes differs", size)
		}
	}
}

func FuzzFrameReader(f *testing.F) {
	f.Add(masked(ws.OpBinary, true, []byte("hello")), uint8(1))
	f.Add(slices.Concat(masked(ws.OpBinary, false, make([]byte, 200)), masked(ws.OpPing, true, nil), masked(ws.OpContinuation, true, nil)), uint8(7))
	f.Add([]byte{0x82, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0}, uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		const limit = 300
		whole, wholeErr := readInPieces(&webSocketReader{maxBytes: limit}, stream, func() int { return len(stream) })
		split, splitErr := readInPieces(&webSocketReader{maxBytes: limit}, stream, func() int { return int(piece) + 1 })
		if !slices.Equal(whole, split) || (wholeErr == nil) != (splitErr == nil) {
			t.Fatalf("read whole: %v, %v; in pieces: %v, %v", whole, wholeErr, split, splitErr)
		}
		for _, message := range whole {
			if len(message.payload) > limit {
				t.Fatalf("a message of %d bytes passed", len(message.payload))
			}
		}
	})
}
