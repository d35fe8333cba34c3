package bench

import (
	"cmp"
	"context"
	"math"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/webtransport"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/datagram"
)

// carrier is a light bot's connection: a Socket, or a linkedSocket.
type carrier interface {
	Send(message []byte)
	Next() ([]byte, error)
	Listen(each func(message []byte))
	Close()
}

// linkedSocket is a Socket with a datagram link, which it uses from Listen on. Unlike the SDK it sends on its caller's
// goroutine, and it can speak WebTransport.
type linkedSocket struct {
	socket *Socket
	each   func(message []byte)
	timer  *time.Timer

	mu   sync.Mutex
	link *datagram.Link
	// These are nil until the datagrams' own socket is open.
	write  func(data []byte)
	hangUp func()
}

func newLinkedSocket(socket *Socket, kind clientpb.Datagrams) *linkedSocket {
	s := &linkedSocket{socket: socket}
	s.link = datagram.NewClient(datagram.Config{Carriers: s, MaxMessage: maxMessageBytes, MaxQueued: maxMessageBytes}, kind)
	s.timer = time.AfterFunc(math.MaxInt64, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.flush(time.Now())
	})
	return s
}

// SendSocket implements datagram.Carriers.
func (s *linkedSocket) SendSocket(message []byte) { s.socket.Send(message) }

// SendDatagram implements datagram.Carriers.
func (s *linkedSocket) SendDatagram(_ netip.AddrPort, data []byte) { s.write(data) }

func (s *linkedSocket) Send(message []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A backlog that large shows in the check of the replicas.
	_ = s.link.Send(message)
	s.flush(time.Now())
}

func (s *linkedSocket) flush(now time.Time) {
	if s.write == nil {
		return
	}
	if wakeAt := s.link.Flush(now); !wakeAt.IsZero() {
		s.timer.Reset(wakeAt.Sub(now))
	}
}

// Next is for the time before Listen, when every message but the offer is plain.
func (s *linkedSocket) Next() ([]byte, error) {
	for {
		message, err := s.socket.Next()
		if err != nil {
			return nil, err
		}
		plain, err := s.link.ReceiveSocket(time.Now(), message)
		if plain || err != nil {
			return message, err
		}
	}
}

func (s *linkedSocket) Listen(each func(message []byte)) {
	s.each = each
	if offer := s.link.Offer(); offer != nil {
		go s.serveDatagrams(offer)
	}
	var room []byte
	s.socket.Listen(func(message []byte) {
		if !datagram.IsPacket(message) {
			each(message)
			return
		}
		// The socket has counted the packet as a message.
		s.socket.meter.Messages.Add(-1)
		s.receive(&room, func(now time.Time) { _, _ = s.link.ReceiveSocket(now, message) })
	})
}

// receive gives the link something, and hands over the messages that are then whole.
func (s *linkedSocket) receive(room *[]byte, give func(now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	give(time.Now())
	for message, ok, _ := s.link.Next(); ok; message, ok, _ = s.link.Next() {
		*room = append((*room)[:0], message...)
		s.mu.Unlock()
		s.socket.meter.Messages.Add(1)
		s.each(*room)
		s.mu.Lock()
	}
	s.flush(time.Now())
}

// serveDatagrams leaves the bot on its WebSocket if datagrams fail, which the report then shows.
func (s *linkedSocket) serveDatagrams(offer *clientpb.Offer) {
	read, write, hangUp, err := s.open(offer)
	if err != nil {
		return
	}
	defer hangUp()
	s.mu.Lock()
	s.write, s.hangUp = write, hangUp
	s.flush(time.Now())
	s.mu.Unlock()
	var room []byte
	for !s.socket.closed.Load() {
		data, err := read()
		if err != nil {
			return
		}
		s.socket.meter.Bytes.Add(int64(len(data)))
		s.receive(&room, func(now time.Time) { _ = s.link.ReceiveDatagram(now, netip.AddrPort{}, data) })
	}
}

func (s *linkedSocket) open(offer *clientpb.Offer) (read func() ([]byte, error), write func([]byte), hangUp func(), err error) {
	ctx, cancel := context.WithTimeout(context.Background(), joinTimeout)
	defer cancel()
	if offer.GetUrl() != "" {
		session, err := webtransport.Dial(ctx, offer.GetUrl(), offer.GetCertificateHashes(), nil)
		return session.Receive, func(data []byte) { session.Send(data) }, session.Close, err
	}
	host, port, _ := net.SplitHostPort(offer.GetAddress())
	peer, _, _ := net.SplitHostPort(s.socket.conn.RemoteAddr().String())
	conn, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(cmp.Or(host, peer), port))
	room := make([]byte, datagram.MaxBytes)
	read = func() ([]byte, error) {
		size, err := conn.Read(room)
		return room[:size], err
	}
	return read, func(data []byte) { _, _ = conn.Write(data) }, func() { _ = conn.Close() }, err
}

func (s *linkedSocket) onDatagrams() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.link.OnDatagrams()
}

func (s *linkedSocket) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.link.Finish(time.Now())
	s.socket.Close()
	s.timer.Stop()
	if s.hangUp != nil {
		s.hangUp()
	}
}
