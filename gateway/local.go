package gateway

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// LocalURL is what a client dials through LocalClient. It is never resolved.
const LocalURL = "ws://localhost" + socketPath

// LocalClient returns an HTTP client whose connections reach the gateway in memory, with no socket.
// They may log in by user and role, and in all else are treated as remote ones.
func (g *Gateway) LocalClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: g.local.dial, DisableKeepAlives: true}}
}

// localConn is the gateway's end of a connection from within the process.
type localConn struct{ net.Conn }

type localListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newLocalListener() *localListener {
	return &localListener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *localListener) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- localConn{far}:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *localListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *localListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *localListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe", Name: "local"} }
