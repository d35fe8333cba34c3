package simcluster_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
)

const (
	bazaarSettings = `
name: bazaar
tick_rate: 20
maps:
  town: {chunk_size: 10, group_chunks: 2, always_on: true}
  vault: {chunk_size: 10, group_chunks: 2, instanced: true}
`
	bazaarProto = `
syntax = "proto3";
package bazaar;
import "ambit/v1/options.proto";
message Wallet {
  option (ambit.v1.entity) = {};
  int32 gold = 1 [(ambit.v1.field).transactional = true];
  int32 mood = 2;
  // A system adds a coin in each tick, as often as this says.
  int32 interest = 3;
  // Gets its gold when it is destroyed.
  uint64 heir = 4;
}
message Coin {
  option (ambit.v1.entity).transient = true;
}`
	conflict = clientpb.Code_CODE_CONFLICT
)

// bazaar is a cluster whose messages take a tenth as long as its appends.
type bazaar struct {
	*rig
	appends map[string]int
	// lose, if set, says which steps of transactions never arrive.
	lose func(*nodepb.Command) bool
	// loseEnvelope does the same for any message.
	loseEnvelope func(*nodepb.Envelope) bool
	// buyers has a connection of its own, on which replies go to callbacks.
	buyers *simcluster.Client
}

func newBazaar(t *testing.T) *bazaar { return newBazaarWith(t, bazaarRules()) }

func newBazaarWith(t *testing.T, rules *game.Logic) *bazaar {
	w, err := world.Load(fstest.MapFS{"world.yaml": {Data: []byte(bazaarSettings)}, "bazaar.proto": {Data: []byte(bazaarProto)}})
	if err == nil {
		err = w.SetLogic((*logic.Declarations)(rules))
	}
	if err != nil {
		t.Fatal(err)
	}
	b := &bazaar{appends: map[string]int{}}
	taps := simcluster.Taps{
		Stored: func(key string, _ nodepb.Append, _ uint64) { b.appends[key]++ },
		Deliver: func(envelope *nodepb.Envelope) {
			if b.loseEnvelope != nil && b.loseEnvelope(envelope) {
				envelope.Body = &nodepb.Envelope_Activate{Activate: true}
			}
			for _, command := range envelope.GetCommands().GetCommands() {
				if b.lose != nil && b.lose(command) {
					envelope.Body = &nodepb.Envelope_Activate{Activate: true}
				}
			}
		},
	}
	b.rig = rigWith(t, simcluster.Config{Env: grain.Env{World: w}, Taps: taps})
	b.Faults = simcluster.Faults{Delay: 200 * time.Microsecond, StoreDelay: time.Millisecond}
	b.buyers = b.Connect(simcluster.ClientConfig{User: "buyers", Role: clientpb.Role_ROLE_SERVER, OnEvent: func(e replica.Event) {
		if e.Kind == replica.Replied {
			e.Tag.(func(*clientpb.Reply))(e.Reply)
		}
	}})
	return b
}

func bazaarRules() *game.Logic {
	rules := &game.Logic{}
	gold, interest, heir := game.NewField("gold"), game.NewField("interest"), game.NewField("heir")
	rules.System(game.System{Name: "interest", Types: []string{"Wallet"}, Run: func(_ game.Context, e game.Entity) {
		if left := e.Int(interest); left > 0 {
			e.SetInt(interest, left-1)
			e.SetInt(gold, e.Int(gold)+1)
		}
	}})
	rules.OnDestroy("Wallet", func(c game.Context, e game.Entity) {
		if next, found := c.Find(client.ID(e.Int(heir))); found && next.Local() {
			next.SetInt(gold, next.Int(gold)+e.Int(gold))
		}
	})
	return rules
}

func writeOf(field string, value any) *clientpb.Write {
	return &clientpb.Write{Field: field, Value: &clientpb.Write_Json{Json: fmt.Sprintf(`"%d"`, value)}}
}

func walletAt(mapName string, x float64, gold int) *clientpb.Command {
	spawn := &clientpb.Spawn{Type: "Wallet", Map: mapName, At: &clientpb.Point{X: x, Y: 5, Z: 5}, Fields: []*clientpb.Write{writeOf("gold", gold)}}
	return &clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: spawn}}
}

func namedWallet(name string, x float64) *clientpb.Command {
	command := walletAt("town", x, 0)
	command.GetSpawn().Name = name
	return command
}

func setOf(id uint64, set *clientpb.Set) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Set{Set: set}}
}

func credit(id uint64, gold int) *clientpb.Command {
	edit := &clientpb.Edit{Field: "gold", Change: &clientpb.Edit_Adjust{Adjust: &clientpb.Adjust{Add: fmt.Sprint(gold), Min: "0"}}}
	return setOf(id, &clientpb.Set{Edits: []*clientpb.Edit{edit}})
}

func destroyOf(id uint64) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Destroy{Destroy: &clientpb.Destroy{}}}
}

func transaction(commands ...*clientpb.Command) *clientpb.Command {
	return &clientpb.Command{Op: &clientpb.Command_Transact{Transact: &clientpb.Transact{Commands: commands}}}
}

func transfer(from, to uint64, gold int) *clientpb.Command {
	return transaction(credit(from, -gold), credit(to, gold))
}

func withKey(key string, seconds uint32, command *clientpb.Command) *clientpb.Command {
	command.Key, command.KeyFor = key, seconds
	return command
}

func (b *bazaar) must(command *clientpb.Command) *clientpb.Reply {
	b.t.Helper()
	reply := b.do(command)
	if reply.GetFailure() != nil {
		b.t.Fatalf("%v got %v", command, reply)
	}
	return reply
}

func (b *bazaar) wallet(x float64, gold int) uint64 { return b.must(walletAt("town", x, gold)).GetId() }

func (b *bazaar) value(id uint64, field int) int64 {
	b.t.Helper()
	return b.must(&clientpb.Command{Id: id, Op: &clientpb.Command_Get{Get: &clientpb.Get{}}}).GetEntities()[0].GetValues()[field].GetNumber()
}

func (b *bazaar) wantGold(want map[uint64]int64) {
	b.t.Helper()
	for id, gold := range want {
		if got := b.value(id, 0); got != gold {
			b.t.Errorf("%x has %d gold, want %d", id, got, gold)
		}
	}
}

func (b *bazaar) wantRefusal(command *clientpb.Command, code clientpb.Code, index uint32, says string) {
	b.t.Helper()
	failure := b.do(command).GetFailure()
	if failure.GetCode() != code || failure.Index == nil || failure.GetIndex() != index || !strings.Contains(failure.GetMessage(), says) {
		b.t.Errorf("the failure is %v, want %v at %d, saying %q", failure, code, index, says)
	}
}

func (b *bazaar) timed(command *clientpb.Command) time.Duration {
	start := b.Now()
	b.must(command)
	return b.Now().Sub(start)
}

// later sends a command on the other connection, and returns where its reply will be.
func (b *bazaar) later(command *clientpb.Command) **clientpb.Reply {
	reply := new(*clientpb.Reply)
	b.buyers.Submit(command, func(r *clientpb.Reply) { *reply = r })
	return reply
}

func (b *bazaar) await(reply **clientpb.Reply) *clientpb.Failure {
	b.t.Helper()
	if !b.RunUntil(time.Minute, func() bool { return *reply != nil }) {
		b.t.Fatal("no reply")
	}
	return (*reply).GetFailure()
}

func TestATransactionTakesOneAppendInAGroupAndAFewAcrossGroups(t *testing.T) {
	b := newBazaar(t)
	ada, bob, far := b.wallet(5, 100), b.wallet(6, 0), b.wallet(105, 0)
	b.Run(5 * time.Second)
	set := b.timed(credit(ada, 1))
	for _, key := range []string{"", "a key"} {
		clear(b.appends)
		if took := b.timed(withKey(key, 0, transfer(ada, bob, 10))); took > set || len(b.appends) != 1 || b.appends["town:0,0,0"] != 1 {
			t.Errorf("with the key %q it took %v and the appends %v, and a set takes %v", key, took, b.appends, set)
		}
	}
	if took := b.timed(transfer(ada, far, 10)); took > 4*set {
		t.Errorf("across groups it took %v, and a set takes %v", took, set)
	}
	b.wantGold(map[uint64]int64{ada: 71, bob: 20, far: 10})
}

func TestARefusedTransactionNamesItsCommandAndChangesNothing(t *testing.T) {
	for name, x := range map[string]float64{"in one group": 6, "across groups": 105} {
		t.Run(name, func(t *testing.T) {
			b := newBazaar(t)
			ada, bob := b.wallet(5, 100), b.wallet(x, 0)
			b.must(namedWallet("taken", x))
			mood := []*clientpb.Write{writeOf("mood", 0)}
			const invalid, exists = clientpb.Code_CODE_INVALID, clientpb.Code_CODE_EXISTS
			b.wantRefusal(transaction(credit(bob, 60), credit(ada, -60), credit(ada, -60)), conflict, 2, "gold")
			b.wantRefusal(transaction(credit(ada, -1), setOf(bob, &clientpb.Set{Fields: mood})), invalid, 1, "mood of a Wallet is not transactional")
			b.wantRefusal(transaction(setOf(bob, &clientpb.Set{Conditions: mood}), destroyOf(ada)), invalid, 0, "not transactional")
			b.wantRefusal(transaction(credit(ada, -1), credit(bob, 1), credit(12345, 1)), notFound, 2, "")
			b.wantRefusal(transaction(destroyOf(ada), namedWallet("free", 5), namedWallet("taken", 5)), exists, 2, "name")
			b.wantRefusal(transaction(namedWallet("free", 5), credit(ada, -1), namedWallet("free", x)), exists, 2, "earlier command")
			b.wantRefusal(transaction(credit(ada, -1), walletAt("nowhere", 5, 1)), invalid, 1, "nowhere")
			b.wantGold(map[uint64]int64{ada: 100, bob: 0})
			if took := b.timed(transaction(credit(ada, -1), namedWallet("free", x))); took > 100*time.Millisecond {
				t.Errorf("the refused transactions held the entity or the name for %v", took)
			}
		})
	}
}

func TestWhatATransactionSpawnsIsFoundAsSoonAsItsReplyComes(t *testing.T) {
	b := newBazaar(t)
	ada := b.wallet(5, 100)
	coin := &clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Coin", Map: "town"}}}
	replies := b.must(transaction(namedWallet("till", 205), credit(ada, -7), walletAt("vault/1", 5, 7), coin)).GetReplies()
	found := b.must(&clientpb.Command{Op: &clientpb.Command_Get{Get: &clientpb.Get{Map: "town", Name: "till"}}}).GetEntities()[0]
	if len(replies) != 4 || replies[0].GetId() != found.GetId() || replies[1].GetId() != 0 {
		t.Fatalf("the replies are %v, and the name finds %v", replies, found)
	}
	b.wantGold(map[uint64]int64{ada: 93, replies[2].GetId(): 7})

	// A transient entity can be picked up only once.
	first, second := b.later(transaction(destroyOf(replies[3].GetId()), credit(ada, 1))), b.later(transaction(destroyOf(replies[3].GetId()), credit(found.GetId(), 1)))
	if one, other := b.await(first), b.await(second); one.GetCode()+other.GetCode() != notFound || b.value(ada, 0)+b.value(found.GetId(), 0) != 94 {
		t.Errorf("the two who picked up the coin got %v and %v", one, other)
	}
}

func TestAKeyHoldsWhicheverWayItsRepeatGoes(t *testing.T) {
	const month = 30 * 24 * 60 * 60
	b := newBazaar(t)
	ada, bob := b.wallet(5, 100), b.wallet(6, 0)
	goTo := func(x float64) {
		b.must(setOf(bob, &clientpb.Set{At: &clientpb.Point{X: x, Y: 5, Z: 5}}))
		b.Run(100 * time.Millisecond)
	}
	b.must(withKey("together", 0, transfer(ada, bob, 1)))
	goTo(105)
	b.must(withKey("together", 0, transfer(ada, bob, 1)))
	b.must(withKey("together", month, transfer(ada, bob, 1)))
	b.must(withKey("apart", 0, transfer(ada, bob, 2)))
	b.wantRefusal(withKey("too much", 0, transfer(bob, ada, 5)), conflict, 0, "gold")
	goTo(6)
	b.must(withKey("apart", 0, transfer(ada, bob, 2)))
	b.must(withKey("for long", month, transfer(ada, bob, 4)))
	b.wantRefusal(withKey("too much", 0, transfer(bob, ada, 5)), conflict, 0, "gold")
	for _, key := range []string{"together", "apart"} {
		if failure := b.do(withKey(key, 0, transfer(bob, ada, 1))).GetFailure(); failure.GetCode() != clientpb.Code_CODE_INVALID {
			t.Errorf("another transaction with the key %q got %v", key, failure)
		}
	}
	for _, s := range b.Shards() {
		s.StepClock(29 * 24 * time.Hour)
	}
	b.must(withKey("for long", month, transfer(ada, bob, 4)))
	b.must(withKey("for long", 0, transfer(ada, bob, 4)))
	b.wantGold(map[uint64]int64{ada: 93, bob: 7})
}

func TestEveryBuyerOfOneStockGetsAnOutcomeAndNothingElseStarves(t *testing.T) {
	const buyers, stock, interest = 64, 700, 3
	b := newBazaar(t)
	shop := b.wallet(5, stock)
	var wallets []uint64
	for i := range buyers {
		wallets = append(wallets, b.wallet(float64(25+i%8*20), 0))
	}
	var sold, soldOut int
	var longest time.Duration
	var buy func(wallet uint64)
	buy = func(wallet uint64) {
		start := b.Now()
		b.buyers.Submit(transfer(shop, wallet, 1), func(reply *clientpb.Reply) {
			longest = max(longest, b.Now().Sub(start))
			switch failure := reply.GetFailure(); {
			case failure == nil:
				sold++
				buy(wallet)
			case failure.GetCode() == conflict && failure.GetIndex() == 0:
				soldOut++
			default:
				t.Errorf("a buyer got %v", failure)
			}
		})
	}
	for _, wallet := range wallets {
		buy(wallet)
	}
	b.Run(200 * time.Millisecond)
	b.must(setOf(shop, &clientpb.Set{Fields: []*clientpb.Write{writeOf("interest", interest)}}))
	b.must(credit(shop, 10))
	b.Run(1500 * time.Millisecond)
	if left := b.value(shop, 2); left != 0 || soldOut != 0 {
		t.Errorf("the shop's system has %d runs left, and %d buyers have ended", left, soldOut)
	}
	b.RunUntil(time.Minute, func() bool { return soldOut == buyers })
	if sold != stock+10+interest || soldOut != buyers || longest > time.Second {
		t.Errorf("%d were sold, %d buyers found it sold out, and one waited for %v", sold, soldOut, longest)
	}
}

func (b *bazaar) crashAll() {
	for _, s := range b.Shards() {
		s.Crash()
		s.DeclareDead()
	}
	b.lose = nil
	b.AddShard()
}

func TestNoLockOutlivesADeadCoordinatorAndNoDecisionDiesWithIt(t *testing.T) {
	for step, moved := range map[nodepb.Step]int64{nodepb.Step_STEP_PREPARE: 0, nodepb.Step_STEP_COMMIT: 30} {
		t.Run("it dies before one "+step.String(), func(t *testing.T) {
			b := newBazaar(t)
			ada, bob := b.wallet(5, 100), b.wallet(105, 0)
			b.lose = func(command *nodepb.Command) bool {
				return command.GetStep() == step && command.GetBody().GetId() == bob
			}
			b.later(transfer(ada, bob, 30))
			b.Run(2 * time.Second)
			b.crashAll()
			// The sender is dead too, so nothing begins the transaction again.
			b.lose = func(command *nodepb.Command) bool { return command.GetStep() == nodepb.Step_STEP_RUN }
			failOver := b.timed(setOf(ada, &clientpb.Set{Fields: []*clientpb.Write{writeOf("mood", 1)}}))
			if took := b.timed(credit(ada, 1)) + b.timed(credit(bob, 1)); took > time.Second {
				t.Errorf("after a fail-over of %v, the locks lasted for %v", failOver, took)
			}
			b.wantGold(map[uint64]int64{ada: 101 - moved, bob: 1 + moved})
		})
	}
}

func TestALockedEntityMovesOnWhileWritesAndADropWait(t *testing.T) {
	b := newBazaar(t)
	ada, bob := b.must(walletAt("vault/1", 5, 100)).GetId(), b.wallet(105, 0)
	b.lose = func(command *nodepb.Command) bool { return command.GetStep() == nodepb.Step_STEP_COMMIT }
	traded := b.later(transfer(ada, bob, 30))
	b.Run(100 * time.Millisecond)
	b.must(setOf(ada, &clientpb.Set{At: &clientpb.Point{X: 65}, Fields: []*clientpb.Write{writeOf("mood", 1)}}))
	b.must(setOf(bob, &clientpb.Set{At: &clientpb.Point{X: 305}}))
	b.wantGold(map[uint64]int64{ada: 100, bob: 0})
	spent := b.later(credit(bob, -30))
	dropped := b.later(&clientpb.Command{Op: &clientpb.Command_Drop{Drop: &clientpb.Drop{Map: "vault/1"}}})
	b.Run(2 * time.Second)
	if *traded != nil || *spent != nil || *dropped != nil {
		t.Fatalf("before the commit the transaction got %v, the write %v and the drop %v", *traded, *spent, *dropped)
	}
	b.lose = nil
	for _, reply := range []**clientpb.Reply{traded, spent, dropped} {
		if failure := b.await(reply); failure != nil {
			t.Error(failure)
		}
	}
	if code := b.get(ada); code != notFound {
		t.Errorf("after the drop, a get has %v", code)
	}
	b.wantGold(map[uint64]int64{bob: 0})
}

func TestAnOnDestroyThatMeetsALockRunsOnceAfterwardsThroughACrash(t *testing.T) {
	b := newBazaar(t)
	heir, far := b.wallet(5, 100), b.wallet(105, 0)
	spawn := walletAt("town", 6, 7)
	spawn.GetSpawn().Fields = append(spawn.GetSpawn().GetFields(), writeOf("heir", heir))
	pouch := b.must(spawn).GetId()
	b.lose = func(command *nodepb.Command) bool { return command.GetStep() == nodepb.Step_STEP_COMMIT }
	traded := b.later(transfer(heir, far, 30))
	b.Run(100 * time.Millisecond)
	b.must(transaction(destroyOf(pouch)))
	b.wantGold(map[uint64]int64{heir: 100})
	b.crashAll()
	if failure := b.await(traded); failure != nil {
		t.Fatal(failure)
	}
	b.wantGold(map[uint64]int64{heir: 77, far: 30})
	b.crashAll()
	b.wantGold(map[uint64]int64{heir: 77})
}

func TestALateCopyOfATransactionDoesNotRunOnceItsEntitiesHaveMet(t *testing.T) {
	b := newBazaar(t)
	ada, bob := b.wallet(5, 100), b.wallet(105, 0)
	b.Faults.Repeat, b.Faults.Lateness = 1, 5*time.Second
	for range 5 {
		b.must(transfer(ada, bob, 1))
	}
	b.must(setOf(bob, &clientpb.Set{At: &clientpb.Point{X: 6, Y: 5, Z: 5}}))
	b.Faults.Repeat = 0
	b.Run(10 * time.Second)
	b.wantGold(map[uint64]int64{ada: 95, bob: 5})
}
