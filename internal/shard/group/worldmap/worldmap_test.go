package worldmap_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testgroup"
)

// The test world's wreck has one placed entity, which stands in this cell.
const wreck, cell = "wreck/7:map", "wreck/7:0,0,0"

func open(s *testgroup.Story) {
	s.Send(wreck, &nodepb.Envelope{Body: &nodepb.Envelope_Query{Query: &nodepb.Query{Kind: &nodepb.Query_Open{Open: true}}}})
}

func drop(s *testgroup.Story, key string) {
	s.Send(wreck, &nodepb.Envelope{Body: &nodepb.Envelope_Query{Query: &nodepb.Query{Key: key, Kind: &nodepb.Query_Drop{Drop: true}}}})
}

func TestAPlacedEntityIsCreatedOnce(t *testing.T) {
	s := testgroup.New(t, `stores entity|answer|crashes`)
	open(s)
	s.Crash(wreck)
	open(s)
	s.Expect(`
		wreck/7:0,0,0 stores entity #1, number of the letter from wreck/7:map
		wreck/7:map -> gateway: answer
		wreck/7:map crashes and restarts
		wreck/7:map -> gateway: answer`)
}

func TestADropSealsEmptiesAndUnsealsEvenAcrossACrash(t *testing.T) {
	s := testgroup.New(t, `seal|stores removal|answer|crashes`)
	open(s)
	s.Skip()
	s.Lose("seal closed")
	drop(s, "first")
	s.Crash(wreck)
	s.Wait(time.Second)
	// The crash took the query, so the gateway asks again.
	drop(s, "first")
	s.Expect(`
		wreck/7:map -> wreck/7:0,0,0: seal closed (LOST)
		wreck/7:map crashes and restarts
		wreck/7:map -> wreck/7:0,0,0: seal closed
		wreck/7:0,0,0 stores removal of #1
		wreck/7:map -> wreck/7:0,0,0: seal closed
		wreck/7:map -> wreck/7:0,0,0: seal open
		wreck/7:map -> gateway: answer`)
}

func TestALateCopyOfADropSparesTheInstancesNextLife(t *testing.T) {
	s := testgroup.New(t, `stores (entity|removal)`)
	open(s)
	s.Skip()
	drop(s, "first")
	s.Wait(time.Second)
	open(s)
	drop(s, "first")
	s.Wait(time.Second)
	s.Expect(`
		wreck/7:0,0,0 stores removal of #1
		wreck/7:0,0,0 stores entity #2, number of the letter from wreck/7:map`)
	if s.Entities(cell) != 1 {
		t.Errorf("the cell has %d entities, want 1", s.Entities(cell))
	}
}
