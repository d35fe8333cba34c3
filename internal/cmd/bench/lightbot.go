package bench

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

// lightBot speaks Ambit's protocol but decodes no frames. To the server it is like any client.
type lightBot struct {
	carrier
	run     *run
	history *history
	// frames counts those received, and acked those that the gateway has been told of.
	frames, acked atomic.Uint64
	ackEvery      uint64
	// number is that of the last command. The move and its buffer are used again for every write.
	number uint64
	move   clientpb.ClientMessage
	buffer []byte
}

func (r *run) joinLight(ctx context.Context, number int, at [3]float64, meter *bots.Meter) (Bot, error) {
	user, role := r.userOf(number)
	hello := &clientpb.Hello{Protocol: wire.Protocol, User: user, Role: clientpb.Role_ROLE_PLAYER}
	if r.spectators() {
		hello.Role = clientpb.Role_ROLE_SPECTATOR
	}
	if r.Token != nil {
		token, err := r.Token(user, role)
		if err != nil {
			return nil, err
		}
		hello.Token = token
	}
	socket, err := dial(ctx, r.URL, meter, ws.Dialer{TLSConfig: r.fullMeter.TLS})
	if err != nil {
		return nil, err
	}
	b := &lightBot{carrier: socket, run: r, history: newHistory(at)}
	if r.Transport != client.TransportWebSocket {
		kind := clientpb.Datagrams_DATAGRAMS_UDP
		if r.WebTransport {
			kind = clientpb.Datagrams_DATAGRAMS_WEBTRANSPORT
		}
		r.linked[number] = newLinkedSocket(socket, kind)
		b.carrier = r.linked[number]
	}
	if err := b.enter(hello, clientpb.PointAt(at)); err != nil {
		b.Close()
		return nil, err
	}
	b.Listen(b.receive)
	return b, nil
}

func (b *lightBot) enter(hello *clientpb.Hello, at *clientpb.Point) error {
	r := b.run
	answer, err := b.exchange(&clientpb.ClientMessage{Hello: hello})
	if err != nil {
		return err
	}
	b.ackEvery = uint64(answer.GetWelcome().GetAckEvery())
	view := &clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: r.Map, At: at}}}
	if !r.spectators() {
		answer, err = b.do(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: r.Type, Map: r.Map, At: at}}})
		if err != nil {
			return err
		}
		view = &clientpb.Command{Id: answer.GetReplies()[0].GetId(), Op: &clientpb.Command_View{View: &clientpb.View{}}}
		r.register(client.ID(view.GetId()), b.history)
		// A new entity's grant is 1, and nothing here changes it.
		set := &clientpb.Set{At: &clientpb.Point{}, Grant: 1}
		if r.hasYaw {
			set.Fields = []*clientpb.Write{{Field: bots.YawField}}
		}
		b.move.Commands = []*clientpb.Command{{Id: view.GetId(), Quiet: true, Op: &clientpb.Command_Set{Set: set}}}
	}
	_, err = b.do(view)
	return err
}

func (b *lightBot) do(command *clientpb.Command) (*clientpb.ServerMessage, error) {
	b.number++
	command.Number = b.number
	return b.exchange(&clientpb.ClientMessage{Commands: []*clientpb.Command{command}})
}

// exchange sends a message and waits for a welcome or a reply.
func (b *lightBot) exchange(message *clientpb.ClientMessage) (*clientpb.ServerMessage, error) {
	b.sendMessage(message)
	for {
		data, err := b.Next()
		if err != nil {
			return nil, err
		}
		b.receive(data)
		if len(data) == 0 || data[0] != wire.ControlPrefix {
			continue
		}
		answer := &clientpb.ServerMessage{}
		switch err := answer.UnmarshalVT(data[1:]); {
		case err != nil:
			return nil, err
		case answer.GetGoodbye() != nil:
			return nil, errors.New(answer.GetGoodbye().GetMessage())
		case failureOf(answer) != nil:
			return nil, errors.New(failureOf(answer).GetMessage())
		case answer.GetWelcome() != nil || len(answer.GetReplies()) > 0:
			return answer, nil
		}
	}
}

func failureOf(message *clientpb.ServerMessage) *clientpb.Failure {
	if len(message.GetReplies()) == 0 {
		return nil
	}
	return message.GetReplies()[0].GetFailure()
}

func (b *lightBot) sendMessage(message *clientpb.ClientMessage) {
	data, _ := message.MarshalVT()
	b.Send(data)
}

// receive notes refusals, and acknowledges frames so that the gateway keeps sending.
func (b *lightBot) receive(message []byte) {
	if len(message) == 0 {
		return
	}
	if message[0] == wire.ControlPrefix {
		control := &clientpb.ServerMessage{}
		if control.UnmarshalVT(message[1:]) == nil && failureOf(control) != nil {
			b.run.refusal.Store(failureOf(control).GetMessage())
		}
		return
	}
	frames := b.frames.Add(1)
	if frames-b.acked.Load() >= b.ackEvery {
		b.acked.Store(frames)
		b.sendMessage(&clientpb.ClientMessage{Ack: frames})
	}
}

// Write implements Bot.
func (b *lightBot) Write(walker *Walker, due time.Time) {
	b.history.note(walker.At, due)
	b.number++
	command := b.move.GetCommands()[0]
	command.Number, b.move.Ack = b.number, b.frames.Load()
	b.acked.Store(b.move.GetAck())
	set := command.GetSet()
	set.At.X, set.At.Y, set.At.Z = walker.At[0], walker.At[1], walker.At[2]
	for _, field := range set.GetFields() {
		field.Value = &clientpb.Write_Number{Number: walker.Yaw}
	}
	size := b.move.SizeVT()
	b.buffer = slices.Grow(b.buffer[:0], size)[:size]
	_, _ = b.move.MarshalToSizedBufferVT(b.buffer)
	b.Send(b.buffer)
}
