package rules_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testgroup"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

const west, east = testgroup.West, testgroup.East

// begin runs a story in which whales have rules.
func begin(t *testing.T, show string, declare func(whales *logic.TypeRules, all *logic.Rules)) *testgroup.Story {
	s := testgroup.New(t, show)
	var rules logic.Declarations
	rules.Add("whales", func(types *schema.Schema, all *logic.Rules) error {
		whale, err := types.Type("Whale")
		declare(all.Of(whale), all)
		return err
	})
	if err := s.World.SetLogic(&rules); err != nil {
		t.Fatal(err)
	}
	return s
}

func whaleAt(x float64) *clientpb.Spawn {
	return &clientpb.Spawn{Type: "Whale", At: &clientpb.Point{X: x, Y: 10, Z: 10}}
}

func TestSystemsRunInEachTickOfAWatchedGroupOnly(t *testing.T) {
	runs := 0
	s := begin(t, `^$`, func(whales *logic.TypeRules, _ *logic.Rules) {
		whales.Systems = []logic.Rule{{Run: func(logic.Scope, logic.Entity) { runs++ }}}
	})
	s.Spawn(west, whaleAt(5))
	s.Wait(time.Second)
	s.Follow(west, &nodepb.Follow{})
	s.Wait(time.Second)
	if runs != s.World.TickRate {
		t.Errorf("the system ran %d times, want %d", runs, s.World.TickRate)
	}
}

func TestARuleThatPanicsLeavesNothingBehind(t *testing.T) {
	var seenAt []float64
	s := begin(t, `stores entity|is in|hand-over`, func(whales *logic.TypeRules, _ *logic.Rules) {
		whales.Systems = []logic.Rule{{Run: func(scope logic.Scope, whale logic.Entity) {
			seenAt = append(seenAt, whale.Metres()[0])
			_, err := scope.Send(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Barrel"}}})
			if err := errors.Join(err, scope.Move(whale, [3]float64{21})); err != nil {
				t.Error(err)
			}
			panic("half done")
		}}}
	})
	s.Spawn(west, whaleAt(5))
	s.Skip()
	s.Follow(west, &nodepb.Follow{})
	s.Wait(100 * time.Millisecond)
	s.Expect("")
	if !slices.Equal(seenAt, []float64{5, 5}) || s.Entities(west) != 1 {
		t.Errorf("the whale was at %v, among %d entities", seenAt, s.Entities(west))
	}
}

func TestATimerFiresOnceThoughItsEntityCrossesAndItsGroupCrashes(t *testing.T) {
	fired := 0
	s := begin(t, `^$`, func(whales *logic.TypeRules, all *logic.Rules) {
		all.Timers["dive"] = func(logic.Scope, logic.Entity, string) { fired++ }
		whales.Spawned = []logic.Rule{{Run: func(scope logic.Scope, whale logic.Entity) {
			if err := scope.SetTimer(whale, "dive", time.Second, ""); err != nil {
				t.Error(err)
			}
		}}}
	})
	whale := s.Spawn(west, whaleAt(19))
	s.Do(west, s.Set(whale, &clientpb.Set{At: &clientpb.Point{X: 21}}))
	s.Crash(east)
	s.Follow(west, &nodepb.Follow{})
	s.Follow(east, &nodepb.Follow{})
	s.Wait(3 * time.Second)
	if fired != 1 {
		t.Errorf("the timer fired %d times", fired)
	}
}

func TestARuleSeesAcrossABorderButCannotWriteThere(t *testing.T) {
	var across logic.Entity
	var moveErr error
	s := begin(t, `^$`, func(whales *logic.TypeRules, _ *logic.Rules) {
		whales.Systems = []logic.Rule{{Run: func(scope logic.Scope, whale logic.Entity) {
			query := logic.Query{Type: whale.Type(), Region: spatial.Sphere(whale.Metres(), 3)}
			scope.Near(query, func(other logic.Entity, _ spatial.Point) bool {
				if other.ID() != whale.ID() {
					across, moveErr = other, scope.Move(other, whale.Metres())
				}
				return true
			})
		}}}
	})
	s.Spawn(west, whaleAt(19))
	neighbour := s.Spawn(east, whaleAt(21))
	s.Follow(west, &nodepb.Follow{})
	s.Wait(time.Second)
	if across == nil || across.ID() != neighbour || moveErr == nil {
		t.Errorf("the rule saw %v, and moving it gave %v", across, moveErr)
	}
}
