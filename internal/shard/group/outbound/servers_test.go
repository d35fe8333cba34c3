package outbound_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testgroup"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// begin spawns a sailor whose OnSpawn makes a call that only a client can serve.
func begin(t *testing.T) *testgroup.Story {
	s := testgroup.New(t, `: call`)
	var rules logic.Declarations
	rules.Add("trade", func(types *schema.Schema, rules *logic.Rules) error {
		sailor, err := types.Type("Sailor")
		rules.Of(sailor).Spawned = []logic.Rule{{Run: func(scope logic.Scope, e logic.Entity) {
			if _, err := scope.Send(&clientpb.Command{Id: e.ID(), Op: &clientpb.Command_Call{Call: &clientpb.Call{Method: "Trade"}}}); err != nil {
				t.Error(err)
			}
		}}}
		return err
	})
	if err := s.World.SetLogic(&rules); err != nil {
		t.Fatal(err)
	}
	s.Spawn(testgroup.West, &clientpb.Spawn{Type: "Sailor"})
	return s
}

func serve(s *testgroup.Story, method string) {
	served := &nodepb.ServedMethods{Methods: []string{method}}
	s.Send(testgroup.West, &nodepb.Envelope{Body: &nodepb.Envelope_ServedMethods{ServedMethods: served}})
}

func TestARulesCallWaitsForAGatewayThatServesIt(t *testing.T) {
	s := begin(t)
	serve(s, "Sailor.Greet")
	s.Expect("")
	serve(s, "Sailor.Trade")
	s.Wait(2 * time.Second)
	s.Expect(`west -> gateway: call Trade`)
}

func TestARulesCallIsDroppedAfterTheCallTimeout(t *testing.T) {
	s := begin(t)
	s.Wait(s.World.Limits.CallTimeout + time.Second)
	serve(s, "Sailor.Trade")
	s.Expect("")
}
