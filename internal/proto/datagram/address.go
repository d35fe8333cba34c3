package datagram

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"net/netip"
	"time"
)

// address keeps a gateway from being turned on a bystander. A client can put any source address on a datagram, so an
// address is sent nothing but challenges until one of them has come back. A challenge answers one datagram, and is
// never longer than the shortest that a client can send.
type address struct {
	secret [16]byte
	// proven is where the gateway's datagrams go. proofs counts how often that has changed.
	proven netip.AddrPort
	proofs uint64
	// owed means that the token must be sent: by a gateway as a challenge to candidate, and by a client as a response.
	owed      bool
	token     token
	candidate netip.AddrPort
}

// tokenFor returns what only a receiver at that address can learn. Each proof makes all earlier tokens void.
func (a *address) tokenFor(candidate netip.AddrPort) token {
	var room [64]byte
	ip := candidate.Addr().As16()
	text := append(append(room[:0], a.secret[:]...), ip[:]...)
	text = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(text, candidate.Port()), a.proofs)
	sum := sha256.Sum256(text)
	return token(sum[:])
}

func (l *Link) checksAddresses() bool { return l.gateway && l.envelope.opener != nil }

// addressed reports whether datagrams have somewhere to go.
func (l *Link) addressed() bool { return !l.checksAddresses() || l.address.proven.IsValid() }

// checkAddress notes where an authentic datagram came from. A late one from an old address starts nothing.
func (l *Link) checkAddress(at time.Duration, from netip.AddrPort, p *packet, newest bool) {
	a := &l.address
	if from == a.proven {
		return
	}
	expected := a.tokenFor(from)
	switch {
	case p.kind == kindResponse && subtle.ConstantTimeCompare(p.token[:], expected[:]) == 1:
		if from.Addr() != a.proven.Addr() {
			l.flight.restart()
		}
		a.proven, a.owed = from, false
		a.proofs++
		l.arrivals.reportBy.advance(at)
	case newest:
		a.candidate, a.token, a.owed = from, expected, true
	}
}

// sendToken sends the challenge or the response that is owed.
func (l *Link) sendToken(at time.Duration) {
	a := &l.address
	a.owed = false
	kind := kindResponse
	if l.gateway {
		kind = kindChallenge
	}
	datagram := append(append(l.writer.room[:l.envelope.headOut], kind), a.token[:]...)
	l.transmit(at, a.candidate, datagram, false)
}
