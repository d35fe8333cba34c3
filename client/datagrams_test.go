package client_test

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func startWithUDP(t *testing.T) *testcluster.Cluster {
	return testcluster.Start(t, testcluster.Config{World: lingering(), Access: func(a *node.Access) { a.UDP = "127.0.0.1:0" }})
}

// device is a client's network: a UDP socket that can be blocked or given a new address, and a TCP one that can break.
type device struct {
	net.PacketConn
	blocked atomic.Bool
	// toLose is how many of the next datagrams are lost on their way out.
	toLose atomic.Int64
	udp    atomic.Pointer[net.UDPConn]
	tcp    atomic.Pointer[breakable]
}

func (d *device) dial(t *testing.T, cluster *testcluster.Cluster) *client.Client {
	c := testcluster.Dial(t, cluster.URL(), client.Options{
		User: "ops", Role: client.Server,
		HTTPClient:   &http.Client{Transport: &http.Transport{DialContext: d.dialTCP}},
		ListenPacket: func() (net.PacketConn, error) { return d, d.newAddress() },
	})
	c.Listen(client.Listener{Disconnected: func(why client.Disconnection) { t.Errorf("disconnected: %+v", why) }})
	awaitTransport(t, c, client.TransportUDP)
	return c
}

func (d *device) newAddress() error {
	fresh, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if old := d.udp.Swap(fresh); old != nil {
		_ = old.Close()
	}
	return err
}

func (d *device) ReadFrom(room []byte) (int, net.Addr, error) {
	for {
		size, from, err := d.udp.Load().ReadFrom(room)
		if err != nil || !d.blocked.Load() {
			return size, from, err
		}
	}
}

func (d *device) WriteTo(data []byte, to net.Addr) (int, error) {
	left := d.toLose.Add(-1)
	if left >= 0 || d.blocked.Load() {
		return len(data), nil
	}
	return d.udp.Load().WriteTo(data, to)
}

func (d *device) Close() error { return d.udp.Load().Close() }

func (d *device) dialTCP(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	d.tcp.Store(&breakable{TCPConn: conn.(*net.TCPConn)})
	return d.tcp.Load(), nil
}

// breakable fails as a socket does whose address has gone.
type breakable struct {
	*net.TCPConn
	broken atomic.Bool
}

func (b *breakable) reset() {
	b.broken.Store(true)
	_ = b.SetLinger(0)
	_ = b.Close()
}

func (b *breakable) Read(room []byte) (int, error) {
	size, err := b.TCPConn.Read(room)
	if b.broken.Load() {
		return 0, &net.OpError{Op: "read", Err: syscall.ECONNABORTED}
	}
	return size, err
}

func awaitTransport(t *testing.T, c *client.Client, want client.Transport) {
	t.Helper()
	testcluster.Eventually(t, "the transport is "+string(want), func() bool { return c.Transport() == want })
}

func TestNoCommandIsLostWhenUDPIsBlockedAndUnblocked(t *testing.T) {
	cluster, d := startWithUDP(t), new(device)
	c := d.dial(t, cluster)
	const perRound = 50
	var replies sync.WaitGroup
	for _, blocked := range []bool{true, false} {
		d.blocked.Store(blocked)
		for range perRound {
			replies.Add(1)
			c.Send(client.Spawn{Type: "Barrel", Map: "caves", At: here}, func(_ client.Reply, err error) {
				defer replies.Done()
				if err != nil {
					t.Error(err)
				}
			})
		}
		awaitTransport(t, c, map[bool]client.Transport{true: client.TransportWebSocket, false: client.TransportUDP}[blocked])
		replies.Wait()
	}
	testcluster.Eventually(t, "each spawn has made one barrel", func() bool {
		return len(testcluster.Do(t, c, client.List{Map: "caves", Type: "Barrel"}).Entities) == 2*perRound
	})
}

func TestAClientOutlastsAChangeOfItsAddress(t *testing.T) {
	cluster, d := startWithUDP(t), new(device)
	c := d.dial(t, cluster)
	watch(t, c)
	d.tcp.Load().reset()
	if err := d.newAddress(); err != nil {
		t.Fatal(err)
	}
	id := spawnBarrel(t, c)
	testcluster.Eventually(t, "the new barrel is in view", func() bool {
		_, held := c.Entity(id)
		return held
	})
}

func TestCloseDeliversCommandsWhoseDatagramsWereLost(t *testing.T) {
	cluster, d := startWithUDP(t), new(device)
	c, other := d.dial(t, cluster), cluster.Dial("other", client.Server)
	d.blocked.Store(true)
	c.Send(client.Spawn{Type: "Barrel", Map: "caves", At: here}, nil)
	c.Close()
	testcluster.Eventually(t, "the barrel exists", func() bool {
		return len(testcluster.Do(t, other, client.List{Map: "caves", Type: "Barrel"}).Entities) == 1
	})
}

func TestCloseDeliversCommandsThoughTheSocketIsBrokenAndADatagramIsLost(t *testing.T) {
	cluster, d := startWithUDP(t), new(device)
	c, other := d.dial(t, cluster), cluster.Dial("other", client.Server)
	watch(t, c)
	d.tcp.Load().reset()
	testcluster.Do(t, c, client.Ping{})
	d.toLose.Store(1)
	c.Send(client.Spawn{Type: "Barrel", Map: "caves", At: here}, nil)
	c.Close()
	testcluster.Eventually(t, "the barrel exists", func() bool {
		return len(testcluster.Do(t, other, client.List{Map: "caves", Type: "Barrel"}).Entities) == 1
	})
}

func TestTheTransportOptionIsObeyedAndChecked(t *testing.T) {
	cluster := startWithUDP(t)
	plain := testcluster.Dial(t, cluster.URL(), client.Options{User: "plain", Transport: client.TransportWebSocket, ListenPacket: func() (net.PacketConn, error) {
		t.Error("the client opened a UDP socket")
		return nil, net.ErrClosed
	}})
	awaitTransport(t, cluster.Dial("auto", client.Player), client.TransportUDP)
	testcluster.Do(t, plain, client.Ping{})
	if _, err := client.New(cluster.URL(), client.Options{Transport: client.TransportUDP}); err == nil || !strings.Contains(err.Error(), "auto or websocket") {
		t.Errorf("demanding UDP gave %v", err)
	}
}
