// Package udp is one UDP socket that serves many peers. It answers each peer from the address that the peer wrote to,
// and on Linux it moves many datagrams with each system call. It knows nothing of what the datagrams hold.
package udp

import (
	"net"
	"net/netip"
	"time"
)

const (
	// Batch is the most datagrams that one system call moves.
	Batch = 64
	// MaxBytes is the most that is read of a datagram. A longer one is cut to this length.
	MaxBytes = 1536
	// bufferBytes holds a tick's traffic of some thousand peers. The system may grant less.
	bufferBytes = 4 << 20
)

// Peer is the two ends of a path.
type Peer struct {
	Remote netip.AddrPort
	// Local is the address that the peer wrote to, if the socket has several. An answer from any other address
	// would be dropped by the peer's router.
	Local netip.Addr
}

// Datagram is one datagram, and where it comes from or goes to.
type Datagram struct {
	Data []byte
	Peer Peer
}

// Socket may be written by any goroutine.
type Socket interface {
	// Serve hands over what arrives, until the socket is closed. The datagrams are valid until take returns.
	// Waking for each of many datagrams costs more than handling them. So once the socket has been read empty,
	// it may be left alone for as long as pause says.
	Serve(take func([]Datagram), pause func() time.Duration)
	// Write returns how many of the datagrams the system would not take.
	Write(datagrams []Datagram) (refused int)
	// Overflows counts the datagrams that the system dropped because Serve was too slow. Only Linux tells.
	Overflows() uint64
	Close()
}

// New takes over a socket.
func New(conn *net.UDPConn) (Socket, error) {
	_ = conn.SetReadBuffer(bufferBytes)
	_ = conn.SetWriteBuffer(bufferBytes)
	return newFastest(conn)
}

func boundTo(conn *net.UDPConn) netip.Addr { return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr() }
