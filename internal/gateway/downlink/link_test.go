package downlink_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/downlink"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

var start = time.Unix(2e9, 0)

type conn struct{ sent [][]byte }

func (c *conn) Send(message []byte) { c.sent = append(c.sent, bytes.Clone(message)) }
func (c *conn) Congested() bool     { return false }
func (c *conn) Close()              {}

func newLink() (downlink.Link, *conn) {
	c := &conn{}
	return new(downlink.Shared).NewLink(start, c, wire.RevisionLinks), c
}

func TestALongMessageGoesInPiecesThatJoinUp(t *testing.T) {
	link, c := newLink()
	frame := bytes.Repeat([]byte("frame"), 4000)
	link.SendFrame(start, frame)
	var joined []byte
	for i, data := range c.sent {
		var m clientpb.ServerMessage
		if err := m.UnmarshalVT(data[1:]); err != nil || m.GetPiece().GetLast() != (i == len(c.sent)-1) {
			t.Fatalf("piece %d: last is %v, error %v", i, m.GetPiece().GetLast(), err)
		}
		joined = append(joined, m.GetPiece().GetData()...)
	}
	if len(c.sent) != 3 || !bytes.Equal(joined, frame) {
		t.Errorf("%d pieces of %d bytes in all", len(c.sent), len(joined))
	}
}

func TestTheWindowGrowsWithQuickAcknowledgementsAndShrinksWithSlowOnes(t *testing.T) {
	link, _ := newLink()
	now, frames := start, uint64(0)
	fillWindow := func(ackAfter time.Duration) int {
		link.SendFrame(now, make([]byte, link.Room()))
		now = now.Add(ackAfter)
		frames++
		if err := link.Hear(now, &clientpb.ClientMessage{Ack: frames}); err != nil {
			t.Fatal(err)
		}
		return link.Window()
	}
	first := link.Window()
	if quick, slow := fillWindow(50*time.Millisecond), fillWindow(2*time.Second); quick != 2*first || slow != first {
		t.Errorf("the window went from %d to %d and then %d", first, quick, slow)
	}
}

func TestAFrameThatWasNeverSentCannotBeAcknowledged(t *testing.T) {
	link, _ := newLink()
	if err := link.Hear(start, &clientpb.ClientMessage{Ack: 1}); err == nil {
		t.Error("the acknowledgement was taken")
	}
}

func TestAClientThatTalksButReadsNothingIsStuckUnlessALongMessageHoldsItUp(t *testing.T) {
	link, _ := newLink()
	link.SendFrame(start, []byte{1})
	if !link.CheckBehind(start, 1) {
		t.Fatal("the client is not behind")
	}
	later := start.Add(21 * time.Second)
	_ = link.Hear(later, &clientpb.ClientMessage{})
	if link.Silent(later) || !link.Stuck(later) {
		t.Errorf("silent: %v, stuck: %v", link.Silent(later), link.Stuck(later))
	}
	_ = link.Hear(later, &clientpb.ClientMessage{Receiving: true})
	if link.Stuck(later) {
		t.Error("a client that is receiving counts as stuck")
	}
}
