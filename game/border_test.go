package game_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

func idsWithin(c game.Context, typeName string, centre client.Point, radius float64) (ids []client.ID) {
	for e := range c.Within(typeName, centre, radius) {
		ids = append(ids, e.ID())
	}
	slices.Sort(ids)
	return ids
}

// lookout has each farmer look 6 m around in every tick.
func lookout(t *testing.T, typeName string) (f *farm, expectSeen func(what string, ids ...client.ID)) {
	rules := &game.Logic{}
	var seen []client.ID
	rules.System(game.System{Name: "look", Types: []string{"Farmer"}, Run: func(c game.Context, e game.Entity) {
		seen = idsWithin(c, typeName, e.At(), 6)
	}})
	f = newFarm(t, rules)
	return f, func(what string, ids ...client.ID) {
		t.Helper()
		f.Run(5 * tick)
		if slices.Sort(ids); !slices.Equal(seen, ids) {
			t.Errorf("%s: got %v, want %v", what, seen, ids)
		}
	}
}

func TestARadiusReachesAcrossBordersAndNoFurther(t *testing.T) {
	f, expectSeen := lookout(t, "Sheep")
	f.spawn("Farmer", "wilds", -2)
	here, there := f.spawn("Sheep", "wilds", -8), f.spawn("Sheep", "wilds", 4)
	far := f.spawn("Sheep", "wilds", 4.1)
	f.spawn("Sheep", "field", -2)
	expectSeen("at first", here, there)
	f.do(client.Set{ID: far, At: new(along(3))})
	f.do(client.Destroy{ID: there})
	expectSeen("after a move and a destroy next door", here, far)
	f.do(client.Set{ID: far, At: new(along(-3))})
	f.do(client.Set{ID: here, At: new(along(3))})
	expectSeen("after they change groups", here, far)
	f.crashAll()
	f.Run(10 * time.Second)
	expectSeen("after a fail-over", here, far)
	f.do(client.Teleport{ID: here, Map: "field", At: along(3)})
	expectSeen("after one leaves the map", far)
}

func TestARadiusFindsPassengers(t *testing.T) {
	f, expectSeen := lookout(t, "Sheep")
	f.spawn("Farmer", "wilds", 33)
	rider := f.spawn("Sheep", "wilds", 36)
	f.do(client.Attach{ID: rider, Parent: f.spawn("Cart", "wilds", 45)})
	expectSeen("on a cart whose middle is in another group", rider)
}

func TestARadiusFindsWhatTheMapHolds(t *testing.T) {
	f, expectSeen := lookout(t, "Sky")
	f.spawn("Farmer", "wilds", 10)
	f.spawn("Sky", "wilds", 17)
	expectSeen("held by the map", f.spawn("Sky", "wilds", 12))
}

func TestASystemReadsANeighbourWholeAndWritesToItByCommand(t *testing.T) {
	rules := &game.Logic{}
	sent := int64(0)
	rules.System(game.System{Name: "count", Types: []string{"Farmer"}, Run: func(c game.Context, e game.Entity) {
		for other := range c.Within("Sheep", e.At(), 6) {
			_, found := c.Find(other.ID())
			expect(t, "local, hidden, secret, found", [4]any{other.Local(), other.Hidden(), other.Text(secret), found}, [4]any{false, true, "baa", true})
			if sent < 10 {
				sent++
				other.SetInt(wool, sent)
				expect(t, "it is written at once", other.Int(wool) == sent, false)
				other.MoveTo(along(23))
				expect(t, "sending", c.Send(client.Set{ID: other.ID(), Edits: []client.Edit{{Field: "gold", Add: 1}}}), nil)
			}
		}
	}})
	f := newFarmWith(t, ambittest.Config{Logic: rules, Shards: 2, Loss: 0.1})
	id := f.do(client.Spawn{Type: "Sheep", Map: "wilds", At: along(22), Fields: client.Fields{"secret": "baa"}}).ID
	f.do(client.Hide{ID: id})
	f.spawn("Farmer", "wilds", 18)
	f.Run(10 * time.Second)
	expect(t, "the last write", f.number(id, "wool"), 10)
	expect(t, "the sum of the edits", f.number(id, "gold"), 10)
	expect(t, "the position", f.get(id).At(), along(23))
}

func TestLogicAttachesAnEntityToAParentInAnotherGroup(t *testing.T) {
	rules := &game.Logic{}
	onWork(rules, "Sheep", func(c game.Context, e game.Entity, args task) error {
		return c.Send(client.Attach{ID: e.ID(), Parent: args.Target})
	})
	f := newFarm(t, rules)
	id, cart := f.spawn("Sheep", "field", 5), f.spawn("Cart", "field", 6)
	f.do(work(id, task{Target: cart}))
	f.Run(time.Second)
	expect(t, "the parent", f.get(id).Parent(), cart)
}

// rewinding has a farmer at 18 m, and a sheep that walks at 4 m/s. It returns where the sheep was at
// each tick, and a way to ask the farmer's handler where it was at some time.
func rewinding(t *testing.T, from float64) (f *farm, truth map[time.Time]float64, ask func(time.Time) float64) {
	rules := &game.Logic{}
	truth = map[time.Time]float64{}
	rules.System(walk(4))
	rules.System(game.System{Name: "note", Types: sheep, Run: func(c game.Context, e game.Entity) { truth[c.Now().Truncate(tick).UTC()] = e.At()[0] }})
	rules.Handle("Farmer", "Work", func(c game.Context, e game.Entity, call game.Call) (any, error) {
		for _, at := range c.WithinAsSeen(call, "Sheep", e.At(), 20) {
			return task{Amount: at[0]}, nil
		}
		return nil, client.ErrNotFound
	})
	f = newFarm(t, rules)
	farmer := f.spawn("Farmer", "wilds", 18)
	f.spawn("Sheep", "wilds", from)
	f.Run(2 * time.Second)
	return f, truth, func(seenAt time.Time) float64 {
		return resultOf(f.do(client.Call{ID: farmer, Method: "Work", SeenAt: seenAt})).Amount
	}
}

func TestAHandlerSeesWhereEntitiesWereAsItsCallerSawThem(t *testing.T) {
	for name, from := range map[string]float64{"in its group": 2, "next door": 22, "on the way out": 14, "on the way in": -6} {
		f, truth, ask := rewinding(t, from)
		for _, ago := range []time.Duration{200 * time.Millisecond, 800 * time.Millisecond} {
			then := f.Now().Add(-ago).Truncate(tick).UTC()
			if got, want := ask(then.Add(tick/2)), truth[then]+0.1; math.Abs(got-want) > 0.02 {
				t.Errorf("%s, %v ago: got %v, want %v", name, ago, got, want)
			}
		}
	}
}

func TestACallerCannotReachBackFurtherThanASecondOrIntoTheFuture(t *testing.T) {
	f, truth, ask := rewinding(t, 2)
	for claim, bound := range map[time.Duration]time.Duration{-time.Hour: -time.Second, time.Hour: 0} {
		got := ask(f.Now().Add(claim))
		if want := truth[f.Now().Add(bound).Truncate(tick).UTC()]; math.Abs(got-want) > 0.25 {
			t.Errorf("for %v: got %v, want %v", claim, got, want)
		}
	}
}
