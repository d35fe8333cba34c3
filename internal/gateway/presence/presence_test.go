package presence_test

import (
	"slices"
	"testing"

	"github.com/ambit-net/ambit/internal/gateway/presence"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testgateway"
)

// story is a server that watches, and plays the directory.
type story struct {
	t       *testing.T
	parts   *testgateway.Parts
	tracker *presence.Tracker
	heard   []string
}

func (s *story) Notify(event *clientpb.Event) {
	if user := event.GetJoined(); user != "" {
		s.heard = append(s.heard, "+"+user)
	} else {
		s.heard = append(s.heard, "-"+event.GetLeft())
	}
}

func watch(t *testing.T) *story {
	s := &story{t: t, parts: testgateway.New(t)}
	s.tracker = presence.New(s.parts.Uplink)
	s.tracker.Watch(s, func(failure *clientpb.Failure) {
		if failure != nil {
			s.heard = append(s.heard, "failed")
		} else {
			s.heard = append(s.heard, "started")
		}
	})
	return s
}

// poll gives the first partition's result. The other partitions have nothing to say.
func (s *story) poll(first *nodepb.QueryResult, want ...string) {
	s.t.Helper()
	s.parts.Answer = func(*nodepb.Query) *nodepb.QueryResult {
		result := first
		first = &nodepb.QueryResult{}
		return result
	}
	s.tracker.Poll()
	s.parts.Flush()
	if !slices.Equal(s.heard, want) {
		s.t.Fatalf("heard %q, want %q", s.heard, want)
	}
	s.heard = nil
}

// everyone is the whole list of an activation of a partition.
func everyone(epoch uint64, users ...string) *nodepb.QueryResult {
	changes := &nodepb.PresenceChanges{Serial: &nodepb.Serial{Epoch: epoch}, Whole: true}
	for _, user := range users {
		changes.Changes = append(changes.Changes, &nodepb.Session{User: user, Phase: nodepb.SessionPhase_SESSION_PHASE_ONLINE})
	}
	return &nodepb.QueryResult{PresenceChanges: changes}
}

func TestAWatcherHearsWhoIsOnlineAndThenOnlyWhatChanges(t *testing.T) {
	s := watch(t)
	s.poll(everyone(1, "bob", "ann"), "+ann", "+bob", "started")
	s.poll(everyone(2, "bob", "cy"), "+cy", "-ann")
	s.tracker.Unwatch(s)
	s.poll(everyone(2))
}

func TestAReplacedPartitionIsNotBelieved(t *testing.T) {
	s := watch(t)
	s.poll(everyone(2, "ann"), "+ann", "started")
	s.poll(everyone(1))
}

func TestAFailedPollEndsAWatchOnlyBeforeItHasStarted(t *testing.T) {
	failed := &nodepb.QueryResult{Failure: clientpb.Failf(clientpb.Code_CODE_INVALID, "no")}
	early := watch(t)
	early.poll(failed, "failed")
	early.poll(everyone(1, "ann"))

	late := watch(t)
	late.poll(everyone(1), "started")
	late.poll(failed)
	late.poll(everyone(1, "ann"), "+ann")
}
