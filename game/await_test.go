package game_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/test/testrace"
)

var (
	begun = game.NewField("begun")
	ended = game.NewField("ended")

	afterwards = game.NewContinuation[game.Entity, task]("afterwards")
	onTheMap   = game.NewMapContinuation[string]("on the map")
)

// newStall is a farm in the world of traders.
func newStall(t *testing.T, config ambittest.Config) *farm {
	f := &farm{t: t}
	config.World, config.Log, config.Shards = os.DirFS("testdata/stall"), slog.New(slog.NewTextHandler(&f.log, nil)), 2
	f.World = must(ambittest.New(config))
	f.server = must(f.Connect("server", client.Server, ambittest.Link{}))
	t.Cleanup(func() {
		if log := f.takeLog(); strings.Contains(log, "level=ERROR") {
			t.Errorf("the log has an error:\n%s", log)
		}
	})
	return f
}

func count(e game.Entity, field *game.Field) { e.SetInt(field, e.Int(field)+1) }

// asker is a trader whose handler makes whatever request the test has put in ask.
type asker struct {
	*farm
	id       client.ID
	ask      func(game.Context, game.Then) error
	outcomes []game.Outcome
}

func newAsker(t *testing.T, rules *game.Logic, config ambittest.Config) *asker {
	a := &asker{}
	onWork(rules, "Trader", func(c game.Context, e game.Entity, args task) error {
		count(e, begun)
		return a.ask(c, afterwards.On(e, args))
	})
	afterwards.Declare(rules, func(_ game.Context, e game.Entity, _ task, outcome game.Outcome) {
		count(e, ended)
		a.outcomes = append(a.outcomes, outcome)
	})
	config.Logic = rules
	a.farm = newStall(t, config)
	a.id = a.insistOn("asker", client.Spawn{Type: "Trader", Map: "field", At: along(5)}).ID
	return a
}

// insistOn is insist, and returns the reply.
func (f *farm) insistOn(key string, command client.Command) client.Reply {
	f.t.Helper()
	f.insist(key, command)
	return f.do(client.WithKey(key, command))
}

func (a *asker) outcomeOf(ask func(game.Context, game.Then) error) game.Outcome {
	a.t.Helper()
	a.ask, a.outcomes = ask, nil
	a.do(work(a.id, task{}))
	a.until("the continuation runs", func() bool { return len(a.outcomes) > 0 })
	return a.outcomes[0]
}

func awaiting(command client.Command) func(game.Context, game.Then) error {
	return func(c game.Context, then game.Then) error { return c.Await(command, then) }
}

func (a *asker) await(command client.Command) game.Outcome {
	a.t.Helper()
	return a.outcomeOf(awaiting(command))
}

func expectErr(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func TestAContinuationGetsTheOutcomeOfACommand(t *testing.T) {
	rules := &game.Logic{}
	rules.Handle("Trader", "Serve", func(game.Context, game.Entity, game.Call) (any, error) { return task{Amount: 7}, nil })
	a := newAsker(t, rules, ambittest.Config{})
	for _, other := range []client.ID{a.spawn("Trader", "field", 6), a.spawn("Trader", "orchard", 50)} {
		expectErr(t, "an add", a.await(addGold(other, 3)).Err, nil)
		expect(t, "the gold", a.number(other, "gold"), 3)
		expectErr(t, "a false condition", a.await(client.Set{ID: other, If: client.Fields{"gold": 4}}).Err, client.ErrConflict)
		expect(t, "a call's result", resultOf(a.await(client.Call{ID: other, Method: "Serve"}).Reply).Amount, 7)
		expectErr(t, "an attach", a.await(client.Attach{ID: other, Parent: a.spawn("Trader", a.get(other).Map(), 90)}).Err, nil)
		expectErr(t, "a destroy", a.await(client.Destroy{ID: other}).Err, nil)
		expectErr(t, "a second destroy", a.await(client.Destroy{ID: other}).Err, client.ErrNotFound)
	}
	expectErr(t, "its own teleport", a.await(client.Teleport{ID: a.id, Map: "orchard", At: along(5)}).Err, nil)
	expect(t, "continuations", a.number(a.id, "ended"), a.number(a.id, "begun"))
}

func TestAContinuationGetsTheAnswerOfAClientThatServes(t *testing.T) {
	a := newAsker(t, &game.Logic{}, ambittest.Config{})
	shop := must(a.Connect("shop", client.Server, ambittest.Link{}))
	shop.Listen(client.Listener{Call: func(call client.Called) { shop.Send(client.Answer{Ticket: call.Ticket, Result: task{Amount: 9}}, nil) }})
	must(a.Do(shop, client.Serve{Methods: []string{"Serve"}}))
	expect(t, "the result", resultOf(a.await(client.Call{ID: a.id, Method: "Serve"}).Reply).Amount, 9)
}

func TestARuleSpawnsAndFindsByName(t *testing.T) {
	a := newAsker(t, &game.Logic{}, ambittest.Config{})
	smith := client.Spawn{Type: "Trader", Name: "smith", At: along(70)}
	expectErr(t, "a name that nothing has", a.await(client.Get{Name: "smith"}).Err, client.ErrNotFound)
	id := a.await(smith).Reply.ID
	expect(t, "what a client finds", a.do(client.Get{Map: "field", Name: "smith"}).Entities[0].ID(), id)
	expect(t, "what a rule finds", a.await(client.Get{Name: "smith"}).Reply.ID, id)
	expectErr(t, "a name that is taken", a.await(smith).Err, client.ErrExists)
	a.await(client.Destroy{ID: id})
	expectErr(t, "the id of what is gone", a.await(client.Get{ID: id}).Err, client.ErrNotFound)
	expectErr(t, "a name that is free again", a.await(smith).Err, nil)

	expectErr(t, "a placed entity's name", a.await(client.Spawn{Type: "Trader", Map: "orchard", Name: "banker"}).Err, client.ErrExists)
	expect(t, "a placed entity", a.get(a.await(client.Get{Map: "orchard", Name: "banker"}).Reply.ID).Name(), "banker")
}

func TestAContinuationGetsTheRepliesOfATransactionOrTheIndexOfItsRefusal(t *testing.T) {
	a := newAsker(t, &game.Logic{}, ambittest.Config{})
	seller := a.do(client.Spawn{Type: "Trader", Map: "orchard", Fields: client.Fields{"gold": 1}}).ID
	take := client.Set{ID: seller, Edits: []client.Edit{{Field: "gold", Add: -1, Min: 0}}}
	trade := client.Transact{Commands: []client.Command{addGold(a.id, 1), take, client.Spawn{Type: "Trader", Name: "receipt"}}}
	replies := a.await(trade).Reply.Replies
	expect(t, "the spawn", a.await(client.Get{Name: "receipt"}).Reply.ID, replies[2].ID)

	refusal, _ := errors.AsType[*client.Error](a.await(client.Transact{Commands: trade.Commands[:2]}).Err)
	expect(t, "the refusal", fmt.Sprint(refusal.Code, " at ", *refusal.Index), "conflict at 1")
	expect(t, "the gold", a.number(a.id, "gold"), 1)
}

func TestAContinuationWaitsForItsLookAcrossABorder(t *testing.T) {
	rules, seen := &game.Logic{}, 0
	onWork(rules, "Trader", func(c game.Context, e game.Entity, args task) error {
		return c.Await(addGold(e.ID(), 1), afterwards.On(e, args))
	})
	afterwards.Declare(rules, func(c game.Context, e game.Entity, _ task, _ game.Outcome) {
		count(e, ended)
		seen = len(slices.Collect(c.Within("Trader", e.At(), 10)))
	})
	f := newStall(t, ambittest.Config{Logic: rules})
	id := f.spawn("Trader", "field", 18)
	f.spawn("Trader", "field", 23)
	f.do(work(id, task{}))
	f.until("the continuation runs", func() bool { return seen > 0 })
	expect(t, "traders nearby", seen, 2)
	expect(t, "runs", f.number(id, "ended"), 1)
}

func TestAParkedEntitysContinuationRuns(t *testing.T) {
	rules, open := &game.Logic{}, false
	charge.Declare(rules, func(context.Context, string, task) (task, error) {
		if !open {
			return task{}, client.ErrUnavailable
		}
		return task{}, nil
	})
	a := newAsker(t, rules, ambittest.Config{})
	a.ask = charging
	a.do(client.Own{ID: a.id, Owner: "ann"})
	ann := must(a.Connect("ann", client.Player, ambittest.Link{}))
	must(a.Do(ann, work(a.id, task{})))
	ann.Close()
	a.Run(20 * time.Second)
	open = true
	a.until("the continuation runs", func() bool { return len(a.outcomes) > 0 })
	expect(t, "parked", a.get(a.id).Parked, true)
	expect(t, "runs", a.number(a.id, "ended"), 1)
}

func TestARuleMakesAndDropsAnInstance(t *testing.T) {
	rules, bankers := &game.Logic{}, 0
	rules.OnSpawn("Trader", func(c game.Context, _ game.Entity) {
		if c.Map() == "cellar/7" {
			bankers++
		}
	})
	a := newAsker(t, rules, ambittest.Config{})
	expectErr(t, "making it", a.outcomeOf(func(c game.Context, then game.Then) error { return c.AwaitInstance("cellar/7", then) }).Err, nil)
	expect(t, "placed entities", bankers, 1)
	banker := a.await(client.Get{Map: "cellar/7", Name: "banker"}).Reply.ID
	expectErr(t, "dropping it", a.await(client.Drop{Map: "cellar/7"}).Err, nil)
	_, err := a.Do(a.server, client.Get{ID: banker})
	expectErr(t, "its entity", err, client.ErrNotFound)
}

func TestARequestThatCannotWorkIsRefusedAtOnceAndChangesNothing(t *testing.T) {
	a := newAsker(t, &game.Logic{}, ambittest.Config{})
	pay := addGold(a.id, 1)
	for want, ask := range map[string]func(game.Context, game.Then) error{
		"cannot promise or await kick":       awaiting(client.Kick{User: "ann"}),
		"needs the id":                       awaiting(client.Destroy{}),
		"needs an id or a name":              awaiting(client.Get{}),
		"not an instance":                    awaiting(client.Drop{Map: "field"}),
		"Goblin":                             awaiting(client.Spawn{Type: "Goblin"}),
		"name_bytes":                         awaiting(client.Spawn{Type: "Trader", Name: strings.Repeat("n", 200)}),
		"at least one command":               awaiting(client.Transact{}),
		"attic":                              func(c game.Context, then game.Then) error { return c.AwaitInstance("attic/1", then) },
		`no continuation named "on the map"`: func(c game.Context, _ game.Then) error { return c.Await(pay, onTheMap.With("")) },
		`no outside service named "charge"`:  func(c game.Context, then game.Then) error { return charge.Await(c, task{}, then) },
		"changed its mind": func(c game.Context, then game.Then) error {
			return errors.Join(c.Await(pay, then), errors.New("the handler changed its mind"))
		},
	} {
		a.ask = ask
		if _, err := a.Do(a.server, work(a.id, task{})); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	a.Run(3 * time.Second)
	expect(t, "changes", a.number(a.id, "gold")+a.number(a.id, "begun")+a.number(a.id, "ended"), 0)
}

func TestAHookWithNoEntityGoesOnInItsMap(t *testing.T) {
	rules, found := &game.Logic{}, map[string]error{}
	rules.OnJoin("orchard", func(c game.Context, p game.Player) {
		must(0, c.Await(client.Spawn{Type: "Trader", Name: "host", Owner: p.User, At: along(70)}, onTheMap.With(p.User)))
	})
	onTheMap.Declare(rules, func(c game.Context, user string, outcome game.Outcome) { found[user+" on "+c.Map()] = outcome.Err })
	f := newStall(t, ambittest.Config{Logic: rules})
	for i, user := range []string{"ann", "bob"} {
		must(f.Connect(user, client.Player, ambittest.Link{}))
		f.until("the continuation runs", func() bool { return len(found) > i })
	}
	expect(t, "the outcomes", fmt.Sprint(found), "map[ann on orchard:<nil> bob on orchard:exists: an entity on the map has that name]")
}

func TestADestroyedEntitysContinuationIsReplacedOrLogged(t *testing.T) {
	for _, declared := range []bool{true, false} {
		rules, heard := &game.Logic{}, []task{}
		onWork(rules, "Trader", func(c game.Context, e game.Entity, args task) error {
			return errors.Join(c.Await(addGold(args.Target, 1), afterwards.On(e, args)), c.Send(client.Destroy{ID: e.ID()}))
		})
		afterwards.Declare(rules, func(game.Context, game.Entity, task, game.Outcome) { t.Error("it ran on an entity that is gone") })
		if declared {
			afterwards.IfDestroyed(rules, func(_ game.Context, data task, _ game.Outcome) { heard = append(heard, data) })
		}
		f := newStall(t, ambittest.Config{Logic: rules})
		args := task{f.spawn("Trader", "field", 50), 12345}
		f.do(work(f.spawn("Trader", "field", 5), args))
		f.Run(5 * time.Second)
		expect(t, "the gold", f.number(args.Target, "gold"), 1)
		log := f.takeLog()
		expect(t, "IfDestroyed ran once", len(heard) == 1 && heard[0] == args, declared)
		expect(t, "the log has the data", strings.Contains(log, "continuation=afterwards") && strings.Contains(log, "12345"), !declared)
	}
}

func TestAContinuationThatPanicsIsUndoneAndKept(t *testing.T) {
	rules, broken := &game.Logic{}, true
	onWork(rules, "Trader", func(c game.Context, e game.Entity, args task) error {
		return c.Await(addGold(e.ID(), 1), afterwards.On(e, args))
	})
	afterwards.Declare(rules, func(_ game.Context, e game.Entity, _ task, _ game.Outcome) {
		count(e, ended)
		if broken {
			panic("a bug")
		}
	})
	f := newStall(t, ambittest.Config{Logic: rules})
	id := f.spawn("Trader", "field", 5)
	f.do(work(id, task{}))
	f.Run(20 * time.Second)
	f.crashAll()
	f.Run(5 * time.Second)
	expect(t, "runs while it panics", f.number(id, "ended"), 0)
	broken = false
	f.Run(time.Minute)
	expect(t, "runs once it is mended", f.number(id, "ended"), 1)
	expect(t, "the gold", f.number(id, "gold"), 1)
	expect(t, "the log names it", strings.Contains(f.takeLog(), `"continuation afterwards"`), true)
}

// crashAfter crashes one shard or both, a number of instants after something has become so. The seed decides which and when.
func (f *farm) crashAfter(seed uint64, began func() bool) {
	instants := 0
	f.until("the step comes", func() bool {
		if began() {
			instants++
		}
		return instants > int(seed/3*2)
	})
	if seed%3 != 0 {
		f.CrashShard(0)
	}
	if seed%3 != 1 {
		f.CrashShard(1)
	}
}

func TestARequestAndItsContinuationEachHappenOnceWhicheverStepACrashFollows(t *testing.T) {
	for name, request := range map[string]func(payee client.ID) client.Command{
		"set": func(payee client.ID) client.Command { return addGold(payee, 1) },
		"spawn": func(client.ID) client.Command {
			return client.Spawn{Type: "Trader", At: along(150), Fields: client.Fields{"gold": 1}}
		},
		"transaction": func(payee client.ID) client.Command {
			return client.Transact{Commands: []client.Command{addGold(payee, 3), client.Spawn{Type: "Trader", At: along(150), Fields: client.Fields{"gold": -2}}}}
		},
		"named spawn": func(client.ID) client.Command {
			return client.Spawn{Type: "Trader", Name: "smith", At: along(150), Fields: client.Fields{"gold": 1}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(testrace.Rounds(30)) {
				crashWhileAwaiting(t, request, seed)
			}
		})
	}
}

func crashWhileAwaiting(t *testing.T, request func(payee client.ID) client.Command, seed uint64) {
	a := newAsker(t, &game.Logic{}, ambittest.Config{Seed: seed, Loss: 0.1})
	payee, asked := a.insistOn("payee", client.Spawn{Type: "Trader", Map: "field", At: along(50)}).ID, false
	a.ask = func(c game.Context, then game.Then) error {
		asked = true
		// The asker is in another group by the time that the outcome comes.
		return errors.Join(c.Await(request(payee), then), c.Send(client.Teleport{ID: a.id, At: along(95)}))
	}
	a.server.Send(client.WithKey("ask", work(a.id, task{})), nil)
	a.crashAfter(seed, func() bool { return asked })
	a.insist("ask", work(a.id, task{}))
	a.Run(15 * time.Second)

	var total int64
	for _, trader := range a.do(client.List{Map: "field"}).Entities {
		total += trader.Field("gold").Int()
	}
	expect(t, fmt.Sprint("the gold with seed ", seed), total, 1)
	expect(t, fmt.Sprint("continuations with seed ", seed), a.number(a.id, "ended"), 1)
	for _, outcome := range a.outcomes {
		expectErr(t, fmt.Sprint("the outcome with seed ", seed), outcome.Err, nil)
	}
}
