package viewer

import (
	"iter"

	"github.com/ambit-net/ambit/internal/gateway/table"
)

// aliases holds a viewer's own numbers for entities. Most viewers have none.
//
// Frames name an entity by its slot's number, which all viewers share. That will not do for an entity that is
// concealed from others, that has changed its slot since the client learnt of it, or whose number the client
// still uses for another. The client knows such an entity by an alias.
type aliases struct {
	bySlot map[uint32]uint32
	inUse  map[uint32]bool
	// reserved counts the reserved numbers that the viewer has ever used, and spare holds those that are free again.
	reserved uint32
	spare    []uint32
}

// of tests the length first, which spares the usual viewer a call for each state.
func (a *aliases) of(slot uint32) (number uint32, aliased bool) {
	if len(a.bySlot) > 0 {
		number, aliased = a.bySlot[slot]
	}
	return number, aliased
}

func (a *aliases) set(slot, number uint32) {
	if a.bySlot == nil {
		a.bySlot, a.inUse = map[uint32]uint32{}, map[uint32]bool{}
	}
	a.bySlot[slot], a.inUse[number] = number, true
}

// numberOf returns the number by which the client knows an entity.
func (a *aliases) numberOf(e *table.Entry) uint32 {
	if number, aliased := a.of(e.Slot); aliased {
		return number
	}
	return e.Number
}

// assign gives an alias, if need be, to an entity of which the client is about to learn.
func (a *aliases) assign(e *table.Entry) {
	if !e.Concealed && !a.inUse[e.Number] {
		return
	}
	if last := len(a.spare) - 1; last >= 0 {
		a.set(e.Slot, a.spare[last])
		a.spare = a.spare[:last]
	} else {
		a.set(e.Slot, table.ReservedNumber(a.reserved))
		a.reserved++
	}
}

// release frees the alias of an entity that the client has been told to remove.
func (a *aliases) release(e *table.Entry) {
	if number, aliased := a.of(e.Slot); aliased {
		delete(a.bySlot, e.Slot)
		delete(a.inUse, number)
		if table.IsReserved(number) {
			a.spare = append(a.spare, number)
		}
	}
}

// changeSlot moves an entity that has been concealed or revealed to another slot, with all that viewers hold of it.
func (s *Shared) changeSlot(e *table.Entry, viewers iter.Seq[*Viewer]) {
	oldSlot, oldNumber := e.Slot, e.Number
	var holders []*Viewer
	for v := range viewers {
		if len(holders) == int(e.Holders) {
			break
		}
		if page := v.pageOf(oldSlot); page != nil && page.subscribed&table.Bit(oldSlot) != 0 {
			v.markPending(page, e)
		}
		if v.Sees(oldSlot) || v.pending.of(oldSlot) != nil {
			holders = append(holders, v)
		}
	}
	s.table.ChangeSlot(e)
	for _, v := range holders {
		v.moveSlot(oldSlot, e.Slot, oldNumber)
	}
}

// moveSlot is for an entity that the viewer holds but does not subscribe to. The client goes on with the number that it knows.
func (v *Viewer) moveSlot(from, to, number uint32) {
	p := v.pending.of(from)
	if p == nil || p.known {
		if alias, aliased := v.aliases.of(from); aliased {
			number = alias
			delete(v.aliases.bySlot, from)
		}
		v.aliases.set(to, number)
	}
	if p != nil {
		moved := *p
		moved.slot = to
		v.pending.finish(p)
		*v.pending.add(to, &v.worker.spareSets) = moved
	}
	if v.Sees(from) {
		old, bit := v.pageOf(from), table.Bit(from)
		level, far := old.level(bit), old.far&bit != 0
		old.forget(bit)
		page := v.ensurePage(to)
		page.seen |= table.Bit(to)
		page.atLevel[level] |= table.Bit(to)
		if far {
			page.far |= table.Bit(to)
		}
	}
}
