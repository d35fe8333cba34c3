package replica_test

import (
	"io"
	"testing"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

func (h *harness) steer(url string) (dialled bool) {
	h.say(&clientpb.ServerMessage{Steer: &clientpb.Steer{Url: url, Ticket: []byte("ticket")}})
	_, _, dialled = h.NextSecond()
	return dialled
}

func TestAClientIsNeverSteeredOutOfTLS(t *testing.T) {
	h := newHarness(t, replica.Config{URLs: []string{"wss://balancer/ws"}})
	h.connect()
	if h.steer("ws://two/ws") || !h.steer("wss://two/ws") {
		t.Error("from wss, the client must dial wss and nothing else")
	}
}

func TestASecondConnectionThatHasEndedIsAnOrdinaryLossOnceItIsTheClients(t *testing.T) {
	h := connected(t)
	h.steer("two")
	welcome, _ := (&clientpb.ServerMessage{Welcome: h.welcome}).MarshalVT()
	h.ReceiveSecond(append([]byte{wire.ControlPrefix}, welcome...))
	h.submit(destroy(1, "key"), nil)
	h.sent()
	h.SecondLost(io.EOF)
	if told := h.Events(); len(told) > 0 {
		t.Fatalf("the loss of a second connection was reported as %+v", told)
	}
	h.goodbye(clientpb.Reason_REASON_STEERED)
	for h.Replay(h.now) {
	}
	if told := h.told(replica.Disconnected); len(told) != 1 || !told[0].Retrying {
		t.Fatalf("the client reported %+v", told)
	}
	h.connect()
	if again := h.commands(); len(again) != 1 || again[0].Key != "key" {
		t.Errorf("the next connection carried %v, want the command that was in flight", again)
	}
}
