package replica

import (
	"bytes"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

// A gateway may pass the client to another, and the user should not notice. So the client opens a second connection,
// and keeps what arrives there while the first goes on. Once the first has ended, the kept messages are applied as in a
// resumption, which is then all but over.

// maxKeptBytes bounds the messages of a second connection.
const maxKeptBytes = 64 << 20

// second is the connection to the gateway that is to take the client over.
type second struct {
	url    string
	ticket []byte
	// dialled is set once the shell has been told to open it.
	dialled bool
	kept    [][]byte
	bytes   int
	// lost is why nothing more will arrive, or nil.
	lost          error
	frames, acked uint64
	// copying is set once the first connection has been told that commands go both ways. copies are those yet to be sent.
	copying bool
	copies  [][]byte
}

func (r *Replica) steer(steer *clientpb.Steer) {
	r.conn.second = nil
	losesTLS := isSecure(r.conn.url) && !isSecure(steer.Url)
	if steer.Url != "" && r.resume == nil && !losesTLS {
		r.conn.second = &second{url: steer.Url, ticket: steer.Ticket}
	}
}

func isSecure(url string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(url), ":")
	return scheme == "wss" || scheme == "https"
}

// SecondLinked reports whether the socket of the last NextSecond is still wanted as such.
func (r *Replica) SecondLinked() bool {
	return r.conn != nil && r.conn.second != nil && r.conn.second.dialled
}

// NextSecond returns a URL and a first message if the shell should open a socket to the client's next gateway now.
func (r *Replica) NextSecond() (url string, hello []byte, due bool) {
	if r.conn == nil || r.conn.second == nil || r.conn.second.dialled {
		return "", nil, false
	}
	s := r.conn.second
	s.dialled = true
	return s.url, encode(&clientpb.ClientMessage{Hello: &clientpb.Hello{
		Protocol: wire.Protocol, Revision: wire.Revision, Steerable: true, Ticket: s.ticket,
	}}), true
}

func encode(m *clientpb.ClientMessage) []byte {
	// The generated encoder cannot fail on a message that it sizes itself.
	encoded, _ := m.MarshalVT()
	return encoded
}

// ReceiveSecond takes one message of the second socket, and keeps a copy.
func (r *Replica) ReceiveSecond(message []byte) {
	if !r.SecondLinked() {
		return
	}
	s := r.conn.second
	s.kept, s.bytes = append(s.kept, bytes.Clone(message)), s.bytes+len(message)
	if len(message) > 0 && message[0] != wire.ControlPrefix {
		s.frames++
	}
	if s.bytes > maxKeptBytes {
		r.conn.second = nil
	}
}

// SecondLost takes the news that the second socket has died, or could not be opened.
func (r *Replica) SecondLost(cause error) {
	if r.SecondLinked() {
		r.conn.second.lost = cause
	}
}

// OutgoingSecond returns the next message for the second socket, or nil. Call it after Outgoing.
func (r *Replica) OutgoingSecond() []byte {
	if !r.SecondLinked() {
		return nil
	}
	switch s := r.conn.second; {
	case s.lost != nil:
		s.copies = nil
	case len(s.copies) > 0:
		message := s.copies[0]
		s.copies = s.copies[1:]
		return message
	case s.frames > s.acked:
		s.acked = s.frames
		return encode(&clientpb.ClientMessage{Ack: s.frames})
	}
	return nil
}

// copyFrom has the second connection carry the commands of a message too, from when it has been answered.
func (s *second) copyFrom(m *clientpb.ClientMessage) {
	if len(s.kept) == 0 {
		return
	}
	if !s.copying {
		s.copying, m.Copying = true, s.ticket
	}
	if len(m.Commands) > 0 {
		s.copies = append(s.copies, encode(&clientpb.ClientMessage{Commands: m.Commands}))
	}
}

// changeOver makes the second connection the client's own. It reports false if there is none to go to.
func (r *Replica) changeOver(now time.Time) bool {
	old, s := r.conn, r.conn.second
	if s == nil || !s.copying {
		return false
	}
	r.conn = &connection{
		url: s.url, sent: old.sent, inFlight: old.inFlight, inFlightBytes: old.inFlightBytes, inFlightWeight: old.inFlightWeight,
		replay: s,
	}
	r.resume, r.changedOver = newResumption(), true
	r.resume.steered = true
	// This is the Welcome. Without it the client would count as offline while the old connection's last callbacks run.
	r.Replay(now)
	return true
}

// ChangedOver reports, once, that the second socket has become the client's own. Ask after each Receive. The shell then
// closes the first socket, and calls Replay until that reports false, before it next calls Receive.
func (r *Replica) ChangedOver() bool {
	changed := r.changedOver
	r.changedOver = false
	return changed
}

// Replay is Receive for the next message that was kept, and reports whether there was anything to do.
func (r *Replica) Replay(now time.Time) bool {
	if r.conn == nil || r.conn.replay == nil {
		return false
	}
	s := r.conn.replay
	if len(s.kept) > 0 {
		message := s.kept[0]
		s.kept = s.kept[1:]
		r.Receive(now, message)
		return true
	}
	r.conn.replay = nil
	if s.lost != nil {
		r.Lost(now, s.lost)
	}
	return true
}

// arriving reports whether the client has changed over to another gateway, and its replica is not current there yet.
func (r *Replica) arriving() bool { return r.resume != nil && r.resume.steered }
