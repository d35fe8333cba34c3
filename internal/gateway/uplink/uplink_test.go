package uplink_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/uplink"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testclock"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/space"
)

func newUplink() *uplink.Uplink {
	up := uplink.New(testworld.Load(), "here", 1, nil, slog.New(slog.DiscardHandler))
	up.SetTime(time.Unix(2e9, 0))
	return up
}

func TestWhileTheClusterIsOutOfReachPostedMailIsLostAndAQueryWaits(t *testing.T) {
	up := newUplink()
	up.Post(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAYS})
	up.Tell(space.MapKey("coast"), &nodepb.Query{})
	if sent := up.Flush().Send; len(sent) != 0 {
		t.Fatalf("sent %v", sent)
	}
	up.SetTime(up.Now.Add(time.Second))
	up.SetReachable(true)
	if sent := up.Flush().Send; len(sent) != 1 || sent[0].GetQuery() == nil || sent[0].GetFrom() != "here" {
		t.Errorf("sent %v, want the query alone", sent)
	}
}

func TestSubscriptionsThatUndoEachOtherNeverReachTheShell(t *testing.T) {
	up := newUplink()
	up.HearUser("ann", true)
	up.HearUser("bob", true)
	up.HearUser("ann", false)
	if effects := up.Flush(); len(effects.Unsubscribe) != 0 || len(effects.Subscribe) != 1 || effects.Subscribe[0].Name != "bob" {
		t.Errorf("got %+v", effects)
	}
}

func TestTheTimelineRunsSlowUntilItMeetsAClockThatWasSetBack(t *testing.T) {
	var timeline uplink.Timeline
	now := time.Now()
	before := timeline.Read(now)
	now = testclock.Set(t, now, -time.Second)
	if passed := timeline.Read(now.Add(10 * time.Second)).Sub(before); passed != 9500*time.Millisecond {
		t.Errorf("%v passed in 10 s", passed)
	}
	timeline.Read(now.Add(20 * time.Second))
	if timeline.Lead != 0 {
		t.Errorf("the timeline is still %v ahead", timeline.Lead)
	}
}
