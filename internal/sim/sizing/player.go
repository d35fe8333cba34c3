package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/ambit-net/ambit/internal/cmd/bench"
	"github.com/ambit-net/ambit/internal/cmd/bots"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

// player is a light bot of ambit bench on a simulated connection: it walks and acknowledges frames, and decodes none.
type player struct {
	arena  *arena
	walker *bench.Walker
	// second leads to the gateway that the player is being steered to, and ticket names that move.
	line, second *line
	ticket       []byte
	// id is zero until the spawn's reply, and number is that of the last command.
	id, number uint64
	viewing    bool
}

// line is one connection of a player's.
type line struct {
	player *player
	conn   *simcluster.Conn
	frames uint64
	// heard is set by the first message.
	heard bool
}

func (a *arena) join(number int, gateway *simcluster.Gateway) *player {
	p := &player{arena: a, walker: bench.NewWalker(a.workload, number)}
	p.line = p.dial(gateway, &clientpb.Hello{User: fmt.Sprint("bot", number), Role: clientpb.Role_ROLE_PLAYER})
	return p
}

func (p *player) dial(gateway *simcluster.Gateway, hello *clientpb.Hello) *line {
	l := &line{player: p}
	l.conn = gateway.Dial(l, simcluster.Link{})
	hello.Protocol, hello.Steerable = wire.Protocol, true
	l.send(&clientpb.ClientMessage{Hello: hello})
	return l
}

func (l *line) send(message *clientpb.ClientMessage) {
	message.Ack = l.frames
	encoded, _ := message.MarshalVT()
	l.conn.Send(encoded)
}

func (p *player) submit(command *clientpb.Command) {
	p.number++
	command.Number = p.number
	message := &clientpb.ClientMessage{Commands: []*clientpb.Command{command}}
	p.line.send(message)
	if p.second != nil && p.second.heard {
		p.second.send(message)
	}
}

func (p *player) step(dt float64) {
	if !p.viewing {
		return
	}
	p.walker.Step(dt)
	yaw := &clientpb.Write{Field: bots.YawField, Value: &clientpb.Write_Number{Number: p.walker.Yaw}}
	set := &clientpb.Set{At: clientpb.PointAt(p.walker.At), Grant: 1, Fields: []*clientpb.Write{yaw}}
	p.submit(&clientpb.Command{Id: p.id, Quiet: true, Op: &clientpb.Command_Set{Set: set}})
}

// Receive implements simcluster.Peer.
func (l *line) Receive(_ time.Time, encoded []byte) {
	p := l.player
	p.arena.counts.clientBytes += len(encoded)
	if l == p.second && !l.heard {
		p.line.send(&clientpb.ClientMessage{Copying: p.ticket})
	}
	l.heard = true
	if len(encoded) == 0 || encoded[0] != wire.ControlPrefix {
		l.frames++
		p.arena.counts.frames++
		return
	}
	message := &clientpb.ServerMessage{}
	if err := message.UnmarshalVT(encoded[1:]); err != nil {
		p.arena.fail(err)
	}
	if message.GetWelcome() != nil && p.id == 0 {
		p.submit(spawn(bench.PlayerType, p.walker.At))
	}
	for _, reply := range message.GetReplies() {
		p.takeReply(reply)
	}
	if l == p.line {
		p.followSteering(message)
	}
}

func (p *player) followSteering(message *clientpb.ServerMessage) {
	switch steer := message.GetSteer(); {
	case message.GetGoodbye().GetReason() == clientpb.Reason_REASON_STEERED && p.second != nil:
		p.line.conn.Close()
		p.line, p.second = p.second, nil
		p.arena.counts.steered++
	case steer != nil:
		if p.second != nil {
			p.second.conn.Close()
		}
		p.second, p.ticket = nil, steer.GetTicket()
		// A simulated gateway's URL is its index.
		if index, err := strconv.Atoi(steer.GetUrl()); err == nil {
			p.second = p.dial(p.arena.Gateways()[index], &clientpb.Hello{Ticket: p.ticket})
		}
	}
}

func (p *player) takeReply(reply *clientpb.Reply) {
	switch {
	case reply.GetFailure() != nil:
		p.arena.fail(fmt.Errorf("a player's command failed: %s", reply.GetFailure().GetMessage()))
	case p.id == 0:
		p.id = reply.GetId()
		p.submit(&clientpb.Command{Id: p.id, Op: &clientpb.Command_View{View: &clientpb.View{}}})
	case !p.viewing:
		p.viewing = true
		p.arena.viewing++
	}
}

// Lost implements simcluster.Peer.
func (l *line) Lost(_ time.Time, cause error) {
	if l == l.player.line {
		l.player.arena.fail(fmt.Errorf("a player lost its connection: %w", cause))
	}
}

func spawn(typ string, at [3]float64) *clientpb.Command {
	return &clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: typ, Map: bench.MapName, At: clientpb.PointAt(at)}}}
}
