package bench

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

// line is one of a light bot's connections.
type line struct {
	carrier
	socket *Socket
	// frames counts those received, and acked those that the gateway has been told of.
	frames, acked atomic.Uint64
	ackEvery      uint64
}

// lightBot speaks Ambit's protocol but decodes no frames. To the server it is like any client.
type lightBot struct {
	run     *run
	meter   *bots.Meter
	history *history

	// mu guards the lines. While the bot is being steered, ticket is set, and second once that has been welcomed.
	mu sync.Mutex
	*line
	second *line
	ticket []byte

	// number is that of the last command. The move and its buffer are used again for every write.
	number uint64
	move   clientpb.ClientMessage
	buffer []byte
}

func (r *run) joinLight(ctx context.Context, number int, at [3]float64, meter *bots.Meter) (Bot, error) {
	user, role := r.userOf(number)
	hello := &clientpb.Hello{Protocol: wire.Protocol, User: user, Role: clientpb.Role_ROLE_PLAYER, Steerable: true}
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
	b := &lightBot{run: r, meter: meter, history: newHistory(at)}
	var err error
	if b.line, err = b.dial(ctx, r.urlFor(number)); err != nil {
		return nil, err
	}
	if err := b.enter(hello, clientpb.PointAt(at)); err != nil {
		b.Close()
		return nil, err
	}
	r.light[number] = b
	b.listen(b.line)
	return b, nil
}

func (b *lightBot) dial(ctx context.Context, url string) (*line, error) {
	r := b.run
	socket, err := dial(ctx, url, b.meter, ws.Dialer{TLSConfig: r.fullMeter.TLS})
	switch {
	case err != nil:
		return nil, err
	case r.Transport == client.TransportWebSocket:
		return &line{carrier: socket, socket: socket}, nil
	case r.WebTransport:
		return &line{carrier: newLinkedSocket(socket, clientpb.Datagrams_DATAGRAMS_WEBTRANSPORT), socket: socket}, nil
	default:
		return &line{carrier: newLinkedSocket(socket, clientpb.Datagrams_DATAGRAMS_UDP), socket: socket}, nil
	}
}

func (b *lightBot) listen(l *line) { l.Listen(func(message []byte) { b.receive(l, message) }) }

func (b *lightBot) onDatagrams() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	linked, _ := b.carrier.(*linkedSocket)
	return linked != nil && linked.onDatagrams()
}

// Close implements Bot.
func (b *lightBot) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dropSecond()
	b.line.Close()
}

func (b *lightBot) enter(hello *clientpb.Hello, at *clientpb.Point) error {
	r := b.run
	if _, err := b.exchange(b.line, &clientpb.ClientMessage{Hello: hello}); err != nil {
		return err
	}
	view := &clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: r.Map, At: at}}}
	if !r.spectators() {
		answer, err := b.do(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: r.Type, Map: r.Map, At: at}}})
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
	_, err := b.do(view)
	return err
}

func (b *lightBot) do(command *clientpb.Command) (*clientpb.ServerMessage, error) {
	b.number++
	command.Number = b.number
	return b.exchange(b.line, &clientpb.ClientMessage{Commands: []*clientpb.Command{command}})
}

// exchange sends a message and waits for a welcome or a reply.
func (b *lightBot) exchange(l *line, message *clientpb.ClientMessage) (*clientpb.ServerMessage, error) {
	l.send(message)
	for {
		data, err := l.Next()
		if err != nil {
			return nil, err
		}
		b.receive(l, data)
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
		case answer.GetWelcome() != nil:
			l.ackEvery = uint64(answer.GetWelcome().GetAckEvery())
			return answer, nil
		case len(answer.GetReplies()) > 0:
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

func (l *line) send(message *clientpb.ClientMessage) {
	data, _ := message.MarshalVT()
	l.Send(data)
}

// receive acknowledges frames so that the gateway keeps sending.
func (b *lightBot) receive(l *line, message []byte) {
	if len(message) == 0 {
		return
	}
	if message[0] == wire.ControlPrefix {
		if control := (&clientpb.ServerMessage{}); control.UnmarshalVT(message[1:]) == nil {
			b.hear(l, control)
		}
		return
	}
	frames := l.frames.Add(1)
	if frames-l.acked.Load() >= l.ackEvery {
		l.acked.Store(frames)
		l.send(&clientpb.ClientMessage{Ack: frames})
	}
}

// Write implements Bot.
func (b *lightBot) Write(walker *Walker, due time.Time) {
	b.history.note(walker.At, due)
	b.number++
	command := b.move.GetCommands()[0]
	command.Number = b.number
	set := command.GetSet()
	set.At.X, set.At.Y, set.At.Z = walker.At[0], walker.At[1], walker.At[2]
	for _, field := range set.GetFields() {
		field.Value = &clientpb.Write_Number{Number: walker.Yaw}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sendMove(b.line)
	if b.second != nil {
		b.sendMove(b.second)
	}
}

func (b *lightBot) sendMove(l *line) {
	b.move.Ack = l.frames.Load()
	l.acked.Store(b.move.GetAck())
	size := b.move.SizeVT()
	b.buffer = slices.Grow(b.buffer[:0], size)[:size]
	_, _ = b.move.MarshalToSizedBufferVT(b.buffer)
	l.Send(b.buffer)
}
