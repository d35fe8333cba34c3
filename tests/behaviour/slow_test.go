package behaviour_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world"
)

func budgetOf(bytes int) func(*world.World) {
	return func(w *world.World) { w.Limits.ClientBytesPerSecond = bytes }
}

func TestAStoppedClientSkipsToTheNewestStateAndDelaysNobody(t *testing.T) {
	playHeavy(t, func(s *scene) {
		const rounds = 60
		place := func(i, round int) point { return point{float64(i%20)/2 - 5, float64(i/20)/4 - 3, float64(round) / 100} }
		ids := s.spawnMany(500, func(i int) client.Spawn { return client.Spawn{Type: "Ripple", Map: s.regatta, At: place(i, 0)} })
		nearest := s.spawnOn(s.regatta, "Ferry", point{}, nil)
		stopped := s.spectator(s.regatta, point{})
		s.join("filler", client.Spectator)
		other := s.spectator(s.regatta, point{})
		stopped.paused = true
		for round := 1; round <= rounds; round++ {
			for i, id := range ids {
				s.equal("moving", s.server.Move(id, place(i, round)), nil)
			}
			s.set(nearest, fields{"fare": round})
			other.awaitField(nearest, "fare", round)
		}
		stopped.paused = false
		for i, id := range ids {
			stopped.awaitAt(id, place(i, rounds))
		}
		stopped.awaitField(nearest, "fare", rounds)
		s.between("the fares that the stopped client got", float64(len(stopped.values(nearest, "fare"))), 1, 32)
		other.heard(0, "disconnected")
	})
}

func TestCallsWaitForAStoppedClientAndFollowTheirState(t *testing.T) {
	s := timed(t)
	sailor := s.spawn("Sailor", here, nil)
	v := s.spectator(s.coast, here)
	v.Listen(client.Listener{Call: func(call client.Called) {
		if nickname := v.entity(sailor).Field("nickname").String(); len(nickname) < len(textOf(call)) {
			s.Errorf("the call %s came with the nickname %s", textOf(call), nickname)
		}
	}})
	v.paused = true
	s.eachTick(5*time.Second, func(n int) {
		text := strings.Repeat("a", n)
		s.server.post(client.Set{ID: sailor, Fields: fields{"nickname": text, "signal": n}}, say(sailor, "Sing", text))
	})
	s.server.do(client.Destroy{ID: sailor})
	s.pass(time.Second)
	v.paused = false
	v.awaitGone(sailor)
	s.equal("calls", len(v.story(sailor, "call")), 100)
	s.equal("signals", v.values(sailor, "signal"), numbered("", 100))
}

func TestAClientWhoseCallsOverflowIsToldWhyAndSoIsTheLog(t *testing.T) {
	s := timed(t)
	sailor := s.spawn("Sailor", here, nil)
	stopped := s.spectator(s.coast, here)
	s.join("filler", client.Spectator)
	other := s.spectator(s.coast, here)
	stopped.paused = true
	s.eachTick(5*time.Second, func(n int) {
		s.server.post(client.Set{ID: sailor, Fields: fields{"stamina": n}}, say(sailor, "Sing", strings.Repeat("la", 10_000)))
	})
	stopped.paused = false
	stopped.awaitField(sailor, "stamina", 100)
	stopped.heard(0, "disconnected resumed", "disconnected too_slow", "resumed")
	s.equal("the other's calls", len(other.story(sailor, "call")), 100)
	if log := s.sim.log.String(); !strings.Contains(log, stopped.user) || !strings.Contains(log, "queued_event_bytes") {
		s.Errorf("the log says %q", log)
	}
}

func TestUnderTheBudgetPriorityDecidesAndNothingStarves(t *testing.T) {
	const budget, seconds = 2000, 20
	s := timed(t, budgetOf(budget))
	ids := s.spawnMany(40, func(i int) client.Spawn {
		return client.Spawn{Type: "Barrel", Map: s.coast, At: east(1 + 0.7*float64(i))}
	})
	v := s.spectator(s.coast, here)
	before := len(v.received())
	s.eachTick(seconds*time.Second, func(n int) {
		for _, id := range ids {
			s.server.post(client.Set{ID: id, Fields: fields{"mark": fmt.Sprintf("%30d", n)}})
		}
	})
	s.between("bytes a second", float64(len(v.received())-before)/seconds, 0.9*budget, 1.05*budget)
	nearest, farthest := float64(len(v.values(ids[0], "mark"))), float64(len(v.values(ids[39], "mark")))
	s.between("updates of the farthest", farthest, 5, nearest/4)
	for _, id := range ids {
		v.awaitExact(id)
	}
}

func TestAnEntityFarOverTheBudgetArrivesAndTheLinkHolds(t *testing.T) {
	s := timed(t, budgetOf(2000))
	v := s.spectator(s.coast, here)
	barrel := s.spawn("Barrel", here, fields{"contents": make([]byte, 80_000)})
	v.awaitHeld(barrel)
	s.set(barrel, fields{"stock": 1})
	v.awaitField(barrel, "stock", 1)
	v.heard(0, "disconnected")
}
