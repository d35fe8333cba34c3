package gateway

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
)

func tcpPair(t testing.TB) (server, client *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if client, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)); err == nil {
		server, err = listener.AcceptTCP()
	}
	if err != nil {
		t.Fatal(err)
	}
	_ = client.SetDeadline(time.Now().Add(time.Minute))
	t.Cleanup(func() {
		server.Close()
		client.Close()
	})
	return server, client
}

// bothWays runs a test on a bare socket, and on one that is wrapped as TLS wraps it.
func bothWays(t *testing.T, test func(t *testing.T, server net.Conn, client *net.TCPConn)) {
	t.Run("direct", func(t *testing.T) {
		server, client := tcpPair(t)
		test(t, server, client)
	})
	t.Run("wrapped", func(t *testing.T) {
		server, client := tcpPair(t)
		test(t, struct{ *net.TCPConn }{server}, client)
	})
}

func ownSocket(conn net.Conn, maxPending int) *socket {
	s := newSocket(conn, maxPending)
	s.useDescriptor()
	return s
}

func numbered(n int) []byte { return bytes.Repeat([]byte{byte(n)}, 30_001) }

func TestAClientThatStopsReadingBlocksNobodyAndLosesNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, server net.Conn, client *net.TCPConn) {
		const backlog = 1 << 20
		s, sent := ownSocket(server, backlog), 0
		for overflow := false; !overflow || !s.full(); s.flush() {
			if _, overflow = s.queue(ws.OpBinary, numbered(sent)); !overflow {
				sent++
			}
		}
		s.mu.Lock()
		if len(s.pending) > backlog+2*len(numbered(0)) {
			t.Errorf("%d bytes wait for a client that does not read", len(s.pending))
		}
		s.mu.Unlock()
		for n := range sent {
			if got, err := wsutil.ReadServerBinary(client); err != nil || !bytes.Equal(got, numbered(n)) {
				t.Fatalf("message %d of %d: %v", n, sent, err)
			}
		}
		s.finish([]byte("bye"), false)
		s.flush()
		rest, err := io.ReadAll(client)
		if want := appendWebSocketFrame(appendWebSocketFrame(nil, ws.OpBinary, []byte("bye")), ws.OpClose, []byte{0x03, 0xe8}); err != nil || !bytes.Equal(rest, want) {
			t.Errorf("the connection ended with %q, %v", rest, err)
		}
	})
}

func TestEveryByteIsReadWhateverTheSizeOfWrites(t *testing.T) {
	bothWays(t, func(t *testing.T, server net.Conn, client *net.TCPConn) {
		var want, got []byte
		for size := 1; size < 200_000; size += 1 + size/8 {
			want = append(want, bytes.Repeat([]byte{byte(size)}, size)...)
		}
		go func() {
			for rest, size := want, 1; len(rest) > 0; size = size%1500 + 1 {
				n, _ := client.Write(rest[:min(size, len(rest))])
				rest = rest[max(n, 1):]
			}
		}()
		_ = server.SetDeadline(time.Now().Add(time.Minute))
		ownSocket(server, 0).read(func(data []byte) bool {
			got = append(got, data...)
			return len(got) < len(want)
		}, func() bool { return false })
		if !bytes.Equal(got, want) {
			t.Errorf("read %d bytes of %d", len(got), len(want))
		}
	})
}

func TestAClientThatLeavesRightAfterItsLastMessageIsNoticed(t *testing.T) {
	server, client := tcpPair(t)
	s, ended := ownSocket(server, 0), make(chan struct{})
	_, _ = client.Write([]byte("last words"))
	client.Close()
	go func() {
		s.read(func([]byte) bool { return true }, func() bool { return false })
		close(ended)
	}()
	for deadline := time.After(time.Minute); ; s.housekeep() {
		select {
		case <-ended:
			return
		case <-time.After(time.Millisecond):
		case <-deadline:
			t.Fatal("the reader still waits")
		}
	}
}

func TestABurstDoesNotKeepItsBuffer(t *testing.T) {
	server, client := tcpPair(t)
	s := ownSocket(server, 0)
	s.queue(ws.OpBinary, make([]byte, 20_000))
	s.flush()
	if _, err := wsutil.ReadServerBinary(client); err != nil {
		t.Fatal(err)
	}
	s.housekeep()
	s.housekeep()
	if cap(s.pending) > keptBytes {
		t.Errorf("a quiet socket holds %d bytes", cap(s.pending))
	}
}

// frameRound returns a function that sends one frame to each of some clients, as a tick does, and reads it.
func frameRound(t testing.TB, clients int) func() {
	c := &core{}
	var connections []*connection
	var ends []net.Conn
	for range clients {
		server, client := tcpPair(t)
		connections, ends = append(connections, &connection{gateway: &Gateway{core: c}, socket: ownSocket(server, 0)}), append(ends, client)
	}
	frame, received := make([]byte, 300), make([]byte, 304)
	return func() {
		for _, p := range connections {
			p.Send(frame)
		}
		c.unsent.write()
		c.unsent = nil
		for _, end := range ends {
			if _, err := io.ReadFull(end, received); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestAFrameAllocatesNothing(t *testing.T) {
	const clients = 200
	// A pool may drop its batch, as it does at random under the race detector.
	if allocations := testing.AllocsPerRun(20, frameRound(t, clients)); allocations > clients/20 {
		t.Errorf("a round of %d frames made %v allocations", clients, allocations)
	}
}

func BenchmarkRoundOf200Frames(b *testing.B) {
	round := frameRound(b, 200)
	round()
	b.ReportAllocs()
	for b.Loop() {
		round()
	}
}

func TestAPolledSocketLosesNothingAndWakesAgainAfterwards(t *testing.T) {
	server, client := tcpPair(t)
	_ = server.SetDeadline(time.Now().Add(time.Minute))
	s := ownSocket(server, 0)
	if s.direct == nil {
		t.Skip("only a bare TCP socket on Linux is polled")
	}
	var got []byte
	take := func(data []byte) bool {
		got = append(got, data...)
		return len(got) < 3
	}
	for _, sent := range []string{"a", "b"} {
		_, _ = client.Write([]byte(sent))
		for !bytes.HasSuffix(got, []byte(sent)) {
			if !s.read(take, func() bool { return true }) {
				t.Fatalf("the socket was not left to be polled, having read %q", got)
			}
		}
	}
	// One byte is far below what wakes a polled socket.
	var write sync.Once
	awake := func() bool {
		write.Do(func() { go func() { _, _ = client.Write([]byte("c")) }() })
		return false
	}
	if s.read(take, awake) || string(got) != "abc" {
		t.Fatalf("read %q", got)
	}
}

func TestASocketThatWasCutWritesToNoLaterConnection(t *testing.T) {
	old, _ := tcpPair(t)
	s := ownSocket(old, 0)
	s.queue(ws.OpBinary, []byte("secret"))
	if s.cut(); s.fd != 0 {
		t.Error("the socket has kept its number")
	}
	server, client := tcpPair(t)
	s.flush()
	for _, ends := range [][2]*net.TCPConn{{server, client}, {client, server}} {
		_ = ends[0].CloseWrite()
		if got, err := io.ReadAll(ends[1]); len(got) > 0 || err != nil {
			t.Errorf("the later connection got %q, %v", got, err)
		}
	}
}

func TestAFailedWriteLeavesAClientsLastWordsToBeRead(t *testing.T) {
	server, client := tcpPair(t)
	s := ownSocket(server, 0)
	if s.direct == nil {
		t.Skip("only Linux keeps what came before a reset")
	}
	_, _ = client.Write([]byte("last words"))
	_ = client.SetLinger(0)
	client.Close()
	s.spare = bytes.Repeat(numbered(0), 1000)
	s.drain()
	room := make([]byte, 100)
	if n, _ := s.readOnce(room); string(room[:n]) != "last words" {
		t.Errorf("read %q", room[:n])
	}
}

func TestASocketThatIsToldToStopIsNotPolled(t *testing.T) {
	server, client := tcpPair(t)
	if newDirect(server) == nil {
		t.Skip("sockets are polled only on Linux")
	}
	stopped := false
	polled := ownSocket(server, 0).read(func([]byte) bool { stopped = true; return false }, func() bool {
		_, _ = client.Write([]byte("just as polling begins"))
		return true
	})
	if polled && stopped {
		t.Error("it is polled")
	}
}
