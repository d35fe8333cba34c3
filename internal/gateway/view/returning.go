package view

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/space"
)

// findDestroyed says which of the entities that a returning player held as its own are no more, so that
// its SDK can give the true reason for their removal. It names only what was destroyed while it was the
// player's. Of what has been given away it says nothing, or the answer would give hidden entities away.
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
	if len(missing) == 0 {
		done(nil)
		return
	}
	var destroyed []uint64
	askedAt := g.now
	awaited := len(missing)
	for _, id := range missing {
		locate := &nodepb.Query{Kind: &nodepb.Query_Locate{Locate: id}}
		g.router.Ask(g.now, space.DirectoryOfID(id), locate, func(finding *nodepb.QueryResult) {
			if last := finding.GetLocation(); last.GetDestroyed() && last.GetOwner() == s.User {
				destroyed = append(destroyed, id)
			}
			awaited--
			if awaited == 0 {
				// The order of the answers would tell where each came from, and their delay whether an entity exists.
				slices.Sort(destroyed)
				s.tellAbsence(askedAt, 0, func() { done(destroyed) })
			}
		})
	}
}
