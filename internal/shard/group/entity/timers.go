package entity

import (
	"container/heap"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A timer is part of its entity's logic state, so it is stored and handed over with the entity.
// The store indexes the timers of all its entities by when they are due.

// maxTimers bounds the timers of one entity.
const maxTimers = 64

// dueTimer says when to look at an entity's timers. The timer may since have been changed.
type dueTimer struct {
	due    int64
	entity *Entity
}

// index returns the timer's place among its entity's, or -1 if the entry is stale.
func (t dueTimer) index() int {
	if t.entity.gone {
		return -1
	}
	return slices.IndexFunc(t.entity.Extra().Logic.GetTimers(), func(timer *nodepb.Timer) bool { return timer.GetDue() == t.due })
}

// timerQueue is a heap.Interface.
type timerQueue struct {
	entries []dueTimer
	// compactedLen is how long the queue was when its stale entries were last dropped.
	compactedLen int
}

func (q *timerQueue) Len() int           { return len(q.entries) }
func (q *timerQueue) Less(i, j int) bool { return q.entries[i].due < q.entries[j].due }
func (q *timerQueue) Swap(i, j int)      { q.entries[i], q.entries[j] = q.entries[j], q.entries[i] }
func (q *timerQueue) Push(x any)         { q.entries = append(q.entries, x.(dueTimer)) }

func (q *timerQueue) Pop() any {
	last := len(q.entries) - 1
	timer := q.entries[last]
	q.entries = slices.Delete(q.entries, last, last+1)
	return timer
}

// compact drops stale entries, and the repeats that come of undoing a rule.
func (q *timerQueue) compact() {
	seen := map[dueTimer]bool{}
	q.entries = slices.DeleteFunc(q.entries, func(t dueTimer) bool {
		repeated := seen[t]
		seen[t] = true
		return repeated || t.index() < 0
	})
	heap.Init(q)
	q.compactedLen = q.Len()
}

func (s *Store) queueTimers(e *Entity) {
	for _, timer := range e.Extra().Logic.GetTimers() {
		heap.Push(&s.timers, dueTimer{timer.GetDue(), e})
	}
}

// SetTimer replaces an entity's timer of that name. A negative delay only cancels it.
func (s *Store) SetTimer(e *Entity, name string, delay time.Duration, data string) error {
	state := e.MutableLogic()
	before := state.GetTimers()
	s.OnUndo(func() {
		state.Timers = before
		s.queueTimers(e)
	})
	state.Timers = slices.DeleteFunc(slices.Clone(before), func(timer *nodepb.Timer) bool { return timer.GetName() == name })
	s.TouchStored(e)
	if delay < 0 {
		return nil
	}
	if len(state.Timers) >= maxTimers {
		return fmt.Errorf("an entity may have at most %d timers", maxTimers)
	}
	// Never in this very tick, or a timer that sets itself would not let the tick end.
	due := s.k.Now.Add(delay).UnixMicro() + 1
	state.Timers = append(state.Timers, &nodepb.Timer{Name: name, Due: due, Data: data})
	if s.timers.Len() > s.timers.compactedLen*2+maxTimers {
		s.timers.compact()
	}
	heap.Push(&s.timers, dueTimer{due, e})
	return nil
}

// NextTimer returns the Unix microsecond before which no timer is due, if there may be any timer.
func (s *Store) NextTimer() (due int64, ok bool) {
	if s.timers.Len() == 0 {
		return 0, false
	}
	return s.timers.entries[0].due, true
}

// DueTimers takes each timer that is due off the queue, and yields its entity and its index among that
// entity's timers. The timer stays on its entity.
func (s *Store) DueTimers() iter.Seq2[*Entity, int] {
	return func(yield func(*Entity, int) bool) {
		for s.timers.Len() > 0 && s.timers.entries[0].due <= s.k.Now.UnixMicro() {
			next := s.timers.entries[0]
			heap.Pop(&s.timers)
			if i := next.index(); i >= 0 && !yield(next.entity, i) {
				return
			}
		}
	}
}

// PostponeTimer makes a timer due again after a delay.
func (s *Store) PostponeTimer(e *Entity, index int, delay time.Duration) {
	state := e.MutableLogic()
	later := state.GetTimers()[index].CloneVT()
	later.Due = s.k.Now.Add(delay).UnixMicro()
	state.Timers = slices.Clone(state.GetTimers())
	state.Timers[index] = later
	heap.Push(&s.timers, dueTimer{later.GetDue(), e})
}
