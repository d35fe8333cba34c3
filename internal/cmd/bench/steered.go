package bench

import (
	"context"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

// A light bot follows a Steer as docs/protocol-client.md says. Since it reads no frames, it has nothing to keep.

// hear takes a message that is no frame.
func (b *lightBot) hear(from *line, message *clientpb.ServerMessage) {
	if failure := failureOf(message); failure != nil {
		b.run.refusal.Store(failure.GetMessage())
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case from != b.line:
	case message.GetGoodbye().GetReason() == clientpb.Reason_REASON_STEERED && b.second != nil:
		from.Close()
		b.line, b.second = b.second, nil
		b.socket.spare.Store(false)
		b.run.noteMove(0)
	case message.GetSteer() != nil:
		b.dropSecond()
		if steer := message.GetSteer(); steer.GetUrl() != "" {
			b.ticket = slices.Clone(steer.GetTicket())
			go b.openSecond(steer.GetUrl(), b.ticket)
		}
	}
}

// dropSecond needs mu.
func (b *lightBot) dropSecond() {
	if b.second != nil {
		b.second.Close()
	}
	b.second, b.ticket = nil, nil
}

// openSecond gives up in silence, since the gateway calls off a move that does not come about.
func (b *lightBot) openSecond(url string, ticket []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), joinTimeout)
	defer cancel()
	second, err := b.dial(ctx, url)
	if err != nil {
		return
	}
	second.socket.spare.Store(true)
	_, err = b.exchange(second, &clientpb.ClientMessage{Hello: &clientpb.Hello{Protocol: wire.Protocol, Steerable: true, Ticket: ticket}})
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil || !slices.Equal(ticket, b.ticket) {
		second.Close()
		return
	}
	b.second = second
	b.send(&clientpb.ClientMessage{Copying: ticket})
	b.listen(second)
}
