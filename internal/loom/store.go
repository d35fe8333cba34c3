package loom

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/grain"
	"github.com/ambit-net/ambit/internal/nodepb"
)

// storeRetry is how long a shard waits before it asks the store again.
const storeRetry = 250 * time.Millisecond

// journal is a grain's records from its last snapshot on.
type journal struct {
	records [][]byte
	// first is the sequence of the first record.
	first, last uint64
}

type store struct {
	journals map[string]*journal
	seq      uint64
}

func (s *store) last(key string) uint64 {
	if j := s.journals[key]; j != nil {
		return j.last
	}
	return 0
}

// Journals returns the keys of the grains that have stored anything, sorted.
func (l *Loom) Journals() []string { return slices.Sorted(maps.Keys(l.store.journals)) }

// Journal returns what a grain would be restored from.
func (l *Loom) Journal(key string) (records []*nodepb.Record, lastSeq uint64) {
	j := l.store.journals[key]
	if j == nil {
		return nil, 0
	}
	for _, encoded := range j.records {
		record := &nodepb.Record{}
		mustCode(record.UnmarshalVT(encoded))
		records = append(records, record)
	}
	return records, j.last
}

// write returns the sequence of a new record, or zero if the writer has been fenced.
func (l *Loom) write(key string, write grain.Append) uint64 {
	s, taps := &l.store, &l.config.Taps
	if taps.Append != nil {
		taps.Append(key, &write, s.last(key))
	}
	if write.After != s.last(key) {
		return 0
	}
	if s.journals[key] == nil || write.Snapshot {
		s.journals[key] = &journal{first: s.seq + 1}
	}
	s.seq++
	j := s.journals[key]
	j.records, j.last = append(j.records, write.Record), s.seq
	if taps.Stored != nil {
		taps.Stored(key, write, s.seq)
	}
	if seq := s.seq; !write.Lapses.IsZero() {
		l.after(write.Lapses.Sub(l.Now()), nil, func() { s.lapse(key, seq) })
	}
	return s.seq
}

func (s *store) lapse(key string, seq uint64) {
	switch j := s.journals[key]; {
	case j == nil || j.first != seq:
	case j.last == seq:
		delete(s.journals, key)
	default:
		panic("the journal of " + key + " rests on a snapshot that has lapsed")
	}
}

func (l *Loom) storeDelay() time.Duration {
	return l.Weather.StoreDelay + l.upTo(l.Weather.StoreJitter)
}

// askStore has serve run at the store, as often as it takes. A request that has left is served
// even if its sender dies.
func (a *activation) askStore(writes bool, serve func()) {
	l, on := a.shard.loom, &a.shard.node
	if a.finished {
		return
	}
	isolated := on.isolated
	l.after(l.storeDelay(), nil, func() {
		if isolated || l.Weather.StoreDown || writes && l.Weather.StoreFull {
			l.after(storeRetry, on, func() { a.askStore(writes, serve) })
		} else {
			serve()
		}
	})
}

// answer brings the store's answer back to an activation that still wants it.
func (a *activation) answer(do func()) {
	l := a.shard.loom
	l.after(l.storeDelay(), &a.shard.node, func() {
		if !a.finished {
			do()
		}
	})
}

func (a *activation) load() {
	a.askStore(false, func() {
		records, lastSeq := a.shard.loom.Journal(a.key)
		a.answer(func() { a.restore(records, lastSeq) })
	})
}

func (a *activation) append(write grain.Append) {
	l := a.shard.loom
	write.Record, a.appending = bytes.Clone(write.Record), true
	if !write.Lapses.IsZero() {
		write.Lapses = l.Now().Add(write.Lapses.Sub(a.shard.Now()))
	}
	a.askStore(true, func() {
		seq := l.write(a.key, write)
		if !l.chance(l.Weather.LostAck) {
			a.answer(func() { a.stored(seq) })
			return
		}
		l.after(storeRetry+l.upTo(4*storeRetry), &a.shard.node, func() {
			a.askStore(false, func() {
				// A writer whose record is no longer the last need not find out that it was taken.
				if l.store.last(a.key) != seq && l.chance(0.5) {
					seq = 0
				}
				a.answer(func() { a.stored(seq) })
			})
		})
	})
}

// check finds out whether the grain was taken over. One that writes nothing would never be fenced.
func (a *activation) check() {
	expected := a.lastSeq
	a.doubted, a.checking = false, true
	a.askStore(false, func() {
		found := a.shard.loom.store.last(a.key)
		a.answer(func() {
			if a.checking = false; found != expected && !a.appending && a.lastSeq == expected {
				a.retire()
			}
			a.core.stir()
		})
	})
}
