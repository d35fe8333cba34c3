package handover_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testgroup"
)

// stroller is a barrel at a border whose margin is 2 m. West already knows east, and the other way round.
type stroller struct {
	*testgroup.Story
	id uint64
	x  float64
}

func newStroller(t *testing.T) *stroller {
	s := &stroller{Story: testgroup.New(t, `stores (entity|removal)`), x: 17}
	caves, _ := s.World.Map("caves")
	caves.BorderMargin = 2
	s.id = s.Spawn(west, barrelAt(s.x))
	s.Do(west, s.Set(s.id, moveTo(23)))
	s.Do(east, s.Set(s.id, moveTo(s.x)))
	s.Wait(10 * time.Second)
	s.Skip()
	return s
}

// walk moves once in each twentieth of a second.
func (s *stroller) walk(speed float64, d time.Duration) {
	const step = 50 * time.Millisecond
	for range d / step {
		s.x += speed * step.Seconds()
		group := west
		if s.Entities(east) > 0 {
			group = east
		}
		s.Do(group, s.Set(s.id, moveTo(s.x)))
		s.Wait(step)
	}
}

func TestACheckpointTakesAlongAnEntityThatIsAboutToPassTheMargin(t *testing.T) {
	s := newStroller(t)
	s.walk(4, 950*time.Millisecond)
	s.Expect("")
	s.walk(4, 100*time.Millisecond)
	s.Expect("west stores removal of #1, letter to east")
	expectEntities(t, s.Story, 0, 1)

	// The barrel is in use in the east, which stores it with its own checkpoint.
	s.walk(4, 900*time.Millisecond)
	s.Expect("")
	s.walk(4, 100*time.Millisecond)
	s.Expect("east stores entity #1, number of the letter from west")
}

func TestAnEntityThatStopsOrDawdlesInTheMarginStays(t *testing.T) {
	for _, speed := range []float64{0, 0.1, -0.1} {
		s := newStroller(t)
		s.walk(10, 350*time.Millisecond)
		s.Wait(time.Second)
		s.walk(speed, 4*time.Second)
		expectEntities(t, s.Story, 1, 0)
	}
}

func TestAnEntityThatPacesWithinTheMarginChangesGroupOnce(t *testing.T) {
	s := newStroller(t)
	s.walk(3, 400*time.Millisecond)
	changes, was := 0, 0
	for turn := range 20 {
		for range 24 {
			s.walk(3*float64(1-turn%2*2), 50*time.Millisecond)
			if is := s.Entities(east); is != was {
				changes, was = changes+1, is
			}
		}
	}
	if changes != 1 {
		t.Errorf("it changed group %d times", changes)
	}
}

func TestATargetThatCrashesBeforeItsCheckpointGetsTheWalkerAgain(t *testing.T) {
	s := newStroller(t)
	s.walk(4, 1500*time.Millisecond)
	s.Crash(east)
	expectEntities(t, s.Story, 0, 0)
	s.Wait(600 * time.Millisecond)
	expectEntities(t, s.Story, 0, 1)
}

func TestNoReplyWaitsForTheCheckpointOfAWalkersTarget(t *testing.T) {
	s := testgroup.New(t, `done`)
	spawn := &clientpb.Command{Key: "once", Op: &clientpb.Command_Spawn{Spawn: barrelAt(19)}}
	s.Do(west, s.Command(spawn))
	barrel := s.Received[len(s.Received)-1].GetOutcomes().GetOutcomes()[0].GetSpawned()
	s.Do(west, s.Set(barrel, moveTo(21)))
	s.Skip()

	s.Do(west, s.Command(spawn))
	s.Expect("west -> gateway: command 3 done")
}
