package calls_test

import (
	"testing"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func TestAPrivateCallDoesNotChangeTheOrderInWhichOthersHearPublicOnes(t *testing.T) {
	p, x, _ := setUp(t)
	p.Entities = append(p.Entities, &nodepb.Entity{Id: 2, Whole: true, Header: &nodepb.Header{Type: "Sailor"}})
	bob := p.Join("bob", player)
	bob.Look()
	bob.Expect("add 1 foreground x=0", "add 2 foreground x=0", "Synced")

	// Each entity numbers its own events, so the feed's order need not be that of the numbers or of the ids.
	sing := func(id, number uint64, text string) *nodepb.Event {
		return &nodepb.Event{Id: id, Number: number, Method: "Sing", Args: text}
	}
	p.Publish(&nodepb.Delta{Events: []*nodepb.Event{sing(2, 7, "first"), whisper(2, "secret"), sing(1, 3, "second"), sing(2, 8, "third")}})
	x.ReceiveCall(direct(whisper(2, "secret")))
	p.Tick(1)
	bob.Expect("call Sing first", "call Sing second", "call Sing third")
}

func TestADirectCopyGoesBeforeItsEntitysLaterCallsFromTheFeed(t *testing.T) {
	p, x, ann := setUp(t)
	ann.Look()
	ann.Expect("add 1 foreground x=0", "Synced")

	x.ReceiveCall(direct(whisper(3, "third")))
	x.ReceiveCall(direct(whisper(1, "first")))
	p.Publish(&nodepb.Delta{Events: []*nodepb.Event{whisper(2, "second"), whisper(4, "fourth")}})
	p.Tick(1)
	ann.Expect("call Whisper first", "call Whisper second", "call Whisper third", "call Whisper fourth")
}

func TestADirectCopyIsWithheldFromItsUserUntilTheFeedHasCaughtUp(t *testing.T) {
	p, x, ann := setUp(t)
	ann.Look()
	ann.Expect("add 1 foreground x=0", "Synced")

	x.ReceiveCall(direct(whisper(1, "first")))
	p.Tick(1)
	if !x.Withholds("ann") || x.Withholds("bob") {
		t.Errorf("while the feed lags, a call is withheld from ann: %v, and from bob: %v", x.Withholds("ann"), x.Withholds("bob"))
	}
	p.Publish(&nodepb.Delta{Events: []*nodepb.Event{whisper(1, "first")}})
	p.Tick(1)
	ann.Expect("call Whisper first")
	if x.Withholds("ann") {
		t.Error("a call that has been delivered is still withheld")
	}
}
