package view

import (
	"slices"

	"github.com/ambit-net/ambit/internal/wire"
)

// findDestroyed says which of the entities that a returning player held as its own are no more, so that
// its SDK can give the true reason for their removal. It looks with the player's own rights: what has
// been given away and hidden counts as destroyed, or the answer would give hidden entities away.
func (g *Gateway) findDestroyed(s *Session, held, owned []uint64, done func(destroyed []uint64)) {
	var missing []uint64
	if s.isPlayer() && len(held) > 0 {
		owned = slices.Sorted(slices.Values(owned))
		for _, id := range held[:min(len(held), wire.MaxHelloOwned)] {
			if _, still := slices.BinarySearch(owned, id); !still {
				missing = append(missing, id)
			}
		}
	}
	askedAt := g.now
	g.seekAll(s, missing, func(found []sought) {
		var destroyed []uint64
		for _, e := range found {
			if e.failure.GetCode() == notFound {
				destroyed = append(destroyed, e.id)
			}
		}
		// The order of the answers would tell where each came from.
		slices.Sort(destroyed)
		if len(destroyed) == 0 {
			done(nil)
			return
		}
		s.tellAbsence(askedAt, 0, func() { done(destroyed) })
	})
}
