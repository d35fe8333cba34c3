package node_test

import (
	"math"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func TestAMistakeInTheSettingsForDatagramsNamesItsFlag(t *testing.T) {
	taken, err := net.ListenPacket("udp", node.AnyPort)
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for says, access := range map[string]node.Access{
		"--udp: ":                 {UDP: "7700"},
		"address with --udp":      {UDP: taken.LocalAddr().String()},
		"with --webtransport":     {WebTransport: taken.LocalAddr().String()},
		"a port of its own":       {UDP: "127.0.0.1:7710", WebTransport: "127.0.0.1:7710"},
		"pass --udp too":          {PublicUDP: ":7710"},
		"--public-udp is":         {UDP: node.AnyPort, PublicUDP: "0.0.0.0:7710"},
		"--public-webtransport: ": {WebTransport: node.AnyPort, PublicWebTransport: "example.com"},
		"--loss is 101":           {Loss: 101},
		"--loss is NaN":           {Loss: math.NaN()},
	} {
		access.Listen, access.Dev = node.AnyPort, true
		n, err := node.StartGateway(node.Config{World: edited(t), Log: testcluster.Log(t)},
			node.Cluster{NATS: "nats://" + testcluster.FreeAddresses(t, 1)[0], Secret: testcluster.ClusterSecret}, access)
		if err == nil {
			n.Close()
		}
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestClientsReturnToDatagramsAtTheSameAddressAfterAReload(t *testing.T) {
	t.Parallel()
	n, err := node.StartEmbedded(node.Config{World: edited(t), Log: testcluster.Log(t)},
		node.Embedded{Reloadable: true}, node.Access{Listen: node.AnyPort, UDP: node.AnyPort, Dev: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.Close)
	if err := n.WaitReady(testcluster.Context(t)); err != nil {
		t.Fatal(err)
	}
	before, _ := n.DatagramAddresses()
	ada := testcluster.Dial(t, n.URL(), client.Options{User: "ada"})
	testcluster.Eventually(t, "ada is on UDP", func() bool { return ada.Transport() == client.TransportUDP })
	var returned atomic.Bool
	ada.Listen(client.Listener{Transport: func(to client.Transport) { returned.Store(to == client.TransportUDP) }})

	socketsKept, err := n.Reload(testcluster.Context(t), edited(t, "int32 rings = 1;", "int32 rings = 1; int32 drops = 2;"))
	if after, _ := n.DatagramAddresses(); err != nil || socketsKept || after != before {
		t.Fatalf("UDP moved from %s to %s, the sockets were kept: %v, %v", before, after, socketsKept, err)
	}
	testcluster.Eventually(t, "ada is on UDP again", returned.Load)
	testcluster.Do(t, ada, client.Spawn{Type: "Sailor", Map: "coast"})
}
