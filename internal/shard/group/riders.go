package group

import (
	"slices"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// What hangs from a concealed entity is concealed too, or it would give that entity away. A player who
// rode on it could go on acting, and nobody could see or hit it. So a user's entity never hangs from a
// concealed one unless the concealment is that user's own.

func (it *item) conceals() bool {
	return it.hidden || it.parked || it.typ().Relevancy == schema.OwnerOnly
}

// concealers returns the owners of the entities that conceal whatever hangs from one, which may be nil.
func (g *Group) concealers(it *item) []string {
	var owners []string
	for ; it != nil; it = g.byID[it.peek().parent] {
		if it.conceals() {
			owners = append(owners, it.owner)
		}
	}
	return owners
}

// concealedRiders appends the entities, from this one down, that only others' entities would conceal.
func (it *item) concealedRiders(concealers []string, riders []*item) []*item {
	if it.conceals() {
		concealers = append(slices.Clip(concealers), it.owner)
	}
	if it.owner != "" && len(concealers) > 0 && !slices.Contains(concealers, it.owner) {
		riders, concealers = append(riders, it), nil
	}
	for _, child := range it.peek().children {
		riders = child.concealedRiders(concealers, riders)
	}
	return riders
}

// setDownRiders detaches them where they stand. It is for an entity whose owner or concealment has changed.
func (g *Group) setDownRiders(it *item) {
	for _, rider := range it.concealedRiders(g.concealers(g.byID[it.peek().parent]), nil) {
		g.detach(rider)
		g.settleLater(rider)
	}
}
