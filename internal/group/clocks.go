package group

import "time"

// An entity brings times with it that the clock of its last shard gave. If that clock was ahead, the entity
// would stand still until this one caught up, and an honest owner would seem too fast.

// noticeableSkew is more than a letter takes to travel, so it tells of clocks that disagree.
const noticeableSkew = 250 * time.Millisecond

// shiftClock restates the times by which an arrival's speed is judged.
func (it *item) shiftClock(skew time.Duration) {
	if skew.Abs() < noticeableSkew || it.more == nil {
		return
	}
	if it.more.travelledBy != 0 {
		it.more.travelledBy += skew.Microseconds()
	}
	if plans := it.more.plans; plans.GetValidatedTime() != 0 {
		plans.ValidatedTime += skew.Microseconds()
	}
}

// clampClock brings back to the present whatever an entity is said to have done in the future.
func (g *Group) clampClock(it *item) {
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
