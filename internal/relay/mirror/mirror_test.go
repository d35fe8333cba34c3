package mirror

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

func TestAReplacedActivationCannotSetOffAStormOfSnapshots(t *testing.T) {
	m, now := New(testworld.Load(), nil, slog.New(slog.DiscardHandler)), time.Unix(1000, 0)
	m.SetTime(now)
	m.Watch("coast")
	probe := m.Send[0].GetFollow().GetProbe()
	m.Send = nil

	m.Receive("coast:map", &nodepb.Delta{Kind: nodepb.DeltaKind_DELTA_KIND_TICK, Epoch: 9, Seq: 3})
	for range 10 {
		m.Receive("coast:map", &nodepb.Delta{Kind: nodepb.DeltaKind_DELTA_KIND_SNAPSHOT, Epoch: 5, Seq: 2, Probe: probe})
	}
	m.SetTime(now.Add(firstRetry))
	m.Advance()
	if len(m.Send) != 1 || !m.Send[0].GetFollow().GetFenceCheck() {
		t.Fatalf("the mirror sent %v, not one question that asks for proof", m.Send)
	}
}

func TestAnOlderSnapshotWithTheSameNumberTakesNothingBack(t *testing.T) {
	m := New(testworld.Load(), nil, slog.New(slog.DiscardHandler))
	m.SetTime(time.Unix(1000, 0))
	on, probe := m.Watch("coast"), m.Send[0].GetFollow().GetProbe()
	snapshot := func(number uint64, occupied ...string) *nodepb.Delta {
		return &nodepb.Delta{Kind: nodepb.DeltaKind_DELTA_KIND_SNAPSHOT, Epoch: 5, Seq: 2, Probe: probe, PageNumber: number, Occupied: occupied}
	}
	m.Receive("coast:map", snapshot(2, "coast:1,1,0"))
	m.Receive("coast:map", &nodepb.Delta{Kind: nodepb.DeltaKind_DELTA_KIND_TICK, Epoch: 5, Seq: 4})
	m.Receive("coast:map", snapshot(1))
	if len(on.occupied) != 1 {
		t.Error("the older snapshot was applied")
	}
	m.Receive("coast:map", snapshot(3))
	if len(on.occupied) != 0 {
		t.Error("a newer snapshot was not applied")
	}
}

const (
	coast  = "coast:map"
	west   = "coast:0,0,0"
	east   = "coast:1,0,0"
	barrel = 7
)

// story is a mirror with a manual clock, which follows a map with two cells. Each test plays the groups.
type story struct {
	*Mirror
	t  *testing.T
	on *Map
	// heard is what the listener has been told.
	heard []string
}

func (s *story) Added(*Entity)                                     { s.heard = append(s.heard, "added") }
func (s *story) Removed(*Entity)                                   { s.heard = append(s.heard, "removed") }
func (s *story) Moved(e *Entity)                                   { s.heard = append(s.heard, fmt.Sprint("moved to ", e.At[0])) }
func (s *story) FieldChanged(*Entity, *schema.Field, schema.Value) {}
func (s *story) VisibilityChanged(*Entity, bool)                   {}
func (s *story) EventOccurred(*Entity, *nodepb.Event)              {}

var bothCells = space.Cell{}.Around(1)

// newStory begins with all groups live at epoch 1 and seq 0, and a barrel in the west.
func newStory(t *testing.T) *story {
	s := &story{t: t}
	s.Mirror = New(testworld.Load(), s, slog.New(slog.DiscardHandler))
	s.SetTime(time.Unix(1000, 0))
	s.on = s.Watch("coast")
	s.on.Want(bothCells, 1)
	s.page(coast, &nodepb.Delta{Occupied: []string{west, east}})
	s.page(west, &nodepb.Delta{Entities: wholeBarrel(barrel, 0, 0)})
	s.page(east, &nodepb.Delta{})
	s.Send, s.heard = nil, nil
	return s
}

func wholeBarrel(id, generation uint64, x int64) []*nodepb.Entity {
	return []*nodepb.Entity{{Id: id, Whole: true, X: x, Header: &nodepb.Header{Type: "Barrel", Generation: generation}}}
}

func barrelMovesTo(x int64) []int64 { return []int64{barrel, x, 0, 0, 0} }

func (s *story) say(from string, kind nodepb.DeltaKind, delta *nodepb.Delta) {
	delta.Kind, delta.Probe = kind, s.probe
	delta.Epoch = max(delta.Epoch, 1)
	s.Receive(from, delta)
}

func (s *story) tick(from string, delta *nodepb.Delta) {
	s.say(from, nodepb.DeltaKind_DELTA_KIND_TICK, delta)
}

func (s *story) page(from string, delta *nodepb.Delta) {
	s.say(from, nodepb.DeltaKind_DELTA_KIND_SNAPSHOT, delta)
}

// allAnswer has every group say that its feed stands where the mirror is.
func (s *story) allAnswer() {
	for _, g := range s.followed {
		s.say(g.name, nodepb.DeltaKind_DELTA_KIND_POSITION, &nodepb.Delta{Epoch: g.epoch, Seq: g.seq})
	}
}

// wait lets time pass, and returns the last request that the mirror then sends.
func (s *story) wait(d time.Duration) *nodepb.Follow {
	s.Send = []*nodepb.Envelope{nil}
	s.SetTime(s.now.Add(d))
	s.Advance()
	return s.Send[len(s.Send)-1].GetFollow()
}

func (s *story) expect(state feedState, heard ...string) {
	s.t.Helper()
	if got := s.groups[west].state; got != state || !slices.Equal(s.heard, heard) {
		s.t.Fatalf("the west is in state %d and the listener heard %q, want %d and %q", got, s.heard, state, heard)
	}
	s.heard = nil
}

func TestAGapIsMendedByASnapshotAndTheDeltasThatCameMeanwhile(t *testing.T) {
	s := newStory(t)
	s.tick(west, &nodepb.Delta{Seq: 1, Moves: barrelMovesTo(1)})
	s.tick(west, &nodepb.Delta{Seq: 1, Moves: barrelMovesTo(-1)})
	s.expect(live, "moved to 1")

	s.tick(west, &nodepb.Delta{Seq: 4, Moves: barrelMovesTo(4)})
	s.tick(west, &nodepb.Delta{Seq: 3, Moves: barrelMovesTo(3)})
	s.expect(awaitingSnapshot)
	if len(s.Send) != 1 || !s.Send[0].GetFollow().GetNeedsSnapshot() {
		t.Fatalf("the mirror sent %v, not one request for a snapshot", s.Send)
	}

	s.page(west, &nodepb.Delta{Seq: 2, Entities: wholeBarrel(barrel, 0, 2)})
	s.expect(live, "moved to 2", "moved to 3", "moved to 4")
}

func TestADeltaThatIsCutShortStopsTheFeedUntilASnapshot(t *testing.T) {
	s := newStory(t)
	probe := s.on.Confirm(false, bothCells)
	s.tick(west, &nodepb.Delta{Seq: 1, Moves: barrelMovesTo(1)[:4]})
	s.tick(west, &nodepb.Delta{Seq: 2, Moves: barrelMovesTo(2)})
	s.allAnswer()
	s.expect(awaitingSnapshot)
	if s.on.Current(bothCells, probe) {
		t.Error("the mirror counts as current, though it lacks a move")
	}
	s.page(west, &nodepb.Delta{Seq: 1, Entities: wholeBarrel(barrel, 0, 1)})
	s.expect(live, "moved to 1", "moved to 2")
}

func TestAGapWhilePagesLoadStartsTheSnapshotAgain(t *testing.T) {
	s := newStory(t)
	s.page(west, &nodepb.Delta{Seq: 5, Entities: wholeBarrel(3, 0, 0), NextId: barrel})
	s.tick(west, &nodepb.Delta{Seq: 7})
	s.page(west, &nodepb.Delta{Seq: 5, FromId: barrel, Entities: wholeBarrel(barrel, 0, 75)})
	s.expect(awaitingSnapshot, "added")
}

func TestAProbeFindsALostLastDelta(t *testing.T) {
	s := newStory(t)
	probe := s.on.Confirm(false, bothCells)
	s.say(west, nodepb.DeltaKind_DELTA_KIND_POSITION, &nodepb.Delta{Seq: 1})
	s.allAnswer()
	s.expect(awaitingSnapshot)
	if s.on.Current(bothCells, probe) {
		t.Error("the mirror counts as current, though a delta is missing")
	}
	s.page(west, &nodepb.Delta{Seq: 1, Entities: wholeBarrel(barrel, 0, 1)})
	s.expect(live, "moved to 1")
	if !s.on.Current(bothCells, probe) {
		t.Error("the snapshot did not make the mirror current")
	}
}

func TestAfterAFailOverOnlyTheNewActivationIsBelieved(t *testing.T) {
	s := newStory(t)
	s.tick(west, &nodepb.Delta{Epoch: 2, Seq: 1, Moves: barrelMovesTo(21)})
	s.tick(west, &nodepb.Delta{Epoch: 1, Seq: 1, Moves: barrelMovesTo(11)})
	s.expect(awaitingSnapshot)
	s.page(west, &nodepb.Delta{Epoch: 1, Seq: 1, Entities: wholeBarrel(barrel, 0, 11)})
	s.expect(staleEpochSeen)
	s.page(west, &nodepb.Delta{Epoch: 2, Entities: wholeBarrel(barrel, 0, 20)})
	s.expect(live, "moved to 20", "moved to 21")
}

func TestWhileASnapshotLoadsTheFeedIsFollowedForThePagesThatHaveCome(t *testing.T) {
	s := newStory(t)
	s.page(west, &nodepb.Delta{Seq: 5, Entities: wholeBarrel(3, 0, 0), NextId: barrel})
	s.expect(loadingPages, "added")
	s.tick(west, &nodepb.Delta{Seq: 6, Moves: append(barrelMovesTo(76), 3, 36, 0, 0, 0)})
	s.expect(loadingPages, "moved to 36")

	// This page was made before that tick, so it would lose the barrel's move.
	s.page(west, &nodepb.Delta{Seq: 5, FromId: barrel, Entities: wholeBarrel(barrel, 0, 75)})
	s.expect(loadingPages)
	s.page(west, &nodepb.Delta{Seq: 6, FromId: barrel, Entities: wholeBarrel(barrel, 0, 76)})
	s.expect(live, "moved to 76")
}

func TestAHandOverIsOneMoveWhicheverGroupIsHeardFirst(t *testing.T) {
	leave := func(s *story) { s.tick(west, &nodepb.Delta{Seq: 1, Gone: []*nodepb.Gone{{Id: barrel, MovedTo: east}}}) }
	arrive := func(s *story) { s.tick(east, &nodepb.Delta{Seq: 1, Entities: wholeBarrel(barrel, 1, 9)}) }
	for _, steps := range [][]func(*story){{leave, arrive}, {arrive, leave}} {
		s := newStory(t)
		for _, step := range steps {
			step(s)
		}
		s.wait(orphanLifetime)
		s.expect(live, "moved to 9")
		if home := s.Entity(barrel).Home.Name; home != east {
			t.Errorf("the barrel is in %s", home)
		}
	}
}

func TestAnOrphanIsRemovedOnlyOnceEveryGroupHasPassedAFenceCheck(t *testing.T) {
	s := newStory(t)
	s.tick(west, &nodepb.Delta{Seq: 1, Gone: []*nodepb.Gone{{Id: barrel, MovedTo: east}}})
	if request := s.wait(pollEvery); request == nil || request.GetFenceCheck() {
		t.Fatalf("the first request is %v, not a plain one", request)
	}
	s.allAnswer()
	if request := s.wait(sweepEvery); !request.GetFenceCheck() {
		t.Fatalf("the second request is %v, with no fence check", request)
	}
	s.wait(sweepEvery)
	s.expect(live)
	s.allAnswer()
	s.wait(sweepEvery)
	s.expect(live, "removed")
}

func TestALateDeltaDoesNotBringBackADestroyedEntity(t *testing.T) {
	s := newStory(t)
	s.tick(east, &nodepb.Delta{Seq: 1, Gone: []*nodepb.Gone{{Id: barrel, Generation: 1}}})
	s.tick(west, &nodepb.Delta{Seq: 1, Entities: wholeBarrel(barrel, 0, 5)})
	s.expect(live, "removed")
}

func TestATombstoneLastsFromWhenItWasLastRaised(t *testing.T) {
	stones, start := tombstones{floors: map[uint64]uint64{}}, time.Unix(1000, 0)
	stones.raise(start, barrel, 1)
	stones.raise(start.Add(2*time.Second), barrel, 2)
	stones.sweep(start.Add(tombstoneLife + time.Second))
	if stones.floors[barrel] != 2 {
		t.Error("the later tombstone went with the earlier")
	}
	stones.sweep(start.Add(tombstoneLife + 3*time.Second))
	if len(stones.floors)+len(stones.raised) > 0 {
		t.Errorf("%v is left", stones)
	}
}

func TestADepartedEntityIsKeptByAMirrorThatHasItAndAddedByNone(t *testing.T) {
	s := newStory(t)
	s.page(west, &nodepb.Delta{Epoch: 2, Departed: append(wholeBarrel(barrel, 0, 0), wholeBarrel(barrel+1, 0, 0)...)})
	if s.Entity(barrel).orphan != nil || s.Entity(barrel+1) != nil {
		t.Errorf("the known barrel is %+v, and the unknown one %+v", s.Entity(barrel), s.Entity(barrel+1))
	}
}
