package simcluster_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

// A refused move raises the grant, and a crash before the checkpoint takes that back. A move that is under way
// then bears a grant which the client is about to lose, and which the group accepts.
func TestAnOwnerLearnsOfAMoveThatCrossedAnOlderGrant(t *testing.T) {
	for delay := time.Duration(0); delay < 400*time.Millisecond; delay += 50 * time.Millisecond {
		g := newRegattaOver(t, simcluster.Link{Delay: 100 * time.Millisecond})
		dinghy := g.ann.Replica.Entity(g.id)
		first := dinghy.Grant
		g.moveBy(500)
		g.RunUntil(time.Second, func() bool { return dinghy.Grant > first })
		g.replaceShards()
		g.Run(delay)
		g.x = 0
		g.moveBy(1)
		g.Run(5 * time.Second)
		if dinghy.Grant != first {
			t.Fatalf("the grant is %d, so the crash did not take it back", dinghy.Grant)
		}
		if held, at := dinghy.Type.Metres(dinghy.At)[0], g.position(); held != at {
			t.Errorf("after a move %v past the crash, the owner has it at %v m and the group at %v m", delay, held, at)
		}
	}
}
