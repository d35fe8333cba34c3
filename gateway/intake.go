package gateway

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/webtransport"
	"github.com/ambit-net/ambit/internal/process/udp"
	"github.com/ambit-net/ambit/internal/process/wait"
	"github.com/ambit-net/ambit/internal/proto/datagram"
)

// silenceWithoutSocket ends a connection whose WebSocket has broken. A client that is there probes much sooner.
const silenceWithoutSocket = 5 * time.Second

// inflow is the part of a link that receives. The link's lock guards all but pace.
//
// A client's messages come by two carriers, and must reach the view in order. So a goroutine claims the link before
// it takes messages, and keeps the claim until none is left.
type inflow struct {
	claimed  bool
	released sync.Cond
	// pace belongs to whoever has the claim.
	pace pacer
	// heardAt is the time of the last good datagram. heard counts those since secondBegan.
	heardAt, secondBegan time.Time
	heard                int
	// progressAt is when the view last heard that a long message is arriving.
	progressAt time.Time
}

// intake is one run of datagrams on their way to the view, for which the core is locked once.
type intake struct {
	now time.Time
	// touched holds the links that took a datagram, and claimed those of them that the intake has claimed.
	touched, claimed []*link
	message          []byte
	quiet            quietDecoder
}

var intakes = sync.Pool{New: func() any { return new(intake) }}

func beginIntake() *intake {
	in := intakes.Get().(*intake)
	in.now = time.Now()
	return in
}

func (in *intake) add(l *link, d udp.Datagram) {
	if l.distance == nil {
		in.accept(l, d)
		return
	}
	l.distance.carry(inward, d, func(d udp.Datagram) {
		late := beginIntake()
		late.accept(l, d)
		late.finish()
	})
}

func (in *intake) accept(l *link, d udp.Datagram) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if in.now.Sub(l.secondBegan) >= time.Second {
		l.secondBegan, l.heard = in.now, 0
	}
	if l.core == nil {
		l.ports.drop(dropUnknown)
		return
	}
	if l.heard >= l.pace.burst() {
		l.ports.drop(dropFlood)
		return
	}
	if err := l.core.ReceiveDatagram(in.now, d.Peer.Remote, d.Data); err != nil {
		l.ports.drop(dropCauseOf(err))
		return
	}
	l.local, l.heardAt = d.Peer.Local, in.now
	l.heard++
	in.touched = append(in.touched, l)
	if !l.claimed {
		l.claimed, in.claimed = true, append(in.claimed, l)
	}
}

// finish hands the view what has arrived, sends what the links then owe, and gives up the intake. It never waits for a client.
func (in *intake) finish() {
	for rest := in.claimed; len(rest) > 0; {
		core := rest[0].connection.gateway.core
		now := core.lock()
		// Two gateways share the ports for the length of a reload.
		for len(rest) > 0 && rest[0].connection.gateway.core == core {
			in.handleQuiet(now, rest[0])
			rest = rest[1:]
		}
		core.unlock(now)
	}
	out, now := outboxes.Get().(*outbox), time.Now()
	for _, l := range in.touched {
		l.flush(now, out)
	}
	out.finish()
	clear(in.touched)
	clear(in.claimed)
	in.touched, in.claimed = in.touched[:0], in.claimed[:0]
	intakes.Put(in)
}

// handleQuiet handles a claimed link's messages, with the core locked, while they are short, quiet and within the
// client's rate. Anything else may have to wait, so it goes to a goroutine, and the claim goes with it.
func (in *intake) handleQuiet(now time.Time, l *link) {
	c := l.connection
	for handled := 0; ; {
		next := l.next(now, in.message[:0])
		if next.progress {
			c.session.Progress(now)
		}
		if next.ended() {
			return
		}
		if next.err == nil && len(next.message) <= pollBytes && handled < commandsPerLock {
			in.message = next.message
			message := in.quiet.decode(next.message)
			if units := max(1, len(message.GetCommands())); message != nil && l.pace.tryCharge(now, units) {
				c.gateway.core.view.Handle(now, c.session, message)
				handled += units
				continue
			}
		}
		in.message = nil
		go l.handleFrom(next)
		return
	}
}

// arrival is the next thing in a link's stream: a message, an error, or else the end for now.
type arrival struct {
	message []byte
	ok      bool
	err     error
	// progress means that the view should hear that a long message is arriving.
	progress bool
}

func (a arrival) ended() bool { return !a.ok && a.err == nil }

// next appends the next message to room. If there is none, it releases the caller's claim.
func (l *link) next(now time.Time, room []byte) (next arrival) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.core != nil && !l.connection.socket.closing.Load() {
		next.message, next.ok, next.err = l.core.Next()
		next.message = append(room, next.message...)
		next.progress = next.ended() && l.core.Receiving() && now.Sub(l.progressAt) >= time.Second
	}
	if next.progress {
		l.progressAt = now
	}
	if next.ended() {
		l.claimed = false
		l.released.Broadcast()
	}
	return next
}

// handleFrom handles a claimed link's messages as the WebSocket's reader would, and may wait as that does.
func (l *link) handleFrom(next arrival) {
	c := l.connection
	for ; !next.ended(); next = l.next(time.Now(), nil) {
		if next.err != nil {
			c.refuseStream(next.err)
			// The view may have ended the session already, and then closes nothing.
			c.socket.finish(nil, false)
			continue
		}
		l.pace.charge(1 + len(next.message)/bytesPerUnit)
		c.receiveMessage(next.message, &l.pace)
	}
	if next.progress {
		c.showProgress()
	}
	l.flushAlone()
}

// handleAll returns once every whole message that has arrived has been handled.
func (l *link) handleAll() {
	l.mu.Lock()
	for l.claimed {
		l.released.Wait()
	}
	l.claimed = true
	l.mu.Unlock()
	l.handleFrom(l.next(time.Now(), nil))
}

// receiveSocket takes a message from the WebSocket, and reports whether it is a plain one, which the caller must handle.
func (l *link) receiveSocket(message []byte) (plain bool) {
	l.mu.Lock()
	plain, err := l.core.ReceiveSocket(time.Now(), message)
	l.mu.Unlock()
	if err == nil && plain && len(message) > l.connection.maxMessage {
		err = datagram.ErrTooLarge
	}
	if err != nil {
		l.connection.refuseStream(err)
		return false
	}
	if !plain {
		l.handleAll()
	}
	return plain
}

func (c *connection) refuseStream(err error) {
	if errors.Is(err, datagram.ErrTooLarge) {
		c.refuse(causeTooLarge, c.tooLarge())
	} else {
		c.refuse(causeMalformed, fmt.Sprintf("the message is malformed: %v", err))
	}
}

// outlastSocket is for the end of the WebSocket. If that has broken, as it does when the client's address changes,
// outlastSocket returns only once datagrams are of no more use either.
func (l *link) outlastSocket() {
	const lookEvery = 50 * time.Millisecond
	c := l.connection
	for c.socket.broken.Load() && l.carriesOn() {
		if !wait.For(c.gateway.ctx, lookEvery) {
			return
		}
	}
	l.handleAll()
}

// carriesOn reports whether the client's datagrams still come or, once the connection is closing, whether the client
// may still lack its goodbye.
func (l *link) carriesOn() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.connection.socket.closing.Load() {
		return time.Now().Before(l.finishBy) && !l.core.Done()
	}
	return time.Since(l.heardAt) < silenceWithoutSocket
}

// serveWebTransport reads a session until it ends. A client's new session replaces its old one.
func (l *link) serveWebTransport(session *webtransport.Session) {
	l.mu.Lock()
	old, ended := l.session, l.core == nil
	l.session = session
	l.mu.Unlock()
	if old != nil {
		old.Close()
	}
	for !ended {
		data, err := session.Receive()
		if err != nil {
			return
		}
		in := beginIntake()
		in.add(l, udp.Datagram{Data: data})
		in.finish()
	}
}
