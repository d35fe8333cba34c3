package simcluster

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/store/journal"
)

// partBytes bounds the part of a record that one message holds.
const partBytes = 256 << 10

// Store stands in for JetStream: one stream, with a subject for each grain's journal.
// The zero value is that of a NATS that holds no world.
type Store struct {
	id       string
	subjects map[string][]journal.Message
	seq      uint64
	// readers counts the exports that have yet to be read, for whose sake nothing is trimmed.
	readers int
}

// NewStore returns a store that holds a world with no journals, and is like no other.
func (c *Cluster) NewStore() *Store {
	s := &Store{}
	c.beginWorld(s)
	return s
}

func (c *Cluster) beginWorld(s *Store) {
	c.worlds++
	s.id, s.subjects = strconv.Itoa(c.worlds), map[string][]journal.Message{}
}

// Copy returns the store as a copy of its disk would keep it.
func (s *Store) Copy() *Store {
	copied := &Store{id: s.id, subjects: map[string][]journal.Message{}, seq: s.seq}
	for key, messages := range s.subjects {
		copied.subjects[key] = slices.Clone(messages)
	}
	return copied
}

// position is nil if the store holds no world.
func (s *Store) position() *nodepb.StorePosition {
	if s.id == "" {
		return nil
	}
	return &nodepb.StorePosition{Id: s.id, Reached: []uint64{s.seq}}
}

func (s *Store) last(key string) uint64 {
	messages := s.subjects[key]
	if len(messages) == 0 {
		return 0
	}
	return messages[len(messages)-1].Seq
}

// Put adds a record to a journal, past the fence, and returns the journal's new last sequence.
func (s *Store) Put(key string, write nodepb.Append) uint64 {
	before, last := len(s.subjects[key]), write.After
	for _, entry := range journal.Entries(write, partBytes) {
		s.seq++
		entry.After, last = last, s.seq
		s.subjects[key] = append(s.subjects[key], journal.Message{Seq: s.seq, Data: encode(entry)})
	}
	if write.Snapshot && write.After != 0 && s.readers == 0 {
		s.subjects[key] = slices.Delete(s.subjects[key], 0, before)
	}
	return last
}

// write returns the sequence of a new record, or zero if the fence has refused it.
func (c *Cluster) write(key string, write nodepb.Append) uint64 {
	s, taps := c.store, &c.config.Taps
	last := s.last(key)
	if taps.Append != nil {
		taps.Append(key, &write, last)
	}
	blind := c.chance(c.Faults.StoreBlind)
	if blind && write.After != 0 || !blind && write.After != last {
		return 0
	}
	seq := s.Put(key, write)
	if write.After != last {
		// A blind fence has let a second first record in. It is no part of the journal.
		return seq
	}
	if taps.Stored != nil {
		taps.Stored(key, write, seq)
	}
	if !write.Lapses.IsZero() {
		c.after(write.Lapses.Sub(c.Now()), nil, func() { c.lapse(s, key, seq) })
	}
	return seq
}

// lapse trims a journal up to the snapshot at seq, and that too.
func (c *Cluster) lapse(s *Store, key string, seq uint64) {
	if s.readers > 0 {
		c.after(time.Second, nil, func() { c.lapse(s, key, seq) })
		return
	}
	s.subjects[key] = slices.DeleteFunc(s.subjects[key], func(m journal.Message) bool { return m.Seq <= seq })
	if len(s.subjects[key]) == 0 {
		delete(s.subjects, key)
	}
}

// subject is a journal.Subject. Like JetStream, it says that there is no message when it fails to read one.
type subject struct {
	messages []journal.Message
	blind    func() bool
}

func (c *Cluster) subject(s *Store, key string) subject {
	return subject{s.subjects[key], func() bool { return c.chance(c.Faults.StoreBlind) }}
}

func (s subject) Last(context.Context) (journal.Message, error) {
	if len(s.messages) == 0 || s.blind() {
		return journal.Message{}, nil
	}
	return s.messages[len(s.messages)-1], nil
}

func (s subject) From(_ context.Context, seq uint64) ([]journal.Message, error) {
	const batch = 16
	first := slices.IndexFunc(s.messages, func(m journal.Message) bool { return m.Seq >= seq })
	if first < 0 || s.blind() {
		return nil, nil
	}
	return s.messages[first:min(first+batch, len(s.messages))], nil
}

func (s subject) Count(context.Context) (int, error) { return len(s.messages), nil }

// Journals returns the keys of the grains that have stored anything, sorted.
func (c *Cluster) Journals() []string { return slices.Sorted(maps.Keys(c.store.subjects)) }

// Journal returns what a grain would be restored from, whatever the faults.
func (c *Cluster) Journal(key string) (records []*nodepb.Record, lastSeq uint64) {
	j, err := journal.Read(context.Background(), subject{c.store.subjects[key], func() bool { return false }})
	must(err)
	return j.Records, j.LastSeq
}

// BeginExport marks the present state of the store. Nothing is trimmed until read has succeeded.
// That gives the journals as they were, by their keys, and may fail as any reading of the store may.
func (c *Cluster) BeginExport() (read func() (map[string]journal.Journal, error)) {
	s, mark := c.store, c.store.seq
	s.readers++
	return func() (map[string]journal.Journal, error) {
		journals := map[string]journal.Journal{}
		for _, key := range slices.Sorted(maps.Keys(s.subjects)) {
			j, err := journal.ReadUntil(context.Background(), c.subject(s, key), mark)
			err = c.storeError(err)
			if err != nil {
				return nil, err
			}
			journals[key] = j
		}
		s.readers--
		return journals, nil
	}
}
