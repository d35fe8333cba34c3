package view

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

const (
	// silenceLimit is how long a client may send nothing. One that is alive acknowledges frames.
	silenceLimit = 20 * time.Second
	// heartbeatEvery is how long a client goes without any message. SDKs leave a gateway that is silent for 5 s.
	heartbeatEvery = time.Second
	// pieceBytes is what a link of 2 KB/s carries within those 5 s.
	pieceBytes = 8 << 10
	// stalledAfter is how long the cluster is out of reach before clients are told.
	stalledAfter = time.Second
	// settledAfter is how long the cluster is within reach before a gateway takes over the clients of
	// stalled ones. When NATS comes back for all, they have that long to find it, and nobody moves.
	settledAfter = 3 * time.Second
	// longPause is nearly as long as a client waits for an answer to its first dial, and backlogLasts is how long
	// a gateway that has stood still for longer may go on reading what was sent meanwhile.
	longPause    = 1500 * time.Millisecond
	backlogLasts = 500 * time.Millisecond
	stalledText  = "the gateway cannot reach the rest of its cluster"
)

// link is the part of a session that tells a slow connection from a dead one, at both its ends.
type link struct {
	// revision is that of the Hello.
	revision         uint32
	heardAt, spokeAt time.Time
	flow             flow
	// toldStalled is what the client last heard of the gateway's state.
	toldStalled bool
}

// transmit sends a long message in pieces. A browser shows its page whole messages only, so one that
// took long to arrive would look like silence.
func (g *Gateway) transmit(s *Session, message []byte) {
	s.spokeAt = g.now
	if len(message) <= pieceBytes || s.revision < wire.RevisionLinks {
		g.stats.Bytes += uint64(len(message))
		s.conn.Send(message)
		return
	}
	for len(message) > 0 {
		size := min(len(message), pieceBytes)
		piece := &clientpb.Piece{Data: message[:size], Last: size == len(message)}
		g.frames.piece = appendMessage(append(g.frames.piece[:0], wire.ControlPrefix), &clientpb.ServerMessage{Piece: piece})
		g.stats.Bytes += uint64(len(g.frames.piece))
		s.conn.Send(g.frames.piece)
		message = message[size:]
	}
}

// hear takes what a message says about the link.
func (s *Session) hear(now time.Time, message *clientpb.ClientMessage) {
	s.heardAt = now
	if ack := message.GetAck(); ack > s.framesAcked {
		s.flow.acknowledged(now, int(ack-s.framesAcked))
		s.framesAcked = ack
	}
	if message.GetReceiving() {
		s.Progress(now)
	}
}

// Progress says that a long message is on its way to or from the client, and holds up its acknowledgements.
func (s *Session) Progress(now time.Time) { s.heardAt, s.behindSince = now, time.Time{} }

func (g *Gateway) stalled() bool { return !g.reachable && g.now.Sub(g.reachChangedAt) >= stalledAfter }

// turnsAway reports whether a client is better off trying another gateway than waiting for this one.
func (g *Gateway) turnsAway(hello *clientpb.Hello) bool {
	if hello.GetStandby() {
		return !g.reachable || g.now.Sub(g.reachChangedAt) < settledAfter
	}
	// A first login that has waited may have been abandoned, and would replace the try that its client made next.
	mayBeAbandoned := hello.GetLogin() == 0 && (g.wakes() || g.now.Sub(g.wokeAt) < backlogLasts)
	return hello.GetRevision() >= wire.RevisionLinks && (g.stalled() || mayBeAbandoned)
}

// wakes reports whether the gateway has stood still for a long pause since it last looked at its links.
func (g *Gateway) wakes() bool { return !g.watchedAt.IsZero() && g.now.Sub(g.watchedAt) > longPause }

func turnAway(conn Conn) {
	conn.Send(Control(&clientpb.ServerMessage{
		Stalled: new(true), Goodbye: &clientpb.Goodbye{Reason: clientpb.Reason_REASON_LOST, Message: stalledText},
	}))
	conn.Close()
}

// watchLinks ends the links that are dead, and keeps the clients of the others informed.
func (g *Gateway) watchLinks() {
	// While the gateway itself stood still, it could hear nobody.
	if pause := g.now.Sub(g.watchedAt); pause > heartbeatEvery {
		for _, s := range g.sessions {
			s.Progress(g.now)
		}
	}
	if g.wakes() {
		g.wokeAt = g.now
	}
	g.watchedAt = g.now
	for _, s := range g.sessions {
		switch {
		case s.welcomed && g.now.Sub(s.heardAt) > silenceLimit:
			g.dismiss(s, clientpb.Reason_REASON_LOST, "the client has been silent for too long")
		case !s.behindSince.IsZero() && g.now.Sub(s.behindSince) > silenceLimit:
			g.dismissSlow(s, "it has stopped reading its frames")
		case s.revision >= wire.RevisionLinks:
			g.inform(s)
		}
	}
}

func (g *Gateway) inform(s *Session) {
	switch stalled := g.stalled(); {
	case stalled != s.toldStalled:
		s.toldStalled, s.outgoing().Stalled = stalled, new(stalled)
		if !s.welcomed {
			g.dismiss(s, clientpb.Reason_REASON_LOST, stalledText)
		}
	case g.now.Sub(s.spokeAt) >= heartbeatEvery && !s.conn.Congested():
		g.transmit(s, []byte{wire.ControlPrefix})
	}
}
