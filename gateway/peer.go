package gateway

import (
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws"

	"github.com/ambit-net/ambit/internal/gateway/downlink"
	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// commandsPerTurn bounds how long one client holds the core.
const commandsPerTurn = 256

// peer is one client's connection, from its upgrade on. It is the view's Conn.
type peer struct {
	gateway *Gateway
	socket  *socket
	// local means that the client is in this process.
	local bool
	// sheddable means that the client has logged in, and may be sent away to save memory.
	sheddable atomic.Bool
	// gone closes when the connection has ended and the view knows.
	gone chan struct{}
	// session is set by the reader during a turn. Others read it only during one.
	session *view.Session
	// lease is set for a player, and may be read at any time.
	lease atomic.Pointer[nodepb.Session]

	// The rest belongs to the reader, or to the gatherer while the peer rests.
	frames frameReader
	pace   pacer
	rhythm rhythm
	// progressAt is when the view last heard that a long message is arriving.
	progressAt time.Time
	// leaveLobby ends the limits on a connection that has not logged in.
	leaveLobby func()
}

// serve reads the connection until it rests or ends. early is what has been read already.
func (p *peer) serve(early []byte) {
	if p.take(early) && p.socket.read(p.take, p.rests) {
		p.gateway.gatherers.add(p)
		return
	}
	if p.session != nil {
		core := p.gateway.core
		now := core.enter()
		core.view.Disconnect(now, p.session)
		core.leave(now)
		p.gateway.admitted.Add(-1)
	}
	p.socket.linger()
	p.leaveLobby()
	p.gateway.forget(p)
	close(p.gone)
}

// take handles bytes from the client, and reports whether to read on.
func (p *peer) take(data []byte) bool {
	p.pace.charge(len(data) / bytesPerUnit)
	for len(data) > 0 && !p.socket.closing.Load() {
		op, payload, rest, err := p.frames.next(data)
		data = rest
		switch {
		case errors.Is(err, errTooLarge):
			p.refuse(causeTooLarge, p.tooLarge())
		case err != nil:
			p.refuse(causeMalformed, err.Error())
		case op == ws.OpBinary:
			p.receive(payload)
		case op == ws.OpPing:
			p.socket.queue(ws.OpPong, payload)
			p.socket.flush()
		case op == ws.OpClose:
			p.socket.finish(nil, false)
			p.socket.flush()
		}
		p.pace.charge(1)
	}
	if p.session != nil && !p.frames.between() {
		p.reportProgress()
	}
	return !p.socket.closing.Load()
}

// reportProgress keeps a client whose message takes long to arrive from counting as silent.
func (p *peer) reportProgress() {
	if time.Since(p.progressAt) < time.Second {
		return
	}
	core := p.gateway.core
	p.progressAt = core.enter()
	p.session.Progress(p.progressAt)
	core.leave(p.progressAt)
}

func (p *peer) tooLarge() string {
	if p.session == nil {
		return fmt.Sprintf("the message is too large: a Hello may have %d bytes", p.frames.maxBytes)
	}
	return fmt.Sprintf("the message is too large: limits.message_bytes is %d; send less at a time", p.frames.maxBytes)
}

func (p *peer) receive(payload []byte) {
	message := new(clientpb.ClientMessage)
	if err := message.UnmarshalVT(payload); err != nil {
		p.refuse(causeMalformed, fmt.Sprintf("the message is malformed: it is not a ClientMessage (%v)", err))
		return
	}
	switch {
	case p.session == nil && (message.Hello == nil || len(message.Commands) > 0):
		p.refuse(causeMalformed, "the first message must hold a Hello and nothing else")
	case p.session == nil:
		p.login(message.Hello)
	case message.Hello != nil:
		p.refuse(causeMalformed, "only the first message may hold a Hello; renew a token with the Renew command")
	default:
		for len(message.Commands) > commandsPerTurn && !p.socket.closing.Load() {
			p.handle(&clientpb.ClientMessage{Commands: message.Commands[:commandsPerTurn:commandsPerTurn]})
			message.Commands = message.Commands[commandsPerTurn:]
		}
		p.handle(message)
	}
}

func (p *peer) handle(message *clientpb.ClientMessage) {
	for _, command := range message.Commands {
		if renew := command.GetRenew(); renew != nil {
			p.prepareRenewal(renew.Token)
		}
	}
	p.rhythm.note(message.Commands)
	// The first command is paid for by its frame.
	extra := max(len(message.Commands)-1, 0)
	core := p.gateway.core
	now := core.enter()
	core.view.Handle(now, p.session, message)
	core.leave(now)
	p.pace.charge(extra)
}

func (p *peer) refuse(why cause, message string) {
	p.gateway.metrics.refused(why)
	p.gateway.config.Log.Debug("refused a client", "cause", why.name, "message", message, "from", p.socket.conn.RemoteAddr())
	p.dismiss(why.reason, message)
}

// dismiss says goodbye. Any goroutine may call it.
func (p *peer) dismiss(reason clientpb.Reason, message string) {
	core := p.gateway.core
	now := core.enter()
	defer core.leave(now)
	if p.session != nil {
		core.view.Dismiss(now, p.session, reason, message)
		return
	}
	p.socket.finish(goodbye(reason, message), false)
	core.writeLater(p.socket)
}

func goodbye(reason clientpb.Reason, message string) []byte {
	return downlink.Control(&clientpb.ServerMessage{Goodbye: &clientpb.Goodbye{Reason: reason, Message: message}})
}

// Send implements view.Conn.
func (p *peer) Send(message []byte) {
	first, overflow := p.socket.queue(ws.OpBinary, message)
	if overflow {
		p.gateway.metrics.refused(causeBacklog)
		p.socket.finish(goodbye(causeBacklog.reason, "the client does not read what it is sent"), true)
	}
	if first || overflow {
		p.gateway.core.writeLater(p.socket)
	}
}

// Congested implements view.Conn.
func (p *peer) Congested() bool { return p.socket.full() }

// Close implements view.Conn.
func (p *peer) Close() {
	p.socket.finish(nil, false)
	p.gateway.core.writeLater(p.socket)
}

// adopt starts to serve an upgraded connection, on a fresh goroutine that holds nothing of net/http's.
func (g *Gateway) adopt(conn net.Conn, early []byte) {
	limits := &g.config.World.Limits
	_, local := conn.(localConn)
	p := &peer{
		gateway: g, local: local, gone: make(chan struct{}),
		socket: newSocket(delayed(conn, g.config.Delay, g.config.Jitter), limits.QueuedClientBytes),
		frames: frameReader{maxBytes: maxHelloBytes},
		pace:   newPacer(limits.CommandsPerSecond),
	}
	deadline := time.AfterFunc(limits.AuthenticateTimeout, p.timeOut)
	p.leaveLobby = func() {
		deadline.Stop()
		// One that has lost its place is being closed by the lobby.
		if g.lobby.leave(conn) {
			p.socket.own()
		}
	}
	g.mu.Lock()
	open := g.peers != nil
	if open {
		g.peers[p] = struct{}{}
	}
	g.mu.Unlock()
	if !open {
		p.leaveLobby()
		p.socket.cut()
		return
	}
	go p.serve(early)
}

func (g *Gateway) forget(p *peer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.peers, p)
}
