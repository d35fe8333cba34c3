package cluster

import (
	"time"

	"github.com/ambit-net/ambit/internal/cluster/balance"
)

// Balance takes what the member has used since the last call. It must be called once in each balance.Interval.
func (n *Node) Balance(usage balance.Usage) {
	n.update(func(now time.Time) { n.balance.Round(now, usage) })
}

// BalanceStats is a member's view of balancing.
type BalanceStats struct {
	// Overrides counts those in the table, and Changes those that this member has made, changed or dropped.
	Overrides, Changes int
	// Balancer means that this member now writes the overrides.
	Balancer bool
}

// BalanceStats returns the member's present figures.
func (n *Node) BalanceStats() BalanceStats {
	n.mu.RLock()
	defer n.mu.RUnlock()
	overrides, _ := n.placement.Overrides()
	return BalanceStats{Overrides: len(overrides), Changes: n.balance.Changes, Balancer: balance.Balancer(n.placement.Table()) == n.cfg.Relay.Name()}
}
