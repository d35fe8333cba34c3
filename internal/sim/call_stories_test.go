package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// listen returns the numbers of the calls that a player hears, who owns a bell in the east and follows it.
func (s *story) listen() (bell uint64, heard *[]int) {
	heard = &[]int{}
	bell = s.must(s.writer, spawn("Bell", yard, east, "ringer"))
	owner := s.connect("ringer", clientpb.Role_ROLE_PLAYER, func(event replica.Event) {
		if event.Kind == replica.Called {
			*heard = append(*heard, fromJSON[note](event.Call.GetArgs()).Number)
		}
	})
	owner.follow(bell, func() { s.t.Error("the bell is missing") })
	s.until("the owner was synced", func() bool { return owner.awaited == 0 && owner.Replica.Synced() })
	s.Run(2 * time.Second)
	return bell, heard
}

func TestACallThatIsSentAgainAfterAFailOverIsHeardOnce(t *testing.T) {
	for _, method := range []string{"Ring", "Whisper"} {
		t.Run(method, func(t *testing.T) {
			s := newStory(t)
			bell, heard := s.listen()
			s.loses = func(e *nodepb.Envelope) bool { return e.GetOutcomes() != nil }
			s.writer.do(call(bell, method, note{1}), ignore)
			s.until("the call was heard", func() bool { return len(*heard) > 0 })

			shard := s.holder(eastGroup)
			shard.Crash()
			shard.DeclareDead()
			s.loses = nil
			s.must(s.writer, call(bell, method, note{2}))
			s.Run(5 * time.Second)
			if !slices.Equal(*heard, []int{1, 2}) {
				t.Errorf("the owner heard %v", *heard)
			}
		})
	}
}

func TestAShardThatWakesPublishesNoCallAfterLaterOnes(t *testing.T) {
	s := newStory(t)
	bell, heard := s.listen()
	s.Run(10 * time.Millisecond)
	s.must(s.writer, call(bell, "Whisper", note{1}))
	frozen := s.holder(eastGroup)
	frozen.Freeze()
	frozen.DeclareDead()
	s.must(s.writer, call(bell, "Whisper", note{2}))
	s.until("the second call was heard", func() bool { return slices.Contains(*heard, 2) })

	frozen.Heal()
	s.Run(20 * time.Second)
	if !slices.IsSorted(*heard) {
		t.Errorf("the owner heard %v", *heard)
	}
}

func TestCallsThatAreMadeJustBeforeTheOwnerGetsTheEntityKeepTheirOrder(t *testing.T) {
	s := newStory(t)
	var heard []int
	bell := s.must(s.writer, spawn("Bell", yard, east, "ringer"))
	// Half a tick more has the group publish the calls before the gateway's next round.
	s.Run(1050 * time.Millisecond)
	mirrored := false
	s.loses = func(e *nodepb.Envelope) bool {
		mirrored = mirrored || e.GetFrom() == eastGroup && e.GetDelta().GetKind() == nodepb.DeltaKind_DELTA_KIND_SNAPSHOT
		return e.GetRoute() == nodepb.Route_ROUTE_FEED
	}
	owner := s.connect("ringer", clientpb.Role_ROLE_PLAYER, func(event replica.Event) {
		if event.Kind == replica.Called {
			heard = append(heard, fromJSON[note](event.Call.GetArgs()).Number)
		}
	})
	owner.follow(bell, func() { t.Error("the bell is missing") })
	s.until("the gateway had the bell", func() bool { return mirrored })
	s.writer.do(call(bell, "Ring", note{1}), ignore)
	s.writer.do(call(bell, "Whisper", note{2}), ignore)
	s.until("the owner had the bell", func() bool { return owner.held[bell] != nil })

	s.loses = nil
	s.Run(5 * time.Second)
	if !slices.Equal(heard, []int{1, 2}) {
		t.Errorf("the owner heard %v", heard)
	}
}

func TestAGatewayThatMissedACallHearsItAfterTheEntityHasCrossedABorder(t *testing.T) {
	s := newStory(t)
	bell, heard := s.listen()
	s.loses = func(e *nodepb.Envelope) bool { return e.GetDelta() != nil && e.GetFrom() == eastGroup }
	s.must(s.writer, call(bell, "Ring", note{1}))
	s.Run(10 * time.Second)
	s.must(s.writer, move(bell, west))
	s.must(s.writer, call(bell, "Ring", note{2}))
	s.until("the second call was heard", func() bool { return slices.Contains(*heard, 2) })

	s.loses = nil
	s.Run(5 * time.Second)
	if !slices.Equal(*heard, []int{1, 2}) {
		t.Errorf("the owner heard %v", *heard)
	}
}
