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
	sent := &nodepb.Command{Body: body, User: "ada", Role: clientpb.Role_ROLE_PLAYER, Maps: []string{"a", "b/*"}}
	encoded := nodepb.EncodeMove(nil, sent)
	sent.Seq, sent.After, sent.Attempt = 200, 7, 1
	return sent, nodepb.AppendMove(nil, sent.Seq, sent.After, encoded)
}

func TestAMoveIsDecodedPackedAndReadWithoutAllocating(t *testing.T) {
	var decoder clientpb.MoveDecoder
	var reader nodepb.MoveReader
	var packed, moves []byte
	data, sent, read := encode(9, move("yaw", "pitch")), &nodepb.Command{User: "ada"}, &nodepb.Command{}
	allocations := testing.AllocsPerRun(10, func() {
		sent.Body = decoder.Decode(data).Commands[0]
		packed = nodepb.EncodeMove(packed[:0], sent)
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
	keyed, loud, extended := move(), move(), move()
	extended.GetSet().ProtoReflect().SetUnknown([]byte{15 << 3, 1})
	keyed.Key, loud.Quiet = "k", false
	_, packed := pack(move("yaw"))
	for _, seed := range [][]byte{
		encode(3), encode(0, move()), encode(1, move("yaw", "pitch"), move("roll")), encode(0, keyed), encode(0, loud),
		encode(0, extended), encode(0, move("")),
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
		// A gateway packs whatever protobuf has decoded and IsMove admits, so a shard must read all of that.
		if message := new(clientpb.ClientMessage); message.UnmarshalVT(data) == nil {
			for _, body := range message.Commands {
				if body.IsMove() {
					checkPacking(t, body)
				}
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
	// The generated encoder leaves out a coordinate of minus zero, and adding zero does the same.
	at := body.GetSet().GetAt()
	at.X, at.Y, at.Z = at.X+0, at.Y+0, at.Z+0
	sent, packed := pack(body)
	var reader nodepb.MoveReader
	reader.Reset(packed)
	if got := reader.Next(); !proto.Equal(got, sent) || reader.Next() != nil {
		t.Fatalf("%v came back as %v", sent, got)
	}
}
