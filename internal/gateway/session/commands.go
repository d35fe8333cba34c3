package session

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// Receive takes a message from the client, and hands dispatch each command that is within the session's quota.
// Dispatch either returns a failure, or sees to it that the command is finished, at once or later.
func (s *Session) Receive(message *clientpb.ClientMessage, dispatch func(*Session, *clientpb.Command) *clientpb.Failure) {
	now := s.registry.Uplink.Now
	if !s.Active() || message.GetHello() != nil {
		s.Dismiss(clientpb.Reason_REASON_REFUSED, "a client sends one hello, and nothing more until it is welcomed")
		return
	}
	if err := s.link.Hear(now, message); err != nil {
		s.Dismiss(clientpb.Reason_REASON_REFUSED, err.Error())
		return
	}
	if ticket := message.GetCopying(); ticket != nil && s.transfer != nil {
		s.transfer.copying = ticket
	}
	for _, command := range message.GetCommands() {
		s.receiveCommand(command, dispatch)
	}
}

func (s *Session) receiveCommand(command *clientpb.Command, dispatch func(*Session, *clientpb.Command) *clientpb.Failure) {
	now := s.registry.Uplink.Now
	if s.ended || s.carriedOut != 0 && command.GetNumber() <= s.carriedOut || s.transfer != nil && s.hold(command, dispatch) {
		return
	}
	if command.GetNumber() <= s.Viewer.LastCommand {
		s.Dismiss(clientpb.Reason_REASON_REFUSED, "each command's number must be higher than the last")
	}
	if s.ended {
		return
	}
	if id := command.GetId(); id != 0 && !s.IsServer() && !s.Viewer.HoldsAsOwner(id) {
		s.absences.noteQuestion(now, command.GetNumber())
	}
	command.DropUnknown()
	unreadable := s.toJSON(command)
	s.Viewer.NoteCommand(command)
	if unreadable != nil {
		s.begin(command, func(*Session, *clientpb.Command) *clientpb.Failure { return unreadable })
	} else {
		s.begin(command, dispatch)
	}
}

func (s *Session) begin(command *clientpb.Command, dispatch func(*Session, *clientpb.Command) *clientpb.Failure) {
	failure := s.Quota.BeginCommand(s.registry.Uplink.Now, command)
	if failure == nil {
		failure = dispatch(s, command)
	}
	if failure != nil {
		s.Finish(command, failure)
	}
}

// Finish ends a command, with plain success if the failure is nil. Each command is finished once.
func (s *Session) Finish(command *clientpb.Command, failure *clientpb.Failure) {
	if failure == nil {
		s.FinishWith(command, nil)
	} else {
		s.FinishWith(command, &clientpb.Reply{Failure: failure})
	}
}

// FinishWith is Finish for a reply that may hold more.
func (s *Session) FinishWith(command *clientpb.Command, reply *clientpb.Reply) {
	s.convertResult(command.GetNumber(), reply)
	number, failure := command.GetNumber(), reply.GetFailure()
	s.Quota.EndCommand(command.GetQuiet(), command.Weight())
	askedAt := s.absences.takeQuestion(number)
	if end := s.traced[number]; end != nil {
		delete(s.traced, number)
		end(failure)
	}
	if failure != nil {
		s.registry.Refusals[failure.GetCode()]++
	}
	if s.ended {
		return
	}
	if command.GetSet().GetGrant() != 0 {
		s.Viewer.NoteOutcome(command.GetId(), number, failure != nil)
	}
	if failure == nil && command.GetQuiet() {
		return
	}
	if reply == nil {
		reply = &clientpb.Reply{}
	}
	reply.Number = number
	if failure.GetCode() == clientpb.Code_CODE_NOT_FOUND && !askedAt.IsZero() {
		s.absences.hold(askedAt, number, func() { s.reply(reply) })
	} else {
		s.reply(reply)
	}
}

func (s *Session) reply(reply *clientpb.Reply) {
	if s.answerRequest != nil {
		s.answerRequest(reply)
		return
	}
	out := s.outgoing()
	out.Replies = append(out.Replies, reply)
}

// Done implements route.Sink.
func (s *Session) Done(command *nodepb.Command, outcome *nodepb.Outcome) {
	s.Finish(command.GetBody(), outcome.GetFailure())
}

// MoveDone implements route.MoveSink.
func (s *Session) MoveDone(id, number uint64) {
	s.Quota.EndCommand(true, 1)
	s.absences.takeQuestion(number)
	s.Viewer.NoteOutcome(id, number, false)
}

// Wrap says who sends a command. Groups check everything that depends on the entity.
func (s *Session) Wrap(command *clientpb.Command) *nodepb.Command {
	wrapped := &nodepb.Command{Body: command, User: s.User, Role: s.Role, Maps: s.Maps}
	s.startTrace(wrapped)
	return wrapped
}

// startTrace reports whether the command was sampled for a trace.
func (s *Session) startTrace(command *nodepb.Command) bool {
	number := command.GetBody().GetNumber()
	if s.registry.Trace == nil || number == 0 {
		return false
	}
	end := s.registry.Trace(command)
	if end == nil {
		return false
	}
	if s.traced == nil {
		s.traced = map[uint64]func(*clientpb.Failure){}
	}
	s.traced[number] = end
	return true
}
