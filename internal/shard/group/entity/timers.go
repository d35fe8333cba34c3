package entity

import (
	"container/heap"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
)

// A timer is part of its entity's logic state, so it is stored and handed over with the entity.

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

// timerHeap is a heap.Interface.
type timerHeap []dueTimer

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].due < h[j].due }
func (h timerHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *timerHeap) Push(x any)        { *h = append(*h, x.(dueTimer)) }

// Pop returns nothing, since callers look at the first entry before they pop it.
func (h *timerHeap) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}

// Timers indexes the timers of all a store's entities by when they are due.
type Timers struct {
	k       *grain.Kernel
	entries timerHeap
	// compactedLen is how many entries were left when the stale ones were last dropped.
	compactedLen int
}

// compact drops stale entries, and the repeats that come of undoing a rule.
func (q *Timers) compact() {
	seen := map[dueTimer]bool{}
	q.entries = slices.DeleteFunc(q.entries, func(t dueTimer) bool {
		repeated := seen[t]
		seen[t] = true
		return repeated || t.index() < 0
	})
	heap.Init(&q.entries)
	q.compactedLen = len(q.entries)
}

func (q *Timers) add(e *Entity) {
	for _, timer := range e.Extra().Logic.GetTimers() {
		heap.Push(&q.entries, dueTimer{timer.GetDue(), e})
	}
}

// SetTimer replaces an entity's timer of that name. A negative delay only cancels it.
func (s *Store) SetTimer(e *Entity, name string, delay time.Duration, data string) error {
	state := e.MutableLogic()
	before := state.GetTimers()
	s.Undo.Add(func() {
		state.Timers = before
		s.Timers.add(e)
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
	due := max(s.k.Now.Add(delay).UnixMicro(), s.k.Now.UnixMicro()+1)
	state.Timers = append(state.Timers, &nodepb.Timer{Name: name, Due: due, Data: data})
	if len(s.Timers.entries) > s.Timers.compactedLen*2+maxTimers {
		s.Timers.compact()
	}
	heap.Push(&s.Timers.entries, dueTimer{due, e})
	return nil
}

// Next returns the Unix microsecond before which no timer is due, if there may be any timer.
func (q *Timers) Next() (due int64, ok bool) {
	if len(q.entries) == 0 {
		return 0, false
	}
	return q.entries[0].due, true
}

// Due takes each timer that is due off the queue, and yields its entity and its index among that
// entity's timers. The timer stays on its entity.
func (q *Timers) Due() iter.Seq2[*Entity, int] {
	return func(yield func(*Entity, int) bool) {
		for len(q.entries) > 0 && q.entries[0].due <= q.k.Now.UnixMicro() {
			next := q.entries[0]
			heap.Pop(&q.entries)
			if i := next.index(); i >= 0 && !yield(next.entity, i) {
				return
			}
		}
	}
}

// Postpone makes a timer due again after a delay.
func (q *Timers) Postpone(e *Entity, index int, delay time.Duration) {
	state := e.MutableLogic()
	later := state.GetTimers()[index].CloneVT()
	later.Due = q.k.Now.Add(delay).UnixMicro()
	state.Timers = slices.Clone(state.GetTimers())
	state.Timers[index] = later
	heap.Push(&q.entries, dueTimer{later.GetDue(), e})
}
