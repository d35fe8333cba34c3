package view

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	invalid     = clientpb.Code_CODE_INVALID
	notFound    = clientpb.Code_CODE_NOT_FOUND
	forbidden   = clientpb.Code_CODE_FORBIDDEN
	tooLarge    = clientpb.Code_CODE_TOO_LARGE
	rateLimited = clientpb.Code_CODE_RATE_LIMITED
	unavailable = clientpb.Code_CODE_UNAVAILABLE
	unknown     = clientpb.Code_CODE_UNKNOWN
)

// Handle takes a message from a client. Commands take their turns in the order in which they come.
// It keeps nothing of a command that is a move.
func (g *Gateway) Handle(now time.Time, s *Session, message *clientpb.ClientMessage) {
	g.setTime(now)
	switch {
	case s.ended:
		return
	case !s.welcomed || message.GetHello() != nil:
		g.dismiss(s, clientpb.Reason_REASON_REFUSED, "a client sends one hello, and nothing more until it is welcomed")
		return
	case message.GetAck() > s.framesSent:
		g.dismiss(s, clientpb.Reason_REASON_REFUSED, "the client acknowledged a frame that was never sent")
		return
	}
	s.hear(now, message)
	for _, command := range message.GetCommands() {
		if command.GetNumber() <= s.seen {
			g.dismiss(s, clientpb.Reason_REASON_REFUSED, "each command's number must be higher than the last")
		}
		if s.ended {
			return
		}
		s.seen = command.GetNumber()
		*s.inFlightOf(command)++
		s.noteQuestion(command)
		// What the client has applied to its own replica counts even if the command is refused.
		s.believe(command)
		failure := g.admit(s, command)
		if failure == nil {
			failure = g.dispatch(s, command)
		}
		if failure != nil {
			s.finish(command, &clientpb.Reply{Failure: failure})
		}
	}
}

func (s *Session) inFlightOf(command *clientpb.Command) *int {
	if command.GetQuiet() {
		return &s.quietInFlight
	}
	return &s.inFlight
}

// finish ends a command, once. A nil reply is plain success.
func (s *Session) finish(command *clientpb.Command, reply *clientpb.Reply) {
	*s.inFlightOf(command)--
	failure, askedAt := reply.GetFailure(), s.takeQuestion(command.GetNumber())
	if end := s.traced[command.GetNumber()]; end != nil {
		delete(s.traced, command.GetNumber())
		end(failure)
	}
	if failure != nil {
		s.gateway.stats.Refusals[failure.GetCode()]++
	}
	if s.ended {
		return
	}
	if command.GetSet().GetGrant() != 0 {
		s.answered(command.GetId(), command.GetNumber(), failure != nil)
	}
	if failure == nil && command.GetQuiet() {
		return
	}
	if reply == nil {
		reply = &clientpb.Reply{}
	}
	reply.Number = command.GetNumber()
	if failure.GetCode() == notFound && !askedAt.IsZero() {
		s.tellAbsence(askedAt, reply.GetNumber(), func() { s.reply(reply) })
		return
	}
	s.reply(reply)
}

func (s *Session) finishWith(command *clientpb.Command, failure *clientpb.Failure) {
	if failure == nil {
		s.finish(command, nil)
	} else {
		s.finish(command, &clientpb.Reply{Failure: failure})
	}
}

// Done implements route.Sink.
func (s *Session) Done(command *nodepb.Command, outcome *nodepb.Outcome) {
	s.finishWith(command.GetBody(), outcome.GetFailure())
}

// Moved implements route.MoveSink.
func (s *Session) Moved(id, number uint64) {
	s.quietInFlight--
	s.takeQuestion(number)
	s.answered(id, number, false)
}

// dispatch either returns a failure, or sees to it that the command is finished.
func (g *Gateway) dispatch(s *Session, command *clientpb.Command) *clientpb.Failure {
	if failure := command.CheckRole(s.Role); failure != nil {
		return failure
	}
	switch op := command.GetOp().(type) {
	case *clientpb.Command_Set:
		return g.set(s, command, op.Set)
	case *clientpb.Command_Input:
		return g.forward(s, command, g.sendBy(command), s)
	case *clientpb.Command_Call:
		return g.call(s, command, op.Call)
	case *clientpb.Command_Spawn:
		return g.spawn(s, command, op.Spawn)
	case *clientpb.Command_Own:
		if len(op.Own.GetOwner()) > g.World.Limits.NameBytes {
			return g.nameTooLong("owner")
		}
	case *clientpb.Command_Get:
		return g.get(s, command, op.Get)
	case *clientpb.Command_List:
		return g.list(s, command, op.List)
	case *clientpb.Command_Serve:
		return g.serve(s, command, op.Serve)
	case *clientpb.Command_Presence:
		g.watchPresence(s, command)
		return nil
	case *clientpb.Command_Answer:
		return g.answer(s, command, op.Answer)
	case *clientpb.Command_Drop:
		return g.drop(s, command, op.Drop)
	case *clientpb.Command_Kick:
		return g.kick(s, command, op.Kick)
	case *clientpb.Command_View:
		return g.view(s, command, op.View)
	case *clientpb.Command_Pin:
		return g.pin(s, command, op.Pin)
	case *clientpb.Command_Renew:
		return g.renew(s, command, op.Renew)
	case *clientpb.Command_Ping:
		s.finish(command, &clientpb.Reply{Time: g.worldTime().UnixMicro()})
		return nil
	}
	if !command.Has(clientpb.ToEntity) {
		return clientpb.Failf(invalid, "the command has no op that this gateway knows")
	}
	return g.forward(s, command, g.now, s)
}

// wrap says who sends a command. Groups check everything that depends on the entity.
func (g *Gateway) wrap(s *Session, command *clientpb.Command) *nodepb.Command {
	wrapped := &nodepb.Command{Body: command, User: s.User, Role: s.Role, Maps: s.Maps}
	g.sample(s, wrapped)
	return wrapped
}

// sample reports whether a trace follows the command.
func (g *Gateway) sample(s *Session, command *nodepb.Command) bool {
	number := command.GetBody().GetNumber()
	if g.Trace == nil || number == 0 {
		return false
	}
	end := g.Trace(command)
	if end == nil {
		return false
	}
	if s.traced == nil {
		s.traced = map[uint64]func(*clientpb.Failure){}
	}
	s.traced[number] = end
	return true
}

func (g *Gateway) forward(s *Session, command *clientpb.Command, sendBy time.Time, sink route.Sink) *clientpb.Failure {
	if command.GetId() == 0 {
		return noID()
	}
	g.send(s, g.wrap(s, command), sendBy, sink)
	return nil
}

func noID() *clientpb.Failure {
	return clientpb.Failf(invalid, "the command needs the id of an entity")
}

func (g *Gateway) tickLength() time.Duration { return time.Second / time.Duration(g.World.TickRate) }

// mapFor checks that a map exists and that the session's token allows it.
func (g *Gateway) mapFor(s *Session, name string) (*world.Map, *clientpb.Failure) {
	rules, err := g.World.Map(name)
	if err != nil {
		return nil, clientpb.Invalid(err)
	}
	if !world.MapAllowed(s.Maps, name) {
		return nil, clientpb.Failf(forbidden, "the token does not allow the map %s", name)
	}
	return rules, nil
}

// ask puts a query for a command, and finishes the command if that fails.
func (g *Gateway) ask(s *Session, command *clientpb.Command, to space.Key, query *nodepb.Query, then func(*nodepb.QueryResult)) {
	g.router.Ask(g.now, to, query, func(finding *nodepb.QueryResult) {
		if failure := finding.GetFailure(); failure != nil {
			s.finishWith(command, failure)
		} else {
			then(finding)
		}
	})
}

func openQuery() *nodepb.Query { return &nodepb.Query{Kind: &nodepb.Query_Open{Open: true}} }

func (g *Gateway) drop(s *Session, command *clientpb.Command, drop *clientpb.Drop) *clientpb.Failure {
	rules, failure := g.mapFor(s, drop.GetMap())
	if failure != nil {
		return failure
	}
	if !rules.Instanced {
		return clientpb.Failf(invalid, "%s is not an instance, so it cannot be dropped", drop.GetMap())
	}
	query := &nodepb.Query{Kind: &nodepb.Query_Drop{Drop: true}, User: s.User, Key: command.GetKey()}
	g.ask(s, command, space.MapKey(drop.GetMap()), query, func(*nodepb.QueryResult) { s.finish(command, nil) })
	return nil
}

func (g *Gateway) renew(s *Session, command *clientpb.Command, renew *clientpb.Renew) *clientpb.Failure {
	identity, err := g.Verify(renew.GetToken())
	if err != nil {
		return clientpb.Failf(forbidden, "%v", err)
	}
	if identity.User != s.User || identity.Role != s.Role {
		return clientpb.Failf(forbidden, "the token is for another user or role; connect anew to use it")
	}
	s.Identity = identity
	g.endForbiddenViews(s)
	s.finish(command, nil)
	return nil
}
