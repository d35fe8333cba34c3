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

var charge = game.Service[task, task]{Name: "charge"}

func charging(c game.Context, then game.Then) error { return charge.Await(c, task{Amount: 5}, then) }

func TestAServiceIsRepeatedWithOneKeyUntilItHasAnOutcome(t *testing.T) {
	rules, keys := &game.Logic{}, map[string]int{}
	var last error
	charge.Declare(rules, func(ctx context.Context, key string, args task) (task, error) {
		if _, bounded := ctx.Deadline(); !bounded {
			t.Error("the call has no deadline")
		}
		keys[key]++
		switch keys[key] {
		case 1:
			return task{}, errors.New("connection refused")
		case 2:
			panic("a bug")
		case 3:
			return task{}, client.ErrRateLimited
		default:
			return task{Amount: 2 * args.Amount}, last
		}
	})
	a := newAsker(t, rules, ambittest.Config{})
	expect(t, "the result", must(charge.Result(a.outcomeOf(charging))).Amount, 10)
	expect(t, "the log has the cause", strings.Contains(a.takeLog(), "connection refused"), true)

	last = fmt.Errorf("the card was declined: %w", client.ErrForbidden)
	_, err := charge.Result(a.outcomeOf(charging))
	expectErr(t, "a refusal", err, client.ErrForbidden)
	a.Run(time.Minute)
	expect(t, "keys", len(keys), 2)
	for _, attempts := range keys {
		expect(t, "attempts with a key", attempts, 4)
	}
}

func TestAServiceIsCalledWithOneKeyWhicheverStepACrashFollows(t *testing.T) {
	for seed := range uint64(testrace.Rounds(30)) {
		rules, keys, asked := &game.Logic{}, map[string]bool{}, false
		charge.Declare(rules, func(_ context.Context, key string, args task) (task, error) {
			keys[key] = true
			return args, nil
		})
		a := newAsker(t, rules, ambittest.Config{Seed: seed, Loss: 0.1})
		a.ask = func(c game.Context, then game.Then) error {
			asked = true
			return charging(c, then)
		}
		a.server.Send(client.WithKey("ask", work(a.id, task{})), nil)
		a.crashAfter(seed, func() bool { return asked })
		a.insist("ask", work(a.id, task{}))
		a.Run(40 * time.Second)
		expect(t, fmt.Sprint("keys with seed ", seed), len(keys), 1)
		expect(t, fmt.Sprint("continuations with seed ", seed), a.number(a.id, "ended"), 1)
	}
}

func TestMistakesInDeclaringWhatWaitsAreFoundAtTheStart(t *testing.T) {
	rules := &game.Logic{}
	for range 2 {
		charge.Declare(rules, func(context.Context, string, task) (task, error) { return task{}, nil })
		onTheMap.Declare(rules, func(game.Context, string, game.Outcome) {})
	}
	afterwards.IfDestroyed(rules, func(game.Context, task, game.Outcome) {})
	game.NewReplyContinuation[game.Entity, task, task]("lost", "Sheep", "Shear").Declare(rules, nil)
	game.NewMapContinuation[[]struct{ amount int }]("refund").Declare(rules, nil)
	game.NewMapContinuation[struct{ Payer game.Entity }]("payer").Declare(rules, nil)
	_, err := ambittest.New(ambittest.Config{World: farmFiles, Logic: rules})
	for _, want := range []string{"service charge", "continuation on the map", "after Declare", "Shear", "unexported field amount", "payer: game.Entity is stored"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
