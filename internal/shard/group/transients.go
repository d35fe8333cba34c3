package group

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/directory"
	"github.com/ambit-net/ambit/internal/shard/grain"
)

// A transient entity is not stored, and a crash of its group takes it. The directory learns of that in
// one of two ways.
//
// An entity on which a name or a player depends, such as an avatar, is tracked. The directory stores it
// like any other, and the group stores that it has it. The group's next activation reports the loss.
//
// The rest, such as bullets, cost the store nothing. The directory holds them on a lease that the group renews.

// roster is the tracked entities, as far as the journal knows them.
type roster struct {
	// restored holds those that the journal names, until the activation starts.
	restored map[uint64]*nodepb.Entity
	unsaved  []uint64
}

func (r *roster) apply(record *nodepb.Record) {
	for _, entity := range record.GetTracked() {
		if r.restored == nil {
			r.restored = map[uint64]*nodepb.Entity{}
		}
		r.restored[entity.GetId()] = entity
	}
}

// noteTracked is for an entity that comes, goes or changes hands.
func (g *Group) noteTracked(it *item) {
	if it.tracked {
		g.roster.unsaved = append(g.roster.unsaved, it.id)
		g.k.Touch()
	}
}

func (g *Group) collectRoster(record *nodepb.Record, scope grain.Scope) {
	ids := g.roster.unsaved
	g.roster.unsaved = nil
	if scope != grain.Changes {
		ids = nil
		for it := range g.items() {
			if it.tracked {
				ids = append(ids, it.id)
			}
		}
	}
	for _, id := range ids {
		entity := &nodepb.Entity{Id: id}
		if it := g.byID[id]; it != nil && it.tracked {
			entity.Header = it.header()
		}
		record.Tracked = append(record.Tracked, entity)
	}
}

// buryLost reports the tracked entities that the last activation took with it.
func (g *Group) buryLost() {
	for _, id := range slices.Sorted(maps.Keys(g.roster.restored)) {
		if entity := g.roster.restored[id]; entity.GetHeader() != nil && g.byID[id] == nil {
			g.bury(entity)
		}
	}
	g.roster.restored = nil
}

// bury reports the end of an entity of which only the header is left.
func (g *Group) bury(lost *nodepb.Entity) {
	it := g.newItem(lost.GetId(), lost.GetHeader().GetType())
	it.decodeHeader(lost.GetHeader())
	it.gone = true
	g.unregister(it)
	g.reportGone(g.leaveTrace(it.id, uint64(it.generation), ""))
}

func (it *item) leased() bool { return it.typ().Transient && !it.tracked }

// renewLeases reminds the directory of the transient entities that are not tracked.
func (g *Group) renewLeases() time.Time {
	switch {
	case !g.holdsTransients():
		g.relistAt = time.Time{}
	case g.relistAt.IsZero():
		g.relistAt = g.k.Now.Add(directory.RenewEvery)
	case !g.k.Now.Before(g.relistAt):
		g.relistAt = g.k.Now.Add(directory.RenewEvery)
		for it := range g.items() {
			if pending, _ := g.k.HasLettersAbout(it.id); it.leased() && !pending {
				g.register(it, 0, true)
			}
		}
	}
	return g.relistAt
}

// census is a group's part in telling a partition that has just started of the leased entities.
type census struct {
	directory.Census
	// lastLetter is the last that the round under way has posted.
	lastLetter *nodepb.Serial
}

func (g *Group) advanceCensus() {
	c := &g.census
	for {
		if c.Due() {
			c.Begin(g.k, g.router())
			g.relistLeased()
			c.lastLetter = g.k.LastSerial()
		}
		if !c.Counted() || g.relisting(c.lastLetter) {
			return
		}
		c.End(g.k)
	}
}

// relistLeased covers those that are between two groups too, since neither might name them otherwise.
func (g *Group) relistLeased() {
	for _, letter := range slices.Collect(g.k.PendingLetters()) {
		if letter.GetLocation().Leased() && letter.GetLazy() {
			g.k.SendLetter(&nodepb.Letter{To: letter.GetTo(), Body: letter.GetBody()})
		}
		for _, entity := range letter.GetHandover().GetEntities() {
			here := locationLetter(entity.GetId(), entity.GetHeader(), g.k.Name, false)
			if location := here.GetLocation(); location.Leased() && location.GetRevision() > 0 {
				location.Revision--
				g.k.SendLetter(here)
			}
		}
	}
	for it := range g.items() {
		if it.leased() {
			g.register(it, 0, false)
		}
	}
}

// relisting reports whether the directory has yet to take any such letter, up to a serial.
func (g *Group) relisting(last *nodepb.Serial) bool {
	for letter := range g.k.PendingLetters() {
		leased := letter.GetLocation().Leased() || letter.GetIndexEntry().Leased()
		if leased && !letter.GetLazy() && !grain.After(letter.GetSerial(), last) {
			return true
		}
	}
	return false
}
