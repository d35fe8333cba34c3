package view

import "github.com/ambit-net/ambit/internal/proto/wire"

// Frames name an entity by its slot's number, which all viewers share. A viewer has a number of its own,
// an alias, for an entity that is concealed from others, that has changed its slot since the client
// learnt of it, or whose number the client still uses for another.

// aliasEvery keeps one page of numbers in so many for aliases. Clients index tables by number, so
// aliases must be about as small as the others.
const aliasEvery = 16

// sharedNumber returns the first number of the nth page that has numbers.
func sharedNumber(n uint32) uint32 { return (n + n/(aliasEvery-1)) * pageSlots }

// reservedNumber returns the nth number that no slot has.
func reservedNumber(n uint32) uint32 {
	return (n/pageSlots*aliasEvery+aliasEvery-1)*pageSlots + n%pageSlots
}

func isReserved(number uint32) bool { return number/pageSlots%aliasEvery == aliasEvery-1 }

// aliases holds a viewer's own numbers. Most viewers have none.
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

func (a *aliases) takeReserved() uint32 {
	if last := len(a.spare) - 1; last >= 0 {
		number := a.spare[last]
		a.spare = a.spare[:last]
		return number
	}
	a.reserved++
	return reservedNumber(a.reserved - 1)
}

// numberOf returns the number by which the client knows an entity.
func (v *viewer) numberOf(sub *subject) uint32 {
	if number, aliased := v.aliases.of(sub.Slot); aliased {
		return number
	}
	return sub.number
}

// assignNumber is for an entity of which the client is about to learn.
func (v *viewer) assignNumber(sub *subject) {
	if sub.concealed || v.aliases.inUse[sub.number] {
		v.aliases.set(sub.Slot, v.aliases.takeReserved())
	}
}

// releaseNumber is for an entity that the client has been told to remove.
func (v *viewer) releaseNumber(sub *subject) {
	a := &v.aliases
	if number, aliased := a.of(sub.Slot); aliased {
		delete(a.bySlot, sub.Slot)
		delete(a.inUse, number)
		if isReserved(number) {
			a.spare = append(a.spare, number)
		}
	}
}

// keepNumber lets the client go on with its number for an entity that had another slot, with another number.
func (v *viewer) keepNumber(sub *subject, oldSlot, oldNumber uint32) {
	if alias, aliased := v.aliases.of(oldSlot); aliased {
		oldNumber = alias
		delete(v.aliases.bySlot, oldSlot)
	}
	v.aliases.set(sub.Slot, oldNumber)
}

// boardLane has a viewer take an entity's updates from the lane of its level.
func (v *viewer) boardLane(h *holding, sub *subject) *wire.Track {
	bit := bitOf(sub.Slot)
	h.aboard |= bit
	h.aliased &^= bit
	if _, aliased := v.aliases.of(sub.Slot); aliased {
		h.aliased |= bit
	}
	return sub.board(v.laneAt(h.level(bit)))
}
