package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// absenceDelay is how long after its question a player or spectator hears that an entity is not there.
// A hidden entity's group says so sooner than the directory does of a destroyed one, and the
// difference would give the hidden one away.
const absenceDelay = 250 * time.Millisecond

// heldAnswer waits for the first round of chores after its time.
type heldAnswer struct {
	until time.Time
	// number is that of the command, or zero for a Hello.
	number uint64
	give   func()
}

// noteQuestion remembers when a command came, if it is about an entity that may be hidden from its sender.
func (s *Session) noteQuestion(command *clientpb.Command) {
	if s.isServer() || command.GetId() == 0 || s.possession(command.GetId()) != nil {
		return
	}
	if s.askedAt == nil {
		s.askedAt = map[uint64]time.Time{}
	}
	s.askedAt[command.GetNumber()] = s.gateway.now
}

// takeQuestion returns when a command came, or zero if that was not noted.
func (s *Session) takeQuestion(number uint64) time.Time {
	if len(s.askedAt) == 0 {
		return time.Time{}
	}
	askedAt := s.askedAt[number]
	delete(s.askedAt, number)
	return askedAt
}

// tellAbsence keeps the answers in the order of their questions, whatever order they were found in.
func (s *Session) tellAbsence(askedAt time.Time, number uint64, give func()) {
	i, _ := slices.BinarySearchFunc(s.held, number, func(held heldAnswer, number uint64) int { return cmp.Compare(held.number, number) })
	s.held = slices.Insert(s.held, i, heldAnswer{askedAt.Add(absenceDelay), number, give})
}

func (s *Session) reply(reply *clientpb.Reply) {
	out := s.outgoing()
	out.Replies = append(out.Replies, reply)
}

func (g *Gateway) releaseAnswers(s *Session) {
	for len(s.held) > 0 && !s.ended && !g.now.Before(s.held[0].until) {
		s.held[0].give()
		s.held = s.held[1:]
	}
}
