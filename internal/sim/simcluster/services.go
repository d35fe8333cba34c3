package simcluster

import (
	"context"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/activation"
)

// serviceDelay is the longest that a call takes to reach an outside service, and that its answer takes to come back.
const serviceDelay = 50 * time.Millisecond

// callService runs the game's function on the cluster's one goroutine, where it takes none of the cluster's time.
// The shard may crash before the function runs, or between that and the answer.
func (s *Shard) callService(call *nodepb.Envelope) {
	c := s.cluster
	c.after(c.upTo(serviceDelay), &s.node, func() {
		answer := activation.CallService(context.Background(), s.env, call)
		c.after(c.upTo(serviceDelay), &s.node, func() { s.send(answer) })
	})
}
