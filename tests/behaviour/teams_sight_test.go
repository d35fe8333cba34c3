package behaviour_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
)

func TestARemovedMemberStopsSeeingFromAHiddenEntityOfTheTeam(t *testing.T) {
	s := timed(t, withTeams)
	ann := s.join("ann", client.Spectator)
	s.enlist(red, ann)
	spy, barrel := s.diver(s.caves, here, nil, red), s.spawnOn(s.caves, "Barrel", here, nil)
	ann.look(client.View{Follow: spy})
	s.server.do(client.Hide{ID: spy})
	s.pass(2 * time.Second)
	ann.awaitHeld(spy, barrel)
	s.discharge(red, ann)
	s.pass(2 * time.Second)
	s.equal("ann holds the spy, and what is round it", []bool{ann.holds(spy), ann.holds(barrel)}, [2]bool{})
}

func TestASpectatorMayFollowAHiddenEntityOfItsOwnTeamAlone(t *testing.T) {
	s := timed(t, withTeams)
	ann := s.join("ann", client.Spectator)
	s.enlist(red, ann)
	s.enlist(dockers, ann)
	ours, theirs := s.diver(s.caves, here, nil, red), s.diver(s.caves, here, nil, blue, dockers)
	s.server.do(client.Hide{ID: ours})
	s.server.do(client.Hide{ID: theirs})
	ann.refused(client.View{Follow: theirs}, client.ErrNotFound, "")
	ann.look(client.View{Follow: ours})
	ann.reconnect(func() { s.move(ours, faraway) })
	ann.awaitAt(ours, faraway)
}

func TestATeamsCallDoesNotOvertakeTheFieldsThatANewMemberIsDue(t *testing.T) {
	s := timed(t, withTeams, budgetOf(4000))
	ann, plan := s.sailor("ann", s.market, here), strings.Repeat("x", 500)
	ids := s.spawnMany(30, func(int) client.Spawn {
		return client.Spawn{Type: "Diver", Map: s.market, At: here, Fields: fields{"plan": plan}, Teams: []string{red}}
	})
	ann.awaitHeld(ids...)
	var hadPlan []bool
	ann.Listen(client.Listener{Call: func(call client.Called) { hadPlan = append(hadPlan, ann.entity(call.ID).Field("plan").Held()) }})
	s.enlist(red, ann)
	for _, id := range ids[len(ids)-3:] {
		s.server.do(confide(id, "as planned"))
	}
	s.until("the calls are heard", func() bool { return len(hadPlan) == 3 })
	s.equal("ann had the plan at each call", hadPlan, []bool{true, true, true})
}
