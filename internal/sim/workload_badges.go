package sim

import (
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

// badgeRules gives a player a badge for as long as it is online. A hook that runs twice, out of order or never
// leaves the wrong number.
func badgeRules() *game.Logic {
	rules := &game.Logic{}
	rules.OnJoin(yard, func(c game.Context, p game.Player) {
		_, err := c.Spawn(client.Spawn{Type: "Badge", Owner: p.User})
		must(err)
	})
	rules.OnLeave(yard, func(c game.Context, p game.Player) {
		for _, id := range p.Owned["Badge"] {
			must(c.Send(client.Destroy{ID: id}))
		}
	})
	return rules
}

// badges checks what badgeRules make of the players of another workload.
type badges struct {
	unchecked
	*history
}

func startBadges(h *history) workload { return badges{history: h} }

func (b badges) mayEnd(ent *entity) bool {
	return ent.typ.Name == "Badge" && b.mayHaveBeenGone(ent.header.GetOwner())
}

func (b badges) stored() {
	for _, p := range b.players {
		if own := owned(b.oracle.living, p.user, "Badge"); len(own) > 1 {
			b.fail(mistimed, "OnJoin ran twice for %s with no OnLeave between, and made %x and %x", p.user, own[0].id, own[1].id)
		}
	}
}

func (b badges) unsettled(entities map[uint64]*entity) error {
	for _, p := range b.players {
		if own := owned(entities, p.user, "Badge"); p.present() != (len(own) == 1) {
			return mistimed.notYet("%s is present: %v, and has %d badges", p.user, p.present(), len(own))
		}
	}
	return nil
}
