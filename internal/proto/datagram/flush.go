package datagram

import (
	"net/netip"
	"sync"
	"time"
)

// copyDelay is how long a segment's copy waits for a datagram that is sent anyway. Losses come in bursts, so a copy
// that followed at once would often be lost too.
const copyDelay = 15 * time.Millisecond

// writer is the packet that is being filled.
type writer struct {
	// room is nil outside Flush and Finish.
	room *[MaxBytes]byte
	// size is zero while no packet is open. It counts what comes before the packet too.
	size        int
	hasSegments bool
}

// rooms lends a packet's memory to a link while it sends. A room for each of thousands of links would be out of the
// processor's caches whenever it was needed.
var rooms = sync.Pool{New: func() any { return new([MaxBytes]byte) }}

func (w *writer) borrowRoom() { w.room = rooms.Get().(*[MaxBytes]byte) }

func (w *writer) returnRoom() {
	rooms.Put(w.room)
	w.room = nil
}

// Flush sends all that is due. It returns when Flush must next be called if nothing else happens, or zero.
func (l *Link) Flush(now time.Time) (wakeAt time.Time) {
	if l.offer == nil || l.Done() {
		return time.Time{}
	}
	l.writer.borrowRoom()
	defer l.writer.returnRoom()
	at := now.Sub(l.began)
	l.choosePath(at)
	var wake deadline
	if l.address.owed && !l.exhausted() {
		l.sendToken(at)
	}
	if l.addressed() && !l.exhausted() {
		wake = l.flushDatagrams(at)
	}
	wake.include(l.flushSocket(at))
	if !wake.set {
		return time.Time{}
	}
	return l.began.Add(wake.at)
}

// Finish sends all that is unacknowledged on the socket, which the caller then closes. That socket may be dead, as after
// a change of address. So the link goes on by datagrams until it is Done, if the caller goes on calling Flush.
func (l *Link) Finish(now time.Time) {
	if l.out.started && !l.path.isFinished {
		l.Flush(now)
		l.writer.borrowRoom()
		defer l.writer.returnRoom()
		for l.out.uncut() > 0 {
			l.out.cutSegment(l.maxSegment())
		}
		for i := range l.out.segments {
			if l.path.onDatagrams || l.out.segments[i].due {
				l.sendPacket(appendSegment(l.socketHeader(), l.out.segment(i)))
			}
		}
	}
	l.path.isFinished = true
}

// Done reports whether Finish has been called, and the other end has acknowledged everything. The link then sends no more.
func (l *Link) Done() bool { return l.path.isFinished && len(l.out.segments) == 0 }

func (l *Link) maxSegment() int { return l.envelope.maxBytes - overhead }

// hasSegment reports whether the segment window holds a segment at that index, and cuts the segment if it is the next.
func (l *Link) hasSegment(i int) bool {
	if i >= segmentWindow {
		return false
	}
	if i == len(l.out.segments) && l.out.uncut() > 0 {
		l.out.cutSegment(l.maxSegment())
	}
	return i < len(l.out.segments)
}

func (l *Link) flushDatagrams(at time.Duration) (wake deadline) {
	probe := l.probeBy()
	probing := probe.due(at)
	if l.path.onDatagrams {
		if probing {
			l.repeatOldest(at)
		}
		for i := 0; l.windowHasRoom() && l.hasSegment(i); i++ {
			if l.out.segments[i].due {
				l.writeSegment(at, i)
			}
		}
		wake = l.writeCopies(at)
	}
	if probing {
		l.path.probed, l.path.probedAt = true, at
	}
	if probing || l.writer.size > 0 || l.arrivals.reportBy.due(at) {
		l.openDatagram(at)
		l.closeDatagram(at, probing)
	}
	wake.include(l.arrivals.reportBy)
	wake.include(l.probeBy())
	wake.include(l.giveUpBy())
	return wake
}

// repeatOldest adds a segment to the first probe of a wait, which spares a lost last datagram one round trip.
func (l *Link) repeatOldest(at time.Duration) {
	since, waiting := l.flight.awaitedSince()
	if !waiting || l.path.probedAt > since {
		return
	}
	for i := range min(len(l.out.segments), segmentWindow) {
		if !l.out.segments[i].arrived {
			l.writeSegment(at, i)
			return
		}
	}
}

func (l *Link) windowHasRoom() bool { return l.flight.bytes+l.writer.size < l.flight.window }

// writeCopies sends segments a second time, and returns when the next copy is due. Copies get only the part of the
// congestion window that is left over, so they never add to congestion.
func (l *Link) writeCopies(at time.Duration) (wake deadline) {
	for i := range l.out.segments {
		switch s := &l.out.segments[i]; {
		case !s.wantsCopy:
		case at < s.sentAt+copyDelay && (s.sentAt == at || l.writer.size == 0 || !l.fits(s.size)):
			wake.advance(s.sentAt + copyDelay)
		case l.windowHasRoom():
			l.writeSegment(at, i)
		default:
			s.wantsCopy = false
		}
	}
	return wake
}

func (l *Link) fits(size int) bool {
	return l.writer.size+maxSegmentHeader+size+l.envelope.tail <= l.envelope.maxBytes
}

func (l *Link) writeSegment(at time.Duration, i int) {
	w, s := &l.writer, &l.out.segments[i]
	if !l.fits(s.size) {
		l.closeDatagram(at, false)
	}
	l.openDatagram(at)
	w.size, w.hasSegments = len(appendSegment(w.room[:w.size], l.out.segment(i))), true
	s.wantsCopy = s.due && at < l.flight.lossyUntil
	s.due, s.sentAt = false, at
	s.earlier, s.datagram = s.datagram, l.flight.last+1
}

func (l *Link) openDatagram(at time.Duration) {
	if w := &l.writer; w.size == 0 {
		w.size = len(appendHeader(w.room[:l.envelope.headOut], l.in.next, l.arrivals.report(at)))
	}
}

func (l *Link) closeDatagram(at time.Duration, probing bool) {
	w := &l.writer
	// An end that is using up either window cannot wait for a report that comes at leisure.
	pressed := l.flight.bytes+w.size > l.flight.window/2 || len(l.out.segments) > segmentWindow/2
	if probing || w.hasSegments && pressed {
		w.room[l.envelope.headOut] = kindUrgent
	}
	l.transmit(at, l.address.proven, w.room[:w.size], probing || w.hasSegments)
	w.size, w.hasSegments = 0, false
}

func (l *Link) transmit(at time.Duration, to netip.AddrPort, datagram []byte, awaited bool) {
	l.flight.sent(at, len(datagram)+l.envelope.tail, awaited)
	l.config.Carriers.SendDatagram(to, l.envelope.seal(datagram, l.flight.last))
}

func (l *Link) flushSocket(at time.Duration) (wake deadline) {
	p, in := &l.path, &l.in
	for i := 0; !p.onDatagrams && l.hasSegment(i); i++ {
		if s := &l.out.segments[i]; s.due {
			s.due = false
			l.sendPacket(appendSegment(l.socketHeader(), l.out.segment(i)))
		}
	}
	// What came by the socket is acknowledged there, since datagrams in return may be what is failing.
	if taken := min(in.next, in.socketEnd); taken > in.socketAck {
		in.socketAckBy.advance(at + ackDelay)
		if in.socketAck == 0 || taken-in.socketAck >= reportEvery {
			in.socketAckBy.advance(at)
		}
	}
	keepAlive := deadline{l.out.started, p.keptAlive + keepAliveEvery}
	if p.mustTell || in.socketAckBy.due(at) || keepAlive.due(at) {
		l.sendPacket(l.socketHeader())
	}
	if keepAlive.due(at) {
		p.keptAlive, keepAlive.at = at, at+keepAliveEvery
		in.shrink()
		l.out.shrink()
		l.flight.unreported = shrunk(l.flight.unreported)
	}
	keepAlive.include(in.socketAckBy)
	return keepAlive
}

func (l *Link) socketHeader() []byte {
	return appendHeader(append(l.writer.room[:0], 0, 0), l.in.next, report{})
}

func (l *Link) sendPacket(message []byte) {
	if l.path.mustTell {
		message[2], l.path.mustTell = kindFellBack, false
	}
	l.in.socketAck, l.in.socketAckBy = l.in.next, deadline{}
	if !l.path.isFinished {
		l.config.Carriers.SendSocket(message)
	}
}
