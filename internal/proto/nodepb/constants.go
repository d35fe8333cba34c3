// Package nodepb holds what nodes say to each other and what they store.
package nodepb

import "time"

// Gateways and grains must agree on these.
const (
	// PageSize is how many entities one answer to a list query holds at most.
	PageSize = 500
	// RenewSessionsEvery is how often a gateway tells the directory which players it holds.
	RenewSessionsEvery = time.Second
	// TombstoneLife is how long a node remembers that something is gone. A late message about the
	// thing would otherwise bring it back.
	TombstoneLife = 10 * time.Minute
)
