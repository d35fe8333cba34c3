package group

import (
	"slices"
	"strconv"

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
}

// dropKey keeps a repeat of the command, or a late copy of its query, from deleting the instance's next life.
func dropKey(envelope *nodepb.Envelope) string {
	query := envelope.GetQuery()
	if query.GetKey() != "" {
		return userKey(query.GetUser(), query.GetKey())
	}
	return userKey(envelope.GetFrom(), strconv.FormatUint(query.GetNumber(), 10))
}

func (g *Group) drop(query *nodepb.Envelope) {
	p, key := g.placement, dropKey(query)
	switch i := slices.IndexFunc(p.asking, func(other *nodepb.Envelope) bool { return dropKey(other) == key }); {
	case g.receipts.find(g.k.Now, key) != nil:
		g.k.Answer(query, &nodepb.Finding{})
	case i >= 0:
		p.asking[i] = query
	case len(p.asking) < maxAsking:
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
		g.receipts.add(&nodepb.Receipt{Key: []byte(dropKey(query)), Expires: g.k.Now.Add(keyLifetime).Unix() + 1}, true)
		g.k.Commit()
		g.k.Answer(query, &nodepb.Finding{})
	}
	p.asking = nil
}

// clear destroys every entity, and reports whether all that follows from that is done.
func (g *Group) clear() bool {
	for _, it := range slices.Collect(g.items()) {
		g.discard(it)
		g.k.CommitUnseen()
	}
	return g.k.Hurried() == 0
}
