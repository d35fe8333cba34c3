package datagram

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// recorder keeps what a link sends.
type recorder struct{ socket, datagrams [][]byte }

func (r *recorder) SendSocket(message []byte) { r.socket = append(r.socket, bytes.Clone(message)) }

func (r *recorder) SendDatagram(_ netip.AddrPort, datagram []byte) {
	r.datagrams = append(r.datagrams, bytes.Clone(datagram))
}

func unhex(text string) []byte {
	data, err := hex.DecodeString(text)
	if err != nil {
		panic(err)
	}
	return data
}

// sealed returns a datagram as an end that has the keys could make it.
func sealed(e *Link, number uint32, packet []byte) []byte {
	return e.envelope.seal(append(make([]byte, e.envelope.headOut), packet...), number)
}

// state is all of a link that a dropped datagram must leave alone.
func state(l *Link) string { return fmt.Sprint(l.address, l.path, l.out, l.in, l.arrivals, l.flight) }

// The vector is that of RFC 9605, appendix C.2, for cipher suite 1.
func TestTheEncryptionIsTheStandardOne(t *testing.T) {
	a, nonce := newAEAD(udpOffer().Keys[:KeyBytes/2]), [nonceBytes]byte(unhex("101112131415161718191a1b"))
	text := []byte("draft-ietf-sframe-enc")
	a.crypt(nonce, text)
	text = append(text, a.tag(nonce, []byte("IETF SFrame WG"), text)...)
	if got := hex.EncodeToString(text); got != "6339af04ada1d064688a442b8dc69d5b6bfa40f4bef0583e8081069cc60705" {
		t.Errorf("got %s", got)
	}
}

func TestABadDatagramIsDroppedAndChangesNothing(t *testing.T) {
	n := connected(t, 1, far)
	var up, down [][]byte
	n.client.tap = func(d []byte) { up = append(up, d) }
	n.gateway.tap = func(d []byte) { down = append(down, d) }
	n.play(3*time.Second, 100, true)
	n.run(time.Second)
	fresh := n.client.flight.last + 1
	good := sealed(n.client.Link, fresh, []byte{kindData, 0, 0, 0, 0})
	expect := func(what string, datagram []byte, want ...error) {
		t.Helper()
		before := state(n.gateway.Link)
		err := n.gateway.ReceiveDatagram(n.gateway.now(), elsewhere, bytes.Clone(datagram))
		if !errors.Is(err, want[0]) && !errors.Is(err, want[len(want)-1]) || state(n.gateway.Link) != before {
			t.Errorf("%s gave %v, or changed the link", what, err)
		}
	}
	for bit := range 8 * len(good) {
		flipped := bytes.Clone(good)
		flipped[bit/8] ^= 1 << (bit % 8)
		expect("a flipped bit", flipped, ErrForged)
	}
	for size := range good {
		expect("a cut datagram", good[:size], ErrSize, ErrForged)
	}
	for _, old := range up {
		expect("a repeat", old, ErrRepeated)
	}
	expect("the gateway's own datagram", down[0], ErrForged)
	expect("an oversized datagram", sealed(n.client.Link, fresh, make([]byte, MaxBytes)), ErrSize)
	expect("number 0", sealed(n.client.Link, 0, []byte{kindData, 0, 0, 0, 0}), ErrRepeated)
	for what, packet := range map[string]string{
		"an unknown kind": "0900000000", "a socket's kind": "0400000000", "a challenge": "020000000000000000",
		"a short response": "0300", "a short header": "00000000", "an ack of the future": "00ff7f000000",
		"a report of the future": "0000ff7f0000", "a segment beyond the window": "0000000000ff7f00",
		"a segment that is cut short": "00000000000105ff", "a varint of nine bytes": "00808080808080808000000000",
	} {
		expect(what, sealed(n.client.Link, fresh, unhex(packet)), ErrMalformed)
	}
	if err := n.gateway.ReceiveDatagram(n.gateway.now(), home, good); err != nil {
		t.Errorf("the datagram itself gave %v", err)
	}
}

func TestDatagramsDoNotShowTheirMessages(t *testing.T) {
	n := connected(t, 1, far)
	seen := 0
	n.gateway.tap = func(d []byte) {
		seen += len(d)
		if bytes.Contains(d, message(0, 10)) {
			t.Errorf("%x is in the clear", d)
		}
	}
	n.gateway.send(500)
	if seen < 500 {
		t.Error("the message did not go by datagram")
	}
}

// A client has the keys, and can name a bystander as the source of its datagrams.
func TestAnUnprovenAddressIsSentNoMoreThanCameFromIt(t *testing.T) {
	for _, proven := range []bool{false, true} {
		n := newNetwork(t, 1, route{delay: 50 * ms, blocked: !proven})
		n.play(time.Second, 1000, true)
		own, forged := n.gateway.address.tokenFor(home), 0
		n.set(func(r *route) { r.blocked = true })
		for i := range uint32(200) {
			// The shortest packets: a probe, a guess, and the token that the client's own address would get.
			packet := [][]byte{{kindUrgent, 0, 0, 0, 0}, {kindResponse, 0, 0, 0, 0, 0, 0, 0, byte(i)}, append([]byte{kindResponse}, own[:]...)}[i%3]
			datagram := sealed(n.client.Link, 1000+i, packet)
			forged += len(datagram)
			if err := n.gateway.inject(elsewhere, datagram); err != nil {
				t.Fatal(err)
			}
			n.gateway.send(1000)
			n.run(tick)
			if n.strayBytes > forged {
				t.Fatalf("%d forged bytes brought the bystander %d", forged, n.strayBytes)
			}
		}
		if n.strayBytes == 0 {
			t.Error("the address was never challenged")
		}
	}
}

func TestATokenProvesAnAddressOnlyOnce(t *testing.T) {
	n := connected(t, 1, far)
	old := n.gateway.address.tokenFor(elsewhere)
	for _, address := range []netip.AddrPort{elsewhere, home} {
		n.address = address
		n.play(time.Second, 100, true)
	}
	_ = n.gateway.inject(elsewhere, sealed(n.client.Link, 1000, append([]byte{kindResponse}, old[:]...)))
	if proven := n.gateway.address.proven; proven != home {
		t.Errorf("the gateway sends to %v", proven)
	}
}

func TestABadMessageOnTheSocketEndsTheConnection(t *testing.T) {
	for what, text := range map[string]string{
		"a plain message": "0102", "an empty packet": "0000", "a second offer": "00000500000000", "a probe": "00000100000000",
		"an ack of the future": "000000ff7f000000", "a segment beyond the window": "00000000000000ff7f00",
	} {
		n := connected(t, 1, far)
		if _, err := n.gateway.ReceiveSocket(n.gateway.now(), unhex(text)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s gave %v", what, err)
		}
	}
	if _, err := NewClient(Config{}, 0).ReceiveSocket(epoch, unhex("0000051a0101")); !errors.Is(err, ErrMalformed) {
		t.Errorf("an offer with a short key gave %v", err)
	}
}

func TestAGatewayMayEndWithAPlainGoodbye(t *testing.T) {
	n := connected(t, 1, far)
	goodbye, _ := (&clientpb.ServerMessage{Goodbye: &clientpb.Goodbye{Reason: clientpb.Reason_REASON_TOO_SLOW}}).MarshalVT()
	if plain, err := n.client.ReceiveSocket(n.client.now(), append([]byte{0}, goodbye...)); !plain || err != nil {
		t.Errorf("it is not passed on: %v", err)
	}
}

// FuzzPackets gives a link whatever an end with the keys could send. Each packet of the script has a byte for its length
// before it, and one that chooses the carrier, the datagram's number and the time that passes.
func FuzzPackets(f *testing.F) {
	f.Add(unhex("0a02000000000001030261620501010100000005fe0001031f05"), true)
	f.Add(unhex("090202010203040506070807ff04000000000500"), false)
	f.Add(unhex("0f000001010000010880808080808080800a040001000000020305ffff"), true)
	f.Fuzz(func(t *testing.T, script []byte, atGateway bool) {
		n := connected(t, 1, far)
		victim, now := n.client, n.client.now()
		if atGateway {
			victim = n.gateway
		}
		victim.send(5000)
		l, other, sent := victim.Link, victim.other.Link, new(recorder)
		l.config.Carriers, l.config.MaxMessage = sent, 4000
		_, _ = NewClient(Config{}, clientpb.Datagrams_DATAGRAMS_UDP).ReceiveSocket(now, append([]byte{0, 0}, script...))
		_ = l.ReceiveDatagram(now, home, bytes.Clone(script))
		for number := other.flight.last; len(script) >= 2; {
			size, choice := min(int(script[0]), len(script)-2), script[1]
			packet := script[2 : 2+size]
			script, now = script[2+size:], now.Add(time.Duration(choice)*4*ms)
			var err error
			if choice&1 == 1 {
				_, err = l.ReceiveSocket(now, append([]byte{0, 0}, packet...))
			} else {
				number += uint32(choice>>2) - 8
				_ = l.ReceiveDatagram(now, []netip.AddrPort{home, elsewhere}[choice>>1&1], sealed(other, number, packet))
			}
			for ok := true; ok && err == nil; {
				_, ok, err = l.Next()
			}
			if err != nil {
				return
			}
			if wakeAt := l.Flush(now); !wakeAt.IsZero() && !wakeAt.After(now) {
				t.Fatal("the link would spin")
			}
			if len(l.in.held) > segmentWindow || len(l.in.stream) > 4000+2*MaxBytes || l.flight.bytes < 0 || l.flight.window < minWindow {
				t.Fatalf("a bound is broken: %s", state(l))
			}
		}
	})
}
