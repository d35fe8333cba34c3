package datagram

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

const (
	ms   = time.Millisecond
	tick = 50 * ms
	// What IPv4 adds to a UDP datagram, and to a short WebSocket message over TCP with timestamps.
	udpHeaders, socketHeaders = 28, 54
)

var (
	epoch     = time.Unix(1_000_000, 0)
	home      = netip.MustParseAddrPort("192.0.2.1:4000")
	elsewhere = netip.MustParseAddrPort("198.51.100.7:5000")
)

// network joins a client's link to a gateway's, on a manual clock.
type network struct {
	t      testing.TB
	rand   *rand.Rand
	now    time.Duration
	events []event

	client, gateway *end
	// address is the client's. Datagrams to any other are dropped, and counted in strayBytes.
	address    netip.AddrPort
	strayBytes int
}

type event struct {
	at time.Duration
	do func()
}

// route is one direction of the network.
type route struct {
	delay, jitter time.Duration
	loss, repeat  float64
	// rate is in bytes a second, and queue is the longest that a datagram waits for its turn. Zero is no limit.
	rate  int
	queue time.Duration
	// mtu, if set, is the largest datagram that gets through.
	mtu                 int
	blocked, socketDead bool
}

// end is one link, with its shell, and a record of what it has sent and received.
type end struct {
	*Link
	route
	net   *network
	other *end
	// paused keeps the end from taking messages.
	paused            bool
	alarm             time.Duration
	busyUntil, lastAt time.Duration

	// sentAt holds the time of each message, and arrivedAt that of each of the other end's.
	sentAt, arrivedAt []time.Duration
	sizes             []int
	ipBytes           int
	socketBytes       int
	// switches counts the changes of carrier.
	switches    int
	onDatagrams bool
	// tap, if set, sees each datagram that the end sends.
	tap func(datagram []byte)
}

func udpOffer() *clientpb.Offer {
	keys := make([]byte, KeyBytes)
	for i := range keys {
		keys[i] = byte(i)
	}
	return &clientpb.Offer{Address: ":7700", Id: 0x0a0b0c0d, Keys: keys}
}

func newNetwork(t testing.TB, seed uint64, each route) *network {
	return newNetworkFor(t, seed, each, udpOffer())
}

func newNetworkFor(t testing.TB, seed uint64, each route, offer *clientpb.Offer) *network {
	n := &network{t: t, rand: rand.New(rand.NewPCG(seed, 0)), address: home}
	n.client, n.gateway = &end{route: each, net: n}, &end{route: each, net: n}
	n.client.other, n.gateway.other = n.gateway, n.client
	n.client.Link = NewClient(Config{n.client, 1 << 20, 64 << 20}, clientpb.Datagrams_DATAGRAMS_UNSPECIFIED)
	var err error
	n.gateway.Link, err = NewGateway(epoch, Config{n.gateway, 1 << 20, 64 << 20}, offer, [16]byte{1})
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// connected returns a network whose ends have both moved to datagrams.
func connected(t testing.TB, seed uint64, each route) *network {
	n := newNetwork(t, seed, each)
	n.until("both ends use datagrams", time.Minute, n.onDatagrams)
	return n
}

func (n *network) onDatagrams() bool { return n.client.OnDatagrams() && n.gateway.OnDatagrams() }

func (n *network) set(change func(*route)) {
	change(&n.client.route)
	change(&n.gateway.route)
}

func (n *network) at(at time.Duration, do func()) {
	i := sort.Search(len(n.events), func(i int) bool { return n.events[i].at > at })
	n.events = slices.Insert(n.events, i, event{at, do})
}

func (n *network) step(end time.Duration) bool {
	if len(n.events) == 0 || n.events[0].at > end {
		n.now = end
		return false
	}
	next := n.events[0]
	n.events, n.now = n.events[1:], next.at
	next.do()
	return true
}

func (n *network) run(d time.Duration) {
	for end := n.now + d; n.step(end); {
	}
}

// until returns how long the wait took.
func (n *network) until(what string, limit time.Duration, done func() bool) time.Duration {
	n.t.Helper()
	start := n.now
	for !done() {
		if !n.step(start + limit) {
			n.t.Fatalf("not within %v: %s", limit, what)
		}
	}
	return n.now - start
}

// play has the gateway send a frame each tick. The client acknowledges every fifth, or moves each tick.
func (n *network) play(d time.Duration, frameBytes int, moving bool) {
	for i := range int(d / tick) {
		n.gateway.send(frameBytes*3/4 + n.rand.IntN(frameBytes/2))
		n.run(tick / 3)
		if moving {
			n.client.send(30)
		} else if i%5 == 0 {
			n.client.send(4)
		}
		n.run(tick - tick/3)
	}
}

func (n *network) settle(limit time.Duration) time.Duration {
	n.t.Helper()
	return n.until("every message arrives", limit, func() bool {
		return len(n.client.arrivedAt) == len(n.gateway.sentAt) && len(n.gateway.arrivedAt) == len(n.client.sentAt)
	})
}

// message returns bytes that depend on a message's number throughout, and that do not start as a packet does.
func message(number, size int) []byte {
	pattern := binary.LittleEndian.AppendUint32([]byte{1}, uint32(number))
	return bytes.Repeat(pattern, size/len(pattern)+1)[:size]
}

func (e *end) now() time.Time { return epoch.Add(e.net.now) }

func (e *end) send(size int) {
	if err := e.Send(message(len(e.sentAt), size)); err != nil {
		e.net.t.Fatal(err)
	}
	e.sentAt, e.sizes = append(e.sentAt, e.net.now), append(e.sizes, size)
	e.flush()
}

// take checks that the messages come once each, in order and whole.
func (e *end) take(got []byte) {
	number := len(e.arrivedAt)
	if number >= len(e.other.sizes) || !bytes.Equal(got, message(number, e.other.sizes[number])) {
		e.net.t.Fatalf("message %d is not what was sent: %d bytes that start %x", number, len(got), got[:min(len(got), 5)])
	}
	e.arrivedAt = append(e.arrivedAt, e.net.now)
}

func (e *end) flush() {
	for !e.paused {
		got, ok, err := e.Next()
		if err != nil {
			e.net.t.Fatal(err)
		}
		if !ok {
			break
		}
		e.take(got)
	}
	wakeAt := e.Flush(e.now())
	if e.OnDatagrams() != e.onDatagrams {
		e.onDatagrams = !e.onDatagrams
		e.switches++
	}
	if wakeAt.IsZero() {
		return
	}
	if !wakeAt.After(e.now()) {
		e.net.t.Fatalf("at %v the link asks to be woken at %v, which would spin", e.net.now, wakeAt.Sub(epoch))
	}
	if at := wakeAt.Sub(epoch); e.alarm <= e.net.now || at < e.alarm {
		e.alarm = at
		e.net.at(at, func() {
			if e.alarm == at {
				e.flush()
			}
		})
	}
}

// wait returns how long a packet waits for its turn and takes to leave.
func (e *end) wait(size int) time.Duration {
	if e.rate == 0 {
		return 0
	}
	return max(e.busyUntil-e.net.now, 0) + time.Duration(size)*time.Second/time.Duration(e.rate)
}

// SendSocket is TCP, roughly: a lost packet comes a round trip and a tick late, and holds up those behind it.
func (e *end) SendSocket(data []byte) {
	n, data := e.net, bytes.Clone(data)
	e.ipBytes += len(data) + socketHeaders
	e.socketBytes += len(data)
	if e.socketDead {
		return
	}
	e.busyUntil = n.now + e.wait(len(data)+socketHeaders)
	at := e.busyUntil + e.delay
	for n.rand.Float64() < e.loss {
		at += 2*e.delay + tick
		e.ipBytes += len(data) + socketHeaders
	}
	e.lastAt = max(e.lastAt, at)
	n.at(e.lastAt, func() {
		plain, err := e.other.ReceiveSocket(e.now(), data)
		if err != nil {
			n.t.Fatal(err)
		}
		if plain {
			e.other.take(data)
		}
		e.other.flush()
	})
}

func (e *end) SendDatagram(to netip.AddrPort, data []byte) {
	n := e.net
	if len(data) > e.envelope.maxBytes {
		n.t.Fatalf("a datagram has %d bytes", len(data))
	}
	if e.tap != nil {
		e.tap(bytes.Clone(data))
	}
	e.ipBytes += len(data) + udpHeaders
	if to.IsValid() && to != n.address {
		n.strayBytes += len(data)
		return
	}
	if e.blocked || e.mtu > 0 && len(data) > e.mtu || e.queue > 0 && e.busyUntil-n.now > e.queue {
		return
	}
	e.busyUntil = n.now + e.wait(len(data)+udpHeaders)
	if n.rand.Float64() < e.loss {
		return
	}
	for again := true; again; again = n.rand.Float64() < e.repeat {
		from, data := n.address, bytes.Clone(data)
		n.at(e.busyUntil+e.delay+time.Duration(n.rand.Int64N(int64(e.jitter)+1)), func() {
			if err := e.other.inject(from, data); err != nil && err != ErrRepeated { //nolint:errorlint // Nothing wraps it.
				n.t.Fatal(err)
			}
		})
	}
}

func (e *end) inject(from netip.AddrPort, datagram []byte) error {
	defer e.flush()
	return e.ReceiveDatagram(e.now(), from, bytes.Clone(datagram))
}

// age returns a percentile of the age of the newest message that the end has had, sampled every 3 ms.
func (e *end) age(from, to time.Duration, percentile int) time.Duration {
	var ages []time.Duration
	newest := 0
	for at := from; at < to; at += 3 * ms {
		for newest+1 < len(e.arrivedAt) && e.arrivedAt[newest+1] <= at {
			newest++
		}
		ages = append(ages, at-e.other.sentAt[newest])
	}
	slices.Sort(ages)
	return ages[(len(ages)-1)*percentile/100]
}

// longestDelay returns the most that any of the other end's messages took.
func (e *end) longestDelay() (longest time.Duration) {
	for i, at := range e.arrivedAt {
		longest = max(longest, at-e.other.sentAt[i])
	}
	return longest
}
