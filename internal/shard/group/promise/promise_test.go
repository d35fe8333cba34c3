package promise_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testgroup"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const west, east = testgroup.West, testgroup.East

// begin gives a barrel, #1, a handler that promises the command which the test puts in promised.
func begin(t *testing.T, promised, otherwise *clientpb.Command) (s *testgroup.Story, tap func()) {
	s = testgroup.New(t, `promise|stores removal|crashes|: call`)
	var rules logic.Declarations
	rules.Add("tap", func(types *schema.Schema, rules *logic.Rules) error {
		barrel, err := types.Type("Barrel")
		rules.Of(barrel).Handlers = map[string]logic.Handler{"Tap": func(scope logic.Scope, _ logic.Entity, _ logic.Call) (string, *clientpb.Failure) {
			if err := scope.Promise(promised.CloneVT(), otherwise.CloneVT()); err != nil {
				t.Error(err)
			}
			return "{}", nil
		}}
		return err
	})
	if err := s.World.SetLogic(&rules); err != nil {
		t.Fatal(err)
	}
	barrel := s.Spawn(west, &clientpb.Spawn{Type: "Barrel"})
	return s, func() {
		s.Skip()
		s.Do(west, s.Command(&clientpb.Command{Id: barrel, Op: &clientpb.Command_Call{Call: &clientpb.Call{Method: "Tap"}}}))
	}
}

func destroy() *clientpb.Command {
	return &clientpb.Command{Op: &clientpb.Command_Destroy{Destroy: &clientpb.Destroy{}}}
}

func TestAPromiseFollowsItsEntityAndEndsInTheRecordOfItsEffect(t *testing.T) {
	promised := destroy()
	s, tap := begin(t, promised, nil)
	promised.Id = s.Spawn(west, &clientpb.Spawn{Type: "Whale"})
	s.Do(west, s.Set(promised.GetId(), &clientpb.Set{At: &clientpb.Point{X: 21}}))
	s.Wait(time.Second)
	s.Lose("east stores removal")
	tap()
	s.Wait(time.Second)
	s.Expect(`
		west stores change to #1, letter to east, end of promise
		west -> east: promise
		east stores removal of #2, number of the letter from west, end of promise (LOST)
		east crashes and restarts
		west -> east: promise
		east stores removal of #2, number of the letter from west, end of promise`)
}

func TestARefusedPromiseIsReplacedByItsOtherwise(t *testing.T) {
	promised, otherwise := &clientpb.Command{Op: &clientpb.Command_Call{Call: &clientpb.Call{Method: "NoSuchMethod"}}}, destroy()
	s, tap := begin(t, promised, otherwise)
	promised.Id = s.Spawn(west, &clientpb.Spawn{Type: "Whale"})
	otherwise.Id = promised.GetId()
	tap()
	s.Expect(`
		west stores change to #1, promise
		west stores promise, end of promise
		west stores removal of #2, end of promise`)
}

func TestAPromisedCallIsOfferedUntilAServerAnswers(t *testing.T) {
	promised := &clientpb.Command{Op: &clientpb.Command_Call{Call: &clientpb.Call{Method: "Trade"}}}
	s, tap := begin(t, promised, nil)
	promised.Id = s.Spawn(west, &clientpb.Spawn{Type: "Sailor"})
	tap()
	s.Skip()
	offer := func() *nodepb.CallRoute {
		s.Send(west, &nodepb.Envelope{Body: &nodepb.Envelope_ServedMethods{ServedMethods: &nodepb.ServedMethods{Methods: []string{"Sailor.Trade"}}}})
		return s.Received[len(s.Received)-1].GetCall().GetCallRoute()
	}
	first := offer()
	s.Crash(west)
	second := offer()
	s.Send(west, &nodepb.Envelope{Body: &nodepb.Envelope_Answer{Answer: &clientpb.Answer{Call: second.GetCall()}}})
	s.Expect(`
		west -> gateway: call Trade
		west crashes and restarts
		west -> gateway: call Trade
		west stores end of promise`)
	if first.GetKey() == "" || second.GetKey() != first.GetKey() {
		t.Errorf("the call had the key %q, and then %q", first.GetKey(), second.GetKey())
	}
}
