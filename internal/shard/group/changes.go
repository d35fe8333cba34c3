package group

import (
	"slices"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// trackerBit is a set of trackers.
type trackerBit uint8

const (
	fastBit trackerBit = 1 << iota
	slowBit
	journalBit
)

// minPatchBytes is the shortest value of which a change is sent as a patch.
const minPatchBytes = 64

// tracker is the dirty list of one reader of changes: a feed or the journal. Each reads at its own pace.
type tracker struct {
	bit   trackerBit
	dirty []*item
	// before holds long values as the reader last had them.
	before map[fieldOf]string
}

type fieldOf struct {
	item  *item
	index int
}

func (t *tracker) list(it *item) {
	if it.listed&t.bit == 0 {
		it.listed |= t.bit
		t.dirty = append(t.dirty, it)
	}
}

func (t *tracker) remember(it *item, field *schema.Field) {
	if (it.changed[field.Index]|it.fresh)&t.bit == 0 {
		if t.before == nil {
			t.before = map[fieldOf]string{}
		}
		t.before[fieldOf{it, field.Index}] = it.values[field.Index].Data
	}
}

// unlist is quick for an entity that was listed lately.
func (t *tracker) unlist(it *item) {
	for i := len(t.dirty) - 1; it.listed&t.bit != 0; i-- {
		if t.dirty[i] == it {
			t.dirty = slices.Delete(t.dirty, i, i+1)
			it.listed &^= t.bit
		}
	}
}

// reset forgets all changes.
func (t *tracker) reset() {
	for _, it := range t.dirty {
		it.listed &^= t.bit
		it.fresh &^= t.bit
		it.headerChanged &^= t.bit
		for i := range it.changed {
			it.changed[i] &^= t.bit
		}
	}
	clear(t.dirty)
	t.dirty, t.before = t.dirty[:0], nil
}

// trackersOf returns the trackers that take an entity's changes.
func (g *Group) trackersOf(it *item) trackerBit {
	if it.typ().Transient {
		return g.tracked &^ journalBit
	}
	return g.tracked
}

// touch puts an entity on the dirty lists. Its position goes with every change.
func (g *Group) touch(it *item) {
	trackers := g.trackersOf(it)
	if trackers&journalBit != 0 {
		g.touchStored(it)
	}
	for i := range g.feeds {
		if feed := &g.feeds[i]; trackers&feed.bit != 0 {
			feed.list(it)
		}
	}
}

// untrack keeps a new entity from being published or stored.
func (g *Group) untrack(it *item) {
	g.feeds[fast].unlist(it)
	g.feeds[slow].unlist(it)
	g.unsaved.unlist(it)
}

// touchStored is touch for a change that viewers have no use for.
func (g *Group) touchStored(it *item) {
	if !it.typ().Transient && !it.gone {
		g.unsaved.list(it)
		g.unsaved.changes++
		g.k.Touch()
	}
}

func (g *Group) touchHeader(it *item) {
	it.headerChanged |= g.trackersOf(it)
	g.touch(it)
}

func (g *Group) write(it *item, field *schema.Field, value schema.Value) {
	old := it.values[field.Index]
	if old == value {
		return
	}
	trackers := g.trackersOf(it)
	if len(old.Data) >= minPatchBytes {
		for _, t := range [...]*tracker{&g.feeds[fast].tracker, &g.feeds[slow].tracker, &g.unsaved.tracker} {
			if trackers&t.bit != 0 {
				t.remember(it, field)
			}
		}
	}
	g.undo.add(undoEntry{item: it, field: field, value: old})
	it.values[field.Index] = value
	it.changed[field.Index] |= trackers
	g.touch(it)
}

func (g *Group) move(it *item, at schema.Steps) {
	if it.at != at {
		g.undo.add(undoEntry{item: it, at: it.at})
		it.at = at
		g.touch(it)
	}
}
