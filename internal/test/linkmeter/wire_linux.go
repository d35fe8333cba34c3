package main

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ambit-net/ambit/internal/process/wait"
)

const (
	// The headers of IPv4 with UDP, and with TCP and its timestamps.
	udpHeaders, tcpHeaders = 28, 52
	shuffleChance          = 0.1
	mostLate               = 100 * time.Millisecond
)

// wire counts one client's IP bytes, and impairs its datagrams. Bytes count as they reach the client and as they leave it.
type wire struct {
	mu  sync.Mutex
	tcp *net.TCPConn
	// down and up leave out the present TCP connection, which the kernel counts.
	down, up                  int64
	shuffled                  bool
	blockedFrom, blockedUntil time.Time
}

func (w *wire) impair(activity string, start time.Time, length time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shuffled = activity == "shuffle"
	if activity == "block" {
		w.blockedFrom, w.blockedUntil = start.Add(length/3), start.Add(2*length/3)
	}
}

func (w *wire) ipBytes() (down, up int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	down, up = countTCP(w.tcp)
	return w.down + down, w.up + up
}

// countTCP gives zeros for a connection that is closed.
func countTCP(conn *net.TCPConn) (down, up int64) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, 0
	}
	_ = raw.Control(func(fd uintptr) {
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		if err == nil {
			down = int64(info.Bytes_received) + tcpHeaders*int64(info.Segs_in)
			up = int64(info.Bytes_sent) + tcpHeaders*int64(info.Segs_out)
		}
	})
	return down, up
}

func (w *wire) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tcp = conn.(*net.TCPConn)
	return countedTCP{w.tcp, w}, nil
}

// countedTCP keeps a connection's count when the connection is closed.
type countedTCP struct {
	*net.TCPConn
	wire *wire
}

func (c countedTCP) Close() error {
	c.wire.mu.Lock()
	defer c.wire.mu.Unlock()
	down, up := countTCP(c.TCPConn)
	c.wire.down, c.wire.up = c.wire.down+down, c.wire.up+up
	return c.TCPConn.Close()
}

// pass counts a datagram, and delivers it as the phase demands.
func (w *wire) pass(total *int64, data []byte, deliver func([]byte)) {
	w.mu.Lock()
	*total += int64(len(data) + udpHeaders)
	now, shuffled := time.Now(), w.shuffled
	blocked := now.After(w.blockedFrom) && now.Before(w.blockedUntil)
	w.mu.Unlock()
	data = bytes.Clone(data)
	late, doubled := shuffled && rand.Float64() < shuffleChance, shuffled && rand.Float64() < shuffleChance
	if late || doubled {
		time.AfterFunc(rand.N(mostLate), func() { deliver(data) })
	}
	if !blocked && (!late || doubled) {
		deliver(data)
	}
}

func (w *wire) listen() (net.PacketConn, error) {
	conn, err := net.ListenPacket("udp", ":0")
	if err != nil {
		return nil, err
	}
	c := &impairedUDP{PacketConn: conn, wire: w, arrived: make(chan []byte, 1024), closed: make(chan struct{})}
	go c.read()
	return c, nil
}

type impairedUDP struct {
	net.PacketConn
	wire    *wire
	arrived chan []byte
	closed  chan struct{}
}

func (c *impairedUDP) read() {
	defer close(c.closed)
	room := make([]byte, 2048)
	for {
		size, _, err := c.PacketConn.ReadFrom(room)
		if err != nil {
			return
		}
		c.wire.pass(&c.wire.down, room[:size], func(data []byte) { wait.Offer(c.arrived, data) })
	}
}

func (c *impairedUDP) ReadFrom(room []byte) (int, net.Addr, error) {
	select {
	case data := <-c.arrived:
		return copy(room, data), nil, nil
	case <-c.closed:
		return 0, nil, net.ErrClosed
	}
}

func (c *impairedUDP) WriteTo(data []byte, to net.Addr) (int, error) {
	c.wire.pass(&c.wire.up, data, func(data []byte) { _, _ = c.PacketConn.WriteTo(data, to) })
	return len(data), nil
}
