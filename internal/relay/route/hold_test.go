package route

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func (s *sender) hold(number uint64, wait time.Duration) {
	body := &clientpb.Command{Number: number, Id: ship, Quiet: true, Op: &clientpb.Command_Set{Set: &clientpb.Set{At: &clientpb.Point{}}}}
	s.HoldMove(s.now, &nodepb.Command{Body: body}, s.now.Add(wait), s)
}

func TestHeldMovesLeaveEachAtItsTimeUnlessALaterCommandMustGo(t *testing.T) {
	const ms = time.Millisecond
	s := newSender(t)
	s.Remember(ship, "a")
	s.move(1, s.now.Add(10*ms))
	s.hold(2, 40*ms)
	s.hold(3, 70*ms)
	s.hold(4, 100*ms)
	s.expectSent(10*ms, "a: move 1 after 0")
	s.expectSent(29 * ms)
	s.expectSent(ms, "a: move 2 after 1")
	s.move(5, s.now)
	s.expectSent(0, "a: move 3 after 2", "a: move 4 after 3", "a: move 5 after 4")
	s.expectSent(100 * ms)
}

// A client that moves in every frame has many moves held at any time, and the newest is never due.
func TestAMoveThatIsDueIsNotSupersededByOneThatIsHeld(t *testing.T) {
	const ms = time.Millisecond
	s := newSender(t)
	s.Supersedes = func(_, _ *nodepb.Command) bool { return true }
	s.Remember(ship, "a")
	for i := range uint64(12) {
		s.hold(i+1, time.Duration(i/4+1)*50*ms)
	}
	s.expectSent(50*ms, "a: 4 after 0, attempt 1")
	s.expectSent(50*ms, "a: 8 after 4, attempt 1")
	s.expectSent(50*ms, "a: 12 after 8, attempt 1")
}
