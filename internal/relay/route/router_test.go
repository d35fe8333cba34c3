package route

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func TestABulkyCommandThatGetsNoAnswerIsRepeatedLessOften(t *testing.T) {
	copiesOf := func(size int) (copies int) {
		r, start := New(Config{Sender: 1, Timeout: time.Minute}), time.Unix(1000, 0)
		r.SendTo(start, "group", &nodepb.Command{Body: &clientpb.Command{Key: strings.Repeat("k", size)}}, nil)
		for now := start; now.Sub(start) < 10*time.Second; {
			var sent []*nodepb.Envelope
			sent, now = r.Flush(now)
			copies += len(sent)
		}
		return copies
	}
	if small, bulky := copiesOf(100), copiesOf(32<<10); small != 25 || bulky != 8 {
		t.Errorf("in 10 s a small command went %d times and a bulky one %d, want 25 and 8", small, bulky)
	}
}

// sender is a router with a manual clock. Each test plays the groups and the directory.
type sender struct {
	*Router
	t   *testing.T
	now time.Time
	// ended lists the commands that have ended, as "number code".
	ended []string
}

const ship = 7

func newSender(t *testing.T) *sender {
	return &sender{Router: New(Config{Sender: 1, Timeout: 5 * time.Second}), t: t, now: time.Unix(1000, 0)}
}

func (s *sender) Done(command *nodepb.Command, outcome *nodepb.Outcome) {
	s.ended = append(s.ended, fmt.Sprint(command.GetBody().GetNumber(), " ", outcome.GetFailure().GetCode()))
}

func (s *sender) MoveDone(_, number uint64) { s.ended = append(s.ended, fmt.Sprint(number, " moved")) }

func (s *sender) hide(number uint64) {
	body := &clientpb.Command{Number: number, Id: ship, Op: &clientpb.Command_Hide{Hide: &clientpb.Hide{}}}
	s.Send(s.now, &nodepb.Command{Body: body}, s.now, s)
}

func (s *sender) move(number uint64, sendBy time.Time) {
	body := &clientpb.Command{Number: number, Id: ship, Quiet: true, Op: &clientpb.Command_Set{Set: &clientpb.Set{At: &clientpb.Point{}}}}
	s.SendMove(s.now, &nodepb.Command{Body: body}, sendBy, s)
}

// expectSent flushes after a wait, and compares a transcript of what leaves.
func (s *sender) expectSent(wait time.Duration, want ...string) {
	s.t.Helper()
	s.now = s.now.Add(wait)
	envelopes, _ := s.Flush(s.now)
	var got []string
	for _, envelope := range envelopes {
		if query := envelope.GetQuery(); query != nil {
			got = append(got, fmt.Sprintf("locate, fence check %v", query.GetFenceCheck()))
		}
		var moves nodepb.MoveReader
		moves.Reset(envelope.GetCommands().GetMoves())
		for c := moves.Next(); c != nil; c = moves.Next() {
			got = append(got, fmt.Sprintf("%s: move %d after %d", envelope.GetTo(), c.GetSeq(), c.GetAfter()))
		}
		for _, c := range envelope.GetCommands().GetCommands() {
			got = append(got, fmt.Sprintf("%s: %d after %d, attempt %d", envelope.GetTo(), c.GetSeq(), c.GetAfter(), c.GetAttempt()))
		}
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("sent %q, want %q", got, want)
	}
}

func (s *sender) expectEnded(want ...string) {
	s.t.Helper()
	if !slices.Equal(s.ended, want) {
		s.t.Fatalf("ended %q, want %q", s.ended, want)
	}
}

func (s *sender) groupAnswers(from string, outcomes *nodepb.Outcomes) {
	outcomes.Sender = s.Sender
	s.Receive(s.now, &nodepb.Envelope{From: from, Body: &nodepb.Envelope_Outcomes{Outcomes: outcomes}})
}

func (s *sender) groupRedirects(from string, outcome *nodepb.Outcome) {
	s.groupAnswers(from, &nodepb.Outcomes{Outcomes: []*nodepb.Outcome{outcome}})
}

func (s *sender) directoryAnswers(location *nodepb.Location) {
	result := &nodepb.QueryResult{Number: s.lastQuery, Location: location}
	s.Receive(s.now, &nodepb.Envelope{Body: &nodepb.Envelope_QueryResult{QueryResult: result}})
}

func TestCommandsFollowTheirEntityAcrossAHandOverInOrder(t *testing.T) {
	s := newSender(t)
	s.hide(1)
	s.hide(2)
	s.expectSent(0, "locate, fence check false")
	s.directoryAnswers(&nodepb.Location{Group: "west"})
	s.expectSent(0, "west: 1 after 0, attempt 1", "west: 2 after 1, attempt 1")

	s.groupRedirects("west", &nodepb.Outcome{Seq: 1, Attempt: 1, Redirect: nodepb.Redirect_REDIRECT_MOVED, Group: "east"})
	s.expectSent(10*time.Millisecond, "east: 1 after 0, attempt 2", "east: 2 after 1, attempt 2")
	s.groupAnswers("east", &nodepb.Outcomes{Done: []uint64{1, 2}})
	s.groupAnswers("east", &nodepb.Outcomes{Done: []uint64{1, 2}})
	s.expectEnded("1 CODE_UNSPECIFIED", "2 CODE_UNSPECIFIED")
}

func TestAnEntityIsMissingOnlyIfTheDirectoryStandsByAGroupThatDeniesIt(t *testing.T) {
	s := newSender(t)
	s.hide(1)
	s.expectSent(0, "locate, fence check false")
	s.directoryAnswers(&nodepb.Location{Group: "west", Revision: 3})
	s.expectSent(0, "west: 1 after 0, attempt 1")
	s.groupRedirects("west", &nodepb.Outcome{Seq: 1, Attempt: 1, Redirect: nodepb.Redirect_REDIRECT_ABSENT})
	s.expectSent(10*time.Millisecond, "locate, fence check true")

	// The directory had lagged.
	s.directoryAnswers(&nodepb.Location{Group: "east", Revision: 4})
	s.expectSent(0, "east: 1 after 0, attempt 2")
	s.groupRedirects("east", &nodepb.Outcome{Seq: 1, Attempt: 2, Redirect: nodepb.Redirect_REDIRECT_ABSENT})
	s.expectSent(10*time.Millisecond, "locate, fence check true")
	s.expectEnded()

	s.directoryAnswers(&nodepb.Location{Group: "east", Revision: 4})
	s.expectEnded("1 CODE_NOT_FOUND")
}

func TestForwardingAddressesInACircleDoNotHideThatAnEntityWasDestroyed(t *testing.T) {
	s := newSender(t)
	s.Remember(ship, "west")
	s.hide(1)
	here, there, attempt := "west", "east", uint32(0)
	forward := func() {
		attempt++
		s.expectSent(maxPause, fmt.Sprintf("%s: 1 after 0, attempt %d", here, attempt))
		s.groupRedirects(here, &nodepb.Outcome{Seq: 1, Attempt: attempt, Redirect: nodepb.Redirect_REDIRECT_MOVED, Group: there})
		here, there = there, here
	}
	for range longChase {
		forward()
	}
	destroyed := &nodepb.Location{Group: here, Revision: 3, Destroyed: true}
	s.expectSent(maxPause, "locate, fence check false")
	s.directoryAnswers(destroyed)

	// The group is still asked, since it may have a receipt for the command.
	forward()
	s.expectSent(maxPause, "locate, fence check true")
	s.directoryAnswers(destroyed)
	s.expectEnded("1 CODE_NOT_FOUND")
}

func TestACommandThatTimesOutIsUnknownOnlyIfItWasSent(t *testing.T) {
	s := newSender(t)
	s.Remember(ship, "west")
	s.hide(1)
	s.expectSent(0, "west: 1 after 0, attempt 1")
	s.expectSent(resendAfter, "west: 1 after 0, attempt 2")
	s.SetReachable(false)
	s.hide(2)
	s.expectSent(s.Timeout)
	s.expectEnded("1 CODE_UNKNOWN", "2 CODE_UNAVAILABLE")
}

func TestAMoveWaitsForItsTimeUnlessALaterCommandCannot(t *testing.T) {
	s := newSender(t)
	s.Remember(ship, "west")
	s.move(1, s.now.Add(30*time.Millisecond))
	s.expectSent(0)
	s.expectSent(30*time.Millisecond, "west: move 1 after 0")

	s.move(2, s.now.Add(30*time.Millisecond))
	s.hide(3)
	s.move(4, s.now.Add(30*time.Millisecond))
	// A group takes a batch's moves first, so the last one travels as a command.
	s.expectSent(0, "west: move 2 after 1", "west: 3 after 2, attempt 1", "west: 4 after 3, attempt 1")
	s.groupAnswers("west", &nodepb.Outcomes{Done: []uint64{1, 2, 3, 4}})
	s.expectEnded("1 moved", "2 moved", "3 CODE_UNSPECIFIED", "4 CODE_UNSPECIFIED")
}

func TestABacklogOfMovesIsSentAsItsLast(t *testing.T) {
	s := newSender(t)
	s.Supersedes = func(_, _ *nodepb.Command) bool { return true }
	s.Remember(ship, "west")
	for number := range uint64(20) {
		s.move(number+1, s.now)
	}
	s.expectSent(0, "west: 20 after 0, attempt 1")
	if len(s.ended) != 19 {
		t.Errorf("%d of the 19 superseded moves have ended", len(s.ended))
	}
}
