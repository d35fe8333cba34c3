package feed_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testgroup"
)

const west = testgroup.West

// begin gives the west cell a sailor, #1, and a follower that has had its snapshot.
func begin(t *testing.T) (s *testgroup.Story, sailor uint64) {
	s = testgroup.New(t, `west -> gateway: (tick|snapshot|position)|crashes`)
	sailor = s.Spawn(west, &clientpb.Spawn{Type: "Sailor", At: &clientpb.Point{X: 5}})
	s.Skip()
	s.Follow(west, &nodepb.Follow{})
	s.Expect(`west -> gateway: snapshot 2, #1`)
	return s, sailor
}

// firstEpoch is the sequence of a new group's claim.
const firstEpoch = 1

func move(s *testgroup.Story, id uint64, x float64) {
	s.Do(west, s.Set(id, &clientpb.Set{At: &clientpb.Point{X: x}}))
}

func TestATicksChangesMakeOneDeltaAndAStillGroupMakesNone(t *testing.T) {
	s, sailor := begin(t)
	move(s, sailor, 6)
	move(s, sailor, 7)
	s.Wait(time.Second)
	s.Expect(`west -> gateway: tick 3, #1 packed`)
}

func TestThePositionOfAFeedCoversEveryChangeBeforeTheQuestion(t *testing.T) {
	s, sailor := begin(t)
	move(s, sailor, 6)
	s.Follow(west, &nodepb.Follow{Epoch: firstEpoch})
	s.Expect("")
	s.Wait(time.Second)
	s.Expect(`
		west -> gateway: tick 3, #1 packed
		west -> gateway: position 3`)
}

func TestAFeedThatLapsedShowsAGap(t *testing.T) {
	s, sailor := begin(t)
	s.Wait(6 * time.Second)
	move(s, sailor, 6)
	s.Wait(time.Second)
	s.Expect("")
	s.Follow(west, &nodepb.Follow{Epoch: firstEpoch})
	s.Expect(`west -> gateway: snapshot 4, #1`)
}

func TestAFollowerOfAnEarlierActivationGetsASnapshot(t *testing.T) {
	s, _ := begin(t)
	s.Crash(west)
	s.Follow(west, &nodepb.Follow{Epoch: firstEpoch})
	s.Expect(`
		west crashes and restarts
		west -> gateway: position 0
		west -> gateway: snapshot 2, #1`)
}

func TestASnapshotMakesUpForTheEventsOfALostDelta(t *testing.T) {
	s, sailor := begin(t)
	s.Lose("tick")
	s.Do(west, s.Command(&clientpb.Command{Id: sailor, Op: &clientpb.Command_Call{Call: &clientpb.Call{Method: "Flare"}}}))
	s.Wait(3 * time.Second)
	s.Follow(west, &nodepb.Follow{Epoch: firstEpoch, NeedsSnapshot: true})
	s.Expect(`
		west -> gateway: tick 3, event Flare (LOST)
		west -> gateway: snapshot 3, #1, event Flare`)
}

func TestALeavingEntityIsGoneOnlyOnceItsTargetHasIt(t *testing.T) {
	s, sailor := begin(t)
	s.Lose("hand-over")
	move(s, sailor, 21)
	s.Wait(100 * time.Millisecond)
	s.Follow(west, &nodepb.Follow{})
	s.Wait(time.Second)
	s.Expect(`
		west -> gateway: tick 3, #1 bound for east
		west -> gateway: snapshot 3, #1 bound for east`)
	// The target has had the entity since the letter's repeat, and now stores it.
	s.Wait(200 * time.Millisecond)
	s.Expect(`
		west -> gateway: tick 4, #1 gone`)
}

func TestThePagesOfASnapshotHoldEachEntityOnce(t *testing.T) {
	s := testgroup.New(t, `^$`)
	long := []*clientpb.Write{{Field: "mark", Value: &clientpb.Write_Json{Json: `"` + strings.Repeat("x", 20_000) + `"`}}}
	var spawned, paged []uint64
	for range 20 {
		spawned = append(spawned, s.Spawn(west, &clientpb.Spawn{Type: "Barrel", At: &clientpb.Point{}, Fields: long}))
	}
	pages := 0
	for from := uint64(0); pages == 0 || from != 0; pages++ {
		s.Follow(west, &nodepb.Follow{Epoch: firstEpoch, FromId: from})
		page := s.Received[len(s.Received)-1].GetDelta()
		for _, e := range page.GetEntities() {
			paged = append(paged, e.GetId())
		}
		from = page.GetNextId()
	}
	if pages != 3 || !slices.Equal(paged, spawned) {
		t.Errorf("%d pages hold %v, want 3 that hold %v", pages, paged, spawned)
	}
}

// The target may have taken such an entity long ago, and destroyed it, with only the acknowledgement lost.
func TestASnapshotDoesNotVouchForAnEntityInAnOverdueOrRestoredLetter(t *testing.T) {
	for name, then := range map[string]func(*testgroup.Story){
		"overdue":  func(s *testgroup.Story) { s.Wait(3 * time.Second) },
		"restored": func(s *testgroup.Story) { s.Crash(west) },
	} {
		s, sailor := begin(t)
		for range 50 {
			s.Lose("hand-over")
		}
		move(s, sailor, 21)
		s.Wait(100 * time.Millisecond)
		then(s)
		s.Follow(west, &nodepb.Follow{})
		page := s.Received[len(s.Received)-1].GetDelta()
		if len(page.GetEntities()) != 0 || len(page.GetDeparted()) != 1 || len(page.GetGone()) != 0 {
			t.Errorf("%s: the snapshot is %v", name, page)
		}
	}
}
