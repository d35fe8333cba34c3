package udp

import (
	"bytes"
	"net"
	"net/netip"
	"runtime"
	"testing"
	"time"
)

// eachKind runs a test on an echoing socket of each kind that this system has.
func eachKind(t *testing.T, network, address string, test func(t *testing.T, port uint16)) {
	kinds := map[string]func(*net.UDPConn) (Socket, error){
		"fastest":  New,
		"portable": func(conn *net.UDPConn) (Socket, error) { return newPortable(conn), nil },
	}
	for kind, open := range kinds {
		t.Run(network+" "+kind, func(t *testing.T) {
			conn, err := net.ListenPacket(network, address)
			if err != nil {
				t.Skip(err)
			}
			port := conn.LocalAddr().(*net.UDPAddr).AddrPort().Port()
			socket, err := open(conn.(*net.UDPConn))
			if err != nil {
				t.Fatal(err)
			}
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				// A datagram for port 0 is refused, which must not hold up those behind it.
				nowhere := Datagram{Peer: Peer{Remote: netip.MustParseAddrPort("127.0.0.1:0")}}
				socket.Serve(func(datagrams []Datagram) {
					if refused := socket.Write(append([]Datagram{nowhere}, datagrams...)); refused != 1 {
						t.Errorf("%d datagrams were refused, not 1", refused)
					}
				}, func() time.Duration { return time.Millisecond })
			}()
			test(t, port)
			socket.Close()
			<-ended
		})
	}
}

// expectEchoes uses a connected socket, which hears only the address that it writes to.
func expectEchoes(t *testing.T, host string, port uint16, sizes ...int) {
	t.Helper()
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(host), port)))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	for i, size := range sizes {
		if _, err := conn.Write(bytes.Repeat([]byte{byte(i)}, size)); err != nil {
			t.Fatal(err)
		}
	}
	echo := make([]byte, 1<<16)
	for i, size := range sizes {
		n, err := conn.Read(echo)
		if err != nil || !bytes.Equal(echo[:n], bytes.Repeat([]byte{byte(i)}, min(size, MaxBytes))) {
			t.Fatalf("datagram %d, of %d bytes, came back with %d: %v", i, size, n, err)
		}
	}
}

func TestDatagramsKeepTheirBoundsAndLongOnesAreCut(t *testing.T) {
	sizes := []int{MaxBytes, 9000}
	for size := range 2*Batch + 1 {
		sizes = append(sizes, size+1)
	}
	eachKind(t, "udp4", "127.0.0.1:0", func(t *testing.T, port uint16) { expectEchoes(t, "127.0.0.1", port, sizes...) })
	eachKind(t, "udp6", "[::1]:0", func(t *testing.T, port uint16) { expectEchoes(t, "::1", port, sizes...) })
}

func TestAnAnswerComesFromTheAddressThatWasWrittenTo(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has several loopback addresses")
	}
	for _, network := range []string{"udp", "udp4"} {
		eachKind(t, network, ":0", func(t *testing.T, port uint16) {
			expectEchoes(t, "127.0.0.2", port, 10)
			expectEchoes(t, "127.0.0.3", port, 10)
		})
	}
}
