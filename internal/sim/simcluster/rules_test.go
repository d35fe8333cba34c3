package simcluster_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
)

var marketFiles = fstest.MapFS{
	"world.yaml": {Data: []byte("name: market\nmaps:\n  caves: {group_chunks: 5}\n")},
	"market.proto": {Data: []byte(`
		syntax = "proto3";
		package market;
		import "ambit/v1/options.proto";

		message Chest {
		  option (ambit.v1.entity) = {};
		  string goods = 1;
		}
		message Ghost { option (ambit.v1.entity).transient = true; }
		message Nothing {}

		service ChestCalls {
		  option (ambit.v1.calls).entity = "Chest";
		  rpc Fill(Nothing) returns (Nothing);
		}
		service GhostCalls {
		  option (ambit.v1.calls).entity = "Ghost";
		  rpc Give(Nothing) returns (Nothing);
		  rpc Fill(Nothing) returns (Nothing);
		}`)},
}

// pearls is too long to be written while memory is full.
var pearls = strings.Repeat("pearl ", 100)

// market has a transient ghost, whose call Give runs a rule on a chest in the same group.
type market struct {
	*rig
	ghost, chest uint64
}

func newMarket(t *testing.T, env grain.Env, rules *game.Logic, give func(c game.Context, chest client.ID) error) *market {
	m := &market{}
	rules.Handle("Ghost", "Give", func(c game.Context, _ game.Entity, _ game.Call) (any, error) {
		return nil, give(c, client.ID(m.chest))
	})
	w, err := world.Load(marketFiles)
	if err == nil {
		err = w.SetLogic((*logic.Declarations)(rules))
	}
	if err != nil {
		t.Fatal(err)
	}
	env.World, env.Log = w, slog.New(slog.DiscardHandler)
	m.rig = rigWith(t, simcluster.Config{Env: env})
	m.ghost, m.chest = m.do(spawnOf("Ghost", 5)).GetId(), m.do(spawnOf("Chest", 5)).GetId()
	m.Run(3 * time.Second)
	return m
}

func (m *market) give() *clientpb.Command {
	return &clientpb.Command{Id: m.ghost, Op: &clientpb.Command_Call{Call: &clientpb.Call{Method: "Give", Args: "{}"}}}
}

func (m *market) chestIsFull() bool {
	return strings.Contains(m.do(&clientpb.Command{Id: m.chest, Op: &clientpb.Command_Get{Get: &clientpb.Get{}}}).String(), "pearl")
}

func fill(chest client.ID) client.Set {
	return client.Set{ID: chest, Fields: map[string]any{"goods": pearls}}
}

func sendPearls(c game.Context, chest client.ID) error    { return c.Send(fill(chest)) }
func promisePearls(c game.Context, chest client.ID) error { return c.Promise(fill(chest), nil) }

func TestACallToATransientEntityIsNotAcknowledgedBeforeWhatItChangedIsStored(t *testing.T) {
	for name, give := range map[string]func(game.Context, client.ID) error{"a write": sendPearls, "a promise": promisePearls} {
		t.Run(name, func(t *testing.T) {
			m := newMarket(t, grain.Env{}, &game.Logic{}, give)
			m.reply, m.Faults.StoreFull = nil, true
			m.server.Submit(m.give(), nil)
			m.Run(3 * time.Second)
			if m.reply != nil {
				t.Fatalf("with nothing stored, the reply is %v", m.reply)
			}
			m.Faults.StoreFull = false
			m.Run(2 * time.Second)
			if reply := m.reply; reply == nil || reply.GetFailure() != nil || !m.chestIsFull() {
				t.Errorf("once the store takes writes, the reply is %v", reply)
			}
		})
	}
}

func TestAPromiseWaitsWhileMemoryIsFull(t *testing.T) {
	pressure := memory.Ample
	m := newMarket(t, grain.Env{Memory: func() memory.Pressure { return pressure }}, &game.Logic{}, promisePearls)
	pressure = memory.Full
	m.do(m.give())
	m.Run(5 * time.Second)
	if m.chestIsFull() {
		t.Error("the chest grew while memory was full")
	}
	pressure = memory.Ample
	m.Run(5 * time.Second)
	if !m.chestIsFull() {
		t.Error("the promise was lost")
	}
}

// holding holds back the rule that it names.
type holding struct{ rule string }

func (*holding) Enter(string)             {}
func (*holding) Leave()                   {}
func (h *holding) Holds(rule string) bool { return rule == h.rule }

func TestAPromiseWaitsWhileItsHandlerIsHeldBack(t *testing.T) {
	rules, watch := &game.Logic{}, &holding{"handler Fill"}
	rules.Handle("Chest", "Fill", func(c game.Context, e game.Entity, _ game.Call) (any, error) { return nil, sendPearls(c, e.ID()) })
	m := newMarket(t, grain.Env{Rules: watch}, rules, func(c game.Context, chest client.ID) error {
		return c.Promise(client.Call{ID: chest, Method: "Fill"}, nil)
	})
	m.do(m.give())
	m.Run(5 * time.Second)
	if m.chestIsFull() {
		t.Error("the handler ran while it was held back")
	}
	watch.rule = ""
	m.Run(5 * time.Second)
	if !m.chestIsFull() {
		t.Error("the promise was lost")
	}
}

func TestPromisedCallsThatNobodyServesAreRefundedPastTheLimit(t *testing.T) {
	const limit, rounds, perRound = 1 << 14, 3, 7000
	var shop client.ID
	// Since a ghost's Fill has a handler, only the entity's group can tell that a chest's has none.
	rules := &game.Logic{}
	rules.Handle("Ghost", "Fill", func(game.Context, game.Entity, game.Call) (any, error) { return nil, nil })
	m := newMarket(t, grain.Env{}, rules, func(c game.Context, chest client.ID) (err error) {
		for i := 0; i < perRound && err == nil; i++ {
			err = c.Promise(client.Call{ID: shop, Method: "Fill"}, fill(chest))
		}
		return err
	})
	shop = client.ID(m.do(spawnOf("Chest", 105)).GetId())
	for range rounds {
		m.do(m.give())
		m.Run(time.Second)
	}
	m.Run(time.Second)
	held := 0
	for _, key := range m.Journals() {
		records, _ := m.Journal(key)
		waiting := map[string]bool{}
		for _, record := range records {
			for _, p := range record.GetPromised() {
				waiting[p.GetKey()] = true
			}
			for _, key := range record.GetKept() {
				delete(waiting, key)
			}
		}
		held += len(waiting)
	}
	if held == 0 || held > limit || !m.chestIsFull() {
		t.Errorf("%d promises wait, and the others' refund is in: %v", held, m.chestIsFull())
	}
}

func TestPromisedCallsThatNobodyServesCountAgainstTheGroupThatMadeThem(t *testing.T) {
	var shop client.ID
	m := newMarket(t, grain.Env{}, &game.Logic{}, func(c game.Context, _ client.ID) (err error) {
		for i := 0; i < 7000 && err == nil; i++ {
			err = c.Promise(client.Call{ID: shop, Method: "Fill"}, nil)
		}
		return err
	})
	shop = client.ID(m.do(spawnOf("Chest", 105)).GetId())
	for round, want := range []clientpb.Code{0, 0, clientpb.Code_CODE_UNAVAILABLE} {
		if code := m.do(m.give()).GetFailure().GetCode(); code != want {
			t.Errorf("round %d of 7,000 promises got %v, want %v", round, code, want)
		}
		m.Run(2 * time.Second)
	}
}
