package chaos

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// asShop makes the test binary the server of a game that pays through the URL in the variable. With shopForgets set
// too, the build lacks the continuation.
const asShop, shopForgets = "CHAOS_AS_SHOP", "CHAOS_SHOP_FORGETS"

// tillPlaces is how many payments a shard may have under way.
const tillPlaces = 2

type deal struct {
	Cost int64 `json:"cost,string"`
}

func shopRules(url string, forgets bool) *game.Logic {
	rules, stock := &game.Logic{}, game.NewField("stock")
	pay := game.Service[int, deal]{Name: "pay", Timeout: 500 * time.Millisecond, Concurrency: tillPlaces}
	pay.Declare(rules, func(ctx context.Context, key string, _ int) (deal, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/"+key, nil)
		if err != nil {
			return deal{}, err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return deal{}, err
		}
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		return deal{Cost: 7}, err
	})
	paid := game.NewReplyContinuation[game.Entity, int, deal]("paid", "Barrel", "Tap")
	rules.Handle("Barrel", "Tap", func(c game.Context, e game.Entity, _ game.Call) (any, error) {
		return nil, pay.Await(c, 1, paid.On(e, 1))
	})
	if !forgets {
		paid.Declare(rules, func(_ game.Context, e game.Entity, amount int, outcome game.Outcome) (deal, error) {
			e.SetInt(stock, e.Int(stock)+int64(amount))
			return pay.Result(outcome)
		})
	}
	return rules
}

// provider is an outside service that answers nothing until it opens.
type provider struct {
	open chan struct{}
	mu   sync.Mutex
	// attempts is by key.
	attempts map[string]int
}

func (p *provider) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	p.mu.Lock()
	p.attempts[request.URL.Path]++
	p.mu.Unlock()
	select {
	case <-p.open:
	case <-request.Context().Done():
	}
}

// heard counts the keys that have come at least so many times.
func (p *provider) heard(times int) (keys int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, attempts := range p.attempts {
		if attempts >= times {
			keys++
		}
	}
	return keys
}

func TestAPaymentOutlastsADeadlineAKillAndABuildThatLacksItsContinuation(t *testing.T) {
	t.Parallel()
	const purchases = 2 * tillPlaces
	outside := &provider{open: make(chan struct{}), attempts: map[string]int{}}
	server := httptest.NewServer(outside)
	t.Cleanup(server.Close)
	c := &cluster{Processes: testcluster.StartProcesses(t, worldDir(t)), t: t}
	startShop := func(env ...string) *process {
		env = append(env, asShop+"="+server.URL, "AMBIT_NATS="+c.NATS[0].URL)
		shard := testcluster.Run(t, append(env, testcluster.Secrets()...), os.Args[0], "shard")
		shard.Ready()
		return shard
	}
	shard := startShop()
	c.gateways = append(c.gateways, c.Gateway())
	ops := dial(t, "ops", client.Server, c.urls()...)
	barrel := testcluster.Do(t, ops, marked("", 19)).ID
	tap := func(n int) client.Command {
		return client.WithKey(string(rune('a'+n)), client.Call{ID: barrel, Method: "Tap"})
	}

	for n := range purchases {
		ops.Send(tap(n), func(_ client.Reply, err error) {
			if !errors.Is(err, client.ErrUnknown) && !errors.Is(err, client.ErrClosed) && err != nil {
				t.Errorf("a call that waits gave %v", err)
			}
		})
	}
	testcluster.Eventually(t, "each payment is repeated after its deadline", func() bool { return outside.heard(2) == purchases })
	testcluster.Do(t, ops, client.Teleport{ID: barrel, At: client.Point{300, 10, 5}})
	shard.Kill()

	close(outside.open)
	shard = startShop(shopForgets + "=1")
	shard.Await(&shard.Stderr, "an outcome waits for a build of the game that has its continuation")
	if stock := get(t, ops, client.Get{ID: barrel}).Field("stock").Int(); stock != 0 {
		t.Errorf("the stock is %d before any continuation has run", stock)
	}
	terminate(t, shard)

	startShop()
	for n := range purchases {
		if reply, err := settle(t, ops, tap(n)); err != nil || string(reply.Result) != `{"cost":"7"}` {
			t.Errorf("a repeat of the call gave %s, %v", reply.Result, err)
		}
	}
	if stock := get(t, ops, client.Get{ID: barrel}).Field("stock").Int(); stock != purchases || outside.heard(1) != purchases {
		t.Errorf("%d purchases made a stock of %d, with %d keys", purchases, stock, outside.heard(1))
	}
}
