package game_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/test/testrace"
)

var (
	charged   = game.NewReplyContinuation[game.Entity, task, task]("charged", "Trader", "Work")
	delivered = game.NewReplyContinuation[game.Entity, task, task]("delivered", "Trader", "Work")
)

// till is a world in which Work takes gold from a trader, has a service charge for it, and then gives it to the target.
// The reply is passed on twice. The service refuses an amount of 13, and has no outcome while the till is closed.
type till struct {
	*farm
	buyer, seller client.ID
	closed        bool
	keys          map[string]bool
}

func newTill(t *testing.T, rules *game.Logic, config ambittest.Config) *till {
	s := &till{keys: map[string]bool{}}
	charge.Declare(rules, func(_ context.Context, key string, args task) (task, error) {
		s.keys[key] = true
		switch {
		case s.closed:
			return task{}, client.ErrUnavailable
		case args.Amount == 13:
			return task{}, client.ErrNotFound
		default:
			return args, nil
		}
	})
	onWork(rules, "Trader", func(c game.Context, e game.Entity, args task) error {
		count(e, begun)
		e.SetFloat(gold, e.Float(gold)-args.Amount)
		return charge.Await(c, args, charged.On(e, args))
	})
	charged.Declare(rules, func(c game.Context, e game.Entity, args task, outcome game.Outcome) (task, error) {
		if outcome.Err != nil {
			e.SetFloat(gold, e.Float(gold)+args.Amount)
			return task{}, outcome.Err
		}
		e.MoveTo(along(e.At()[0] + 40))
		return task{}, c.Await(addGold(args.Target, args.Amount), delivered.On(e, args))
	})
	charged.IfDestroyed(rules, func(game.Context, task, game.Outcome) (task, error) { return task{Amount: -1}, nil })
	delivered.Declare(rules, func(_ game.Context, e game.Entity, args task, outcome game.Outcome) (task, error) {
		count(e, ended)
		e.MoveTo(along(e.At()[0] + 40))
		return args, outcome.Err
	})
	config.Logic = rules
	s.farm = newStall(t, config)
	s.buyer = s.insistOn("buyer", client.Spawn{Type: "Trader", Map: "field", At: along(5), Owner: "ann"}).ID
	s.seller = s.insistOn("seller", client.Spawn{Type: "Trader", Map: "orchard", At: along(5)}).ID
	return s
}

func (s *till) buy(amount float64) client.Call { return work(s.buyer, task{s.seller, amount}) }

func (s *till) state() string {
	return fmt.Sprintf("begun %d, ended %d, paid %d, received %d, keys %d", s.number(s.buyer, "begun"), s.number(s.buyer, "ended"),
		-s.number(s.buyer, "gold"), s.number(s.seller, "gold"), len(s.keys))
}

func TestAPlayersOKMeansThatTheLastContinuationHasRun(t *testing.T) {
	s := newTill(t, &game.Logic{}, ambittest.Config{})
	ann := must(s.Connect("ann", client.Player, ambittest.Link{}))
	expect(t, "the result", resultOf(must(s.Do(ann, s.buy(5)))), task{s.seller, 5})
	s.crashAll()
	expect(t, "the state", s.state(), "begun 1, ended 1, paid 5, received 5, keys 1")
}

func TestAContinuationsErrorReachesTheCallerAndKeepsTheRefund(t *testing.T) {
	s := newTill(t, &game.Logic{}, ambittest.Config{})
	for range 2 {
		_, err := s.Do(s.server, client.WithKey("buy", s.buy(13)))
		expectErr(t, "the reply", err, client.ErrNotFound)
	}
	expect(t, "the state", s.state(), "begun 1, ended 0, paid 0, received 0, keys 1")
}

func TestACallThatWaitsHoldsUpNoLaterCommandAndARepeatGetsItsReply(t *testing.T) {
	s := newTill(t, &game.Logic{}, ambittest.Config{})
	s.closed = true
	buy := client.WithKey("buy", s.buy(5))
	var first error
	s.server.Send(buy, func(_ client.Reply, err error) { first = err })
	sentAt := s.Now()
	s.do(client.Teleport{ID: s.buyer, At: along(205)})
	if took := s.Now().Sub(sentAt); took > time.Second {
		t.Errorf("the next command took %v", took)
	}
	s.until("the caller gives up", func() bool { return first != nil })
	expectErr(t, "the first reply", first, client.ErrUnknown)

	// A key lasts for ten minutes, which must count from the reply.
	s.Run(11 * time.Minute)
	_, err := s.Do(s.server, buy)
	expectErr(t, "a repeat meanwhile", err, client.ErrUnknown)
	s.closed = false
	expect(t, "the last reply", resultOf(s.insistOn("buy", s.buy(5))).Amount, 5)
	expect(t, "the state", s.state(), "begun 1, ended 1, paid 5, received 5, keys 1")
}

func TestTheCallerOfADestroyedEntityGetsTheReplyOfIfDestroyed(t *testing.T) {
	// The group forgets a destroyed entity after twenty seconds, and then only the directory knows where it ended.
	for _, delay := range []time.Duration{0, time.Minute} {
		s := newTill(t, &game.Logic{}, ambittest.Config{})
		s.closed = true
		s.server.Send(client.WithKey("buy", s.buy(5)), nil)
		s.do(client.Teleport{ID: s.buyer, At: along(205)})
		s.do(client.Destroy{ID: s.buyer})
		s.Run(delay)
		s.closed = false
		expect(t, "the reply", resultOf(s.insistOn("buy", s.buy(5))).Amount, -1)
	}
}

func TestAnAwaitedCallGetsTheReplyThatItsHandlerPassedOn(t *testing.T) {
	rules, relayed := &game.Logic{}, game.NewReplyContinuation[game.Entity, int, task]("relayed", "Trader", "Serve")
	var s *till
	rules.Handle("Trader", "Serve", func(c game.Context, e game.Entity, call game.Call) (any, error) {
		var args task
		must(0, call.Args(&args))
		if args.Target != 0 {
			return nil, c.Await(client.Call{ID: args.Target, Method: "Serve", Args: args}, relayed.On(e, 0))
		}
		return nil, c.Await(s.buy(args.Amount), relayed.On(e, 0))
	})
	relayed.Declare(rules, func(_ game.Context, _ game.Entity, _ int, outcome game.Outcome) (task, error) {
		if outcome.Err != nil {
			return task{}, outcome.Err
		}
		return resultOf(outcome.Reply), nil
	})
	s = newTill(t, rules, ambittest.Config{})
	expect(t, "the result", resultOf(s.do(client.Call{ID: s.seller, Method: "Serve", Args: task{Amount: 5}})).Amount, 5)
	expect(t, "the state", s.state(), "begun 1, ended 1, paid 5, received 5, keys 1")
	_, err := s.Do(s.server, client.Call{ID: s.seller, Method: "Serve", Args: task{Amount: 13}})
	expectErr(t, "a refusal", err, client.ErrNotFound)
	_, err = s.Do(s.server, client.Call{ID: s.seller, Method: "Serve", Args: task{Target: s.seller}})
	expectErr(t, "a call that awaits itself", err, client.ErrTooLarge)
}

func TestOnlyTheRuleThatOwesAReplyPassesItOn(t *testing.T) {
	rules := &game.Logic{}
	var ask func(game.Context, game.Entity) error
	var fromHook error
	pass := func(c game.Context, e game.Entity) error { return c.Await(addGold(e.ID(), 1), charged.On(e, task{})) }
	onWork(rules, "Trader", func(c game.Context, e game.Entity, _ task) error { return ask(c, e) })
	rules.Handle("Trader", "Serve", func(c game.Context, e game.Entity, _ game.Call) (any, error) { return nil, pass(c, e) })
	rules.OnDestroy("Trader", func(c game.Context, e game.Entity) { fromHook = pass(c, e) })
	charged.Declare(rules, func(game.Context, game.Entity, task, game.Outcome) (task, error) { return task{}, nil })
	f := newStall(t, ambittest.Config{Logic: rules})
	id := f.spawn("Trader", "field", 5)
	for want, mistake := range map[string]func(game.Context, game.Entity) error{
		"already":         func(c game.Context, e game.Entity) error { return errors.Join(pass(c, e), pass(c, e)) },
		"that was called": func(c game.Context, _ game.Entity) error { return pass(c, must(c.Spawn(client.Spawn{Type: "Trader"}))) },
		"no such call":    func(c game.Context, e game.Entity) error { return c.Send(client.Call{ID: e.ID(), Method: "Serve"}) },
		"this rule has": func(c game.Context, e game.Entity) error {
			must(0, c.Send(client.Destroy{ID: e.ID()}))
			return fromHook
		},
	} {
		ask = mistake
		if _, err := f.Do(f.server, work(id, task{})); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	f.Run(time.Second)
	expect(t, "the gold", f.number(id, "gold"), 0)
}

func TestAPurchaseHappensOnceAndItsReplyIsTrueWhicheverStepACrashFollows(t *testing.T) {
	t.Parallel()
	for seed := range uint64(testrace.Rounds(60)) {
		s := newTill(t, &game.Logic{}, ambittest.Config{Seed: seed, Loss: 0.1})
		s.server.Send(client.WithKey("buy", s.buy(5)), nil)
		s.crashAfter(seed, func() bool { return len(s.keys) > 0 })
		expect(t, fmt.Sprint("the result with seed ", seed), resultOf(s.insistOn("buy", s.buy(5))).Amount, 5)
		expect(t, fmt.Sprint("the state with seed ", seed), s.state(), "begun 1, ended 1, paid 5, received 5, keys 1")
	}
}
