package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/process/wait"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/datagram"
)

// Transport is what carries a client's messages.
type Transport string

const (
	// TransportAuto, as an option, logs in by WebSocket and uses UDP wherever that gets through.
	TransportAuto Transport = "auto"
	// TransportWebSocket, as an option, never uses UDP.
	TransportWebSocket Transport = "websocket"
	// TransportUDP is only reported. UDP may be blocked, so it cannot be demanded.
	TransportUDP Transport = "udp"
)

func (t Transport) checkOption() error {
	if t != "" && t != TransportAuto && t != TransportWebSocket {
		return fmt.Errorf("%q is not a transport to ask for; use auto or websocket", string(t))
	}
	return nil
}

// Transport returns [TransportUDP] or [TransportWebSocket], as [Listener.Transport] last reported.
func (c *Client) Transport() Transport {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.transport
}

// reportTransport tells the listeners if the connection in use has another transport. It needs mu, and releases it meanwhile.
func (c *Client) reportTransport(self *uint64) {
	if c.active.inbox == nil {
		return
	}
	current := TransportWebSocket
	if c.active.inbox.onDatagrams.Load() {
		current = TransportUDP
	}
	if current != c.transport && c.core.Welcome() != nil {
		c.transport = current
		c.dispatch([]replica.Event{{Kind: replica.Switched, Text: string(current)}}, self)
	}
}

// readRetry keeps a UDP socket whose reads keep failing from taking a whole core.
const readRetry = 10 * time.Millisecond

// linkedSocket is a Conn that runs the datagram link over a WebSocket and a UDP socket. It has goroutines of its own,
// so a manual client's acknowledgements and repairs do not wait for a poll.
type linkedSocket struct {
	url          string
	to           *inbox
	socket       *socket
	listenPacket func() (net.PacketConn, error)
	ctx          context.Context
	cancel       context.CancelFunc
	workers      sync.WaitGroup
	wake         chan struct{}
	// done is signalled after Close, once the gateway has acknowledged everything.
	done chan struct{}
	// usedDatagrams lets the connection outlast its WebSocket, and broken says that it has.
	usedDatagrams, broken atomic.Bool

	mu   sync.Mutex
	link *datagram.Link
	// udp and gateway are nil until the UDP socket is open.
	udp     net.PacketConn
	gateway *net.UDPAddr
}

// networkDialer is the Dialer of a client that was given none.
func networkDialer(options Options) Dialer {
	return func(url string, to Receiver) Conn {
		if options.Transport == TransportWebSocket {
			return dialSocket(url, to, options.HTTPClient)
		}
		s := &linkedSocket{url: url, to: to.(*inbox), listenPacket: options.ListenPacket}
		s.wake, s.done = make(chan struct{}, 1), make(chan struct{}, 1)
		s.ctx, s.cancel = context.WithCancel(context.Background())
		s.link = datagram.NewClient(datagram.Config{Carriers: s, MaxMessage: maxBacklog, MaxQueued: maxBacklog}, clientpb.Datagrams_DATAGRAMS_UDP)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.socket = dialSocket(url, s, options.HTTPClient)
		return s
	}
}

// Send leaves the flush to another goroutine, so that the commands of one moment share a datagram.
func (s *linkedSocket) Send(message []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.link.Send(message); err != nil {
		s.to.Lost(errNotTaking)
	}
	wait.Offer(s.wake, struct{}{})
}

// Close keeps datagrams going while the WebSocket closes. If that is dead, they alone can deliver the last commands.
func (s *linkedSocket) Close() {
	grace := time.After(closeGrace)
	s.mu.Lock()
	s.link.Finish(time.Now())
	s.mu.Unlock()
	wait.Offer(s.wake, struct{}{})
	s.socket.Close()
	if s.broken.Load() {
		select {
		case <-s.done:
		case <-grace:
		}
	}
	s.cancel()
	s.workers.Wait()
}

// Receive takes a message from the WebSocket.
func (s *linkedSocket) Receive(message []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	hadOffer := s.link.Offer() != nil
	plain, err := s.link.ReceiveSocket(time.Now(), message)
	switch {
	case err != nil:
		s.to.Lost(err)
	case plain:
		s.to.Receive(message)
	case hadOffer:
		s.deliver()
	default:
		address := s.link.Offer().GetAddress()
		s.workers.Go(func() { s.serveDatagrams(address) })
	}
}

// Lost takes the end of the WebSocket. A change of address breaks that, and datagrams then carry on alone.
// The WebSocket may call Lost from within Send, so Lost must not take mu.
func (s *linkedSocket) Lost(cause error) {
	var network *net.OpError
	if s.usedDatagrams.Load() && errors.As(cause, &network) {
		s.broken.Store(true)
		return
	}
	s.to.Lost(cause)
}

// SendSocket implements datagram.Carriers.
func (s *linkedSocket) SendSocket(message []byte) {
	if !s.broken.Load() {
		s.socket.Send(message)
	}
}

// SendDatagram implements datagram.Carriers. To the link, a failure to send is one more loss.
func (s *linkedSocket) SendDatagram(_ netip.AddrPort, data []byte) {
	if s.udp != nil {
		_, _ = s.udp.WriteTo(data, s.gateway)
	}
}

// deliver passes on the messages that are whole, and has the link flushed. It needs mu.
func (s *linkedSocket) deliver() {
	for {
		message, ok, err := s.link.Next()
		if err != nil {
			s.to.Lost(err)
		}
		if !ok {
			break
		}
		s.to.Receive(message)
	}
	wait.Offer(s.wake, struct{}{})
}

// serveDatagrams runs until Close. A client that cannot have a UDP socket stays on its WebSocket.
func (s *linkedSocket) serveDatagrams(address string) {
	gateway, err := s.resolve(address)
	if err != nil {
		return
	}
	udp, err := s.listen()
	if err != nil {
		return
	}
	s.mu.Lock()
	s.udp, s.gateway = udp, gateway
	s.mu.Unlock()
	defer udp.Close()
	s.workers.Go(func() { s.read(udp) })
	s.flushWhenDue()
}

// resolve finds the gateway's UDP address. One name may stand for several gateways, so an empty host is taken from the
// WebSocket's own peer, unless that is a proxy.
func (s *linkedSocket) resolve(address string) (*net.UDPAddr, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, err
	}
	if host == "" {
		host, err = hostOf(s.url, s.socket.peer)
		if err != nil {
			return nil, err
		}
	}
	ips, err := net.DefaultResolver.LookupNetIP(s.ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	// Of a name's addresses, one of the WebSocket's own family is likeliest to work.
	ip := ips[0]
	for _, other := range ips {
		if other.Unmap().Is4() == s.socket.peer.Addr().Is4() {
			ip = other
			break
		}
	}
	return net.UDPAddrFromAddrPort(netip.AddrPortFrom(ip.Unmap(), uint16(port))), nil
}

// hostOf returns the address of the peer that a URL has led to. A peer on another port is a proxy, and the URL's host is returned instead.
func hostOf(text string, peer netip.AddrPort) (string, error) {
	u, err := url.Parse(text)
	if err != nil {
		return "", err
	}
	usualPort := "80"
	if u.Scheme == "wss" || u.Scheme == "https" {
		usualPort = "443"
	}
	if cmp.Or(u.Port(), usualPort) != strconv.Itoa(int(peer.Port())) {
		return u.Hostname(), nil
	}
	return peer.Addr().String(), nil
}

// listen opens a socket that is not connected, so that its source address follows the machine's.
func (s *linkedSocket) listen() (net.PacketConn, error) {
	if s.listenPacket != nil {
		return s.listenPacket()
	}
	return net.ListenPacket("udp", ":0")
}

func (s *linkedSocket) read(udp net.PacketConn) {
	// The extra byte lets the link see that a datagram is too long.
	room := make([]byte, datagram.MaxBytes+1)
	for s.ctx.Err() == nil {
		size, err := readDatagram(udp, room)
		if err != nil {
			wait.For(s.ctx, readRetry)
			continue
		}
		s.mu.Lock()
		dropped := s.link.ReceiveDatagram(time.Now(), netip.AddrPort{}, room[:size])
		if dropped == nil {
			s.deliver()
		}
		s.mu.Unlock()
	}
}

// readDatagram ignores the sender, since a datagram's tag proves more than its address. ReadFrom would allocate that address.
func readDatagram(udp net.PacketConn, room []byte) (int, error) {
	if bare, ok := udp.(*net.UDPConn); ok {
		return bare.Read(room)
	}
	size, _, err := udp.ReadFrom(room)
	return size, err
}

func (s *linkedSocket) flushWhenDue() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-s.wake:
		case <-timer.C:
		case <-s.ctx.Done():
			return
		}
		s.mu.Lock()
		wakeAt := s.link.Flush(time.Now())
		onDatagrams, done := s.link.OnDatagrams(), s.link.Done()
		s.mu.Unlock()
		if done {
			wait.Offer(s.done, struct{}{})
		}
		if onDatagrams {
			s.usedDatagrams.Store(true)
		}
		s.to.SetOnDatagrams(onDatagrams)
		if !wakeAt.IsZero() {
			timer.Reset(time.Until(wakeAt))
		}
	}
}
