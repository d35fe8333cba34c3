package archive

import (
	"maps"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A moment may fall in the middle of a two-phase commit. A transaction has happened once its coordinator has stored the
// decision, so the export carries out each decided transaction, and leaves out the locks of all others.

// addTransactions takes the decisions of a directory partition, and the remains of a group.
func (s *Contents) addTransactions(key *space.Key, state *nodepb.Record) {
	for _, decision := range state.GetDecided() {
		for _, participant := range decision.GetParticipants() {
			s.committed[participant.GetNonce()] = true
		}
	}
	for _, e := range state.GetRemains().GetEntities() {
		s.addRemains(key, e)
	}
}

func (s *Contents) addRemains(group *space.Key, e *nodepb.Entity) {
	if !e.GetHeader().GetTransient() {
		s.sizes.cover(e)
		s.remains[e.GetId()] = &foundEntity{id: e.GetId(), group: group, encoded: encodeEntity(e)}
	}
}

// addTransactionLetter takes a letter that is under way, if it is a transaction's.
func (s *Contents) addTransactionLetter(to *space.Key, l *nodepb.Letter) {
	if e := l.GetBirth().GetEntity(); e.GetHeader() != nil && !e.GetHeader().GetTransient() {
		e.Header.AwaitsSpawnHooks = true
		s.addEntity(to, e, true)
	}
	if key := l.GetHeard(); key != nil {
		delete(s.receipts, receiptID(to, &nodepb.Receipt{Key: key}))
	}
}

// commitLocks gives each entity what a decided transaction has in store for it.
func (s *Contents) commitLocks() error {
	for _, id := range slices.Sorted(maps.Keys(s.entities)) {
		found := s.entities[id]
		if found.nonce == 0 || !s.committed[found.nonce] {
			continue
		}
		e := &nodepb.Entity{}
		if err := e.UnmarshalVT(found.encoded); err != nil {
			return err
		}
		commitLock(e)
		s.sizes.cover(e)
		found.encoded = encodeEntity(e)
		if e.GetLock().GetDestroys() {
			delete(s.entities, id)
			s.addRemains(found.group, e)
		}
	}
	return nil
}

func commitLock(e *nodepb.Entity) {
	lock, h := e.GetLock(), e.GetHeader()
	for _, write := range lock.GetWrites() {
		e.Fields = slices.DeleteFunc(e.Fields, func(old *nodepb.Field) bool { return old.GetTag() == write.GetTag() })
		e.Fields = append(e.Fields, write)
	}
	if len(lock.GetRemainders()) > 0 {
		// Of two remainders for one field, the later counts.
		e.Remainders = &nodepb.Remainders{At: e.GetRemainders().GetAt(), Fields: slices.Concat(e.GetRemainders().GetFields(), lock.GetRemainders())}
	}
	if lock.Owner != nil && lock.GetOwner() != h.GetOwner() {
		h.Owner = lock.GetOwner()
		h.Spawned, h.Parked = false, false
	}
}

func encodeEntity(e *nodepb.Entity) []byte {
	// Marshalling cannot fail: the message has no required fields.
	encoded, _ := e.MarshalVT()
	return encoded
}

// writeRemains writes the entities that transactions have destroyed, and whose OnDestroy hooks may have yet to run.
func (x *exporter) writeRemains() {
	for _, id := range slices.Sorted(maps.Keys(x.remains)) {
		if x.err != nil {
			return
		}
		var line entityLine
		line, x.err = x.describe(x.remains[id])
		line.Kind = kindDestroyed
		x.write(line)
	}
}

// addRemains makes their groups active, since only such a group starts by itself.
func (l *layout) addRemains() {
	for _, e := range l.remains {
		l.parts[e.group] = append(l.parts[e.group], e.record)
		l.activities[e.group], l.activities[space.MapKey(e.group.Map)] = active, active
	}
}
