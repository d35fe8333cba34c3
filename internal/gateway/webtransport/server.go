// Package webtransport carries browsers' datagrams over QUIC. Its server makes its own certificates, which clients
// take by their hashes. It knows nothing of what the datagrams hold, or of who may send them.
package webtransport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	wt "github.com/quic-go/webtransport-go"
)

const (
	idleTimeout = 30 * time.Second
	// Streams carry only HTTP/3's own messages and one request, so they are few and their windows small.
	maxStreams  = 8
	windowBytes = 16 << 10
)

// Config describes a server.
type Config struct {
	// At most MaxPending connections may be without a session, and each for at most Timeout.
	MaxPending int
	Timeout    time.Duration
	// Admit judges a request for a session. The session ends when serve returns.
	Admit func(*http.Request) (serve func(*Session), err error)
}

// Server serves WebTransport on one socket, with one session for each connection.
type Server struct {
	config       Config
	transport    *quic.Transport
	sessions     *wt.Server
	certificates certificates
	pending      atomic.Int64
	routines     sync.WaitGroup
}

// visit is one QUIC connection. visitKey finds it in a context.
type (
	visit struct {
		conn *quic.Conn
		// asked is set by the first request. settle takes the connection off the count of pending ones.
		asked  atomic.Bool
		settle func()
		expiry *time.Timer
	}
	visitKey struct{}
)

// Start takes over a socket.
func Start(conn *net.UDPConn, config Config) (*Server, error) {
	s := &Server{config: config}
	// Every address is challenged first. QUIC would otherwise answer a forged one with three times the bytes.
	s.transport = &quic.Transport{Conn: conn, VerifySourceAddress: func(net.Addr) bool { return true }, ConnContext: s.beginVisit}
	s.sessions = &wt.Server{
		H3: &http3.Server{Handler: http.HandlerFunc(s.serveRequest), MaxHeaderBytes: windowBytes},
		// Admit has judged the origin.
		CheckOrigin: func(*http.Request) bool { return true },
	}
	secure := &tls.Config{MinVersion: tls.VersionTLS13, NextProtos: []string{http3.NextProtoH3}, SessionTicketsDisabled: true}
	secure.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := s.certificates.at(time.Now())
		return pair[0], err
	}
	listener, err := s.transport.Listen(secure, quicConfig())
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	s.routines.Go(func() { s.accept(listener) })
	return s, nil
}

func quicConfig() *quic.Config {
	return &quic.Config{
		EnableDatagrams: true, EnableStreamResetPartialDelivery: true, RequireStreamCreditRelease: true,
		MaxIdleTimeout: idleTimeout, MaxIncomingStreams: maxStreams, MaxIncomingUniStreams: maxStreams,
		InitialStreamReceiveWindow: windowBytes, MaxStreamReceiveWindow: windowBytes,
		InitialConnectionReceiveWindow: 2 * windowBytes, MaxConnectionReceiveWindow: 2 * windowBytes,
		InitialPacketSize: 1200, DisablePathMTUDiscovery: true,
	}
}

// Hashes returns the SHA-256 of each certificate that the server will use in the next six days.
func (s *Server) Hashes() ([][]byte, error) { return s.certificates.hashes(time.Now()) }

func (s *Server) beginVisit(ctx context.Context, _ *quic.ClientInfo) (context.Context, error) {
	v := &visit{settle: sync.OnceFunc(func() { s.pending.Add(-1) })}
	pending := s.pending.Add(1)
	if pending > int64(s.config.MaxPending) {
		v.settle()
		return nil, errors.New("too many connections have no session yet")
	}
	context.AfterFunc(ctx, v.settle)
	return context.WithValue(ctx, visitKey{}, v), nil
}

func (s *Server) accept(listener *quic.Listener) {
	for {
		conn, err := listener.Accept(context.Background())
		if err != nil {
			return
		}
		v := conn.Context().Value(visitKey{}).(*visit)
		v.conn, v.expiry = conn, time.AfterFunc(s.config.Timeout, func() { hangUp(conn) })
		s.routines.Go(func() {
			_ = s.sessions.ServeQUICConn(conn)
			v.expiry.Stop()
			hangUp(conn)
		})
	}
}

func (s *Server) serveRequest(w http.ResponseWriter, r *http.Request) {
	v := r.Context().Value(visitKey{}).(*visit)
	askedBefore := v.asked.Swap(true)
	if askedBefore {
		http.Error(w, "a connection takes one request", http.StatusTooManyRequests)
		return
	}
	serve, err := s.config.Admit(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	upgraded, err := s.sessions.Upgrade(w, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	v.expiry.Stop()
	v.settle()
	session := newSession(upgraded, func() { hangUp(v.conn) })
	defer session.Close()
	serve(session)
}

func hangUp(conn *quic.Conn) {
	_ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "")
}

// Close ends every session, and closes the socket.
func (s *Server) Close() {
	_ = s.sessions.Close()
	_ = s.transport.Close()
	_ = s.transport.Conn.Close()
	s.routines.Wait()
}
