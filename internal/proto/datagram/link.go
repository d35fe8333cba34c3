// Package datagram is the datagram link: one ordered stream of messages each way, which travels by datagrams where
// those get through and by the connection's WebSocket where they do not. docs/datagram-link.md is the specification.
//
// A Link is a core, and both ends run the same one. Its shell calls Send, ReceiveSocket and ReceiveDatagram as things
// happen, then Next until no message is left, and then Flush, which also says when to call Flush again.
package datagram

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

const (
	// MaxBytes is the size of the largest datagram over UDP. With its headers it fits IPv6's smallest packet.
	MaxBytes = 1200
	// MaxSocketBytes is the size of the largest message that a link adds to a WebSocket, apart from the offer.
	MaxSocketBytes = MaxBytes
	// maxWebTransportBytes leaves room for QUIC's own headers.
	maxWebTransportBytes = 1024
)

// The reasons for which ReceiveDatagram drops a datagram. A dropped datagram changes nothing.
var (
	ErrSize      = errors.New("the datagram is too short or too long")
	ErrForged    = errors.New("the datagram was not sealed with this link's key")
	ErrRepeated  = errors.New("the datagram has arrived before, or is too old")
	ErrMalformed = errors.New("the link's packet is malformed")
)

// The errors that end a connection, besides ErrMalformed from ReceiveSocket or Next.
var (
	ErrTooLarge = errors.New("the message is too large")
	ErrBacklog  = errors.New("the other end is not taking what it is sent")
)

// Carriers is how a link sends. Neither method may block, keep the slice or call the link.
type Carriers interface {
	// SendSocket sends one binary message on the WebSocket.
	SendSocket(message []byte)
	// SendDatagram sends a datagram, or drops it. The address is zero at a client, and over WebTransport.
	SendDatagram(to netip.AddrPort, datagram []byte)
}

// Config is what both ends need.
type Config struct {
	Carriers Carriers
	// MaxMessage bounds a message that arrives.
	MaxMessage int
	// MaxQueued bounds the bytes that may be unacknowledged when another message is sent.
	MaxQueued int
}

// Link is one end of a connection's link.
type Link struct {
	config  Config
	gateway bool
	// wanted is the kind of datagrams that a client has yet to ask for.
	wanted clientpb.Datagrams
	// offer is nil until a client has had it. All times count from began, which is when the offer was made or taken.
	offer *clientpb.Offer
	began time.Time

	envelope envelope
	address  address
	path     path
	out      outgoing
	in       incoming
	arrivals arrivals
	flight   flight
	writer   writer
}

// NewGateway returns a gateway's end, and sends the offer. Call it after a Hello that asks for datagrams, and before
// anything else is sent. An offer for UDP has KeyBytes of keys. The keys and the secret must be fresh random bytes.
func NewGateway(now time.Time, config Config, offer *clientpb.Offer, secret [16]byte) (*Link, error) {
	l := &Link{config: config, gateway: true, address: address{secret: secret}}
	if err := l.begin(now, offer); err != nil {
		return nil, err
	}
	encoded, err := offer.MarshalVT()
	if err != nil {
		return nil, err
	}
	config.Carriers.SendSocket(append([]byte{0, 0, kindOffer}, encoded...))
	return l, nil
}

// NewClient returns a client's end, for a connection on which nothing has been sent. The link adds its request for
// datagrams to the first message, which holds the Hello.
func NewClient(config Config, wanted clientpb.Datagrams) *Link {
	return &Link{config: config, wanted: wanted}
}

func (l *Link) begin(now time.Time, offer *clientpb.Offer) error {
	sealed, err := newEnvelope(offer, l.gateway)
	if err != nil {
		return err
	}
	l.offer, l.began, l.envelope = offer, now, sealed
	l.flight.restart()
	return nil
}

// Offer returns the gateway's offer, or nil if a client has had none.
func (l *Link) Offer() *clientpb.Offer { return l.offer }

// OnDatagrams reports whether this end sends its messages by datagrams now.
func (l *Link) OnDatagrams() bool { return l.path.onDatagrams }

// Send takes a message, and does not keep the slice. The message may wait for the next Flush.
func (l *Link) Send(message []byte) error {
	switch {
	case l.wanted != clientpb.Datagrams_DATAGRAMS_UNSPECIFIED:
		// Protobuf merges two encodings that are joined.
		request, _ := (&clientpb.ClientMessage{Hello: &clientpb.Hello{Datagrams: l.wanted}}).MarshalVT()
		l.wanted = clientpb.Datagrams_DATAGRAMS_UNSPECIFIED
		l.config.Carriers.SendSocket(append(message[:len(message):len(message)], request...))
	case !l.out.started:
		l.config.Carriers.SendSocket(message)
	case l.out.queued() > l.config.MaxQueued:
		return ErrBacklog
	default:
		l.out.add(message)
	}
	return nil
}

// IsPacket reports whether a message on a WebSocket is the link's own. No other message starts with two zeros.
func IsPacket(message []byte) bool { return len(message) >= 2 && message[0] == 0 && message[1] == 0 }

// isGoodbye reports whether a message starts with a ServerMessage's Goodbye. A gateway that gives up on its backlog sends that plain.
func isGoodbye(message []byte) bool { return bytes.HasPrefix(message, []byte{0, 0x22}) }

// ReceiveSocket takes a message from the WebSocket. If that is a plain message, the caller handles the message as it
// would without a link. An error ends the connection.
func (l *Link) ReceiveSocket(now time.Time, message []byte) (plain bool, err error) {
	if !IsPacket(message) {
		if l.in.socketEnd > 0 && (l.gateway || !isGoodbye(message)) {
			return false, fmt.Errorf("%w: a plain message follows a segment", ErrMalformed)
		}
		return true, nil
	}
	if l.offer == nil {
		return false, l.takeOffer(now, message[2:])
	}
	p, ok := parsePacket(message[2:])
	if !ok || len(message) > MaxSocketBytes || p.kind != kindData && p.kind != kindFellBack || !l.plausible(&p) {
		return false, ErrMalformed
	}
	at := now.Sub(l.began)
	l.out.acknowledge(p.ack)
	for rest := p.segments; len(rest) > 0; {
		var s segment
		s, rest, _ = parseSegment(rest)
		l.in.hold(s)
		l.in.socketEnd = max(l.in.socketEnd, s.number+1)
	}
	if p.kind == kindFellBack && l.path.onDatagrams && at-l.flight.reportedAt > followAfter {
		l.fallBack(at)
	}
	return false, nil
}

func (l *Link) takeOffer(now time.Time, body []byte) error {
	offer := new(clientpb.Offer)
	if len(body) == 0 || body[0] != kindOffer || offer.UnmarshalVT(body[1:]) != nil {
		return fmt.Errorf("%w: the first is not an offer", ErrMalformed)
	}
	return l.begin(now, offer)
}

// ReceiveDatagram takes a datagram, which it overwrites, or says why the datagram is dropped. Only a gateway's end of
// UDP uses the address.
func (l *Link) ReceiveDatagram(now time.Time, from netip.AddrPort, datagram []byte) error {
	if l.offer == nil {
		return ErrForged
	}
	number, body, err := l.envelope.open(datagram)
	if err != nil {
		return err
	}
	if l.arrivals.has(number) {
		return ErrRepeated
	}
	p, ok := parsePacket(body)
	if !ok || !l.takesByDatagram(p.kind) || !l.plausible(&p) {
		return ErrMalformed
	}
	at := now.Sub(l.began)
	l.arrivals.add(at, number)
	if l.checksAddresses() {
		l.checkAddress(at, from, &p, number == l.arrivals.newest)
	}
	switch p.kind {
	case kindChallenge:
		l.address.token, l.address.owed = p.token, true
	case kindData, kindUrgent:
		l.takeData(at, &p)
	}
	return nil
}

func (l *Link) takesByDatagram(kind byte) bool {
	return kind == kindData || kind == kindUrgent || kind == kindChallenge && !l.gateway || kind == kindResponse && l.gateway
}

// plausible reports whether a packet speaks only of what has been sent, and keeps within the segment window.
func (l *Link) plausible(p *packet) bool {
	return p.ack <= l.out.end() && p.report.newest <= l.flight.last && p.segmentsEnd <= l.in.next+segmentWindow
}

func (l *Link) takeData(at time.Duration, p *packet) {
	l.out.acknowledge(p.ack)
	advanced := l.flight.takeReport(at, p.report)
	if advanced {
		l.path.works = true
	}
	if l.path.onDatagrams {
		l.out.takeReport(p.report)
	}
	for rest := p.segments; len(rest) > 0; {
		var s segment
		s, rest, _ = parseSegment(rest)
		l.in.hold(s)
	}
	switch {
	case p.kind == kindUrgent || len(p.segments) > 0 && (l.in.hasGap() || l.arrivals.unreported >= reportEvery):
		l.arrivals.reportBy.advance(at)
	case len(p.segments) > 0:
		l.arrivals.reportBy.advance(at + ackDelay)
	}
}

// Next returns the next message that has arrived in segments, which is good until the next call of Next or Flush.
// While the caller takes none, the other end is held back. An error ends the connection.
func (l *Link) Next() (message []byte, ok bool, err error) { return l.in.take(l.config.MaxMessage) }

// Receiving reports whether part of a message has arrived, and Next is waiting for the rest.
func (l *Link) Receiving() bool { return l.in.read < len(l.in.stream) }

// Waiting returns the bytes that the last Flush had to hold back, and those sent since.
func (l *Link) Waiting() int { return l.out.uncut() }

// Budget returns how many bytes a second congestion control allows now. It means nothing unless OnDatagrams.
func (l *Link) Budget() int { return l.flight.budget() }

// Stats describes the datagrams that one end has sent.
type Stats struct {
	// Sent and Lost count datagrams. One that is overtaken may count as lost.
	Sent, Lost uint64
	// RoundTrip is smoothed, and is zero until a datagram has been answered.
	RoundTrip time.Duration
}

// Stats returns the figures since the link began.
func (l *Link) Stats() Stats {
	return Stats{Sent: uint64(l.flight.last), Lost: l.flight.lost, RoundTrip: l.flight.roundTrip}
}
