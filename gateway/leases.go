package gateway

import (
	"time"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/process/wait"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// coreStalledAfter and renewEvery leave time to spare, for a lease of 2.5 s that the core renews each second.
	coreStalledAfter = 750 * time.Millisecond
	renewEvery       = 250 * time.Millisecond
	reportAfter      = 2 * time.Second
	// coreDeadAfter keeps a core that never runs again from holding its players online for good.
	coreDeadAfter = 5 * time.Minute
)

// keepLeases renews the players' leases while the core is stalled. The directory would otherwise take
// them all for gone, and apply on_disconnect to their entities.
func (g *Gateway) keepLeases() {
	var reported *time.Time
	for wait.For(g.ctx, renewEvery) {
		ranAt := g.core.ranAt.Load()
		stalled := time.Since(*ranAt)
		if stalled < coreStalledAfter || stalled > coreDeadAfter {
			continue
		}
		var leases []*nodepb.Session
		for _, c := range g.allConnections() {
			if lease := c.lease.Load(); lease != nil {
				leases = append(leases, lease)
			}
		}
		g.core.send(session.Renewals(g.config.Relay.Name(), leases))
		if stalled > reportAfter && reported != ranAt && len(leases) > 0 {
			reported = ranAt
			g.config.Log.Warn("the gateway's core has stalled; its players stay online meanwhile", "players", len(leases))
		}
	}
}
