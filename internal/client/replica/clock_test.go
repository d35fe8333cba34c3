package replica_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testclock"
)

func TestSettingThisMachinesClockDoesNotMoveTheGateways(t *testing.T) {
	h := newHarness(t, replica.Config{})
	h.now = time.Now()
	h.connect()
	before := h.ServerTime(h.now).UnixMicro()
	if after := h.ServerTime(testclock.Set(t, h.now, -time.Hour)).UnixMicro(); after != before {
		t.Errorf("it moved by %d µs", after-before)
	}
}

func TestAForgottenKeyIsNotRepeatedThoughTheClockWasSetBack(t *testing.T) {
	h := newHarness(t, replica.Config{Patience: time.Hour})
	h.now = time.Now()
	h.connect()
	h.submit(destroy(1, "key"), nil)
	h.commands()
	h.cut()
	h.now = testclock.Set(t, h.now.Add(11*time.Minute), -time.Hour)
	h.connect()
	sent, told := h.commands(), h.told(replica.Replied)
	if len(sent) != 0 || len(told) != 1 || told[0].Reply.GetFailure().GetCode() != clientpb.Code_CODE_UNKNOWN {
		t.Errorf("sent %v, and told %+v", sent, told)
	}
}
