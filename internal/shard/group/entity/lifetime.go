package entity

import (
	"container/heap"
	"iter"
	"slices"
	"time"
)

// An entity whose type has a lifetime notes when it was spawned. That time is part of its logic state, so it is
// stored, handed over and restated for another clock just as a timer is.

// minLifetimes is how many entries the queue may have before any stale ones are dropped.
const minLifetimes = 64

// lifetimes is a queue of entities, by when their lifetimes end. It may still hold some that have gone.
type lifetimes struct {
	entries timerHeap
	// compactedLen is how many entries were left when the stale ones were last dropped.
	compactedLen int
}

// BeginLifetime starts an entity's lifetime now, if its type has one.
func (s *Store) BeginLifetime(e *Entity) {
	if e.Type().Lifetime > 0 {
		e.MutableLogic().BornAt = s.k.Now.UnixMicro()
		s.TouchStored(e)
		s.queueLifetime(e)
	}
}

// resumeLifetime is for an entity that has arrived or been restored. The entity may be a placed one, or older than its
// type's lifetime option. A group does not go idle while a lifetime runs, so none can have been running in an idle group.
func (s *Store) resumeLifetime(e *Entity) {
	if e.Extra().Logic.GetBornAt() == 0 || s.k.Inactive() {
		s.BeginLifetime(e)
	} else {
		s.queueLifetime(e)
	}
}

func (s *Store) queueLifetime(e *Entity) {
	lifetime, q := e.Type().Lifetime, &s.lifetimes
	if lifetime == 0 {
		return
	}
	if len(q.entries) > q.compactedLen*2+minLifetimes {
		q.compact()
	}
	heap.Push(&q.entries, dueTimer{e.Extra().Logic.GetBornAt() + lifetime.Microseconds(), e})
}

// compact drops the entities that have gone, and the repeats that come of undoing a rule.
func (q *lifetimes) compact() {
	seen := map[*Entity]bool{}
	q.entries = slices.DeleteFunc(q.entries, func(t dueTimer) bool {
		repeated := seen[t.entity]
		seen[t.entity] = true
		return repeated || t.entity.gone
	})
	heap.Init(&q.entries)
	q.compactedLen = len(q.entries)
}

// NextEnd returns when the first lifetime ends, if any is running.
func (s *Store) NextEnd() (at time.Time, running bool) {
	q := &s.lifetimes
	for len(q.entries) > 0 && q.entries[0].entity.gone {
		heap.Pop(&q.entries)
	}
	if len(q.entries) == 0 {
		return time.Time{}, false
	}
	return time.UnixMicro(q.entries[0].due), true
}

// Outlived takes each entity whose lifetime has ended off the queue, and yields it.
func (s *Store) Outlived() iter.Seq[*Entity] {
	return func(yield func(*Entity) bool) {
		q := &s.lifetimes
		for len(q.entries) > 0 && q.entries[0].due <= s.k.Now.UnixMicro() {
			e := q.entries[0].entity
			heap.Pop(&q.entries)
			if !e.gone && !yield(e) {
				return
			}
		}
	}
}

// MarkOutlived stops an entity whose lifetime has ended from doing any more. If it has only just arrived, its time may
// have run out long ago in its letter, so the feeds are not told that it came.
func (s *Store) MarkOutlived(e *Entity) {
	e.MutableExtra().Outlived = true
	e.UpdateAwake()
	for _, feed := range [...]*DirtyList{&s.FastFeed, &s.SlowFeed} {
		if e.Generation > 0 && e.fresh&feed.reader != 0 {
			feed.remove(e)
		}
	}
}

// ProlongLifetimes has Outlived yield some entities again in the next tick, because their hooks were obstructed.
func (s *Store) ProlongLifetimes(entities []*Entity) {
	if len(entities) == 0 {
		return
	}
	// Undoing a destruction has put its entity back on the queue, at a time that is past.
	q, w := &s.lifetimes, s.k.World
	waiting := map[*Entity]bool{}
	for _, e := range entities {
		waiting[e] = true
	}
	q.entries = slices.DeleteFunc(q.entries, func(t dueTimer) bool { return waiting[t.entity] })
	for _, e := range entities {
		q.entries = append(q.entries, dueTimer{w.TickStart(w.TickAt(s.k.Now)+1).UnixMicro() + 1, e})
	}
	heap.Init(&q.entries)
}

// KeepsRunning reports whether an awake entity keeps the game's logic running with no viewer.
func (s *Store) KeepsRunning() bool {
	return s.k.World.Logic != nil && slices.ContainsFunc(s.Tables, func(t *Table) bool { return t.Type.KeepsRunning && len(t.Awake) > 0 })
}

// NeedsTime reports whether something will happen to the entities although nobody watches them or sends them anything.
func (s *Store) NeedsTime() bool {
	_, running := s.NextEnd()
	return running || s.KeepsRunning()
}
