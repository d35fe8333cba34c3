package session_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/access"
	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testgateway"
)

const player, server = clientpb.Role_ROLE_PLAYER, clientpb.Role_ROLE_SERVER

// send has a client send commands, which the test finishes itself.
func send(c *testgateway.Client, commands ...*clientpb.Command) {
	c.Receive(&clientpb.ClientMessage{Commands: commands}, func(*session.Session, *clientpb.Command) *clientpb.Failure { return nil })
}

func TestAPlayerLogsInAtTheDirectoryIsRenewedThereAndLogsOut(t *testing.T) {
	p := testgateway.New(t)
	var last *nodepb.Query
	p.Answer = func(query *nodepb.Query) *nodepb.QueryResult {
		last = query
		return &nodepb.QueryResult{}
	}
	ann := p.Dial(access.Identity{User: "ann"}, &clientpb.Hello{})
	ann.Expect()
	p.Flush()
	ann.Expect("welcome")
	if last.GetLogin().GetUser() != "ann" {
		t.Fatalf("asked %v, want a login", last)
	}
	p.Tick(1)
	if len(last.GetSessionRenewal().GetSessions()) != 1 {
		t.Fatalf("asked %v, want a renewal", last)
	}
	ann.End()
	p.Flush()
	if last.GetLogout().GetUser() != "ann" || p.Clients != 0 {
		t.Fatalf("asked %v, want a logout; %d clients are left", last, p.Clients)
	}
}

func TestARenewalFindsOutThatAPlayerHasLoggedInElsewhere(t *testing.T) {
	p := testgateway.New(t)
	ann := p.Join("ann", player)
	p.Answer = func(query *nodepb.Query) *nodepb.QueryResult {
		return &nodepb.QueryResult{Replaced: query.GetSessionRenewal().GetSessions()}
	}
	p.Tick(1)
	ann.Expect("goodbye REASON_REPLACED", "closed")
}

func TestAStalledGatewaySendsANewClientElsewhere(t *testing.T) {
	p := testgateway.New(t)
	p.Uplink.SetReachable(false)
	p.Uplink.SetTime(p.Uplink.Now.Add(time.Second))
	ann := p.Dial(access.Identity{User: "ann"}, &clientpb.Hello{Revision: wire.RevisionLinks})
	ann.Expect("goodbye REASON_LOST", "closed")
}

func TestAQuietCommandGetsAReplyOnlyIfItFails(t *testing.T) {
	p := testgateway.New(t)
	ann := p.Join("ann", player)
	loud, quiet, failing := &clientpb.Command{Number: 1}, &clientpb.Command{Number: 2, Quiet: true}, &clientpb.Command{Number: 3, Quiet: true}
	send(ann, loud, quiet, failing)
	ann.Finish(loud, nil)
	ann.Finish(quiet, nil)
	ann.Finish(failing, clientpb.Failf(clientpb.Code_CODE_INVALID, "no"))
	p.Flush()
	ann.Expect("reply 1 ok", "reply 3 CODE_INVALID")
}

func TestARepeatedCommandNumberEndsTheSession(t *testing.T) {
	ann := testgateway.New(t).Join("ann", player)
	send(ann, &clientpb.Command{Number: 1}, &clientpb.Command{Number: 1})
	ann.Expect("goodbye REASON_REFUSED", "closed")
}

func TestAPlayerHearsNotFoundAfterAFixedDelayAndInTheOrderAsked(t *testing.T) {
	p := testgateway.New(t)
	ann := p.Join("ann", player)
	destroyed, hidden := &clientpb.Command{Number: 1, Id: 7}, &clientpb.Command{Number: 2, Id: 8}
	send(ann, destroyed, hidden)
	notFound := clientpb.Failf(clientpb.Code_CODE_NOT_FOUND, "no such entity")
	ann.Finish(hidden, notFound)
	p.Tick(2)
	ann.Finish(destroyed, notFound)
	p.Tick(2)
	ann.Expect()
	p.Tick(1)
	ann.Expect("reply 1 CODE_NOT_FOUND", "reply 2 CODE_NOT_FOUND")
}

func TestACommandToAParentWaitsForAnEarlierAttachToThatParent(t *testing.T) {
	const child, parent = 1, 2
	p := testgateway.New(t)
	admin := p.Join("admin", server)
	for _, command := range []*clientpb.Command{
		{Number: 1, Id: child, Op: &clientpb.Command_Attach{Attach: &clientpb.Attach{Parent: parent}}},
		{Number: 2, Id: parent, Op: &clientpb.Command_Teleport{Teleport: &clientpb.Teleport{}}},
	} {
		p.Uplink.Router.Remember(command.GetId(), testgateway.Group)
		send(admin, command)
		admin.Session.Send(admin.Wrap(command), p.Uplink.Now, admin.Session)
	}
	for _, want := range []uint64{child, parent} {
		sent := p.Commands()
		if len(sent) != 1 || sent[0].GetBody().GetId() != want {
			t.Fatalf("sent %v, want only the command to entity %d", sent, want)
		}
		p.Conclude(sent[0], &nodepb.Outcome{})
	}
	admin.Expect("reply 1 ok", "reply 2 ok")
}
