package game_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

// shopping has a sheep pay for a call to a farmer, which no handler answers.
func shopping() *game.Logic {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, args task) error {
		e.SetFloat(gold, e.Float(gold)-args.Amount)
		return c.Promise(work(args.Target, args), addGold(e.ID(), args.Amount))
	})
	return rules
}

// shop serves the farmers' calls. With no answer set, it keeps silent.
type shop struct {
	calls  []client.Called
	answer func() error
}

func (f *farm) openShop(answer func() error) *shop {
	s, c := &shop{answer: answer}, must(f.Connect("shop", client.Server, ambittest.Link{}))
	c.Listen(client.Listener{Call: func(call client.Called) {
		s.calls = append(s.calls, call)
		if s.answer != nil {
			c.Send(client.Answer{Ticket: call.Ticket, Err: s.answer()}, nil)
		}
	}})
	must(f.Do(c, client.Serve{Methods: []string{"Farmer.Work"}}))
	return s
}

func TestAPromisedCallReachesTheClientThatServesIt(t *testing.T) {
	for name, c := range map[string]struct {
		answer error
		gold   int64
	}{"sold": {nil, -30}, "sold out": {errors.New("sold out"), 0}, "closed": {client.ErrUnavailable, 0}} {
		for _, x := range []float64{6, 50} {
			f := newFarm(t, shopping())
			s := f.openShop(func() error { return c.answer })
			buyer := f.spawn("Sheep", "field", 5)
			f.do(work(buyer, task{f.spawn("Farmer", "field", x), 30}))
			f.Run(30 * time.Second)
			expect(t, name+": calls", len(s.calls), 1)
			expect(t, name+": the buyer's gold", f.number(buyer, "gold"), c.gold)
		}
	}
}

func TestAPromisedCallWaitsForAServerAndKeepsItsKeyThoughItsEntityGoes(t *testing.T) {
	f := newFarm(t, shopping())
	buyer, farmer := f.spawn("Sheep", "field", 5), f.spawn("Farmer", "field", 50)
	f.do(work(buyer, task{farmer, 30}))
	f.Run(10 * time.Second)
	expect(t, "the wait is logged", strings.Contains(f.takeLog(), "Farmer.Work"), true)

	s := f.openShop(nil)
	f.until("the call is offered", func() bool { return len(s.calls) > 0 })
	f.do(client.Destroy{ID: farmer})
	f.crashAll()
	s.answer = func() error { return nil }
	f.Run(time.Minute)
	expect(t, "offers", len(s.calls), 2)
	expect(t, "one key", s.calls[0].Key != "" && s.calls[0].Key == s.calls[len(s.calls)-1].Key, true)
	expect(t, "the buyer's gold", f.number(buyer, "gold"), -30)
}

func TestACallThatARuleSendsReachesTheClientThatServesIt(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, _ game.Entity, args task) error {
		return errors.Join(c.Send(work(args.Target, task{Amount: 1})), c.Send(work(args.Target, task{Amount: 2})))
	})
	for _, x := range []float64{6, 50} {
		f := newFarm(t, rules)
		s := f.openShop(func() error { return nil })
		f.do(work(f.spawn("Sheep", "field", 5), task{Target: f.spawn("Farmer", "field", x)}))
		f.Run(30 * time.Second)
		if len(s.calls) != 2 || !strings.Contains(string(s.calls[1].Args), "2") {
			t.Errorf("with the farmer at %v the server got %+v", x, s.calls)
		}
	}
}
