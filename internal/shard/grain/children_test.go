package grain

import (
	"slices"
	"testing"

	"github.com/ambit-net/ambit/internal/world/space"
)

func TestAChildIsActiveOnlyOnceEveryParentAboveItHasStoredThat(t *testing.T) {
	s := newStory(t)
	cell := s.load(west)
	s.run()

	s.want("a new cell may not send letters", !cell.EnsureActive())
	cell.flush()
	cell.store()
	cell.flush()
	s.want("nor may it while its report is under way", !cell.EnsureActive())

	s.run()
	s.want("it may once the report is acknowledged", cell.EnsureActive())
	partition := space.DirectoryOf("caves").String()
	s.want("the map has stored the cell", slices.Equal(s.load(caves).Children.Active(), []string{west}))
	s.want("the partition has stored the map", slices.Equal(s.load(partition).Children.Active(), []string{caves}))
}

func TestAfterEverythingCrashesTheParentsBringBackACellThatHasALetterToSend(t *testing.T) {
	s := newStory(t)
	cell := s.start(west, 7)
	cell.handOver(7, east)
	cell.flush()
	cell.store()
	clear(s.running)

	// Shards start only the directory.
	s.load(space.DirectoryOf("caves").String())
	s.runFor(3 * activateEvery)
	s.wantHeld(east, 7)
}

func TestIdleGrainsTellTheirParentsAndStopAndOnlyAVacantOnesJournalLapses(t *testing.T) {
	s := newStory(t)
	s.start(west, 7)
	s.start(east)

	s.runFor(3 * s.world.Limits.IdleTimeout)
	s.want("only the directory still runs", len(s.running) == 1 && s.running[space.DirectoryOf("caves").String()] != nil)
	lapses := func(name string) bool { return !s.journals[name][len(s.journals[name])-1].Lapses.IsZero() }
	s.want("only the empty cell's journal may be deleted", lapses(east) && !lapses(west))
	children := &s.load(caves).Children
	s.want("the map knows which cell is occupied", slices.Equal(children.Occupied(), []string{west}) && len(children.Active()) == 0)
}

func TestACellThatBecomesActiveDuringADropIsSealed(t *testing.T) {
	s := newStory(t)
	s.start(caves).CloseSeal(nil)
	s.want("the cell is sealed", s.start(west).Sealed())
	s.want("the seal is stored", s.load(west).Sealed())
}
