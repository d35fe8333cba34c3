package simcluster_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// crowdedGroup is a group on the moor in which 200 knights walk in circles, and one player at a gateway of its own.
// All the knights but one are hidden, so that the player is sent the same one however its gateway comes by it.
type crowdedGroup struct {
	*simcluster.Cluster
	meter *simcluster.Meter
	// times has the gateway's time in each second of the world's.
	times []time.Duration
}

func newCrowdedGroup(b testing.TB, member bool, viewed string, viewAt float64) *crowdedGroup {
	const movers = 200
	proto := strings.Replace(realmProto, "relevancy = RELEVANCY_WORLD", "relevancy = RELEVANCY_MAP", 1)
	proto = strings.Replace(proto, "on_disconnect = ON_DISCONNECT_PARK", "keeps_running = true", 1)
	w, rules, c := loadRealm(b, realmSettings, proto, ""), &game.Logic{}, &crowdedGroup{}
	rules.System(game.System{Name: "walk", Types: []string{"Knight"}, Run: func(_ game.Context, e game.Entity) {
		sin, cos := math.Sincos(float64(e.ID()%1000) + float64(c.Now().UnixMilli())/2000)
		e.MoveTo(client.Point{10 + 8*cos, 10 + 8*sin, 0})
	}})
	if err := w.SetLogic((*logic.Declarations)(rules)); err != nil {
		b.Fatal(err)
	}
	c.Cluster = simcluster.New(simcluster.Config{Env: grain.Env{World: w}, Gateways: 2})
	var server *simcluster.Client
	spawned := 0
	server = c.Connect(simcluster.ClientConfig{User: "keeper", Role: clientpb.Role_ROLE_SERVER, OnEvent: func(e replica.Event) {
		if id := e.Reply.GetId(); id != 0 {
			spawned++
			server.Submit(hideOf(id, spawned > 1), nil)
			if spawned == 1 {
				server.Submit(&clientpb.Command{Id: id, Op: &clientpb.Command_Share{Share: &clientpb.Share{Teams: []string{ourParty}}}}, nil)
			}
		}
	}})
	for range movers {
		server.Submit(spawnKnight("moor", 10), nil)
	}
	if member {
		server.Submit(joinParty("ada"), nil)
	}
	ada, look := c.Connect(simcluster.ClientConfig{User: "ada", Role: clientpb.Role_ROLE_SPECTATOR, Gateway: 1}), viewOf(viewed)
	look.GetView().At.X = viewAt
	ada.Submit(look, nil)
	c.Run(5 * time.Second)
	if held, want := len(slices.Collect(ada.Replica.Entities())), member || viewed == "moor"; spawned != movers || want != (held == 1) {
		b.Fatalf("%d knights were spawned, and the player holds %d", spawned, held)
	}
	c.meter = c.Gateways()[1].StartMeter()
	return c
}

// cost is for one second. The time is the median, which a busy machine disturbs least.
func (c *crowdedGroup) cost() (micros, bytes float64) {
	slices.Sort(c.times)
	return float64(c.times[len(c.times)/2].Nanoseconds()) / 1000, float64(c.meter.Bytes) / float64(len(c.times))
}

func TestWhatASystemMovesGoesInASlowFeedAtTheBackgroundsRate(t *testing.T) {
	fast, slow := newCrowdedGroup(t, false, "moor", 0), newCrowdedGroup(t, false, "moor", 1000)
	fast.Run(2 * time.Second)
	slow.Run(2 * time.Second)
	if slow.meter.Bytes > fast.meter.Bytes/4 {
		t.Errorf("the slow feed took %d bytes, and the fast one %d", slow.meter.Bytes, fast.meter.Bytes)
	}
}

// BenchmarkAFarPartyMember compares what a gateway spends on a party member on another map with what it would spend
// on following that member's group: by the feed, as for a view, and by the slow feed, as for background: map. Each
// figure is less the cost of a player that holds nothing. One iteration is a second of the world's time.
func BenchmarkAFarPartyMember(b *testing.B) {
	idle, member := newCrowdedGroup(b, false, "town", 0), newCrowdedGroup(b, true, "town", 0)
	followed := map[string]*crowdedGroup{"group": newCrowdedGroup(b, false, "moor", 0), "slow-group": newCrowdedGroup(b, false, "moor", 1000)}
	for b.Loop() {
		for _, c := range []*crowdedGroup{idle, member, followed["group"], followed["slow-group"]} {
			before := c.meter.Time
			c.Run(time.Second)
			c.times = append(c.times, c.meter.Time-before)
		}
	}
	idleMicros, idleBytes := idle.cost()
	memberMicros, memberBytes := member.cost()
	b.ReportMetric(memberMicros-idleMicros, "member-µs/s")
	b.ReportMetric(memberBytes-idleBytes, "member-B/s")
	for name, c := range followed {
		micros, bytes := c.cost()
		b.ReportMetric((memberMicros-idleMicros)/(micros-idleMicros), "cpu/"+name)
		b.ReportMetric((memberBytes-idleBytes)/(bytes-idleBytes), "bytes/"+name)
	}
}
