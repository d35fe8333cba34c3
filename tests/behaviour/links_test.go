package behaviour_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

func defaultWaits(w *world.World) {
	w.Linger, w.Limits.CommandTimeout = 10*time.Second, world.DefaultLimits().CommandTimeout
}

// playerAtFirst is a player at the first gateway, whose Sailor is destroyed when it has been gone for the linger.
func (s timedScene) playerAtFirst(name string, link simcluster.Link) *peer {
	for len(s.peers)%gateways != 0 {
		s.join("filler", client.Spectator)
	}
	p := s.join(name, client.Player)
	p.sockets[0].(*clockedSocket).conn.Link = link
	p.id = p.do(client.Spawn{Type: "Sailor", Map: s.coast, At: here}).ID
	return p
}

func (p *peer) stalls() *[]bool {
	var told []bool
	p.Listen(client.Listener{Stalled: func(stalled bool) { told = append(told, stalled) }})
	return &told
}

var slowLink = simcluster.Link{BytesPerSecond: 32_000, Delay: 25 * time.Millisecond}

func TestAPlayerOnASlowLinkJoinsNearestFirstAndPlaysMeanwhile(t *testing.T) {
	s := timed(t, defaultWaits, func(w *world.World) { must(w.Map("coast")).Levels[schema.Foreground].Count = 256 })
	// They are made in no order of distance.
	distance := func(i int) float64 { return 1 + float64(i*77%200)/10 }
	barrels := s.spawnMany(200, func(i int) client.Spawn {
		return client.Spawn{Type: "Barrel", Map: s.coast, At: point{10 + distance(i), 10, 10}, Fields: fields{"contents": make([]byte, 4000)}}
	})
	s.spectator(s.coast, here)
	ann := s.playerAtFirst("ann", slowLink)
	var arrived []float64
	ann.Listen(client.Listener{Add: func(e client.Entity) { arrived = append(arrived, e.At()[0]-10) }})
	ann.do(client.View{Follow: ann.id})
	began, slowest := s.now(), time.Duration(0)
	for step := 0; len(ann.ofType("Barrel")) < len(barrels) && s.now().Sub(began) < time.Minute; step++ {
		asked := s.now()
		ann.do(client.Set{ID: ann.id, At: &point{10, 10 + float64(step%2)/10, 10}})
		slowest = max(slowest, s.now().Sub(asked))
	}
	s.Logf("joined in %v; the slowest reply took %v", s.now().Sub(began), slowest)
	s.between("seconds to join, of which the link needs 25", s.now().Sub(began).Seconds(), 24, 35)
	s.between("seconds for the slowest reply", slowest.Seconds(), 0, 1.5)
	s.between("metres to the farthest of the first 20", slices.Max(arrived[:20]), 0, 4)
	ann.heard(0, "disconnected")
}

func TestAnEntityThatTakesLongerThanAnySilenceArrivesOverASlowLink(t *testing.T) {
	s := timed(t, defaultWaits)
	ann := s.playerAtFirst("ann", simcluster.Link{BytesPerSecond: 8000})
	ann.look(client.View{Follow: ann.id})
	barrel := s.spawn("Barrel", here, fields{"contents": make([]byte, 250_000)})
	s.eachTick(35*time.Second, func(n int) { s.server.post(client.Set{ID: barrel, Fields: fields{"stock": n}}) })
	ann.awaitField(barrel, "stock", 700)
	ann.heard(0, "disconnected")
}

func TestPlayersOfAVanishedGatewayPlayAgainWithinTenSeconds(t *testing.T) {
	s := timed(t, defaultWaits)
	ann := s.playerAtFirst("ann", simcluster.Link{})
	ann.look(client.View{Follow: ann.id})
	// The balancer has not noticed yet.
	ann.balancer = []int{0, 1}
	s.sim.Gateways()[0].Freeze()
	took := s.until("ann has resumed", func() bool { return len(ann.story(0, "resumed")) > 0 })
	s.Logf("it took %v", took)
	s.between("seconds", took.Seconds(), 0, 10)
	s.pass(15 * time.Second)
	ann.do(client.Set{ID: ann.id, At: new(east(0.1))})
	ann.heard(ann.id, "remove")
}

func TestAnAvatarThatWasDestroyedDuringAnOutageIsReportedSo(t *testing.T) {
	s := timed(t, defaultWaits)
	ann := s.playerAtFirst("ann", simcluster.Link{})
	ann.look(client.View{Follow: ann.id})
	given := s.server.do(client.Spawn{Type: "Barrel", Map: s.coast, At: here, Owner: ann.user}).ID
	ann.awaitHeld(given)
	ann.reconnect(func() {
		s.server.do(client.Own{ID: given, Owner: "bob"})
		s.server.do(client.Hide{ID: given})
		s.pass(15 * time.Second)
	})
	ann.heard(ann.id, "remove", "remove destroyed")
	ann.heard(given, "remove", "remove out_of_view")
}

func TestPlayersLeaveAGatewayThatHasLostItsCluster(t *testing.T) {
	s := timed(t, defaultWaits)
	ann := s.playerAtFirst("ann", simcluster.Link{})
	ann.look(client.View{Follow: ann.id})
	told := ann.stalls()
	ann.balancer = []int{0, 0, 0, 1}
	s.pass(5 * time.Second)
	s.sim.Gateways()[0].Isolate()
	took := s.until("ann has resumed", func() bool { return len(ann.story(0, "resumed")) > 0 })
	s.between("seconds", took.Seconds(), 0, 5)
	s.equal("stalls", *told, []bool{true, false})

	newcomer := &cable{balancer: []int{0, 0, 1}}
	options := client.Options{User: "bob", Manual: true, Seed: 1}
	s.plug(newcomer, &options)
	bob := must(client.New("balancer", options))
	defer bob.Close()
	s.until("bob has an answer", func() bool { bob.Poll(s.now()); return bob.Session().User != "" || bob.Err() != nil })
	s.equal("bob's error", bob.Err(), nil)

	s.pass(15 * time.Second)
	s.sim.Gateways()[0].Heal()
	s.pass(3 * time.Second)
	ann.do(client.Set{ID: ann.id, At: new(east(0.1))})
	ann.heard(0, "disconnected resumed", "disconnected lost", "resumed")
}

func TestPlayersStayWhenEveryGatewayHasLostItsCluster(t *testing.T) {
	s := timed(t)
	ann := s.playerAtFirst("ann", simcluster.Link{})
	ann.look(client.View{Follow: ann.id})
	told := ann.stalls()
	ann.balancer = []int{1}
	for _, g := range s.sim.Gateways() {
		g.Isolate()
	}
	options := client.Options{User: "bob", Manual: true, Seed: 1}
	s.plug(&cable{}, &options)
	bob := must(client.New("balancer", options))
	defer bob.Close()
	s.until("bob gives up", func() bool { bob.Poll(s.now()); return bob.Err() != nil })
	s.equal("bob is told why", strings.Contains(bob.Err().Error(), "cannot reach"), true)
	s.equal("stalls", *told, []bool{true})

	// Gateways do not find NATS again at the same instant.
	s.sim.Gateways()[1].Heal()
	s.pass(2 * time.Second)
	s.sim.Gateways()[0].Heal()
	s.pass(5 * time.Second)
	s.equal("stalls", *told, []bool{true, false})
	ann.heard(0, "disconnected")
}
