package group

import (
	"slices"

	"github.com/ambit-net/ambit/internal/nodepb"
)

// dropRounds is how many times a map clears its cells. A cell acknowledges only when its hand-overs
// have landed, so the second round finds whatever was between two cells in the first.
const dropRounds = 2

// dropping is the state of an instance that is being deleted.
type dropping struct {
	// rounds counts down to zero, which is reached when the last round has been acknowledged.
	rounds int
	asking []*nodepb.Envelope
	// answered keeps a late repeat of the query from deleting the instance's next life.
	answered []*nodepb.Envelope
}

func (g *Group) drop(query *nodepb.Envelope) {
	p := g.placement
	same := func(other *nodepb.Envelope) bool {
		return other.GetFrom() == query.GetFrom() && other.GetQuery().GetNumber() == query.GetQuery().GetNumber()
	}
	switch {
	case slices.ContainsFunc(p.answered, same):
		g.k.Answer(query, &nodepb.Finding{})
	case !slices.ContainsFunc(p.asking, same) && len(p.asking) < maxAsking:
		p.asking, p.rounds = append(p.asking, query), dropRounds+1
	}
}

func (g *Group) advanceDrop() {
	p := g.placement
	for p.rounds > 0 && g.k.Hurried() == 0 {
		if p.rounds--; p.rounds > 0 {
			g.clear()
			for _, cell := range g.k.Wards.Occupied() {
				g.k.Post(&nodepb.Letter{To: cell, Body: &nodepb.Letter_Clear{Clear: true}})
			}
			clear(p.made)
			p.digest, p.unsaved = 0, &nodepb.Placement{Reset_: true}
			p.planned, p.todo, p.wanted = false, nil, len(p.opening) > 0
			g.k.CommitUnseen()
		}
	}
	if p.rounds > 0 {
		return
	}
	for _, query := range p.asking {
		g.k.Answer(query, &nodepb.Finding{})
	}
	p.answered, p.asking = append(p.answered[max(0, len(p.answered)-maxAsking):], p.asking...), nil
}

// clear destroys every entity, and reports whether all that follows from that is done.
func (g *Group) clear() bool {
	for _, it := range slices.Collect(g.items()) {
		g.discard(it)
		g.k.CommitUnseen()
	}
	return g.k.Hurried() == 0
}
