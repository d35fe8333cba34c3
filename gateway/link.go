package gateway

import (
	"crypto/rand"
	"math"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws"

	"github.com/ambit-net/ambit/internal/gateway/webtransport"
	"github.com/ambit-net/ambit/internal/process/udp"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/datagram"
)

// link is the shell around one connection's datagram link. This file sends, and intake.go receives.
//
// Locks are taken in this order: the gateway's core, the link, and then the socket or the ports.
type link struct {
	connection *connection
	ports      *Ports
	transport  transport
	// A link has an id over UDP, and a ticket over WebTransport.
	id     uint32
	ticket string
	// distance is nil unless the gateway feigns delay or loss.
	distance *distance
	// These are as of the last flush, for the view. budget is zero while the WebSocket is the carrier.
	budget    atomic.Int64
	congested atomic.Bool

	mu sync.Mutex
	// core is nil once the connection has ended.
	core *datagram.Link
	// local is the address that the client last wrote to, and session is its WebTransport session.
	local   netip.Addr
	session *webtransport.Session
	// outbox takes the datagrams of the flush that is under way.
	outbox *outbox
	// listed means that the link is in a batch, and socketUsed that the socket needs a flush.
	listed, socketUsed bool
	// blocked means that the last flush held bytes back. gathered counts what has been sent since that began.
	blocked               bool
	gathered, maxGathered int
	timer                 *time.Timer
	wakeAt                time.Time
	// finishBy is zero until the connection is closing. It is then when the link gives up on its last messages.
	finishBy time.Time
	// counted is how much of the core's figures the gateway's totals hold.
	counted datagram.Stats
	inflow
}

// offerLink gives the connection a link, if the client wants one and the gateway serves its kind.
// The core is locked, and stays so until the connection has its session.
func (c *connection) offerLink(now time.Time, kind clientpb.Datagrams, maxQueued int) {
	g := c.gateway
	if kind == clientpb.Datagrams_DATAGRAMS_UNSPECIFIED || c.local {
		return
	}
	l := &link{connection: c, ports: g.config.Ports, maxGathered: maxQueued}
	l.released.L, l.pace = &l.mu, c.pace.twin()
	l.distance = newDistance(g.config, c.gone)
	l.mu.Lock()
	defer l.mu.Unlock()
	offer := l.ports.offer(l, kind)
	if offer == nil {
		return
	}
	var secret [16]byte
	_, _ = rand.Read(secret[:])
	// The core's own bound would cut off a good client for one long message, so send keeps the bound.
	core, err := datagram.NewGateway(now, datagram.Config{Carriers: l, MaxMessage: c.maxMessage, MaxQueued: math.MaxInt}, offer, secret)
	if err != nil {
		l.ports.withdraw(l)
		return
	}
	l.core, l.timer = core, time.AfterFunc(math.MaxInt64, l.flushAlone)
	c.reader.maxBytes = max(c.maxMessage, datagram.MaxSocketBytes)
	c.link = l
	g.core.writeLater(c.socket)
}

// send is socket.queue for a link. Like the socket, a link takes one burst of any size, and bounds what gathers behind.
func (l *link) send(message []byte) (first, overflow bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.core == nil || l.connection.socket.closing.Load() {
		return false, false
	}
	if l.blocked {
		if min(l.gathered, l.core.Waiting()) > l.maxGathered {
			return false, true
		}
		l.gathered += len(message)
	}
	err := l.core.Send(message)
	first, l.listed = !l.listed, true
	return first, err != nil
}

// flush sends what is due, and leaves UDP's datagrams in the outbox.
func (l *link) flush(now time.Time, out *outbox) {
	l.mu.Lock()
	if l.core == nil {
		l.mu.Unlock()
		return
	}
	l.outbox, l.listed = out, false
	l.wake(now, l.core.Flush(now))
	l.noteRoom()
	socketUsed := l.socketUsed
	l.outbox, l.socketUsed = nil, false
	l.mu.Unlock()
	if socketUsed {
		l.connection.socket.flush()
	}
	out.writeIfFull()
}

func (l *link) flushAlone() {
	out := outboxes.Get().(*outbox)
	l.flush(time.Now(), out)
	out.finish()
}

func (l *link) wake(now, at time.Time) {
	// A timer that is due may have fired already.
	if !at.IsZero() && (!at.Equal(l.wakeAt) || !at.After(now)) {
		l.wakeAt = at
		l.timer.Reset(at.Sub(now))
	}
}

// noteRoom works out how much more the view may send.
func (l *link) noteRoom() {
	waiting, budget := l.core.Waiting(), 0
	l.blocked = waiting > 0
	if !l.blocked {
		l.gathered = 0
	}
	if l.core.OnDatagrams() {
		// An eighth is left for headers and repairs.
		budget = max(1, l.core.Budget()/8*7)
		if !l.connection.socket.dispensable.Load() {
			l.connection.socket.dispensable.Store(true)
		}
	}
	l.budget.Store(int64(budget))
	// A skipped frame is made up for with dearer states, so a short queue is the better choice.
	l.congested.Store(waiting > datagram.MaxBytes)
}

func (l *link) onDatagrams() bool { return l.budget.Load() != 0 }

// finish puts all that the client may lack on the socket, which must then be finished and flushed, as must the link.
func (l *link) finish() {
	out := outboxes.Get().(*outbox)
	l.mu.Lock()
	if l.core != nil {
		now := time.Now()
		l.outbox, l.finishBy = out, now.Add(closeGrace)
		l.core.Finish(now)
		l.outbox = nil
	}
	l.mu.Unlock()
	out.finish()
}

// close ends the link without a word.
func (l *link) close() {
	l.count()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ports.withdraw(l)
	l.timer.Stop()
	l.core = nil
	if l.session != nil {
		l.session.Close()
	}
}

// SendSocket implements datagram.Carriers.
func (l *link) SendSocket(message []byte) {
	_, overflow := l.connection.socket.queue(ws.OpBinary, message)
	l.socketUsed = true
	if overflow {
		l.connection.cutOffBacklog()
	}
}

// SendDatagram implements datagram.Carriers.
func (l *link) SendDatagram(to netip.AddrPort, data []byte) {
	d, session := udp.Datagram{Data: data, Peer: udp.Peer{Remote: to, Local: l.local}}, l.session
	switch {
	case l.distance != nil:
		l.distance.carry(outward, d, func(d udp.Datagram) { l.sendAlone(session, d) })
	case l.transport == overUDP:
		l.outbox.add(l.ports, d)
	default:
		l.sendAlone(session, d)
	}
}

func (l *link) sendAlone(session *webtransport.Session, d udp.Datagram) {
	refused := false
	if l.transport == overUDP {
		refused = l.ports.udp.Write([]udp.Datagram{d}) > 0
	} else if session != nil {
		refused = !session.Send(d.Data)
	}
	if refused {
		l.ports.drop(dropUnsent)
	}
}

// outbox gathers the datagrams of many links for one system call.
type outbox struct {
	ports     *Ports
	datagrams []udp.Datagram
	bytes     []byte
}

var outboxes = sync.Pool{New: func() any { return new(outbox) }}

func (o *outbox) add(ports *Ports, d udp.Datagram) {
	start := len(o.bytes)
	o.bytes = append(o.bytes, d.Data...)
	d.Data = o.bytes[start:]
	o.ports, o.datagrams = ports, append(o.datagrams, d)
}

func (o *outbox) writeIfFull() {
	if len(o.datagrams) >= udp.Batch {
		o.write()
	}
}

func (o *outbox) write() {
	if len(o.datagrams) == 0 {
		return
	}
	if refused := o.ports.udp.Write(o.datagrams); refused > 0 {
		o.ports.dropped[dropUnsent].Add(uint64(refused))
	}
	o.datagrams, o.bytes = o.datagrams[:0], o.bytes[:0]
}

// finish writes what is left, and gives up the outbox.
func (o *outbox) finish() {
	o.write()
	o.ports = nil
	outboxes.Put(o)
}
