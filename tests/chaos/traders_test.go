//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

const (
	economyWorld = "testdata/economy"
	// asEconomy makes the test binary a server of the world in the folder that the variable names.
	asEconomy = "CHAOS_AS_ECONOMY"

	traderCount = 12
	// A trader starts with so little that many trades are refused.
	startingGold, startingItems = 30, 2
	brokerCount                 = 8
	brokerPace                  = 100 * time.Millisecond
)

var (
	economyMaps = []string{"bazaar", "docks"}
	itemKinds   = []string{"rope", "oil"}
)

type sale struct {
	Seller client.ID `json:"seller"`
	Item   string    `json:"item"`
	Price  int       `json:"price"`
}

// to has the seller's part first, so that a buyer who cannot pay is refused after the seller has agreed.
func (s sale) to(buyer client.ID) client.Transact {
	return client.Transact{Commands: []client.Command{
		change{s.Seller, s.Price, s.Item, -1}.command(), change{buyer, -s.Price, s.Item, 1}.command(),
	}}
}

// change is one trader's part in a transaction.
type change struct {
	trader client.ID
	gold   int
	item   string
	count  int
}

func (c change) command() client.Command {
	edits := []client.Edit{{Field: "gold", Add: c.gold, Min: 0}, {Field: "deals", Add: 1}}
	if c.item != "" {
		edits = append(edits, client.Edit{Field: "items", Entry: c.item, Add: c.count, Min: 0})
	}
	return client.Set{ID: c.trader, Edits: edits}
}

// economyRules walk each trader round a circle through eight groups, and let a trader buy from another.
func economyRules() *game.Logic {
	rules, receipts := &game.Logic{}, game.NewField("receipts")
	rules.System(game.System{Name: "walk", Types: []string{"Trader"}, Run: func(c game.Context, e game.Entity) {
		y, x := math.Sincos(float64(c.Now().UnixMilli())/1400 + float64(e.ID()%1000))
		e.MoveTo(client.Point{2 + 4*x, 2 + 4*y, 1})
	}})
	bought := game.NewReplyContinuation[game.Entity, struct{}, game.NoResult]("bought", "Trader", "Buy")
	rules.Handle("Trader", "Buy", func(c game.Context, buyer game.Entity, call game.Call) (any, error) {
		var s sale
		if err := call.Args(&s); err != nil {
			return nil, err
		}
		return nil, c.Await(s.to(buyer.ID()), bought.On(buyer, struct{}{}))
	})
	bought.Declare(rules, func(_ game.Context, buyer game.Entity, _ struct{}, outcome game.Outcome) (game.NoResult, error) {
		if outcome.Err == nil {
			buyer.SetInt(receipts, buyer.Int(receipts)+1)
		}
		return nil, outcome.Err
	})
	return rules
}

// account has the fields of a trader or a pouch.
type account struct {
	Gold, Deals, Receipts int
	Items                 map[string]int
}

// brokers make random traders trade, and keep the accounts that follow from the replies alone.
type brokers struct {
	t       *testing.T
	server  *client.Client
	traders []client.ID
	keys    atomic.Int64
	// rounds counts what each broker has finished.
	rounds   [brokerCount]atomic.Int64
	stopping chan struct{}
	working  sync.WaitGroup

	mu       sync.Mutex
	accounts map[client.ID]account
	// outcomes counts replies by their kind, such as "call ok".
	outcomes map[string]int
}

func startBrokers(t *testing.T, urls ...string) *brokers {
	b := &brokers{
		t: t, server: dial(t, "broker", client.Server, urls...), stopping: make(chan struct{}),
		accounts: map[client.ID]account{}, outcomes: map[string]int{},
	}
	for i := range traderCount {
		items := map[string]int{}
		for _, kind := range itemKinds {
			items[kind] = startingItems
		}
		spawn := client.Spawn{Type: "Trader", Map: economyMaps[0], Fields: client.Fields{"gold": startingGold, "items": items}}
		reply, err := settle(t, b.server, client.WithKey(fmt.Sprint("trader", i), spawn))
		must(t, err)
		b.traders = append(b.traders, reply.ID)
		b.accounts[reply.ID] = account{Gold: startingGold, Items: items}
	}
	for broker := range brokerCount {
		b.working.Go(func() { b.work(t.Context(), broker) })
	}
	t.Cleanup(b.working.Wait)
	b.progress()
	return b
}

func (b *brokers) work(ctx context.Context, broker int) {
	random, pace := rand.New(rand.NewPCG(1, uint64(broker))), time.NewTicker(brokerPace)
	defer pace.Stop()
	for ctx.Err() == nil {
		select {
		case <-b.stopping:
			return
		case <-pace.C:
		}
		b.trade(ctx, random)
		b.rounds[broker].Add(1)
	}
}

func (b *brokers) trade(ctx context.Context, random *rand.Rand) {
	order := random.Perm(traderCount)
	buyer, onMap := b.traders[order[0]], economyMaps[random.IntN(len(economyMaps))]
	s := sale{Seller: b.traders[order[1]], Item: itemKinds[random.IntN(len(itemKinds))], Price: 1 + random.IntN(startingGold)}
	sold, bought := change{s.Seller, s.Price, s.Item, -1}, change{buyer, -s.Price, s.Item, 1}
	switch dice := random.IntN(10); {
	case dice < 4:
		b.deal(ctx, "transact", s.to(buyer), sold, bought)
	case dice < 8:
		if _, ok := b.deal(ctx, "call", client.Call{ID: buyer, Method: "Buy", Args: s}, sold, bought); ok {
			b.note(buyer, func(a *account) { a.Receipts++ })
		}
	case dice < 9:
		// One trader drops a pouch of gold, and the other picks it up.
		dropped, found := change{trader: buyer, gold: -s.Price}, change{trader: s.Seller, gold: s.Price}
		pouch := client.Spawn{Type: "Pouch", Map: onMap, At: spot(random), Fields: client.Fields{"gold": s.Price}}
		reply, ok := b.deal(ctx, "drop", client.Transact{Commands: []client.Command{pouch, dropped.command()}}, dropped)
		if ok {
			b.deal(ctx, "pick up", client.Transact{Commands: []client.Command{client.Destroy{ID: reply.Replies[0].ID}, found.command()}}, found)
		}
	default:
		b.deal(ctx, "teleport", client.Teleport{ID: buyer, Map: onMap, At: client.Point{2, 2, 1}})
	}
}

// deal sends a command with a new key. If the reply is ok, the changes must show at once.
func (b *brokers) deal(ctx context.Context, kind string, command client.Command, changes ...change) (reply client.Reply, ok bool) {
	reply, err := b.repeat(ctx, client.WithKey(fmt.Sprint(b.keys.Add(1)), command))
	switch {
	case ctx.Err() != nil:
		return reply, false
	case errors.Is(err, client.ErrConflict):
		b.count(kind + " conflict")
		return reply, false
	case err != nil:
		b.t.Errorf("%s %+v: %v", kind, command, err)
		return reply, false
	}
	b.count(kind + " ok")
	for _, c := range changes {
		noted := b.note(c.trader, func(a *account) {
			a.Gold, a.Deals = a.Gold+c.gold, a.Deals+1
			if c.item != "" {
				a.Items[c.item] += c.count
			}
		})
		read, err := b.repeat(ctx, client.Get{ID: c.trader})
		switch {
		case ctx.Err() != nil:
		case err != nil:
			b.t.Errorf("reading trader %s: %v", c.trader, err)
		case read.Entities[0].Field("deals").Int() < int64(noted.Deals):
			b.t.Errorf("after %d acknowledged deals, trader %s has %d", noted.Deals, c.trader, read.Entities[0].Field("deals").Int())
		}
	}
	return reply, true
}

// repeat sends a command until it has an outcome, or the test ends.
func (b *brokers) repeat(ctx context.Context, command client.Command) (client.Reply, error) {
	retry := time.NewTicker(brokerPace)
	defer retry.Stop()
	reply, err := b.server.Do(ctx, command)
	for undecided(err) && ctx.Err() == nil {
		b.count("repeated")
		<-retry.C
		reply, err = b.server.Do(ctx, command)
	}
	return reply, err
}

func (b *brokers) count(outcome string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.outcomes[outcome]++
}

func (b *brokers) note(trader client.ID, edit func(*account)) account {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.accounts[trader]
	a.Items = maps.Clone(a.Items)
	edit(&a)
	b.accounts[trader] = a
	return a
}

// acknowledged returns the traders' accounts, by the replies so far.
func (b *brokers) acknowledged() map[client.ID]account {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.accounts)
}

// progress waits until each broker has finished a round that began after the call, and says how long that took.
func (b *brokers) progress() time.Duration {
	b.t.Helper()
	began := time.Now()
	var before [brokerCount]int64
	for i := range before {
		before[i] = b.rounds[i].Load()
	}
	for i := range before {
		testcluster.Eventually(b.t, "every broker trades", func() bool { return b.rounds[i].Load() >= before[i]+2 })
	}
	return time.Since(began)
}
