package simcluster_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func TestATransientCoinThatLeavesADyingGroupIsPickedUpOnlyOnce(t *testing.T) {
	const coins, source = 12, "town:0,0,0"
	b := newBazaar(t)
	b.AddShard()
	b.AddShard()
	b.Run(5 * time.Second)
	b.lose = func(command *nodepb.Command) bool { return command.GetStep() == nodepb.Step_STEP_COMMIT }
	var ids []uint64
	var replies []**clientpb.Reply
	paid := map[uint64]int64{}
	for range coins {
		wallet := b.wallet(505, 0)
		coin := b.must(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Coin", Map: "town"}}}).GetId()
		ids, replies, paid[wallet] = append(ids, coin), append(replies, b.later(transaction(destroyOf(coin), credit(wallet, 1)))), 1
	}
	b.Run(100 * time.Millisecond)

	// The locked coins roll away, and their group dies before it can tell the directory where to.
	b.loseEnvelope = func(envelope *nodepb.Envelope) bool {
		return envelope.GetTo() == source && envelope.GetDelivered() != nil
	}
	for i, coin := range ids {
		b.must(setOf(coin, &clientpb.Set{At: &clientpb.Point{X: float64(45 + 20*i)}}))
	}
	b.Run(100 * time.Millisecond)
	for _, s := range b.Shards() {
		if _, hosts := s.Grains()[source]; hosts {
			s.Crash()
			s.DeclareDead()
		}
	}
	// A census would find the coins. It comes only if a directory partition has died too, and may be slow.
	b.lose, b.loseEnvelope = nil, func(envelope *nodepb.Envelope) bool { return envelope.GetQuery().GetCensus() }
	b.Run(3 * time.Second)
	b.loseEnvelope = nil
	for _, reply := range replies {
		if failure := b.await(reply); failure != nil {
			t.Fatal(failure)
		}
	}
	b.wantGold(paid)
	b.Run(2 * time.Second)
	left := b.must(&clientpb.Command{Op: &clientpb.Command_List{List: &clientpb.List{Map: "town", Type: "Coin"}}}).GetEntities()
	held := 0
	for _, s := range b.Shards() {
		for _, stats := range s.Grains() {
			held += stats.Entities
		}
	}
	if len(left) > 0 || held != len(paid) {
		t.Errorf("all coins are paid for, and yet %d are listed and the groups hold %d", len(left), held-len(paid))
	}
}

func TestWhatATransactionSpawnsHidesNoOtherEntityFromQueries(t *testing.T) {
	var found []client.ID
	rules := &game.Logic{}
	rules.System(game.System{Name: "look", Types: []string{"Wallet"}, Run: func(c game.Context, _ game.Entity) {
		found = nil
		for e := range c.Within("Wallet", client.Point{5, 5, 5}, 1) {
			found = append(found, e.ID())
		}
	}})
	b := newBazaarWith(t, rules)
	ada := b.wallet(5, 100)
	b.Run(time.Second)
	// A name takes the transaction to a coordinator.
	b.must(transaction(credit(ada, -1), namedWallet("till", 15)))
	b.Run(time.Second)
	if !slices.Equal(found, []client.ID{client.ID(ada)}) {
		t.Errorf("a query around %x found %v", ada, found)
	}
}

// If the coordinator kept the refusal, it could give that to one repeat while the anchor's group ran another.
func TestNobodyRemembersThatAnUnbornAnchorWasNotFound(t *testing.T) {
	b := newBazaar(t)
	var unborn uint64
	b.loseEnvelope = func(envelope *nodepb.Envelope) bool {
		for _, letter := range envelope.GetLetters().GetLetters() {
			if birth := letter.GetBirth(); birth != nil {
				unborn = birth.GetEntity().GetId()
				return true
			}
		}
		return false
	}
	born := b.later(transaction(namedWallet("till", 15)))
	b.Run(200 * time.Millisecond)
	pay := transaction(credit(unborn, 1), namedWallet("safe", 15))
	pay.Key = "pay"
	if failure := b.await(b.later(pay.CloneVT())); failure.GetCode() != clientpb.Code_CODE_NOT_FOUND {
		t.Fatalf("a payment to a wallet that is yet to be made got %v", failure)
	}

	b.loseEnvelope = nil
	if failure := b.await(born); failure != nil {
		t.Fatal(failure)
	}
	if failure := b.await(b.later(pay)); failure != nil {
		t.Errorf("the repeat got %v", failure)
	}
}
