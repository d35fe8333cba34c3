package handover_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testgroup"
)

const (
	west, east = testgroup.West, testgroup.East
	// handoverLines is what the two cells tell each other and the directory, and store about it.
	handoverLines = `^(west -> east|east -> west)|stores (entity|removal)|is in|crashes|redirected`
)

func barrelAt(x float64) *clientpb.Spawn {
	return &clientpb.Spawn{Type: "Barrel", At: &clientpb.Point{X: x}}
}

func moveTo(x float64) *clientpb.Set { return &clientpb.Set{At: &clientpb.Point{X: x}} }

// begin gives the west cell a barrel, #1.
func begin(t *testing.T) (s *testgroup.Story, barrel uint64) {
	s = testgroup.New(t, handoverLines)
	barrel = s.Spawn(west, barrelAt(19))
	s.Skip()
	return s, barrel
}

func expectEntities(t *testing.T, s *testgroup.Story, inWest, inEast int) {
	t.Helper()
	if s.Entities(west) != inWest || s.Entities(east) != inEast {
		t.Errorf("west has %d entities and east %d, want %d and %d", s.Entities(west), s.Entities(east), inWest, inEast)
	}
}

func TestEachStepOfAHandOverIsStoredBeforeTheNext(t *testing.T) {
	s, barrel := begin(t)
	s.Do(west, s.Set(barrel, moveTo(21)))
	// East has no number for west's letters, so it first makes west prove by an append that it has not been replaced.
	s.Expect(`
		west stores removal of #1, letter to east
		west -> east: hand-over of #1
		east -> west: challenge
		west -> east: hand-over of #1`)
	expectEntities(t, s, 0, 1)

	// The barrel has only moved, so east stores it with its next checkpoint. Until then west keeps the letter.
	s.Wait(time.Second)
	s.Expect(`
		west -> east: hand-over of #1
		west -> east: hand-over of #1
		east stores entity #1, number of the letter from west
		east -> west: ack`)

	// The directory hears with the next checkpoint. Meanwhile the tombstone redirects commands.
	s.Do(west, s.Set(barrel, moveTo(22)))
	s.Wait(time.Second)
	s.Expect(`
		west -> gateway: command 3 redirected: moved east
		west -> directory: #1 is in east`)
	expectEntities(t, s, 0, 1)
}

func TestALostLetterIsSentAgain(t *testing.T) {
	s, barrel := begin(t)
	s.Lose("hand-over")
	s.Do(west, s.Set(barrel, moveTo(21)))
	s.Expect(`
		west stores removal of #1, letter to east
		west -> east: hand-over of #1 (LOST)`)
	expectEntities(t, s, 0, 0)

	s.Wait(300 * time.Millisecond)
	s.Expect(`
		west -> east: hand-over of #1
		east -> west: challenge
		west -> east: hand-over of #1`)
	expectEntities(t, s, 0, 1)
}

func TestARepeatIsAcknowledgedAndNotTakenAgain(t *testing.T) {
	s, barrel := begin(t)
	s.Lose("east -> west: ack")
	s.Do(west, s.Set(barrel, moveTo(21)))
	// Were the repeat taken, it would bring the barrel back to life.
	s.Do(east, s.Command(&clientpb.Command{Id: barrel, Op: &clientpb.Command_Destroy{Destroy: &clientpb.Destroy{}}}))
	s.Skip()

	// The number of the letter is stored, so a crash of the target changes nothing.
	s.Crash(east)
	s.Wait(1100 * time.Millisecond)
	s.Expect(`
		east crashes and restarts
		west -> east: hand-over of #1
		west -> east: hand-over of #1
		east -> west: ack`)

	s.Wait(2 * time.Second)
	s.Skip()
	s.Repeat("west -> east: hand-over of #1")
	s.Expect(`
		west -> east: hand-over of #1
		east -> west: ack`)
	expectEntities(t, s, 0, 0)
}

func TestASourceThatCrashesBeforeItsAppendKeepsTheEntity(t *testing.T) {
	s, barrel := begin(t)
	s.Lose("west stores removal")
	s.Do(west, s.Set(barrel, moveTo(21)))
	s.Wait(time.Second)
	// The lost append also held the directory's acknowledgement of the spawn, so that letter goes again.
	s.Expect(`
		west stores removal of #1, letter to east (LOST)
		west crashes and restarts
		west -> directory: #1 is in west`)
	expectEntities(t, s, 1, 0)
}

func TestASourceThatCrashesAfterItsAppendFinishesTheHandOver(t *testing.T) {
	s, barrel := begin(t)
	s.Lose("hand-over")
	s.Do(west, s.Set(barrel, moveTo(21)))
	s.Skip()

	// The new activation finds the letter in its journal, and makes a tombstone from the letter.
	s.Crash(west)
	s.Do(west, s.Set(barrel, moveTo(22)))
	s.Expect(`
		west crashes and restarts
		west -> east: hand-over of #1
		east -> west: challenge
		west -> east: hand-over of #1
		east stores entity #1, number of the letter from west
		east -> west: ack
		west -> gateway: command 3 redirected: moved east`)
	expectEntities(t, s, 0, 1)
}

func TestATargetThatCrashesBeforeItsAppendGetsTheEntityAgain(t *testing.T) {
	s, barrel := begin(t)
	s.Lose("east stores entity")
	s.Do(west, s.Set(barrel, moveTo(21)))
	s.Wait(2200 * time.Millisecond)
	s.Expect(`
		west stores removal of #1, letter to east
		west -> east: hand-over of #1
		east -> west: challenge
		west -> east: hand-over of #1
		west -> east: hand-over of #1
		west -> east: hand-over of #1
		east stores entity #1, number of the letter from west (LOST)
		east crashes and restarts
		west -> east: hand-over of #1
		east -> west: challenge
		west -> east: hand-over of #1
		west -> east: hand-over of #1
		west -> east: hand-over of #1
		east stores entity #1, number of the letter from west
		east -> west: ack`)
	expectEntities(t, s, 0, 1)
}

func TestAMarkTravelsWithItsEntity(t *testing.T) {
	s, barrel := begin(t)
	cross := s.Set(barrel, moveTo(21))
	s.Do(west, cross)
	s.Do(east, s.Set(barrel, moveTo(19)))
	s.Skip()

	// The barrel is back in the west, and a late copy of the first move must not send it east again.
	s.Do(west, cross)
	s.Expect("")
	expectEntities(t, s, 1, 0)
}

func attach(s *testgroup.Story, child, parent uint64) *nodepb.Command {
	return s.Command(&clientpb.Command{Id: child, Op: &clientpb.Command_Attach{Attach: &clientpb.Attach{Parent: parent}}})
}

func TestAttachedEntitiesCrossInOneLetter(t *testing.T) {
	s, barrel := begin(t)
	child := s.Spawn(west, barrelAt(10))
	s.Do(west, attach(s, child, barrel))
	s.Skip()

	s.Lose("hand-over")
	s.Do(west, s.Set(barrel, moveTo(21)))
	s.Expect(`
		west stores removal of #1, removal of #2, letter to east
		west -> east: hand-over of #1, hand-over of #2 (LOST)`)
	s.Wait(time.Second)
	expectEntities(t, s, 0, 2)
}

func TestAVisitorGoesHomeIfItsAttachNeverFollows(t *testing.T) {
	s, barrel := begin(t)
	command := attach(s, barrel, s.Spawn(east, barrelAt(21)))
	command.ParentGroup = east
	s.Do(west, command)
	s.Wait(time.Second)
	expectEntities(t, s, 0, 2)

	s.Wait(2 * time.Second)
	expectEntities(t, s, 1, 1)
}

func TestHeldCapacityIsKeptFromSpawnsUntilItLapses(t *testing.T) {
	s := testgroup.New(t, `-> gateway: command`)
	s.World.Limits.EntitiesPerGroup = 1
	s.Send(east, &nodepb.Envelope{Body: &nodepb.Envelope_Query{Query: &nodepb.Query{Kind: &nodepb.Query_Room{Room: &nodepb.Room{Id: 99, Count: 1}}}}})
	s.Spawn(east, barrelAt(21))
	s.Wait(6 * time.Second)
	s.Spawn(east, barrelAt(21))
	s.Expect(`
		east -> gateway: command 1 failed: too_large
		east -> gateway: command 2 done`)
}
