package table_test

import (
	"slices"
	"testing"

	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/process/parallel"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

const foreground, background = table.Lane(schema.Foreground), table.Lane(schema.Background)

// fixture plays the mirror.
type fixture struct {
	*table.Table
	world *world.World
	coast *mirror.Map
	tick  int64
}

func newFixture() *fixture {
	w := testworld.Load()
	rules, _ := w.Map("coast")
	return &fixture{Table: table.New(w, parallel.InTurn{}), world: w, coast: &mirror.Map{Rules: rules}}
}

func (f *fixture) home(x int32) *mirror.Home {
	return &mirror.Home{Key: space.Key{Kind: space.CellGrain, Map: "coast", Cell: space.Cell{x}}, Map: f.coast}
}

func (f *fixture) addSailor(id uint64, header mirror.Header) *table.Entry {
	typ, _ := f.world.Schema.Type("Sailor")
	f.Added(&mirror.Entity{ID: id, Type: typ, Values: typ.Defaults(), Header: header, Home: f.home(0)})
	return f.ByID[id]
}

func (f *fixture) write(e *table.Entry, name string) {
	field, _ := e.Type.Field(name)
	before := e.Values[field.Index]
	e.Values[field.Index].N++
	f.FieldChanged(e.Entity, field, before)
}

// round runs a round, and returns the lanes that had an update.
func (f *fixture) round() (lanes []table.Lane) {
	f.tick++
	f.Encode(table.Ticks{First: f.tick, Last: f.tick})
	for lane := range table.ServerLane + 1 {
		if !f.Empty(lane) {
			lanes = append(lanes, lane)
		}
	}
	f.EndRound()
	return lanes
}

func TestAChangeIsEncodedOnlyInLanesThatHaveASubscriber(t *testing.T) {
	f := newFixture()
	e := f.addSailor(1, mirror.Header{})
	e.Subscribe(foreground)
	f.write(e, "splashes")
	if lanes := f.round(); !slices.Equal(lanes, []table.Lane{foreground}) {
		t.Errorf("with a subscriber, the change went in lanes %v", lanes)
	}
	e.Unsubscribe(foreground)
	f.write(e, "splashes")
	if lanes := f.round(); lanes != nil {
		t.Errorf("with none, it went in lanes %v", lanes)
	}
}

func TestAPrivateFieldGoesInTheServersLaneAlone(t *testing.T) {
	f := newFixture()
	e := f.addSailor(1, mirror.Header{})
	e.Subscribe(foreground)
	e.Subscribe(table.ServerLane)
	f.write(e, "bounty")
	if lanes := f.round(); !slices.Equal(lanes, []table.Lane{table.ServerLane}) {
		t.Errorf("the change went in lanes %v", lanes)
	}
	if round := e.ChangedIn(schema.Everyone); round != 0 {
		t.Errorf("everyone may know of a change in round %d", round)
	}
}

func TestASlowLaneCarriesMovesAtItsLevelsRate(t *testing.T) {
	f := newFixture()
	e := f.addSailor(1, mirror.Header{})
	e.Subscribe(background)
	updates := 0
	for range f.world.TickRate {
		e.At[0]++
		f.Moved(e.Entity)
		updates += len(f.round())
	}
	if rate := f.coast.Rules.Levels[schema.Background].Rate; float64(updates) != rate {
		t.Errorf("%d updates in a second, want %v", updates, rate)
	}
}

func TestAConcealedEntityLeavesNoGapInTheSharedNumbers(t *testing.T) {
	f := newFixture()
	first := f.addSailor(1, mirror.Header{})
	hidden := f.addSailor(2, mirror.Header{Hidden: true})
	child := f.addSailor(3, mirror.Header{Parent: 2})
	second := f.addSailor(4, mirror.Header{})
	if !hidden.Concealed || !child.Concealed || second.Number != first.Number+1 {
		t.Fatalf("concealed: %v and %v; numbers: %d and %d", hidden.Concealed, child.Concealed, first.Number, second.Number)
	}

	hidden.Hidden = false
	if !f.InWrongSlot(hidden) {
		t.Fatal("a revealed entity may keep a slot that has no number")
	}
	f.ChangeSlot(hidden)
	if hidden.Number != second.Number+1 || f.At(hidden.Slot) != hidden {
		t.Errorf("the revealed entity has number %d", hidden.Number)
	}
}

func TestARemovedEntityKeepsItsSlotUntilNobodyHoldsIt(t *testing.T) {
	f := newFixture()
	e := f.addSailor(1, mirror.Header{})
	e.Holders++
	e.Removed = true
	f.Removed(e.Entity)
	f.round()
	if f.addSailor(2, mirror.Header{}).Slot == e.Slot {
		t.Error("a slot was given out while a viewer held it")
	}
	e.Holders--
	f.round()
	if f.addSailor(3, mirror.Header{}).Slot != e.Slot {
		t.Error("a slot that nobody holds was not used again")
	}
}

func TestAnItemIsFoundFromWhereItsEntityIsAndFromWhereItWas(t *testing.T) {
	f := newFixture()
	e := f.addSailor(1, mirror.Header{})
	f.VisibilityChanged(e.Entity, false)
	f.round()
	e.Home = f.home(9)
	var index table.Index
	index.Reset(1)
	index.Add(0, e)
	for x, want := range map[int32]int{0: 1, 5: 0, 9: 1} {
		var set table.IntSet
		index.FindInBox(f.coast, space.Cell{x}.Around(1), &set)
		found := 0
		set.Drain(func(uint32) { found++ })
		if found != want {
			t.Errorf("%d items around cell %d, want %d", found, x, want)
		}
	}
}
