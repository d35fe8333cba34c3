package game_test

import (
	"errors"
	"log/slog"
	"math"
	"os"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

var (
	snails    = []string{"Snail"}
	snailAge  = game.NewField("age")
	snailTurn = game.NewField("turn")
	thirst    = game.NewField("thirst")
)

// newGarden is newFarm in a world whose numbers have a precision.
func newGarden(t *testing.T, rules *game.Logic) *farm {
	f := &farm{t: t}
	log := slog.New(slog.NewTextHandler(&f.log, nil))
	f.World = must(ambittest.New(ambittest.Config{World: os.DirFS("testdata/garden"), Logic: rules, Shards: 2, Log: log}))
	f.server = must(f.Connect("server", client.Server, ambittest.Link{}))
	return f
}

func expectNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestASlowEntityKeepsItsSpeedAcrossABorder(t *testing.T) {
	for _, speed := range []float64{0.014, 0.09, 0.14, 0.46} {
		for name, move := range map[string]func(game.Context, game.Entity, client.Point){
			"MoveTo":   func(_ game.Context, e game.Entity, to client.Point) { e.MoveTo(to) },
			"Set":      func(c game.Context, e game.Entity, to client.Point) { _ = c.Send(client.Set{ID: e.ID(), At: &to}) },
			"Teleport": func(c game.Context, e game.Entity, to client.Point) { _ = c.Send(client.Teleport{ID: e.ID(), At: to}) },
		} {
			rules, want := &game.Logic{}, 20.9
			rules.System(game.System{Name: "creep", Types: snails, Run: func(c game.Context, e game.Entity) {
				want += speed * c.Dt()
				move(c, e, along(e.At()[0]+speed*c.Dt()))
				if !t.Failed() {
					expectNear(t, name+" in the rule", e.At()[0], want, 1e-6)
				}
			}})
			f := newGarden(t, rules)
			id := f.spawn("Snail", "lawn", 19)
			f.do(client.Teleport{ID: id, At: along(20.9)})
			f.Run(10 * time.Second)
			expectNear(t, name+" as a client reads it", f.get(id).At()[0], want, 0.03)
		}
	}
}

func TestASlowEntityKeepsItsSpeedOnAMovingParent(t *testing.T) {
	rules := &game.Logic{}
	for typeName, speed := range map[string]float64{"Snail": 0.05, "Leaf": 1} {
		rules.System(game.System{Name: "creep", Types: []string{typeName}, Run: func(c game.Context, e game.Entity) {
			e.MoveTo(along(e.At()[0] + speed*c.Dt()))
		}})
	}
	f := newGarden(t, rules)
	snail, leaf := f.spawn("Snail", "lawn", 15), f.spawn("Leaf", "lawn", 15)
	f.do(client.Attach{ID: snail, Parent: leaf})
	f.Run(10 * time.Second)
	expectNear(t, "the way along the leaf", f.get(snail).At()[0]-f.get(leaf).At()[0], 0.5, 0.07)
}

func TestSmallChangesOfAFieldAddUp(t *testing.T) {
	const step = 0.001
	for name, add := range map[string]func(game.Context, game.Entity){
		"SetFloat": func(_ game.Context, e game.Entity) { e.SetFloat(snailAge, e.Float(snailAge)+step) },
		"Set":      func(_ game.Context, e game.Entity) { e.Set(snailAge, e.Float(snailAge)+step) },
		"Fields": func(c game.Context, e game.Entity) {
			_ = c.Send(client.Set{ID: e.ID(), Fields: client.Fields{"age": e.Float(snailAge) + step}})
		},
		"Add": func(c game.Context, e game.Entity) {
			_ = c.Send(client.Set{ID: e.ID(), Edits: []client.Edit{{Field: "age", Add: step}}})
		},
	} {
		rules := &game.Logic{}
		onWork(rules, "Snail", func(c game.Context, e game.Entity, _ task) error { add(c, e); return nil })
		f := newGarden(t, rules)
		id := f.spawn("Snail", "lawn", 5)
		for range 30 {
			f.do(work(id, task{}))
		}
		expect(t, name, f.get(id).Field("age").Float(), 0.03)
	}
}

func TestARemainderSurvivesAHandOverAndAFailOverButNotAWrite(t *testing.T) {
	f := newGarden(t, nil)
	id := f.spawn("Snail", "lawn", 5)
	add := client.Set{ID: id, Edits: []client.Edit{{Field: "age", Add: 0.002}}}
	f.do(add)
	f.do(client.Teleport{ID: id, At: along(30)})
	f.do(add)
	f.crashAll()
	f.do(add)
	expect(t, "after three adds", f.get(id).Field("age").Float(), 0.01)

	f.do(client.Set{ID: id, Fields: client.Fields{"age": 0.01}})
	f.do(client.Set{ID: id, Edits: []client.Edit{{Field: "age", Add: 0.003}, {Field: "age", Add: 0.003}}})
	expect(t, "after a write and two adds", f.get(id).Field("age").Float(), 0.02)
}

func TestAFailedRuleLeavesNoRemainder(t *testing.T) {
	rules := &game.Logic{}
	var before [2]float64
	onWork(rules, "Snail", func(_ game.Context, e game.Entity, args task) error {
		before = [2]float64{e.At()[0], e.Float(snailAge)}
		e.MoveTo(along(5 + args.Amount))
		e.SetFloat(snailAge, args.Amount)
		if args.Amount > 0.002 {
			return errors.New("too far")
		}
		return nil
	})
	f := newGarden(t, rules)
	id := f.spawn("Snail", "lawn", 5)
	f.do(work(id, task{Amount: 0.001}))
	for _, amount := range []float64{0.003, 0.504, 1} {
		_, err := f.Do(f.server, work(id, task{Amount: amount}))
		expect(t, "refused", err != nil, true)
		expect(t, "what the rule found", before, [2]float64{5.001, 0.001})
	}
}

func TestARuleReadsWholeStepsExactlyAndAnglesWithinTheirWrap(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Snail", func(_ game.Context, e game.Entity, _ task) error {
		e.SetFloat(snailAge, 1)
		for range 10 {
			e.SetFloat(snailAge, e.Float(snailAge)-0.1)
		}
		expect(t, "one less ten tenths", e.Float(snailAge), 0)
		e.SetFloat(snailTurn, -0.25)
		expect(t, "the angle", e.Float(snailTurn), 359.75)
		return nil
	})
	f := newGarden(t, rules)
	f.do(work(f.spawn("Snail", "lawn", 5), task{}))
}

func TestAClientSystemsSmallChangesAddUp(t *testing.T) {
	rules := &game.Logic{}
	rules.System(game.System{Name: "stroll", Types: []string{"Gardener"}, Where: game.OnClient, Run: func(c game.Context, e game.Entity) {
		e.MoveTo(along(e.At()[0] + 0.14*c.Dt()))
		e.SetFloat(thirst, e.Float(thirst)+0.1*c.Dt())
	}})
	f := newGarden(t, rules)
	ann := must(f.Connect("ann", client.Player, ambittest.Link{RoundTrip: 100 * time.Millisecond}))
	id := must(f.Do(ann, client.Spawn{Type: "Gardener", Map: "lawn", At: along(5)})).ID
	must(f.Do(ann, client.View{Follow: id}))
	f.Run(time.Second)
	runner := game.NewRunner(rules, ann)
	defer runner.Close()
	f.OnFrame(func(time.Time) { runner.Frame(ambittest.FrameLength.Seconds()) })
	f.Run(5 * time.Second)
	expectNear(t, "the position", f.get(id).At()[0], 5.7, 0.03)
	expectNear(t, "the field", f.get(id).Field("thirst").Float(), 0.5, 0.03)

	f.do(client.Teleport{ID: id, At: along(12)})
	f.Run(time.Second)
	expectNear(t, "the position after a teleport", f.get(id).At()[0], 12.14, 0.04)
}

func addAge(id client.ID, amount float64) client.Set {
	return client.Set{ID: id, Edits: []client.Edit{{Field: "age", Add: amount}}}
}

func TestTransactionsOfHalfAStepMintNothing(t *testing.T) {
	for _, x := range []float64{6, 90} {
		f := newGarden(t, nil)
		giver, taker := f.spawn("Snail", "lawn", 5), f.spawn("Snail", "lawn", x)
		f.do(addAge(taker, 0.003))
		for range 10 {
			f.do(client.Transact{Commands: []client.Command{addAge(giver, -0.005), addAge(taker, 0.002), addAge(taker, 0.003)}})
		}
		f.do(addAge(taker, 0.003))
		expect(t, "the two ages", [2]float64{f.get(giver).Field("age").Float(), f.get(taker).Field("age").Float()}, [2]float64{-0.05, 0.06})
	}
}
