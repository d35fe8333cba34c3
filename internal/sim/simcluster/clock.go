package simcluster

import (
	"slices"
	"time"
)

const (
	// spinDelay is how long a core waits that asks to be woken at a time already past.
	spinDelay = time.Millisecond
	// longestWait keeps the time of an alarm from overflowing.
	longestWait = 365 * 24 * time.Hour
)

// event is something that happens at a time, on a node or on none.
type event struct {
	at    int64
	order uint64
	on    *node
	do    func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

// clock is the time, in Unix nanoseconds, and all that is yet to happen.
type clock struct {
	now   int64
	order uint64
	// events is a binary heap. container/heap would allocate for each event.
	events []event
	// pending holds the timers whose cores have been called in this instant, and so need a Flush.
	pending []*timer
}

// Now returns the true time, which clients and the store go by. A node's own clock may differ.
func (c *clock) Now() time.Time { return time.Unix(0, c.now) }

// After has a function called once the clock has advanced by d.
func (c *clock) After(d time.Duration, do func()) { c.after(d, nil, do) }

// Run advances the clock by d, and does all that is due by then.
func (c *clock) Run(d time.Duration) {
	c.RunUntil(d, func() bool { return false })
}

// Skip advances the clock by d at no cost, as if every machine were suspended. What falls due meanwhile is
// done late, in the next run. It is not for use within a run.
func (c *clock) Skip(d time.Duration) { c.now += int64(d) }

// RunUntil runs until done says so, which it asks after each instant, but for no longer than limit.
func (c *clock) RunUntil(limit time.Duration, done func() bool) bool {
	end := c.now + int64(limit)
	for c.finishInstant(); !done(); c.finishInstant() {
		if len(c.events) == 0 || c.events[0].at > end {
			c.now = end
			return false
		}
		c.now = c.events[0].at
	}
	return true
}

func (c *clock) finishInstant() {
	for {
		for len(c.events) > 0 && c.events[0].at <= c.now {
			e := c.pop()
			e.on.run(e.do)
		}
		if len(c.pending) == 0 {
			return
		}
		// A flush may add timers, which wait for the next round.
		round := len(c.pending)
		for _, t := range c.pending[:round] {
			t.node.run(t.flush)
		}
		c.pending = slices.Delete(c.pending, 0, round)
	}
}

func (c *clock) after(d time.Duration, on *node, do func()) { c.at(c.now+int64(d), on, do) }

func (c *clock) at(at int64, on *node, do func()) {
	c.order++
	c.events = append(c.events, event{at, c.order, on, do})
	for i := len(c.events) - 1; i > 0 && c.events[i].before(&c.events[(i-1)/2]); i = (i - 1) / 2 {
		c.events[i], c.events[(i-1)/2] = c.events[(i-1)/2], c.events[i]
	}
}

func (c *clock) pop() event {
	first, n := c.events[0], len(c.events)-1
	last := c.events[n]
	c.events[n], c.events = event{}, c.events[:n]
	i := 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && c.events[child+1].before(&c.events[child]) {
			child++
		}
		if !c.events[child].before(&last) {
			break
		}
		c.events[i] = c.events[child]
	}
	if n > 0 {
		c.events[i] = last
	}
	return first
}

// timer flushes one core, of a shard, a grain, a gateway or a client, when it has been called or has asked to be woken.
type timer struct {
	clock       *clock
	node        *node
	flush, ring func()
	pending     bool
	// alarmAt is the earliest alarm that is set, or zero. Waking early is harmless, so none is cancelled.
	alarmAt int64
}

// newTimer takes a function that flushes the core and returns when it next wants that, or zero.
func (c *clock) newTimer(on *node, flush func() time.Time) *timer {
	t := &timer{clock: c, node: on}
	t.flush = func() {
		t.pending = false
		t.wakeAt(flush())
	}
	t.ring = func() {
		if t.alarmAt != 0 && t.alarmAt <= c.now {
			t.alarmAt = 0
			t.flushSoon()
		}
	}
	return t
}

// flushSoon has the core flushed once all else of this instant has reached it.
func (t *timer) flushSoon() {
	if !t.pending {
		t.pending, t.clock.pending = true, append(t.clock.pending, t)
	}
}

func (t *timer) wakeAt(when time.Time) {
	if when.IsZero() {
		return
	}
	wait := min(when.Sub(t.node.Now()), longestWait)
	if wait <= 0 {
		wait = spinDelay
	}
	at := t.clock.now + int64(wait)
	if t.alarmAt == 0 || at < t.alarmAt {
		t.alarmAt = at
		t.clock.at(at, t.node, t.ring)
	}
}
