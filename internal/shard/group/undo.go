package group

import (
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// A rule that fails part of the way must leave nothing behind, or a trade that credits and then panics
// would mint gold. A rule sees its own changes, so they are made in place, and the undo log notes how
// to take each back. What a rule sends is withheld by the kernel.

// maxUndo bounds the changes of one rule, so that an endless loop does not fill the shard's memory.
const maxUndo = 1 << 21

// undoLog holds the changes of the rules that are running, oldest first.
type undoLog struct {
	// depth counts those rules. While it is zero, nothing is logged.
	depth   int
	entries []undoEntry
}

// undoEntry is one change. Systems write and move in every tick, so those two need no allocation.
type undoEntry struct {
	// A write has an item, a field and its old value. A move has an item and its old position.
	item  *item
	field *schema.Field
	value schema.Value
	at    schema.Steps
	// revert takes back any other change.
	revert func()
}

// savepoint is where the undo log and the withheld effects stood when a rule began.
type savepoint struct{ entries, effects int }

func (u *undoLog) add(entry undoEntry) {
	if u.depth > 0 {
		u.entries = append(u.entries, entry)
	}
}

// checkRoom ends the running rule if it has changed too much. Call it only between two changes.
func (u *undoLog) checkRoom() {
	if len(u.entries) >= maxUndo {
		panic(fmt.Sprintf("a rule may make at most %d changes", maxUndo))
	}
}

func (u *undoLog) truncate(length int) {
	clear(u.entries[length:])
	u.entries = u.entries[:length]
}

// onUndo notes how to take back a change, if a rule is running.
func (g *Group) onUndo(revert func()) { g.undo.add(undoEntry{revert: revert}) }

// begin starts a rule, which commit or rollBack must end.
func (g *Group) begin() savepoint {
	g.undo.depth++
	return savepoint{entries: len(g.undo.entries), effects: g.k.BeginRule()}
}

// commit lets a rule stand. If another rule set it off, it can still be undone with that one.
func (g *Group) commit() {
	g.undo.depth--
	if g.undo.depth == 0 {
		g.undo.truncate(0)
	}
	g.k.EndRule()
}

// rollBack takes back all that has happened since a rule began. The entities stay on the dirty lists,
// which at worst sends a value that has not changed.
func (g *Group) rollBack(to savepoint) {
	for _, entry := range slices.Backward(g.undo.entries[to.entries:]) {
		switch {
		case entry.revert != nil:
			entry.revert()
		case entry.field != nil:
			entry.item.values[entry.field.Index] = entry.value
		default:
			entry.item.at = entry.at
		}
	}
	g.undo.truncate(to.entries)
	g.undo.depth--
	g.k.AbortRule(to.effects)
}

// saveHeader lets a rule's changes to an entity be undone, other than those to its fields and its plans.
// It takes nil.
func (g *Group) saveHeader(it *item) {
	if it == nil || g.undo.depth == 0 {
		return
	}
	saved := *it
	if it.more != nil {
		more := *it.more
		more.children = slices.Clone(more.children)
		saved.more = &more
	}
	g.onUndo(func() {
		saved.bookkeeping = it.bookkeeping
		*it = saved
		g.enlist(it)
	})
}

// saveFamily saves every entity that a command to one may change: itself, its parent, and all that hangs from it.
func (g *Group) saveFamily(it *item) {
	g.saveHeader(g.byID[it.peek().parent])
	for _, member := range it.tree(nil) {
		g.saveHeader(member)
	}
}
