package nodepb_test

import (
	"bytes"
	"math"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func move(names ...string) *clientpb.Command {
	set := &clientpb.Set{At: &clientpb.Point{X: 1.5, Z: math.Inf(-1)}, Grant: 300}
	for i, name := range names {
		set.Fields = append(set.Fields, &clientpb.Write{Field: name, Value: &clientpb.Write_Number{Number: float64(i)}})
	}
	return &clientpb.Command{Number: 1 << 40, Id: math.MaxUint64, Quiet: true, Op: &clientpb.Command_Set{Set: set}}
}

func encode(ack uint64, commands ...*clientpb.Command) []byte {
	data, _ := (&clientpb.ClientMessage{Ack: ack, Commands: commands}).MarshalVT()
	return data
}

func pack(body *clientpb.Command) (*nodepb.Command, []byte) {
	sent := &nodepb.Command{Seq: 200, After: 7, Attempt: 1, Body: body, User: "ada", Role: clientpb.Role_ROLE_PLAYER, Maps: []string{"a", "b/*"}}
	return sent, nodepb.AppendMove(nil, sent.Seq, sent.After, nodepb.PackMove(nil, sent))
}

func TestAMoveIsDecodedPackedAndReadWithoutAllocating(t *testing.T) {
	var decoder clientpb.MoveDecoder
	var reader nodepb.MoveReader
	var packed, moves []byte
	data, sent, read := encode(9, move("yaw", "pitch")), &nodepb.Command{User: "ada"}, &nodepb.Command{}
	allocations := testing.AllocsPerRun(10, func() {
		sent.Body = decoder.Decode(data).Commands[0]
		packed = nodepb.PackMove(packed[:0], sent)
		moves = nodepb.AppendMove(moves[:0], 1, 0, packed)
		reader.Reset(moves)
		read = reader.Next()
	})
	if allocations > 0 || !proto.Equal(read.Body, move("yaw", "pitch")) {
		t.Errorf("%v allocations gave %v", allocations, read)
	}
}

// FuzzMoves reads its input as a client's message and as a batch's moves. The short ways must agree with protobuf's.
func FuzzMoves(f *testing.F) {
	keyed, loud := move(), move()
	keyed.Key, loud.Quiet = "k", false
	_, packed := pack(move("yaw"))
	for _, seed := range [][]byte{
		encode(3), encode(0, move()), encode(1, move("yaw", "pitch"), move("roll")), encode(0, keyed), encode(0, loud),
		encode(0, move("a", "b", "c", "d", "e", "f", "g", "h", "i")), append(encode(0, move("yaw")), encode(4)...),
		packed, packed[:len(packed)-1], bytes.Repeat(packed, 2),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var decoder clientpb.MoveDecoder
		decoder.Decode(encode(5, move("left", "over"), move("too")))
		if got, want := decoder.Decode(data), new(clientpb.ClientMessage); got != nil {
			if err := want.UnmarshalVT(data); err != nil || !proto.Equal(got, want) {
				t.Fatalf("decoded %v, where protobuf has %v (%v)", got, want, err)
			}
			for _, body := range got.Commands {
				checkPacking(t, body)
			}
		}
		var reader nodepb.MoveReader
		reader.Reset(data)
		for read := reader.Next(); read != nil; read = reader.Next() {
			checkPacking(t, read.Body)
		}
	})
}

func checkPacking(t *testing.T, body *clientpb.Command) {
	sent, packed := pack(body)
	var reader nodepb.MoveReader
	reader.Reset(packed)
	if got := reader.Next(); !proto.Equal(got, sent) || reader.Next() != nil {
		t.Fatalf("%v came back as %v", sent, got)
	}
}
