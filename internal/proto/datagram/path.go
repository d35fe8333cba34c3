package datagram

import (
	"math"
	"time"
)

const (
	// ackDelay is how long a report or an ack waits for a packet that is sent anyway.
	ackDelay = 100 * time.Millisecond
	// reportEvery keeps datagrams, and segments on the socket, from going unanswered in numbers.
	reportEvery = reportSpan / 2
	// Once a report is overdue, an end probes every probeEvery, and falls back after probeFor or two round trips.
	probeEvery = 50 * time.Millisecond
	probeFor   = 400 * time.Millisecond
	// longestWait ends the wait before a client takes the silence for a lost connection. A hitch can make the round
	// trip seem as long as a second.
	longestWait = 2 * time.Second
	// followAfter is how old the last report must be for an end to fall back because the other has.
	followAfter = 300 * time.Millisecond
	// quietLimit is a little over the gateway's heartbeat. A client that hears nothing for so long may have a new address.
	quietLimit = 1250 * time.Millisecond
	// On the socket, the time between a client's probes is a sixteenth of its time there, within these bounds.
	minSearchEvery = 200 * time.Millisecond
	maxSearchEvery = 4 * time.Second
	// A path that loses one segment maxLosses times, as one does that drops large datagrams, is avoided for avoidFor.
	maxLosses = 10
	avoidFor  = time.Minute
	// keepAliveEvery keeps proxies from closing a socket that datagrams have left idle.
	keepAliveEvery = 15 * time.Second
	// lastNumber leaves room for the datagrams of one Flush. A number must never be used twice, since it is the nonce.
	lastNumber = math.MaxUint32 - 4*segmentWindow
)

// path is an end's choice of carrier for what it sends. The two ends choose separately.
type path struct {
	onDatagrams bool
	// works means that a datagram which was sent since the last fall-back has been reported.
	works bool
	// fellAt is the time of the last fall-back. Datagrams are not tried again before avoidUntil.
	fellAt, avoidUntil time.Duration
	probed             bool
	probedAt           time.Duration
	// mustTell means that the other end has yet to be told of a fall-back.
	mustTell   bool
	keptAlive  time.Duration
	isFinished bool
}

// choosePath moves to datagrams or back, if that is due.
func (l *Link) choosePath(at time.Duration) {
	p := &l.path
	switch giveUp := l.giveUpBy(); {
	case p.onDatagrams && giveUp.due(at):
		l.fallBack(at)
		l.flight.shrink()
		p.mustTell = true
	case p.onDatagrams && (l.out.stuck() || l.exhausted()):
		l.fallBack(at)
		p.avoidUntil = at + avoidFor
	case p.onDatagrams || !p.works || at < p.avoidUntil || l.exhausted() || !l.addressed():
	case !l.out.started:
		l.out.start()
	case l.out.first > 0:
		p.onDatagrams = true
		// Probes that were lost on the way here must not count as a wait.
		l.flight.reportedAt = at
		l.out.rewind()
	}
}

func (l *Link) exhausted() bool { return l.flight.last >= lastNumber }

func (l *Link) fallBack(at time.Duration) {
	l.path.onDatagrams, l.path.works, l.path.fellAt = false, false, at
	l.flight.forget(len(l.flight.unreported))
	l.out.rewind()
}

// giveUpBy returns when unanswered datagrams make this end fall back.
func (l *Link) giveUpBy() deadline {
	since, waiting := l.flight.awaitedSince()
	wait := l.flight.patience() + max(probeFor, 2*l.flight.roundTrip)
	return deadline{waiting && l.path.onDatagrams, since + min(wait, longestWait)}
}

// probeBy returns when this end should next ask for a report.
func (l *Link) probeBy() deadline {
	p := &l.path
	if !p.onDatagrams {
		return l.searchBy()
	}
	since, waiting := l.flight.awaitedSince()
	switch {
	case waiting:
		return deadline{true, max(since+l.flight.patience(), p.probedAt+probeEvery)}
	case len(l.out.segments) > 0 || l.out.uncut() > 0:
		// The other end has all that was sent, and is slow to take it. Only an answer will bring the ack.
		return deadline{true, l.flight.reportedAt + ackDelay}
	default:
		return deadline{!l.gateway, l.arrivals.newestAt + quietLimit}
	}
}

// searchBy is probeBy for an end that is on the socket. A gateway probes only a client that it hears.
func (l *Link) searchBy() deadline {
	p := &l.path
	switch {
	case p.works && p.avoidUntil <= p.probedAt:
		return deadline{}
	case l.gateway:
		heard := l.arrivals.newest > 0 && (!p.probed || l.arrivals.newestAt > p.probedAt)
		return deadline{heard, max(p.probedAt+probeEvery, p.avoidUntil)}
	case !p.probed:
		return deadline{set: true}
	default:
		every := min(max((p.probedAt-p.fellAt)/16, minSearchEvery), maxSearchEvery)
		return deadline{true, max(p.probedAt+every, p.avoidUntil)}
	}
}
