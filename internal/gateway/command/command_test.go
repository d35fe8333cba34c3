package command_test

import (
	"testing"

	"github.com/ambit-net/ambit/internal/gateway/command"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testgateway"
)

const player, server = clientpb.Role_ROLE_PLAYER, clientpb.Role_ROLE_SERVER

// setUp returns a gateway that knows where entity 1 is, and the function by which a client sends a command.
func setUp(t *testing.T) (*testgateway.Parts, func(*testgateway.Client, *clientpb.Command)) {
	p := testgateway.New(t)
	p.Uplink.Router.Remember(1, testgateway.Group)
	d := &command.Dispatcher{World: p.World, Uplink: p.Uplink, Sessions: p.Registry, Rand: p.Rand}
	return p, func(c *testgateway.Client, command *clientpb.Command) {
		c.Receive(&clientpb.ClientMessage{Commands: []*clientpb.Command{command}}, d.Dispatch)
		p.Flush()
	}
}

func setMotto(number uint64, quiet bool) *clientpb.Command {
	set := &clientpb.Set{Fields: []*clientpb.Write{{Field: "motto", Value: &clientpb.Write_Json{Json: `"ahoy"`}}}}
	return &clientpb.Command{Number: number, Id: 1, Quiet: quiet, Op: &clientpb.Command_Set{Set: set}}
}

func spawnSailor(mapName string) *clientpb.Command {
	return &clientpb.Command{Number: 1, Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Sailor", Map: mapName}}}
}

func TestASetGoesToItsGroupInTheSendersNameAndTheOutcomeIsTheReply(t *testing.T) {
	p, send := setUp(t)
	ann := p.Join("ann", player)
	send(ann, setMotto(1, false))
	sent := p.Commands()
	if len(sent) != 1 || sent[0].GetUser() != "ann" || sent[0].GetRole() != player {
		t.Fatalf("sent %v", sent)
	}
	ann.Expect()
	p.Conclude(sent[0], &nodepb.Outcome{})
	ann.Expect("reply 1 ok")
}

func TestAQuietSetWaitsForTheTick(t *testing.T) {
	p, send := setUp(t)
	send(p.Join("ann", player), setMotto(1, true))
	early := len(p.Commands())
	p.Tick(1)
	if onTime := len(p.Commands()); early != 0 || onTime != 1 {
		t.Errorf("%d commands left at once, and %d by the tick", early, onTime)
	}
}

func TestAnOpThatTheRoleDoesNotAllowNeverLeavesTheGateway(t *testing.T) {
	p, send := setUp(t)
	vic := p.Join("vic", clientpb.Role_ROLE_SPECTATOR)
	send(vic, setMotto(1, false))
	vic.Expect("reply 1 CODE_FORBIDDEN")
	if sent := p.Commands(); len(sent) != 0 {
		t.Errorf("sent %v", sent)
	}
}

func TestAPlayersSpawnReservesAPlaceAndReleasesItIfTheGroupRefuses(t *testing.T) {
	p, send := setUp(t)
	ann := p.Join("ann", player)
	var last *nodepb.Query
	p.Answer = func(query *nodepb.Query) *nodepb.QueryResult {
		last = query
		return &nodepb.QueryResult{}
	}
	send(ann, spawnSailor("coast"))
	reservation, spawn := last.GetReserve().GetReservation(), p.Commands()[0]
	if reservation == 0 || spawn.GetReservation() != reservation {
		t.Fatalf("asked %v, and sent %v", last, spawn)
	}
	p.Conclude(spawn, &nodepb.Outcome{Failure: clientpb.Failf(clientpb.Code_CODE_INVALID, "no")})
	ann.Expect("reply 1 CODE_INVALID")
	if last.GetRelease().GetReservation() != reservation {
		t.Errorf("asked %v, want a release", last)
	}
}

func TestAPlayerWhoOwnsNothingInAnInstanceCannotSpawnThere(t *testing.T) {
	p, send := setUp(t)
	ann := p.Join("ann", player)
	send(ann, spawnSailor("wreck/7"))
	ann.Expect("reply 1 CODE_FORBIDDEN")
}

func TestAKickThatIsRepeatedWithItsKeySparesTheNextSession(t *testing.T) {
	p, send := setUp(t)
	admin := p.Join("admin", server)
	kick := &clientpb.Command_Kick{Kick: &clientpb.Kick{User: "ann"}}
	ann := p.Join("ann", player)
	send(admin, &clientpb.Command{Number: 1, Key: "k", Op: kick})
	ann.Expect("goodbye REASON_KICKED", "closed")
	ann = p.Join("ann", player)
	send(admin, &clientpb.Command{Number: 2, Key: "k", Op: kick})
	ann.Expect()
	admin.Expect("reply 1 ok", "reply 2 ok")
}
