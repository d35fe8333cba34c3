package grain

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func toGateway() *nodepb.Envelope {
	return &nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAY, To: "gateway"}
}

func TestAClaimFencesTheActivationBeforeIt(t *testing.T) {
	s := newStory(t)
	old := s.start(west, 7)

	// Another shard takes the old one for dead, and loads the grain.
	successor := s.load(west)
	successor.flush()
	s.want("the claim is stored", successor.store())
	s.want("the epoch has risen", successor.Epoch > old.Epoch)

	// The old activation knows nothing of that, and makes an entity.
	old.entities = append(old.entities, 8)
	old.Commit()
	old.Send(toGateway())
	s.want("its reply waits", len(old.flush()) == 0)
	s.want("the journal refuses its append", !old.store())
	s.want("its reply never leaves", len(old.flush()) == 0)
	s.crash(west)
	s.wantHeld(west, 7)
}

func TestAReplyWaitsForItsCommitAndADeltaOnlyIfAskedTo(t *testing.T) {
	s := newStory(t)
	b := s.start(west)
	reply, delta := toGateway(), toGateway()

	b.Commit()
	b.Send(reply)
	b.Publish(delta)
	sent := b.flush()
	s.want("only the delta leaves before the append is stored", len(sent) == 1 && sent[0] == delta)
	b.store()
	sent = b.flush()
	s.want("the reply leaves afterwards", len(sent) == 1 && sent[0] == reply)

	b.CommitBeforePublish()
	b.Publish(delta)
	s.want("the delta waits too", len(b.flush()) == 0)
	b.store()
	s.want("the delta leaves afterwards", len(b.flush()) == 1)
}

func TestAChangeThatNobodyWaitsForIsStoredByTheNextCheckpoint(t *testing.T) {
	s := newStory(t)
	b := s.start(west)

	b.Touch()
	b.Send(toGateway())
	s.want("nothing waits, and nothing is appended", len(b.flush()) == 1 && b.outstanding == nil)
	s.want("the grain asks to be woken for the checkpoint", b.last.WakeAt.Equal(s.now.Add(checkpointDelay)))
	s.now = b.last.WakeAt
	b.flush()
	s.want("the checkpoint is stored", b.store())
}

func TestCommitsShareTheNextAppendWhileOneIsOutstanding(t *testing.T) {
	s := newStory(t)
	b := s.start(west)
	first := b.Commit()
	b.flush()

	second, third := b.Commit(), b.Commit()
	s.now = s.now.Add(stallAfter + time.Millisecond)
	b.flush()
	s.want("no second append leaves, and the grain is stalled", b.last.Append == nil && b.Stalled())
	b.store()
	s.want("only the first is stored", b.IsStored(first) && !b.IsStored(second) && !b.Stalled())
	b.flush()
	b.store()
	s.want("one append stores the others", b.IsStored(second) && b.IsStored(third))
}

func TestAMigratingGrainStoresEverythingAndItsSuccessorSendsItsLetters(t *testing.T) {
	s := newStory(t)
	b := s.start(west, 7, 8)
	b.handOver(7, east)

	b.Migrate(s.now)
	b.flush()
	s.want("it goes on until its append is stored", !b.last.Stopped)
	b.store()
	b.flush()
	state := b.last.GrainState
	s.want("it then stops, and gives its state", b.last.Stopped && state != nil)

	s.network = nil
	s.restore(west, []*nodepb.Record{state.GetState()}, state.GetLastSeq())
	s.runFor(time.Second)
	s.wantHeld(west, 8)
	s.wantHeld(east, 7)
}
