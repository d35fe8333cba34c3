package sdks

import (
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// cable carries TCP to a gateway, and can fail.
type cable struct {
	url string
	// deaf makes it lose what the gateway sends.
	deaf atomic.Bool

	mu      sync.Mutex
	down    bool
	sockets []net.Conn
}

func newCable(t *testing.T, gatewayURL string) *cable {
	target, _ := url.Parse(gatewayURL)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c := &cable{url: "ws://" + listener.Addr().String() + target.Path}
	t.Cleanup(func() {
		_ = listener.Close()
		c.setDown(true)
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			c.join(near, target.Host)
		}
	}()
	return c
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (c *cable) join(near net.Conn, address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		_ = near.Close()
		return
	}
	far, err := net.Dial("tcp", address)
	if err != nil {
		_ = near.Close()
		return
	}
	c.sockets = append(c.sockets, near, far)
	carry := func(to io.Writer, from net.Conn) {
		_, _ = io.Copy(to, from)
		_, _ = near.Close(), far.Close()
	}
	go carry(far, near)
	go carry(writerFunc(func(data []byte) (int, error) {
		if c.deaf.Load() {
			return len(data), nil
		}
		return near.Write(data)
	}), far)
}

// setDown cuts every connection and refuses new ones, or mends the cable.
func (c *cable) setDown(down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, socket := range c.sockets {
		_ = socket.Close()
	}
	c.down, c.sockets = down, nil
	c.deaf.Store(false)
}

// firewall carries one client's datagrams to a gateway and back, unless it is blocking them.
type firewall struct {
	socket   *net.UDPConn
	blocking atomic.Bool
	blocked  atomic.Int64
}

func newFirewall(t *testing.T) *firewall {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	return &firewall{socket: socket}
}

func (f *firewall) carry(gatewayAddress string) {
	gateway, _ := net.ResolveUDPAddr("udp", gatewayAddress)
	var player *net.UDPAddr
	for data := make([]byte, 2048); ; {
		size, from, err := f.socket.ReadFromUDP(data)
		if err != nil {
			return
		}
		to := player
		if from.Port != gateway.Port {
			player, to = from, gateway
		}
		if f.blocking.Load() {
			f.blocked.Add(1)
		} else {
			_, _ = f.socket.WriteToUDP(data[:size], to)
		}
	}
}
