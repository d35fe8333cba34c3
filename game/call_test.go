package game_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

func expectCode(t *testing.T, err error, code client.Code) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Errorf("got %v, want %s", err, code)
	}
}

func shearing() *game.Logic {
	rules := &game.Logic{}
	rules.Handle("Sheep", "Work", func(c game.Context, e game.Entity, call game.Call) (any, error) {
		growWool(c, e)
		e.Set(secret, call.From)
		return task{Amount: e.Float(wool)}, nil
	})
	return rules
}

func TestAHandlerAnswersAPlayerOnceItsChangesAreStored(t *testing.T) {
	f := newFarm(t, shearing())
	id := f.spawn("Sheep", "field", 6)
	ann, _ := f.enter("ann", 5, ambittest.Link{})
	f.Run(time.Second)
	expect(t, "the result", resultOf(must(f.Do(ann, work(id, task{})))).Amount, 1)
	f.crashAll()
	expect(t, "the caller, after a crash", f.get(id).Field("secret").String(), "ann")
}

func TestACallThatIsRepeatedWithItsKeyRunsOnce(t *testing.T) {
	f := newFarm(t, shearing())
	id := f.spawn("Sheep", "field", 5)
	once := client.WithKey("first", work(id, task{}))
	expect(t, "the result", resultOf(f.do(once)).Amount, 1)
	expect(t, "with no key", resultOf(f.do(work(id, task{}))).Amount, 2)
	f.do(client.Teleport{ID: id, At: along(50)})
	f.crashAll()
	expect(t, "the repeat, after a hand-over and a crash", resultOf(f.do(once)).Amount, 1)
	expect(t, "wool", f.number(id, "wool"), 2)
}

func TestEachCallRunsOnceWhenMessagesAreLost(t *testing.T) {
	f := newFarmWith(t, ambittest.Config{Logic: shearing(), Shards: 2, Loss: 0.15})
	id := f.spawn("Sheep", "field", 5)
	for n := 1.0; n <= 40; n++ {
		expect(t, "the result", resultOf(f.do(work(id, task{}))).Amount, n)
	}
}

func TestAHandlersErrorReachesTheCallerWithItsCode(t *testing.T) {
	cases := []struct {
		give error
		want client.Error
	}{
		{errors.New("too tired"), client.Error{Code: client.ErrInvalid, Message: "too tired"}},
		{&client.Error{Code: client.ErrConflict, Message: "shorn"}, client.Error{Code: client.ErrConflict, Message: "shorn"}},
		{fmt.Errorf("no shears: %w", client.ErrNotFound), client.Error{Code: client.ErrNotFound, Message: "no shears: not_found"}},
	}
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(_ game.Context, _ game.Entity, args task) error { return cases[int(args.Amount)].give })
	rules.Handle("Farmer", "Work", func(game.Context, game.Entity, game.Call) (any, error) { return "no task", nil })
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "field", 5)
	for i, c := range cases {
		_, err := f.Do(f.server, work(id, task{Amount: float64(i)}))
		expect(t, "the error", fmt.Sprint(err), c.want.Error())
	}
	_, err := f.Do(f.server, work(f.spawn("Farmer", "field", 5), task{}))
	expectCode(t, err, client.ErrUnknown)
}

func TestAHandlerMayTeleportItsOwnEntityToAnotherMap(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, _ task) error {
		return c.Send(client.Teleport{ID: e.ID(), Map: "cellar/2", At: along(300)})
	})
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "field", 5)
	f.do(work(id, task{}))
	expect(t, "the map", f.get(id).Map(), "cellar/2")
	expect(t, "the position", f.get(id).At(), along(300))
}

func TestLogicCallsViewers(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, args task) error {
		return c.Send(client.Call{ID: e.ID(), Method: "Bleat", Args: args})
	})
	f := newFarm(t, rules)
	id := f.spawn("Sheep", "field", 6)
	ann, _ := f.enter("ann", 5, ambittest.Link{})
	var heard []string
	ann.Listen(client.Listener{Call: func(c client.Called) { heard = append(heard, c.Method) }})
	f.Run(time.Second)
	f.do(work(id, task{}))
	f.Run(time.Second)
	expect(t, "calls", fmt.Sprint(heard), "[Bleat]")
}

func speedLimit(checks *int) *game.Logic {
	rules := &game.Logic{}
	rules.Validate("Farmer", func(c game.Context, e game.Entity, p game.Progress) {
		if *checks++; e.At()[0]-p.From[0] > 8*p.Elapsed.Seconds() {
			_ = c.Send(client.Kick{User: e.Owner(), Reason: "too fast"})
		}
	})
	return rules
}

// stride has a player move along x from where its replica has it, in each frame.
func (f *farm) stride(c *client.Client, id client.ID, speed float64) {
	f.OnFrame(func(time.Time) {
		if e, seen := c.Entity(id); seen {
			_ = c.Move(id, along(e.At()[0]+speed*ambittest.FrameLength.Seconds()))
		}
	})
}

func TestAValidatorKicksASpeeder(t *testing.T) {
	f := newFarm(t, speedLimit(new(int)))
	bob, id := f.enter("bob", 5, ambittest.Link{})
	var why client.Disconnection
	bob.Listen(client.Listener{Disconnected: func(d client.Disconnection) { why = d }})
	f.stride(bob, id, 20)
	f.Run(time.Second)
	expect(t, "the disconnection", why, client.Disconnection{Reason: client.ReasonKicked, Message: "too fast"})
}

func TestAPlayerWithNoViewIsValidatedToo(t *testing.T) {
	f := newFarm(t, speedLimit(new(int)))
	bob := must(f.Connect("bob", client.Player, ambittest.Link{}))
	id := must(f.Do(bob, client.Spawn{Type: "Farmer", Map: "field", At: along(1)})).ID
	must(f.Do(bob, client.View{}))
	f.Run(20 * time.Second)
	x := 1.0
	f.OnFrame(func(time.Time) {
		x += 0.3
		_ = bob.Move(id, along(x))
	})
	f.Run(time.Second)
	expect(t, "bob is out", bob.Err() != nil, true)
}

func TestAValidatorSparesAnHonestPlayerThroughBordersTeleportsAndFailOvers(t *testing.T) {
	checks := 0
	f := newFarm(t, speedLimit(&checks))
	f.spawn("Farmer", "field", 6)
	ann, id := f.enter("ann", 5, ambittest.Link{})
	f.stride(ann, id, 5)
	f.Run(time.Second)
	checks = 0
	f.Run(10 * time.Second)
	expectAbout(t, "checks at 4 Hz, of the owned farmer alone", int64(checks), 40)
	f.do(client.Teleport{ID: id, At: along(500)})
	f.Run(2 * time.Second)
	f.crashAll()
	f.Run(8 * time.Second)
	checks = 0
	f.Run(2 * time.Second)
	expectAbout(t, "checks after the fail-over", int64(checks), 8)
	expect(t, "ann's error", ann.Err(), nil)
}
