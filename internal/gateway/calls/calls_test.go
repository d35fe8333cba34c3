package calls_test

import (
	"testing"

	"github.com/ambit-net/ambit/internal/gateway/calls"
	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testgateway"
)

const player, server = clientpb.Role_ROLE_PLAYER, clientpb.Role_ROLE_SERVER

// setUp returns a gateway with the player ann, whose sailor is entity 1.
func setUp(t *testing.T) (*testgateway.Parts, *calls.Exchange, *testgateway.Client) {
	p := testgateway.New(t)
	p.Entities = []*nodepb.Entity{{Id: 1, Whole: true, Header: &nodepb.Header{Type: "Sailor", Owner: "ann"}}}
	p.Uplink.Router.Remember(1, testgateway.Group)
	x := calls.New(p.World, p.Uplink, p.Table, p.Registry, p.Rand)
	p.Deliveries = x.Deliveries
	return p, x, p.Join("ann", player)
}

// whisper is a sender's nth call to the sailor's owner.
func whisper(n uint64, text string) *nodepb.Event {
	return &nodepb.Event{Id: 1, Number: n, Sender: 9, Seq: n, Method: "Whisper", Args: text, To: "ann"}
}

func direct(call *nodepb.Event) *nodepb.Envelope {
	return &nodepb.Envelope{From: testgateway.Group, Body: &nodepb.Envelope_Call{Call: call}}
}

// trade has ann call the server, plays the group's part, and returns the call as the group passes it on.
func trade(p *testgateway.Parts, x *calls.Exchange, ann *testgateway.Client) *nodepb.Event {
	command := &clientpb.Command{Number: 1, Id: 1, Op: &clientpb.Command_Call{Call: &clientpb.Call{Method: "Trade"}}}
	ann.Receive(&clientpb.ClientMessage{Commands: []*clientpb.Command{command}}, func(s *session.Session, command *clientpb.Command) *clientpb.Failure {
		return x.Call(s, command)
	})
	sent := p.Commands()[0]
	p.Conclude(sent, &nodepb.Outcome{Forwarded: true})
	sent.CallRoute.Type = "Sailor"
	return &nodepb.Event{Id: 1, Number: 1, Method: "Trade", CallRoute: sent.GetCallRoute()}
}

func TestTheDirectCopyReachesAnOwnerWhoLooksElsewhere(t *testing.T) {
	p, x, ann := setUp(t)
	x.ReceiveCall(direct(whisper(1, "hello")))
	p.Tick(1)
	ann.Expect("call Whisper hello")
}

func TestTheFeedMakesUpForALostDirectCopyAndTheNextCopyWaitsForIt(t *testing.T) {
	p, x, ann := setUp(t)
	ann.Look()
	ann.Expect("add 1 foreground x=0", "Synced")

	x.ReceiveCall(direct(whisper(2, "second")))
	p.Tick(3)
	ann.Expect()

	moved := &nodepb.Entity{Id: 1, X: 5}
	p.Publish(&nodepb.Delta{Entities: []*nodepb.Entity{moved}, Events: []*nodepb.Event{whisper(1, "first"), whisper(2, "second")}})
	p.Tick(3)
	ann.Expect("update 1 foreground x=5", "call Whisper first", "call Whisper second")
}

func TestACallThatComesAgainOrAfterALaterOneIsDropped(t *testing.T) {
	p, x, ann := setUp(t)
	for _, call := range []*nodepb.Event{whisper(2, "second"), whisper(2, "second"), whisper(1, "first")} {
		x.ReceiveCall(direct(call))
		p.Tick(1)
	}
	ann.Expect("call Whisper second")
}

func TestAServersAnswerIsTheCallersReply(t *testing.T) {
	p, x, ann := setUp(t)
	shop := p.Join("shop", server)
	if failure := x.Servers.Serve(shop.Session, []string{"Trade"}); failure != nil {
		t.Fatal(failure)
	}
	x.ReceiveCall(direct(trade(p, x, ann)))
	p.Tick(1)
	shop.Expect("call Trade")
	ann.Expect()

	answer := &clientpb.Answer{Call: shop.Call, Result: `{"cost":3}`}
	if first, second := x.Answer(shop.Session, answer), x.Answer(shop.Session, answer); first != nil || second == nil {
		t.Errorf("the first answer got %v and the second %v", first, second)
	}
	p.Flush()
	ann.Expect(`reply 1 ok {"cost":"3"}`)
}

func TestACallGoesToTheGatewayThatAnnouncedItsMethodAndIsUnknownIfNoAnswerComes(t *testing.T) {
	p, x, ann := setUp(t)
	served := &nodepb.Envelope_ServedMethods{ServedMethods: &nodepb.ServedMethods{Methods: []string{"Sailor.Trade"}}}
	x.Servers.Receive(&nodepb.Envelope{From: "there", FromGateway: true, Body: served})
	if gateway := trade(p, x, ann).GetCallRoute().GetServingGateway(); gateway != "there" {
		t.Errorf("the call went to %q", gateway)
	}
	p.Uplink.SetTime(p.Uplink.Now.Add(p.World.Limits.CallTimeout))
	x.Housekeep()
	p.Flush()
	ann.Expect("reply 1 CODE_UNKNOWN")
}
