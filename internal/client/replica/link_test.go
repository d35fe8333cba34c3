package replica_test

import (
	"errors"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

func TestOnlyPassingReasonsAreRetried(t *testing.T) {
	for reason, retried := range map[clientpb.Reason]bool{
		clientpb.Reason_REASON_LOST: true, clientpb.Reason_REASON_SHUTDOWN: true, clientpb.Reason_REASON_TOO_SLOW: true, 99: true,
		clientpb.Reason_REASON_REPLACED: false, clientpb.Reason_REASON_KICKED: false,
		clientpb.Reason_REASON_REFUSED: false, clientpb.Reason_REASON_TOKEN_EXPIRED: false,
	} {
		h := connected(t)
		h.goodbye(reason)
		told := h.told(replica.Disconnected)
		if _, dials := h.NextDial(h.now.Add(time.Minute)); len(told) != 1 || told[0].Retrying != retried || dials != retried {
			t.Errorf("%v: told %+v, dials %v", reason, told, dials)
		}
	}
}

func TestAnOutageIsToldOnceWhileDialsGoRoundTheURLsEverMoreSlowly(t *testing.T) {
	h := newHarness(t, replica.Config{URLs: []string{"a", "b"}})
	h.connect()
	var waits []time.Duration
	for attempt := uint32(1); attempt < 20; attempt++ {
		h.cut()
		before := h.now
		if url, hello := h.dial(); url != []string{"a", "b"}[attempt%2] || hello.Attempt != attempt || hello.Login != 77 {
			t.Fatalf("dial %d went to %s with %v", attempt, url, hello)
		}
		waits = append(waits, h.now.Sub(before))
	}
	if waits[0] > 200*time.Millisecond || waits[18] < 750*time.Millisecond || waits[18] > 3*time.Second || waits[17] == waits[18] {
		t.Errorf("the waits were %v", waits)
	}
	if told := h.told(replica.Disconnected); len(told) != 1 {
		t.Errorf("told %+v", told)
	}
}

func TestAFirstConnectionTriesEachURLOnce(t *testing.T) {
	h := newHarness(t, replica.Config{URLs: []string{"a", "b"}})
	for range 2 {
		h.dial()
		h.cut()
	}
	if told := h.told(replica.Disconnected); len(told) != 1 || told[0].Text != "cannot connect to b: EOF" || !h.Ended() {
		t.Fatalf("told %+v", told)
	}
}

func TestSilenceIsALostLink(t *testing.T) {
	h := connected(t)
	h.pass(4 * time.Second)
	h.frame()
	if h.pass(4 * time.Second); !h.Linked() {
		t.Fatal("the link was dropped early")
	}
	if h.pass(h.WakeAt().Sub(h.now)); h.Linked() {
		t.Fatal("the link was kept")
	}
}

func (h *harness) supply(token string, err error) {
	h.t.Helper()
	if h.pass(h.WakeAt().Sub(h.now)); !h.NeedsToken(h.now) {
		h.t.Fatal("the client wants no token")
	}
	h.TokenFetched(h.now, token, err)
}

func TestAnExpiredTokenIsRetriedOnlyWithADifferentOne(t *testing.T) {
	h := newHarness(t, replica.Config{Token: "first", Renewable: true})
	h.connect()
	h.goodbye(clientpb.Reason_REASON_TOKEN_EXPIRED)
	h.supply("", errors.New("the login service is down"))
	h.supply("second", nil)
	if hello := h.connect(); hello.Token != "second" {
		t.Fatalf("got %v", hello)
	}
	h.goodbye(clientpb.Reason_REASON_TOKEN_EXPIRED)
	if h.supply("second", nil); !h.Ended() {
		t.Fatal("the client goes on with a token that has expired")
	}
}

func TestATokenIsRenewedBeforeItExpires(t *testing.T) {
	h := newHarness(t, replica.Config{Token: "first", Renewable: true})
	h.welcome.Expires = h.now.Unix() + 6
	h.connect()
	h.supply("second", nil)
	if sent := h.commands(); len(sent) != 1 || sent[0].GetRenew().GetToken() != "second" || h.now.Unix() >= h.welcome.Expires {
		t.Fatalf("sent %v at %v", sent, h.now)
	}
}

// resuming returns a client that holds a sailor, and has just repeated its view as command 1.
func resuming(t *testing.T, before func(*harness)) *harness {
	h := connected(t)
	h.submit(view("coast"), nil)
	h.reply(h.commands()[0].Number, 0)
	h.frame(h.mine())
	before(h)
	h.cut()
	h.connect()
	h.Events()
	if sent := h.commands(); len(sent) != 1 || sent[0].GetView().GetMap() != "coast" {
		t.Fatalf("sent %v", sent)
	}
	return h
}

func TestARepeatedViewIsTriedAgainUntilItFailsForGood(t *testing.T) {
	h := resuming(t, func(h *harness) { h.sync(1) })
	h.reply(1, clientpb.Code_CODE_UNAVAILABLE)
	h.pass(h.WakeAt().Sub(h.now))
	if sent := h.commands(); len(sent) != 1 || sent[0].GetView() == nil || h.Entity(1) == nil || len(h.Events()) > 0 {
		t.Fatalf("sent %v", sent)
	}
	h.reply(2, clientpb.Code_CODE_NOT_FOUND)
	if told := h.Events(); len(told) != 2 || told[0].Kind != replica.Remove || told[1].Kind != replica.Resumed {
		t.Fatalf("told %+v", told)
	}
}

func TestAViewThatWasCutShortIsStillReportedAsSynced(t *testing.T) {
	h := resuming(t, func(*harness) {})
	h.reply(1, 0)
	if h.sync(1); len(h.told(replica.Synced)) != 1 {
		t.Fatal("the user never hears that the view has arrived")
	}
}

func TestANewerViewIsNotUndoneByARepeatedOne(t *testing.T) {
	h := resuming(t, func(h *harness) { h.sync(1) })
	h.reply(1, clientpb.Code_CODE_UNAVAILABLE)
	h.submit(view("caves"), nil)
	h.commands()
	h.pass(time.Second)
	h.reply(2, 0)
	if h.sync(2); h.commands() != nil || !h.Synced() {
		t.Fatal("the old view was sent again, or is still awaited")
	}
}

func TestAPinnedEntityDoesNotSeemToDipAfterAReconnect(t *testing.T) {
	h := resuming(t, func(h *harness) {
		h.submit(&clientpb.Command{Id: 1, Op: &clientpb.Command_Pin{Pin: &clientpb.Pin{Level: clientpb.Level_LEVEL_FOREGROUND}}}, nil)
		h.reply(h.commands()[0].Number, 0)
		h.sync(1)
	})
	state := h.mine()
	state.Level = schema.Background
	h.frame(state)
	h.reply(1, 0)
	h.sync(1)
	if sent := h.commands(); len(sent) != 1 || sent[0].GetPin() == nil {
		t.Fatalf("sent %v", sent)
	}
	state.New, state.Level = false, schema.Foreground
	h.frame(state)
	if told := h.Events(); len(told) != 1 || told[0].Kind != replica.Resumed {
		t.Fatalf("told %+v", told)
	}
}

func TestAPingCorrectsTheClockByHalfItsRoundTrip(t *testing.T) {
	h := connected(t)
	h.submit(&clientpb.Command{Op: &clientpb.Command_Ping{Ping: &clientpb.Ping{}}}, nil)
	h.commands()
	answered := h.now.Add(time.Hour + 50*time.Millisecond)
	h.pass(100 * time.Millisecond)
	h.say(&clientpb.ServerMessage{Replies: []*clientpb.Reply{{Number: 1, Time: answered.UnixMicro()}}})
	if ahead := h.ServerTime(h.now).Sub(h.now); ahead != time.Hour {
		t.Fatalf("the gateway seems %v ahead", ahead)
	}
}

func TestAServerHasNotResumedUntilItServesAgain(t *testing.T) {
	h := connected(t)
	h.submit(&clientpb.Command{Op: &clientpb.Command_Serve{Serve: &clientpb.Serve{Methods: []string{"Trade"}}}}, nil)
	h.reply(h.commands()[0].Number, 0)
	h.cut()
	h.connect()
	h.reply(h.commands()[0].Number, clientpb.Code_CODE_UNAVAILABLE)
	if h.pass(time.Second); h.Synced() {
		t.Fatal("it resumed with nothing served")
	}
	if h.reply(h.commands()[0].Number, 0); !h.Synced() {
		t.Fatal("it has not resumed")
	}
}

func TestAnOwnerIsNotPulledBackByAFirstStateThatPredatesItsMove(t *testing.T) {
	h := connected(t)
	h.submit(view("coast"), nil)
	h.reply(h.commands()[0].Number, 0)
	h.frame(h.mine())
	h.cut()
	h.submit(move(7), nil)
	h.connect()
	old := h.mine()
	old.HasPosition, old.Seen = true, uint64(len(h.commands()))
	h.reply(1, 0)
	h.frame(old)
	h.sync(1)
	if sent := h.commands(); h.told(replica.Move) != nil || len(sent) != 1 || sent[0].GetSet().GetAt().GetX() != 7 {
		t.Fatalf("it is at %v and sent %v", h.Entity(1).At, sent)
	}
}
