package sim

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// spark is a transient entity that traders race to pick up while it crosses borders. A crash may lose it, but at most
// one of them may get it.
type spark struct {
	id uint64
	// tokens are those of the transactions that would pick it up.
	tokens []string
}

// chaseSparks spawns a spark, or moves one of the newest and has a trader reach for it.
func (m *market) chaseSparks(w *witness) {
	const newest = 2
	trader, _ := m.pair()
	if trader == nil {
		return
	}
	if len(m.sparks) == 0 || m.chance(0.3) {
		w.do(spawn("Spark", yard, m.clearOfBorders(), ""), func(reply *clientpb.Reply) {
			if succeeded(reply) {
				m.sparks, m.transients.ids = append(m.sparks, &spark{id: reply.GetId()}), append(m.transients.ids, reply.GetId())
			}
		})
		return
	}
	s, token := pick(m.trial, m.sparks[max(0, len(m.sparks)-newest):]...), m.newToken()
	s.tokens, m.books.parties[token] = append(s.tokens, token), 1
	log := &clientpb.Edit{Field: "log", Change: &clientpb.Edit_Append{Append: toJSON([]string{token})}}
	m.issue(w, &attempt{}, transact(destroy(s.id), edit(trader.id, log)), ignore)
	for range 2 {
		w.do(move(s.id, m.clearOfBorders()), ignore)
	}
}

// checkSparks takes how many logs have each token.
func (m *market) checkSparks(counts map[string]int) {
	for _, s := range m.sparks {
		pickedUp := 0
		for _, token := range s.tokens {
			pickedUp += counts[token]
		}
		if pickedUp > 1 {
			m.fail(minted, "the spark %x was picked up %d times", s.id, pickedUp)
		}
	}
}
