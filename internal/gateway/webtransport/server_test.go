package webtransport

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
)

// startEcho serves sessions at the path /echo.
func startEcho(t *testing.T, config Config) (ctx context.Context, address string, hashes [][]byte) {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	config.Admit = func(r *http.Request) (func(*Session), error) {
		if r.URL.Path != "/echo" {
			return nil, errors.New("no such path")
		}
		return func(s *Session) {
			for datagram, err := s.Receive(); err == nil; datagram, err = s.Receive() {
				s.Send(datagram)
			}
		}, nil
	}
	server, err := Start(conn, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	hashes, err = server.Hashes()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx, conn.LocalAddr().String(), hashes
}

func dialQUIC(ctx context.Context, address string) (*quic.Conn, error) {
	return quic.DialAddr(ctx, address, &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"h3"}}, quicConfig())
}

func TestASessionNeedsTheRightHashAndAdmission(t *testing.T) {
	ctx, address, hashes := startEcho(t, Config{MaxPending: 8, Timeout: time.Minute})
	if _, err := Dial(ctx, "https://"+address+"/echo", hashes[1:], nil); err == nil {
		t.Error("a certificate with another hash was taken")
	}
	if _, err := Dial(ctx, "https://"+address+"/other", hashes, nil); err == nil {
		t.Error("a request that was not admitted got a session")
	}
	session, err := Dial(ctx, "https://"+address+"/echo", hashes, nil)
	if err != nil {
		t.Fatal(err)
	}
	context.AfterFunc(ctx, session.Close)
	sent := bytes.Repeat([]byte{7}, 1100)
	session.Send(sent)
	if echo, err := session.Receive(); !bytes.Equal(echo, sent) {
		t.Errorf("%d bytes came back: %v", len(echo), err)
	}
}

func TestConnectionsWithNoSessionAreFew(t *testing.T) {
	ctx, address, hashes := startEcho(t, Config{MaxPending: 1, Timeout: time.Minute})
	session, err := Dial(ctx, "https://"+address+"/echo", hashes, nil)
	if err != nil {
		t.Fatal(err)
	}
	context.AfterFunc(ctx, session.Close)
	session.Send([]byte("served"))
	_, _ = session.Receive()
	if _, err := dialQUIC(ctx, address); err != nil {
		t.Fatalf("a connection with a session still takes a place: %v", err)
	}
	if _, err := dialQUIC(ctx, address); err == nil {
		t.Error("a second connection with no session was taken")
	}
}

func TestAConnectionThatAsksForNoSessionIsClosed(t *testing.T) {
	ctx, address, _ := startEcho(t, Config{MaxPending: 1, Timeout: 200 * time.Millisecond})
	conn, err := dialQUIC(ctx, address)
	if err != nil {
		t.Fatal(err)
	}
	<-conn.Context().Done()
	if _, closed := errors.AsType[*quic.ApplicationError](context.Cause(conn.Context())); !closed {
		t.Errorf("the connection ended by %v", context.Cause(conn.Context()))
	}
}
