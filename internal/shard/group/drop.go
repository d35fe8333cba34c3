package group

import (
	"slices"
	"strconv"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A drop divides an instance's life in two. All that was in it before is destroyed, however fast it
// moves, and all that comes later is kept. It takes two steps:
//
//  1. The map seals itself and every occupied cell, and any cell that wakes meanwhile. A sealed group
//     destroys what it holds, and makes arrivals wait. What it had already sent to another group of
//     the instance is doomed, and it acknowledges its seal only when that has been destroyed.
//  2. The instance is now empty. The map forgets its placed entities, and opens the seals.

const (
	sealClosed = nodepb.Seal_SEAL_CLOSED
	sealOpen   = nodepb.Seal_SEAL_OPEN
)

// dropping is a map's part in a drop.
type dropping struct {
	// seals counts the letters of the present step that await acknowledgement.
	seals  int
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
	i := slices.IndexFunc(p.asking, func(other *nodepb.Envelope) bool { return dropKey(other) == key })
	if i >= 0 {
		p.asking[i] = query
	} else if len(p.asking) < maxAsking {
		p.asking = append(p.asking, query)
	}
}

func (g *Group) beingDropped() bool { return g.k.Sealed() || g.placement.seals > 0 }

// resumeDrop finds how far a drop had got before a crash.
func (g *Group) resumeDrop() {
	for letter := range g.k.PendingLetters() {
		if letter.GetSeal() != nodepb.Seal_SEAL_UNSPECIFIED {
			g.placement.seals++
		}
	}
}

func (g *Group) advanceDrop() {
	p := g.placement
	if !g.beingDropped() {
		p.asking = slices.DeleteFunc(p.asking, g.answerDrop)
	}
	if !g.beingDropped() && len(p.asking) > 0 {
		g.seal()
		g.postSeals(sealClosed)
	}
	if !g.k.Sealed() {
		return
	}
	// Until the seals open nothing comes in, so one drop serves all who have asked by then.
	for _, query := range p.asking {
		if g.receipts.find(g.k.Now, dropKey(query)) == nil {
			g.keepFor(dropKey(query))
			g.k.Commit()
		}
	}
	if p.seals > 0 || g.clearing() {
		return
	}
	clear(p.made)
	p.digest, p.unsaved = 0, &nodepb.PlacedEntities{Reset_: true}
	p.planned, p.todo, p.wanted = false, nil, len(p.opening) > 0
	g.k.SetSealed(false)
	g.postSeals(sealOpen)
	g.advanceDrop()
}

// answerDrop answers a query if its drop has been made, and reports whether it has.
func (g *Group) answerDrop(query *nodepb.Envelope) bool {
	if g.receipts.find(g.k.Now, dropKey(query)) == nil {
		return false
	}
	g.k.Answer(query, &nodepb.QueryResult{})
	return true
}

// keepFor stores a receipt that outlasts a command's key, and any copy of the command that is under way.
func (g *Group) keepFor(key string) {
	lifetime := keyLifetime + 2*g.k.World.Limits.CommandTimeout
	g.receipts.sweep(g.k.Now, false)
	g.receipts.add(&nodepb.Receipt{Key: []byte(key), Expires: g.k.Now.Add(lifetime).Unix()}, true)
	g.k.Touch()
}

func (g *Group) postSeals(seal nodepb.Seal) {
	for _, cell := range g.k.Children.Occupied() {
		g.postSeal(cell, seal)
	}
}

func (g *Group) postSeal(cell string, seal nodepb.Seal) {
	g.placement.seals++
	g.k.SendLetter(&nodepb.Letter{To: cell, Body: &nodepb.Letter_Seal{Seal: seal}})
}

// takeSeal reports whether the cell has done what its map asks.
func (g *Group) takeSeal(seal nodepb.Seal) bool {
	if seal == sealClosed {
		g.seal()
	}
	if g.clearing() {
		return false
	}
	if seal == sealOpen {
		g.k.SetSealed(false)
	}
	return true
}

func (g *Group) seal() {
	g.k.SetSealed(true)
	g.clear()
}

func (g *Group) clear() {
	for _, it := range slices.Collect(g.items()) {
		g.discard(it)
		g.k.CommitBeforePublish()
	}
}

// clearing reports whether a sealed group has a doomed hand-over under way, or the directory has yet to
// hear of what it destroyed. It does not wait for another map, which may be sealed and waiting too.
func (g *Group) clearing() bool {
	for letter := range g.k.PendingLetters() {
		if g.k.Dooms(letter) || !letter.GetLazy() && toDirectory(letter) {
			return true
		}
	}
	return false
}

// takeTransfer reports whether the group has taken a hand-over.
func (g *Group) takeTransfer(letter *nodepb.Letter) bool {
	transfer := letter.GetHandover()
	switch {
	case letter.GetSourceSealed():
		for _, entity := range transfer.GetEntities() {
			g.restoreEntity(entity)
			g.discard(g.byID[entity.GetId()])
		}
		g.k.CommitBeforePublish()
	case g.k.Sealed():
		return false
	default:
		g.arrive(transfer)
	}
	for _, entity := range transfer.GetLost() {
		g.bury(entity)
	}
	return true
}
