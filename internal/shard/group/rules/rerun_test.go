package rules_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testgroup"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

func whalesNear(scope logic.Scope, e logic.Entity) (count int) {
	scope.Near(logic.Query{Type: e.Type(), Region: spatial.Sphere(e.Metres(), 3)}, func(logic.Entity, spatial.Point) bool {
		count++
		return true
	})
	return count
}

func lose(s *testgroup.Story, times int, text string) {
	for range times {
		s.Lose(text)
	}
}

func TestACommandWaitsForASilentNeighbourAndThenFailsByName(t *testing.T) {
	s := begin(t, `gateway: command`, func(whales *logic.TypeRules, _ *logic.Rules) {
		whales.Destroyed = []logic.Rule{{Name: "OnDestroy", Run: func(scope logic.Scope, e logic.Entity) { whalesNear(scope, e) }}}
	})
	whale := s.Spawn(west, whaleAt(19))
	s.Spawn(east, whaleAt(21))
	s.Skip()
	lose(s, 100, "east -> west: snapshot")
	destroy := s.Command(&clientpb.Command{Id: whale, Op: &clientpb.Command_Destroy{Destroy: &clientpb.Destroy{}}})
	for range 2 {
		s.Do(west, destroy)
	}
	s.Wait(3 * time.Second)
	s.Do(west, destroy)
	s.Expect(`
		west -> gateway: command 3 redirected: busy
		west -> gateway: command 3 redirected: busy
		west -> gateway: command 3 failed: unavailable`)
	got := s.Received[len(s.Received)-1].GetOutcomes().GetOutcomes()[0].GetFailure().GetMessage()
	if want := "OnDestroy cannot run, because it looks into the group " + east + ", which has not answered"; got != want || s.Entities(west) != 1 {
		t.Errorf("the caller was told %q, and %d entities are left", got, s.Entities(west))
	}
}

func TestASystemStopsRatherThanTrustANeighbourThatHasFallenSilent(t *testing.T) {
	runs := 0
	s := begin(t, `^$`, func(whales *logic.TypeRules, _ *logic.Rules) {
		whales.Systems = []logic.Rule{{Run: func(scope logic.Scope, e logic.Entity) { runs += whalesNear(scope, e) - 1 }}}
	})
	runsIn := func(seconds int) int {
		runs = 0
		for range seconds {
			s.Follow(west, &nodepb.Follow{})
			s.Wait(time.Second)
		}
		return runs
	}
	s.Spawn(west, whaleAt(19))
	s.Spawn(east, whaleAt(21))
	first := runsIn(1)
	lose(s, 5, "east -> west: position")
	runsIn(3)
	silent := runsIn(1)
	runsIn(5)
	if after, rate := runsIn(1), s.World.TickRate; first != rate || silent != 0 || after != rate {
		t.Errorf("in a second the system saw its neighbour %d times at first, %d times in the silence and %d times after it", first, silent, after)
	}
}

func TestAFastEntityHasItsNextNeighbourFollowedBeforeItLooksThere(t *testing.T) {
	attempts, runs := 0, 0
	s := begin(t, `^$`, func(whales *logic.TypeRules, _ *logic.Rules) {
		whales.Systems = []logic.Rule{{Run: func(scope logic.Scope, e logic.Entity) {
			at := e.Metres()
			if at[0] > 20 {
				return
			}
			attempts++
			whalesNear(scope, e)
			runs++
			if err := scope.Move(e, [3]float64{min(at[0]+1, 19), 10, 10}); err != nil {
				t.Error(err)
			}
		}}}
	})
	s.Spawn(west, whaleAt(0))
	s.Spawn(east, whaleAt(30))
	s.Follow(west, &nodepb.Follow{})
	s.Wait(time.Second)
	// The very first run waits for the map.
	if attempts != runs+1 || runs != s.World.TickRate {
		t.Errorf("%d runs took %d attempts", runs, attempts)
	}
}
