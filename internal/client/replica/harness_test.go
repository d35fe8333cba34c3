package replica_test

import (
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// harness plays the gateway and the clock.
type harness struct {
	*replica.Replica
	t       testing.TB
	now     time.Time
	welcome *clientpb.Welcome
	sailor  *schema.Type
}

func newHarness(t testing.TB, config replica.Config) *harness {
	if config.Rand = rand.New(rand.NewPCG(1, 1)); config.URLs == nil {
		config.URLs = []string{"only"}
	}
	types := testworld.Load().Schema
	h := &harness{Replica: replica.New(config), t: t, now: time.Unix(1_000_000, 0)}
	h.welcome = &clientpb.Welcome{Login: 77, Schema: types.Proto(), TickRate: 20, AckEvery: 4, MaxMessageBytes: 1000, MaxInFlight: 8}
	h.sailor, _ = types.Type("Sailor")
	return h
}

// connected returns a client that has been welcomed.
func connected(t testing.TB) *harness {
	h := newHarness(t, replica.Config{})
	h.connect()
	h.Events()
	return h
}

func (h *harness) pass(d time.Duration) {
	h.Advance(h.now)
	h.now = h.now.Add(d)
	h.Advance(h.now)
}

// dial waits until the client dials.
func (h *harness) dial() (string, *clientpb.Hello) {
	h.t.Helper()
	for range 100 {
		if url, due := h.NextDial(h.now); due {
			return url, h.sent()[0].Hello
		}
		h.pass(max(h.WakeAt().Sub(h.now), 0))
	}
	h.t.Fatal("the client does not dial")
	return "", nil
}

func (h *harness) connect() *clientpb.Hello {
	h.t.Helper()
	_, hello := h.dial()
	h.welcome.Time = h.now.UnixMicro()
	h.say(&clientpb.ServerMessage{Welcome: h.welcome})
	return hello
}

func (h *harness) cut() { h.Lost(h.now, io.EOF) }

func (h *harness) say(m *clientpb.ServerMessage) {
	encoded, _ := m.MarshalVT()
	h.Receive(h.now, append([]byte{wire.ControlPrefix}, encoded...))
}

func (h *harness) goodbye(reason clientpb.Reason) {
	h.say(&clientpb.ServerMessage{Goodbye: &clientpb.Goodbye{Reason: reason}})
}

// reply succeeds if the code is zero.
func (h *harness) reply(number uint64, code clientpb.Code) {
	reply := &clientpb.Reply{Number: number}
	if code != 0 {
		reply.Failure = &clientpb.Failure{Code: code}
	}
	h.say(&clientpb.ServerMessage{Replies: []*clientpb.Reply{reply}})
}

func (h *harness) sync(number uint64) {
	h.say(&clientpb.ServerMessage{Events: []*clientpb.Event{{Kind: &clientpb.Event_Synced{Synced: number}}}})
}

func (h *harness) frame(states ...wire.State) {
	var w wire.Writer
	w.BeginFrame(1)
	for _, s := range states {
		w.State(&s, new(string))
	}
	w.EndFrame()
	h.Receive(h.now, w.AppendTo(nil))
}

// mine is a new sailor with the id 1 that the client owns.
func (h *harness) mine() wire.State {
	return wire.State{New: true, ID: 1, Type: h.sailor, Audience: schema.Owner, HasHeader: true, Header: wire.Header{Map: "coast", Grant: 5}}
}

func (h *harness) submit(cmd *clientpb.Command, tag any) {
	h.t.Helper()
	if failure := h.Submit(cmd, tag); failure != nil {
		h.t.Fatal(failure)
	}
}

func (h *harness) sent() (messages []*clientpb.ClientMessage) {
	for encoded := h.Outgoing(h.now); encoded != nil; encoded = h.Outgoing(h.now) {
		m := &clientpb.ClientMessage{}
		if err := m.UnmarshalVT(encoded); err != nil || len(encoded) > int(h.welcome.MaxMessageBytes) {
			h.t.Fatalf("a message of %d bytes: %v", len(encoded), err)
		}
		messages = append(messages, m)
	}
	return messages
}

func (h *harness) commands() (commands []*clientpb.Command) {
	for _, m := range h.sent() {
		commands = append(commands, m.Commands...)
	}
	return commands
}

func (h *harness) told(kind replica.Kind) (events []replica.Event) {
	for _, e := range h.Events() {
		if e.Kind == kind {
			events = append(events, e)
		}
	}
	return events
}

func destroy(id uint64, key string) *clientpb.Command {
	return &clientpb.Command{Id: id, Key: key, Op: &clientpb.Command_Destroy{Destroy: &clientpb.Destroy{}}}
}

func view(onMap string) *clientpb.Command {
	return &clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: onMap}}}
}

func move(x float64) *clientpb.Command {
	return &clientpb.Command{Id: 1, Quiet: true, Op: &clientpb.Command_Set{Set: &clientpb.Set{At: &clientpb.Point{X: x}}}}
}
