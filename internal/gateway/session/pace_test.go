package session_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world"
)

// mover makes a move in each tick, by a clock that is hours off the gateway's.
type mover struct {
	session.Pacer
	world *world.World
	now   time.Time
}

func newMover(rate int, phase time.Duration) *mover {
	return &mover{world: &world.World{TickRate: rate}, now: time.Unix(1_900_000_000, int64(phase))}
}

// move returns the tick that will publish the move, and how many ticks later that is than it could be.
func (m *mover) move(transit time.Duration) (tick, held int64) {
	m.now = m.now.Add(time.Second / time.Duration(m.world.TickRate))
	arrives := m.now.Add(transit)
	next := m.world.TickAt(arrives) + 1
	tick = max(next, m.TickFor(m.world, arrives, clientpb.DateOf(m.now.Add(-7*time.Hour))))
	return tick, tick - next
}

func TestMovesThatWereMadeATickApartArePublishedATickApart(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, rate := range []int{20, 30, 60} {
		moves, uneven := 0, 0
		for range 100 {
			m, jitter := newMover(rate, time.Duration(random.Int64N(1e9))), time.Duration(1+random.IntN(40))*time.Millisecond
			var last int64
			for i := range 40 * rate {
				tick, _ := m.move(time.Duration(random.Int64N(int64(jitter))))
				if i > rate {
					moves++
					if tick != last+1 {
						uneven++
					}
				}
				last = tick
			}
		}
		if uneven*2000 > moves {
			t.Errorf("at %d Hz, %d of %d moves were not in the tick after the last", rate, uneven, moves)
		}
	}
}

func TestMovesWaitOnlyWhileTheLinkHasJitter(t *testing.T) {
	m, random := newMover(30, 10*time.Millisecond), rand.New(rand.NewPCG(1, 2))
	heldOver := func(moves int, jitter time.Duration) (sum int64) {
		for range moves {
			_, held := m.move(time.Duration(random.Int64N(int64(jitter) + 1)))
			sum += held
		}
		return sum
	}
	calm, rough := heldOver(300, 0), heldOver(300, 50*time.Millisecond)
	heldOver(600, 0)
	if calmAgain := heldOver(300, 0); calm != 0 || rough == 0 || calmAgain != 0 {
		t.Errorf("moves were held for %d ticks in all with no jitter, %d with jitter, and %d after that", calm, rough, calmAgain)
	}
}

func TestNoDateMakesAMoveWaitForLong(t *testing.T) {
	m, random := newMover(30, 0), rand.New(rand.NewPCG(1, 2))
	var date uint32
	for range 100_000 {
		m.now = m.now.Add(time.Duration(random.Int64N(int64(40 * time.Millisecond))))
		if date += uint32(random.IntN(200)); random.IntN(50) == 0 {
			date = random.Uint32()
		}
		if wait := m.world.TickStart(m.TickFor(m.world, m.now, date)).Sub(m.now); wait > 127*time.Millisecond {
			t.Fatalf("a move waits for %v", wait)
		}
	}
}
