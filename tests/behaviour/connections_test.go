package behaviour_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world"
)

const linger = 3 * time.Second

func lingerFor(d time.Duration) func(*world.World) { return func(w *world.World) { w.Linger = d } }

// presence returns who joined and left, of the story's own users.
func (p *peer) presence(users ...*peer) []string {
	return slices.DeleteFunc(p.story(0, "joined left"), func(line string) bool {
		return !slices.ContainsFunc(users, func(u *peer) bool { return strings.HasSuffix(line, " "+u.user) })
	})
}

func secondTab(s *scene, wait func()) {
	first := s.sailor("ann", s.coast, here)
	second := s.join("ann", client.Player)
	v := s.spectator(s.coast, here)
	s.equal("what the second login owns", second.Session().Owned, []client.ID{first.id})
	second.look(client.View{Follow: first.id})
	first.awaitEvent(0, "disconnected replaced for good")
	wait()
	second.do(client.Set{ID: first.id, At: &nextDoor})
	v.awaitAt(first.id, nextDoor)
	v.heard(first.id, "", "add", "move")
	second.heard(0, "disconnected")
}

func TestASecondLoginReplacesTheFirst(t *testing.T) {
	play(t, func(s *scene) { secondTab(s, func() {}) })
}

func TestASecondLoginKeepsThePlayerPastTheLinger(t *testing.T) {
	s := timed(t, lingerFor(linger))
	secondTab(s.scene, func() { s.pass(2 * linger) })
}

func oldSocket(s *scene, wait func()) {
	ann := s.sailor("ann", s.coast, here)
	ann.sever()
	ann.mend()
	ann.awaitEvent(0, "resumed")
	ann.hangUp()
	wait()
	ann.do(client.Set{ID: ann.id, At: &nextDoor})
	ann.heard(0, "disconnected resumed", "disconnected lost", "resumed")
	ann.heard(ann.id, "", "add")
}

func TestAReconnectReplacesASocketThatIsStillOpen(t *testing.T) {
	play(t, func(s *scene) { oldSocket(s, func() {}) })
}

func TestAnOldSocketsCloseDoesNotEndTheSessionThatReplacedIt(t *testing.T) {
	s := timed(t, lingerFor(linger))
	oldSocket(s.scene, func() { s.pass(10 * time.Second) })
}

func TestAPlayerHasTheLingerToComeBackAtAnyGateway(t *testing.T) {
	s := timed(t, lingerFor(linger))
	ann, v := s.sailor("ann", s.coast, here), s.spectator(s.coast, here)
	s.server.do(client.Presence{})
	ann.reconnect(func() { s.pass(linger / 3) })
	s.pass(2 * linger)
	v.heard(ann.id, "", "add")
	ann.pull()
	s.between("seconds until the Sailor went", v.awaitGone(ann.id).Seconds(), linger.Seconds(), linger.Seconds()+1)
	s.pass(time.Second)
	s.equal("presence", s.server.presence(ann), []string{"joined ann", "left ann"})
}

func TestOnDisconnectDestroysParksOrKeeps(t *testing.T) {
	playAlone(t, func(s *scene) {
		ann := s.sailor("ann", s.coast, here)
		dinghy := ann.do(client.Spawn{Type: "Dinghy", Map: s.coast, At: here, Fields: fields{"sail": 0.5}}).ID
		kept := s.server.do(client.Spawn{Type: "Barrel", Map: s.coast, At: here, Owner: ann.user}).ID
		v := s.spectator(s.coast, here)
		s.server.look(v.view)
		ann.Close()
		v.awaitEvent(ann.id, "remove destroyed")
		v.awaitEvent(dinghy, "remove out_of_view")
		s.server.awaitGone(dinghy)
		s.equal("whether it is parked", s.get(dinghy).Parked, true)

		back := s.join("ann", client.Player)
		s.equal("what a fresh login owns", slices.Sorted(slices.Values(back.Session().Owned)), slices.Sorted(slices.Values([]client.ID{dinghy, kept})))
		back.look(client.View{Follow: dinghy})
		back.awaitField(dinghy, "sail", 0.5)
		v.awaitField(dinghy, "sail", 0.5)
		v.heard(kept, "", "add")
		back.do(client.Spawn{Type: "Sailor", Map: s.coast})
	}, lingerFor(200*time.Millisecond))
}

func TestAServerLearnsOfAParentThatComesOutOfParking(t *testing.T) {
	s := timed(t, lingerFor(linger))
	ann, cargo := s.join("ann", client.Player), s.spawn("Barrel", here, nil)
	dinghy := ann.do(client.Spawn{Type: "Dinghy", Map: s.coast, At: here}).ID
	s.server.do(client.Attach{ID: cargo, Parent: dinghy})
	ann.Close()
	s.pass(2 * linger)
	s.server.look(client.View{Map: s.coast, At: here})
	s.join("ann", client.Player)
	s.server.awaitHeld(dinghy)
	s.server.awaitExact(cargo)
}

func TestThePlayersOfACrashedGatewayGoUnlessTheyComeBack(t *testing.T) {
	s := timed(t, lingerFor(linger))
	ann, v, bob := s.sailor("ann", s.coast, here), s.spectator(s.coast, here), s.sailor("bob", s.coast, here)
	ann.sever()
	s.sim.Gateways()[ann.gateway].Crash()
	bob.mend()
	s.between("seconds until the Sailor went", v.awaitGone(ann.id).Seconds(), linger.Seconds(), 3*linger.Seconds())
	s.pass(2 * linger)
	v.heard(bob.id, "", "add")
	s.join("ann", client.Player).do(client.Spawn{Type: "Sailor", Map: s.coast})
}

func TestServersLearnWhoJoinsAndLeaves(t *testing.T) {
	playAlone(t, func(s *scene) {
		ann := s.join("ann", client.Player)
		s.server.do(client.Presence{})
		s.equal("who was online", s.server.story(0, "joined left"), []string{"joined ann"})
		bob := s.join("bob", client.Player)
		s.server.awaitEvent(0, "joined bob")
		s.server.do(client.Kick{User: "bob", Reason: "mutiny"})
		bob.awaitEvent(0, "disconnected kicked for good")
		s.equal("whether the reason is told", strings.Contains(bob.Err().Error(), "mutiny"), true)
		s.server.awaitEvent(0, "left bob")
		s.server.reconnect(ann.Close)
		s.server.awaitEvent(0, "left ann")
		s.server.heard(0, "joined left", "joined ann", "joined bob", "left bob", "left ann")
	}, lingerFor(200*time.Millisecond))
}

func TestAReconnectReportsOnlyRealDifferences(t *testing.T) {
	play(t, func(s *scene) {
		ids := s.spawnMany(5, func(int) client.Spawn {
			return client.Spawn{Type: "Barrel", Map: s.coast, At: here, Fields: fields{"stock": 1, "mark": "rum"}}
		})
		same, restored, cleared, moved, destroyed := ids[0], ids[1], ids[2], ids[3], ids[4]
		ann := s.sailor("ann", s.coast, here)
		ann.forget()
		var added client.ID
		ann.reconnect(func() {
			s.set(restored, fields{"stock": 2})
			s.set(restored, fields{"stock": 1})
			s.set(cleared, fields{"stock": 0})
			s.move(moved, nextDoor)
			s.server.do(client.Destroy{ID: destroyed})
			added = s.spawn("Barrel", here, nil)
		})
		for id, want := range map[client.ID][]string{
			0: {"disconnected lost", "resumed"}, ann.id: nil, same: nil, restored: nil,
			cleared: {"change stock=0"}, moved: {"move"}, destroyed: {"remove out_of_view"}, added: {"add"},
		} {
			ann.heard(id, "", want...)
		}
	})
}

func TestASessionEndsWithItsTokenUnlessItIsRenewed(t *testing.T) {
	s := timed(t)
	ann := s.joinWith("ann", s.token("ann", client.Player, 3*time.Second))
	bob := s.joinWith("bob", s.token("bob", client.Player, 3*time.Second))
	bob.do(client.Renew{Token: s.token("bob", client.Player, time.Hour)})
	s.pass(5 * time.Second)
	ann.pull()
	ann.mend()
	s.pass(10 * time.Second)
	ann.heard(0, "", "disconnected token_expired for good")
	bob.heard(0, "")
}

func TestClientsThatCloseWhileConnectingLeaveNoSession(t *testing.T) {
	t.Parallel()
	s := alone(t)
	c := s.cluster.(*realCluster)
	for i := range 100 {
		early := must(client.New(c.URL(), client.Options{User: "ann", Manual: true}))
		for range i % 4 {
			early.Poll(s.now())
			s.advance()
		}
		early.Close()
	}
	s.until("only the server is left", func() bool {
		clients := 0
		for _, g := range must(c.admin().Status(t.Context())).Gateways {
			clients += g.Clients
		}
		return clients == 1
	})
}
