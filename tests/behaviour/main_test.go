// Package behaviour_test holds Ambit to what it promises its users, through the Go SDK on the test world.
// Most stories run twice: on a real cluster, with NATS, shards and WebSockets, and on the same cores under
// a manual clock. Those that measure time run on the manual clock alone.
package behaviour_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/ambit-net/ambit/internal/test/testrace"
)

func TestMain(m *testing.M) {
	// The stories wait for ticks rather than compute, so more of them can run than there are cores.
	_ = flag.Set("test.parallel", "8")
	if testrace.Enabled {
		// Here they do compute, and eight would swamp the cluster that they share.
		_ = flag.Set("test.parallel", "3")
	}
	if m.Run() != 0 && sharedNode != nil {
		fmt.Printf("the shared cluster logged:\n%s", &sharedWarnings)
	}
	if sharedNode != nil {
		sharedNode.Close()
	}
}
