//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

const (
	market  = "market"
	barrels = 24
	// writerPace is how often each writer goes for each barrel.
	writerPace = 400 * time.Millisecond
	// placedOnCoast is the entities that the test world makes by itself, once the coast is used.
	placedOnCoast = 4
)

// writerPair is two writers who race to raise the stock of each barrel by conditional writes with keys,
// and move it to another group each time. It keeps the history of what they were told.
type writerPair struct {
	t       *testing.T
	writers []*client.Client
	ids     []client.ID
	began   time.Time
	// raisedFrom is when the latest write to each barrel that succeeded was first sent.
	raisedFrom [barrels]atomic.Int64
	raised     [barrels]atomic.Int64
	stopping   chan struct{}
	working    sync.WaitGroup

	mu      sync.Mutex
	history []porcupine.Operation
}

// request is a read of a barrel's stock, or a write that raises it by one if it is as expected.
type request struct {
	barrel   int
	write    bool
	expected int64
}

type answer struct {
	stock int64
	ok    bool
}

// spot is in one of 48 groups of the market, which are 2 m wide. All are in view from the origin, and each is in a
// block of its own, so that every shard has some.
func spot(random *rand.Rand) client.Point {
	along := func(cells ...float64) float64 { return 2*cells[random.IntN(len(cells))] + 0.5 + random.Float64() }
	return client.Point{along(-5, -1, 0, 4), along(-5, -1, 0, 4), along(-3, 0, 2)}
}

// startWriters puts each writer on another gateway, if there are several.
func startWriters(t *testing.T, urls ...string) *writerPair {
	l := &writerPair{t: t, began: time.Now(), stopping: make(chan struct{})}
	for i := range 2 {
		first := i % len(urls)
		l.writers = append(l.writers, dial(t, fmt.Sprint("writer", i), client.Server, append(urls[first:len(urls):len(urls)], urls[:first]...)...))
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range barrels {
		reply, err := settle(t, l.writers[0], client.WithKey(fmt.Sprint("spawn", i), client.Spawn{Type: "Barrel", Map: market, At: spot(random)}))
		must(t, err)
		l.ids = append(l.ids, reply.ID)
	}
	for writer := range l.writers {
		for barrel := range barrels {
			l.working.Go(func() { l.work(t.Context(), writer, barrel) })
		}
	}
	t.Cleanup(l.working.Wait)
	l.progress()
	return l
}

func (l *writerPair) now() int64 { return int64(time.Since(l.began)) }

func (l *writerPair) work(ctx context.Context, writer, barrel int) {
	random, id := rand.New(rand.NewPCG(uint64(writer), uint64(barrel))), l.ids[barrel]
	pace := time.NewTicker(writerPace)
	defer pace.Stop()
	for round := 0; ; round++ {
		select {
		case <-l.stopping:
			return
		case <-pace.C:
		}
		read, ok := l.do(ctx, writer, request{barrel: barrel}, client.Get{ID: id})
		if !ok {
			return
		}
		set := client.Set{ID: id, At: new(spot(random)), If: client.Fields{"stock": read.stock}, Fields: client.Fields{"stock": read.stock + 1}}
		if _, ok := l.do(ctx, writer, request{barrel, true, read.stock}, client.WithKey(fmt.Sprint(barrel, "/", round), set)); !ok {
			return
		}
	}
}

// do repeats a command until it has an outcome, so the history has no open operation.
func (l *writerPair) do(ctx context.Context, writer int, in request, command client.Command) (answer, bool) {
	called, retry := l.now(), time.NewTicker(100*time.Millisecond)
	defer retry.Stop()
	reply, err := l.writers[writer].Do(ctx, command)
	for undecided(err) && ctx.Err() == nil {
		<-retry.C
		reply, err = l.writers[writer].Do(ctx, command)
	}
	out := answer{ok: err == nil}
	switch {
	case ctx.Err() != nil:
		return out, false
	case err != nil && !errors.Is(err, client.ErrConflict):
		l.t.Errorf("barrel %s, %+v: %v", l.ids[in.barrel], in, err)
		return out, false
	case !in.write:
		out.stock = reply.Entities[0].Field("stock").Int()
	case out.ok:
		l.raised[in.barrel].Add(1)
		l.raisedFrom[in.barrel].Store(called)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.history = append(l.history, porcupine.Operation{ClientId: writer, Input: in, Call: called, Output: out, Return: l.now()})
	return out, true
}

// progress waits until every barrel has taken a write that was sent after the call, and says how long that took.
func (l *writerPair) progress() time.Duration {
	l.t.Helper()
	from := l.now()
	testcluster.Eventually(l.t, "every barrel takes writes", func() bool {
		for i := range barrels {
			if l.raisedFrom[i].Load() < from {
				return l.t.Failed()
			}
		}
		return true
	})
	return time.Duration(l.now() - from)
}

// stocks returns how many writes to each barrel have been acknowledged.
func (l *writerPair) stocks() map[client.ID]int64 {
	stocks := map[client.ID]int64{}
	for i, id := range l.ids {
		stocks[id] = l.raised[i].Load()
	}
	return stocks
}

// audit stops the writers, checks the history and the barrels, and returns the barrels as they ended.
func (l *writerPair) audit() (final []client.Record) {
	l.t.Helper()
	l.progress()
	close(l.stopping)
	l.working.Wait()
	for id, want := range l.stocks() {
		record := get(l.t, l.writers[0], client.Get{ID: id})
		if got := record.Field("stock").Int(); got != want {
			l.t.Errorf("barrel %s has the stock %d after %d acknowledged writes", id, got, want)
		}
		final = append(final, record)
	}
	if listed, err := settle(l.t, l.writers[0], client.List{Map: market, Type: "Barrel"}); err != nil || len(listed.Entities) != barrels {
		l.t.Errorf("the market lists %d of %d barrels: %v", len(listed.Entities), barrels, err)
	}
	if verdict := porcupine.CheckOperationsTimeout(counters, l.history, testcluster.Patience); verdict != porcupine.Ok {
		l.t.Errorf("the history of %d operations is not linearizable: %s", len(l.history), verdict)
	}
	return final
}

var counters = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		parts := make([][]porcupine.Operation, barrels)
		for _, op := range history {
			barrel := op.Input.(request).barrel
			parts[barrel] = append(parts[barrel], op)
		}
		return parts
	},
	Init: func() any { return int64(0) },
	Step: func(state, input, output any) (bool, any) {
		stock, in, out := state.(int64), input.(request), output.(answer)
		switch {
		case !in.write:
			return out.stock == stock, stock
		case out.ok:
			return in.expected == stock, stock + 1
		default:
			return in.expected != stock, stock
		}
	},
}

func TestTheModelRejectsALostWriteAndADoubleWin(t *testing.T) {
	win := porcupine.Operation{Input: request{write: true}, Call: 1, Output: answer{ok: true}, Return: 2}
	for name, second := range map[string]porcupine.Operation{
		"a lost write": {Input: request{}, Call: 3, Output: answer{stock: 0, ok: true}, Return: 4},
		"a double win": win,
	} {
		if porcupine.CheckOperations(counters, []porcupine.Operation{win, second}) {
			t.Errorf("%s passed", name)
		}
	}
}
