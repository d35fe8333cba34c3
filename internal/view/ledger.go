package view

// maxSpareLedgers bounds the memory that is kept for debts that nobody has.
const maxSpareLedgers = 4

// ledger holds a viewer's debts.
type ledger struct {
	debts  []*debt
	debtOf map[uint32]*debt
	spare  []*debt
}

// ledgers lends ledgers to viewers. A viewer has debts for one round in many, and then hundreds, so
// they neither keep that memory nor allocate it anew.
type ledgers []ledger

func (v *viewer) newDebt() *debt {
	if n := len(*v.ledgers); v.debtOf == nil && n > 0 {
		v.ledger, *v.ledgers = (*v.ledgers)[n-1], (*v.ledgers)[:n-1]
	} else if v.debtOf == nil {
		v.debtOf = map[uint32]*debt{}
	}
	n := len(v.spare)
	if n == 0 {
		return new(debt)
	}
	d := v.spare[n-1]
	v.spare = v.spare[:n-1]
	return d
}

// dropPaid takes the paid debts off the list, and gives back a ledger that is left empty.
func (v *viewer) dropPaid() {
	unpaid := v.debts[:0]
	for _, d := range v.debts {
		if d.paid {
			d.subject, v.spare = nil, append(v.spare, d)
		} else {
			unpaid = append(unpaid, d)
		}
	}
	if v.debts = unpaid; len(unpaid) > 0 {
		return
	}
	if v.debtOf != nil && len(*v.ledgers) < maxSpareLedgers {
		*v.ledgers = append(*v.ledgers, v.ledger)
	}
	v.ledger = ledger{}
}
