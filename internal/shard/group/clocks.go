package group

import (
	"iter"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// Ticks, timers and speeds go by the wall clock. It may be stepped, and an entity brings times with it from
// the clock of its last shard. Left as they are, those would have the entity stand still until the clock
// caught up, and an honest owner would seem too fast.

// noticeableSkew is more than a letter takes to travel, so it tells of clocks that disagree.
const noticeableSkew = 250 * time.Millisecond

// followClock restates all times if the wall clock has been stepped, which the monotonic clock shows.
func (g *Group) followClock() {
	before := g.clockReadAt
	g.clockReadAt = g.k.Now
	step := time.Duration(g.k.Now.UnixNano()-before.UnixNano()) - g.k.Now.Sub(before)
	if before.IsZero() || step.Abs() < noticeableSkew {
		return
	}
	g.tickAt, g.slowTickAt = g.k.Now, time.Time{}
	g.play.tick, g.play.tickAt = g.k.World.TickAt(g.k.Now), time.Time{}
	g.play.timers, g.play.trails = nil, trails{}
	for it := range g.items() {
		if it.more != nil {
			it.shiftClock(step)
			g.clampClock(it)
			g.queueTimers(it)
			g.setTravelledBy(it, it.more.travelledBy)
		}
	}
	// A letter is judged by the clock at which it is sent, so those that wait must be restated too.
	for entity := range g.inLetters() {
		shiftTimes(&entity.Header.TravelledBy, entity.GetLogicState(), step)
	}
}

// followRest restates an entity's times if its group went to rest by a clock that was ahead of this one.
func (g *Group) followRest(it *item) {
	skew := g.k.Now.Sub(time.UnixMicro(g.restedAt))
	if g.k.Inactive() && skew <= -noticeableSkew && it.more != nil {
		it.shiftClock(skew)
		g.setTravelledBy(it, it.more.travelledBy)
	}
}

// inLetters yields the entities of the hand-overs that have yet to be acknowledged.
func (g *Group) inLetters() iter.Seq[*nodepb.Entity] {
	return func(yield func(*nodepb.Entity) bool) {
		for letter := range g.k.PendingLetters() {
			for _, entity := range letter.GetHandover().GetEntities() {
				if entity.GetHeader() != nil && !yield(entity) {
					return
				}
			}
		}
	}
}

// shiftClock restates an entity's times for a clock that is ahead by skew.
func (it *item) shiftClock(skew time.Duration) {
	if skew.Abs() >= noticeableSkew && it.more != nil {
		shiftTimes(&it.more.travelledBy, it.more.plans, skew)
	}
}

func shiftTimes(travelledBy *int64, plans *nodepb.LogicState, skew time.Duration) {
	if *travelledBy != 0 {
		*travelledBy += skew.Microseconds()
	}
	if plans.GetValidatedTime() != 0 {
		plans.ValidatedTime += skew.Microseconds()
	}
	for _, timer := range plans.GetTimers() {
		timer.Due += skew.Microseconds()
	}
}

// clampClock brings back to the present whatever an entity is said to have done in the future.
func (g *Group) clampClock(it *item) {
	if it.peek().travelledBy > g.k.Now.Add(noticeableSkew).UnixMicro() {
		// The shard that noted this has crashed, and another has sent the entity on.
		it.more.travelledBy = 0
	}
	plans := it.peek().plans
	if plans == nil {
		return
	}
	tick := g.k.World.TickAt(g.k.Now)
	plans.Tick = min(plans.GetTick(), tick)
	plans.ValidatedTime = min(plans.GetValidatedTime(), g.k.Now.Add(restoreGrace).UnixMicro())
	for _, inputs := range plans.GetInputs() {
		inputs.Tick, inputs.UsedUntil = min(inputs.GetTick(), tick), min(inputs.GetUsedUntil(), tick)
	}
}
