package gateway_test

import (
	"bytes"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/gateway/webtransport"
	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

func awaitMetric(t *testing.T, cluster *testcluster.Cluster, name, label string, holds func(float64) bool) {
	t.Helper()
	pace := time.Tick(25 * time.Millisecond)
	testcluster.Eventually(t, name+" with "+label+" is as expected", func() bool {
		<-pace
		return holds(metric(t, cluster, "ambit_gateway_"+name, label))
	})
}

func is(want float64) func(float64) bool { return func(got float64) bool { return got == want } }

func above(least float64) func(float64) bool { return func(got float64) bool { return got > least } }

func TestCommandsAndRepliesKeepTheirOrderAcrossLossAndSwitches(t *testing.T) {
	eachTransport(t, func(t *testing.T, kind clientpb.Datagrams, label string) {
		cluster := testcluster.Start(t, testcluster.Config{Access: func(a *node.Access) {
			withDatagrams(a)
			a.Loss, a.Delay = 10, 40*time.Millisecond
		}})
		c := logInLinked(t, cluster.URL(), kind, &clientpb.Hello{User: "ada"})
		c.command(ping())
		c.open()
		pace := time.Tick(10 * time.Millisecond)
		for _, blocked := range []bool{false, true, false} {
			c.with(func() { c.blocked = blocked })
			settled := 0
			testcluster.Eventually(t, "the client has used its new carrier for a while", func() bool {
				<-pace
				c.command(ping())
				c.with(func() {
					if c.link.OnDatagrams() != blocked {
						settled++
					}
				})
				return settled > 50
			})
		}
		c.do(ping())
		replies := c.replies()
		for i, reply := range replies {
			if reply.Number != uint64(i+1) || reply.Failure != nil {
				t.Fatalf("reply %d of %d is %v", i+1, len(replies), reply)
			}
		}
		awaitMetric(t, cluster, "transport_clients", label, is(1))
		awaitMetric(t, cluster, "transport_clients", `transport="websocket"`, is(0))
		awaitMetric(t, cluster, "datagrams_lost_total", label, above(0))
		awaitMetric(t, cluster, "datagrams_sent_total", label, above(50))
		awaitMetric(t, cluster, "transport_round_trip_seconds", label, above(0.035))
	})
}

func TestABadDatagramIsDroppedAndCountedAndDisturbsNobody(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Config{Access: withDatagrams})
	check := bystander(t, cluster)
	c := onDatagrams(t, cluster.URL(), byUDP, &clientpb.Hello{User: "ada"})
	var good []byte
	c.with(func() { good = c.lastSent })
	c.do(ping())
	flipped := func(at int) []byte {
		bad := bytes.Clone(good)
		bad[at] ^= 1
		return bad
	}
	stranger := dialUDP(t, c.offer().GetAddress())
	for cause, datagrams := range map[string][][]byte{
		"repeated": {good, good},
		"forged":   {flipped(7), flipped(8), flipped(len(good) - 1), good[:len(good)-1], slices.Concat(good, []byte{0})},
		"unknown":  {flipped(0)},
		"size":     {nil, good[:18], slices.Concat(good, make([]byte, 1201-len(good))), slices.Concat(good, make([]byte, 9000))},
	} {
		for _, bad := range datagrams {
			if _, err := stranger.Write(bad); err != nil {
				t.Fatal(err)
			}
		}
		awaitMetric(t, cluster, "datagrams_dropped_total", `cause="`+cause+`"`, is(float64(len(datagrams))))
	}
	c.do(ping())
	check()
	// An answer would have been sent before the ping's.
	_ = stranger.SetReadDeadline(time.Now().Add(20 * time.Millisecond))
	if size, err := stranger.Read(make([]byte, 2000)); err == nil {
		t.Errorf("the stranger was sent %d bytes", size)
	}
}

func TestAClientsLimitsHoldOnDatagrams(t *testing.T) {
	eachTransport(t, func(t *testing.T, kind clientpb.Datagrams, _ string) {
		world := testworld.Load()
		world.Limits.MessageBytes = 600
		cluster := testcluster.Start(t, testcluster.Config{World: world, Access: withDatagrams})
		check := bystander(t, cluster)
		join := func(user string) *linked { return onDatagrams(t, cluster.URL(), kind, &clientpb.Hello{User: user}) }

		large, malformed, flooder := join("large"), join("malformed"), join("flooder")
		plain := logInLinked(t, cluster.URL(), kind, &clientpb.Hello{User: "plain"})
		for _, c := range []*linked{large, plain} {
			c.send(bytes.Repeat([]byte{1}, 601))
		}
		malformed.send([]byte{0xff, 0xff})
		for range 3 * world.Limits.CommandsPerSecond {
			flooder.command(&clientpb.Command{Quiet: true, Op: &clientpb.Command_View{View: &clientpb.View{}}})
		}
		large.awaitGoodbye(refused, "limits.message_bytes is 600")
		plain.awaitGoodbye(refused, "limits.message_bytes is 600")
		malformed.awaitGoodbye(refused, "malformed")
		testcluster.Eventually(t, "the flood is limited", func() bool {
			return slices.ContainsFunc(flooder.replies(), func(r *clientpb.Reply) bool { return r.GetFailure().GetCode() == clientpb.Code_CODE_RATE_LIMITED })
		})
		check()
	})
}

func TestALinkTakesOneLongReplyButNoBacklog(t *testing.T) {
	t.Parallel()
	world := testworld.Load()
	world.Limits.QueuedServerBytes = 100_000
	cluster := testcluster.Start(t, testcluster.Config{World: world, Access: withDatagrams})
	ops := cluster.Dial("ops", "server")
	vat := testcluster.Do(t, ops, client.Spawn{Type: "Barrel", Map: "coast", Fields: client.Fields{"contents": make([]byte, 200_000)}}).ID
	getVat := func() *clientpb.Command {
		return &clientpb.Command{Id: uint64(vat), Op: &clientpb.Command_Get{Get: &clientpb.Get{}}}
	}
	c := onDatagrams(t, cluster.URL(), byUDP, &clientpb.Hello{User: "deaf", Role: clientpb.Role_ROLE_SERVER})
	awaitMetric(t, cluster, "transport_clients", `transport="udp"`, above(0))
	if reply := c.do(getVat()); reply.Failure != nil {
		t.Fatal(reply.Failure)
	}
	c.with(func() { c.deaf = true })
	testcluster.Eventually(t, "the deaf client is cut off", func() bool {
		c.command(getVat())
		testcluster.Do(t, ops, client.Set{ID: vat, Fields: client.Fields{"stock": 1}})
		return metric(t, cluster, "ambit_gateway_connections_refused_total", `cause="backlog"`) == 1
	})
	c.awaitGoodbye(clientpb.Reason_REASON_TOO_SLOW, "does not read")
}

func TestADrainReachesAClientWhoseDatagramsHaveJustStopped(t *testing.T) {
	eachTransport(t, func(t *testing.T, kind clientpb.Datagrams, label string) {
		cluster := testcluster.Start(t, testcluster.Config{Access: withDatagrams})
		c := onDatagrams(t, cluster.URL(), kind, &clientpb.Hello{User: "ada"})
		awaitMetric(t, cluster, "transport_clients", label, is(1))
		c.with(func() { c.blocked = true })
		go cluster.Gateways()[0].Drain(t.Context())
		c.awaitGoodbye(clientpb.Reason_REASON_SHUTDOWN, "shutting down")
	})
}

func TestASessionOutlastsABrokenSocketAndANewAddressButNotSilence(t *testing.T) {
	eachTransport(t, func(t *testing.T, kind clientpb.Datagrams, label string) {
		cluster := testcluster.Start(t, testcluster.Config{Access: withDatagrams})
		c := onDatagrams(t, cluster.URL(), kind, &clientpb.Hello{User: "ada"})
		awaitMetric(t, cluster, "transport_clients", label, is(1))
		_ = c.socket.conn.(*net.TCPConn).SetLinger(0)
		c.socket.conn.Close()
		c.open()
		for range 3 {
			c.do(ping())
		}
		c.with(func() { c.blocked = true })
		awaitMetric(t, cluster, "clients", "", is(0))
	})
}

func TestAGoodbyeReachesAClientWhoseSocketIsBrokenThoughItsFirstDatagramIsLost(t *testing.T) {
	eachTransport(t, func(t *testing.T, kind clientpb.Datagrams, label string) {
		cluster := testcluster.Start(t, testcluster.Config{Access: withDatagrams})
		ops := cluster.Dial("ops", client.Server)
		c := onDatagrams(t, cluster.URL(), kind, &clientpb.Hello{User: "ada"})
		awaitMetric(t, cluster, "transport_clients", label, above(0))
		_ = c.socket.conn.(*net.TCPConn).SetLinger(0)
		c.socket.conn.Close()
		c.do(ping())
		c.with(func() { c.blocked = true })
		testcluster.Do(t, ops, client.Kick{User: "ada", Reason: "cheating"})
		awaitMetric(t, cluster, "clients", "", is(1))
		c.with(func() { c.blocked = false })
		c.awaitGoodbye(clientpb.Reason_REASON_KICKED, "cheating")
	})
}

func TestAClientsLastCommandsCountThoughItsDatagramsWereLost(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Config{Access: withDatagrams})
	watcher := cluster.Dial("watcher", client.Server)
	testcluster.Do(t, watcher, client.View{Map: "caves"})
	c := onDatagrams(t, cluster.URL(), byUDP, &clientpb.Hello{User: "ops", Role: clientpb.Role_ROLE_SERVER})
	c.with(func() { c.blocked = true })
	c.command(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Barrel", Map: "caves"}}})
	c.with(func() { c.link.Finish(time.Now()) })
	_ = c.socket.conn.(*net.TCPConn).CloseWrite()
	testcluster.Eventually(t, "the barrel is there", func() bool { return len(watcher.Entities()) == 1 })
	awaitMetric(t, cluster, "clients", "", is(1))
}

func TestWebTransportNeedsATicketAndAnAllowedOrigin(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Config{Access: func(a *node.Access) {
		withDatagrams(a)
		a.Origins = []string{"https://play.example.com"}
	}})
	offer := logInLinked(t, cluster.URL(), byWebTransport, &clientpb.Hello{User: "ada"}).offer()
	for _, c := range []struct {
		url, origin string
		admitted    bool
	}{
		{offer.GetUrl(), "https://play.example.com", true},
		{offer.GetUrl(), "http://localhost:5173", true},
		{offer.GetUrl(), "https://other.example.com", false},
		{offer.GetUrl() + "X", "https://play.example.com", false},
	} {
		session, err := webtransport.Dial(testcluster.Context(t), c.url, offer.GetCertificateHashes(), http.Header{"Origin": {c.origin}})
		if (err == nil) != c.admitted {
			t.Errorf("%+v: %v", c, err)
		}
		if err == nil {
			session.Close()
		}
	}
	awaitMetric(t, cluster, "connections_refused_total", `cause="origin"`, is(1))
}

func TestClientsAreToldThePublicAddressOfWhatIsServedAndNothingElse(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Config{Access: func(a *node.Access) { a.UDP, a.PublicUDP = "127.0.0.1:0", "[127.0.0.1]:7710" }})
	if offer := logInLinked(t, cluster.URL(), byUDP, &clientpb.Hello{User: "ada"}).offer(); offer.GetAddress() != "127.0.0.1:7710" {
		t.Errorf("the client was told %q", offer.GetAddress())
	}
	browser := logInLinked(t, cluster.URL(), byWebTransport, &clientpb.Hello{User: "bob"})
	browser.do(ping())
	if offer := browser.offer(); offer != nil {
		t.Errorf("the browser was offered %v", offer)
	}
}
