//go:build unix

package chaos

import (
	"io"
	"net"
	"net/url"
	"sync"
	"testing"
)

// proxy stands between a client and a server of the test, so that their link can be cut.
type proxy struct {
	// URL is the server's, with the proxy's address.
	URL string

	mu        sync.Mutex
	near, far []net.Conn
	refusing  bool
}

func startProxy(t *testing.T, serverURL string) *proxy {
	target, err := url.Parse(serverURL)
	must(t, err)
	listener, err := net.Listen("tcp", anyPort)
	must(t, err)
	server := target.Host
	target.Host = listener.Addr().String()
	p := &proxy{URL: target.String()}
	t.Cleanup(func() {
		listener.Close()
		p.refuse(true)
		p.cutNear()()
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			p.link(near, server)
		}
	}()
	return p
}

// link does not pass the near side's end on, so the server can be left with a dead connection.
func (p *proxy) link(near net.Conn, server string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusing {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", server)
	if err != nil {
		near.Close()
		return
	}
	p.near, p.far = append(p.near, near), append(p.far, far)
	go func() { _, _ = io.Copy(far, near) }()
	go func() {
		_, _ = io.Copy(near, far)
		near.Close()
	}()
}

func (p *proxy) refuse(refusing bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = refusing
}

// cutNear closes the clients' side of each link, and returns a function that closes the server's.
func (p *proxy) cutNear() (cutFar func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	closeAll := func(conns []net.Conn) {
		for _, conn := range conns {
			conn.Close()
		}
	}
	closeAll(p.near)
	far := p.far
	p.near, p.far = nil, nil
	return func() { closeAll(far) }
}
