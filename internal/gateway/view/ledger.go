package view

import (
	"slices"

	"github.com/ambit-net/ambit/internal/process/freelist"
)

// maxSpareLedgers bounds the memory that is kept for debts that nobody has.
const maxSpareLedgers = 4

// ledger holds a viewer's debts.
type ledger struct {
	// debts may hold paid ones too. pages finds the unpaid ones by slot.
	debts  []*debt
	pages  []*debtPage
	unpaid int

	spareDebts freelist.List[debt]
	sparePages freelist.List[debtPage]
}

type debtPage struct {
	used  uint64
	debts [pageSlots]*debt
}

// ledgers lends ledgers to viewers. A viewer has debts for one round in many, and then hundreds, so
// they neither keep that memory nor allocate it anew.
type ledgers []ledger

// debtOf returns nil if nothing is owed of a slot.
func (l *ledger) debtOf(slot uint32) *debt {
	if word := int(slot / pageSlots); word < len(l.pages) && l.pages[word] != nil {
		return l.pages[word].debts[slot%pageSlots]
	}
	return nil
}

// newDebt returns a debt for the caller to fill in.
func (v *viewer) newDebt(slot uint32) *debt {
	if n := len(*v.ledgers); v.pages == nil && n > 0 {
		v.ledger = (*v.ledgers)[n-1]
		// Delete clears the copy, which would keep entities in memory if the viewer left with debts.
		*v.ledgers = slices.Delete(*v.ledgers, n-1, n)
	}
	word := int(slot / pageSlots)
	if word >= len(v.pages) {
		v.pages = append(v.pages, make([]*debtPage, word+1-len(v.pages))...)
	}
	if v.pages[word] == nil {
		v.pages[word] = v.sparePages.Get()
	}
	d, p := v.spareDebts.Get(), v.pages[word]
	p.debts[slot%pageSlots], p.used = d, p.used|bitOf(slot)
	v.debts, v.unpaid = append(v.debts, d), v.unpaid+1
	return d
}

func (l *ledger) settle(d *debt) {
	slot := d.slot
	p := l.pages[slot/pageSlots]
	d.paid, l.unpaid = true, l.unpaid-1
	if p.debts[slot%pageSlots], p.used = nil, p.used&^bitOf(slot); p.used == 0 {
		l.pages[slot/pageSlots] = nil
		l.sparePages.Put(p)
	}
}

// dropPaid takes the paid debts off the list, and gives back a ledger that is left empty.
func (v *viewer) dropPaid() {
	unpaid := v.debts[:0]
	for _, d := range v.debts {
		if d.paid {
			d.subject = nil
			v.spareDebts.Put(d)
		} else {
			unpaid = append(unpaid, d)
		}
	}
	if v.debts = unpaid; len(unpaid) > 0 {
		return
	}
	if v.pages != nil && len(*v.ledgers) < maxSpareLedgers {
		*v.ledgers = append(*v.ledgers, v.ledger)
	}
	v.ledger = ledger{}
}
