package webtransport

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"net/http"
	"slices"

	wt "github.com/quic-go/webtransport-go"
)

// queuedDatagrams may wait for QUIC's own congestion control, behind the 32 that the library holds.
const queuedDatagrams = 64

// Session is either end of a WebTransport session. Only its datagrams are used.
type Session struct {
	session *wt.Session
	unsent  chan []byte
	hangUp  func()
}

func newSession(session *wt.Session, hangUp func()) *Session {
	s := &Session{session: session, unsent: make(chan []byte, queuedDatagrams), hangUp: hangUp}
	go s.write()
	return s
}

// write has a goroutine to itself, since the library blocks while its queue is full.
func (s *Session) write() {
	for ended := s.session.Context().Done(); ; {
		select {
		case datagram := <-s.unsent:
			_ = s.session.SendDatagram(datagram)
		case <-ended:
			return
		}
	}
}

// Send neither blocks nor keeps the slice. It reports false if the datagram found no room.
func (s *Session) Send(datagram []byte) bool {
	select {
	case s.unsent <- bytes.Clone(datagram):
		return true
	default:
		return false
	}
}

// Receive waits for a datagram. An error means that the session has ended.
func (s *Session) Receive() ([]byte, error) { return s.session.ReceiveDatagram(s.session.Context()) }

// Close ends the session and its connection. It does not wait.
func (s *Session) Close() { go s.hangUp() }

// Dial connects as a browser does, to a server whose certificate has one of the hashes. It is for bots and tests.
func Dial(ctx context.Context, url string, hashes [][]byte, header http.Header) (*Session, error) {
	secure := &tls.Config{InsecureSkipVerify: true} //nolint:gosec // VerifyConnection checks the certificate.
	secure.VerifyConnection = func(state tls.ConnectionState) error {
		hash := sha256.Sum256(state.PeerCertificates[0].Raw)
		if !slices.ContainsFunc(hashes, func(known []byte) bool { return bytes.Equal(known, hash[:]) }) {
			return errors.New("the server's certificate has none of the hashes")
		}
		return nil
	}
	_, session, err := (&wt.Transport{TLSClientConfig: secure, QUICConfig: quicConfig()}).Dial(ctx, url, header) //nolint:bodyclose // The body is the session.
	if err != nil {
		return nil, err
	}
	return newSession(session, func() { _ = session.CloseWithError(0, "") }), nil
}
