package activation_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/activation"
	"github.com/ambit-net/ambit/internal/shard/grain"
)

var now = time.Unix(1, 0)

// puppet is a grain that asks, at its next flush, for whatever the test has put in next.
type puppet struct {
	grain.Grain
	next      grain.Effects
	records   []*nodepb.Record
	stored    uint64
	migrating bool
}

func (p *puppet) Restore(_ time.Time, records []*nodepb.Record, _ uint64) { p.records = records }
func (p *puppet) Stored(_ time.Time, seq uint64)                          { p.stored = seq }
func (p *puppet) FenceChecked(grain.FenceCheck)                           {}
func (p *puppet) Migrate(time.Time)                                       { p.migrating = true }

func (p *puppet) Flush(time.Time) grain.Effects {
	effects := p.next
	p.next = grain.Effects{}
	return effects
}

// running returns an activation whose journal ends at 7.
func running() (*activation.Core, *puppet) {
	g := &puppet{}
	core := activation.New(g)
	core.Restore(now, nil, 7)
	return core, g
}

func expect(t *testing.T, holds bool, promise string) {
	t.Helper()
	if !holds {
		t.Fatal("broken: " + promise)
	}
}

func TestMailWaitsUntilTheJournalIsLoaded(t *testing.T) {
	core := activation.New(&puppet{})
	expect(t, !core.Resume(now, nil), "with no state from a migration, the journal must be loaded")
	expect(t, !core.TakesMail(), "mail waits meanwhile")
	core.Restore(now, nil, 7)
	expect(t, core.TakesMail(), "mail is taken afterwards")
}

func TestOnlyTheFirstAppendIsTheClaimAndEachOwnsItsBytes(t *testing.T) {
	core, g := running()
	buffer := []byte("claim")
	g.next.Append = &nodepb.Append{Record: buffer}
	first := core.Flush(now)
	clear(buffer)
	expect(t, first.Claim && string(first.Append.Record) == "claim", "the claim outlasts the grain's buffer")
	core.Stored(now, 8)
	g.next.Append = &nodepb.Append{}
	expect(t, g.stored == 8 && !core.Flush(now).Claim, "the second append is no claim")
}

func TestAMigratingGrainLeavesItsMailAndItsStateToItsSuccessor(t *testing.T) {
	core, g := running()
	core.Migrate(now)
	expect(t, g.migrating && !core.TakesMail(), "the grain is told, and gets no more mail")
	expect(t, core.Flush(now).End == nil, "the activation lasts until the grain has stored everything")
	g.next = grain.Effects{Stopped: true, GrainState: &nodepb.GrainState{State: &nodepb.Record{Removed: []uint64{42}}, LastSeq: 9}}
	end := core.Flush(now).End

	heir := &puppet{}
	successor := activation.New(heir)
	expect(t, successor.Resume(now, end.GrainState), "the successor needs no journal")
	expect(t, heir.records[0].Removed[0] == 42 && successor.LastSeq() == 9, "the successor has the state")
}

func TestAGrainThatIsStillLoadingJustEndsWhenItMustMigrate(t *testing.T) {
	g := &puppet{}
	core := activation.New(g)
	core.Migrate(now)
	core.Restore(now, []*nodepb.Record{{}}, 7)
	end := core.Flush(now).End
	expect(t, end != nil && end.GrainState == nil && end.Backoff == 0, "it is retired at once")
	expect(t, g.records == nil, "the journal that comes late is ignored")
}

func TestAFenceCheckPausesMailAndFindsAReplacedGrainThatWritesNothing(t *testing.T) {
	core, _ := running()
	core.RequireFenceCheck()
	expect(t, core.Flush(now).CheckFence && !core.TakesMail(), "mail waits for the check")
	expect(t, !core.Flush(now).CheckFence, "the journal is asked once")
	core.FenceChecked(7)
	expect(t, core.TakesMail(), "nobody else has written, so the grain goes on")

	core.RequireFenceCheck()
	core.Flush(now)
	core.FenceChecked(8)
	end := core.Flush(now).End
	expect(t, end != nil && end.Fenced && end.Backoff > 0 && !core.TakesMail(), "another has written, so the grain is dropped")
}

func TestAFenceCheckDoesNotMistakeTheGrainsOwnAppendForAnothers(t *testing.T) {
	for _, acknowledged := range []bool{false, true} {
		core, g := running()
		core.RequireFenceCheck()
		core.Flush(now)
		g.next.Append = &nodepb.Append{After: 7}
		core.Flush(now)
		if acknowledged {
			core.Stored(now, 8)
		}
		core.FenceChecked(8)
		expect(t, core.Flush(now).End == nil && core.TakesMail(), "the grain goes on")
	}
}

func TestAFencedGrainSendsNothingMore(t *testing.T) {
	core, g := running()
	g.next.Send = []*nodepb.Envelope{{}}
	core.Fenced()
	effects := core.Flush(now)
	expect(t, effects.End.Fenced && len(effects.Send) == 0, "it only ends")
}
