package steer_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

// crowd connects spectators at random places in a square, dealt to the gateways in turn. Groups must be occupied to be followed.
func (r *rig) crowd(count int, groups float64) (all []*member) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range count {
		m := r.connect(simcluster.ClientConfig{User: fmt.Sprint("user", i), Role: clientpb.Role_ROLE_SPECTATOR, Gateway: i % len(r.Gateways())})
		place := at(random.Float64()*groups*side, random.Float64()*groups*side)
		m.send(&clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: "steppe", At: place}}})
		all = append(all, m)
	}
	return all
}

func total(members []*member, kind replica.Kind) (count int) {
	for _, m := range members {
		count += m.counts[kind]
	}
	return count
}

func TestFourGatewaysEachFollowTheirOwnPartOfTheWorldAndThenMoveNobody(t *testing.T) {
	const groups = 20
	r := newRig(t, simcluster.Config{Gateways: 4}, "")
	for i := range groups * groups {
		r.server.spawn("Herd", float64(i%groups*side+5), float64(i/groups*side+5))
	}
	members := r.crowd(200, groups)
	r.Run(20 * time.Second)
	for i, g := range r.Gateways() {
		stats := g.View().Stats()
		t.Logf("gateway %d has %d clients, and follows %d of %d groups", i, stats.Clients, stats.Groups, groups*groups+1)
		if stats.Groups > 0.4*groups*groups || stats.Clients > 70 {
			t.Errorf("gateway %d has more than its share", i)
		}
	}
	moves := total(members, replica.Gateway)
	r.Run(15 * time.Second)
	if more := total(members, replica.Gateway) - moves; more > 0 || total(members, replica.Disconnected) > 0 {
		t.Errorf("%d more clients were moved after all had settled, and %d were disconnected", more, total(members, replica.Disconnected))
	}
}

func TestACrowdThatNoCutWouldPartStaysSpreadOverTheGateways(t *testing.T) {
	r := newRig(t, simcluster.Config{Gateways: 2}, "")
	members := r.crowd(100, 2)
	r.Run(10 * time.Second)
	for i, g := range r.Gateways() {
		if clients := g.View().Stats().Clients; clients > 60 {
			t.Errorf("gateway %d has %d of 100 clients, after %d moves", i, clients, total(members, replica.Gateway))
		}
	}
}

func TestPlayersWhoStandTogetherShareAGatewayAndABorderDoesNotMakeThemFlap(t *testing.T) {
	r := newRig(t, simcluster.Config{Gateways: 2}, "new_groups_per_minute: 10000")
	ann := r.ride(simcluster.ClientConfig{User: "ann"}, 0, 0)
	ben := r.ride(simcluster.ClientConfig{User: "ben", Gateway: 1}, 1, 1)
	r.Run(7 * time.Second)
	if ann.gateway != ben.gateway {
		t.Fatalf("the two are at the gateways %s and %s", ann.gateway, ben.gateway)
	}
	// Blocks are eight groups wide, and the origin is in the middle of one.
	border := -4.0 * side
	for ann.gateway == ben.gateway && border < 1000*side {
		border += 8 * side
		ann.move(ann.id, border+side, 0)
		r.Run(2 * time.Second)
	}
	clear(ann.counts)
	for i := range 20 {
		ann.move(ann.id, border+float64(i%2*8-4), 0)
		r.Run(time.Second)
	}
	ann.expectNone(replica.Gateway)
	ann.move(ann.id, border-side, 0)
	r.await("a move back", func() bool { return ann.gateway == ben.gateway })
}

func TestADrainingGatewayPassesItsClientsOn(t *testing.T) {
	r := newRig(t, simcluster.Config{Gateways: 3}, "")
	members := r.crowd(150, 2)
	r.Run(5 * time.Second)
	began, leaving := r.Now(), r.Gateways()[1]
	leaving.Drain()
	r.await("the end of the drain", leaving.Ended)
	r.Run(time.Second)
	if lost := total(members, replica.Disconnected); lost > 0 || r.Now().Sub(began) > 3*time.Second {
		t.Errorf("%d clients were disconnected, in a drain of %v", lost, r.Now().Sub(began))
	}
}

func TestTheLastGatewayDoesNotWaitToDrain(t *testing.T) {
	r := newRig(t, simcluster.Config{}, "")
	r.crowd(3, 2)
	r.Run(2 * time.Second)
	r.Gateways()[0].Drain()
	if !r.Gateways()[0].Ended() {
		t.Error("it is still draining")
	}
}

func TestAFullGatewayPassesClientsOnUntilItHasRoomAndNoneComeBack(t *testing.T) {
	r := newRig(t, simcluster.Config{Gateways: 2}, "connections_per_gateway: 10")
	members := r.crowd(12, 1)
	r.Run(10 * time.Second)
	favourite := 0
	if r.Gateways()[1].View().Stats().Clients > r.Gateways()[0].View().Stats().Clients {
		favourite = 1
	}
	for i := range 2 {
		members = append(members, r.ride(simcluster.ClientConfig{User: fmt.Sprint("late", i), Gateway: favourite}, 5, 5))
	}
	r.Run(10 * time.Second)
	moves := total(members, replica.Gateway)
	r.Run(30 * time.Second)
	if clients := r.Gateways()[favourite].View().Stats().Clients; clients != 9 || total(members, replica.Gateway) != moves || r.calledOff() > 2 {
		t.Errorf("it has %d clients, want 9; %d moves came late, and %d were called off", clients, total(members, replica.Gateway)-moves, r.calledOff())
	}
}

func TestAStrainedGatewayPassesSomeClientsOnAndTakesNoneBackForAMinute(t *testing.T) {
	r := newRig(t, simcluster.Config{Gateways: 2}, "")
	members := r.crowd(6, 1)
	r.Run(8 * time.Second)
	favourite := r.Gateways()[members[0].gateway[0]-'0'].View()
	before := favourite.Stats().Clients
	favourite.SetStrained(true)
	r.Run(3 * time.Second)
	favourite.SetStrained(false)
	r.Run(50 * time.Second)
	if passed := before - favourite.Stats().Clients; passed < 2 || passed > 4 {
		t.Fatalf("in 3 s it passed on %d clients, want about one a second", passed)
	}
	r.await("their return", func() bool { return favourite.Stats().Clients == before })
}

func TestAPlayerWhoIsPassedOnAgainAndAgainStaysOnline(t *testing.T) {
	r := newRig(t, simcluster.Config{Gateways: 3}, "")
	ann := r.ride(simcluster.ClientConfig{User: "ann"}, 10, 10)
	for range 60 {
		ann.steer()
	}
	ann.expectNone(replica.Remove, replica.Disconnected)
}

func TestAGatewayMayDrainIntoOneThatHasOnlyJustStarted(t *testing.T) {
	r := newRig(t, simcluster.Config{}, "")
	ann := r.ride(simcluster.ClientConfig{User: "ann"}, 10, 10)
	r.AddGateway()
	r.Run(10 * time.Millisecond)
	r.Gateways()[0].Drain()
	r.await("a move", func() bool { return ann.counts[replica.Gateway]+ann.counts[replica.Disconnected] > 0 })
	ann.expectNone(replica.Disconnected)
}
