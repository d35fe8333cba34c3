package sim

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A transaction has happened once its coordinator has stored the decision, although its entities' groups may not have
// heard. So the oracle can also show the store as decided: with each such transaction carried out.

// concernsTransactions spares the oracle the many records of a directory partition that do not.
func concernsTransactions(j *groupJournal, record *nodepb.Record) bool {
	return len(record.GetDecided())+len(record.GetFinished())+len(j.sent)+len(j.decided) > 0
}

// enterTransactions takes a coordinator's decisions and births, and a group's remains. It reports whether there were any.
func (o *oracle) enterTransactions(j *groupJournal, record *nodepb.Record) bool {
	j.decided = append(j.decided, record.GetDecided()...)
	j.decided = slices.DeleteFunc(j.decided, func(d *nodepb.Decision) bool { return slices.Contains(record.GetFinished(), d.GetAttempt()) })
	for _, letter := range record.GetPosted() {
		if born := letter.GetBirth().GetEntity(); born != nil && !born.GetHeader().GetTransient() {
			ent := o.newEntity(born, o.journalOf(letter.GetTo()).key)
			ent.travelling, ent.source = true, j.key
			j.sent = append(j.sent, handOver{to: letter.GetTo(), serial: letter.GetSerial(), entities: []*entity{ent}})
		}
	}
	if remains := record.GetRemains(); remains != nil {
		j.remains = nil
		for _, saved := range remains.GetEntities() {
			j.remains = append(j.remains, o.newEntity(saved, j.key))
		}
	}
	return len(record.GetDecided())+len(record.GetFinished()) > 0 || record.GetRemains() != nil
}

// checkDecisions wants each lock that a new decision names to be stored, so that nothing can refuse the commit.
func (o *oracle) checkDecisions(record *nodepb.Record) {
	for _, decision := range record.GetDecided() {
		if o.checked[decision.GetAttempt()] {
			continue
		}
		o.checked[decision.GetAttempt()] = true
		for _, p := range decision.GetParticipants() {
			if ent := o.latest(p.GetId()); p.GetNonce() != 0 && ent != nil && (o.living[ent.id] == nil || ent.lock.GetNonce() != p.GetNonce()) {
				o.fail(unlocked, "a transaction was committed, and %x is not stored with its lock", ent.id)
			}
		}
	}
}

func (o *oracle) committed(lock *nodepb.Lock) bool {
	for _, j := range o.journals {
		for _, decision := range j.decided {
			if slices.ContainsFunc(decision.GetParticipants(), func(p *nodepb.Participant) bool { return p.GetNonce() == lock.GetNonce() }) {
				return true
			}
		}
	}
	return false
}

// asDecided returns the entities as the decided transactions leave them, and those whose OnDestroy has yet to run.
func (o *oracle) asDecided() (living map[uint64]*entity, destroyed []*entity) {
	living = make(map[uint64]*entity, len(o.living))
	for _, id := range sortedKeys(o.living) {
		switch ent := o.living[id]; {
		case ent.lock == nil || !o.committed(ent.lock):
			living[id] = ent
		case ent.lock.GetDestroys():
			destroyed = append(destroyed, ent.afterCommit())
		default:
			living[id] = ent.afterCommit()
		}
	}
	for _, j := range o.journals {
		destroyed = append(destroyed, j.remains...)
	}
	return living, destroyed
}

func (ent *entity) afterCommit() *entity {
	copied := *ent
	copied.values, copied.header = slices.Clone(ent.values), ent.header.CloneVT()
	for _, write := range ent.lock.GetWrites() {
		copied.values[ent.typ.FieldByTag(write.GetTag()).Index] = schema.Value{N: write.GetNumber(), Data: string(write.GetData())}
	}
	if owner := ent.lock.Owner; owner != nil && *owner != ent.header.GetOwner() {
		copied.header.Owner, copied.header.Parked = *owner, false
	}
	return &copied
}

// unfinishedTransaction returns what transactions have left in the store, or nil.
func (o *oracle) unfinishedTransaction() error {
	for _, id := range sortedKeys(o.living) {
		if lock := o.living[id].lock; lock != nil {
			return lingering.errorf("%x is still locked by %s", id, lock.GetCoordinator())
		}
	}
	for _, j := range o.journals {
		if len(j.decided)+len(j.remains) > 0 {
			return lingering.errorf("%s still has %d decisions and %d hooks to carry out", j.name, len(j.decided), len(j.remains))
		}
	}
	return nil
}
