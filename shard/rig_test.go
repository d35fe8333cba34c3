package shard

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/relay"
)

const patience = 45 * time.Second

// rig is NATS, any number of shards that run counters, and a gateway's link by which to reach them.
type rig struct {
	*testing.T
	world  *world.World
	server *relay.Server
	conn   *relay.Conn
	link   *relay.GatewayLink
	number uint64
}

// counts is a counter's answer.
type counts struct{ stored, transient, epoch uint64 }

func newRig(t *testing.T, cfg relay.ServerConfig) *rig {
	t.Parallel()
	return newSerialRig(t, cfg)
}

// newSerialRig is for a NATS that listens. Shards then use Proto.Actor's remoting, whose start races with
// any other that runs in the process, so only one such test may be parallel.
func newSerialRig(t *testing.T, cfg relay.ServerConfig) *rig {
	r := &rig{T: t, world: testworld.Load()}
	r.startNATS(cfg)
	r.conn = r.connect("gateway", "secret")
	r.link = relay.NewGatewayLink(r.conn, func() (int, int) { return 0, 0 })
	t.Cleanup(r.link.Close)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) startNATS(cfg relay.ServerConfig) {
	server, err := relay.StartServer(cfg)
	r.must(err)
	r.Cleanup(server.Close)
	r.server = server
}

func (r *rig) connect(role, secret string) *relay.Conn {
	cfg := relay.Config{World: r.world.Name, Name: relay.NewName(role), Secret: secret, URL: r.server.URL()}
	if cfg.URL == "" {
		cfg.Server = r.server
	}
	conn, err := relay.Connect(cfg)
	r.must(err)
	r.Cleanup(conn.Close)
	return conn
}

// launch starts a shard, and does not wait for it.
func (r *rig) launch(cfg Config) *Shard {
	if cfg.Relay == nil {
		cfg.Relay = r.connect("shard", "secret")
	}
	if cfg.World == nil {
		cfg.World = r.world
	}
	cfg.Log = slog.New(slog.NewTextHandler(r.Output(), nil)).With("node", cfg.Relay.Name())
	cfg.NewGrain = newCounter
	s, err := Start(cfg)
	r.must(err)
	r.Cleanup(s.Close)
	return s
}

func (r *rig) start(cfg Config) *Shard {
	s := r.launch(cfg)
	r.must(s.WaitReady(r.deadline()))
	r.until("the gateway hears a shard", r.link.Reachable)
	return s
}

// cluster starts shards all at once, with nothing to find each other by but NATS.
func (r *rig) cluster(size int, cfg Config) []*Shard {
	var shards []*Shard
	for range size {
		shards = append(shards, r.launch(cfg))
	}
	r.agree(shards...)
	return shards
}

func (r *rig) agree(shards ...*Shard) {
	r.Helper()
	for _, s := range shards {
		r.until("the shards agree on who serves", func() bool { return s.Members() == len(shards) && s.Ready() == nil })
	}
	r.until("the gateway hears a shard", r.link.Reachable)
}

func (r *rig) deadline() context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	r.Cleanup(cancel)
	return ctx
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(patience); !holds(); <-ticker.C {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) untilUnready(s *Shard, cause string) {
	r.Helper()
	r.until("the shard says: "+cause, func() bool {
		err := s.Ready()
		return err != nil && strings.Contains(err.Error(), cause)
	})
}

// keys names groups that are each in a block of their own.
func keys(count int) []string {
	var made []string
	for i := range count {
		made = append(made, fmt.Sprintf("field:%d,0,0", 4*i))
	}
	return made
}

func write(trace string) *nodepb.Envelope {
	return &nodepb.Envelope{Body: &nodepb.Envelope_Commands{Commands: &nodepb.Commands{Commands: []*nodepb.Command{{Trace: trace}}}}}
}

func query(q *nodepb.Query) *nodepb.Envelope {
	return &nodepb.Envelope{Body: &nodepb.Envelope_Query{Query: q}}
}

func touch() *nodepb.Envelope { return query(&nodepb.Query{}) }

// try sends a message once to each grain, and returns the answers that come within the limit.
func (r *rig) try(limit time.Duration, message *nodepb.Envelope, grains ...string) map[string]counts {
	r.number++
	message.Route, message.From, message.FromGateway = nodepb.Route_ROUTE_GRAIN, r.conn.Name(), true
	if q := message.GetQuery(); q != nil {
		q.Number = r.number
	} else {
		message.GetCommands().Sender = r.number
	}
	for _, message.To = range grains {
		r.link.Send([]*nodepb.Envelope{message})
	}
	answers := map[string]counts{}
	for deadline := time.After(limit); len(answers) < len(grains); {
		select {
		case <-deadline:
			return answers
		case m := <-r.link.Inbox():
			r.link.Decode(m, func(e *nodepb.Envelope) {
				if f := e.GetQueryResult(); f.GetNumber() == r.number {
					answers[e.From] = counts{f.Ids[0], f.Ids[1], f.Ids[2]}
				}
			})
		}
	}
	return answers
}

// ask is try for when nothing may be lost.
func (r *rig) ask(message *nodepb.Envelope, grains ...string) map[string]counts {
	r.Helper()
	answers := r.try(patience, message, grains...)
	if len(answers) < len(grains) {
		r.Fatalf("only %d of %d grains answered", len(answers), len(grains))
	}
	return answers
}

// insist is try again and again, until all answer at once.
func (r *rig) insist(message *nodepb.Envelope, grains ...string) (answers map[string]counts) {
	r.Helper()
	// An answer counts only within its try, so each try is longer, or a slow machine would never finish one.
	limit := 250 * time.Millisecond
	r.until("all grains answer", func() bool {
		limit += limit / 2
		answers = r.try(limit, message, grains...)
		return len(answers) == len(grains)
	})
	return answers
}

func groupsOn(shards ...*Shard) (groups int) {
	for _, s := range shards {
		groups += s.status().Groups
	}
	return groups
}
