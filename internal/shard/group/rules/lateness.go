package rules

import (
	"time"

	"github.com/ambit-net/ambit/internal/shard/group/entity"
)

// A tick's rules run a little after the tick began, and a timer fires only in the first tick after it was due. If a
// new timer counted from the present, it would inherit that lateness, and one that sets itself again would lose up to
// a tick each time. So a timer counts from when the rule that sets it was due.

// maxLateness is how late a timer may fire, beyond one tick, and still keep its rhythm. That covers a hand-over. A timer
// that is any later has been waiting for its group to run, and that time is not made up for.
const maxLateness = 250 * time.Millisecond

// dueTimes says when the running rule was due.
type dueTimes struct {
	// tick is the start of the tick, and zero for a rule that a command has set off.
	tick time.Time
	// timer is when the timer that is firing was due, and timerOf is its entity.
	timer   time.Time
	timerOf *entity.Entity
}

// lateness returns how much of an entity's new timer has passed already.
func (s scope) lateness(e *entity.Entity) time.Duration {
	switch due := s.due; {
	case due.timerOf == e && s.k.Now.Sub(due.timer) <= s.TickLength()+maxLateness:
		return s.k.Now.Sub(due.timer)
	case due.tick.IsZero():
		return 0
	default:
		return s.k.Now.Sub(due.tick)
	}
}
