package relay

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const patience = 45 * time.Second

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(patience); !holds(); <-ticker.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func serve(t testing.TB, cfg ServerConfig) *Server {
	server, err := StartServer(cfg)
	must(t, err)
	t.Cleanup(server.Close)
	return server
}

func connect(t testing.TB, cfg Config) *Conn {
	cfg.World, cfg.Name = "test", NewName("node")
	conn, err := Connect(cfg)
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func gateway(t testing.TB, cfg Config) *GatewayLink {
	link := NewGatewayLink(connect(t, cfg), func() (int, int) { return 7, 0 })
	t.Cleanup(link.Close)
	return link
}

// shard announces itself once, so it is heard of only for the life of a beacon.
func shard(t testing.TB, cfg Config) (*ShardLink, chan *nodepb.Envelope) {
	link, received := NewShardLink(connect(t, cfg)), make(chan *nodepb.Envelope, 1024)
	link.Listen(func(e *nodepb.Envelope) { received <- e }, func() ShardStatus { return ShardStatus{Name: link.conn.Name(), Groups: 3} })
	link.Announce(&nodepb.Beacon{ShardState: nodepb.ShardState_SHARD_STATE_SERVING})
	return link, received
}

func delta(route nodepb.Route, to, from string, seq uint64, data []byte) *nodepb.Envelope {
	body := &nodepb.Delta{Seq: seq, Entities: []*nodepb.Entity{{Fields: []*nodepb.Field{{Data: data}}}}}
	return &nodepb.Envelope{Route: route, To: to, From: from, Body: &nodepb.Envelope_Delta{Delta: body}}
}

func receive(t testing.TB, link *GatewayLink, count int) (received []*nodepb.Envelope, messages int) {
	t.Helper()
	for deadline := time.After(patience); len(received) < count; {
		select {
		case message := <-link.Inbox():
			if message != nil {
				messages++
			}
			link.Decode(message, func(e *nodepb.Envelope) { received = append(received, e) })
		case <-deadline:
			t.Fatalf("got %d of %d envelopes", len(received), count)
		}
	}
	return received, messages
}

// stall keeps a node's messages in its outbox until the result is called.
func stall(c *Conn) (resume func()) {
	stalled, resumed := make(chan struct{}), make(chan struct{})
	c.out.then(func() {
		close(stalled)
		<-resumed
	})
	<-stalled
	return func() {
		// The stall is the test's, and must not make the messages stale on a slow machine.
		c.out.mu.Lock()
		defer c.out.mu.Unlock()
		c.out.oldest = time.Now()
		close(resumed)
	}
}

func TestWhatAGrainSendsArrivesInOrderWhateverItsRouteAndSize(t *testing.T) {
	cfg := Config{Server: serve(t, ServerConfig{})}
	g := gateway(t, cfg)
	s, _ := shard(t, cfg)
	grains := []string{"a:map", "b:map", "c:map"}
	for _, key := range grains {
		g.Subscribe(nodepb.Route_ROUTE_FEED, key)
	}
	g.conn.out.flush()

	random, large := rand.New(rand.NewPCG(1, 2)), bytes.Repeat([]byte("snapshot"), 1<<19)
	const count = 2000
	sizes := map[uint64]int{500: len(large), 900: messageBytes - 40, 901: messageBytes}
	resume := stall(s.conn)
	for seq := range uint64(count) {
		from := grains[random.IntN(len(grains))]
		route, to := nodepb.Route_ROUTE_FEED, from
		if random.IntN(2) == 0 {
			route, to = nodepb.Route_ROUTE_GATEWAY, g.conn.Name()
		}
		s.Send(delta(route, to, from, seq, large[:sizes[seq]]))
	}
	resume()
	received, _ := receive(t, g, count)
	next := map[string]uint64{}
	for _, e := range received {
		d := e.GetDelta()
		if d.Seq < next[e.From] || !bytes.Equal(d.Entities[0].Fields[0].Data, large[:sizes[d.Seq]]) {
			t.Fatalf("envelope %d of %s was overtaken or changed", d.Seq, e.From)
		}
		next[e.From] = d.Seq + 1
	}
}

func TestEnvelopesToOneAddressShareAMessage(t *testing.T) {
	cfg := Config{Server: serve(t, ServerConfig{})}
	g := gateway(t, cfg)
	s, _ := shard(t, cfg)
	resume := stall(s.conn)
	for i := range 100 {
		key := fmt.Sprint(i)
		s.Send(delta(nodepb.Route_ROUTE_GATEWAY, g.conn.Name(), key, 0, nil))
		s.Send(delta(nodepb.Route_ROUTE_FEED, key, key, 0, nil))
	}
	resume()
	if _, messages := receive(t, g, 100); messages != 1 {
		t.Errorf("they took %d messages", messages)
	}
}

func TestATopicOfAnyNameIsHeardOnlyByItsSubscribers(t *testing.T) {
	g := gateway(t, Config{Server: serve(t, ServerConfig{})})
	users := []string{"", "*", ">", "a.b", "a b\r\n", "a%2eb", "ünï", "\xff", strings.Repeat(".", 5000)}
	for _, user := range users {
		g.Subscribe(nodepb.Route_ROUTE_USER, user)
		for _, to := range users {
			g.Send([]*nodepb.Envelope{delta(nodepb.Route_ROUTE_USER, to, "", 0, nil)})
		}
		g.conn.out.flush()
		g.Unsubscribe(nodepb.Route_ROUTE_USER, user)
		g.Send([]*nodepb.Envelope{delta(nodepb.Route_ROUTE_GATEWAYS, "", "", 0, nil)})
		if got, _ := receive(t, g, 2); got[0].To != user || got[1].Route != nodepb.Route_ROUTE_GATEWAYS {
			t.Errorf("%q heard %v", user, got)
		}
	}
}

func TestAGatewayForgetsAShardThatFallsSilent(t *testing.T) {
	t.Parallel()
	cfg := Config{Server: serve(t, ServerConfig{})}
	g := gateway(t, cfg)
	if g.Reachable() || g.Ready() == nil {
		t.Fatal("ready with no shard")
	}
	_, received := shard(t, cfg)
	until(t, "the shard is heard", g.Reachable)
	g.Send([]*nodepb.Envelope{delta(nodepb.Route_ROUTE_GRAIN, "a:map", "", 0, nil)})
	if e := <-received; e.To != "a:map" {
		t.Errorf("the shard got %v", e)
	}
	until(t, "the shard is forgotten", func() bool { return !g.Reachable() && g.Ready() != nil })
}

func TestAShardDropsMailThatWasLongOnItsWay(t *testing.T) {
	t.Parallel()
	cfg := Config{Server: serve(t, ServerConfig{})}
	g := gateway(t, cfg)
	s, received := shard(t, cfg)
	then := s.conn.Clock()
	until(t, "that reading is stale", func() bool { return !s.conn.Fresh(then) })
	to := address{nodepb.Route_ROUTE_GRAIN, s.conn.Name()}
	g.conn.out.send(to, then, delta(to.route, "late", "", 0, nil))
	g.conn.out.flush()
	g.conn.out.send(to, s.conn.Clock(), delta(to.route, "timely", "", 0, nil))
	if e := <-received; e.To != "timely" {
		t.Errorf("the shard got %v", e)
	}
}

func TestAGatewayWithAnotherSecretSaysSo(t *testing.T) {
	server := serve(t, ServerConfig{})
	shard(t, Config{Server: server, Secret: "one"})
	g := gateway(t, Config{Server: server, Secret: "another"})
	until(t, "the gateway names the secret", func() bool { return strings.Contains(fmt.Sprint(g.Ready()), "AMBIT_CLUSTER_SECRET") })
	if g.Reachable() {
		t.Error("it would send to the stranger")
	}
}

func TestQuestionsReachEveryNodeOfAKind(t *testing.T) {
	cfg := Config{Server: serve(t, ServerConfig{})}
	asker := connect(t, cfg)
	status, err := asker.Status(t.Context())
	if err != nil || status.Shards == nil || len(status.Shards)+len(status.Gateways) > 0 {
		t.Fatalf("with no nodes, the status is %+v, %v", status, err)
	}
	shard(t, cfg)
	for range 2 {
		Answer(gateway(t, cfg).conn, "repeat", func(text string) (string, bool) { return strings.Repeat(text, 1<<20), true })
	}
	until(t, "the status has all three", func() bool {
		status, err = asker.Status(t.Context())
		return err == nil && len(status.Shards) == 1 && status.Shards[0].Groups == 3 && len(status.Gateways) == 2 && status.Gateways[1].Clients == 7
	})
	var replies []Reply[string]
	until(t, "both answer within the time that a question waits", func() bool {
		replies, err = Ask[string](t.Context(), asker, Gateways, "repeat", "ab")
		return err != nil || len(replies) >= 2
	})
	if err != nil || len(replies) != 2 || len(replies[0].Answer) != 2<<20 || len(replies[1].Answer) != 2<<20 {
		t.Errorf("got %d replies and %v, want two of 2 MB", len(replies), err)
	}
}

// freezer is a proxy that can stop passing bytes on without closing anything.
func freezer(t *testing.T, target string, frozen *atomic.Bool) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	pass := func(to, from net.Conn) {
		for err := error(nil); err == nil && !frozen.Load(); {
			_, err = io.CopyN(to, from, 1)
		}
		<-t.Context().Done()
		_ = from.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := new(net.Dialer).DialContext(t.Context(), "tcp", target); err == nil {
				go pass(far, near)
				go pass(near, far)
			}
		}
	}()
	return "nats://" + listener.Addr().String()
}

func TestAFrozenServerIsNoticedAndNothingFromThenIsSentLater(t *testing.T) {
	t.Parallel()
	server := serve(t, ServerConfig{Listen: "127.0.0.1:0"})
	var frozen atomic.Bool
	listener := gateway(t, Config{Server: server})
	sender := gateway(t, Config{URL: freezer(t, strings.TrimPrefix(server.URL(), "nats://"), &frozen)})
	send := func(seq uint64, size int) {
		sender.Send([]*nodepb.Envelope{delta(nodepb.Route_ROUTE_GATEWAY, listener.conn.Name(), "", seq, make([]byte, size))})
	}
	frozen.Store(true)
	until(t, "the sender notices", func() bool {
		send(1, 50_000)
		return sender.conn.Ready() != nil
	})
	send(1, 0)
	frozen.Store(false)
	until(t, "it is back", func() bool { return sender.conn.Ready() == nil })
	send(2, 0)
	if got, _ := receive(t, listener, 1); got[0].GetDelta().Seq != 2 {
		t.Error("an envelope from the outage arrived")
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	used := ServerConfig{DataDir: t.TempDir(), Listen: "127.0.0.1:0"}
	address := strings.TrimPrefix(serve(t, used).URL(), "nats://")
	for want, cfg := range map[string]ServerConfig{"in use by another": used, "host and port": {Listen: "nowhere"}, address: {Listen: address}} {
		if _, err := StartServer(cfg); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
	for want, cfg := range map[string]Config{
		"give --nats": {}, "not a list of URLs": {URL: "nats://user:pass word@nowhere:port"}, "key file": {URL: address, TLSCert: "a"},
		"absent.creds": {URL: address, Credentials: "absent.creds"}, "absent.pem": {URL: address, TLSCA: "absent.pem"},
	} {
		cfg.World, cfg.Name = "test", "node"
		if _, err := Connect(cfg); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func parts(run uint64, size int, data []byte) (messages [][]byte) {
	packet, _ := (&nodepb.Packet{Node: "a", Data: data}).MarshalVT()
	for message := range split("a", run, packet, size) {
		messages = append(messages, bytes.Clone(message))
	}
	return messages
}

func TestAPacketThatLostAPartIsDroppedWhole(t *testing.T) {
	first, second, third := parts(1, 8, []byte("the first packet")), parts(2, 8, []byte("the other packet")), parts(3, 8, []byte("the third packet"))
	var a assembler
	var got []string
	for _, message := range slices.Concat(first[:1], second[1:], first[:1], first[2:], second[:2], third) {
		if packet, _ := a.decode(message); packet != nil {
			got = append(got, string(packet.Data))
		}
	}
	if !slices.Equal(got, []string{"the third packet"}) || a.bytes != 0 {
		t.Errorf("got %q, with %d bytes still held", got, a.bytes)
	}
}

func FuzzPackets(f *testing.F) {
	whole, _ := (&nodepb.Packet{Envelopes: []*nodepb.Envelope{delta(nodepb.Route_ROUTE_FEED, "a:map", "a:map", 1, nil)}}).MarshalVT()
	f.Add(whole, parts(1, 4, whole)[0], uint8(5))
	f.Add(parts(1, 4, []byte("ab"))[0], parts(1, 4, []byte("ab"))[1], uint8(0))
	f.Fuzz(func(t *testing.T, first, second []byte, size uint8) {
		var a assembler
		_, _ = a.decode(first)
		_, _ = a.decode(second)
		// Whatever came before, a good packet gets through.
		var packet *nodepb.Packet
		for _, message := range parts(9, int(size)+1, first) {
			packet, _ = a.decode(message)
		}
		if packet == nil || !bytes.Equal(packet.Data, first) {
			t.Errorf("got %v", packet)
		}
		if text, err := url.PathUnescape(SubjectToken(string(first))); len(first) > 0 && (err != nil || text != string(first)) {
			t.Errorf("the token of %q reads back as %q, %v", first, text, err)
		}
	})
}
