package gateway_test

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/ambit-net/ambit/internal/gateway/webtransport"
	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/datagram"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

const byUDP, byWebTransport = clientpb.Datagrams_DATAGRAMS_UDP, clientpb.Datagrams_DATAGRAMS_WEBTRANSPORT

func withDatagrams(a *node.Access) { a.UDP, a.WebTransport = "127.0.0.1:0", "127.0.0.1:0" }

// eachTransport runs a test for each kind of datagrams, with its label in metrics.
func eachTransport(t *testing.T, test func(t *testing.T, kind clientpb.Datagrams, label string)) {
	t.Parallel()
	for _, kind := range []clientpb.Datagrams{byUDP, byWebTransport} {
		name := strings.ToLower(strings.TrimPrefix(kind.String(), "DATAGRAMS_"))
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, kind, `transport="`+name+`"`)
		})
	}
}

// linked is a client with a link and no SDK. It keeps the messages that hold no frame.
type linked struct {
	t      *testing.T
	socket *caller

	mu   sync.Mutex
	link *datagram.Link
	// write sends a datagram, and lastSent is the last that was sent.
	write    func([]byte)
	lastSent []byte
	// opened counts the addresses that the client has had. Only the last hears anything.
	opened int
	// blocked drops all datagrams, and deaf takes no messages.
	blocked, deaf bool
	heard         []*clientpb.ServerMessage
	number        uint64
}

// logInLinked returns a client that has its welcome, and has not tried datagrams.
func logInLinked(t *testing.T, url string, kind clientpb.Datagrams, hello *clientpb.Hello) *linked {
	t.Helper()
	c := &linked{t: t, socket: call(t, url), write: func([]byte) {}}
	c.link = datagram.NewClient(datagram.Config{Carriers: c, MaxMessage: 1 << 24, MaxQueued: 1 << 24}, kind)
	hello.Protocol = wire.Protocol
	c.send(encode(&clientpb.ClientMessage{Hello: hello}))
	go c.readSocket()
	go func() {
		for tick := time.Tick(5 * time.Millisecond); t.Context().Err() == nil; <-tick {
			c.with(func() { c.link.Flush(time.Now()) })
		}
	}()
	c.await("the welcome", func(m *clientpb.ServerMessage) bool { return m.Welcome != nil })
	return c
}

// onDatagrams returns a client that has moved to datagrams.
func onDatagrams(t *testing.T, url string, kind clientpb.Datagrams, hello *clientpb.Hello) *linked {
	t.Helper()
	c := logInLinked(t, url, kind, hello)
	c.open()
	c.awaitCarrier(true)
	return c
}

func (c *linked) with(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *linked) offer() (offer *clientpb.Offer) {
	c.with(func() { offer = c.link.Offer() })
	return offer
}

// open sends datagrams from a new address.
func (c *linked) open() {
	c.t.Helper()
	var write func([]byte)
	var read func() ([]byte, error)
	if offer := c.offer(); offer.GetUrl() != "" {
		session, err := webtransport.Dial(testcluster.Context(c.t), offer.GetUrl(), offer.GetCertificateHashes(), nil)
		if err != nil {
			c.t.Fatal(err)
		}
		c.t.Cleanup(session.Close)
		write, read = func(data []byte) { session.Send(data) }, session.Receive
	} else {
		conn, room := dialUDP(c.t, offer.GetAddress()), make([]byte, 2000)
		write = func(data []byte) { _, _ = conn.Write(data) }
		read = func() ([]byte, error) {
			size, err := conn.Read(room)
			return room[:size], err
		}
	}
	var opened int
	c.with(func() { c.write, c.opened, opened = write, c.opened+1, c.opened+1 })
	go func() {
		for data, err := read(); err == nil; data, err = read() {
			c.with(func() {
				if !c.blocked && c.opened == opened && c.link.ReceiveDatagram(time.Now(), netip.AddrPort{}, data) == nil {
					c.takeMessages()
				}
			})
		}
	}()
}

func dialUDP(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("udp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func (c *linked) readSocket() {
	for {
		frames, err := wsutil.ReadServerMessage(c.socket.in, nil)
		if err != nil || frames[0].OpCode != ws.OpBinary {
			return
		}
		c.with(func() {
			if message := frames[0].Payload; datagram.IsPacket(message) {
				_, _ = c.link.ReceiveSocket(time.Now(), message)
				c.takeMessages()
			} else {
				c.keep(message)
			}
		})
	}
}

func (c *linked) takeMessages() {
	for !c.deaf {
		message, ok, _ := c.link.Next()
		if !ok {
			break
		}
		c.keep(message)
	}
	c.link.Flush(time.Now())
}

func (c *linked) keep(data []byte) {
	message := new(clientpb.ServerMessage)
	if data[0] == wire.ControlPrefix && message.UnmarshalVT(data[1:]) == nil {
		c.heard = append(c.heard, message)
	}
}

func (c *linked) SendSocket(message []byte) {
	_, _ = c.socket.conn.Write(frame(ws.OpBinary, message))
}

func (c *linked) SendDatagram(_ netip.AddrPort, data []byte) {
	if !c.blocked {
		c.lastSent = bytes.Clone(data)
		c.write(data)
	}
}

func (c *linked) send(message []byte) {
	c.with(func() {
		_ = c.link.Send(message)
		c.link.Flush(time.Now())
	})
}

// command sends commands in one message, and returns the last one's number.
func (c *linked) command(commands ...*clientpb.Command) uint64 {
	for _, command := range commands {
		c.number++
		command.Number = c.number
	}
	c.send(encode(&clientpb.ClientMessage{Commands: commands}))
	return c.number
}

func (c *linked) replies() (replies []*clientpb.Reply) {
	c.with(func() {
		for _, message := range c.heard {
			replies = append(replies, message.Replies...)
		}
	})
	return replies
}

// do returns the reply to a command.
func (c *linked) do(command *clientpb.Command) (reply *clientpb.Reply) {
	c.t.Helper()
	number := c.command(command)
	testcluster.Eventually(c.t, "a reply comes", func() bool {
		replies := c.replies()
		if i := slices.IndexFunc(replies, func(r *clientpb.Reply) bool { return r.Number == number }); i >= 0 {
			reply = replies[i]
		}
		return reply != nil
	})
	return reply
}

func (c *linked) await(what string, wanted func(*clientpb.ServerMessage) bool) {
	c.t.Helper()
	testcluster.Eventually(c.t, what+" comes", func() (came bool) {
		c.with(func() { came = slices.ContainsFunc(c.heard, wanted) })
		return came
	})
}

func (c *linked) awaitGoodbye(reason clientpb.Reason, cause string) {
	c.t.Helper()
	c.await("a goodbye that names "+cause, func(m *clientpb.ServerMessage) bool {
		return m.GetGoodbye().GetReason() == reason && strings.Contains(m.Goodbye.Message, cause)
	})
}

func (c *linked) awaitCarrier(datagrams bool) {
	c.t.Helper()
	testcluster.Eventually(c.t, "the client changes its carrier", func() (changed bool) {
		c.with(func() { changed = c.link.OnDatagrams() == datagrams })
		return changed
	})
}
