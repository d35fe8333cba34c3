package cluster

import (
	"log/slog"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

const mailboxMessages = 500

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(20 * time.Second); !holds(); <-ticker.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// stuck is a grain that never takes its mail.
type stuck struct{}

func (stuck) Receive(actor.Context) {}

func serve(t *testing.T) *relay.Server {
	server, err := relay.StartServer(relay.ServerConfig{})
	must(t, err)
	t.Cleanup(server.Close)
	return server
}

func configure(t *testing.T, server *relay.Server, secret string, cfg Config) Config {
	var err error
	cfg.MailboxMessages, cfg.MailboxBytes = mailboxMessages, 1<<20
	cfg.Relay, err = relay.Connect(relay.Config{World: "test", Name: relay.NewName("shard"), Secret: secret, Server: server})
	must(t, err)
	t.Cleanup(cfg.Relay.Close)
	cfg.Beacons, cfg.Log = relay.NewShardLink(cfg.Relay), slog.New(slog.DiscardHandler)
	cfg.Activate, cfg.Changed, cfg.Migrated = func(*Activation) actor.Actor { return stuck{} }, func() {}, func() {}
	if cfg.Dropped == nil {
		cfg.Dropped = func(string) {}
	}
	return cfg
}

// start gives a member a NATS server of its own, so that it can find others only by gossip.
func start(t *testing.T, secret string, cfg Config) *Node {
	return startOn(t, serve(t), secret, cfg)
}

func startOn(t *testing.T, server *relay.Server, secret string, cfg Config) *Node {
	n, err := Start(configure(t, server, secret, cfg))
	must(t, err)
	t.Cleanup(n.Close)
	n.Serve()
	return n
}

func TestAMemberJoinsANameThatOnlyLaterAnswers(t *testing.T) {
	t.Parallel()
	gone := start(t, "secret", Config{})
	gone.Close()
	_, port, _ := net.SplitHostPort(gone.GossipAddr())
	early := start(t, "secret", Config{Join: []string{"localhost:" + port}})
	until(t, "the first serves alone", func() bool { return early.Ready() == nil })
	late := start(t, "secret", Config{Gossip: gone.GossipAddr()})
	until(t, "they are one cluster", func() bool { return early.Members() == 2 && late.Members() == 2 })
}

func TestCloseEndsADrainThatCannotFinish(t *testing.T) {
	n := start(t, "secret", Config{})
	until(t, "it serves", func() bool { return n.Ready() == nil })
	n.Send(&Mail{Envelope: &nodepb.Envelope{To: "a:map"}})
	drained := make(chan error)
	go func() { drained <- n.Drain(t.Context()) }()
	until(t, "it drains", func() bool { return n.Ready() != nil })
	n.Close()
	must(t, <-drained)
}

func TestAMemberOnAllInterfacesAdvertisesOne(t *testing.T) {
	gossip, rpc, err := Config{Gossip: ":7946"}.endpoints()
	must(t, err)
	if !rpc.bind.Addr().IsUnspecified() || gossip.advertised.IsUnspecified() || rpc.advertised != gossip.advertised {
		t.Errorf("gossip is %+v and rpc is %+v", gossip, rpc)
	}
}

func TestAGrainThatTakesNoMailHoldsABoundedAmount(t *testing.T) {
	var dropped atomic.Int64
	n := start(t, "secret", Config{Standalone: true, Dropped: func(string) { dropped.Add(1) }})
	until(t, "it serves", func() bool { return n.Ready() == nil })
	for range mailboxMessages + 100 {
		n.Send(&Mail{Envelope: &nodepb.Envelope{To: "a:map"}})
	}
	if got := dropped.Load(); got != 100 {
		t.Errorf("%d were dropped, want 100", got)
	}
}
