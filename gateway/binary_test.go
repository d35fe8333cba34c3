package gateway_test

import (
	"testing"

	"github.com/coder/websocket"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

// binaryClient speaks the protocol with no JSON, as an SDK with generated types does.
type binaryClient struct {
	t       *testing.T
	socket  *websocket.Conn
	decoder *wire.Decoder
	sent    uint64
	replies map[uint64]*clientpb.Reply
	calls   []*clientpb.Called
}

func dialBinary(t *testing.T, url, user string, role clientpb.Role) *binaryClient {
	socket, _, err := websocket.Dial(testcluster.Context(t), url, nil) //nolint:bodyclose // The library closes it.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.CloseNow() })
	c := &binaryClient{t: t, socket: socket, replies: map[uint64]*clientpb.Reply{}}
	c.write(&clientpb.ClientMessage{Hello: &clientpb.Hello{Protocol: wire.Protocol, Revision: wire.Revision, User: user, Role: role, BinaryCalls: true}})
	for c.decoder == nil {
		c.read()
	}
	return c
}

func (c *binaryClient) write(m *clientpb.ClientMessage) {
	data, _ := m.MarshalVT()
	if err := c.socket.Write(testcluster.Context(c.t), websocket.MessageBinary, data); err != nil {
		c.t.Fatal(err)
	}
}

func (c *binaryClient) read() {
	_, data, err := c.socket.Read(testcluster.Context(c.t))
	if err != nil {
		c.t.Fatal(err)
	}
	rest := data[1:]
	if data[0] != wire.ControlPrefix {
		frame, err := c.decoder.Decode(data)
		if err != nil {
			c.t.Fatal(err)
		}
		rest = frame.Message
	}
	var m clientpb.ServerMessage
	if err := m.UnmarshalVT(rest); err != nil {
		c.t.Fatal(err)
	}
	if m.Welcome != nil {
		c.decoder = wire.NewDecoder(testworld.Load().Schema, m.Welcome.Tick)
	}
	for _, reply := range m.Replies {
		c.replies[reply.Number] = reply
	}
	for _, event := range m.Events {
		if called := event.GetCalled(); called != nil {
			c.calls = append(c.calls, called)
		}
	}
}

func (c *binaryClient) send(command *clientpb.Command) (reply func() *clientpb.Reply) {
	c.sent++
	command.Number = c.sent
	c.write(&clientpb.ClientMessage{Commands: []*clientpb.Command{command}})
	return func() *clientpb.Reply {
		for c.replies[command.Number] == nil {
			c.read()
		}
		return c.replies[command.Number]
	}
}

func (c *binaryClient) do(command *clientpb.Command) *clientpb.Reply {
	c.t.Helper()
	reply := c.send(command)()
	if reply.Failure != nil {
		c.t.Fatalf("%v: %v", command, reply.Failure)
	}
	return reply
}

func (c *binaryClient) nextCall() *clientpb.Called {
	for len(c.calls) == 0 {
		c.read()
	}
	call := c.calls[0]
	c.calls = c.calls[1:]
	return call
}

func records(field, data string) []*clientpb.Write {
	return []*clientpb.Write{{Field: field, Value: &clientpb.Write_Data{Data: []byte(data)}}}
}

func TestWritesAndEditsMayBeInBinary(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Config{})
	c, reader := dialBinary(t, cluster.URLs()[0], "ops", clientpb.Role_ROLE_SERVER), cluster.Dial("reader", client.Server)
	id := c.do(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Sailor", Map: "coast", Fields: records("kit.tools", "\x12\x03saw")}}}).Id
	set := func(typeName string, set *clientpb.Set) *clientpb.Command {
		return &clientpb.Command{Id: id, Type: typeName, Op: &clientpb.Command_Set{Set: set}}
	}
	c.do(set("Sailor", &clientpb.Set{Fields: records("motto", "\x72\x02on"), Conditions: records("stamina", "\x18\x32"), Edits: []*clientpb.Edit{
		{Field: "kit.tools", Change: &clientpb.Edit_AppendData{AppendData: []byte("\x12\x03axe")}},
		{Field: "kit.tools", Change: &clientpb.Edit_RemoveData{RemoveData: []byte("\x12\x03saw")}},
		{Field: "kit.rations", Change: &clientpb.Edit_PutData{PutData: []byte("\x1a\x05\x0a\x01a\x10\x01\x1a\x05\x0a\x01b\x10\x02")}},
		{Field: "kit.rations", Change: &clientpb.Edit_DeleteData{DeleteData: []byte("\x1a\x03\x0a\x01a")}},
	}}))
	for _, refused := range []*clientpb.Command{
		set("", &clientpb.Set{Fields: records("motto", "")}),
		set("Barrel", &clientpb.Set{Fields: records("motto", "")}),
		set("Sailor", &clientpb.Set{Fields: records("motto", "\x72")}),
		set("Sailor", &clientpb.Set{Fields: records("yaw", "\x15\x00\x00\xc0\x7f")}),
	} {
		if failure := c.send(refused)().Failure; failure.GetCode() != clientpb.Code_CODE_INVALID {
			t.Errorf("%v gave %v", refused, failure)
		}
	}
	sailor := testcluster.Do(t, reader, client.Get{ID: client.ID(id)}).Entities[0]
	for field, want := range map[string]string{"motto": "on", "kit.tools": `["axe"]`, "kit.rations": `{"b":2}`} {
		if got := sailor.Field(field).String(); got != want {
			t.Errorf("%s is %s, want %s", field, got, want)
		}
	}
}

func TestCallsMayBeInBinary(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Config{})
	url := cluster.URLs()[0]
	ann, server := dialBinary(t, url, "ann", clientpb.Role_ROLE_PLAYER), dialBinary(t, url, "ops", clientpb.Role_ROLE_SERVER)
	id := ann.do(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Sailor", Map: "coast"}}}).Id
	server.do(&clientpb.Command{Op: &clientpb.Command_Serve{Serve: &clientpb.Serve{Methods: []string{"Trade"}}}})

	const offer, deal = "\x0a\x03rum\x10\x02", "\x08\x07"
	reply := ann.send(&clientpb.Command{Id: id, Type: "Sailor", Op: &clientpb.Command_Call{Call: &clientpb.Call{Method: "Trade", ArgsData: []byte(offer)}}})
	trade := server.nextCall()
	if string(trade.ArgsData) != offer || trade.Args != "" || trade.Type != "Sailor" {
		t.Fatalf("the server was given %v", trade)
	}
	server.do(&clientpb.Command{Op: &clientpb.Command_Answer{Answer: &clientpb.Answer{Call: trade.Call, ResultData: []byte(deal)}}})
	if got := reply(); string(got.ResultData) != deal || got.Result != "" {
		t.Fatalf("the caller was given %v", got)
	}

	// Nobody views the sailor, so only the call itself can tell the gateway its type.
	testcluster.Do(t, cluster.Dial("json", client.Server), client.Call{ID: client.ID(id), Method: "Whisper", Args: map[string]string{"text": "psst"}})
	if whisper := ann.nextCall(); string(whisper.ArgsData) != "\x0a\x04psst" || whisper.Type != "Sailor" {
		t.Fatalf("the owner was given %v", whisper)
	}
}
