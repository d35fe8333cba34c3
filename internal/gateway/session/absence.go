package session

import (
	"cmp"
	"slices"
	"time"
)

const absenceDelay = 250 * time.Millisecond

// absences delays the answers which say that an entity is not there.
//
// A player or spectator must not be able to tell a hidden entity from one that does not exist. Both are not_found,
// but a hidden entity's group says so sooner than the directory does of a destroyed one. So every such answer is
// given absenceDelay after its question, and in the order of the questions.
type absences struct {
	// askedAt is by the numbers of commands, and held is in their order.
	askedAt map[uint64]time.Time
	held    []heldAnswer
}

type heldAnswer struct {
	until time.Time
	// command is zero for a Hello.
	command uint64
	give    func()
}

// noteQuestion is for a command about an entity that may be hidden from the sender.
func (a *absences) noteQuestion(now time.Time, command uint64) {
	if a.askedAt == nil {
		a.askedAt = map[uint64]time.Time{}
	}
	a.askedAt[command] = now
}

// takeQuestion returns when a command came, or zero if that was not noted.
func (a *absences) takeQuestion(command uint64) time.Time {
	if len(a.askedAt) == 0 {
		return time.Time{}
	}
	askedAt := a.askedAt[command]
	delete(a.askedAt, command)
	return askedAt
}

func (a *absences) hold(askedAt time.Time, command uint64, give func()) {
	i, _ := slices.BinarySearchFunc(a.held, command, func(held heldAnswer, command uint64) int { return cmp.Compare(held.command, command) })
	a.held = slices.Insert(a.held, i, heldAnswer{askedAt.Add(absenceDelay), command, give})
}

func (a *absences) release(now time.Time) {
	for len(a.held) > 0 && !now.Before(a.held[0].until) {
		a.held[0].give()
		a.held = a.held[1:]
	}
}
