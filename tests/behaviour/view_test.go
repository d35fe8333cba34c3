package behaviour_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
)

func TestAViewerSeesItsGroupAndThe26AroundIt(t *testing.T) {
	play(t, func(s *scene) {
		steps := []float64{-40.01, -40, -10, 19.99, 20}
		ids := s.spawnMany(125, func(i int) client.Spawn {
			return client.Spawn{Type: "Barrel", Map: s.caves, At: point{steps[i%5], steps[i/5%5], steps[i/25]}}
		})
		v := s.spectator(s.caves, point{-0.01, -20, -10})
		for i, id := range ids {
			inside := i%5%4 != 0 && i/5%5%4 != 0 && i/25%4 != 0
			s.equal(fmt.Sprint("whether barrel ", i, " is held"), v.holds(id), inside)
		}
	})
}

func TestMapsThatOverlapShareNothing(t *testing.T) {
	play(t, func(s *scene) {
		above, below := s.spawn("Barrel", here, nil), s.spawnOn(s.caves, "Barrel", here, nil)
		v := s.spectator(s.caves, here)
		s.equal("entities in the caves", len(v.Entities()), 1)
		v.look(client.View{Map: s.coast, At: here})
		v.heard(below, "", "add", "remove out_of_view")
		v.heard(above, "", "add")
	})
}

func TestAMoveBetweenWatchedGroupsIsOnlyAMove(t *testing.T) {
	play(t, func(s *scene) {
		v, barrel := s.spectator(s.coast, here), s.spawn("Barrel", here, nil)
		v.awaitHeld(barrel)
		for i := range 100 {
			s.server.post(client.Set{ID: barrel, At: &point{25 - float64(i%2)*10, 10, float64(i) / 10}})
			if i%10 == 0 {
				s.server.flush()
			}
		}
		v.awaitAt(barrel, point{15, 10, 9.9})
		s.equal("hand-overs", s.get(barrel).HandOvers, 100)
		v.catchUp()
		v.heard(barrel, "add remove", "add")
		s.equal("barrels", len(v.ofType("Barrel")), 1)
		if moves := v.events(barrel, "move"); !slices.IsSortedFunc(moves, func(a, b event) int { return int(100 * (a.at[2] - b.at[2])) }) {
			s.Errorf("the barrel stepped back: %#v", moves)
		}
	})
}

func TestAPlayerWalksThroughEmptyGroupsWithoutAStepBack(t *testing.T) {
	play(t, func(s *scene) {
		ann, v := s.sailor("ann", s.market, point{-9, -1, 1}), s.spectator(s.market, point{1, 1, 1})
		for x := -8.5; x <= 9; x += 0.5 {
			ann.do(client.Set{ID: ann.id, At: &point{x, -1, 1}})
		}
		v.awaitAt(ann.id, point{9, -1, 1})
		v.heard(ann.id, "add remove", "add")
		ann.heard(ann.id, "add remove", "add")
		if moves := v.events(ann.id, "move"); !slices.IsSortedFunc(moves, func(a, b event) int { return int(100 * (a.at[0] - b.at[0])) }) {
			s.Errorf("the sailor stepped back: %#v", moves)
		}
	})
}

func TestDestructionIsToldOnlyToThoseWhoHoldTheEntity(t *testing.T) {
	play(t, func(s *scene) {
		leaver := s.spawn("Barrel", here, nil)
		v, there := s.spectator(s.coast, here), s.spectator(s.coast, faraway)
		// With the far place mirrored at the viewer's own gateway too.
		s.spectator(s.coast, faraway)
		s.move(leaver, faraway)
		v.awaitGone(leaver)
		stranger := s.spawn("Barrel", faraway, nil)
		there.awaitHeld(leaver, stranger)
		s.server.post(client.Destroy{ID: leaver}, client.Destroy{ID: stranger})
		there.awaitEvent(leaver, "remove destroyed")
		there.awaitEvent(stranger, "remove destroyed")
		v.catchUp()
		v.heard(leaver, "", "add", "remove out_of_view")
		v.heard(stranger, "")
	})
}

func TestWhatTeleportsOutOfViewLeavesNoCopy(t *testing.T) {
	play(t, func(s *scene) {
		far, below := s.spawn("Barrel", here, nil), s.spawn("Barrel", here, nil)
		v := s.spectator(s.coast, here)
		s.server.post(client.Teleport{ID: far, At: point{5000, 10, 10}}, client.Teleport{ID: below, Map: s.caves, At: here})
		for _, id := range []client.ID{far, below} {
			v.awaitGone(id)
			v.heard(id, "", "add", "remove out_of_view")
		}
	})
}

func TestASecondReasonToSeeAnEntityAddsNothing(t *testing.T) {
	play(t, func(s *scene) {
		v, ferry := s.spectator(s.coast, here), s.spawn("Ferry", here, nil)
		v.awaitHeld(ferry)
		v.do(client.Pin{ID: ferry, Level: client.Foreground})
		v.do(client.Pin{ID: ferry})
		v.catchUp()
		v.look(client.View{Map: s.coast, At: nextDoor})
		v.look(client.View{Follow: ferry})
		s.equal("entities", len(v.Entities()), 3)
		for _, e := range v.Entities() {
			v.heard(e.ID(), "add remove level", "add")
		}
	})
}

func TestAServersViewsOverlapAndEndOneByOne(t *testing.T) {
	play(t, func(s *scene) {
		shared, distant := s.spawnOn(s.caves, "Barrel", here, nil), s.spawn("Barrel", faraway, nil)
		s.server.look(client.View{Name: "a", Map: s.caves, At: here})
		s.server.look(client.View{Name: "b", Map: s.caves, At: nextDoor})
		s.server.look(client.View{Name: "c", Map: s.coast, At: faraway})
		s.server.look(client.View{Name: "a"})
		s.server.heard(shared, "", "add")
		s.server.look(client.View{Name: "b"})
		s.server.heard(shared, "", "add", "remove out_of_view")
		s.server.heard(distant, "", "add")
	})
}

func TestAViewThatHasEndedFreesItsPlace(t *testing.T) {
	play(t, func(s *scene) {
		for i := range s.world.Limits.ViewsPerServer + 1 {
			s.server.post(client.View{Name: fmt.Sprint(i), Map: s.caves, At: here}, client.View{Name: fmt.Sprint(i)})
		}
		s.server.flush()
	})
}

func TestARefusedFollowDoesNotUndoTheOneBeforeIt(t *testing.T) {
	play(t, func(s *scene) {
		barrel, v := s.spawn("Barrel", faraway, nil), s.join("viewer", client.Spectator)
		v.post(client.View{Follow: barrel})
		v.refused(client.View{Follow: barrel + 1}, client.ErrNotFound, "")
		v.awaitHeld(barrel)
	})
}

func TestTheSecondToJoinGetsTheCurrentState(t *testing.T) {
	play(t, func(s *scene) {
		ann := s.sailor("ann", s.coast, here)
		light := ann.ofType("Lighthouse")[0].ID()
		s.set(light, fields{"brightness": 7})
		s.set(ann.id, fields{"flag": map[string]any{"emblem": 4}, "orders": "sail at dawn"})
		s.join("filler", client.Spectator)
		writing := true
		var write func(client.Reply)
		write = func(client.Reply) {
			if writing {
				s.server.postThen(client.Set{ID: ann.id, Edits: []client.Edit{{Field: "stamina", Add: 1}}}, write)
			}
		}
		write(client.Reply{})
		bob := s.sailor("bob", s.coast, here)
		s.equal("bob's gateway", bob.gateway, ann.gateway)
		writing = false
		s.server.flush()
		for _, p := range []*peer{ann, bob} {
			p.awaitExact(ann.id)
			p.awaitExact(light)
		}
		s.equal("the orders that bob heard", bob.values(ann.id, "orders"), []string{})
	})
}

func TestAGroupStaysInViewForTheRemovalDelay(t *testing.T) {
	s := timed(t)
	barrel := s.spawn("Barrel", point{-10, 10, 10}, nil)
	ann := s.sailor("ann", s.coast, here)
	ann.do(client.Set{ID: ann.id, At: &nextDoor})
	s.pass(time.Second)
	s.set(barrel, fields{"stock": 1})
	s.between("seconds left of the delay", ann.awaitGone(barrel).Seconds(), 0.95, 1.2)
	ann.heard(barrel, "", "add", "change stock=1", "remove out_of_view")
}

func TestTurningBackWithinTheRemovalDelayResendsNothing(t *testing.T) {
	s := timed(t)
	barrel := s.spawn("Barrel", point{-10, 10, 10}, fields{"contents": make([]byte, 10_000)})
	ann := s.sailor("ann", s.coast, here)
	ann.forget()
	before := len(ann.received())
	ann.do(client.Set{ID: ann.id, At: &nextDoor})
	s.pass(1500 * time.Millisecond)
	ann.do(client.Set{ID: ann.id, At: &here})
	s.pass(5 * time.Second)
	ann.heard(barrel, "")
	s.between("bytes", float64(len(ann.received())-before), 1, 100)
}

func TestAnEntityOnABorderDoesNotKeepChangingGroup(t *testing.T) {
	play(t, func(s *scene) {
		barrel := s.spawn("Barrel", here, nil)
		for i := range 10 {
			s.move(barrel, point{19.5 + float64(i%2), 10, 10})
		}
		s.equal("hand-overs within the margin", s.get(barrel).HandOvers, 0)
		s.move(barrel, point{21.5, 10, 10})
		s.equal("hand-overs past it", s.get(barrel).HandOvers, 1)
	})
}

func TestWatchingEmptySpaceStartsNoGroup(t *testing.T) {
	s := timed(t)
	s.spectator(s.caves, here)
	s.pass(3 * time.Second)
	var grains []string
	for _, shard := range s.sim.Shards() {
		for key := range shard.Grains() {
			if key[0] != ':' {
				grains = append(grains, key)
			}
		}
	}
	s.equal("grains", slices.DeleteFunc(grains, func(key string) bool { return key == "farm:map" }), []string{"caves:map"})
}
