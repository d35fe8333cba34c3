package access

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world"
)

func TestATransactionIsInFlightAsEachOfItsCommandsButFitsAlone(t *testing.T) {
	limits := world.DefaultLimits()
	limits.CommandsInFlight = 10
	q := NewLimiter(&limits).NewQuota(&Identity{User: "shop", Role: clientpb.Role_ROLE_SERVER})
	fits := func(commands int) bool {
		transact := &clientpb.Transact{Commands: make([]*clientpb.Command, commands)}
		return q.BeginCommand(time.Time{}, &clientpb.Command{Op: &clientpb.Command_Transact{Transact: transact}}) == nil
	}
	if !fits(16) {
		t.Error("a transaction that is larger than the limit can never be sent")
	}
	q.EndCommand(false, 16)
	if !fits(6) || !fits(4) || fits(1) {
		t.Error("transactions of 6 and 4 commands should just fill a limit of 10")
	}
}
