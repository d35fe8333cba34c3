package simcluster_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

// The second client's first try looks just like one that the first client had abandoned.
func TestAFreshLoginReplacesOneThatHasJustNeededTwoTries(t *testing.T) {
	r := rigWith(t, simcluster.Config{})
	dead := r.AddGateway()
	dead.Crash()
	first := r.Connect(simcluster.ClientConfig{User: "ann", Role: clientpb.Role_ROLE_PLAYER, Gateway: len(r.Gateways()) - 1})
	if !r.RunUntil(5*time.Second, func() bool { return first.Replica.Welcome() != nil }) {
		t.Fatal("the first client was not welcomed")
	}
	dead.Heal()
	second := r.Connect(simcluster.ClientConfig{User: "ann", Role: clientpb.Role_ROLE_PLAYER})
	r.Run(5 * time.Second)
	if !first.Replica.Ended() || second.Replica.Ended() || second.Replica.Welcome() == nil {
		t.Errorf("the first client has ended: %t; the second: %t", first.Replica.Ended(), second.Replica.Ended())
	}
}

func TestAGatewayThatWakesReplacesNobodyWithALoginThatWasAbandoned(t *testing.T) {
	r := rigWith(t, simcluster.Config{})
	frozen := r.AddGateway()
	r.Run(time.Second)
	frozen.Freeze()
	ann := r.Connect(simcluster.ClientConfig{User: "ann", Role: clientpb.Role_ROLE_PLAYER, Gateway: len(r.Gateways()) - 1})
	r.Run(10 * time.Second)
	if ann.Replica.Welcome() == nil {
		t.Fatal("the other gateway did not welcome the client")
	}
	frozen.Heal()
	r.Run(5 * time.Second)
	if ann.Replica.Ended() {
		t.Error("the client was replaced by its own first try")
	}
}
