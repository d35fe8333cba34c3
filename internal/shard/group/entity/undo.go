package entity

import (
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A rule that fails part of the way must leave nothing behind, or a trade that credits and then panics
// would mint gold. A rule sees its own changes, so they are made in place, and the undo log notes how
// to take each back. What a rule sends is deferred by the kernel.

// maxUndo bounds the changes of one rule, so that an endless loop does not fill the shard's memory.
const maxUndo = 1 << 21

// UndoLog holds the changes of the rules that are running, oldest first. While none is, nothing is logged.
type UndoLog struct {
	store    *Store
	k        *grain.Kernel
	entries  []undoEntry
	obstacle *Obstacle
}

// undoEntry is one change. Systems write and move in every tick, so those two need no allocation.
type undoEntry struct {
	// A write has an entity, a field and its old value. A move has an entity and its old position.
	entity *Entity
	field  *schema.Field
	value  schema.Value
	at     schema.Steps
	// With ofRemainder, only the remainder of the field or the position has changed.
	ofRemainder bool
	remainder   [3]float64
	// revert takes back any other change.
	revert func()
}

// Savepoint is where the undo log and the deferred effects stood when a rule began.
type Savepoint struct{ entries, effects int }

func (u *UndoLog) add(entry undoEntry) {
	if u.k.RuleDepth() > 0 {
		u.entries = append(u.entries, entry)
	}
}

// Begin starts a rule, which Commit or RollBack must end.
func (u *UndoLog) Begin() Savepoint {
	if u.obstacle != nil && u.k.RuleDepth() == 0 {
		u.obstacle = nil
	}
	return Savepoint{len(u.entries), u.k.BeginRule()}
}

// Commit keeps a rule's changes. If another rule set this one off, they can still be undone with that rule's.
func (u *UndoLog) Commit() {
	if u.k.RuleDepth() == 1 {
		clear(u.entries)
		u.entries = u.entries[:0]
	}
	u.k.EndRule()
}

// RollBack takes back all that has happened since a rule began. The entities stay on the dirty lists,
// which at worst sends a value that has not changed.
func (u *UndoLog) RollBack(to Savepoint) {
	for _, entry := range slices.Backward(u.entries[to.entries:]) {
		switch {
		case entry.revert != nil:
			entry.revert()
		case entry.ofRemainder:
			entry.restoreRemainder()
		case entry.field != nil:
			entry.entity.Values[entry.field.Index] = entry.value
		default:
			from := entry.entity.At
			entry.entity.At = entry.at
			u.store.moved(entry.entity, from)
		}
	}
	u.entries = slices.Delete(u.entries, to.entries, len(u.entries))
	u.k.AbortRule(to.effects)
}

// CheckLimit ends the running rule with a panic if it has changed too much. Call it only between two changes.
func (u *UndoLog) CheckLimit() {
	if len(u.entries) >= maxUndo {
		panic(fmt.Sprintf("a rule may make at most %d changes", maxUndo))
	}
}

// Add notes how to take back a change, if a rule is running.
func (u *UndoLog) Add(revert func()) { u.add(undoEntry{revert: revert}) }

// SaveAttachment lets a rule's change to how an entity stands on its parent be undone.
func (u *UndoLog) SaveAttachment(e *Entity) {
	if saved := e.Extra().Attachment; saved.Parent != 0 {
		u.Add(func() { e.extra.Attachment = saved })
	}
}

// SaveHeader lets a rule's changes to an entity be undone, other than those to its fields and its logic state.
// It takes nil.
func (u *UndoLog) SaveHeader(e *Entity) {
	if e == nil || u.k.RuleDepth() == 0 {
		return
	}
	saved := *e
	if e.extra != nil {
		saved.extra = new(*e.extra)
		saved.extra.Children = slices.Clone(e.extra.Children)
	}
	u.Add(func() {
		saved.bookkeeping = e.bookkeeping
		*e = saved
		e.UpdateAwake()
	})
}
