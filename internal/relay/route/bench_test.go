package route

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

type moveCounter struct{ moved int }

func (c *moveCounter) Done(*nodepb.Command, *nodepb.Outcome) {}
func (c *moveCounter) MoveDone(_, _ uint64)                  { c.moved++ }

// BenchmarkMovesFromClientsToAGroup takes a move of each of 1,000 players from its client's bytes,
// through the router, to the command that its group runs, and answers them.
func BenchmarkMovesFromClientsToAGroup(b *testing.B) {
	const players = 1000
	var messages [players][]byte
	for i := range messages {
		yaw := &clientpb.Write{Field: "yaw", Value: &clientpb.Write_Number{Number: 90}}
		set := &clientpb.Set{At: &clientpb.Point{X: 1.5, Y: 2, Z: float64(i + 1)}, Fields: []*clientpb.Write{yaw}, Grant: 1}
		move := &clientpb.Command{Number: 500, Id: uint64(i + 1), Quiet: true, Op: &clientpb.Command_Set{Set: set}}
		messages[i], _ = (&clientpb.ClientMessage{Ack: 400, Commands: []*clientpb.Command{move}}).MarshalVT()
	}
	r := New(Config{Sender: 1, Timeout: time.Minute, Hint: func(uint64) string { return "group" }})
	now := time.Unix(1000, 0)
	move := &nodepb.Command{User: "player-123", Role: clientpb.Role_ROLE_PLAYER}
	outcomes := &nodepb.Outcomes{Sender: 1}
	answer := &nodepb.Envelope{Body: &nodepb.Envelope_Outcomes{Outcomes: outcomes}}
	var (
		decoder clientpb.MoveDecoder
		reader  nodepb.MoveReader
		sink    moveCounter
		bytes   int
	)
	b.ReportAllocs()
	for b.Loop() {
		for _, message := range messages {
			move.Body = decoder.Decode(message).Commands[0]
			r.SendMove(now, move, now, &sink)
		}
		batches, _ := r.Flush(now)
		outcomes.Done = outcomes.Done[:0]
		for _, batch := range batches {
			bytes += len(batch.GetCommands().GetMoves())
			reader.Reset(batch.GetCommands().GetMoves())
			for read := reader.Next(); read != nil; read = reader.Next() {
				outcomes.Done = append(outcomes.Done, read.GetSeq())
			}
		}
		r.Receive(now, answer)
	}
	if sink.moved != b.N*players {
		b.Fatalf("%d of %d moves ended as usual", sink.moved, b.N*players)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(sink.moved), "ns/move")
	b.ReportMetric(float64(bytes)/float64(sink.moved), "B/move")
}
