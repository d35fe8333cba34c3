package behaviour_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

// fillGroup puts barrels with long marks into the group that holds here.
func (s *scene) fillGroup(count, markBytes int) []client.ID {
	s.Helper()
	return s.spawnMany(count, func(int) client.Spawn {
		return client.Spawn{Type: "Barrel", Map: s.coast, At: here, Fields: fields{"mark": strings.Repeat("x", markBytes)}}
	})
}

// tapped is a scene whose network shows each envelope to a function, which may drop its body.
func tapped(t *testing.T, tap func(*nodepb.Envelope)) timedScene {
	t.Parallel()
	w := patientWorld()
	c := &clockedCluster{tokens: map[string]view.Identity{}}
	c.Cluster = simcluster.New(simcluster.Config{
		Env: grain.Env{World: w}, Gateways: gateways, Taps: simcluster.Taps{Deliver: tap},
		Verify: func(token string) (view.Identity, error) { return c.tokens[token], nil },
	})
	return timedScene{newScene(t, c, w, ""), c}
}

func isSnapshot(envelope *nodepb.Envelope) bool {
	return envelope.GetDelta().GetKind() == nodepb.DeltaKind_DELTA_KIND_SNAPSHOT
}

func TestALargeGroupReachesAGatewayOnceAndInSmallMessages(t *testing.T) {
	const count, markBytes = 40, 100_000
	var largest, total int
	s := tapped(t, func(envelope *nodepb.Envelope) {
		if isSnapshot(envelope) {
			largest, total = max(largest, envelope.SizeVT()), total+envelope.SizeVT()
		}
	})
	barrels := s.fillGroup(count, markBytes)
	s.server.look(client.View{Map: s.coast, At: here})
	s.equal("the barrels in view", len(s.server.ofType("Barrel")), len(barrels))
	s.between("the largest message", float64(largest), markBytes, 300_000)
	s.between("all snapshots together", float64(total), count*markBytes, 1.01*count*markBytes)
}

func TestALargeGroupThatChangesWhileItIsFetchedAgainLosesNoChangeAndNoCall(t *testing.T) {
	var loseDeltas bool
	var snapshots int
	s := tapped(t, func(envelope *nodepb.Envelope) {
		if isSnapshot(envelope) {
			snapshots++
		}
		losesPage := isSnapshot(envelope) && snapshots%5 == 0
		if losesPage || loseDeltas && envelope.GetDelta().GetKind() == nodepb.DeltaKind_DELTA_KIND_TICK {
			envelope.Body = nil
		}
	})
	s.sim.Faults.Delay = 20 * time.Millisecond
	name := strings.Repeat("x", 100_000)
	sailors := s.spawnMany(20, func(int) client.Spawn {
		return client.Spawn{Type: "Sailor", Map: s.coast, At: here, Fields: fields{"nickname": name}}
	})
	v := s.spectator(s.coast, here)
	const ticks = 40
	s.eachTick(ticks*time.Second/time.Duration(s.world.TickRate), func(n int) {
		loseDeltas = n > 2 && n < 6
		for _, id := range sailors {
			s.server.post(client.Set{ID: id, Fields: fields{"nickname": name[:n*1000] + "!" + name[n*1000:], "stamina": n}}, client.Call{ID: id, Method: "Flare"})
		}
		if n == 8 {
			s.server.post(client.Destroy{ID: sailors[0]})
			sailors = sailors[1:]
		}
	})
	s.server.flush()
	v.catchUp()
	s.between("the pages sent", float64(snapshots), 20, 60)
	s.equal("the sailors in view", len(v.ofType("Sailor")), len(sailors))
	for _, id := range sailors {
		v.awaitExact(id)
		s.equal("the calls heard", len(v.story(id, "call")), ticks)
		v.heard(id, "add remove", "add")
	}
}
